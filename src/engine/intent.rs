//! What a command has decided to do with a job, before the first write of its run.

use crate::result::Change;

pub enum Intent {
    /// The words follow "would".
    Change(Change, String),
    /// The job passes as it is, for this reason.
    Nothing(String),
}

impl Intent {
    /// Judges the version, and changes nothing.
    pub fn judge(version: u64) -> Self {
        Self::Change(Change::None { version: Some(version) }, format!("judge v{version}, and change nothing"))
    }
}
