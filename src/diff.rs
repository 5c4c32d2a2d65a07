//! A plan in lines that read as a diff. Each starts with `+`, `-`, `~` or a space.

use crate::nomad::model::{Diff, FieldDiff, Plan, Updates};
use crate::secrets::{self, MASK};
use crate::text::Line;

/// In a name, these make its value a secret.
const SECRET_WORDS: &[&str] = &[
    "secret",
    "passw",
    "passphrase",
    "pwd",
    "token",
    "credential",
    "private",
    "auth",
    "apikey",
    "dsn",
    "signature",
];
/// Nomad fills in these on every new block.
const ZERO_VALUES: &[&str] = &["", "0", "false"];
const MAX_COMPARED_LINES: usize = 2000;

pub fn describe_diff(id: &str, plan: &Plan) -> Vec<Line> {
    let mut lines = Vec::new();
    block(&mut lines, 0, &format!("job \"{id}\""), &plan.diff);
    lines.into_iter().map(Line::from).collect()
}

/// `web: 1 to create, 2 to replace`, for each group.
pub fn describe_actions(plan: &Plan) -> Vec<String> {
    let describe = |(group, updates): (&String, &Updates)| {
        let mut tasks =
            plan.diff.groups.iter().filter(|diff| diff.name == *group).flat_map(|diff| &diff.tasks);
        let forces_replacement =
            tasks.any(|task| task.annotations.iter().any(|note| note.contains("create/destroy")));
        Some(format!("{group}: {}", actions(updates, forces_replacement)?))
    };
    plan.annotations.updates.iter().filter_map(describe).collect()
}

/// Nomad counts only a rollout's first step, and calls the allocations whose turn comes later "ignored".
fn actions(updates: &Updates, forces_replacement: bool) -> Option<String> {
    let is_rolling = forces_replacement || updates.destructive_update > 0 || updates.canary > 0;
    let (later, untouched) = if is_rolling { (updates.ignore, 0) } else { (0, updates.ignore) };
    let counts = [
        (updates.place, "to create"),
        (updates.canary, "to create as canaries"),
        (updates.destructive_update.saturating_add(later), "to replace"),
        (updates.in_place_update, "to update in place"),
        (updates.migrate, "to move"),
        (updates.stop, "to stop"),
        (updates.preemptions, "of other jobs to preempt"),
        (untouched, "unchanged"),
    ];
    let parts: Vec<String> =
        counts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn mark(change: &str) -> Option<char> {
    match change {
        "Added" => Some('+'),
        "Deleted" => Some('-'),
        "None" => None,
        _ => Some('~'),
    }
}

fn block(lines: &mut Vec<String>, depth: usize, title: &str, diff: &Diff) {
    if diff.is_empty() {
        return;
    }
    let Some(sign) = mark(&diff.change) else { return };
    let notes = if diff.annotations.is_empty() {
        String::new()
    } else {
        format!(" ({})", diff.annotations.join(", "))
    };
    let start = lines.len();
    lines.push(format!("{sign} {}{title}{notes}", "  ".repeat(depth)));
    let mut follows_secret_flag = false;
    for one in &diff.fields {
        field(lines, depth + 1, one, follows_secret_flag || is_secret_name(&diff.name) && depth > 2);
        let is_flag =
            |value: &str| value.starts_with('-') && !value.contains(['=', ' ']) && is_secret_name(value);
        follows_secret_flag = is_flag(&one.old) || is_flag(&one.new);
    }
    for object in &diff.objects {
        block(lines, depth + 1, &object.name, object);
    }
    for group in &diff.groups {
        block(lines, depth + 1, &format!("group \"{}\"", group.name), group);
    }
    for task in &diff.tasks {
        block(lines, depth + 1, &format!("task \"{}\"", task.name), task);
    }
    if lines.len() == start + 1 && title == diff.name {
        lines.pop();
    }
}

fn field(lines: &mut Vec<String>, depth: usize, field: &FieldDiff, is_secret: bool) {
    let Some(sign) = mark(&field.change) else { return };
    let FieldDiff { name, old, new, .. } = field;
    let is_users = name.contains('[');
    if sign != '~'
        && !is_users
        && name != "Count"
        && ZERO_VALUES.contains(&if sign == '+' { new } else { old }.as_str())
    {
        return;
    }
    let indent = "  ".repeat(depth);
    // Where a known secret is now, its predecessor was before.
    let replaces_a_secret = sign == '~' && secrets::mask(new.clone()) != *new;
    let is_secret = is_secret || replaces_a_secret || is_secret_name(name);
    let show = |value: &str| match value {
        _ if is_secret && !["true", "false"].contains(&value) => MASK.to_owned(),
        _ if !is_users && is_duration(name) && value.len() > 6 && value.ends_with("000000") => {
            value.parse().map_or_else(
                |_| value.to_owned(),
                |nanos| crate::words::span(std::time::Duration::from_nanos(nanos)),
            )
        }
        _ => format!("{:?}", mask_inside(value)),
    };
    if !is_secret && (old.contains('\n') || new.contains('\n')) {
        lines.push(format!("{sign} {indent}{name}:"));
        let changes = changed_lines(old, new).into_iter();
        return lines.extend(changes.map(|(sign, line)| format!("{sign} {indent}  | {}", mask_inside(line))));
    }
    lines.push(match sign {
        '+' => format!("+ {indent}{name}: {}", show(new)),
        '-' => format!("- {indent}{name}: {}", show(old)),
        _ => format!("~ {indent}{name}: {} => {}", show(old), show(new)),
    });
}

fn is_duration(name: &str) -> bool {
    ["Time", "Deadline", "Delay", "Interval", "Timeout", "Stagger", "Splay", "Grace"]
        .iter()
        .any(|end| name.ends_with(end))
}

/// The lines that only one side has.
fn changed_lines<'a>(old: &'a str, new: &'a str) -> Vec<(char, &'a str)> {
    let only = |sign, text: &'a str, other: &'a str| {
        let other: std::collections::HashSet<&str> = other.lines().collect();
        text.lines()
            .filter(move |line| !other.contains(line))
            .take(MAX_COMPARED_LINES)
            .map(move |line| (sign, line))
    };
    only('-', old, new).chain(only('+', new, old)).collect()
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
        || name
            .split(|c: char| !c.is_ascii_alphanumeric())
            .any(|word| matches!(word, "key" | "pass" | "pw" | "salt"))
}

