//! `fileset`, in Nomad's dialect of globs: `*` matches hidden files too, only `^` negates a class,
//! `**` is special only as a whole component, and symbolic links are followed.
//!
//! Forms that Nomad matches erratically, or differently from version to version, are refused.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::Context;
use glob::Pattern;
use path_clean::clean;

use super::function::Failure;
use super::paths::{relative, with_slashes};

const MAX_ALTERNATIVES: usize = 1024;
const MAX_PATTERN_BYTES: usize = 4096;

/// `entries_left` is the number of directory entries that may still be looked at.
pub fn fileset(base: &str, pattern: &str, entries_left: &mut usize) -> Result<BTreeSet<String>, Failure> {
    let base = clean(base);
    // The directory is a part of the pattern, so it may hold wildcards as well.
    let whole = with_slashes(&clean(base.join(pattern.trim_start_matches(std::path::is_separator))));
    if whole.len() > MAX_PATTERN_BYTES {
        return Err(Failure::Unsupported(format!("the pattern is longer than {MAX_PATTERN_BYTES} bytes")));
    }
    if let Some(form) = ["\\", "***", "**/**"].into_iter().find(|form| whole.contains(form)) {
        return Err(Failure::Unsupported(format!("`{form}` is not supported in a pattern")));
    }
    let mut found = BTreeSet::new();
    for alternative in alternatives(&whole)? {
        for path in matches(&alternative, entries_left)? {
            let kind = fs::metadata(&path).with_context(|| path.display().to_string())?;
            if kind.is_file() {
                found.insert(with_slashes(&relative(&base, &clean(path))));
            }
        }
    }
    Ok(found)
}

/// Nomad notices a bad pattern only if some file name leads it that far, so this is not its failure.
fn bad_pattern() -> Failure {
    Failure::Unsupported("the pattern is malformed".to_owned())
}

fn alternatives(pattern: &str) -> Result<Vec<String>, Failure> {
    let mut done = Vec::new();
    let mut pending = vec![pattern.to_owned()];
    while let Some(pattern) = pending.pop() {
        match expand_first_braces(&pattern)? {
            Some(expanded) => pending.extend(expanded),
            None => done.push(pattern),
        }
        if done.len() + pending.len() > MAX_ALTERNATIVES {
            return Err(Failure::Unsupported(format!(
                "the pattern has more than {MAX_ALTERNATIVES} alternatives"
            )));
        }
    }
    Ok(done)
}

fn expand_first_braces(pattern: &str) -> Result<Option<Vec<String>>, Failure> {
    let mut marks = Vec::new();
    let mut depth = 0;
    let mut in_class = false;
    for (at, character) in pattern.char_indices() {
        match (character, depth) {
            ('[' | ']', 0) => in_class = character == '[',
            _ if in_class => {}
            ('{', 0) | (',', 1) => {
                marks.push(at);
                depth = 1;
            }
            ('{', _) => depth += 1,
            ('}', 2..) => depth -= 1,
            ('}', 1) => {
                let part = |start: usize, end: usize| pattern.get(start..end).unwrap_or_default();
                let before = part(0, marks.first().copied().unwrap_or(0));
                let after = part(at + 1, pattern.len());
                let ends = marks.iter().skip(1).chain([&at]);
                let options: Vec<_> =
                    marks.iter().zip(ends).map(|(start, end)| part(start + 1, *end)).collect();
                if !options.iter().all(|option| is_plain_option(before, option, after)) {
                    let rule =
                        "each choice in `{ }` must be a part of one name, with more than `*` or `.` in it";
                    return Err(Failure::Unsupported(rule.to_owned()));
                }
                return Ok(Some(
                    options.into_iter().map(|option| [before, option, after].concat()).collect(),
                ));
            }
            _ => {}
        }
    }
    if depth == 0 { Ok(None) } else { Err(bad_pattern()) }
}

fn is_plain_option(before: &str, option: &str, after: &str) -> bool {
    let joins_stars = |left: &str, right: &str| left.ends_with('*') && right.starts_with('*');
    !(option.trim_matches(['*', '.']).is_empty()
        || option.contains('/')
        || joins_stars(before, option)
        || joins_stars(option, after))
}

fn matches(pattern: &str, entries_left: &mut usize) -> Result<Vec<PathBuf>, Failure> {
    let mut paths = vec![PathBuf::from(".")];
    let mut components = Path::new(pattern).components().peekable();
    while let Some(component) = components.next() {
        let name = component.as_os_str().to_string_lossy();
        if !matches!(component, Component::Normal(_)) || !name.contains(['*', '?', '[']) {
            paths = paths
                .iter()
                .map(|path| path.join(component))
                .filter(|path| path.symlink_metadata().is_ok())
                .collect();
            continue;
        }
        let mut found = Vec::new();
        if name == "**" {
            let is_last = components.peek().is_none();
            while let Some(directory) = paths.pop() {
                for entry in entries(&directory, entries_left)? {
                    if entry.is_dir() {
                        paths.push(entry);
                    } else if is_last && entry.exists() {
                        found.push(entry);
                    }
                }
                if !is_last {
                    found.push(directory);
                }
            }
        } else {
            let wanted = name_pattern(&name).ok_or_else(bad_pattern)?;
            for directory in &paths {
                let fits = |entry: &PathBuf| {
                    entry.file_name().is_some_and(|name| wanted.matches(&name.to_string_lossy()))
                };
                found.extend(entries(directory, entries_left)?.into_iter().filter(fits));
            }
        }
        paths = found;
    }
    Ok(paths)
}

/// As in Nomad, a directory that cannot be listed is empty.
fn entries(directory: &Path, entries_left: &mut usize) -> Result<Vec<PathBuf>, Failure> {
    let listed = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let listed: Vec<_> = listed.take(entries_left.saturating_add(1)).collect();
    let too_many = || Failure::Unsupported("the pattern has to look through too many files".to_owned());
    *entries_left = entries_left.checked_sub(listed.len()).ok_or_else(too_many)?;
    Ok(listed)
}

/// One component, respelt for `glob`, which negates with `!` and allows no `**` in a name.
/// `globset` will not do: it matches bytes, so its `?` and `[é]` miss the `é` that Nomad finds.
fn name_pattern(component: &str) -> Option<Pattern> {
    let mut respelt = String::new();
    let mut rest = component;
    while let Some((before, opened)) = rest.split_once('[') {
        let (class, after) = opened.split_once(']')?;
        let (negation, members) = class.strip_prefix('^').map_or(("", class), |members| ("!", members));
        if !is_plain_class(members) {
            return None;
        }
        // No name holds a `/`, which keeps a `!` among the members from coming first.
        respelt.extend([&before.replace("**", "*"), "[", negation, "/", members, "]"]);
        rest = after;
    }
    Pattern::new(&(respelt + &rest.replace("**", "*"))).ok()
}

/// It has members, and each `-` stands between two of its own.
fn is_plain_class(members: &str) -> bool {
    let runs: Vec<_> = members.split('-').map(|run| run.chars().count()).collect();
    !runs.contains(&0) && runs.iter().skip(1).rev().skip(1).all(|length| *length > 1)
}
