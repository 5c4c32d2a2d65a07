//! Turns each filesystem call into a lookup in a table of answers, without moving any line.
//!
//! `file(X)` becomes `base64decode(var.TABLE.answers.File[X])`. The server evaluates `X` itself, so
//! if the table was filled for another path, the lookup is an error on the right line.
//!
//! `try` and `can` would swallow that error. So the outermost one becomes `[try(…), CHECK][0]`, where
//! the check fails, outside the `try`, unless `X` is among the paths that were `asked` for.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::answers::Files;
use super::function::Function;
use super::sites::Site;
use crate::jobspec::problem::Problem;
use crate::jobspec::source::Source;
use crate::jobspec::syntax::{Span, quote};
use crate::jobspec::value::Value;

const MAX_CHECKED_PATH_BYTES: usize = 1024;

pub struct Rewritten {
    pub text: String,
    /// The table, as a line of a var-file.
    pub assignment: String,
}

struct Edit {
    span: Span,
    text: String,
}

pub fn rewrite(source: &Source, is_json: bool, sites: &[Site], files: &Files) -> Result<Rewritten, Problem> {
    let table = unused_name(&source.text);
    let mut edits: Vec<_> = sites.iter().flat_map(|site| lookup(site, &table)).collect();
    edits.sort_by_key(|edit| edit.span.start);

    let mut checks: BTreeMap<(usize, usize), String> = BTreeMap::new();
    for site in sites {
        if let Some(catcher) = &site.catcher {
            checks
                .entry((catcher.start, catcher.end))
                .or_default()
                .push_str(&check(source, site, &edits, &table)?);
        }
    }
    for ((start, end), all) in checks {
        edits.push(Edit { span: start..start, text: "[".to_owned() });
        edits.push(Edit { span: end..end, text: all + "][0]" });
    }
    edits.sort_by_key(|edit| (edit.span.start, edit.span.end));

    let mut text = apply(source, 0..source.text.len(), &edits);
    if is_json {
        let end = text.rfind('}').unwrap_or(text.len());
        text.insert_str(end, &format!(",\"variable\":{{\"{table}\":{{}}}}"));
    } else {
        text.push_str(&format!("\nvariable \"{table}\" {{}}\n"));
    }
    Ok(Rewritten { text, assignment: format!("{table} = {}\n", table_of(sites, files)) })
}

fn unused_name(text: &str) -> String {
    const STEM: &str = "nomad_gate_files";
    let underscores =
        text.split(STEM).skip(1).map(|after| after.bytes().take_while(|byte| *byte == b'_').count());
    format!("{STEM}{}", "_".repeat(underscores.max().map_or(0, |most| most + 1)))
}

/// None of the new text needs escaping in JSON, where Nomad finds `${NOMAD_X}` by offsets that
/// escapes would shift.
fn lookup(site: &Site, table: &str) -> Vec<Edit> {
    let function = site.function;
    let (before, after) = match function {
        Function::File => ("base64decode(", "])"),
        Function::FileSet => ("convert(", "], set(string))"),
        _ => ("", "]"),
    };
    let edit = |span: &Span, text: &str| Edit { span: span.clone(), text: text.to_owned() };
    let mut edits = vec![
        edit(&site.name, &format!("{before}var.{table}.answers.{function:?}")),
        edit(&site.open, "["),
        edit(&site.close, after),
    ];
    for (index, (_, comma)) in site.arguments.iter().enumerate() {
        let text = if index + 1 < site.arguments.len() { "][" } else { "" };
        edits.extend(comma.as_ref().map(|comma| edit(comma, text)));
    }
    edits
}

fn check(source: &Source, site: &Site, edits: &[Edit], table: &str) -> Result<String, Problem> {
    let mut are_strings = Vec::new();
    let mut keys = String::new();
    for (argument, _) in &site.arguments {
        let written = source.slice(argument.clone());
        if written.len() > MAX_CHECKED_PATH_BYTES || written.contains('\n') {
            let message = format!(
                "inside try() or can(), the path given to {}() must be one short line",
                site.function.name()
            );
            return Err(source.problem(argument.start, message).hint("move the path to `locals`"));
        }
        let copy = apply(source, argument.clone(), edits);
        are_strings.push(format!("strlen({copy})"));
        keys.push_str(&format!("[{copy}]"));
    }
    Ok(format!(", (can([{}]) ? var.{table}.asked.{:?}{keys} : true)", are_strings.join(", "), site.function))
}

fn apply(source: &Source, span: Span, edits: &[Edit]) -> String {
    let first = edits.partition_point(|edit| edit.span.start < span.start);
    let mut text = String::new();
    let mut copied = span.start;
    for edit in edits.iter().skip(first).take_while(|edit| edit.span.start < span.end) {
        text.extend([source.slice(copied..edit.span.start), &edit.text]);
        copied = edit.span.end;
    }
    text + source.slice(copied..span.end)
}

#[derive(Default)]
struct Table {
    value: Option<String>,
    rows: BTreeMap<String, Table>,
}

impl Table {
    fn row<'k>(&mut self, keys: impl IntoIterator<Item = &'k str>) -> &mut Self {
        keys.into_iter().fold(self, |table, key| table.rows.entry(key.to_owned()).or_default())
    }

    fn write(self, out: &mut String) {
        if let Some(value) = self.value {
            return out.push_str(&value);
        }
        out.push('{');
        for (key, row) in self.rows {
            out.extend([&quote(&key), " = "]);
            row.write(out);
            out.push(',');
        }
        out.push('}');
    }
}

fn table_of(sites: &[Site], files: &Files) -> String {
    let mut table = Table::default();
    // With these present even when empty, every failed lookup is reported as an invalid index.
    for function in sites.iter().map(|site| site.function).collect::<BTreeSet<_>>() {
        for section in ["asked", "answers"] {
            table.row([section, &format!("{function:?}")]);
        }
    }
    for ((function, arguments), answer) in &files.answers {
        let name = format!("{function:?}");
        let keys = |section| [section, name.as_str()].into_iter().chain(arguments.iter().map(String::as_str));
        table.row(keys("asked")).value = Some("true".to_owned());
        let literal = match answer {
            Ok(Value::Text(text)) if *function == Function::File => {
                format!("\"{}\"", BASE64_STANDARD.encode(&**text))
            }
            Ok(Value::Text(text)) => quote(text),
            Ok(Value::Bool(value)) => value.to_string(),
            Ok(Value::Set(names)) => {
                let names: Vec<_> = names.iter().filter_map(Value::text).map(|name| quote(&name)).collect();
                format!("[{}]", names.join(","))
            }
            _ => continue,
        };
        table.row(keys("answers")).value = Some(literal);
    }
    let mut out = String::new();
    table.write(&mut out);
    out
}
