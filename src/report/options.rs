//! Which reports were asked for, and where they go.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::files;
use super::repository::Repository;
use crate::result::Origin;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Platform {
    GitHub,
    GitLab,
    #[default]
    Other,
}

#[derive(Clone, Default)]
pub struct Options {
    pub platform: Platform,
    pub colour: bool,
    pub quiet: bool,
    pub verbose: bool,
    /// The command prints a document, so stdout is not free for CI commands.
    pub prints_document: bool,
    pub junit: Option<PathBuf>,
    pub result: Option<PathBuf>,
    pub summary: Option<PathBuf>,
    pub dotenv: Option<PathBuf>,
    pub ui_url: Option<String>,
    pub repository: Repository,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
pub(super) enum Format {
    #[strum(serialize = "--junit")]
    Junit,
    #[strum(serialize = "--summary")]
    Markdown,
    #[strum(serialize = "--dotenv")]
    Dotenv,
    #[strum(serialize = "--result")]
    Json,
}

impl Format {
    pub fn cannot_write(self, path: &Path) -> String {
        format!("cannot write {} ({self})", path.display())
    }
}

impl Options {
    pub(super) fn files(&self) -> impl Iterator<Item = (Format, &Path)> {
        let all = [
            (Format::Junit, &self.junit),
            (Format::Markdown, &self.summary),
            (Format::Dotenv, &self.dotenv),
            (Format::Json, &self.result),
        ];
        all.into_iter().filter_map(|(format, path)| Some((format, path.as_deref()?)))
    }

    pub(super) fn takes_stdout(&self) -> bool {
        self.prints_document || self.files().any(|(_, path)| files::is_stdout(path))
    }

    /// Finds a bad report path while that still costs nothing.
    pub fn check_paths(&self) -> anyhow::Result<()> {
        let mut taken = Vec::from_iter(self.prints_document.then_some(Path::new(files::STDOUT)));
        for (format, path) in self.files() {
            files::check(path).with_context(|| format.cannot_write(path))?;
            let is_free = !taken.contains(&path) || files::is_device(path);
            ensure!(is_free, "{format} {} would overwrite another output", path.display());
            taken.push(path);
        }
        Ok(())
    }
}
