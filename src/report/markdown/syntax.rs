//! Text as Markdown. Whatever a user or a task wrote stays text.

use crate::text::Line;
use crate::words;

const MAX_FENCE_BYTES: usize = 20_000;

/// A sentence, in which what stands between backticks is shown as code.
pub fn prose(text: &str) -> String {
    let parts: Vec<&str> = text.split('`').collect();
    let is_paired = parts.len() % 2 == 1 && parts.iter().skip(1).rev().skip(1).all(|part| !part.is_empty());
    if !is_paired {
        return escape(text);
    }
    let show = |(position, part): (usize, &&str)| if position % 2 == 1 { code(part) } else { escape(part) };
    parts.iter().enumerate().map(show).collect()
}

/// Nothing in a code span can be escaped, so text that could end one, or a table's cell, is shown plain.
pub fn code(text: &str) -> String {
    if text.is_empty() || text.contains(['`', '<', '|']) { escape(text) } else { format!("`{text}`") }
}

/// The title is HTML, in which Markdown's escapes would show.
pub fn fold(title: &str, is_open: bool, body: &str) -> String {
    let title =
        title.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('@', "@&#8203;");
    format!(
        "<details{}><summary>{title}</summary>\n\n{body}\n</details>\n",
        if is_open { " open" } else { "" }
    )
}

pub fn table_row(cells: &[String]) -> String {
    format!("| {} |\n", cells.join(" | "))
}

/// A fence longer than any run of backticks inside it. Too long a text loses its start or its end.
pub fn fence(language: &str, lines: &[Line], keep_end: bool) -> String {
    let mut room = MAX_FENCE_BYTES;
    let mut fits = |line: &&Line| room.checked_sub(line.as_str().len() + 1).map(|left| room = left).is_some();
    let kept = if keep_end {
        &lines[lines.len() - lines.iter().rev().take_while(&mut fits).count()..]
    } else {
        &lines[..lines.iter().take_while(&mut fits).count()]
    };
    let body: String = kept.iter().map(|line| format!("{line}\n")).collect();
    let ticks = "`".repeat(body.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    let cut = lines.len() - kept.len();
    let note =
        if cut == 0 { String::new() } else { format!("\n_{} left out._\n", words::count(cut, "line")) };
    format!("{ticks}{language}\n{body}{ticks}\n{note}")
}

pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            // A backslash does not stop a mention from calling someone.
            '@' => escaped.push_str("@&#8203;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' | '!' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

pub fn link(text: &str, url: &str) -> String {
    let url = Line::from(url)
        .as_str()
        .replace('|', "%7C")
        .replace(' ', "%20")
        .replace('(', "%28")
        .replace(')', "%29")
        .replace('<', "%3C")
        .replace('>', "%3E");
    format!("[{text}]({url})")
}

pub fn capital(label: &str) -> String {
    let (first, rest) = label.split_at(label.len().min(1));
    first.to_uppercase() + rest
}
