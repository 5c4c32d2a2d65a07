//! HCL, in its native and its JSON syntax, as a tree with byte spans.
//!
//! `hcl-rs` parses it, but is neither judge nor printer: what goes to Nomad is the user's own text,
//! edited by span, and a value that `hcl-rs` refuses is left for Nomad to decide on.

mod expression;
mod hcl_json;
pub mod json;
mod read;
mod stand_in;
mod template;
mod unread;
mod visit;
mod words;

use std::ops::Range;

pub use hcl_json::{body_from_json, literal_from_json};
pub use read::{parse_body, parse_expression};
pub use unread::Unread;
pub use visit::{Surroundings, visit_body};
pub use words::{is_identifier, quote};

pub const MAX_DEPTH: usize = 128;
const TEXT_AFTER_VALUE: &str = "expected nothing after the value";

pub type Span = Range<usize>;
type Parsed<T> = Result<T, SyntaxError>;

#[derive(Clone, Debug)]
pub struct SyntaxError {
    pub at: usize,
    /// Never quotes the source, which may hold a secret that is not known as one yet.
    pub message: String,
}

impl SyntaxError {
    pub fn new(at: usize, message: impl Into<String>) -> Self {
        Self { at, message: message.into() }
    }

    fn too_deep(at: usize) -> Self {
        Self::new(at, format!("this is nested more than {MAX_DEPTH} levels deep"))
    }

    fn misplaced(at: usize) -> Self {
        Self::new(at, "nomad-gate cannot tell where the parts of this are")
    }

    /// For an error inside `${ }` or `%{ }`, which may be meant for a shell.
    fn advising_escape(mut self) -> Self {
        const ADVICE: &str = " (to keep `${` or `%{` as text, write `$${` or `%%{`)";
        if !self.message.ends_with(ADVICE) {
            self.message.push_str(ADVICE);
        }
        self
    }
}

#[derive(Debug, Default)]
pub struct Body {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
}

impl Body {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    pub fn blocks_of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Block> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }
}

#[derive(Debug)]
pub struct Attribute {
    pub name: String,
    pub at: usize,
    pub value: Expr,
}

#[derive(Debug)]
pub struct Block {
    pub kind: String,
    pub labels: Vec<String>,
    pub span: Span,
    pub body: Body,
}

impl Block {
    pub fn label(&self) -> Option<&str> {
        self.labels.first().map(String::as_str)
    }

    /// The name that a `dynamic` block binds in its content.
    pub fn iterator(&self) -> Option<&str> {
        if self.kind != "dynamic" {
            return None;
        }
        match self.body.attribute("iterator").map(|attribute| &attribute.value.kind) {
            Some(Kind::Name(name) | Kind::Text(name)) => Some(name),
            _ => self.label(),
        }
    }
}

#[derive(Debug)]
pub struct Expr {
    pub span: Span,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    Name(String),
    /// Parts to be joined as text.
    Template(Vec<Expr>),
    /// A template's `%{ for }`: the items of a list, joined as text.
    Repeat(Box<Expr>),
    List(Vec<Expr>),
    Object(Vec<(Expr, Expr)>),
    Call(Box<Call>),
    Access(Box<Expr>, Vec<Step>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    /// Operands as written, so that a long chain is not a deep tree. Precedence is applied on evaluation.
    Operations(Box<Expr>, Vec<(&'static str, Expr)>),
    Conditional(Box<[Expr; 3]>),
    For(Box<For>),
    /// Only ever a whole argument, or a whole string of JSON.
    Unread(Box<Unread>),
}

#[derive(Debug)]
pub struct Call {
    pub name: String,
    pub arguments: Vec<Expr>,
    pub expands_last: bool,
    pub name_span: Span,
    pub open: Span,
    pub commas: Vec<Span>,
    pub close: Span,
}

impl Call {
    pub fn catches_errors(&self) -> bool {
        self.name == "try" || self.name == "can"
    }
}

#[derive(Debug)]
pub enum Step {
    Key(Expr),
    /// `[*]`, which applies every later step to each item.
    Splat,
    /// `.*`, which applies only the `.name` steps that follow it; this is their number.
    AttributeSplat(usize),
}

#[derive(Debug)]
pub struct For {
    pub key_name: Option<String>,
    pub value_name: String,
    pub collection: Expr,
    pub key: Option<Expr>,
    pub value: Expr,
    pub groups: bool,
    pub condition: Option<Expr>,
}
