//! A job as Go's JSON encoder prints it: fields in their declared order, map keys sorted.

use serde_json::{Map, Number, Value};

use super::schema::{ANY, Field, Form, JOB, Type};

/// Every version of Nomad writes these, and people do not.
const MARKS_OF_A_COMPLETE_JOB: [&str; 3] = ["Dispatched", "DispatchIdempotencyToken", "NomadTokenID"];

/// What `nomad job run -output` prints for a bare job.
pub fn render(job: &Value) -> String {
    let fills = !MARKS_OF_A_COMPLETE_JOB.iter().all(|field| job.get(field).is_some());
    let mut printer = Printer { out: String::new(), depth: 0, fills };
    printer.object(vec![("Job", Some(job), JOB)]);
    printer.out + "\n"
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '"' | '\\' => escaped.extend(['\\', character]),
            '\n' => escaped.push_str("\\n"),
            '\r' => escaped.push_str("\\r"),
            '\t' => escaped.push_str("\\t"),
            '\u{8}' => escaped.push_str("\\b"),
            '\u{c}' => escaped.push_str("\\f"),
            ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                escaped.push_str(&format!("\\u{:04x}", u32::from(character)));
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

struct Printer {
    out: String,
    depth: usize,
    /// Adds the fields that a handwritten JSON job leaves out.
    fills: bool,
}

type Entry<'a> = (&'a str, Option<&'a Value>, Type);

impl Printer {
    fn value(&mut self, value: &Value, of: Type) {
        match (value, of.form()) {
            (Value::Object(members), Form::Struct(fields)) => self.object(self.fields(members, fields)),
            (Value::Object(members), form) => {
                let of = if let Form::Map(item) = form { item } else { ANY };
                let mut entries: Vec<_> =
                    members.iter().map(|(key, item)| (key.as_str(), Some(item), of)).collect();
                entries.sort_by_key(|(key, ..)| *key);
                self.object(entries);
            }
            (Value::Array(items), form) => {
                let of = if let Form::List(item) = form { item } else { ANY };
                self.sequence(['[', ']'], items, |printer, item| printer.value(item, of));
            }
            (Value::String(text), _) => self.string(text),
            (Value::Number(number), _) => self.out.push_str(&go_number(number)),
            (Value::Null, _) if !of.zero().is_null() => self.value(&of.zero(), of),
            (Value::Null | Value::Bool(_), _) => self.out.push_str(&value.to_string()),
        }
    }

    fn fields<'a>(&self, members: &'a Map<String, Value>, fields: &'a [Field]) -> Vec<Entry<'a>> {
        let known = fields
            .iter()
            .filter(|field| members.contains_key(field.name) || self.fills && field.always_printed)
            .map(|field| (field.name, members.get(field.name), field.of));
        let unknown = members.iter().filter(|(key, _)| fields.iter().all(|field| field.name != *key));
        known.chain(unknown.map(|(key, value)| (key.as_str(), Some(value), ANY))).collect()
    }

    fn object(&mut self, entries: Vec<Entry>) {
        self.sequence(['{', '}'], &entries, |printer, (key, value, of)| {
            printer.string(key);
            printer.out.push_str(": ");
            printer.value(value.unwrap_or(&Value::Null), *of);
        });
    }

    fn sequence<T>(&mut self, [open, close]: [char; 2], items: &[T], print: impl Fn(&mut Self, &T)) {
        self.out.push(open);
        self.depth += 1;
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.out.push(',');
            }
            self.new_line();
            print(self, item);
        }
        self.depth -= 1;
        if !items.is_empty() {
            self.new_line();
        }
        self.out.push(close);
    }

    fn new_line(&mut self) {
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n("    ", self.depth));
    }

    fn string(&mut self, text: &str) {
        self.out.extend(["\"", &escape(text), "\""]);
    }
}

fn go_number(number: &Number) -> String {
    match number.as_f64().filter(|_| number.is_f64()) {
        Some(float) if float.abs() >= 1e21 => format!("{float:e}").replace('e', "e+"),
        Some(float) if float != 0.0 && float.abs() < 1e-6 => format!("{float:e}"),
        Some(float) => float.to_string(),
        None => number.to_string(),
    }
}
