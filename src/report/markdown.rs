//! The step summary, which also serves as a pull request comment.

use super::rows;
use super::run::{Run, Section, TimelineEntry};
use crate::model::{Finding, Outcome, Severity};
use crate::text::Line;
use crate::words;

/// GitHub drops a step summary over 1 MiB whole, and refuses a comment over 65,536 characters.
const MAX_BYTES: usize = 60_000;
const MAX_FENCE_BYTES: usize = 20_000;
const MAX_OPEN_DIFF_LINES: usize = 30;
const MAX_GROUPS: usize = 50;

pub fn render(run: &Run) -> String {
    let mut sections: Vec<&Section> = run.sections.iter().collect();
    sections.sort_by_key(|section| section.outcome().is_none_or(Outcome::is_pass));
    let mut blocks: Vec<String> = sections.into_iter().flat_map(|section| blocks(run, section)).collect();
    blocks.extend(timeline(run));
    let mut text = String::new();
    let mut is_cut = false;
    for block in blocks {
        if text.len() + block.len() > MAX_BYTES {
            is_cut = true;
        } else {
            text += &block;
            text += "\n";
        }
    }
    if is_cut { text + "_Some of this is left out for size; the log has it all._\n" } else { text }
}

fn blocks(run: &Run, section: &Section) -> Vec<String> {
    let mark = match section.outcome() {
        Some(Outcome::Passed) => "✅",
        Some(outcome) if !outcome.is_pass() => "❌",
        Some(_) => "⏸️",
        None => "⏭️",
    };
    let outcome = section.outcome_name().replace('_', " ");
    let after = if section.took.as_secs() == 0 {
        String::new()
    } else {
        format!(" after {}", words::span(section.took))
    };
    let mut blocks = vec![
        format!("### {mark} {}: {outcome}{after}\n", escape(section.title.as_str())),
        format!("**{}**\n", escape(section.message().trim())),
    ];
    let why = section
        .cause()
        .filter(|cause| cause.message != section.reason)
        .map(|_| ("why", section.reason.to_string()));
    let rows = why.into_iter().chain(rows::aftermath(section));
    let mut facts: String = rows.map(|(label, text)| item(label, &text)).collect();
    facts.extend(run.link(section).map(|url| format!("- {}\n", link("Open in Nomad", &url))));
    blocks.extend((!facts.is_empty()).then_some(facts));
    if !section.groups.is_empty() {
        let groups = section.groups.iter().take(MAX_GROUPS);
        let rows = groups.map(|group| {
            format!(
                "| {} | {} | {} |\n",
                escape(Line::from(&group.group).as_str()),
                group.healthy,
                group.desired
            )
        });
        let is_batch =
            section.job.iter().flat_map(|job| &job.kind).any(|kind| kind.as_str().ends_with("batch"));
        let header = format!(
            "| Group | {} | Desired |\n| --- | ---: | ---: |\n",
            if is_batch { "Completed" } else { "Healthy" }
        );
        blocks.push(rows.fold(header, |table, row| table + &row));
    }
    if !section.details.is_empty() {
        blocks.push(details(run, &section.details));
    }
    blocks.extend(section.findings.iter().flat_map(|found| finding(run, found, &section.message())));
    blocks
}

fn details(run: &Run, lines: &[Line]) -> String {
    if run.result.command != "plan" {
        return fence("text", lines, false);
    }
    // GitHub colours a changed line only if it starts with `!`.
    let changed = |line: &Line| {
        line.as_str().strip_prefix('~').map_or_else(|| line.clone(), |rest| format!("!{rest}").into())
    };
    let diff = fence("diff", &lines.iter().map(changed).collect::<Vec<_>>(), false);
    let open = if lines.len() <= MAX_OPEN_DIFF_LINES { " open" } else { "" };
    format!("<details{open}><summary>Diff</summary>\n\n{diff}\n</details>\n")
}

fn item(label: &str, text: &str) -> String {
    // A code span cannot be escaped, so text that could end one is shown as prose.
    let is_code = ["at", "more", "next"].contains(&label) && !text.contains(['`', '<']);
    format!("- **{}:** {}\n", capital(label), if is_code { format!("`{text}`") } else { escape(text) })
}

fn finding(run: &Run, finding: &Finding, already_said: &str) -> Vec<String> {
    let headline = Some(finding.headline()).filter(|headline| headline != already_said);
    let headline = headline.map(|headline| format!(": {}", escape(&headline))).unwrap_or_default();
    let mut head =
        format!("#### {} `{}`{headline}\n\n", capital(finding.severity.name()), finding.code.name());
    head.extend(rows::place(finding).map(|(label, text)| item(label, &text)));
    if let (Some(allocation), Some(node)) = (&finding.allocation, &finding.node) {
        let id = escape(words::short(allocation.as_str()));
        let id = run.allocation_link(allocation).map_or_else(|| id.clone(), |url| link(&id, &url));
        head += &format!("- **Allocation:** {id} on {}\n", escape(node.as_str()));
    }
    for (label, text) in [("hint", &finding.hint), ("more", &finding.more)] {
        head.extend(text.iter().map(|text| item(label, text.as_str())));
    }
    let excerpts = finding.evidence.iter().map(|excerpt| {
        let open =
            if finding.severity == Severity::Error && excerpt.source != "events" { " open" } else { "" };
        format!(
            "<details{open}><summary>{}</summary>\n\n{}\n</details>\n",
            excerpt.source,
            fence("text", &excerpt.lines, true)
        )
    });
    [head].into_iter().chain(excerpts).collect()
}

fn timeline(run: &Run) -> Option<String> {
    let rows = run.timeline.iter().map(|TimelineEntry { after, title, text }| {
        format!("| {} | {} | {} |\n", words::span(*after), escape(title.as_str()), escape(text.as_str()))
    });
    let rows: String = rows.collect();
    let header = "| After | What | Event |\n| ---: | --- | --- |";
    (!rows.is_empty())
        .then(|| format!("<details><summary>Timeline</summary>\n\n{header}\n{rows}\n</details>\n"))
}

/// A fence longer than any run of backticks inside it. Too long a text loses its start or its end.
fn fence(language: &str, lines: &[Line], keep_end: bool) -> String {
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

fn escape(text: &str) -> String {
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

fn link(text: &str, url: &str) -> String {
    let url = url
        .replace(' ', "%20")
        .replace('(', "%28")
        .replace(')', "%29")
        .replace('<', "%3C")
        .replace('>', "%3E");
    format!("[{text}]({url})")
}

fn capital(label: &str) -> String {
    let (first, rest) = label.split_at(label.len().min(1));
    first.to_uppercase() + rest
}
