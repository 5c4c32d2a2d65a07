//! HCL's JSON syntax, which hcl-edit lacks, translated into the native one. The translation is only
//! read here: Nomad is sent the JSON.
//!
//! Only Nomad's schema tells a block from a map. Inside `job`, every object is taken for a block,
//! which finds the same expressions either way.
//!
//! hcl-edit takes over a kilobyte for each block. So of an argument or innermost block that nobody reads
//! by name, only the strings that may be templates are translated, each as an argument of its own.

use std::collections::{HashMap, HashSet};
use std::slice::from_ref;

use hcl::edit::Ident;

use super::error::{Parsed, SyntaxError};
use super::json::{Json, Member, Ranged, descendants, is_object, items, members, text};
use super::origins::Origins;
use super::stand_in::sequences;
use super::tree::{FROM_BLOCK, File, parse_translation, with_expression};
use super::words::{is_plain, is_template, quote};

const UNNAMED: &str = "_";
const COMMENT_KEY: &str = "//";
/// The forecast takes `local` as a whole for a value that only Nomad can tell.
const UNKNOWN_VALUE: &str = "(local)";
const LABELLED: [&str; 5] = ["job", "variable", "group", "task", "dynamic"];
/// hcl-edit reads blocks 64 levels deep. Below this level, objects are taken for values.
const MAX_BLOCK_DEPTH: usize = 62;

pub fn file_from_json(source: &str, root: Json, read_by_name: &[&str]) -> Parsed<File> {
    let mut translator = Translator { source, read_by_name, ..Translator::default() };
    translator.body(&root, "", 0)?;
    // One tree of a large file at a time is enough.
    drop(root);
    let Translator { hcl, origins, renamed, set_aside, .. } = translator;
    let mut file = parse_translation(hcl.into(), origins)?;
    file.renamed = renamed;
    file.set_aside = set_aside;
    Ok(file)
}

/// The HCL for a value that Nomad reads with no context, so that its strings are not templates.
pub fn literal_from_json(source: &str, json: &Json) -> Parsed<String> {
    let mut translator = Translator { source, ..Translator::default() };
    translator.value(json, Strings::Literal)?;
    Ok(translator.hcl)
}

#[derive(Clone, Copy, PartialEq)]
enum Strings {
    Literal,
    Templates,
    Types,
}

#[derive(Default)]
struct Translator<'a> {
    source: &'a str,
    read_by_name: &'a [&'a str],
    hcl: String,
    origins: Origins,
    renamed: HashMap<String, String>,
    /// Strings of the current list or object that hcl-edit refuses, each with its start in the source.
    refused: Vec<(String, usize)>,
    set_aside: HashSet<usize>,
    /// How many lists and objects are around the current one.
    levels: usize,
}

