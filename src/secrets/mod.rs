//! The values that no output may show. One list serves the whole process, so that no way to
//! the screen can miss it.

pub mod guess;
pub mod logs;
mod spelling;

use std::sync::{PoisonError, RwLock, RwLockReadGuard};

pub const MASK: &str = "***";

/// Less of a secret than this says little, and is too often the end of an innocent text.
const SHORTEST_START: usize = 4;

static SECRETS: RwLock<Vec<String>> = RwLock::new(Vec::new());

fn secrets() -> RwLockReadGuard<'static, Vec<String>> {
    SECRETS.read().unwrap_or_else(PoisonError::into_inner)
}

/// Masks `secret` from now on: each of its lines, as it is and however it is quoted.
pub fn register(secret: &str) {
    let mut secrets = SECRETS.write().unwrap_or_else(PoisonError::into_inner);
    let lines: Vec<&str> =
        secret.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty()).collect();
    for line in &lines {
        // The lone brace of a JSON credential is no secret, and masking it would garble all output.
        if lines.len() > 1 && !line.chars().any(char::is_alphanumeric) {
            continue;
        }
        let as_shown = line.replace('\t', "    ").replace(char::is_control, "");
        for form in [*line, as_shown.trim()] {
            if !form.is_empty() && !secrets.iter().any(|known| known == form) {
                secrets.push(form.to_owned());
            }
        }
    }
}

pub fn mask(text: String) -> String {
    mask_all(text, secrets().iter())
}

fn mask_all<'a>(text: String, secrets: impl Iterator<Item = &'a String>) -> String {
    // All are found before any is replaced, or masking one would let the rest of another through.
    let mut spans = Vec::new();
    for secret in secrets {
        spelling::find(secret, &text, &mut spans);
    }
    if spans.is_empty() {
        return text;
    }
    spans.sort_by_key(|span| span.start);
    let mut masked = String::new();
    let mut done = 0;
    for span in spans {
        if span.start >= done {
            masked += &text[done..span.start];
            masked += MASK;
        }
        done = done.max(span.end);
    }
    mask_duration_unit(masked + &text[done..])
}

pub fn is_in(text: &str) -> bool {
    mask(text.to_owned()) != text
}

/// Go's error for a bad duration quotes a piece of the value beside the whole of it.
fn mask_duration_unit(text: String) -> String {
    let Some((before, rest)) = text.split_once("unknown unit ") else { return text };
    match rest.split_once(" in duration ") {
        Some((_, value)) if value.contains(MASK) => {
            format!("{before}unknown unit \"{MASK}\" in duration {}", mask_duration_unit(value.to_owned()))
        }
        _ => text,
    }
}

/// For masked text whose end was cut off, maybe in the middle of a secret.
pub fn mask_cut_end(mut text: String) -> String {
    let starts =
        secrets().iter().filter_map(|secret| spelling::find_start(secret, &text, SHORTEST_START)).min();
    if let Some(start) = starts {
        text.replace_range(start.., MASK);
    }
    text
}

/// The most bytes that a secret can take up in a text.
pub fn longest() -> usize {
    secrets().iter().map(|secret| secret.len() * spelling::MAX_GROWTH).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_each_line_and_quoted_form() {
        register("{\n  first-\"s3cret\"\r\nsecond<s3cret\n}");
        let text = r#"{ first-"s3cret" first-\"s3cret\" second\u003cs3cret first-\\\"s3cret\\\" }"#;
        assert_eq!(mask(text.into()), "{ *** *** *** *** }");
    }

    #[test]
    fn masks_secrets_that_overlap_whole() {
        register("overlap-77");
        register("overlap-77-and-more");
        register("and-more-to-come");
        assert_eq!(mask("overlap-77-and-more".into()), "***");
        assert_eq!(mask("<overlap-77-and-more-to-come>".into()), "<***>");
    }

    #[test]
    fn masks_both_quotes_in_gos_duration_error() {
        register("7grüße9x");
        let error = r#"time: unknown unit "gr\xc3\xbc\xc3\x9fe" in duration "7gr\xc3\xbc\xc3\x9fe9x""#;
        assert_eq!(mask(error.into()), r#"time: unknown unit "***" in duration "***""#);
    }

    #[test]
    fn masks_the_start_of_a_secret_only_at_a_cut() {
        register("Kx9\"cut-short");
        assert_eq!(mask_cut_end("pw=Kx9\"cut".into()), "pw=***");
        assert_eq!(mask_cut_end(r#"pw=Kx9\"cu"#.into()), "pw=***");
        assert_eq!(mask_cut_end("pw=Kx".into()), "pw=Kx");
    }
}
