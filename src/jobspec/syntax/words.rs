//! HCL's names and strings, outside any tree.

pub const TYPOGRAPHIC_QUOTES: [char; 4] = ['“', '”', '‘', '’'];

pub fn is_invisible(character: char) -> bool {
    character.is_whitespace() || character.is_control() || matches!(character, '\u{200b}' | '\u{feff}')
}

pub fn is_identifier(text: &str) -> bool {
    !text.is_empty() && leading_identifier(text) == text
}

/// More than Unicode's identifiers, less the characters that have a message of their own.
pub fn continues_identifier(character: char) -> bool {
    let is_foreign = |c: char| !c.is_ascii() && !is_invisible(c) && !TYPOGRAPHIC_QUOTES.contains(&c);
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-') || is_foreign(character)
}

pub fn leading_identifier(text: &str) -> &str {
    if !text.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        return "";
    }
    text.split(|c| !continues_identifier(c)).next().unwrap_or_default()
}

pub fn is_template(text: &str) -> bool {
    text.as_bytes().windows(2).any(|pair| matches!(pair, b"${" | b"%{"))
}

/// There is nothing in it to evaluate, nor a `[[`, which may be Levant's and get a warning.
pub fn is_plain(text: &str) -> bool {
    !is_template(text) && !text.contains("[[")
}

/// An HCL string, on one line, that stands for exactly `text`.
pub fn quote(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    quoted.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '$' | '%' | ..' ' | '\u{7f}' => quoted.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}
