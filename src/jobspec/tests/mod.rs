//! The module through its own interface. `tests/e2e/jobspec.rs` compares it with the Nomad CLI.

mod files;
mod places;
mod properties;
mod reading;
mod syntax;
mod variables;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;

use super::{Content, Jobspec, Options, Problem, load};

const URL: &str = "https://example.invalid/job";

type Loaded = (Jobspec, Content);

/// Also returns what was reported as secret.
fn try_load(bytes: &[u8], options: &Options) -> (Result<Loaded, Vec<Problem>>, Vec<String>) {
    let secrets = RefCell::new(Vec::new());
    let report = |secret: &str| secrets.borrow_mut().push(secret.to_owned());
    let loaded = load(&[(URL, options)], &BTreeSet::new(), &|_| Ok(bytes.to_vec()), &report);
    (loaded.map(|mut all| all.remove(0)).map_err(|refusal| refusal.problems), secrets.into_inner())
}

fn loaded(text: impl AsRef<[u8]>, options: &Options) -> Loaded {
    try_load(text.as_ref(), options).0.unwrap()
}

fn refused(text: impl AsRef<[u8]>, options: &Options) -> Problem {
    try_load(text.as_ref(), options).0.err().expect("it was accepted").remove(0)
}

fn plain() -> Options {
    Options::default()
}

fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|item| item.to_string()).collect()
}

/// The jobspec and the variables, as they would be sent.
fn request((_, content): &Loaded) -> (&str, &str) {
    match content {
        Content::Hcl { text, variables } => (text, variables),
        Content::Job(_) => panic!("it was read as API JSON"),
    }
}

fn line(problem: &Problem) -> usize {
    problem.at.as_ref().unwrap().line
}

/// The expression is on line 3.
fn job_with(expression: &str) -> String {
    format!("job \"j\" {{\n  meta {{\n    a = {expression}\n  }}\n}}\n")
}

/// Returns the path, in a form that can go in an HCL string on any platform.
fn write(directory: &Path, name: &str, content: impl AsRef<[u8]>) -> String {
    std::fs::write(directory.join(name), content).unwrap();
    directory.join(name).to_str().unwrap().replace('\\', "/")
}

#[track_caller]
fn assert_says(problem: &Problem, wanted: &str) {
    let said = format!("{} {}", problem.message, problem.hint.as_deref().unwrap_or_default());
    assert!(said.contains(wanted), "{wanted:?} is not in {said:?}");
}
