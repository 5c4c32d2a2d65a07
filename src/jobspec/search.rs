//! Finding jobspecs by what is in them, whatever their names.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::document::Document;
use super::source::Source;

/// Others' code, and what a build makes.
const PASSED_OVER: [&str; 3] = ["node_modules", "target", "vendor"];
/// Files that only quote a jobspec, or are made into one by another tool.
const NEVER_JOBSPECS: [&str; 14] =
    ["md", "mdx", "rst", "txt", "html", "go", "py", "rs", "js", "ts", "sh", "tf", "yml", "yaml"];
const LARGEST_BYTES: u64 = 1 << 20;
const MAX_ENTRIES: usize = 100_000;

/// Sorted, and not in hidden folders.
pub fn search(folder: &Path) -> Vec<PathBuf> {
    let is_entered = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || PASSED_OVER.contains(&&*name))
    };
    let entries = WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_entered)
        .flatten()
        .take(MAX_ENTRIES);
    entries.map(DirEntry::into_path).filter(|path| holds_job(path)).collect()
}

/// Whether a file of any name has a job in it, by its looks alone.
pub fn holds_job(path: &Path) -> bool {
    let is_other_kind =
        path.extension().is_some_and(|ending| NEVER_JOBSPECS.iter().any(|other| ending == *other));
    if is_other_kind || !path.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_BYTES) {
        return false;
    }
    let Ok(source) = Source::file(&path.to_string_lossy(), "jobspec") else { return false };
    if source.looks_like_json() {
        return ["\"TaskGroups\"", "\"task\""].iter().any(|key| source.text.contains(key))
            && Document::parse(&source, false).is_ok();
    }
    let opens_job = |line: &str| {
        line.trim_start()
            .strip_prefix("job")
            .is_some_and(|rest| rest.starts_with([' ', '\t', '"']) && rest.contains('{'))
    };
    source.text.lines().any(opens_job) && source.text.contains("task")
}
