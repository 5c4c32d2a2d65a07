//! A plan in lines that read as a diff. Each starts with `+`, `-` or `~`.

use serde_json::Value;

use super::{added, lines, templates};
use crate::nomad::model::{Diff, FieldDiff};
use crate::secrets::guess::{is_plain_number, is_secret_name, mask_inside};
use crate::secrets::{self, MASK};
use crate::text::Line;
use crate::words;

/// Nomad fills in these on every new block.
const ZERO_VALUES: &[&str] = &["", "0", "false"];
const MAX_COLUMNS: usize = 120;
const MAX_LINES_OF_A_FIELD: usize = 4000;
const DURATIONS: &[&str] = &[
    "Time",
    "Deadline",
    "Delay",
    "Interval",
    "Timeout",
    "Stagger",
    "Splay",
    "Grace",
    "Duration",
    "TTL",
    "After",
    "Disconnect",
];

/// These hold whatever their author likes, and so do a driver's config and every map.
const FREE_TEXT: &[&str] = &["EmbeddedTmpl", "GetterSource", "Tags", "Args", "Command", "Body", "Header"];

/// `written` is the job that was planned. Free text shows only if `may_show` it.
pub fn describe_diff(id: &str, diff: &Diff, written: &Value, may_show: &dyn Fn(&str) -> bool) -> Vec<Line> {
    let mut diff = diff.clone();
    let with_secrets = fields_with_secrets(&diff);
    let may_have_moved = |field: &&FieldDiff| field.change == "Added" || list_item(field).is_some();
    let mut printer = Printer {
        lines: Vec::new(),
        may_show,
        has_hidden: false,
        is_in_free_block: false,
        has_new_secret: !with_secrets.is_empty(),
        has_moved_secret: with_secrets.iter().any(may_have_moved),
    };
    added::summarise(&mut diff, written);
    templates::pair(&mut diff);
    printer.block(0, &format!("job \"{id}\""), &diff);
    if printer.has_hidden {
        printer.lines.push(format!(
            "~ ({MASK} also stands for text that the jobspec does not spell out; --show-values shows it)"
        ));
    }
    printer.lines.into_iter().map(Line::from).collect()
}

/// The changed fields that now hold a declared secret.
fn fields_with_secrets(diff: &Diff) -> Vec<&FieldDiff> {
    let own = diff.fields.iter().filter(|field| field.change != "None" && secrets::is_in(&field.new));
    own.chain(diff.objects.iter().chain(&diff.groups).chain(&diff.tasks).flat_map(fields_with_secrets))
        .collect()
}

/// The list and the index of `args[3]`.
fn list_item(field: &FieldDiff) -> Option<(&str, u32)> {
    let (list, index) = field.name.strip_suffix(']')?.rsplit_once('[')?;
    Some((list, index.parse().ok()?))
}

/// Only today's value of a declared secret is known, so its last value has to be told by its place.
struct Printer<'a> {
    lines: Vec<String>,
    may_show: &'a dyn Fn(&str) -> bool,
    has_hidden: bool,
    is_in_free_block: bool,
    /// Then any field that goes may have held the last value.
    has_new_secret: bool,
    /// It is in a new field or in a list, whose items shift. Then any edited field may have, too.
    has_moved_secret: bool,
}

/// What a field's place says about its values.
#[derive(Clone, Copy)]
struct Context {
    depth: usize,
    is_secret: bool,
    is_old_secret: bool,
    is_duration: bool,
    is_free_text: bool,
}

