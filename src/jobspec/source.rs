//! A file as the user saved it: its text, its lines, and excerpts of them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use encoding_rs::UTF_8;
use line_index::{LineIndex, TextSize};

use super::problem::{Location, Problem};
use super::syntax::{Span, SyntaxError};

pub const MAX_FILE_BYTES: u64 = 16 << 20;
const EXCERPT_WIDTH: usize = 120;

pub struct Source {
    pub name: String,
    pub text: Arc<str>,
    /// Built when first needed, as it takes eight bytes for each character outside ASCII.
    lines: OnceLock<LineIndex>,
    /// Where bytes that were not UTF-8 have been replaced.
    undecodable: Vec<usize>,
    /// Sensitive values. They are cut out here because an excerpt may show only part of one, which
    /// masking by value would miss.
    hidden: Vec<Span>,
}

fn is_url(name: &str) -> bool {
    name.split_once("://")
        .is_some_and(|(scheme, _)| ["http", "https"].contains(&scheme.to_lowercase().as_str()))
}

pub fn display_name(name: &str) -> String {
    if name == "-" {
        return "<stdin>".to_owned();
    }
    let Some((scheme, rest)) = name.split_once("://") else { return name.to_owned() };
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    format!("{scheme}://{}{path}", authority.rsplit('@').next().unwrap_or_default())
}

