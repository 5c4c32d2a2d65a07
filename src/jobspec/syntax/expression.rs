//! From the expressions of `hcl-rs` to ours.

use hcl::edit::expr::{Array, Expression, ForExpr, FuncCall, Traversal, TraversalOperator, UnaryOperator};

use super::template::Fence;
use super::{Call, Expr, For, Kind, Parsed, Span, Step, SyntaxError};

/// Converts one value. The spans of `hcl-rs` count from the value's start.
pub struct Converter<'a> {
    pub original: &'a str,
    pub stand_in: &'a str,
    pub start: usize,
    /// For text decoded from a JSON string: the offset in the file of each byte, and of the end.
    pub origins: Option<&'a [usize]>,
}

impl Converter<'_> {
    fn offset(&self, at: usize) -> usize {
        let at = self.start + at;
        self.origins.and_then(|origins| origins.get(at).copied()).unwrap_or(at)
    }

    pub fn in_file(&self, span: Span) -> Span {
        self.offset(span.start)..self.offset(span.end)
    }

    pub fn error(&self, at: usize, message: &str) -> SyntaxError {
        SyntaxError::new(self.offset(at), message)
    }

    pub fn span_of(&self, node: &impl hcl::edit::Span) -> Parsed<Span> {
        node.span().ok_or_else(|| SyntaxError::misplaced(self.offset(0)))
    }

    pub fn written(&self, span: Span) -> &str {
        self.original.get(span).unwrap_or_default()
    }

    pub fn expr(&self, parsed: &Expression) -> Parsed<Expr> {
        let span = self.span_of(parsed)?;
        let kind = match parsed {
            Expression::Null(_) => Kind::Null,
            Expression::Bool(value) => Kind::Bool(*value.value()),
            Expression::Number(number) => Kind::Number(number.as_f64().unwrap_or(f64::NAN)),
            Expression::String(text) => Kind::Text(text.value().clone()),
            Expression::Variable(name) => Kind::Name(name.as_str().to_owned()),
            Expression::Array(items) if self.written(span.clone()).starts_with('{') => self.object(items)?,
            Expression::Array(items) => Kind::List(self.all(items.iter())?),
            Expression::Object(_) => return Err(self.error(span.start, "expected a name after `for`")),
            Expression::StringTemplate(parts) => self.template(parts.iter().collect(), Fence::Quotes)?,
            Expression::HeredocTemplate(heredoc) => {
                let is_indented = self.written(span.clone()).starts_with("<<-");
                self.template(heredoc.template.iter().collect(), Fence::Heredoc { is_indented })?
            }
            Expression::Parenthesis(parenthesis) => self.expr(parenthesis.inner())?.kind,
            Expression::Conditional(choice) => Kind::Conditional(Box::new([
                self.expr(&choice.cond_expr)?,
                self.expr(&choice.true_expr)?,
                self.expr(&choice.false_expr)?,
            ])),
            Expression::UnaryOp(operation) => match operation.operator.value() {
                UnaryOperator::Neg => Kind::Negate(Box::new(self.expr(&operation.expr)?)),
                UnaryOperator::Not => Kind::Not(Box::new(self.expr(&operation.expr)?)),
            },
            Expression::BinaryOp(_) => {
                let mut rest = Vec::new();
                Kind::Operations(Box::new(self.operands(parsed, &mut rest)?), rest)
            }
            Expression::FuncCall(call) => self.call(call, &span)?,
            Expression::Traversal(traversal) => self.access(traversal)?,
            Expression::ForExpr(each) => self.comprehension(each)?,
        };
        Ok(Expr { span: self.in_file(span), kind })
    }

    fn all<'p>(&self, parsed: impl Iterator<Item = &'p Expression>) -> Parsed<Vec<Expr>> {
        let mut all: Vec<_> = parsed.map(|one| self.expr(one)).collect::<Parsed<_>>()?;
        all.shrink_to_fit();
        Ok(all)
    }

    /// Keys and values take turns, as the stand-in has them.
    fn object(&self, items: &Array) -> Parsed<Kind> {
        let (mut entries, mut items) = (Vec::with_capacity(items.len() / 2), items.iter());
        while let Some(parsed_key) = items.next() {
            let (span, mut key) = (self.span_of(parsed_key)?, self.expr(parsed_key)?);
            let value = items.next().ok_or_else(|| self.error(span.start, "expected `=` after the key"))?;
            if matches!(parsed_key, Expression::Variable(_) | Expression::Null(_) | Expression::Bool(_)) {
                key.kind = Kind::Text(self.written(span).to_owned());
            }
            entries.push((key, self.expr(value)?));
        }
        Ok(Kind::Object(entries))
    }

    /// Returns the first operand, and adds the others in the order in which they are written.
    fn operands(&self, parsed: &Expression, rest: &mut Vec<(&'static str, Expr)>) -> Parsed<Expr> {
        let Expression::BinaryOp(operation) = parsed else { return self.expr(parsed) };
        let first = self.operands(&operation.lhs_expr, rest)?;
        let position = rest.len();
        let next = self.operands(&operation.rhs_expr, rest)?;
        rest.insert(position, (operation.operator.value().as_str(), next));
        Ok(first)
    }

    /// The rewrite edits at these spans, so each is checked against the text.
    fn call(&self, call: &FuncCall, whole: &Span) -> Parsed<Kind> {
        let misplaced = || SyntaxError::misplaced(self.offset(whole.start));
        let sign_after = |end: usize, sign: char| {
            let next = self.stand_in.get(end..)?.trim_start();
            let at = self.stand_in.len() - next.len();
            next.starts_with(sign).then(|| self.in_file(at..at + 1))
        };
        let name_span = self.span_of(&call.name.name)?;
        if self.written(name_span.clone()) != call.name.name.as_str() {
            return Err(misplaced());
        }
        let ends = call.args.iter().map(|argument| Ok(self.span_of(argument)?.end));
        let ends = ends.collect::<Parsed<Vec<_>>>()?;
        let commas: Vec<_> = ends.iter().filter_map(|end| sign_after(*end, ',')).collect();
        if commas.len() + 1 < ends.len() {
            return Err(misplaced());
        }
        let path: Vec<_> =
            call.name.namespace.iter().chain([&call.name.name]).map(|part| part.as_str()).collect();
        Ok(Kind::Call(Box::new(Call {
            name: path.join("::"),
            arguments: self.all(call.args.iter())?,
            expands_last: call.args.expand_final(),
            open: sign_after(name_span.end, '(').ok_or_else(misplaced)?,
            close: sign_after(whole.end.saturating_sub(1), ')').ok_or_else(misplaced)?,
            name_span: self.in_file(whole.start..name_span.end),
            commas,
        })))
    }

    fn access(&self, traversal: &Traversal) -> Parsed<Kind> {
        use TraversalOperator::{AttrSplat, FullSplat, GetAttr, Index, LegacyIndex};
        let mut steps = Vec::with_capacity(traversal.operators.len());
        for (position, operator) in traversal.operators.iter().enumerate() {
            let span = self.in_file(self.span_of(operator)?);
            steps.push(match operator.value() {
                GetAttr(name) => Step::Key(Expr { span, kind: Kind::Text(name.as_str().to_owned()) }),
                LegacyIndex(index) => Step::Key(Expr { span, kind: Kind::Number(*index.value() as f64) }),
                Index(key) => Step::Key(self.expr(key)?),
                FullSplat(_) => Step::Splat,
                AttrSplat(_) => {
                    let later = traversal.operators.iter().skip(position + 1);
                    let dotted = later.take_while(|next| matches!(next.value(), GetAttr(_) | LegacyIndex(_)));
                    Step::AttributeSplat(dotted.count())
                }
            });
        }
        Ok(Kind::Access(Box::new(self.expr(&traversal.expr)?), steps))
    }

    fn comprehension(&self, each: &ForExpr) -> Parsed<Kind> {
        Ok(Kind::For(Box::new(For {
            key_name: each.intro.key_var.as_ref().map(|name| name.as_str().to_owned()),
            value_name: each.intro.value_var.as_str().to_owned(),
            collection: self.expr(&each.intro.collection_expr)?,
            key: each.key_expr.as_ref().map(|key| self.expr(key)).transpose()?,
            value: self.expr(&each.value_expr)?,
            groups: each.grouping,
            condition: each.cond.as_ref().map(|condition| self.expr(&condition.expr)).transpose()?,
        })))
    }
}
