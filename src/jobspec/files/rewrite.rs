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

struct Edit<'a> {
    span: Span,
    text: &'a str,
}

pub fn rewrite(source: &Source, is_json: bool, sites: &[Site], files: &Files) -> Result<Rewritten, Problem> {
    let table = unused_name(&source.text);
    let functions: BTreeSet<_> = sites.iter().map(|site| site.function).collect();
    let lookups: BTreeMap<_, _> =
        functions.into_iter().map(|function| (function, lookup(function, &table))).collect();
    let mut edits: Vec<_> = sites.iter().flat_map(|site| edits_of(site, &lookups[&site.function])).collect();
    edits.sort_by_key(|edit| edit.span.start);

    let mut checks: BTreeMap<(usize, usize), String> = BTreeMap::new();
    for site in sites {
        if let Some(catcher) = &site.catcher {
            let check = check(source, site, &edits, &table)?;
            checks.entry((catcher.start, catcher.end)).or_default().push_str(&check);
        }
    }
    for (&(start, end), all) in &checks {
        let insertions = [(start, "["), (end, all), (end, "][0]")];
        edits.extend(insertions.map(|(at, text)| Edit { span: at..at, text }));
    }
    edits.sort_by_key(|edit| (edit.span.start, edit.span.end));

    let mut text = apply(source, 0..source.text.len(), &edits);
    if is_json {
        let end = text.rfind('}').unwrap_or(text.len());
        text.insert_str(end, &format!(",\"variable\":{{\"{table}\":{{}}}}"));
    } else {
        text.push_str(&format!("\nvariable \"{table}\" {{}}\n"));
    }
    Ok(Rewritten { text, assignment: format!("{table} = {}\n", table_of(lookups.into_keys(), files)) })
}

fn unused_name(text: &str) -> String {
    const STEM: &str = "nomad_gate_files";
    let underscores =
        text.split(STEM).skip(1).map(|after| after.bytes().take_while(|byte| *byte == b'_').count());
    format!("{STEM}{}", "_".repeat(underscores.max().map_or(0, |most| most + 1)))
}

/// What takes the place of a call's name and of its `)`. None of the new text needs escaping in JSON,
/// where Nomad finds `${NOMAD_X}` by offsets that escapes would shift.
fn lookup(function: Function, table: &str) -> (String, &'static str) {
    let (before, after) = match function {
        Function::File => ("base64decode(", "])"),
        Function::FileSet => ("convert(", "], set(string))"),
        _ => ("", "]"),
    };
    (format!("{before}var.{table}.answers.{function:?}"), after)
}

fn edits_of<'a>(site: &'a Site, (name, close): &'a (String, &str)) -> impl Iterator<Item = Edit<'a>> {
    let commas = site.arguments.iter().enumerate().filter_map(|(index, (_, comma))| {
        Some((comma.as_ref()?, if index + 1 < site.arguments.len() { "][" } else { "" }))
    });
    let parts = [(&site.name, name.as_str()), (&site.open, "["), (&site.close, *close)];
    parts.into_iter().chain(commas).map(|(span, text)| Edit { span: span.clone(), text })
}

fn check(source: &Source, site: &Site, edits: &[Edit], table: &str) -> Result<String, Problem> {
    let mut are_strings = Vec::new();
    let mut keys = String::new();
    for (argument, _) in &site.arguments {
        let written = source.slice(argument.clone());
        if written.len() > MAX_CHECKED_PATH_BYTES || written.contains('\n') {
            let message = format!(
                "inside try() or can(), the path given to {}() must be one short line",
                site.function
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
        text.extend([source.slice(copied..edit.span.start), edit.text]);
        copied = edit.span.end;
    }
    text + source.slice(copied..span.end)
}

/// `{answers = {FUNCTION = {PATH = ANSWER}}, asked = {FUNCTION = {PATH = true}}}`
fn table_of(functions: impl Iterator<Item = Function>, files: &Files) -> String {
    let mut answers = String::from("{\"answers\" = {");
    let mut asked = String::from("},\"asked\" = {");
    // With each present even when empty, every failed lookup is reported as an invalid index.
    let by_name: BTreeMap<_, _> = functions.map(|function| (format!("{function:?}"), function)).collect();
    for (name, function) in by_name {
        let (mut answered, mut all) = (Vec::new(), Vec::new());
        for ((_, paths), answer) in files.answers.iter().filter(|((called, _), _)| *called == function) {
            answered.extend(answer.iter().map(|value| (paths.as_slice(), literal(function, value))));
            all.push((paths.as_slice(), "true".to_owned()));
        }
        write_entry(&mut answers, &name, &answered, 0);
        write_entry(&mut asked, &name, &all, 0);
    }
    answers + &asked + "},}"
}

/// A row is a call's arguments and its value. They are sorted, and share their first `level` arguments.
fn write_entry(out: &mut String, key: &str, rows: &[(&[String], String)], level: usize) {
    out.extend([&quote(key), " = "]);
    if let [(keys, value)] = rows
        && keys.len() == level
    {
        return out.extend([value, ","]);
    }
    out.push('{');
    for same in rows.chunk_by(|(a, _), (b, _)| a[level] == b[level]) {
        write_entry(out, &same[0].0[level], same, level + 1);
    }
    out.push_str("},");
}

fn literal(function: Function, answer: &Value) -> String {
    match answer {
        Value::Text(text) if function == Function::File => format!("\"{}\"", BASE64_STANDARD.encode(&**text)),
        Value::Text(text) => quote(text),
        Value::Bool(value) => value.to_string(),
        names => {
            let names: Vec<_> = names.children().map(|name| literal(function, name)).collect();
            format!("[{}]", names.join(","))
        }
    }
}
