//! Where a jobspec is in the repository that the pipeline runs on, and its page at that commit.

use std::path::{Path, PathBuf};

use crate::http::{escape, without_credentials};

#[derive(Clone, Default)]
pub struct Repository {
    /// The checkout; the working directory if the runner names none.
    root: Option<PathBuf>,
    /// What a file's path is added to.
    files_url: Option<String>,
}

impl Repository {
    /// From a GitHub or GitLab runner's variables.
    pub fn from_environment() -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let github = || {
            let server = variable("GITHUB_SERVER_URL").unwrap_or_else(|| "https://github.com".into());
            Some(format!("{server}/{}/blob/{}", variable("GITHUB_REPOSITORY")?, variable("GITHUB_SHA")?))
        };
        let gitlab =
            || Some(format!("{}/-/blob/{}", variable("CI_PROJECT_URL")?, variable("CI_COMMIT_SHA")?));
        Self {
            root: variable("GITHUB_WORKSPACE").or_else(|| variable("CI_PROJECT_DIR")).map(PathBuf::from),
            files_url: github().or_else(gitlab).map(|url| without_credentials(&url)),
        }
    }

    /// A jobspec from stdin, from a URL or from outside the checkout has none.
    pub fn path_of(&self, file: &str) -> Option<String> {
        let file = Path::new(file).canonicalize().ok()?;
        let root = self.root.as_deref().unwrap_or(Path::new(".")).canonicalize().ok()?;
        let parts: Vec<_> = file.strip_prefix(root).ok()?.iter().map(|part| part.to_string_lossy()).collect();
        Some(parts.join("/"))
    }

    pub fn link(&self, file: &str, line: usize) -> Option<String> {
        let files_url = self.files_url.as_ref()?;
        let parts: Vec<String> = self.path_of(file)?.split('/').map(escape).collect();
        Some(format!("{files_url}/{}#L{line}", parts.join("/")))
    }
}
