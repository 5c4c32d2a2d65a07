//! Which release a run is, and where it comes from.

use serde::{Deserialize, Serialize};

use crate::http::without_credentials;
use crate::text::Line;
use crate::words;

/// Twenty of each have to fit in a Nomad variable.
const LONGEST: usize = 300;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub release: String,
    pub commit: Option<Line>,
    pub actor: Option<Line>,
    pub run_url: Option<Line>,
}

impl Origin {
    /// From the variables of GitHub, GitLab or Jenkins.
    pub fn of_this_run(commit: Option<String>) -> Self {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let first = |names: &[&str]| names.iter().copied().find_map(variable);
        let line = |text: String| {
            Line::from(Line::from(text.trim()).as_str().chars().take(LONGEST).collect::<String>())
        };
        let on_github = || {
            let server = variable("GITHUB_SERVER_URL").unwrap_or_else(|| "https://github.com".into());
            Some(format!(
                "{server}/{}/actions/runs/{}",
                variable("GITHUB_REPOSITORY")?,
                variable("GITHUB_RUN_ID")?
            ))
        };
        let actors = [
            "GITHUB_TRIGGERING_ACTOR",
            "GITHUB_ACTOR",
            "GITLAB_USER_LOGIN",
            "BUILD_USER_ID",
            "CHANGE_AUTHOR",
            "USER",
        ];
        let url = on_github().or_else(|| first(&["CI_PIPELINE_URL", "CI_JOB_URL", "BUILD_URL"]));
        Self {
            release: format!("{:012x}", fastrand::u64(..1 << 48)),
            commit: commit.or_else(|| first(&["GITHUB_SHA", "CI_COMMIT_SHA", "GIT_COMMIT"])).map(line),
            actor: first(&actors).map(line),
            run_url: url.map(|url| line(without_credentials(&url))),
        }
    }

    /// `commit 1a2b3c4d, by ada, in https://…`, as far as it is known.
    pub fn words(&self) -> Option<String> {
        let commit =
            self.commit.as_ref().map(|commit| format!("commit {}", words::short_commit(commit.as_str())));
        let parts = [
            commit,
            self.actor.as_ref().map(|who| format!("by {who}")),
            self.run_url.as_ref().map(|url| format!("in {url}")),
        ];
        Some(parts.into_iter().flatten().collect::<Vec<_>>().join(", ")).filter(|words| !words.is_empty())
    }
}
