//! hcl-edit's tree, with the way back from its nodes to the user's text.
//!
//! A file's blocks are parsed first, and each value on its own when it is asked for. So a value that
//! hcl-edit refuses costs only the knowledge of that value, and a large file is never in memory as one
//! tree, which can take 70 times its size.

use std::cell::{Cell, OnceCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use hcl::edit::Span as HasSpan;
use hcl::edit::expr::{Expression, FuncCall};
use hcl::edit::structure::{Attribute, Block, BlockLabel, Body, Structure};
use hcl::edit::template::Element;

use super::error::{Parsed, Span, SyntaxError};
use super::origins::Origins;
use super::read::{TOO_INTRICATE, parse_outline, parse_value};
use super::stand_in::{Limits, StandIn, Value};
use super::unread::Unread;
use super::words::is_plain;

/// How the name of an argument starts that stands for a part of a block of JSON.
pub const FROM_BLOCK: &str = "__";

pub struct File {
    /// Each attribute holds a placeholder. Its value is had from [`File::value`].
    pub body: Body,
    /// The source or, if that is JSON, its translation. The tree's offsets are in this text.
    written: Arc<str>,
    stand_in: String,
    origins: Origins,
    slots: Vec<Slot>,
    /// The JSON keys that have another name in the translation, by that name.
    pub(super) renamed: HashMap<String, String>,
    /// Where the strings start that were taken out of a JSON list or object. Only Nomad judges those.
    pub(super) set_aside: HashSet<usize>,
}

struct Slot {
    value: Value,
    /// The spans in it count from the start of the value.
    kept: OnceCell<Box<(Expression, Option<Box<Unread>>)>>,
    is_known_readable: Cell<bool>,
}

pub fn parse_file(text: &Arc<str>) -> Parsed<File> {
    parse_translation(text.clone(), Origins::default())
}

/// Errors and spans are in terms of the source that `origins` leads back to.
pub fn parse_translation(written: Arc<str>, origins: Origins) -> Parsed<File> {
    let limits = if origins.is_empty() { Limits::NATIVE } else { Limits::TRANSLATED };
    let stand_in = StandIn::of_body(&written, limits).map_err(|error| origins.of_error(error))?;
    let body = parse_outline(&stand_in).map_err(|error| origins.of_error(error))?;
    Ok(File::new(body, written, stand_in, origins))
}

/// Gives `read` the text as exactly one expression, with nothing after it.
pub fn with_expression<T>(text: &str, read: impl FnOnce(Expr) -> T) -> Parsed<T> {
    let file = File::new(Body::new(), text.into(), StandIn::of_expression(text)?, Origins::default());
    let expr = file.value_from(0);
    expr.unread().map_or_else(|| Ok(read(expr)), |unread| Err(unread.error.clone()))
}

impl File {
    fn new(body: Body, written: Arc<str>, stand_in: StandIn, origins: Origins) -> Self {
        let slot = |value| Slot { value, kept: OnceCell::new(), is_known_readable: Cell::new(false) };
        let slots = stand_in.values.into_iter().map(slot).collect();
        Self {
            body,
            written,
            stand_in: stand_in.text,
            origins,
            slots,
            renamed: HashMap::new(),
            set_aside: HashSet::new(),
        }
    }

    /// Of a block or an attribute, in the source.
    pub fn span(&self, structure: &impl HasSpan) -> Span {
        self.origins.of_span(structure.span().unwrap_or_default())
    }

    pub fn name<'a>(&'a self, attribute: &'a Attribute) -> &'a str {
        self.renamed.get(attribute.key.as_str()).map_or(attribute.key.as_str(), String::as_str)
    }

    pub fn value(&self, attribute: &Attribute) -> Expr<'_> {
        self.value_from(attribute.key.span().unwrap_or_default().end)
    }

    /// The stand-in has a value after every `=`, and one for a lone expression.
    fn value_from(&self, at: usize) -> Expr<'_> {
        Expr { file: self, slot: &self.slots[self.slots_before(at)], part: None }
    }

    fn slots_before(&self, at: usize) -> usize {
        self.slots.partition_point(|slot| slot.value.span.start < at)
    }

    pub fn argument<'a>(&'a self, block: &'a Block, name: &str) -> Option<Expr<'a>> {
        block.body.get_attribute(name).map(|attribute| self.value(attribute))
    }

    /// A block's own arguments, and then the blocks in it.
    pub fn contents<'a>(&self, block: &'a Block) -> impl Iterator<Item = &'a Structure> + use<'a> {
        let is_json = !self.origins.is_empty();
        let is_own = move |structure: &&Structure| {
            structure.as_attribute().is_some_and(|one| !(is_json && one.key.starts_with(FROM_BLOCK)))
        };
        block.body.iter().filter(is_own).chain(block.body.iter().filter(move |other| !is_own(other)))
    }

    pub fn locals(&self) -> impl Iterator<Item = (&str, Expr<'_>)> {
        let attributes = self.body.get_blocks("locals").flat_map(|block| block.body.attributes());
        attributes.map(|local| (self.name(local), self.value(local)))
    }

    /// The name that a `dynamic` block binds in its content.
    pub fn iterator<'a>(&'a self, block: &'a Block) -> Option<&'a str> {
        if !block.has_ident("dynamic") {
            return None;
        }
        match self.argument(block, "iterator").map(Expr::node) {
            Some(Expression::Variable(name)) => Some(name),
            Some(Expression::String(name)) => Some(name),
            _ => label(block),
        }
    }

    /// The first error in a value that is more likely the author's than a limit of hcl-edit.
    pub fn likely_mistake(&self, within: Option<&Block>) -> Option<&SyntaxError> {
        let span = within.and_then(Block::span).unwrap_or(0..usize::MAX);
        let slots = self.slots.get(self.slots_before(span.start)..self.slots_before(span.end))?;
        let in_doubt = slots
            .iter()
            .filter(|slot| !slot.is_known_readable.get() && !self.set_aside.contains(&slot.value.span.start));
        let mut unread = in_doubt.filter_map(|slot| Expr { file: self, slot, part: None }.unread());
        unread.find(|unread| !unread.is_past_limit).map(|unread| &unread.error)
    }

    /// For a character other than white space. JSON has no comments.
    pub fn is_in_comment(&self, at: usize) -> bool {
        self.origins.is_empty() && self.stand_in.as_bytes().get(at) == Some(&b' ')
    }
}

