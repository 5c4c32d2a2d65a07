//! From the operands of `deploy` and `plan` to jobspecs: a directory stands for those in it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::result::Failure;
use crate::{jobspec, words};

const SUFFIXES: [&str; 3] = [".nomad", ".nomad.hcl", ".nomad.json"];

pub struct Operands {
    pub paths: Vec<String>,
    /// How many of them were given with `--first`.
    pub first: usize,
}

pub fn expand(first: &[String], rest: &[String]) -> Result<Operands, Failure> {
    let mut paths: Vec<String> = Vec::new();
    let mut files = Vec::new();
    for path in expand_each(first)? {
        if !files.contains(&identity(&path)) {
            files.push(identity(&path));
            paths.push(path);
        }
    }
    paths.extend(expand_each(rest)?.into_iter().filter(|path| !files.contains(&identity(path))));
    Ok(Operands { paths, first: files.len() })
}

/// The files with a job in them that a folder among the operands has, and does not stand for.
pub fn left_out(operands: &[String], taken: &[String]) -> Vec<String> {
    let taken: Vec<PathBuf> = taken.iter().map(|path| identity(path)).collect();
    let found = operands.iter().map(Path::new).filter(|path| path.is_dir()).flat_map(jobspec::search);
    found
        .map(|path| path.to_string_lossy().into_owned())
        .filter(|path| !taken.contains(&identity(path)))
        .collect()
}

/// Whether an operand that could be a job's ID looks like a jobspec or a folder of them.
pub fn may_be_jobspec(operand: &str) -> bool {
    let path = Path::new(operand);
    let is_named_so = operand == "-"
        || operand.contains("://")
        || (operand.contains('/') && operand.contains('*'))
        || [".nomad", ".hcl", ".json", "/"].iter().any(|end| operand.ends_with(end));
    let is_spelt_as_path = operand.contains('/') && path.exists();
    is_named_so
        || is_spelt_as_path
        || jobspecs_in(operand).is_ok_and(|found| !found.is_empty())
        || (path.is_file() && jobspec::holds_job(path))
        || (path.is_dir() && has_only_other_jobs(operand))
}

/// The folder `api` often has the jobspec of the job `api` somewhere in it, and the job is then what is meant.
fn has_only_other_jobs(folder: &str) -> bool {
    let found = jobspec::search(Path::new(folder));
    let is_namesake =
        |path: &PathBuf| jobspec::glance(&path.to_string_lossy()).is_ok_and(|(name, _)| name == folder);
    !found.is_empty() && !found.iter().any(is_namesake)
}

/// The same for `jobs/a.nomad` and `./jobs/a.nomad`.
fn identity(path: &str) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.into())
}

fn expand_each(operands: &[String]) -> Result<Vec<String>, Failure> {
    let mut paths = Vec::new();
    for operand in operands {
        if operand != "-" && Path::new(operand).is_dir() {
            let found = jobspecs_in(operand).map_err(|error| Failure::usage(format!("{error:#}")))?;
            if found.is_empty() {
                let failure =
                    Failure::usage(format!("{operand} has no *.nomad, *.nomad.hcl or *.nomad.json file"));
                let others = words::some_of(left_out(std::slice::from_ref(operand), &[]), 5);
                return Err(if others.is_empty() {
                    failure
                } else {
                    failure.hint(format!("it leaves out {others}; `nomad-gate init` takes any name"))
                });
            }
            paths.extend(found);
        } else {
            paths.push(operand.clone());
        }
    }
    Ok(paths)
}

/// As a shell's `*` does, this leaves out hidden files, such as an editor's lock or macOS's `._api.nomad`.
fn jobspecs_in(directory: &str) -> anyhow::Result<Vec<String>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(directory).with_context(|| format!("cannot read {directory}"))? {
        let path = entry.with_context(|| format!("cannot read {directory}"))?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) && !name.starts_with('.') && !path.is_dir() {
            paths.push(path.to_string_lossy().into_owned());
        }
    }
    paths.sort();
    Ok(paths)
}
