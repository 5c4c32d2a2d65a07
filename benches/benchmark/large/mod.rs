//! Jobs and clusters larger than one machine can hold, played back from a real agent's replies.

mod job_replay;
mod node_replay;
mod recording;
mod replay;
mod story;
mod tables;
mod trial;

use std::sync::Arc;

use self::node_replay::DepartedNode;
use self::recording::Recording;
use self::story::Story;
use self::tables::Row;
use self::trial::{Deploy, Trial};
use test_support::Cluster;

use crate::options::Options;

const SIZES: [usize; 3] = [50, 500, 5000];
/// Each takes a port, and a test client has 90.
const ALLOCATIONS_A_CLIENT: u16 = 80;

pub fn run(options: &Options) {
    eprintln!("large: recording a real agent");
    let cluster = Cluster::with_clients(options.real_allocations.div_ceil(ALLOCATIONS_A_CLIENT).max(2));
    let record = |stories: &[Story]| at_once(stories, |story| Arc::new(Recording::make(*story, &cluster)));
    std::thread::scope(|scope| {
        // These take longest and cost least, so they run alongside the rest.
        let quiet = scope.spawn(|| deploys(options, &record(&Story::QUIET), 1));
        let node = scope.spawn(DepartedNode::record);
        let recordings = record(&Story::BUSY);

        // It takes every core, which would disturb the quiet runs most at their end.
        eprintln!("large: a real job");
        tables::honesty(options.real_allocations.into(), &real_and_replayed(options, &cluster, &recordings));
        eprintln!("large: replaying jobs");
        let busy = deploys(options, &recordings, options.rounds.get());
        tables::busy(&busy);
        eprintln!("large: replaying nodes");
        let prunes = prunes(options, &Arc::new(node.join().unwrap()));
        tables::prunes(&prunes);
        let quiet = quiet.join().unwrap();
        tables::quiet(&quiet);
        tables::output(&busy.iter().chain(&quiet).collect::<Vec<_>>(), &prunes);
    });
}

/// A replay mostly waits, so the cases run at once.
fn deploys(options: &Options, recordings: &[Arc<Recording>], rounds: usize) -> Vec<Row<Deploy>> {
    let cases: Vec<_> = recordings.iter().flat_map(|recording| SIZES.map(|size| (recording, size))).collect();
    let row = |(recording, size): &(&Arc<Recording>, usize)| Row {
        case: recording.story.name(),
        size: *size,
        runs: (0..rounds).map(|_| trial::replayed_deploy(options, recording, *size)).collect(),
    };
    at_once(&cases, row)
}

/// A prune never waits, so they run one at a time, each round over every size.
fn prunes(options: &Options, node: &Arc<DepartedNode>) -> Vec<Row<Trial>> {
    let of_case = |(case, removes)| {
        let mut rows = SIZES.map(|size| Row { case, size, runs: Vec::new() });
        for _ in 0..options.rounds.get() {
            for row in &mut rows {
                row.runs.push(trial::replayed_prune(options, node, row.size, removes));
            }
        }
        rows
    };
    [("`prune`", false), ("`prune --yes`", true)].into_iter().flat_map(of_case).collect()
}

fn real_and_replayed(
    options: &Options,
    cluster: &Cluster,
    recordings: &[Arc<Recording>],
) -> Vec<(Story, Deploy, Deploy)> {
    let size = options.real_allocations.into();
    let pair = |recording: &Arc<Recording>| {
        std::thread::scope(|scope| {
            let replayed = scope.spawn(|| trial::replayed_deploy(options, recording, size));
            (
                recording.story,
                trial::real_deploy(options, cluster, recording.story, size),
                replayed.join().unwrap(),
            )
        })
    };
    recordings.iter().map(pair).collect()
}

fn at_once<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
