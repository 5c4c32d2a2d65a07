//! A run of several jobs as one line and one table. The console and the summary show the same.

use super::run::{Run, Section};
use crate::result::{Basis, GroupCount, JobFacts, Outcome, State};
use crate::text::Line;
use crate::words;

/// The result file has them all.
const MAX_ROWS: usize = 100;
const MAX_PLACES: usize = 3;
const SHIP_THE_PLAN: &str = "to ship exactly this, give `deploy --plan` the file that `plan --result` writes";

pub struct Overview<'a> {
    /// Of the cells, which follow the job and its state.
    pub columns: &'static [&'static str],
    pub rows: Vec<OverviewRow<'a>>,
    pub left_out: usize,
    /// What to do with the whole run.
    pub next: Option<&'static str>,
}

pub struct OverviewRow<'a> {
    pub section: &'a Section<'a>,
    pub job: String,
    pub cells: Vec<String>,
}

/// `None` for a run of one job, or of none.
pub fn of<'a>(run: &'a Run) -> Option<Overview<'a>> {
    let mut jobs: Vec<(&Section, &JobFacts)> =
        run.sections.iter().filter_map(|section| Some((section, section.job?))).collect();
    if jobs.len() < 2 || run.is_status() {
        return None;
    }
    let left_out = jobs.len().saturating_sub(MAX_ROWS);
    if left_out > 0 {
        jobs.sort_by_key(|(section, _)| section.state());
        jobs.truncate(MAX_ROWS);
    }
    let is_plan = run.is_plan();
    let facts = || run.result.jobs.iter().map(|one| &one.job);
    let has_namespaces = distinct(facts().map(|job| &job.namespace)).len() > 1;
    let has_regions = distinct(facts().map(|job| &job.region)).len() > 1;
    let mut rows = Vec::new();
    for (section, job) in jobs {
        let mut name = section.name.to_string();
        if has_namespaces && let Some(namespace) = &job.namespace {
            name = format!("{}/{name}", Line::from(namespace));
        }
        if has_regions && let Some(region) = &job.region {
            name = format!("{name} ({})", Line::from(region));
        }
        let cells = if is_plan {
            vec![versions(job), planned(section)]
        } else {
            vec![versions(job), now(section, job), rests_on(job).to_owned()]
        };
        rows.push(OverviewRow { section, job: name, cells });
    }
    let columns: &[&str] =
        if is_plan { &["Version", "Allocations"] } else { &["Version", "Now", "Rests on"] };
    let can_be_shipped = is_plan && run.result.outcome().is_pass() && run.result.has_changed();
    Some(Overview { columns, rows, left_out, next: can_be_shipped.then_some(SHIP_THE_PLAN) })
}

/// `1 changed, 6 unchanged`. "Passed: 2 passed" would say one thing twice.
pub fn tally(run: &Run) -> String {
    if run.sections.iter().all(|section| section.state() == State::Passed) {
        return words::count(run.result.jobs.len(), "job");
    }
    run.result.summary()
}

/// ` in namespace prod, region eu`, or nothing if no job got as far as having one.
pub fn place<'a>(jobs: impl Iterator<Item = &'a JobFacts> + Clone) -> String {
    let namespaces = distinct(jobs.clone().map(|job| &job.namespace));
    let regions = distinct(jobs.map(|job| &job.region));
    let mut parts = Vec::new();
    for (noun, names) in [("namespace", namespaces), ("region", regions)] {
        if !names.is_empty() {
            let plural = if names.len() > 1 { "s" } else { "" };
            parts.push(format!("{noun}{plural} {}", words::some_of(names, MAX_PLACES)));
        }
    }
    if parts.is_empty() { String::new() } else { format!(" in {}", parts.join(", ")) }
}

fn distinct<'a>(names: impl Iterator<Item = &'a Option<String>>) -> Vec<String> {
    let mut names: Vec<String> = names.flatten().map(|name| Line::from(name).to_string()).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// `v6 → v7 → v8 (copy of v6)`.
fn versions(job: &JobFacts) -> String {
    let Some(version) = job.version else { return String::new() };
    let mut text = match job.previous_version {
        Some(previous) => format!("v{previous} → v{version}"),
        None if job.changed && !job.is_planned() && version == 0 => "new → v0".to_owned(),
        None => format!("v{version}"),
    };
    if let Some(rollback) = &job.rollback
        && let Some(version) = rollback.as_version
    {
        text += &format!(" → v{version} (copy of v{})", rollback.to_version);
    }
    text
}

fn planned(section: &Section) -> String {
    match section.state() {
        State::ToCreate | State::ToChange => section.plan_finding().1.to_owned(),
        _ => String::new(),
    }
}

fn now(section: &Section, job: &JobFacts) -> String {
    let counts = section.live_counts();
    if counts.iter().all(|count| count.desired == 0) {
        let is_explained = section.outcome() == Some(Outcome::Passed) && job.rollback.is_none();
        // A periodic job's reason goes on for a whole line.
        let reason = section.reason.as_str();
        let brief = reason
            .rsplit_once(", ")
            .filter(|_| job.basis == Some(Basis::Registered))
            .map_or(reason, |(_, last)| last);
        return if is_explained { brief.to_owned() } else { String::new() };
    }
    let what = match job.live_basis() {
        _ if job.is_batch() => "completed",
        _ if section.counts_canaries() => "canaries healthy",
        Some(Basis::Running | Basis::RunningUnread) => "running",
        _ => "healthy",
    };
    let mut text = format!("{} {what}", GroupCount::total(counts));
    let is_reverted = job.rollback.as_ref().is_some_and(|rollback| rollback.as_version.is_some());
    if let Some(old) = job.old_version.as_ref().filter(|old| old.running > 0 && !is_reverted) {
        text += &format!(", {} still on the old version", old.running);
    }
    // These endings say that the counts are no longer the cluster's.
    let ending = job.rollback.as_ref().map_or(section.outcome(), |rollback| rollback.summary.outcome());
    if matches!(
        ending,
        Some(Outcome::Skipped | Outcome::Superseded | Outcome::Unknown | Outcome::Interrupted(_))
    ) {
        text += " when last seen";
    }
    text
}

fn rests_on(job: &JobFacts) -> &'static str {
    match job.live_basis() {
        Some(Basis::Checks) => "health checks",
        Some(Basis::RunningUnread) => "running, checks not read",
        Some(Basis::Running) => "running, no health check",
        Some(Basis::Completed) => "exit codes",
        Some(Basis::Registered) => "registration only",
        None => "",
    }
}
