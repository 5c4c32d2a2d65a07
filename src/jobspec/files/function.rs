//! The filesystem functions, and the two ways in which one can fail.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

impl Function {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "file" => Self::File,
            "filebase64" => Self::FileBase64,
            "fileexists" => Self::FileExists,
            "fileset" => Self::FileSet,
            "abspath" => Self::AbsPath,
            "basename" => Self::Basename,
            "dirname" => Self::Dirname,
            "pathexpand" => Self::PathExpand,
            _ => return None,
        })
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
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
