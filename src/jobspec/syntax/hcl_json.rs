//! HCL's JSON syntax, read into the same tree as the native one.
//!
//! Only Nomad's schema tells a block from a map there. Inside `job`, every object is read as a
//! block, which finds the same expressions either way.

use super::json::{Json, Member, Shape};
use super::read::parse_template;
use super::{Attribute, Block, Body, Expr, Kind, Parsed, SyntaxError, parse_expression};

const COMMENT_KEY: &str = "//";
const LABELLED: [&str; 5] = ["job", "variable", "group", "task", "dynamic"];

pub fn body_from_json(text: &str, root: &Json) -> Parsed<Body> {
    body(text, root, "")
}

/// A value that Nomad reads with no context, so that its strings are not templates.
pub fn literal_from_json(json: &Json) -> Expr {
    let kind = match &json.shape {
        Shape::Null => Kind::Null,
        Shape::Bool(value) => Kind::Bool(*value),
        Shape::Number(number) => Kind::Number(number.as_f64().unwrap_or(f64::NAN)),
        Shape::Text(text) => Kind::Text(text.clone()),
        Shape::List(items) => Kind::List(items.iter().map(literal_from_json).collect()),
        Shape::Object(members) => Kind::Object(
            members.iter().map(|member| (key(member), literal_from_json(&member.value))).collect(),
        ),
    };
    Expr { span: json.span.clone(), kind }
}

fn key(member: &Member) -> Expr {
    Expr { span: member.at..member.at, kind: Kind::Text(member.key.clone()) }
}

fn objects(json: &Json) -> Vec<&Json> {
    match &json.shape {
        Shape::Object(_) => vec![json],
        Shape::List(items) if items.iter().all(Json::is_object) => items.iter().collect(),
        Shape::List(items) if items.iter().all(|item| !objects(item).is_empty()) => {
            items.iter().flat_map(Json::items).collect()
        }
        _ => Vec::new(),
    }
}

fn body(text: &str, json: &Json, parent: &str) -> Parsed<Body> {
    let mut found = Body::default();
    for member in json.members().iter().filter(|member| member.key != COMMENT_KEY) {
        let name = member.key.as_str();
        let value = match (parent, name) {
            ("variable", "type") => type_expression(&member.value),
            ("variable" | "variables", _) => literal_from_json(&member.value),
            ("locals", _) | ("dynamic", "for_each") => expression(text, &member.value)?,
            _ if objects(&member.value).is_empty() => expression(text, &member.value)?,
            _ => {
                blocks(text, member, parent, &mut found.blocks)?;
                continue;
            }
        };
        found.attributes.push(Attribute { name: name.to_owned(), at: member.at, value });
    }
    json.members().iter().try_for_each(refuse_hidden_call)?;
    Ok(found)
}

fn blocks(text: &str, member: &Member, parent: &str, found: &mut Vec<Block>) -> Parsed<()> {
    let declares = ["job", "variable", "variables", "locals"].contains(&member.key.as_str());
    // Deeper down, those words are only keys of some map.
    let kind = if declares && !parent.is_empty() || member.key.is_empty() { "map" } else { &member.key };
    let mut add = |labels: Vec<String>, at: usize, json: &Json| {
        let body = body(text, json, kind)?;
        found.push(Block { kind: kind.to_owned(), labels, span: at..json.span.end, body });
        Ok(())
    };
    let several = !member.value.is_object();
    for object in objects(&member.value) {
        let labels = || object.members().iter().filter(|label| label.key != COMMENT_KEY);
        if LABELLED.contains(&kind) && labels().all(|label| !objects(&label.value).is_empty()) {
            for label in labels() {
                refuse_hidden_call(label)?;
                objects(&label.value)
                    .into_iter()
                    .try_for_each(|json| add(vec![label.key.clone()], label.at, json))?;
            }
        } else {
            add(Vec::new(), if several { object.span.start } else { member.at }, object)?;
        }
    }
    Ok(())
}

/// A key is a template in a map but plain text in a block, so a call in one cannot be rewritten, and
/// `try` would hide that it was not.
fn refuse_hidden_call(member: &Member) -> Parsed<()> {
    let has = |words: &[&str]| words.iter().any(|word| member.key.contains(word));
    if has(&["${", "%{"]) && has(&["try", "can"]) && has(&["file", "path", "basename", "dirname"]) {
        return Err(SyntaxError::new(
            member.at,
            "a JSON key cannot call a filesystem function; move it to `locals`",
        ));
    }
    Ok(())
}

fn type_expression(json: &Json) -> Expr {
    match json.text().map(parse_expression) {
        Some(Ok(parsed)) => Expr { span: json.span.clone(), kind: parsed.kind },
        _ => literal_from_json(json),
    }
}

fn expression(text: &str, json: &Json) -> Parsed<Expr> {
    let kind = match &json.shape {
        Shape::Text(decoded) if decoded.contains("${") || decoded.contains("%{") => {
            parse_template(decoded, &origins(text, json, decoded))?
        }
        Shape::List(items) => {
            Kind::List(items.iter().map(|item| expression(text, item)).collect::<Parsed<_>>()?)
        }
        Shape::Object(members) => {
            members.iter().try_for_each(refuse_hidden_call)?;
            let entry = |member| Ok((key(member), expression(text, &member.value)?));
            Kind::Object(members.iter().map(entry).collect::<Parsed<_>>()?)
        }
        _ => return Ok(literal_from_json(json)),
    };
    Ok(Expr { span: json.span.clone(), kind })
}

fn origins(text: &str, json: &Json, decoded: &str) -> Vec<usize> {
    let mut origins = Vec::with_capacity(decoded.len() + 1);
    let mut at = json.span.start + 1;
    for character in decoded.chars() {
        origins.extend(std::iter::repeat_n(at, character.len_utf8()));
        at += match text.as_bytes().get(at..) {
            Some([b'\\', b'u', ..]) => 6 * character.len_utf16(),
            Some([b'\\', ..]) => 2,
            _ => character.len_utf8(),
        };
    }
    origins.push(at);
    origins
}
