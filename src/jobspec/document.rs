//! Telling from its content what kind of jobspec a file is.

use super::causes::{self, Role};
use super::source::Source;
use super::syntax::json::Json;
use super::syntax::{Body, body_from_json, parse_body};
use super::{Problem, api};

pub enum Document {
    /// Nomad's API JSON.
    Job(Json),
    Hcl {
        body: Body,
        is_json: bool,
    },
}

impl Document {
    pub fn parse(source: &Source, must_be_api_json: bool) -> Result<Self, Problem> {
        if source.text.trim().is_empty() {
            return Err(Problem::new(format!("the jobspec {} is empty", source.name)));
        }
        let unreadable = |error| causes::unreadable(source, error, Role::Jobspec);
        let is_json = source.looks_like_json();
        let (body, comments) = if is_json {
            let root = Json::parse(&source.text).map_err(unreadable)?;
            if api::find_job(&root).is_some() {
                source.check_encoding(|_| false)?;
                return Ok(Self::Job(root));
            }
            (body_from_json(&source.text, &root).map_err(unreadable)?, Vec::new())
        } else {
            parse_body(&source.text).map_err(unreadable)?
        };
        let mistake = body.likely_mistake();
        if let Some(problem) = mistake.and_then(|error| causes::known_cause(source, error, Role::Jobspec)) {
            return Err(problem);
        }
        source.check_encoding(|at| comments.iter().any(|comment| comment.contains(&at)))?;
        if body.blocks_of("job").next().is_none() {
            return Err(without_job(source, &body, is_json));
        }
        if must_be_api_json {
            let syntax = if is_json { "HCL in its JSON syntax" } else { "HCL" };
            let message = format!("-json was given, but {} is {syntax}, not a job in API JSON", source.name);
            return Err(Problem::new(message).hint("leave out -json: the format is told from the content"));
        }
        Ok(Self::Hcl { body, is_json })
    }
}

fn without_job(source: &Source, body: &Body, is_json: bool) -> Problem {
    let has = |name| body.attribute(name).is_some();
    let (message, hint) = if has("plugin_id") || has("capacity_min") {
        ("this looks like a volume specification, not a jobspec", "it is for `nomad volume create`")
    } else if is_json {
        (
            "this JSON holds no job: it has no \"Job\", \"ID\" or \"job\"",
            "if it is a var-file, pass it with --var-file",
        )
    } else if body.blocks.is_empty() && !body.attributes.is_empty() {
        ("this looks like a var-file, not a jobspec: it has no `job` block", "pass it with --var-file")
    } else {
        ("this file has no `job` block", "a jobspec holds one `job \"name\" { … }`")
    };
    // No excerpt: a var-file's lines may be secrets.
    Problem { at: Some(source.location(0)), ..Problem::new(message).hint(hint) }
}
