//! Both tools deploy the same healthy job to one real cluster, in turns.

use test_support::{Cluster, Job, Scene};

use crate::meter::Run;
use crate::options::Options;
use crate::table::{bytes, largest, median, seconds};
use crate::tool::{Both, Comparison, Tool};

const ALLOCATIONS: usize = 3;
const UNCHANGED_PAIRS: usize = 31;

pub fn run(options: &Options) {
    let cluster = Cluster::with_clients(2);
    let scene = Scene::on(&cluster);
    scene.establish(&release(&scene, 0), ALLOCATIONS);

    eprintln!("side-by-side: unchanged redeploys");
    let jobspec = scene.jobspec(&release(&scene, 0));
    let redeploy = |tool: Tool| tool.deploy(options, &scene, &jobspec).exits(0).usage.took.as_secs_f64();
    // Brings both binaries into the page cache.
    Both::of(redeploy);
    let unchanged = in_turns(UNCHANGED_PAIRS, redeploy);
    assert_eq!(scene.version(), 0, "an unchanged job got a new version");

    eprintln!("side-by-side: rolling updates");
    let rollouts = in_turns(options.pairs.get(), |tool| roll_out(tool, options, &scene));

    let sizes = Both::of(|tool| std::fs::metadata(tool.binary(options)).unwrap().len() as f64);
    print(sizes, &unchanged, &rollouts);
}

fn release(scene: &Scene, number: u64) -> Job {
    let job = scene.service().count(ALLOCATIONS).checked(&scene.path("sick"));
    job.update("max_parallel", 1).update("min_healthy_time", "2s").release(&number.to_string())
}

/// The tools swap places in each pair, so that neither always follows the other.
fn in_turns<T>(pairs: usize, measure: impl Fn(Tool) -> T) -> Both<Vec<T>> {
    let mut all = Both::of(|_| Vec::new());
    for pair in 0..pairs {
        let mut turns = [(Tool::Cli, &mut all.cli), (Tool::Gate, &mut all.gate)];
        turns.rotate_left(pair % 2);
        for (tool, results) in turns {
            results.push(measure(tool));
        }
    }
    all
}

fn roll_out(tool: Tool, options: &Options, scene: &Scene) -> Run {
    let version = scene.version() + 1;
    let jobspec = scene.jobspec(&release(scene, version));
    let run = tool.deploy(options, scene, &jobspec).exits(0);
    assert_eq!(scene.running(version), ALLOCATIONS, "{}", run.text());
    run
}

fn print(sizes: Both<f64>, unchanged: &Both<Vec<f64>>, rollouts: &Both<Vec<Run>>) {
    let medians = |measure: fn(&Run) -> f64| rollouts.map(|all| median(all.iter().map(measure)));
    let mut comparison = Comparison::new(&format!(
        "A healthy job of {ALLOCATIONS} allocations, medians of {} rolling updates and {UNCHANGED_PAIRS} \
         unchanged redeploys by each tool:",
        rollouts.cli.len()
    ));
    comparison.at_most_one_in(14, "Binary size", sizes, bytes);
    let peaks = medians(|rollout| rollout.usage.peak_bytes as f64);
    comparison.at_most_one_in(6, "Peak memory of a rolling update", peaks, bytes);
    let typical = unchanged.map(|all| median(all.iter().copied()));
    comparison.at_most_one_in(4, "Unchanged redeploy, start to exit", typical, seconds);

    let duration = |rollout: &Run| rollout.usage.took.as_secs_f64();
    let took = medians(duration);
    let noise = largest(rollouts.cli.iter().map(|rollout| (duration(rollout) - took.cli).abs()));
    let target = format!("no slower, within noise ({})", seconds(noise));
    comparison.row("Rolling update, start to exit", took, seconds, &target, took.gate <= took.cli + noise);

    let logs = medians(|rollout| rollout.log_bytes() as f64);
    comparison.at_most_one_in(2, "Log of a rolling update", logs, bytes);
    comparison.0.print();
}
