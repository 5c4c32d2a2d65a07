//! hcl-edit's tree, with the way back from its nodes to the user's text.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use hcl::edit::Span as HasSpan;
use hcl::edit::expr::{Expression, FuncCall};
use hcl::edit::structure::{Attribute, Block, BlockLabel, Body};
use hcl::edit::template::Element;

use super::error::{Span, SyntaxError};
use super::unread::Unread;

#[derive(Default)]
pub struct File {
    /// The spans inside a value count from that value's start, so values are read through [`Expr`].
    pub body: Body,
    /// The source or, if that is JSON, its translation. The offsets below are in this text.
    pub(super) written: Arc<str>,
    pub(super) stand_in: String,
    pub(super) origins: Origins,
    /// By the start of the value.
    pub(super) unread: BTreeMap<usize, Unread>,
    /// The JSON keys that have another name in the translation, by that name.
    pub(super) renamed: HashMap<String, String>,
}

impl File {
    /// Of a block or an attribute, in the source.
    pub fn span(&self, structure: &impl HasSpan) -> Span {
        self.origins.of_span(structure.span().unwrap_or_default())
    }

    pub fn name<'a>(&'a self, attribute: &'a Attribute) -> &'a str {
        self.renamed.get(attribute.key.as_str()).map_or(attribute.key.as_str(), String::as_str)
    }

    pub fn value<'a>(&'a self, attribute: &'a Attribute) -> Expr<'a> {
        let after_key = self.stand_in.get(attribute.key.span().unwrap_or_default().end..).unwrap_or_default();
        let from_value = after_key.split_once('=').unwrap_or_default().1.trim_start_matches(' ');
        Expr { file: self, start: self.stand_in.len() - from_value.len(), node: &attribute.value }
    }

    pub fn argument<'a>(&'a self, block: &'a Block, name: &str) -> Option<Expr<'a>> {
        block.body.get_attribute(name).map(|attribute| self.value(attribute))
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
        let span = within.and_then(Block::span).unwrap_or(0..self.written.len());
        self.unread.range(span).find(|(_, unread)| !unread.is_past_limit).map(|(_, unread)| &unread.error)
    }

    /// For a character other than white space. JSON has no comments.
    pub fn is_in_comment(&self, at: usize) -> bool {
        self.origins.0.is_empty() && self.stand_in.as_bytes().get(at) == Some(&b' ')
    }
}

pub fn label(block: &Block) -> Option<&str> {
    block.labels.first().map(BlockLabel::as_str)
}

/// An expression outside any file, such as the text of a `--var`.
pub struct Snippet {
    pub(super) file: File,
    pub(super) start: usize,
    pub(super) node: Expression,
}

impl Snippet {
    pub fn expr(&self) -> Expr<'_> {
        Expr { file: &self.file, start: self.start, node: &self.node }
    }
}

/// An expression, and the start of the value that it is a part of.
#[derive(Clone, Copy)]
pub struct Expr<'a> {
    file: &'a File,
    start: usize,
    node: &'a Expression,
}

impl<'a> Expr<'a> {
    /// Another expression of the same value.
    pub fn part(self, node: &'a Expression) -> Self {
        Self { node, ..self }
    }

    /// Without the wrappers that change nothing: parentheses, and quotes around a lone `${ }`.
    pub fn node(self) -> &'a Expression {
        match self.node {
            Expression::Parenthesis(parenthesis) => self.part(parenthesis.inner()).node(),
            Expression::StringTemplate(template) => match template.as_single_element() {
                Some(Element::Interpolation(only)) => self.part(&only.expr).node(),
                _ => self.node,
            },
            node => node,
        }
    }

    /// If this is `Some`, the node is only a placeholder.
    pub fn unread(self) -> Option<&'a Unread> {
        self.file.unread.get(&self.start)
    }

    fn written_span(self) -> Span {
        let span = self.unread().map_or(self.node.span().unwrap_or_default(), |unread| 0..unread.text.len());
        self.start + span.start..self.start + span.end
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
        let next = self.file.stand_in.get(self.start + node.span()?.end..)?.trim_start();
        let at = self.file.stand_in.len() - next.len();
        next.starts_with(sign).then(|| self.file.origins.of_span(at..at + 1))
    }

    /// With its namespace, for a call in the same value.
    pub fn function_name(self, call: &FuncCall) -> &'a str {
        let start = self.start + call.span().unwrap_or_default().start;
        let end = self.start + call.name.name.span().unwrap_or_default().end;
        self.file.written.get(start..end).unwrap_or_default()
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

/// Pairs of an offset in a translation and in its source. From each pair on, the two run in step.
#[derive(Default)]
pub struct Origins(Vec<(usize, usize)>);

impl Origins {
    pub fn add(&mut self, at: usize, origin: usize) {
        if self.0.last().is_none_or(|(from, to)| to + (at - from) != origin) {
            self.0.push((at, origin));
        }
    }

    fn of(&self, at: usize) -> usize {
        let earlier = self.0.get(..self.0.partition_point(|(from, _)| *from <= at)).unwrap_or_default();
        earlier.last().map_or(at, |(from, to)| to + (at - from))
    }

    fn of_span(&self, span: Span) -> Span {
        self.of(span.start)..self.of(span.end)
    }

    pub fn of_error(&self, error: SyntaxError) -> SyntaxError {
        SyntaxError { at: self.of(error.at), ..error }
    }
}
