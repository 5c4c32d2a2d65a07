//! The values that no output may show. One list serves the whole process, so that no way to
//! the screen can miss it.

use std::sync::{PoisonError, RwLock};

pub const MASK: &str = "***";

static SECRETS: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// Masks `secret` from now on: each of its lines, as it is and as JSON or Go would quote it.
pub fn register(secret: &str) {
    let mut secrets = SECRETS.write().unwrap_or_else(PoisonError::into_inner);
    let lines: Vec<&str> =
        secret.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty()).collect();
    for line in &lines {
        // The lone brace of a JSON credential is no secret, and masking it would garble all output.
        if lines.len() > 1 && !line.chars().any(char::is_alphanumeric) {
            continue;
        }
        let quoted = serde_json::Value::from(*line).to_string();
        let escaped = quoted[1..quoted.len() - 1].to_owned();
        let html_safe = escaped.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
        for form in [(*line).to_owned(), escaped, html_safe] {
            if !secrets.contains(&form) {
                secrets.push(form);
            }
        }
    }
    // Longest first, or a secret that contains another would be only half masked.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
}

pub fn mask(mut text: String) -> String {
    for secret in SECRETS.read().unwrap_or_else(PoisonError::into_inner).iter() {
        if text.contains(secret.as_str()) {
            text = text.replace(secret.as_str(), MASK);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_each_line_and_quoted_form() {
        register("{\n  first-\"s3cret\"\r\nsecond<s3cret\n}");
        let text = r#"{ first-"s3cret" first-\"s3cret\" second\u003cs3cret }"#;
        assert_eq!(mask(text.into()), "{ *** *** *** }");
    }

    #[test]
    fn masks_the_longer_of_two_overlapping_secrets_whole() {
        register("overlap-77");
        register("overlap-77-and-more");
        assert_eq!(mask("overlap-77-and-more".into()), "***");
    }
}
