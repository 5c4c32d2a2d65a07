//! Flags that choose the reports.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::spelling;
use crate::report::{Options, Platform, Repository};
use crate::result::Origin;

#[derive(Args, Default)]
#[command(next_help_heading = "Reports")]
pub struct Output {
    /// Write JUnit XML
    #[arg(long, global = true, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the result as JSON; - is stdout
    #[arg(long, global = true, value_name = "FILE")]
    result: Option<PathBuf>,
    /// Write a summary in Markdown
    #[arg(long, global = true, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// Write the outcome, job and version as a GitLab dotenv report
    #[arg(long, global = true, value_name = "FILE")]
    dotenv: Option<PathBuf>,
    /// The CI system to format output for
    #[arg(long, global = true, default_value = "auto", value_name = "SYSTEM")]
    ci: Ci,
    /// Where links to Nomad's UI point, if not to its API's address
    #[arg(long, global = true, value_name = "URL", value_parser = web_url)]
    ui_url: Option<String>,
    /// The commit that this run ships, for its record [default: the CI system's]
    #[arg(long, global = true, value_name = "ID", value_parser = super::values::name)]
    commit: Option<String>,
    /// Show values that the jobspec does not spell out, in a diff, and those that only look secret, in logs
    #[arg(long, global = true)]
    pub show_values: bool,
    /// Print only the final summary
    #[arg(long, short, global = true, conflicts_with = "verbose")]
    quiet: bool,
    /// Also print each request to Nomad
    #[arg(long, short, global = true)]
    verbose: bool,
    /// Never use colour [env: NO_COLOR, NOMAD_CLI_NO_COLOR]
    #[arg(long, global = true)]
    no_color: bool,
    /// Use colour even when piped [env: NOMAD_CLI_FORCE_COLOR]
    #[arg(long, global = true)]
    force_color: bool,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Ci {
    #[default]
    Auto,
    Github,
    Gitlab,
    None,
}

fn web_url(text: &str) -> anyhow::Result<String> {
    let is_web = text.starts_with("http://") || text.starts_with("https://");
    anyhow::ensure!(is_web, "it must start with http:// or https://");
    Ok(crate::http::without_credentials(text))
}

impl Output {
    /// What can be made out of a command line that clap has refused.
    pub fn salvage(arguments: &[OsString]) -> Self {
        let path =
            |flag| spelling::value_of(arguments, flag).filter(|path| !path.is_empty()).map(PathBuf::from);
        let ci = spelling::value_of(arguments, "ci").and_then(|name| Ci::from_str(name, false).ok());
        Self {
            junit: path("junit"),
            result: path("result"),
            summary: path("summary"),
            dotenv: path("dotenv"),
            ci: ci.unwrap_or_default(),
            no_color: arguments.iter().any(|argument| argument == "--no-color"),
            ..Self::default()
        }
    }

    pub fn options(self, prints_document: bool) -> Options {
        let is_true = |name| std::env::var_os(name).is_some_and(|value| value == "true");
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let platform = match self.ci {
            Ci::Github => Platform::GitHub,
            Ci::Gitlab => Platform::GitLab,
            Ci::Auto if is_true("GITHUB_ACTIONS") => Platform::GitHub,
            Ci::Auto if is_true("GITLAB_CI") => Platform::GitLab,
            Ci::Auto | Ci::None => Platform::Other,
        };
        let is_terminal =
            std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let suits_colour = is_terminal || platform == Platform::GitLab || is_set("NOMAD_CLI_FORCE_COLOR");
        let is_refused = is_set("NO_COLOR") || is_set("NOMAD_CLI_NO_COLOR");
        Options {
            platform,
            colour: !self.no_color && (self.force_color || (suits_colour && !is_refused)),
            quiet: self.quiet,
            verbose: self.verbose,
            prints_document,
            junit: self.junit,
            result: self.result,
            summary: self.summary,
            dotenv: self.dotenv,
            ui_url: self.ui_url,
            origin: Origin::of_this_run(self.commit),
            repository: Repository::from_environment(),
        }
    }
}
