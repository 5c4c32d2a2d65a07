//! Counts, spans and IDs as people read them.

use std::time::Duration;

use crate::secrets;

/// `1 node`, `2 nodes`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// `0.3s`, `12s`, `1m44s`, `2h5m`, `3d4h`.
pub fn span(duration: Duration) -> String {
    let two = |large, large_unit, small, small_unit| match small {
        0 => format!("{large}{large_unit}"),
        _ => format!("{large}{large_unit}{small}{small_unit}"),
    };
    match duration.as_secs() {
        0 if !duration.is_zero() => format!("{:.1}s", duration.as_secs_f64()),
        s @ 0..60 => format!("{s}s"),
        s @ 60..3600 => two(s / 60, 'm', s % 60, 's'),
        s @ 3600..86400 => two(s / 3600, 'h', s % 3600 / 60, 'm'),
        s => two(s / 86400, 'd', s % 86400 / 3600, 'h'),
    }
}

/// Three significant digits, or all before the point.
pub fn number(value: f64) -> String {
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 12.0) as usize;
    format!("{value:.decimals$}").parse().unwrap_or(value).to_string()
}

pub fn requests_lost(lost: usize, sent: usize) -> String {
    format!("{lost} of {} lost", count(sent, "request"))
}

pub fn errors_go_on(answer: impl std::fmt::Display, lost: usize, sent: usize) -> String {
    format!("{lost} of {} got {answer} while nothing was starting or stopping", count(sent, "request"))
}

/// The first eight characters, which is how the `nomad` CLI shows and accepts an ID.
pub fn short(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}

/// `a, b, c and 4 more`.
pub fn some_of<T: AsRef<str>>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(most).map(|item| item.as_ref().to_owned()).collect();
    match items.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

pub fn short_commit(commit: &str) -> &str {
    let is_hash = commit.len() >= 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hash { &commit[..8] } else { commit }
}

/// Twelve digits of each, as Docker shows them.
pub fn short_digests(text: &str) -> String {
    let shorten = |rest: &str| match rest.get(..64) {
        Some(hex) if hex.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            format!("{}{}", &rest[..12], &rest[64..])
        }
        _ => rest.to_owned(),
    };
    let mut parts = text.split("sha256:");
    parts.next().map(String::from).into_iter().chain(parts.map(shorten)).collect::<Vec<_>>().join("sha256:")
}

/// `app:1.2@sha256:408f7d3f5580`, with no registry and no path.
pub fn short_image(image: &str) -> String {
    // A secret that is cut in two would no longer be known for one.
    let image = secrets::mask(image.to_owned());
    short_digests(image.rsplit('/').next().unwrap_or_default())
}

/// Go's list errors (`2 errors occurred:`, then a `* item` a line) and other prose on one line.
pub fn one_line(text: &str) -> String {
    let mut line = String::new();
    // What is dropped here may be a part of a secret, which would then not be known for one.
    let text = secrets::mask(text.to_owned());
    for part in text.lines().map(|part| part.trim().trim_start_matches("* ")) {
        let part = match part.rsplit_once(" error").filter(|(_, rest)| rest.ends_with(" occurred:")) {
            Some((before, _)) => before.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end(),
            None => part,
        };
        if !line.is_empty() && !part.is_empty() {
            line.push_str(if line.ends_with(':') { " " } else { "; " });
        }
        line.push_str(part);
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_show_two_units_at_most() {
        for (millis, text) in [
            (0, "0s"),
            (340, "0.3s"),
            (12_900, "12s"),
            (104_000, "1m44s"),
            (300_000, "5m"),
            (7_530_000, "2h5m"),
        ] {
            assert_eq!(span(Duration::from_millis(millis)), text);
        }
    }

    #[test]
    fn nested_list_errors_become_one_line() {
        let text = "2 errors occurred:\n\t* Group web failed: 1 error occurred:\n\t* Missing driver\n\n\t* Bad name\n";
        assert_eq!(one_line(text), "Group web failed: Missing driver; Bad name");
    }
}
