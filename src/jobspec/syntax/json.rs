//! JSON as a tree that keeps spans, the order of keys and repeated keys.

use super::{MAX_DEPTH, Parsed, Span, SyntaxError};

#[derive(Debug)]
pub struct Json {
    pub span: Span,
    pub shape: Shape,
}

#[derive(Debug)]
pub enum Shape {
    Null,
    Bool(bool),
    Number(serde_json::Number),
    Text(String),
    List(Vec<Json>),
    Object(Vec<Member>),
}

#[derive(Debug)]
pub struct Member {
    pub key: String,
    pub at: usize,
    pub value: Json,
}

impl Json {
    pub fn parse(text: &str) -> Parsed<Self> {
        if let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(text) {
            let lines_before = text.split_inclusive('\n').take(error.line().saturating_sub(1));
            let at = lines_before.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
            return Err(invalid(at, &error));
        }
        ValidText { text, position: 0 }.value(0)
    }

    pub fn members(&self) -> &[Member] {
        match &self.shape {
            Shape::Object(members) => members,
            _ => &[],
        }
    }

    pub fn items(&self) -> &[Json] {
        match &self.shape {
            Shape::List(items) => items,
            _ => &[],
        }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.shape {
            Shape::Text(text) => Some(text),
            _ => None,
        }
    }

    /// As Go finds a struct's field: in any case, and the last one wins.
    pub fn field(&self, name: &str) -> Option<&Member> {
        self.members().iter().rfind(|member| member.key.eq_ignore_ascii_case(name))
    }

    pub fn is_object(&self) -> bool {
        matches!(self.shape, Shape::Object(_))
    }
}

fn invalid(at: usize, error: &serde_json::Error) -> SyntaxError {
    let message = error.to_string();
    SyntaxError::new(at, format!("invalid JSON: {}", message.split(" at line ").next().unwrap_or_default()))
}

/// Finds the spans in text that `serde_json` has accepted, so it needs no grammar of its own.
struct ValidText<'a> {
    text: &'a str,
    position: usize,
}

impl ValidText<'_> {
    fn rest(&self) -> &[u8] {
        self.text.as_bytes().get(self.position..).unwrap_or_default()
    }

    fn next_token(&mut self) -> Option<u8> {
        self.position += self.rest().iter().take_while(|byte| b" \t\r\n,:".contains(byte)).count();
        self.rest().first().copied()
    }

    fn closes(&mut self) -> bool {
        let closes = matches!(self.next_token(), Some(b']' | b'}') | None);
        self.position += usize::from(closes);
        closes
    }

    fn value(&mut self, depth: usize) -> Parsed<Json> {
        let first = self.next_token();
        let start = self.position;
        if depth >= MAX_DEPTH {
            return Err(SyntaxError::too_deep(start));
        }
        let shape = match first {
            Some(b'[') => {
                self.position += 1;
                let mut items = Vec::new();
                while !self.closes() {
                    items.push(self.value(depth + 1)?);
                }
                Shape::List(items)
            }
            Some(b'{') => {
                self.position += 1;
                let mut members = Vec::new();
                while !self.closes() {
                    members.push(Member {
                        at: self.position,
                        key: self.string()?,
                        value: self.value(depth + 1)?,
                    });
                }
                Shape::Object(members)
            }
            Some(b'"') => Shape::Text(self.string()?),
            _ => {
                self.position += self.rest().iter().take_while(|byte| !b" \t\r\n,]}".contains(byte)).count();
                match first {
                    Some(b'n') => Shape::Null,
                    Some(b't' | b'f') => Shape::Bool(first == Some(b't')),
                    _ => Shape::Number(self.decode_from(start)?),
                }
            }
        };
        Ok(Json { span: start..self.position, shape })
    }

    fn string(&mut self) -> Parsed<String> {
        let start = self.position;
        self.position += 1;
        while let Some(byte) = self.rest().first().copied() {
            self.position += if byte == b'\\' { 2 } else { 1 };
            if byte == b'"' {
                break;
            }
        }
        self.decode_from(start)
    }

    fn decode_from<T: serde::de::DeserializeOwned>(&self, start: usize) -> Parsed<T> {
        let token = self.text.get(start..self.position).unwrap_or_default();
        serde_json::from_str(token).map_err(|error| invalid(start, &error))
    }
}
