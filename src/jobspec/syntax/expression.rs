//! Expressions, except for strings and heredocs.

use super::cursor::{Cursor, Parsed, leading_identifier};
use super::{Call, Expr, For, Kind, Step};

const OPERATORS: [&str; 13] = ["||", "&&", "==", "!=", "<=", ">=", "<", ">", "+", "-", "*", "/", "%"];

/// Nomad evaluates a chain by recursion, on the user's server.
const MAX_CHAIN: usize = 10_000;

fn count_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

impl Cursor<'_> {
    pub fn expression(&mut self) -> Parsed<Expr> {
        self.nested(|cursor| {
            cursor.skip();
            let start = cursor.position;
            let first = cursor.operations()?;
            if cursor.eat("?") { cursor.branches(start, first) } else { Ok(first) }
        })
    }

    fn branches(&mut self, start: usize, condition: Expr) -> Parsed<Expr> {
        let then = self.expression()?;
        self.expect(":")?;
        let otherwise = self.expression()?;
        Ok(self.expr_from(start, Kind::Conditional(Box::new([condition, then, otherwise]))))
    }

    fn operations(&mut self) -> Parsed<Expr> {
        let start = self.position;
        let first = self.operand()?;
        let mut rest = Vec::new();
        while let Some(operator) = self.operator() {
            self.check_chain(start, rest.len())?;
            rest.push((operator, self.operand()?));
        }
        Ok(if rest.is_empty() {
            first
        } else {
            self.expr_from(start, Kind::Operations(Box::new(first), rest))
        })
    }

    fn operator(&mut self) -> Option<&'static str> {
        let rest = self.peek();
        let operator = OPERATORS.into_iter().find(|operator| rest.starts_with(operator))?;
        (!rest.starts_with("/*") && self.eat(operator)).then_some(operator)
    }

    fn check_chain(&self, start: usize, length: usize) -> Parsed<()> {
        if length < MAX_CHAIN {
            return Ok(());
        }
        self.error_at(start, format!("this expression chains more than {MAX_CHAIN} operations"))
    }

    fn operand(&mut self) -> Parsed<Expr> {
        self.skip();
        let start = self.position;
        let term = self.term()?;
        let term = self.expr_from(start, term);
        let steps = self.steps()?;
        Ok(if steps.is_empty() { term } else { self.expr_from(start, Kind::Access(Box::new(term), steps)) })
    }

    fn steps(&mut self) -> Parsed<Vec<Step>> {
        let mut steps = Vec::new();
        loop {
            self.check_chain(self.position, steps.len())?;
            if self.eat("[") {
                steps.push(self.with_newlines(false, Self::index)?);
            } else if !self.eat_dot() {
                return Ok(steps);
            } else if self.eat("*") {
                let mut names = Vec::new();
                while self.eat_dot() {
                    names.push(self.dotted_key()?);
                }
                steps.push(Step::AttributeSplat(names.len()));
                steps.append(&mut names);
            } else {
                steps.push(self.dotted_key()?);
            }
        }
    }

    fn eat_dot(&mut self) -> bool {
        !self.peek().starts_with("...") && self.eat(".")
    }

    fn index(&mut self) -> Parsed<Step> {
        let step = if self.eat("*") { Step::Splat } else { Step::Key(self.expression()?) };
        self.expect("]")?;
        Ok(step)
    }

    fn dotted_key(&mut self) -> Parsed<Step> {
        let numeric = count_digits(self.skip()) > 0;
        let start = self.position;
        let key =
            if numeric { self.number() } else { Kind::Text(self.identifier("a name after `.`")?.into()) };
        Ok(Step::Key(self.expr_from(start, key)))
    }

    fn term(&mut self) -> Parsed<Kind> {
        match self.rest().as_bytes() {
            [b'"', ..] => self.quoted(),
            [b'<', b'<', ..] => self.heredoc(),
            [b'0'..=b'9', ..] => Ok(self.number()),
            [b'(', ..] => self.with_newlines(false, Self::parenthesized),
            [b'[', ..] => self.with_newlines(false, Self::list),
            [b'{', ..] => self.with_newlines(false, Self::object),
            [sign @ (b'-' | b'!'), ..] => {
                self.position += 1;
                let operand = Box::new(self.nested(Self::operand)?);
                Ok(if *sign == b'-' { Kind::Negate(operand) } else { Kind::Not(operand) })
            }
            _ => self.name_or_call(),
        }
    }

    fn number(&mut self) -> Kind {
        let (start, text) = (self.position, self.rest());
        self.position += count_digits(text);
        for joint in [".", "e", "E", "e+", "E+", "e-", "E-"] {
            let digits = self.rest().strip_prefix(joint).map_or(0, count_digits);
            if digits > 0 {
                self.position += joint.len() + digits;
            }
        }
        Kind::Number(text.get(..self.position - start).and_then(|text| text.parse().ok()).unwrap_or(f64::NAN))
    }

    fn parenthesized(&mut self) -> Parsed<Kind> {
        self.expect("(")?;
        let inner = self.expression()?;
        self.expect(")")?;
        Ok(inner.kind)
    }

    fn name_or_call(&mut self) -> Parsed<Kind> {
        let start = self.position;
        let mut name = self.identifier("a value")?.to_owned();
        while self.eat("::") {
            name.push_str("::");
            name.push_str(self.identifier("a function name")?);
        }
        let name_span = self.span_from(start);
        let Some(open) = self.eat_span("(") else {
            return Ok(match name.as_str() {
                "null" => Kind::Null,
                "true" => Kind::Bool(true),
                "false" => Kind::Bool(false),
                _ => Kind::Name(name),
            });
        };
        let (arguments, commas) = (Vec::new(), Vec::new());
        let mut call =
            Box::new(Call { name, arguments, expands_last: false, name_span, open, commas, close: 0..0 });
        self.with_newlines(false, |cursor| cursor.arguments(&mut call))?;
        Ok(Kind::Call(call))
    }

    fn arguments(&mut self, call: &mut Call) -> Parsed<()> {
        while !self.peek().starts_with(')') {
            call.arguments.push(self.expression()?);
            call.expands_last = self.eat("...");
            match self.eat_span(",") {
                Some(comma) => call.commas.push(comma),
                None => break,
            }
        }
        let Some(close) = self.eat_span(")") else { return self.expected("`,` or `)`") };
        call.close = close;
        call.arguments.shrink_to_fit();
        Ok(())
    }

    fn list(&mut self) -> Parsed<Kind> {
        self.expect("[")?;
        if self.eat_keyword("for") {
            return self.comprehension("]");
        }
        let mut items = Vec::new();
        while !self.eat("]") {
            items.push(self.expression()?);
            if !self.eat(",") && !self.peek().starts_with(']') {
                return self.expected("`,` or `]`");
            }
        }
        Ok(Kind::List(items))
    }

    fn object(&mut self) -> Parsed<Kind> {
        self.expect("{")?;
        if self.eat_keyword("for") {
            return self.comprehension("}");
        }
        self.with_newlines(true, |cursor| {
            let mut entries = Vec::new();
            loop {
                while cursor.eat_newline() {}
                if cursor.eat("}") {
                    return Ok(Kind::Object(entries));
                }
                entries.push((cursor.object_key()?, cursor.expression()?));
                if !cursor.eat(",") && !cursor.eat_newline() && !cursor.peek().starts_with('}') {
                    return cursor.expected("`,`, a new line or `}`");
                }
            }
        })
    }

    fn object_key(&mut self) -> Parsed<Expr> {
        let word = leading_identifier(self.peek());
        let mut key = self.expression()?;
        if !word.is_empty() && matches!(key.kind, Kind::Name(_) | Kind::Null | Kind::Bool(_)) {
            key.kind = Kind::Text(word.to_owned());
        }
        if self.eat("=") || self.eat(":") { Ok(key) } else { self.expected("`=` after the key") }
    }

    /// What follows the keyword `for`, up to the end of the collection.
    pub fn loop_header(&mut self) -> Parsed<(Option<String>, String, Expr)> {
        let first = self.identifier("a name after `for`")?.to_owned();
        let (key_name, value_name) = if self.eat(",") {
            (Some(first), self.identifier("a second name")?.to_owned())
        } else {
            (None, first)
        };
        if !self.eat_keyword("in") {
            return self.expected("`in`");
        }
        Ok((key_name, value_name, self.expression()?))
    }

    fn comprehension(&mut self, closer: &str) -> Parsed<Kind> {
        let (key_name, value_name, collection) = self.loop_header()?;
        self.expect(":")?;
        let first = self.expression()?;
        let (key, value) = if self.eat("=>") { (Some(first), self.expression()?) } else { (None, first) };
        let groups = self.eat("...");
        let condition = if self.eat_keyword("if") { Some(self.expression()?) } else { None };
        self.expect(closer)?;
        Ok(Kind::For(Box::new(For { key_name, value_name, collection, key, value, groups, condition })))
    }
}
