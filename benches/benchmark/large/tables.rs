//! The figures of the large runs, against their targets.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::story::Story;
use super::trial::{Deploy, Trial, most_within};
use crate::table::{Table, bytes, largest, median, met, seconds};

const MOST_CPU_GROWTH: f64 = 12.0;
const MOST_BYTES: f64 = 64e6;
const MOST_READS_A_SECOND: usize = 4;
/// From this size on, a reply must be read less often than that.
const LARGE_REPLY_BYTES: usize = 1_000_000;
const MOST_REQUESTS_A_MINUTE: usize = 10;
const MINUTE: Duration = Duration::from_secs(60);
/// The reads that a run ends with, once its time has run out, are not part of its wait.
const LAST_LOOK: Duration = Duration::from_secs(3);
const SCREEN_LINES: usize = 60;
const SCREEN_BYTES: usize = SCREEN_LINES * 120;
const GITHUB_ANNOTATIONS_OF_A_TYPE: usize = 10;
const GITHUB_ANNOTATION_CHARACTERS: usize = 4096;

/// The runs of one case at one size.
pub struct Row<T> {
    pub case: &'static str,
    pub size: usize,
    pub runs: Vec<T>,
}

impl<T> Row<T> {
    fn median(&self, measure: impl Fn(&T) -> f64) -> f64 {
        median(self.runs.iter().map(measure))
    }

    fn most(&self, measure: impl Fn(&T) -> usize) -> usize {
        self.runs.iter().map(measure).max().unwrap()
    }
}

/// The cells that deploys and prunes share, and whether they meet their targets.
fn cost<T>(row: &Row<T>, all: &[Row<T>], trial: fn(&T) -> &Trial) -> (Vec<String>, bool) {
    let cpu = |row: &Row<T>| row.median(|run| trial(run).cpu());
    let tenth = all.iter().find(|other| other.case == row.case && other.size * 10 == row.size);
    let growth = tenth.map(|tenth| cpu(row) / cpu(tenth));
    let peak = largest(row.runs.iter().map(|run| trial(run).peak_bytes()));
    let shown = growth.map(|growth| format!("{growth:.1}×")).unwrap_or_default();
    let cells = vec![row.case.into(), row.size.to_string(), seconds(cpu(row)), shown, bytes(peak)];
    (cells, growth.is_none_or(|growth| growth <= MOST_CPU_GROWTH) && peak <= MOST_BYTES)
}

fn cost_table(title: &str, things: &str, more: &[&str]) -> Table {
    let growth = format!("CPU growth (at most {MOST_CPU_GROWTH}×)");
    let memory = format!("Peak memory (at most {} MB)", MOST_BYTES / 1e6);
    Table::new(title, &[&["Case", things, "CPU", &growth, &memory], more, &["Result"]].concat())
}

pub fn busy(rows: &[Row<Deploy>]) {
    let title = format!("Replayed jobs that change fast (runs of each: {}):", rows[0].runs.len());
    let reads = format!("Most reads of an endpoint in a second (at most {MOST_READS_A_SECOND})");
    let more =
        [&reads, "Allocation list", "Most reads of it in a second (fewer from 1 MB)", "Reads of it in all"];
    let mut table = cost_table(&title, "Allocations", &more);
    for row in rows {
        let (mut cells, is_cheap) = cost(row, rows, |run| &run.trial);
        let any = row.most(|run| run.trial.traffic.most_reads_a_second(""));
        let list = row.most(|run| run.trial.traffic.most_reads_a_second("/allocations"));
        let list_bytes = row.most(|run| run.allocation_list_bytes);
        let in_all = row.most(|run| run.trial.traffic.allocation_list_reads());
        let is_gentle =
            any <= MOST_READS_A_SECOND && (list_bytes < LARGE_REPLY_BYTES || list < MOST_READS_A_SECOND);
        cells.extend([any.to_string(), bytes(list_bytes as f64), list.to_string(), in_all.to_string()]);
        cells.push(met(is_cheap && is_gentle));
        table.row(&cells);
    }
    table.print();
}

pub fn quiet(rows: &[Row<Deploy>]) {
    let [average, busiest] = ["Requests a minute", "In the busiest minute"]
        .map(|measure| format!("{measure} (at most {MOST_REQUESTS_A_MINUTE})"));
    let columns = ["Case", "Allocations", "CPU of the whole run", &average, &busiest, "Result"];
    let mut table = Table::new("Replayed jobs in which nothing changes any more:", &columns);
    for row in rows {
        let Deploy { trial, quiet, .. } = &row.runs[0];
        let Range { start, end } = quiet.clone().expect("it read the last change");
        let end = end - LAST_LOOK;
        let arrivals: Vec<Instant> = trial.traffic.arrivals().filter(|at| start < *at && *at < end).collect();
        let average = arrivals.len() as f64 / (end - start).div_duration_f64(MINUTE);
        let busiest = most_within(MINUTE, &arrivals);
        let is_met = average <= MOST_REQUESTS_A_MINUTE as f64 && busiest <= MOST_REQUESTS_A_MINUTE;
        let (size, cpu) = (row.size.to_string(), seconds(trial.cpu()));
        table.row(&[row.case.into(), size, cpu, format!("{average:.1}"), busiest.to_string(), met(is_met)]);
    }
    table.print();
}

