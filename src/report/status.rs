//! The tables of `status`. The console and the summary show the same.

use super::run::Run;
use crate::result::{JobStatus, PastRelease};
use crate::text::{Line, defuse};
use crate::words;

pub struct Table {
    pub title: Option<String>,
    /// The first has the headings.
    pub rows: Vec<Vec<String>>,
}

/// One of all the jobs, and then one of each job's history if that was asked for.
pub fn tables(run: &Run) -> Vec<Table> {
    let jobs: Vec<_> =
        run.sections.iter().filter_map(|section| Some((section, section.job?.status.as_deref()?))).collect();
    let mut namespaces = jobs.iter().map(|(section, _)| section.job.map(|job| &job.namespace));
    let has_namespaces = namespaces.next().is_some_and(|first| namespaces.any(|other| other != first));
    let name = |section: &super::run::Section| match section
        .job
        .and_then(|job| job.namespace.as_ref())
        .filter(|_| has_namespaces)
    {
        Some(namespace) => format!("{}/{}", Line::from(namespace), section.name),
        None => section.name.to_string(),
    };
    let headings = ["Job", "Version", "Health", "Images", "Commit", "Who", "When", "Notes"];
    let all = table(None, &headings, jobs.iter().map(|(section, status)| job_row(name(section), status)));
    let histories = jobs.iter().filter_map(|(section, status)| {
        let headings =
            ["Release", "Command", "Version", "Ended as", "Commit", "Who", "When", "Nomad keeps it"];
        Some(table(
            Some(format!("Releases of {}", name(section))),
            &headings,
            status.history.as_ref()?.iter().map(release_row),
        ))
    });
    [all].into_iter().chain(histories).filter(|_| !jobs.is_empty()).collect()
}

/// A column that no row fills is left out.
fn table(title: Option<String>, headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Table {
    let rows: Vec<Vec<String>> = rows.collect();
    let is_used = |column: usize| column == 0 || rows.iter().any(|row| !row[column].is_empty());
    let used = |row: Vec<String>| {
        row.into_iter().enumerate().filter(|(column, _)| is_used(*column)).map(|(_, cell)| cell).collect()
    };
    let headings = headings.iter().map(|&heading| heading.to_owned()).collect();
    Table { title, rows: [headings].into_iter().chain(rows.iter().cloned()).map(used).collect() }
}

fn job_row(name: String, status: &JobStatus) -> Vec<String> {
    // The tag says more than the registry and the digest do, and the result file has them whole.
    let short = |image: &Line| {
        let name = words::short_image(image.as_str());
        match name.split_once('@') {
            Some((tagged, _)) if tagged.contains(':') => tagged.to_owned(),
            _ => name.replace("@sha256:", "@"),
        }
    };
    let [who, when] = status.release.as_ref().map(who_and_when).unwrap_or_default();
    let notes: Vec<&str> = status.notes.iter().map(Line::as_str).collect();
    let images = words::some_of(status.images.iter().map(short), 3);
    vec![
        name,
        version(status.version),
        status.health.to_string(),
        images,
        commit(status.commit.as_ref()),
        who,
        when,
        notes.join("; "),
    ]
}

fn release_row(release: &PastRelease) -> Vec<String> {
    let [who, when] = who_and_when(release);
    let versions =
        release.replaced.map(|old| format!("v{old} → ")).unwrap_or_default() + &version(release.version);
    let can_go_back = if release.can_go_back { "yes" } else { "no" }.to_owned();
    let id = Line::from(&release.origin.release).to_string();
    vec![
        id,
        release.command.into(),
        versions,
        match release.state {
            "rolled_back" if release.has_failed => "failed, rolled back".into(),
            state => state.replace('_', " "),
        },
        commit(release.origin.commit.as_ref()),
        who,
        when,
        can_go_back,
    ]
}

fn version(number: Option<u64>) -> String {
    number.map(|number| format!("v{number}")).unwrap_or_default()
}

fn commit(commit: Option<&Line>) -> String {
    commit.map(|commit| words::short_commit(commit.as_str()).to_owned()).unwrap_or_default()
}

fn who_and_when(release: &PastRelease) -> [String; 2] {
    let minute = release.when.as_str().get(..16).unwrap_or_default().replace('T', " ");
    [release.origin.actor.as_ref().map(Line::to_string).unwrap_or_default(), minute + " UTC"]
}

pub fn plain(tables: &[Table]) -> String {
    let of_table = |Table { title, rows }: &Table| {
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let line = |row: &Vec<String>| {
            let cells: String =
                row.iter().enumerate().map(|(column, cell)| format!("{cell:<0$}  ", width(column))).collect();
            defuse(cells.trim_end().to_owned()) + "\n"
        };
        title.iter().map(|title| format!("\n{title}\n")).chain(rows.iter().map(line)).collect::<String>()
    };
    tables.iter().map(of_table).collect()
}