impl Translator<'_> {
    fn write(&mut self, hcl: &str, origin: usize) {
        self.origins.add(self.hcl.len(), origin);
        self.hcl.push_str(hcl);
    }

    /// Starts an argument under a name that is not taken, and returns that name.
    fn unnamed_argument(&mut self, prefix: &str, origin: usize) -> String {
        let name = format!("{prefix}{}", self.hcl.len());
        self.write(&name, origin);
        self.hcl.push('=');
        name
    }

    fn body(&mut self, json: &Json, parent: &str, depth: usize) -> Parsed<()> {
        let mut seen = HashSet::new();
        for member in uncommented(json) {
            let key = member.name.as_str();
            let strings = match (parent, key) {
                ("variable", "type") => Strings::Types,
                ("variable" | "variables", _) => Strings::Literal,
                ("locals", _) | ("dynamic", "for_each") => Strings::Templates,
                _ if depth >= MAX_BLOCK_DEPTH => Strings::Templates,
                _ if !matches!(parent, "" | "dynamic") && self.is_unread(member) => {
                    self.templates_of(member, UNNAMED)?;
                    continue;
                }
                _ if !is_block(&member.value) => Strings::Templates,
                _ => {
                    self.blocks(member, parent, depth)?;
                    continue;
                }
            };
            // hcl-edit takes only identifiers as names, and each only once.
            if !key.starts_with(UNNAMED) && Ident::try_new(key).is_ok() && seen.insert(key) {
                self.write(&format!("{key}="), member.start());
            } else {
                let name = self.unnamed_argument(UNNAMED, member.start());
                self.renamed.insert(name, key.to_owned());
            }
            self.value(&member.value, strings)?;
            self.write("\n", member.end());
            for (text, start) in std::mem::take(&mut self.refused) {
                self.alone(UNNAMED, &text, start, true)?;
            }
        }
        members(json).iter().try_for_each(refuse_hidden_call)
    }

    fn is_unread(&self, member: &Member) -> bool {
        let key = member.name.as_str();
        let holds_blocks = || objects(&member.value).flat_map(members).any(|inner| is_block(&inner.value));
        key != "dynamic" && !self.read_by_name.contains(&key) && !holds_blocks()
    }

    fn templates_of(&mut self, member: &Member, prefix: &str) -> Parsed<()> {
        if is_block(&member.value) {
            return objects(&member.value).try_for_each(|block| {
                uncommented(block).try_for_each(|inner| self.templates_of(inner, FROM_BLOCK))?;
                members(block).iter().try_for_each(refuse_hidden_call)
            });
        }
        for (json, depth) in descendants(&member.value) {
            members(json).iter().try_for_each(refuse_hidden_call)?;
            if let Some(text) = text(json).filter(|text| !is_plain(text)) {
                self.alone(prefix, text, json.start(), depth > 0)?;
            }
        }
        Ok(())
    }

    /// A string as an argument of its own. `is_part` says that it is from a list or object.
    fn alone(&mut self, prefix: &str, text: &str, start: usize, is_part: bool) -> Parsed<()> {
        self.unnamed_argument(prefix, start);
        self.set_aside.extend(is_part.then_some(self.hcl.len()));
        self.template(text, start)?;
        self.hcl.push('\n');
        Ok(())
    }

    fn blocks(&mut self, member: &Member, parent: &str, depth: usize) -> Parsed<()> {
        let key = member.name.as_str();
        // Deeper down, these words are only keys of some map.
        let is_misplaced = ["job", "variable", "variables", "locals"].contains(&key) && !parent.is_empty();
        let kind = if is_misplaced || Ident::try_new(key).is_err() { "map" } else { key };
        let mut block = |label: &str, at: usize, json: &Json| {
            self.write(&format!("{kind} {label}{{\n"), at);
            self.body(json, kind, depth + 1)?;
            self.write("}\n", json.end() - 1);
            Ok(())
        };
        for object in objects(&member.value) {
            if LABELLED.contains(&kind) && uncommented(object).all(|label| is_block(&label.value)) {
                for label in uncommented(object) {
                    refuse_hidden_call(label)?;
                    for json in objects(&label.value) {
                        block(&quote(label.name.as_str()), label.start(), json)?;
                    }
                }
            } else {
                block("", if is_object(&member.value) { member.start() } else { object.start() }, object)?;
            }
        }
        Ok(())
    }

    fn value(&mut self, json: &Json, strings: Strings) -> Parsed<()> {
        match (json, text(json)) {
            (_, Some(text)) if strings == Strings::Templates && is_template(text) => {
                self.template(text, json.start())?
            }
            (_, Some(text)) if strings == Strings::Types && with_expression(text, |_| ()).is_ok() => {
                self.write(&format!("({text}\n)"), json.start());
            }
            (_, Some(text)) => self.write(&quote(text), json.start()),
            (Json::Array(array), _) => {
                self.write("[", json.start());
                for item in &array.elements {
                    self.part(item, strings)?;
                    self.write(",", item.end());
                }
                self.hcl.push(']');
            }
            (Json::Object(object), _) => {
                self.write("{", json.start());
                for member in &object.properties {
                    if strings == Strings::Templates {
                        refuse_hidden_call(member)?;
                    }
                    self.write(&(quote(member.name.as_str()) + " = "), member.start());
                    self.part(&member.value, strings)?;
                    self.write(",", member.end());
                }
                self.hcl.push('}');
            }
            // A number stays as written, because Nomad's are more precise than a float.
            _ => self.write(self.source.get(json.start()..json.end()).unwrap_or_default(), json.start()),
        }
        Ok(())
    }

    /// A string that hcl-edit refuses becomes an argument of its own, so that its neighbours stay readable.
    fn part(&mut self, json: &Json, strings: Strings) -> Parsed<()> {
        if let Some(text) = text(json).filter(|text| strings == Strings::Templates && is_template(text)) {
            let mut alone = Translator { source: self.source, ..Translator::default() };
            alone.template(text, json.start())?;
            let nested = ["[".repeat(self.levels), alone.hcl, "]".repeat(self.levels)].concat();
            if with_expression(&nested, |_| ()).is_err() {
                self.refused.push((text.to_owned(), json.start()));
                self.write(UNKNOWN_VALUE, json.start());
                return Ok(());
            }
        }
        self.levels += 1;
        self.value(json, strings)?;
        self.levels -= 1;
        Ok(())
    }

    /// `start` is where the string's opening quote is in the source.
    fn template(&mut self, decoded: &str, start: usize) -> Parsed<()> {
        let sequences = sequences(decoded).map_err(|error| {
            let before = characters(self.source, start, decoded).take_while(|(at, ..)| *at <= error.at);
            SyntaxError { at: before.last().map_or(start, |(.., origin)| origin), ..error }
        })?;
        let is_literal = |at: usize| {
            let next = sequences.get(sequences.partition_point(|sequence| sequence.end <= at));
            at < next.map_or(decoded.len(), |sequence| sequence.start)
        };
        let trims = decoded.contains('~');
        self.write("\"", start);
        for (at, character, origin) in characters(self.source, start, decoded) {
            match character {
                // `~` trims one line of a JSON string, but all lines of a quoted one up to a sequence.
                '\n' if is_literal(at) && is_literal(at + 1) && trims => {
                    self.write("\\n${\"\"}", origin);
                }
                '"' | '\\' | '\r' | '\n' if is_literal(at) => {
                    self.write(&character.escape_default().to_string(), origin);
                }
                _ => self.write(character.encode_utf8(&mut [0; 4]), origin),
            }
        }
        self.hcl.push('"');
        Ok(())
    }
}

