//! Telling from its content what kind of jobspec a file is.

use serde_json::Value;

use super::api;
use super::causes::{self, Role};
use super::files::SiteFinder;
use super::lint::Linter;
use super::outline::{self, Node};
use super::problem::Problem;
use super::source::Source;
use super::syntax::{File, file_from_json, json, label, parse_file, visit_file};
use super::variables::declarations;

pub enum Document {
    /// Nomad's API JSON.
    Job {
        job: Value,
        outline: Node,
        warnings: Vec<Problem>,
    },
    Hcl(Box<Hcl>),
}

pub struct Hcl {
    pub file: File,
    pub is_json: bool,
    pub calls: SiteFinder,
    /// Each with its offset. An excerpt has to wait until the sensitive values are hidden.
    pub warnings: Vec<(usize, Problem)>,
    /// Likewise, and each refuses the jobspec.
    pub slips: Vec<(usize, Problem)>,
}

impl Document {
    pub fn variables(&self) -> Vec<&str> {
        match self {
            Self::Hcl(hcl) => {
                declarations(&hcl.file).into_iter().map(|declaration| declaration.name).collect()
            }
            Self::Job { .. } => Vec::new(),
        }
    }

    /// Its ID, or the label of its block if only Nomad can work that out.
    pub fn job_name(&self) -> Option<String> {
        match self {
            Self::Job { job, .. } => job["ID"].as_str().or(job["Name"].as_str()).map(String::from),
            Self::Hcl(hcl) => {
                let job = hcl.file.body.get_blocks("job").next()?;
                hcl.file
                    .argument(job, "id")
                    .and_then(|id| id.node().as_str())
                    .or(label(job))
                    .map(String::from)
            }
        }
    }

    pub fn parse(source: &Source, must_be_api_json: bool) -> Result<Self, Problem> {
        if source.text.trim().is_empty() {
            return Err(Problem::new(format!("the jobspec {} is empty", source.name)));
        }
        let unreadable = |error| causes::unreadable(source, error, Role::Jobspec);
        let is_json = source.looks_like_json();
        let file = if is_json {
            let root = json::parse(&source.text).map_err(unreadable)?;
            if let Some(json) = api::find_job(&root) {
                source.check_encoding(|_| false)?;
                let (job, warnings) = api::read_job(source, json)?;
                return Ok(Self::Job { job, outline: Node::from_json(json), warnings });
            }
            let read_by_name: Vec<_> = outline::names().chain(["namespace"]).collect();
            file_from_json(&source.text, root, &read_by_name).map_err(unreadable)?
        } else {
            parse_file(&source.text).map_err(unreadable)?
        };
        // One pass serves both, because each pass parses every value.
        let mut calls = SiteFinder::default();
        let mut linter = Linter::new(source, &file);
        visit_file(&file, &mut |expr, around| {
            linter.look_at(expr, around);
            calls.look_at(expr, around);
        });
        let Linter { warnings, slips, .. } = linter;
        let mistake = file.likely_mistake(None);
        if let Some(problem) = mistake.and_then(|error| causes::known_cause(source, error, Role::Jobspec)) {
            return Err(problem);
        }
        source.check_encoding(|at| file.is_in_comment(at))?;
        if !file.body.has_blocks("job") {
            return Err(without_job(source, &file, is_json));
        }
        if must_be_api_json {
            let syntax = if is_json { "HCL in its JSON syntax" } else { "HCL" };
            let message = format!("-json was given, but {} is {syntax}, not a job in API JSON", source.name);
            return Err(Problem::new(message).hint("leave out -json: the format is told from the content"));
        }
        Ok(Self::Hcl(Box::new(Hcl { file, is_json, calls, warnings, slips })))
    }
}

fn without_job(source: &Source, file: &File, is_json: bool) -> Problem {
    let has = |name| file.body.has_attribute(name);
    let (message, hint) = if has("plugin_id") || has("capacity_min") {
        ("this looks like a volume specification, not a jobspec", "it is for `nomad volume create`")
    } else if is_json {
        (
            "this JSON holds no job: it has no \"Job\", \"ID\" or \"job\"",
            "if it is a var-file, pass it with --var-file",
        )
    } else if file.body.blocks().next().is_none() && !file.body.is_empty() {
        ("this looks like a var-file, not a jobspec: it has no `job` block", "pass it with --var-file")
    } else {
        ("this file has no `job` block", "a jobspec holds one `job \"name\" { … }`")
    };
    // No excerpt: a var-file's lines may be secrets.
    Problem { at: Some(source.location(0)), ..Problem::new(message).hint(hint) }
}