pub fn label(block: &Block) -> Option<&str> {
    block.labels.first().map(BlockLabel::as_str)
}

/// A value, or an expression inside one.
#[derive(Clone, Copy)]
pub struct Expr<'a> {
    file: &'a File,
    slot: &'a Slot,
    part: Option<&'a Expression>,
}

impl<'a> Expr<'a> {
    fn parse(self) -> (Expression, Option<Box<Unread>>) {
        let File { written, stand_in, origins, .. } = self.file;
        match parse_value(written, stand_in, &self.slot.value) {
            Ok(node) => (node, None),
            Err(error) => {
                let is_past_limit = error.message == TOO_INTRICATE;
                let text = stand_in.get(self.slot.value.span.clone()).unwrap_or_default().to_owned();
                (0.into(), Some(Box::new(Unread { error: origins.of_error(error), is_past_limit, text })))
            }
        }
    }

    fn kept(self) -> &'a (Expression, Option<Box<Unread>>) {
        self.slot.kept.get_or_init(|| Box::new(self.parse()))
    }

    /// Lends the value to `read`, without keeping its tree.
    pub fn read_once<T>(self, read: impl FnOnce(Expr) -> T) -> T {
        let (node, None) = self.parse() else { return read(self) };
        self.slot.is_known_readable.set(true);
        read(self.part(&node))
    }

    /// As [`Self::read_once`], but passes over a plain heredoc. Most of a large jobspec is such text, and
    /// hcl-edit is slow on it.
    pub(super) fn read_unless_plain(self, read: impl FnOnce(Expr)) {
        if self.written().starts_with("<<") && is_plain(self.written()) {
            self.slot.is_known_readable.set(true);
        } else {
            self.read_once(read);
        }
    }

    /// Another expression of the same value.
    pub fn part(self, node: &'a Expression) -> Self {
        Self { part: Some(node), ..self }
    }

    /// Without the wrappers that change nothing: parentheses, and quotes around a lone `${ }`.
    pub fn node(self) -> &'a Expression {
        let node = self.part.unwrap_or_else(|| &self.kept().0);
        match node {
            Expression::Parenthesis(parenthesis) => self.part(parenthesis.inner()).node(),
            Expression::StringTemplate(template) => match template.as_single_element() {
                Some(Element::Interpolation(only)) => self.part(&only.expr).node(),
                _ => node,
            },
            _ => node,
        }
    }

    /// If this is `Some`, the node is only a placeholder.
    pub fn unread(self) -> Option<&'a Unread> {
        if self.part.is_some() { None } else { self.kept().1.as_deref() }
    }

    /// For a node of the same value.
    fn span_of(self, node: &impl HasSpan) -> Span {
        let span = node.span().unwrap_or_default();
        self.slot.value.span.start + span.start..self.slot.value.span.start + span.end
    }

    fn written_span(self) -> Span {
        self.part.map_or(self.slot.value.span.clone(), |node| self.span_of(node))
    }

    /// In the source.
    pub fn span(self) -> Span {
        self.file.origins.of_span(self.written_span())
    }

    /// In HCL's native syntax.
    pub fn written(self) -> &'a str {
        self.file.written.get(self.written_span()).unwrap_or_default()
    }

    /// Where a byte of [`Self::written`] is in the source.
    pub fn offset(self, at: usize) -> usize {
        self.file.origins.of(self.written_span().start + at)
    }

    /// Where `sign` is in the source, if it is the next token after `node`, a part of the same value.
    pub fn sign_after(self, node: &impl HasSpan, sign: char) -> Option<Span> {
        let next = self.file.stand_in.get(self.span_of(node).end..)?.trim_start();
        let at = self.file.stand_in.len() - next.len();
        next.starts_with(sign).then(|| self.file.origins.of_span(at..at + 1))
    }

    /// With its namespace, for a call in the same value.
    pub fn function_name(self, call: &FuncCall) -> &'a str {
        self.file.written.get(self.span_of(call).start..self.span_of(&call.name.name).end).unwrap_or_default()
    }

    /// The keys and values of an object. The stand-in has made it a list in which they take turns.
    pub fn entries(self) -> Option<impl Iterator<Item = (Self, Self)>> {
        let items = self.node().as_array()?;
        let pairs = items.iter().step_by(2).zip(items.iter().skip(1).step_by(2));
        let is_object = self.part(self.node()).written().starts_with('{');
        is_object.then(|| pairs.map(move |(key, value)| (self.part(key), self.part(value))))
    }

    /// The items of a list.
    pub fn items(self) -> Option<impl Iterator<Item = Self>> {
        let items = self.node().as_array()?;
        self.entries().is_none().then(|| items.iter().map(move |item| self.part(item)))
    }
}
