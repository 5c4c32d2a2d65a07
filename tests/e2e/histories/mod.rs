//! Seeded random histories on three real nodes, with an oracle that has to agree with every run.
//! CONTRIBUTING.md says how to play more of them.
//!
//! A new command is a `Command` in `history.rs`, a choice in `generate.rs`, its arguments in `play.rs`, and
//! what makes its exit code true in `oracle/`.

mod faults;
mod generate;
mod history;
mod jobspec;
mod observe;
mod oracle;
mod play;
mod record;

use std::panic::{self, AssertUnwindSafe};
use std::sync::{LazyLock, Mutex};
use std::time::Instant;

use self::history::NODES;
use self::oracle::Disagreement;
use crate::support::Cluster;

/// Short ones, each for a different way to be wrong.
const FIXED_SEEDS: &[u64] = &[
    21,  // Three jobs in one release, and one that crashes with no deployment.
    39,  // Checks that cannot be read, and a scaling, in a soak.
    47,  // A cancelled sysbatch job, and a failure that Nomad collects in mid-run.
    61,  // A system job's canary, killed in its soak and retried while a node dies.
    79,  // A cancelled release of two jobs, whose retry takes both back.
    86,  // A crash in a second group, after the version before has broken.
    114, // A system job whose poststart task fails.
];

#[test]
fn the_oracle_agrees_with_every_run() {
    let seeds = seeds();
    let queue = Mutex::new(seeds.iter().copied());
    let next = || queue.lock().unwrap().next();
    let shared: LazyLock<Cluster> = LazyLock::new(|| Cluster::with_clients(NODES.len() as u16));
    let failures = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for _ in 0..setting("HISTORY_CONCURRENCY").unwrap_or(8).max(1) {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    if let Err(line) = try_seed(seed, &shared) {
                        failures.lock().unwrap().push(line);
                    }
                }
            });
        }
    });
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{} of {} histories:\n{}", failures.len(), seeds.len(), failures.join("\n"));
}

fn seeds() -> Vec<u64> {
    let first = setting("HISTORY_SEED");
    let count = setting("HISTORY_COUNT");
    if first.is_none() && count.is_none() {
        return FIXED_SEEDS.to_vec();
    }
    assert_ne!(count, Some(0), "HISTORY_COUNT=0 would test nothing");
    (first.unwrap_or(1)..).take(count.unwrap_or(1) as usize).collect()
}

fn setting(name: &str) -> Option<u64> {
    let value = std::env::var(name).ok()?;
    Some(value.parse().unwrap_or_else(|_| panic!("{name}={value} is not a number")))
}

/// Prints how it went. The error is one line, for the end.
fn try_seed(seed: u64, shared: &LazyLock<Cluster>) -> Result<(), String> {
    let history = generate::history(seed);
    let started = Instant::now();
    let mut transcript = String::new();
    let played = panic::catch_unwind(AssertUnwindSafe(|| {
        let own = history.needs_own_cluster().then(|| Cluster::with_clients(NODES.len() as u16));
        play::play(&history, own.as_ref().unwrap_or_else(|| shared), &mut transcript)
    }));
    let line = match played {
        Ok(Ok(())) => {
            println!("seed {seed}: agreed, after {:.0?}", started.elapsed());
            return Ok(());
        }
        Ok(Err(Disagreement { kind, what })) => format!("seed {seed}: {kind}: {what}"),
        Err(panic) => {
            let message = panic.downcast_ref::<String>().and_then(|message| message.lines().next());
            format!("seed {seed}: the test panicked: {}", message.unwrap_or_default())
        }
    };
    println!("======== {line}\n{history}{transcript}======== HISTORY_SEED={seed} plays it again");
    Err(line)
}
