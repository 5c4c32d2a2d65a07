//! Paths as Go's `filepath` treats them: by their text, without asking the filesystem.

use std::path::{Component, Path, PathBuf, is_separator};

use anyhow::{Context, Result, bail};
use path_clean::clean;

pub fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(is_separator, "/")
}

pub fn basename(path: &str) -> String {
    match path.rsplit(is_separator).find(|name| !name.is_empty()) {
        Some(name) => name.to_owned(),
        None if path.is_empty() => ".".to_owned(),
        None => std::path::MAIN_SEPARATOR_STR.to_owned(),
    }
}

pub fn dirname(path: &str) -> String {
    clean(path.trim_end_matches(|c| !is_separator(c))).to_string_lossy().into_owned()
}

pub fn absolute(path: &str) -> Result<String> {
    let directory = std::env::current_dir().context("no working directory")?;
    Ok(with_slashes(&clean(shell_spelling_of(directory).join(path))))
}

/// Go trusts `$PWD` where it names the working directory, and so keeps the symbolic links in it.
fn shell_spelling_of(directory: PathBuf) -> PathBuf {
    let is_same =
        |other: &PathBuf| other.is_absolute() && other.canonicalize().is_ok_and(|real| real == directory);
    std::env::var_os("PWD")
        .map(PathBuf::from)
        .filter(|other| cfg!(unix) && is_same(other))
        .unwrap_or(directory)
}

pub fn expand_home(path: &str) -> Result<String> {
    let Some(rest) = path.strip_prefix('~') else { return Ok(path.to_owned()) };
    if !rest.is_empty() && !rest.starts_with(['/', '\\']) {
        bail!("only your own home directory, `~/`, can be expanded");
    }
    let from_environment = std::env::var_os("HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    let home = from_environment.or_else(std::env::home_dir).context("there is no home directory")?;
    Ok(clean(home.join(rest.trim_start_matches(is_separator))).to_string_lossy().into_owned())
}

/// The way from `base` to `target`, both clean and from the same starting point.
pub fn relative(base: &Path, target: &Path) -> PathBuf {
    let named = |part: &Component| *part != Component::CurDir;
    let base = base.components().filter(named);
    let target = target.components().filter(named);
    let shared = base.clone().zip(target.clone()).take_while(|(a, b)| a == b).count();
    clean(base.skip(shared).map(|_| Component::ParentDir).chain(target.skip(shared)).collect::<PathBuf>())
}
