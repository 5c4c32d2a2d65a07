//! JSON as jsonc-parser's tree, which keeps positions, the order of keys and repeated keys.

use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions, Scanner, ScannerOptions};
use serde::de::IgnoredAny;

pub use jsonc_parser::ast::{ObjectProp as Member, Value as Json};
pub use jsonc_parser::common::Ranged;

use super::error::{MAX_DEPTH, MAX_TOKENS, Parsed, SyntaxError};

pub fn parse(text: &str) -> Parsed<Json<'_>> {
    // serde_json is the judge. Even at its strictest, jsonc-parser takes what Nomad refuses: control
    // characters in a string, and any Unicode space between tokens.
    if let Err(error) = serde_json::from_str::<IgnoredAny>(text) {
        let lines_before = text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let at = lines_before.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        return Err(invalid(at, error.to_string().split(" at line ").next().unwrap_or_default()));
    }
    let mut scanner = Scanner::new(text, &ScannerOptions::default());
    if std::iter::from_fn(|| scanner.scan().ok()?).nth(MAX_TOKENS).is_some() {
        return Err(SyntaxError::too_long(scanner.token_start()));
    }
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default());
    let parsed = parsed.map_err(|error| match error.kind() {
        ParseErrorKind::NestingDepthExceeded => SyntaxError::too_deep(error.range().start),
        _ => invalid(error.range().start, "a `\\u` escape is only half of a surrogate pair"),
    })?;
    let root = parsed.value.ok_or_else(|| invalid(0, "expected a value"))?;
    for (json, depth) in descendants(&root) {
        if depth >= MAX_DEPTH {
            return Err(SyntaxError::too_deep(json.start()));
        }
        if json.as_number_lit().is_some() && number(json).is_none() {
            return Err(invalid(json.start(), "number out of range"));
        }
    }
    Ok(root)
}

fn invalid(at: usize, reason: &str) -> SyntaxError {
    SyntaxError::new(at, format!("invalid JSON: {reason}"))
}

/// A value and all that are inside it, in the order of the text, each with its depth.
pub fn descendants<'a>(root: &'a Json) -> impl Iterator<Item = (&'a Json<'a>, usize)> {
    // Most roots are a lone string, which then takes no allocation.
    let (mut first, mut pending) = (Some((root, 0)), Vec::new());
    std::iter::from_fn(move || {
        let (json, depth) = first.take().or_else(|| pending.pop())?;
        let children = items(json).iter().chain(members(json).iter().map(|member| &member.value));
        pending.extend(children.rev().map(|child| (child, depth + 1)));
        Some((json, depth))
    })
}

pub fn members<'a>(json: &'a Json) -> &'a [Member<'a>] {
    json.as_object().map_or(&[], |object| &object.properties)
}

pub fn items<'a>(json: &'a Json) -> &'a [Json<'a>] {
    json.as_array().map_or(&[], |array| &array.elements)
}

pub fn text<'a>(json: &'a Json) -> Option<&'a str> {
    json.as_string_lit().map(|text| &*text.value)
}

pub fn number(json: &Json) -> Option<serde_json::Number> {
    json.as_number_lit()?.value.parse().ok()
}

pub fn is_object(json: &Json) -> bool {
    json.as_object().is_some()
}

/// As Go finds a struct's field: in any case, and the last one wins.
pub fn field<'a>(json: &'a Json, name: &str) -> Option<&'a Member<'a>> {
    members(json).iter().rfind(|member| member.name.as_str().eq_ignore_ascii_case(name))
}
