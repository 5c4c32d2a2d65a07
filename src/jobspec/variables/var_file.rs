//! A `--var-file`, in HCL or JSON.

use std::collections::HashSet;

use super::secrets::Secrets;
use crate::jobspec::Problem;
use crate::jobspec::causes::{self, Role};
use crate::jobspec::eval::{Value, constant};
use crate::jobspec::source::Source;
use crate::jobspec::syntax::json::{Json, Shape};
use crate::jobspec::syntax::{Attribute, literal_from_json, parse_body, quote};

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
        let parsed = if source.looks_like_json() { json_entries(&source) } else { hcl_entries(&source) };
        let parsed = parsed.map_err(|problem| secrets.without_excerpt(problem))?;
        let mut entries = Vec::new();
        for (Attribute { name, at, value }, hcl) in parsed {
            secrets.hide(&name, &value, &mut source)?;
            entries.push(Entry { name, at, value_at: value.span.start, hcl, value: constant(&value) });
        }
        let mut seen = HashSet::new();
        if let Some(again) = entries.iter().find(|entry| !seen.insert(&entry.name)) {
            return Err(
                source.problem(again.at, format!("variable {:?} is set twice in this file", again.name))
            );
        }
        Ok(Self { source, entries })
    }
}

fn hcl_entries(source: &Source) -> Result<Vec<(Attribute, String)>, Problem> {
    let (body, comments) =
        parse_body(&source.text).map_err(|error| causes::unreadable(source, error, Role::VarFile))?;
    if let Some(error) = body.likely_mistake() {
        return Err(causes::unreadable(source, error.clone(), Role::VarFile));
    }
    source.check_encoding(|at| comments.iter().any(|comment| comment.contains(&at)))?;
    if let Some(block) = body.blocks.first() {
        let message = match block.kind.as_str() {
            _ if body.blocks_of("job").next().is_some() => "this is a jobspec, not a var-file",
            "variable" | "variables" => "a var-file sets variables; declaring them is for the jobspec",
            _ => "a var-file cannot hold blocks",
        };
        return Err(source
            .problem(block.span.start, message)
            .hint("a var-file holds lines such as `name = \"value\"`"));
    }
    let with_text = |attribute: Attribute| {
        let hcl = source.slice(attribute.value.span.clone()).to_owned();
        (attribute, hcl)
    };
    Ok(body.attributes.into_iter().map(with_text).collect())
}

fn json_entries(source: &Source) -> Result<Vec<(Attribute, String)>, Problem> {
    let root = Json::parse(&source.text).map_err(|error| causes::unreadable(source, error, Role::VarFile))?;
    source.check_encoding(|_| false)?;
    let mut entries = Vec::new();
    for member in root.members().iter().filter(|member| member.key != "//") {
        let mut hcl = String::new();
        write_hcl(source, &member.value, &mut hcl)?;
        entries.push((
            Attribute { name: member.key.clone(), at: member.at, value: literal_from_json(&member.value) },
            hcl,
        ));
    }
    Ok(entries)
}

fn write_hcl(source: &Source, json: &Json, hcl: &mut String) -> Result<(), Problem> {
    match &json.shape {
        // As written, because Nomad's numbers are more precise than a float.
        Shape::Null | Shape::Bool(_) | Shape::Number(_) => hcl.push_str(source.slice(json.span.clone())),
        Shape::Text(text) => hcl.push_str(&quote(text)),
        Shape::List(items) => {
            hcl.push('[');
            for item in items {
                write_hcl(source, item, hcl)?;
                hcl.push(',');
            }
            hcl.push(']');
        }
        Shape::Object(members) => {
            let mut seen = HashSet::new();
            hcl.push('{');
            for member in members {
                if !seen.insert(&member.key) {
                    return Err(source.problem(member.at, "this key is given twice"));
                }
                hcl.extend([&quote(&member.key), " = "]);
                write_hcl(source, &member.value, hcl)?;
                hcl.push(',');
            }
            hcl.push('}');
        }
    }
    Ok(())
}
