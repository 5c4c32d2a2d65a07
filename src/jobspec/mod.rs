//! From files and variables to a job, or to the request that makes the user's own server translate
//! one, and from a job's parts back to source lines. There is no HTTP and no printing here.

mod api;
mod causes;
mod diagnostics;
mod document;
mod eval;
mod explain;
mod files;
mod lint;
mod outline;
mod problem;
mod request;
mod search;
pub mod settings;
mod source;
mod spelling;
mod syntax;
#[cfg(test)]
mod tests;
mod value;
mod variables;

use std::collections::BTreeSet;

use serde_json::{Value, json};

pub use api::render;
use document::Document;
use explain::Sent;
use outline::Node;
pub use outline::Place;
pub use problem::{Location, Problem};
use request::Prepared;
pub use search::{holds_job, search};
use source::Source;
pub use source::{MAX_FILE_BYTES, display_name};
pub use spelling::Spelling;
pub use variables::Options;
use variables::{Inputs, Secrets, declarations};

use crate::digest;

#[derive(Debug)]
pub struct Refusal {
    /// An index into the names given to `load`; 0 for a problem with the variables offered.
    pub jobspec: usize,
    pub problems: Vec<Problem>,
}

impl Refusal {
    fn of(jobspec: usize) -> impl Fn(Problem) -> Self {
        move |problem| Self { jobspec, problems: vec![problem] }
    }
}

/// Apart from its `Jobspec`, which lasts for the whole run.
pub enum Content {
    /// A bare API job, with the fields that Nomad has in Nomad's own case.
    Job(Value),
    /// For `POST /v1/jobs/parse`.
    Hcl { text: String, variables: String },
}

pub struct Jobspec {
    source: Source,
    /// `None` for an API job.
    sent: Option<Sent>,
    namespace: Option<String>,
    outline: Option<Node>,
    warnings: Vec<Problem>,
    files: Vec<String>,
    /// Set if the job is different at each parse: a digest of all that it is made from.
    inputs_digest: Option<String>,
}

/// Reads each jobspec (a path, `-`, or a URL through `fetch`), with its variables and files. A variable may be
/// declared by any of them, or among `also_declared`.
///
/// `secret` hears of every sensitive value before a problem could quote it.
pub fn load(
    jobspecs: &[(&str, &Options)],
    also_declared: &BTreeSet<String>,
    fetch: &dyn Fn(&str) -> Result<Vec<u8>, String>,
    secret: &dyn Fn(&str),
) -> Result<Vec<(Jobspec, Content)>, Refusal> {
    let sensitive: Vec<String> = jobspecs.iter().flat_map(|(_, options)| options.sensitive.clone()).collect();
    let secrets = Secrets { names: &sensitive, report: secret };
    let mut inputs: Vec<Inputs> = Vec::new();
    let mut inputs_of = Vec::new();
    for (index, (_, options)) in jobspecs.iter().enumerate() {
        let known = inputs.iter().position(|known| known.options == *options);
        inputs_of.push(known.unwrap_or(inputs.len()));
        if known.is_none() {
            inputs.push(Inputs::read(options, &secrets).map_err(Refusal::of(index))?);
        }
        if options.json && !(options.vars.is_empty() && options.var_files.is_empty()) {
            return Err(Refusal::of(0)(Problem::new(
                "a JSON job has no variables: -json rules out --var and --var-file",
            )));
        }
    }
    if let Some((again, _)) = jobspecs.iter().enumerate().filter(|(_, (name, _))| *name == "-").nth(1) {
        return Err(Refusal::of(again)(Problem::new("stdin can be read only once, but `-` is given twice")));
    }

    let mut documents = Vec::new();
    for (index, (name, options)) in jobspecs.iter().enumerate() {
        let source = Source::jobspec(name, fetch).map_err(Refusal::of(index))?;
        documents.push(parse(source, options, &secrets).map_err(Refusal::of(index))?);
    }

    let declared = documents.iter().flat_map(|(_, document)| document.variables());
    let declared = declared.chain(also_declared.iter().map(String::as_str)).collect();
    if let Some(problems) =
        inputs.iter().map(|one| one.undeclared(&declared)).find(|problems| !problems.is_empty())
    {
        return Err(Refusal { jobspec: 0, problems });
    }

    let build = |(jobspec, (source, document)): (usize, _)| {
        Jobspec::new(source, document, &inputs[inputs_of[jobspec]])
            .map_err(|problems| Refusal { jobspec, problems })
    };
    documents.into_iter().enumerate().map(build).collect()
}