/// Each character of a JSON string, between its offsets in the decoded text and in the source.
fn characters(source: &str, start: usize, decoded: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let mut next = start + 1;
    decoded.char_indices().map(move |(at, character)| {
        let origin = next;
        next += match source.as_bytes().get(origin..) {
            Some([b'\\', b'u', ..]) => 6 * character.len_utf16(),
            Some([b'\\', ..]) => 2,
            _ => character.len_utf8(),
        };
        (at, character, origin)
    })
}

fn uncommented<'a>(json: &'a Json) -> impl Iterator<Item = &'a Member<'a>> {
    members(json).iter().filter(|member| member.name.as_str() != COMMENT_KEY)
}

/// An object, or a list of them.
fn is_block(json: &Json) -> bool {
    is_object(json) || !items(json).is_empty() && items(json).iter().all(is_block)
}

/// The bodies of a block, which may be in a list or in a list of lists.
fn objects<'a>(json: &'a Json) -> impl Iterator<Item = &'a Json<'a>> {
    let list = if is_object(json) { from_ref(json) } else { items(json) };
    let is_flat = list.iter().all(is_object);
    list.iter().flat_map(move |item| if is_flat { from_ref(item) } else { items(item) })
}

/// A key is a template in a map but plain text in a block, so a call in one cannot be rewritten, and
/// `try` would hide that it was not.
fn refuse_hidden_call(member: &Member) -> Parsed<()> {
    let key = member.name.as_str();
    let has = |words: &[&str]| words.iter().any(|word| key.contains(word));
    if is_template(key) && has(&["try", "can"]) && has(&["file", "path", "basename", "dirname"]) {
        let message = "a JSON key cannot call a filesystem function; move it to `locals`";
        return Err(SyntaxError::new(member.start(), message));
    }
    Ok(())
}
