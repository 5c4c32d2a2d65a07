//! A file of plain HCL settings, such as the project file: blocks and constant values, each with its line.

use hcl::edit::structure::Structure;
use hcl::eval::{Context, Evaluate};
use serde_json::Value;

use super::causes::{self, Role};
use super::problem::{Location, Problem};
use super::source::Source;
use super::syntax::{Expr, File, parse_file};

const LONGEST_VALUE: usize = 256 << 10;

#[derive(Clone)]
pub struct Block {
    pub kind: String,
    pub labels: Vec<String>,
    pub at: Location,
    pub settings: Vec<Setting>,
    pub blocks: Vec<Block>,
}

#[derive(Clone)]
pub struct Setting {
    pub key: String,
    pub value: Value,
    pub at: Location,
}

/// The whole file is a block of no kind.
pub fn read(path: &str) -> Result<Block, Problem> {
    let source = Source::file(path, "project file")?;
    let file = parse_file(&source.text).map_err(|error| causes::unreadable(&source, error, Role::Project))?;
    let mut root = Block {
        kind: String::new(),
        labels: Vec::new(),
        at: source.location(0),
        settings: Vec::new(),
        blocks: Vec::new(),
    };
    fill(&mut root, file.body.iter(), &file, &source)?;
    source.check_encoding(|at| file.is_in_comment(at))?;
    Ok(root)
}

fn fill<'a>(
    block: &mut Block,
    contents: impl Iterator<Item = &'a Structure>,
    file: &File,
    source: &Source,
) -> Result<(), Problem> {
    for structure in contents {
        match structure {
            Structure::Attribute(attribute) => {
                let (key, at) =
                    (attribute.key.as_str().to_owned(), source.location(file.span(attribute).start));
                let value = constant(file.value(attribute)).map_err(|why| {
                    let known = file.likely_mistake(None).and_then(|error| causes::known_cause(source, error, Role::Project));
                    known.unwrap_or_else(|| {
                        Problem::on(&at, format!("the value of {key} cannot be read: {why}"))
                            .hint("the file has no variables or functions; quote a text, and write a shell's `${X}` as `$${X}`")
                    })
                })?;
                block.settings.push(Setting { key, value, at });
            }
            Structure::Block(inner) => {
                let labels = inner.labels.iter().map(|label| label.as_str().to_owned()).collect();
                let at = source.location(file.span(inner).start);
                let mut own = Block {
                    kind: inner.ident.as_str().to_owned(),
                    labels,
                    at,
                    settings: Vec::new(),
                    blocks: Vec::new(),
                };
                fill(&mut own, inner.body.iter(), file, source)?;
                block.blocks.push(own);
            }
        }
    }
    Ok(())
}

fn constant(value: Expr) -> Result<Value, String> {
    if value.unread().is_some() || value.written().len() > LONGEST_VALUE {
        return Err("it is not a plain HCL value".into());
    }
    let body = hcl::parse(&format!("v = {}\n", value.written().replace("\r\n", "\n")))
        .map_err(|_| "it is not a plain HCL value")?;
    let expression = body.attributes().next().map(hcl::Attribute::expr).ok_or("it is empty")?;
    let value = expression.evaluate(&Context::new()).map_err(|error| error.kind().to_string())?;
    serde_json::to_value(value).map_err(|error| error.to_string())
}