impl Printer<'_> {
    fn block(&mut self, depth: usize, title: &str, diff: &Diff) {
        if diff.is_empty() {
            return;
        }
        let Some(sign) = sign(&diff.change) else { return };
        let notes = if diff.annotations.is_empty() {
            String::new()
        } else {
            format!(" ({})", diff.annotations.join(", "))
        };
        let start = self.lines.len();
        self.lines.push(format!("{sign} {}{title}{notes}", "  ".repeat(depth)));
        let was_in_free_block = self.is_in_free_block;
        self.is_in_free_block |= matches!(diff.name.as_str(), "Config" | "Header" | "Meta" | "Env");
        self.fields(depth + 1, diff);
        for object in &diff.objects {
            self.block(depth + 1, &templates::title(object), object);
        }
        self.is_in_free_block = was_in_free_block;
        for group in &diff.groups {
            self.block(depth + 1, &format!("group \"{}\"", group.name), group);
        }
        for task in &diff.tasks {
            self.block(depth + 1, &format!("task \"{}\"", task.name), task);
        }
        if self.lines.len() == start + 1 && title == diff.name && !diff.fields.is_empty() {
            self.lines.pop();
        }
    }

    fn fields(&mut self, depth: usize, block: &Diff) {
        let is_secret_block = is_secret_name(&block.name) && depth > 3;
        let gains_secret_name =
            block.fields.iter().any(|field| field.change == "Added" && is_secret_name(&field.name));
        for (position, field) in block.fields.iter().enumerate() {
            // The title has said it.
            if field.name == "DestPath" && field.change != "Edited" {
                continue;
            }
            let is_users = field.name.contains('[') || self.is_in_free_block;
            let is_free_text = (is_users && field.name != "image")
                || field.name == "Path"
                || FREE_TEXT.iter().any(|end| field.name.ends_with(end));
            let is_replaced = field.change == "Deleted" && (self.has_new_secret || gains_secret_name);
            let context = Context {
                depth,
                is_free_text: is_free_text && !field.name.starts_with("Datacenters"),
                is_secret: is_secret_block || follows_secret_flag(&block.fields, position),
                is_old_secret: is_free_text && (self.has_moved_secret || is_replaced),
                is_duration: !is_users
                    && (block.name == "Wait" || DURATIONS.iter().any(|end| field.name.ends_with(end))),
            };
            self.field(field, context);
        }
    }

    fn field(&mut self, field: &FieldDiff, mut context: Context) {
        let Some(sign) = sign(&field.change) else { return };
        let FieldDiff { name, old, new, .. } = field;
        let only_value = if sign == '+' { new } else { old };
        if sign != '~' && !name.contains('[') && name != "Count" && ZERO_VALUES.contains(&only_value.as_str())
        {
            return;
        }
        // Where a declared secret is now, its predecessor was before.
        context.is_secret |= sign == '~' && secrets::is_in(new);
        let indent = "  ".repeat(context.depth);
        if !context.is_secret && !is_secret_name(name) && (old.contains('\n') || new.contains('\n')) {
            self.lines.push(format!("{sign} {indent}{name}:"));
            return self.changed_lines(&indent, field, context);
        }
        let hides_old = self.hides(old, context) || context.is_old_secret;
        let old = show(name, old, Context { is_secret: context.is_secret || hides_old, ..context });
        let new =
            show(name, new, Context { is_secret: self.hides(new, context) || context.is_secret, ..context });
        let (old, new) = match (words::short_digests(&old), words::short_digests(&new)) {
            short if short.0 != short.1 => short,
            _ => (old, new),
        };
        let line = match sign {
            '+' => format!("+ {indent}{name}: {new}"),
            '-' => format!("- {indent}{name}: {old}"),
            _ => format!("~ {indent}{name}: {old} => {new}"),
        };
        if sign == '~' && line.chars().count() > MAX_COLUMNS {
            // One above the other, where they are easy to compare.
            let gap = " ".repeat(name.chars().count().saturating_sub(1));
            self.lines.extend([format!("~ {indent}{name}: {old}"), format!("~ {indent}{gap}=> {new}")]);
        } else {
            self.lines.push(line);
        }
    }

    fn hides(&mut self, text: &str, context: Context) -> bool {
        let hides =
            context.is_free_text && !["", "true", "false"].contains(&text.trim()) && !(self.may_show)(text);
        self.has_hidden |= hides;
        hides
    }

    fn changed_lines(&mut self, indent: &str, field: &FieldDiff, context: Context) {
        let Some(changed) = lines::changed(&field.old, &field.new) else {
            return self.lines.push(format!("~ {indent}  (too different to compare)"));
        };
        let width = changed.iter().map(|line| line.number.to_string().len()).max().unwrap_or(0);
        for lines::ChangedLine { sign, number, text } in changed.iter().take(MAX_LINES_OF_A_FIELD) {
            let text = if self.hides(text, context) || (*sign == '-' && context.is_old_secret) {
                MASK.to_owned()
            } else {
                mask_inside(text)
            };
            self.lines.push(format!("{sign} {indent}  {number:>width$} | {text}"));
        }
        if changed.is_empty() {
            self.lines.push(format!("~ {indent}  (only line endings differ)"));
        }
        if changed.len() > MAX_LINES_OF_A_FIELD {
            let rest = words::count(changed.len() - MAX_LINES_OF_A_FIELD, "more line");
            self.lines.push(format!("~ {indent}  ({rest})"));
        }
    }
}

fn sign(change: &str) -> Option<char> {
    match change {
        "Added" => Some('+'),
        "Deleted" => Some('-'),
        "None" => None,
        _ => Some('~'),
    }
}

/// As in `["--password", "s3cret"]`. Nomad sorts fields as text, so `args[10]` does not follow `args[9]`.
fn follows_secret_flag(fields: &[FieldDiff], position: usize) -> bool {
    let is_flag =
        |value: &str| value.starts_with('-') && !value.contains(['=', ' ']) && is_secret_name(value);
    let before = list_item(&fields[position]).and_then(|(list, index)| Some((list, index.checked_sub(1)?)));
    let in_list = fields.iter().find(|field| before.is_some() && list_item(field) == before);
    in_list
        .into_iter()
        .chain(fields[..position].last())
        .any(|field| is_flag(&field.old) || is_flag(&field.new))
}

fn show(name: &str, value: &str, context: Context) -> String {
    let is_secret = context.is_secret || (is_secret_name(name) && !is_plain_number(name, value));
    match value.parse() {
        _ if is_secret && !["true", "false"].contains(&value) => MASK.to_owned(),
        Ok(nanoseconds) if context.is_duration => exact_span(nanoseconds),
        _ => format!("{:?}", mask_inside(value)),
    }
}

/// As a jobspec would have it: `1.9s`, `1h30m`, `250ms`.
fn exact_span(nanoseconds: u64) -> String {
    const SECOND: u64 = 1_000_000_000;
    if (1..SECOND).contains(&nanoseconds) {
        return format!("{:?}", std::time::Duration::from_nanos(nanoseconds));
    }
    let minutes = nanoseconds / (60 * SECOND);
    let rest = nanoseconds % (60 * SECOND);
    let mut text = String::new();
    for (count, unit) in [(minutes / 60, 'h'), (minutes % 60, 'm')] {
        if count > 0 {
            text += &format!("{count}{unit}");
        }
    }
    if rest > 0 || text.is_empty() {
        text += &format!("{}s", rest as f64 / SECOND as f64);
    }
    text
}
