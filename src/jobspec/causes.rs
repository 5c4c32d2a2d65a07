//! Naming the cause when a file is not what it was passed as.

use super::problem::Problem;
use super::source::Source;
use super::syntax::{SyntaxError, is_identifier, is_template};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Jobspec,
    VarFile,
    Project,
}

pub const LEVANT_HINT: &str =
    "render it first, with `levant render` or `nomad-pack render`, or use HCL variables";

impl Role {
    fn noun_and_syntaxes(self) -> (&'static str, &'static str) {
        match self {
            Self::Jobspec => ("jobspec", "a jobspec is HCL or JSON"),
            Self::Project => ("project file", "a project file is HCL, as `nomad-gate init` writes it"),
            Self::VarFile => {
                ("var-file", "a var-file is HCL, with lines such as `name = \"value\"`, or a JSON object")
            }
        }
    }
}

pub fn unreadable(source: &Source, error: SyntaxError, role: Role) -> Problem {
    known_cause(source, &error, role).unwrap_or_else(|| {
        let problem = source.syntax_problem(&error);
        let is_hcl_var_file = role == Role::VarFile && !source.looks_like_json();
        if is_hcl_var_file { problem.hint(role.noun_and_syntaxes().1) } else { problem }
    })
}

pub fn known_cause(source: &Source, error: &SyntaxError, role: Role) -> Option<Problem> {
    let (noun, syntaxes) = role.noun_and_syntaxes();
    let line = source.line(source.line_of(error.at));
    let start = source.text.trim_start();
    let here = |message: &str| source.problem(error.at, message);
    Some(if source.text.contains('\0') {
        here(&format!("this is a binary file, not a {noun}")).without_excerpt().hint(syntaxes)
    } else if start.starts_with("version https://git-lfs") {
        here(&format!("this is a Git LFS pointer, not the {noun} itself"))
            .hint("fetch it with `git lfs pull`")
    } else if ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker)) {
        here("this is a marker of an unresolved merge conflict")
    } else if line.starts_with("```") {
        here("this is a Markdown code fence").hint(format!("keep only the {noun} inside it"))
    } else if start.starts_with('<') {
        here(&format!("this is HTML or XML, not a {noun}"))
            .hint("a URL must lead to the raw file, with no sign-in")
    } else if find_levant_action(line).is_some() || line.trim_start().starts_with("[[") {
        here("this is an unrendered Levant or Nomad Pack template (`[[ ]]`)").hint(LEVANT_HINT)
    } else if looks_like_yaml(source) {
        here(&format!("this looks like YAML, not a {noun}")).hint(syntaxes)
    } else if has_jinja_tag(source, error.at) {
        here("this looks like an unrendered Jinja or Go template (`{{ }}`)")
            .hint("render it first, or use HCL variables")
    } else if let Some((kind, label)) = computed_label(source, error.at) {
        here("a block's label cannot hold `${…}` or `%{…}`").hint(label_hint(kind, label))
    } else if let Some(slip) = json_slip(source, error.at) {
        here(slip)
    } else if start.starts_with('[') {
        here(&format!("this is a JSON list or an INI file, not a {noun}")).hint(syntaxes)
    } else if source.slice(error.at..source.text.len()).starts_with('$') {
        here("a `$` outside quotes: this looks like an unrendered envsubst or Terraform template")
            .hint("render it first, or use HCL variables: `count = var.count`")
    } else {
        return None;
    })
}

/// `[[ .name ]]` or `[[ var "name" . ]]`, but not a nested list or a shell's `[[ -f x ]]`.
pub fn find_levant_action(text: &str) -> Option<usize> {
    const WORDS: &str =
        "var if else end range with or template define env fileContents consulKey timeNow meta";
    let is_action = |after: &str| {
        let Some((action, _)) = after.split_once("]]") else { return false };
        let first = action.trim_start_matches(['-', ' ', '(']).split(' ').next().unwrap_or_default();
        first.strip_prefix('.').is_some_and(|path| path.starts_with(char::is_alphabetic))
            || first.starts_with("consulKey")
            || WORDS.split(' ').any(|word| word == first)
    };
    let mut openers = text.match_indices("[[").zip(text.split("[[").skip(1));
    openers.find(|(_, after)| is_action(after)).map(|((at, _), _)| at)
}

/// The kind of block and the rest of its line, if a quoted label with a template sequence starts at `at`.
fn computed_label(source: &Source, at: usize) -> Option<(&str, &str)> {
    let kind = source.slice(0..at).rsplit(['\n', '{']).next()?.trim();
    let label = source.slice(at..source.text.len()).strip_prefix('"')?.lines().next()?;
    let unescaped = label.split('"').next()?.replace("$${", "").replace("%%{", "");
    // Without a `{`, it is more likely an argument that lacks its `=`.
    let opens_block = label.split('"').skip(1).any(|after| after.trim_start().starts_with('{'));
    (is_identifier(kind) && is_template(&unescaped) && opens_block).then_some((kind, label))
}

fn label_hint(kind: &str, label: &str) -> String {
    let advice = match kind {
        "job" => "keep a plain label, as in `job \"web\"`, and set `id = \"web-${var.pr}\"` and \
            `name = \"web-${var.pr}\"` in the job block"
            .to_owned(),
        "variable" | "dynamic" => "write the label as plain text".to_owned(),
        _ => format!("keep a plain label, or write a `dynamic \"{kind}\"` block and set its `labels`"),
    };
    if label.contains("var.") || label.contains("local.") {
        advice
    } else {
        format!("if this is an envsubst or Terraform template, render it first; otherwise {advice}")
    }
}

fn json_slip(source: &Source, at: usize) -> Option<&'static str> {
    let before = source.slice(0..at).trim();
    let after = source.slice(at..source.text.len());
    let is_comment = |text: &str| text.trim_start().starts_with(['/', '#']);
    if !source.looks_like_json() {
        let follows_comments = after.starts_with('{') && !before.is_empty() && before.lines().all(is_comment);
        follows_comments.then_some("this is JSON after a comment, and JSON cannot hold comments")
    } else if is_comment(after) {
        Some("JSON cannot hold comments")
    } else {
        (before.ends_with(',') && after.starts_with(['}', ']']))
            .then_some("JSON allows no comma after the last item")
    }
}

fn has_jinja_tag(source: &Source, at: usize) -> bool {
    let mut unquoted = source.line(source.line_of(at)).split('"').step_by(2);
    unquoted.any(|text| text.contains("{{") || text.contains("{%"))
}

fn looks_like_yaml(source: &Source) -> bool {
    let mut lines =
        source.text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.next().is_some_and(|first| {
        let is_key = first.split_once(':').is_some_and(|(key, _)| is_identifier(key.trim_matches('"')));
        is_key || first.starts_with("---") || first.starts_with("- ") || first.starts_with("%YAML")
    })
}
