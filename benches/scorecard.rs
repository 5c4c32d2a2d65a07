//! Plays the end-to-end situations to nomad-gate and to the `nomad` CLI on one real cluster, and
//! prints who was right. `scripts/test-containers --scorecard [PART_OF_A_NAME]`

use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use test_support::situations::{self, Situation};
use test_support::{Running, Scene, nomad_binary};

/// Past the jobs' progress deadline and the default `--placement-timeout`, so that each tool gets every verdict it is going to.
const HANG: Duration = Duration::from_secs(330);
/// The CLI spends most of its time waiting for deadlines.
const AT_ONCE: usize = 14;

struct Score {
    /// `None` if it hung.
    code: Option<i32>,
    names_cause: bool,
}

impl Score {
    fn of(situation: &Situation, start: impl Fn(&Scene, &str) -> Running) -> Self {
        situation.stage(|scene, jobspec| {
            let (mut running, started) = (start(scene, jobspec), Instant::now());
            (situation.meanwhile)(scene);
            while !running.has_ended() && started.elapsed() < HANG {
                std::thread::sleep(Duration::from_millis(100));
            }
            let output = if running.has_ended() { running.finish() } else { running.kill() };
            Self { code: output.code, names_cause: situation.is_explained_by(&output) }
        })
    }

    /// Only pass or fail is scored, since the CLI has no code for each outcome.
    fn is_right(&self, truth: i32) -> bool {
        self.code.is_some_and(|code| (code == 0) == (truth == 0))
    }

    fn cells(&self, truth: i32) -> String {
        let verdict = match self.code {
            None => "**hang**".to_owned(),
            Some(code) if self.is_right(truth) => format!("exit {code}"),
            Some(0) => "**false green**".to_owned(),
            Some(code) => format!("**false red** (exit {code})"),
        };
        let cause = match (truth, self.names_cause) {
            (0, _) => "",
            (_, true) => "yes",
            (_, false) => "no",
        };
        format!("{verdict} | {cause}")
    }
}

fn main() -> ExitCode {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let queue = Mutex::new(situations::all().filter(|(name, _)| name.contains(&filter)).enumerate());
    let rows = Mutex::new(Vec::new());
    let play = || {
        while let Some((position, (name, situation))) =
            std::iter::from_fn(|| queue.lock().unwrap().next()).next()
        {
            let ours = Score::of(situation, |scene, jobspec| scene.gate(&["run", jobspec]).spawn());
            let theirs = Score::of(situation, |scene, jobspec| {
                Running::start(scene.cluster.cli().args(["job", "run", jobspec]), Vec::new())
            });
            rows.lock().unwrap().push((position, name.replace('_', " "), situation.truth, [ours, theirs]));
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(play);
        }
    });
    let mut rows = rows.into_inner().unwrap();
    rows.sort_by_key(|(position, ..)| *position);

    let version =
        std::process::Command::new(nomad_binary()).arg("version").env_clear().output().unwrap().stdout;
    let version = String::from_utf8(version).unwrap().split_whitespace().nth(1).unwrap().to_owned();
    println!(
        "| Situation | Truth | nomad-gate | Cause | nomad {version} | Cause |\n| --- | --- | --- | --- | --- | --- |"
    );
    for (_, name, truth, [ours, theirs]) in &rows {
        let outcome = ["pass", "failed", "unplaced", "timed out", "superseded", "refused"][*truth as usize];
        println!("| {name} | {outcome} | {} | {} |", ours.cells(*truth), theirs.cells(*truth));
    }

    println!(
        "\n| Nomad | Tool | Right | False green | False red | Hang | Cause named |\n| --- | --- | --- | --- | --- | --- | --- |"
    );
    for (tool, name) in ["nomad-gate", "nomad job run"].into_iter().enumerate() {
        let count = |holds: fn(&Score, i32) -> bool| {
            rows.iter().filter(|(_, _, truth, scores)| holds(&scores[tool], *truth)).count()
        };
        println!(
            "| {version} | `{name}` | {} of {} | {} | {} | {} | {} of {} |",
            count(Score::is_right),
            rows.len(),
            count(|score, truth| score.code == Some(0) && truth != 0),
            count(|score, truth| score.code.is_some_and(|code| code != 0) && truth == 0),
            count(|score, _| score.code.is_none()),
            count(|score, truth| score.names_cause && truth != 0),
            count(|_, truth| truth != 0),
        );
    }
    let is_flawless = rows
        .iter()
        .all(|(_, _, truth, [ours, _])| ours.code == Some(*truth) && (*truth == 0 || ours.names_cause));
    if is_flawless && !rows.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
