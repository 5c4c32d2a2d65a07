//! The errors of Nomad's parse endpoint, as values. No other file here knows their wording.

const SERVER_FILE: &str = "input.hcl:";

#[derive(PartialEq)]
pub struct Diagnostic {
    /// A line and a column, counted from 1.
    pub position: Option<(usize, usize)>,
    pub message: String,
}

#[derive(PartialEq)]
pub enum Kind {
    /// An expression that failed is reported a second time, as a value that is not known.
    UnknownValue,
    /// A variable's value names something, as an unquoted string does.
    NameInValue,
    InvalidIndex,
    SensitiveArgument,
    Other,
}

impl Diagnostic {
    pub fn kind(&self) -> Kind {
        let message = &self.message;
        if message.contains("must be known") || message.contains("is not known") {
            Kind::UnknownValue
        } else if message.starts_with("Variables not allowed") {
            Kind::NameInValue
        } else if message.starts_with("Invalid index") {
            Kind::InvalidIndex
        } else if message.contains("An argument named \"sensitive\"") {
            Kind::SensitiveArgument
        } else {
            Kind::Other
        }
    }
}

/// `file` is the name that the messages are to have for the jobspec.
pub fn diagnostics(server_error: &str, file: &str) -> Vec<Diagnostic> {
    let mut text = server_error.trim();
    for prefix in ["Failed to parse job: ", "unable to parse var content: "] {
        text = text.strip_prefix(prefix).unwrap_or(text);
    }
    let mut found: Vec<Diagnostic> = Vec::new();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        match (positioned(line), line.strip_prefix("<nil>: "), found.last_mut()) {
            (Some((position, message)), ..) => {
                found.push(Diagnostic { position: Some(position), message: reworded(message, file) });
            }
            (None, None, Some(unfinished)) => unfinished.message.extend([" ", &reworded(line, file)]),
            (None, message, _) => {
                found.push(Diagnostic { position: None, message: reworded(message.unwrap_or(line), file) });
            }
        }
    }
    found
}

/// Splits `input.hcl:3,5-9: text`.
fn positioned(line: &str) -> Option<((usize, usize), &str)> {
    let (range, message) = line.strip_prefix(SERVER_FILE)?.split_once(": ")?;
    let mut numbers = range.split([',', '-']).map(str::parse);
    Some(((numbers.next()?.ok()?, numbers.next()?.ok()?), message))
}

/// Messages mention other places too, such as an earlier definition.
fn reworded(message: &str, file: &str) -> String {
    let mut pieces = message.split(SERVER_FILE);
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let line = piece.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
        let range =
            piece.split(|c: char| !c.is_ascii_digit() && c != ',' && c != '-').next().unwrap_or_default();
        let rest = piece.get(range.trim_end_matches(',').len()..).unwrap_or_default();
        text.extend([file, ":", line, rest]);
    }
    // To the server, every value comes from a var-file.
    text.replace("for varfile variable", "for variable")
}
