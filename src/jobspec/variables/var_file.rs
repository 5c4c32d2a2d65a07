//! A `--var-file`, in HCL or JSON.

use std::collections::HashSet;

use super::secrets::Secrets;
use crate::jobspec::causes::{self, Role};
use crate::jobspec::eval::constant;
use crate::jobspec::problem::Problem;
use crate::jobspec::source::Source;
use crate::jobspec::syntax::json::{self, Json, Ranged};
use crate::jobspec::syntax::{File, literal_from_json, parse_file};
use crate::jobspec::value::Value;

pub struct VarFile {
    pub source: Source,
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub name: String,
    pub at: usize,
    /// Where `hcl` starts in the file.
    pub value_at: usize,
    pub hcl: String,
    pub value: Value,
}

impl VarFile {
    pub fn read(path: &str, secrets: &Secrets) -> Result<Self, Problem> {
        let mut source = Source::file(path, "var-file")?;
        let read = if source.looks_like_json() { json_entries } else { hcl_entries };
        let entries = read(&mut source, secrets).map_err(|problem| secrets.without_excerpt(problem))?;
        let mut seen = HashSet::new();
        if let Some(again) = entries.iter().find(|entry| !seen.insert(&entry.name)) {
            return Err(
                source.problem(again.at, format!("variable {:?} is set twice in this file", again.name))
            );
        }
        Ok(Self { source, entries })
    }
}

fn hcl_entries(source: &mut Source, secrets: &Secrets) -> Result<Vec<Entry>, Problem> {
    let file = parse_file(&source.text).map_err(|error| causes::unreadable(source, error, Role::VarFile))?;
    let mut entries = Vec::new();
    for attribute in file.body.attributes() {
        let name = attribute.key.as_str().to_owned();
        let at = file.span(attribute).start;
        file.value(attribute).read_once(|value| {
            let hcl = value.written().to_owned();
            entries.push(Entry { name, at, value_at: value.span().start, hcl, value: constant(value) });
        });
    }
    if let Some(error) = file.likely_mistake(None) {
        return Err(causes::unreadable(source, error.clone(), Role::VarFile));
    }
    source.check_encoding(|at| file.is_in_comment(at))?;
    refuse_blocks(source, &file)?;
    for attribute in file.body.attributes() {
        secrets.hide(&attribute.key, file.value(attribute), source)?;
    }
    Ok(entries)
}

fn refuse_blocks(source: &Source, file: &File) -> Result<(), Problem> {
    let Some(block) = file.body.blocks().next() else { return Ok(()) };
    let message = match block.ident.as_str() {
        _ if file.body.has_blocks("job") => "this is a jobspec, not a var-file",
        "variable" | "variables" => "a var-file sets variables; declaring them is for the jobspec",
        _ => "a var-file cannot hold blocks",
    };
    let problem = source.problem(file.span(block).start, message);
    Err(problem.hint("a var-file holds lines such as `name = \"value\"`"))
}

fn json_entries(source: &mut Source, secrets: &Secrets) -> Result<Vec<Entry>, Problem> {
    let text = source.text.clone();
    let root = json::parse(&text).map_err(|error| causes::unreadable(source, error, Role::VarFile))?;
    source.check_encoding(|_| false)?;
    let mut entries = Vec::new();
    for member in json::members(&root).iter().filter(|member| member.name.as_str() != "//") {
        let name = member.name.as_str();
        refuse_repeated_keys(source, &member.value)?;
        secrets.hide_json(name, &member.value, source);
        entries.push(Entry {
            name: name.to_owned(),
            at: member.start(),
            value_at: member.value.start(),
            hcl: literal_from_json(&text, &member.value).map_err(|error| source.syntax_problem(&error))?,
            value: Value::from(&member.value),
        });
    }
    Ok(entries)
}

/// Nomad refuses them in JSON, but would take the last in the HCL that it is sent.
fn refuse_repeated_keys(source: &Source, value: &Json) -> Result<(), Problem> {
    for (object, _) in json::descendants(value) {
        let mut seen = HashSet::new();
        if let Some(again) = json::members(object).iter().find(|member| !seen.insert(member.name.as_str())) {
            return Err(source.problem(again.start(), "this key is given twice"));
        }
    }
    Ok(())
}
