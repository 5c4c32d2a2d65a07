//! The filesystem functions, and the two ways in which one can fail.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Function {
    File,
    FileBase64,
    FileExists,
    FileSet,
    AbsPath,
    Basename,
    Dirname,
    PathExpand,
}

pub enum Failure {
    /// The Nomad CLI fails here too, so `try` or a condition may make it harmless.
    InNomadToo(anyhow::Error),
    /// The Nomad CLI might have had an answer.
    Unsupported(String),
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::InNomadToo(error)
    }
}