/// What a jobspec calls its job, and the variables that it declares. It needs no value for any of them.
pub fn glance(path: &str) -> Result<(String, Vec<String>), Problem> {
    let source = Source::file(path, "jobspec")?;
    // The line may hold the default of a sensitive variable.
    let document = Document::parse(&source, false).map_err(Problem::without_excerpt)?;
    let name = document.job_name().ok_or_else(|| Problem::on(&source.location(0), "the job has no name"))?;
    Ok((name, document.variables().into_iter().map(String::from).collect()))
}

fn parse(mut source: Source, options: &Options, secrets: &Secrets) -> Result<(Source, Document), Problem> {
    let document =
        Document::parse(&source, options.json).map_err(|problem| secrets.without_excerpt(problem))?;
    if let Document::Hcl(hcl) = &document {
        secrets.check_declarations(&hcl.file, &source)?;
        for declaration in declarations(&hcl.file) {
            if let Some(default) = declaration.default {
                secrets.hide(declaration.name, default, &mut source)?;
            }
        }
    }
    Ok((source, document))
}

impl Jobspec {
    fn new(source: Source, document: Document, inputs: &Inputs) -> Result<(Self, Content), Vec<Problem>> {
        match document {
            Document::Hcl(hcl) => {
                let Prepared { text, variables, sent, namespace, outline, warnings, files } =
                    request::prepare(&source, *hcl, inputs)?;
                let is_random = ["uuidv4", "bcrypt"].iter().any(|function| text.contains(function));
                let inputs_digest =
                    is_random.then(|| digest::of(digest::of(&text) + &digest::of(&variables)));
                let jobspec =
                    Self { source, sent: Some(sent), namespace, outline, warnings, files, inputs_digest };
                Ok((jobspec, Content::Hcl { text, variables }))
            }
            Document::Job { job, outline, warnings } => {
                let namespace = job.get("Namespace").and_then(Value::as_str).filter(|name| !name.is_empty());
                let namespace = namespace.map(str::to_owned);
                let jobspec = Self {
                    source,
                    sent: None,
                    namespace,
                    outline: Some(outline),
                    warnings,
                    files: Vec::new(),
                    inputs_digest: None,
                };
                Ok((jobspec, Content::Job(job)))
            }
        }
    }

    /// The namespace that the jobspec names, as far as that is known before Nomad has parsed it.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    pub fn warnings(&self) -> &[Problem] {
        &self.warnings
    }

    pub fn inputs_digest(&self) -> Option<&str> {
        self.inputs_digest.as_deref()
    }

    pub fn spelling(&self) -> Spelling {
        Spelling::new(&self.source.text, &self.files)
    }

    /// The name of each variable that was given a value, and that value.
    pub fn given_values(&self) -> impl Iterator<Item = (&str, &str)> {
        let assignments = self.sent.iter().flat_map(|sent| &sent.assignments);
        assignments.map(|(_, one)| {
            (one.name.as_str(), one.plain_text.as_deref().unwrap_or(one.hcl.trim().trim_matches('"')))
        })
    }

    /// The body of a 400 from the parse endpoint, in terms of the user's own files. Never empty.
    pub fn explain(&self, server_error: &str) -> Vec<Problem> {
        match &self.sent {
            Some(sent) => explain::explain(&self.source, sent, server_error),
            None => vec![Problem::new(server_error.split_whitespace().collect::<Vec<_>>().join(" "))],
        }
    }

    /// Nomad's `JobSubmission`. Anyone who may read the job can read it, so it never has the values
    /// given for sensitive variables. Nomad's UI starts a job from it, so there is none unless it is whole.
    pub fn submission(&self, with_variables: bool) -> Option<Value> {
        let Some(sent) = &self.sent else {
            return Some(json!({ "Source": &*self.source.text, "Format": "json" }));
        };
        if !sent.calls.is_empty() {
            return None;
        }
        let mut flags = serde_json::Map::new();
        let mut variables = String::new();
        for (_, assignment) in &sent.assignments {
            if !with_variables || assignment.is_sensitive {
                return None;
            }
            if let Some(text) = &assignment.plain_text {
                flags.insert(assignment.name.clone(), text.as_str().into());
            } else {
                variables.push_str(&assignment.line());
            }
        }
        // HCL's JSON syntax is `hcl2` too: `json` would make Nomad's UI take it for an API job.
        Some(
            json!({ "Source": &*self.source.text, "Format": "hcl2", "VariableFlags": flags, "Variables": variables }),
        )
    }

    /// The line of `place`, or of the nearest block around it that can be found.
    pub fn locate(&self, place: &Place) -> Option<Location> {
        Some(self.source.location(self.outline.as_ref()?.find(place).at))
    }
}