pub fn prunes(rows: &[Row<Trial>]) {
    let title =
        format!("`prune` over replayed nodes that have all left (runs of each: {}):", rows[0].runs.len());
    let mut table = cost_table(&title, "Nodes", &["Requests", "Start to exit"]);
    for row in rows {
        let (mut cells, is_cheap) = cost(row, rows, |trial| trial);
        let requests = row.most(|trial| trial.traffic.arrivals().count());
        let took = row.median(|trial| trial.run.usage.took.as_secs_f64());
        cells.extend([requests.to_string(), seconds(took), met(is_cheap)]);
        table.row(&cells);
    }
    table.print();
}

pub fn output(deploys: &[&Row<Deploy>], prunes: &[Row<Trial>]) {
    let title = format!(
        "The largest output of those runs. Each has one cause at most, so each output must fit a screen \
         ({SCREEN_LINES} lines of console, or {}), and annotations GitHub's limits. The result of `prune` \
         is exempt, because it lists every node:",
        bytes(SCREEN_BYTES as f64)
    );
    let columns =
        ["Case", "Size", "Console", "`--junit`", "`--summary`", "`--result`", "Annotations", "Result"];
    let mut table = Table::new(&title, &columns);
    for row in deploys {
        table.row(&output_cells(row, |run| &run.trial, SCREEN_BYTES));
    }
    for row in prunes {
        table.row(&output_cells(row, |trial| trial, usize::MAX));
    }
    table.print();
}

fn output_cells<T>(row: &Row<T>, trial: fn(&T) -> &Trial, result_limit: usize) -> Vec<String> {
    let most = |measure: fn(&Trial) -> usize| row.most(|run| measure(trial(run)));
    let lines = most(|trial| trial.run.stderr.text().lines().count());
    let sizes = [
        (most(|trial| trial.run.stderr.bytes.len()), SCREEN_BYTES),
        (most(|trial| trial.junit.len()), SCREEN_BYTES),
        (most(|trial| trial.summary.len()), SCREEN_BYTES),
        (most(|trial| trial.result.len()), result_limit),
        (most(|trial| trial.run.stdout.bytes.len()), SCREEN_BYTES),
    ];
    let is_met = lines <= SCREEN_LINES
        && sizes.iter().all(|(size, limit)| size <= limit)
        && row.runs.iter().all(|run| github_shows_all(&trial(run).run.stdout.text()));
    let [console, junit, summary, result, annotations] = sizes.map(|(size, _)| bytes(size as f64));
    let console = format!("{lines} lines, {console}");
    vec![row.case.into(), row.size.to_string(), console, junit, summary, result, annotations, met(is_met)]
}

fn github_shows_all(annotations: &str) -> bool {
    let of_type = |name: &str| annotations.lines().filter(|line| line.starts_with(name)).count();
    ["::error", "::warning", "::notice"].into_iter().all(|name| of_type(name) <= GITHUB_ANNOTATIONS_OF_A_TYPE)
        && annotations.lines().all(|line| line.chars().count() <= GITHUB_ANNOTATION_CHARACTERS)
}

/// Each story's real run, and its replay at the same size.
pub fn honesty(size: usize, pairs: &[(Story, Deploy, Deploy)]) {
    let columns = [
        "Case",
        "Server",
        "Exit",
        "Start to exit",
        "CPU",
        "Peak memory",
        "Allocation list",
        "Reads of it",
        "All requests",
        "Most reads of an endpoint in a second",
        "Console",
    ];
    let mut table = Table::new(&format!("A real job of {size} allocations, and its replay:"), &columns);
    for (story, real, replayed) in pairs {
        for (server, Deploy { trial, allocation_list_bytes, .. }) in [("real", real), ("replay", replayed)] {
            table.row(&[
                story.name().into(),
                server.into(),
                trial.run.usage.code.unwrap().to_string(),
                seconds(trial.run.usage.took.as_secs_f64()),
                seconds(trial.cpu()),
                bytes(trial.peak_bytes()),
                bytes(*allocation_list_bytes as f64),
                trial.traffic.allocation_list_reads().to_string(),
                trial.traffic.arrivals().count().to_string(),
                trial.traffic.most_reads_a_second("").to_string(),
                bytes(trial.run.stderr.bytes.len() as f64),
            ]);
        }
    }
    table.print();
}