/// Masks a URL's password, what follows a secret-looking name, and a line of key material.
fn mask_inside(text: &str) -> String {
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
    let word = text.trim();
    if word.len() >= 40
        && word.chars().all(is_base64)
        && word.contains(char::is_uppercase)
        && word.contains(char::is_numeric)
    {
        return MASK.to_owned();
    }
    // First, or masking a part of a known secret would let the rest of it through.
    let mut text = secrets::mask(text.to_owned());
    if let Some(start) = text.find("://").map(|at| at + 3)
        && let Some((user, password)) =
            text[start..].split(' ').next().and_then(|rest| rest.rsplit_once('@')?.0.split_once(':'))
    {
        let start = start + user.len() + 1;
        text.replace_range(start..start + password.len(), MASK);
    }
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let assignment = text.match_indices(['=', ':']).map(|(at, _)| at).find(|&at| {
        let name = text[..at].trim_end_matches([' ', '"', '\'']).rsplit(|c| !is_name(c)).next();
        name.is_some_and(is_secret_name)
            && !text[at + 1..].trim().is_empty()
            && !text[at + 1..].starts_with(MASK)
    });
    assignment.map_or_else(|| text.clone(), |at| format!("{}{MASK}", &text[..=at]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secret_looking_text_is_masked() {
        for (text, masked) in [
            ("postgres://app:s3cr3t@db/app", "postgres://app:***@db/app"),
            ("DB_PASSWORD=s3cr3t", "DB_PASSWORD=***"),
            ("  \"api_key\": \"s3cr3t\",", "  \"api_key\":***"),
            ("--token=s3cr3t", "--token=***"),
            ("MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7", "***"),
            ("image: registry.example.com/app:1.2", "image: registry.example.com/app:1.2"),
            ("keyboard=us", "keyboard=us"),
        ] {
            assert_eq!(mask_inside(text), masked);
        }
    }
}