/// Reads one byte more than `limit` at most, so that an endless file is only too long.
pub fn read_up_to(reader: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Source {
    pub fn jobspec(name: &str, fetch: &dyn Fn(&str) -> Result<Vec<u8>, String>) -> Result<Self, Problem> {
        let shown = display_name(name);
        let bytes = if name == "-" {
            read_up_to(io::stdin().lock(), MAX_FILE_BYTES).map_err(|error| error.to_string())
        } else if is_url(name) {
            fetch(name)
        } else if (name.contains("://") || name.contains("::")) && !Path::new(name).exists() {
            Err("only paths and http(s) URLs are supported; download it in an earlier step".to_owned())
        } else {
            return Self::file(name, "jobspec");
        };
        match bytes {
            Ok(bytes) => Self::decode(shown, &bytes),
            Err(reason) => Err(Problem::new(format!("cannot read the jobspec {shown}: {reason}"))),
        }
    }

    pub fn file(path: &str, role: &str) -> Result<Self, Problem> {
        if Path::new(path).is_dir() {
            return Err(
                Problem::new(format!("{path} is a directory, not a {role}")).hint("name a file in it")
            );
        }
        match File::open(path).and_then(|file| read_up_to(file, MAX_FILE_BYTES)) {
            Ok(bytes) => Self::decode(path.to_owned(), &bytes),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let problem = Problem::new(format!("cannot read the {role} {path}: no such file"));
                Err(if Path::new(path).is_relative() {
                    problem.hint(working_directory_hint())
                } else {
                    problem
                })
            }
            Err(error) => Err(Problem::new(format!("cannot read the {role} {path}: {error}"))),
        }
    }

    fn decode(name: String, bytes: &[u8]) -> Result<Self, Problem> {
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(Problem::new(format!(
                "{name} is larger than the limit of {} MiB",
                MAX_FILE_BYTES >> 20
            )));
        }
        // `decode` heeds a byte order mark. UTF-16 without one, and UTF-32, come out with zeros in them.
        let (decoded, encoding, is_malformed) = UTF_8.decode(bytes);
        if decoded.chars().take(2).any(|c| c == '\0') || is_malformed && encoding != UTF_8 {
            let message = format!("{name} is neither UTF-8 nor UTF-16 with a byte order mark");
            let at = Some(Location { file: name, line: 1 });
            return Err(Problem { at, ..Problem::new(message) }.hint("save it as UTF-8"));
        }
        let text = decoded.trim_start_matches('\u{feff}');
        // To Nomad this is one line, so a comment at the top would silently take all of it.
        if !text.trim_end().contains('\n')
            && text.trim_end().contains('\r')
            && !text.trim_start().starts_with('{')
        {
            let message =
                format!("the lines of {name} end in a carriage return alone, which HCL does not allow");
            return Err(Problem::new(message).hint("save it with LF or CRLF line endings"));
        }
        let undecodable = if is_malformed { replacements(bytes) } else { Vec::new() };
        Ok(Self { name, text: text.into(), lines: OnceLock::new(), undecodable, hidden: Vec::new() })
    }

    /// Nomad takes any bytes in a comment. Anywhere else, guessing their encoding would change the job.
    pub fn check_encoding(&self, is_in_comment: impl Fn(usize) -> bool) -> Result<(), Problem> {
        let message = "this line is not UTF-8; the file may be in Windows-1252 or another legacy encoding";
        match self.undecodable.iter().find(|at| !is_in_comment(**at)) {
            Some(&at) => Err(self.problem(at, message).hint("save it as UTF-8")),
            None => Ok(()),
        }
    }

    pub fn looks_like_json(&self) -> bool {
        self.text.trim_start().strip_prefix('{').is_some_and(|rest| !rest.starts_with(['{', '%', '#']))
    }

    pub fn hide(&mut self, span: Span) {
        self.hidden.push(span);
    }

    pub fn slice(&self, span: Span) -> &str {
        self.text.get(span).unwrap_or_default()
    }

    pub fn line_count(&self) -> usize {
        self.text.matches('\n').count() + 1
    }

    fn lines(&self) -> &LineIndex {
        self.lines.get_or_init(|| LineIndex::new(&self.text))
    }

    pub fn line_of(&self, at: usize) -> usize {
        // An offset inside a character has no position of its own.
        let mut offsets = (0..=at.min(self.text.len())).rev();
        let position = offsets.find_map(|at| self.lines().try_line_col(TextSize::try_from(at).ok()?));
        position.map_or(1, |position| position.line as usize + 1)
    }

    fn line_span(&self, line: usize) -> Span {
        let range = u32::try_from(line.saturating_sub(1)).ok().and_then(|line| self.lines().line(line));
        range.map_or(self.text.len()..self.text.len(), Span::from)
    }

    pub fn line(&self, line: usize) -> &str {
        self.slice(self.line_span(line))
    }

    pub fn offset(&self, line: usize, column: usize) -> usize {
        let within = self.line(line).char_indices().take(column).last().map_or(0, |(at, _)| at);
        self.line_span(line).start + within
    }

    pub fn location(&self, at: usize) -> Location {
        Location { file: self.name.clone(), line: self.line_of(at) }
    }

    pub fn problem(&self, at: usize, message: impl Into<String>) -> Problem {
        self.place(at, Problem::new(message))
    }

    /// Gives a problem its line and its excerpt.
    pub fn place(&self, at: usize, problem: Problem) -> Problem {
        // What is missing at the end of a file is shown on its last line of text.
        let at = if at < self.text.len() { at } else { self.text.trim_end().len().saturating_sub(1) };
        Problem { at: Some(self.location(at)), excerpt: self.excerpt(at), ..problem }
    }

    pub fn syntax_problem(&self, error: &SyntaxError) -> Problem {
        self.problem(error.at, error.message.as_str())
    }

    fn excerpt(&self, at: usize) -> Vec<String> {
        let number = self.line_of(at);
        let line = self.line_span(number);
        let earliest = if at - line.start < EXCERPT_WIDTH { line.start } else { at - EXCERPT_WIDTH / 2 };
        let start = (earliest..line.end).find(|at| self.text.is_char_boundary(*at)).unwrap_or(line.end);
        let mut shown = String::from(if start > line.start { "…" } else { "" });
        let mut was_hidden = false;
        for (count, (offset, character)) in self.slice(start..line.end).trim_end().char_indices().enumerate()
        {
            if count == EXCERPT_WIDTH {
                shown.push('…');
                break;
            }
            let is_hidden = self.hidden.iter().any(|span| span.contains(&(start + offset)));
            if !is_hidden {
                shown.push(if character.is_control() { ' ' } else { character });
            } else if !was_hidden {
                shown.push_str("***");
            }
            was_hidden = is_hidden;
        }
        if shown.is_empty() { Vec::new() } else { vec![format!("{number:>4} | {shown}")] }
    }
}

pub fn working_directory_hint() -> String {
    let directory = std::env::current_dir().unwrap_or_default();
    format!("relative paths start at the working directory, {}", directory.display())
}

/// Where decoding has put a U+FFFD. The text cannot tell, because a file may hold some of its own.
fn replacements(bytes: &[u8]) -> Vec<usize> {
    let mut offsets = Vec::new();
    let mut at = 0;
    for chunk in bytes.utf8_chunks() {
        let valid = if at == 0 { chunk.valid().trim_start_matches('\u{feff}') } else { chunk.valid() };
        at += valid.len();
        if !chunk.invalid().is_empty() {
            offsets.push(at);
            at += char::REPLACEMENT_CHARACTER.len_utf8();
        }
    }
    offsets
}
