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

use super::{Files, Function};
use crate::jobspec::Problem;
use crate::jobspec::eval::Value;
use crate::jobspec::source::Source;
use crate::jobspec::syntax::{Body, Call, Kind, Span, Surroundings, quote, visit_body};

const MAX_CHECKED_PATH_BYTES: usize = 1024;
const UNREAD_CALL_HINT: &str = "nomad-gate must be able to read a value that calls a filesystem function; \
    if this one is valid, move the call to `locals`";

pub struct Site<'a> {
    pub call: &'a Call,
    function: Function,
    /// The outermost `try` or `can` around it.
    pub catcher: Option<&'a Call>,
}

impl Site<'_> {
    /// Where the server reports that this call has no answer.
    pub fn reach(&self) -> Span {
        let outermost = self.catcher.unwrap_or(self.call);
        outermost.name_span.start..outermost.close.end
    }
}

/// The filesystem calls of a file, in order.
pub fn find_sites<'a>(source: &Source, file: &'a Body) -> Result<Vec<Site<'a>>, Problem> {
    let mut sites = Vec::new();
    let (mut refusal, mut whole_var) = (None, None);
    visit_body(file, &mut |expr, around| match &expr.kind {
        Kind::Name(name) if name == "var" && !around.is_accessed && !around.bound.contains(&"var") => {
            whole_var = Some(expr.span.start);
        }
        // On the server, such a call would fail where `try` or a condition can hide it.
        Kind::Unread(unread) if unread.may_call(|name| Function::named(name).is_some()) => {
            refusal.get_or_insert_with(|| {
                source.problem(unread.error.at, unread.error.message.as_str()).hint(UNREAD_CALL_HINT)
            });
        }
        Kind::Unread(unread) if unread.may_use_whole("var") => whole_var = Some(expr.span.start),
        Kind::Call(call) => {
            let Some(function) = Function::named(&call.name) else { return };
            if let (None, Some(reason)) = (&refusal, obstacle(call, function, around)) {
                refusal = Some(source.problem(call.name_span.start, format!("{}() {reason}", call.name)));
            }
            sites.push(Site { call, function, catcher: around.catcher.map(|(catcher, _)| catcher) });
        }
        _ => {}
    });
    if let Some(at) = whole_var.filter(|_| !sites.is_empty()) {
        let message = "`var` cannot be used as a whole in a jobspec that calls a filesystem function";
        return Err(source.problem(at, message).hint("name each variable: `var.NAME`"));
    }
    sites.sort_by_key(|site| site.call.name_span.start);
    refusal.map_or(Ok(sites), Err)
}

fn obstacle(call: &Call, function: Function, around: &Surroundings) -> Option<&'static str> {
    let is_literal = call.arguments.iter().all(|argument| matches!(argument.kind, Kind::Text(_)));
    if call.expands_last {
        Some("cannot be given its arguments with `...`; write them out")
    } else if function == Function::FileSet && call.arguments.len() != 2 {
        Some("takes two arguments, a directory and a pattern")
    } else if function != Function::FileSet && call.arguments.len() != 1 {
        Some("takes one argument, a path")
    } else if around.bound.contains(&"var") {
        Some("cannot be called where a loop is named `var`; rename the loop")
    } else if !is_literal && around.catcher.is_some_and(|(_, bound)| bound < around.bound.len()) {
        Some("cannot have a computed path in a `for` inside try() or can(); move the try() into the loop")
    } else {
        None
    }
}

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

    let mut checks: BTreeMap<usize, (&Call, String)> = BTreeMap::new();
    for site in sites {
        let Some(catcher) = site.catcher else { continue };
        let (_, all) = checks.entry(catcher.name_span.start).or_insert((catcher, String::new()));
        all.push_str(&check(source, site, &edits, &table)?);
    }
    for (start, (catcher, all)) in checks {
        edits.push(Edit { span: start..start, text: "[".to_owned() });
        edits.push(Edit { span: catcher.close.clone(), text: format!("){all}][0]") });
    }
    edits.sort_by_key(|edit| edit.span.start);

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
    let Site { call, function, .. } = site;
    let (before, after) = match function {
        Function::File => ("base64decode(", "])"),
        Function::FileSet => ("convert(", "], set(string))"),
        _ => ("", "]"),
    };
    let edit = |span: &Span, text: &str| Edit { span: span.clone(), text: text.to_owned() };
    let mut edits = vec![
        edit(&call.name_span, &format!("{before}var.{table}.answers.{function:?}")),
        edit(&call.open, "["),
        edit(&call.close, after),
    ];
    for (index, comma) in call.commas.iter().enumerate() {
        edits.push(edit(comma, if index + 1 < call.arguments.len() { "][" } else { "" }));
    }
    edits
}

fn check(source: &Source, site: &Site, edits: &[Edit], table: &str) -> Result<String, Problem> {
    let (mut are_strings, mut keys) = (Vec::new(), String::new());
    for argument in &site.call.arguments {
        let written = source.slice(argument.span.clone());
        if written.len() > MAX_CHECKED_PATH_BYTES || written.contains('\n') {
            let message = format!(
                "inside try() or can(), the path given to {}() must be one short line",
                site.call.name
            );
            return Err(source.problem(argument.span.start, message).hint("move the path to `locals`"));
        }
        let copy = apply(source, argument.span.clone(), edits);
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
