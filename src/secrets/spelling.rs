//! Finding a secret in a text in which any of its characters may be escaped, as Go, JSON, Rust or a
//! URL would do it. Which characters get escaped differs with each of them and with their versions.

use std::ops::Range;

/// Quoting a text three times over makes eight backslashes of one.
const MAX_BACKSLASHES: usize = 8;
/// A byte can become `\u0000`, with the backslashes of three quotings.
pub const MAX_GROWTH: usize = 9;

/// Adds every place where `secret` is, those that overlap included.
pub fn find(secret: &str, text: &str, spans: &mut Vec<Range<usize>>) {
    // Nothing escapes a letter or a digit, so one quick search rules out nearly every text.
    let words = secret.split(|c: char| !c.is_ascii_alphanumeric());
    if !text.contains(words.max_by_key(|word| word.len()).unwrap_or_default()) {
        return;
    }
    for start in starts(secret, text, 0) {
        let mut ends = vec![start];
        for character in secret.chars() {
            ends = step(character, text, &ends);
            if ends.is_empty() {
                break;
            }
        }
        spans.extend(ends.last().map(|&end| start..end));
    }
}

/// Where `text` ends in the first `shortest` characters of `secret`, or in more of them.
pub fn find_start(secret: &str, text: &str, shortest: usize) -> Option<usize> {
    for start in starts(secret, text, text.len().saturating_sub(secret.len() * MAX_GROWTH)) {
        let mut ends = vec![start];
        for (position, character) in secret.chars().enumerate() {
            ends = step(character, text, &ends);
            let Some(&end) = ends.last() else { break };
            if position + 1 >= shortest && is_cut_character(&text[end..]) {
                return Some(start);
            }
        }
    }
    None
}

/// Nothing, or what a cut leaves of one character: a broken byte sequence or the start of its escapes.
fn is_cut_character(rest: &str) -> bool {
    let is_in_escape = |c: char| c.is_ascii_hexdigit() || "\\%xuU{".contains(c);
    matches!(rest, "" | "\u{fffd}")
        || (rest.starts_with(['\\', '%']) && rest.len() < 4 * MAX_GROWTH && rest.chars().all(is_in_escape))
}

fn starts<'a>(secret: &'a str, text: &'a str, from: usize) -> impl Iterator<Item = usize> + 'a {
    let first = secret.bytes().next();
    let may_start = move |byte: u8| Some(byte) == first || byte == b'\\' || byte == b'%';
    text.bytes().enumerate().skip(from).filter(move |(_, byte)| may_start(*byte)).map(|(at, _)| at)
}

/// Each place where `character` can end if it starts at one of `starts`, in order.
fn step(character: char, text: &str, starts: &[usize]) -> Vec<usize> {
    let mut ends = Vec::new();
    for &start in starts {
        let rest = &text[start..];
        if rest.starts_with(character) {
            ends.push(start + character.len_utf8());
        }
        if !rest.starts_with(['\\', '%']) {
            continue;
        }
        if character == '\\' {
            ends.extend([2, 4, 8].into_iter().filter(|run| *run <= backslashes(rest)).map(|run| start + run));
        }
        let lengths = [
            escapes_of([u32::from(character)], rest),
            escapes_of(character.encode_utf8(&mut [0; 4]).bytes().map(u32::from), rest),
            escapes_of(character.encode_utf16(&mut [0; 2]).iter().map(|&unit| u32::from(unit)), rest),
        ];
        ends.extend(lengths.into_iter().flatten().map(|length| start + length));
    }
    ends.sort_unstable();
    ends.dedup();
    ends
}

fn backslashes(text: &str) -> usize {
    text.bytes().take(MAX_BACKSLASHES).take_while(|&byte| byte == b'\\').count()
}

/// The length of the escapes that `text` starts with, if they stand for just these numbers.
fn escapes_of(numbers: impl IntoIterator<Item = u32>, text: &str) -> Option<usize> {
    let mut rest = text;
    for wanted in numbers {
        let (number, after) = escape(rest)?;
        if number != wanted {
            return None;
        }
        rest = after;
    }
    Some(text.len() - rest.len())
}

/// The number that the escape at the start of `text` stands for, and what follows it.
fn escape(text: &str) -> Option<(u32, &str)> {
    if let Some(rest) = text.strip_prefix('%') {
        return hex(rest, 2);
    }
    let run = backslashes(text);
    if run == 0 {
        return None;
    }
    let (letter, rest) = text[run..].split_at_checked(1)?;
    let character = match letter {
        "x" => return hex(rest, 2),
        "U" => return hex(rest, 8),
        "u" => {
            let Some(braced) = rest.strip_prefix('{') else { return hex(rest, 4) };
            let (number, rest) = hex(braced, braced.bytes().take(7).position(|byte| byte == b'}')?)?;
            return Some((number, &rest[1..]));
        }
        "0" => '\0',
        "a" => '\x07',
        "b" => '\x08',
        "t" => '\t',
        "v" => '\x0b',
        "f" => '\x0c',
        "\"" => '"',
        "'" => '\'',
        "/" => '/',
        _ => return None,
    };
    Some((character.into(), rest))
}

fn hex(text: &str, digits: usize) -> Option<(u32, &str)> {
    let (number, rest) = text.split_at_checked(digits)?;
    Some((u32::from_str_radix(number, 16).ok()?, rest))
}
