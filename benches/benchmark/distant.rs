//! Unchanged jobs from a runner that is far from the cluster, and what many jobs cost in time and CPU.

use std::time::{Duration, SystemTime};

use test_support::{Cluster, Job, Scene, eventually};

use crate::delay;
use crate::meter::{Metered, Usage, seconds_between};
use crate::options::Options;
use crate::table::{Table, median, met, seconds};
use crate::tool::{Both, Comparison, Tool};

const ROUND_TRIP: Duration = Duration::from_millis(50);
const ALLOCATIONS: usize = 3;
const JOBS: usize = 20;
const RUNS_OF_ONE_JOB: usize = 11;
const COMMANDS: [&str; 3] = ["deploy", "plan", "status"];
const MANY_JOBS: usize = 200;

pub fn run(options: &Options) {
    let cluster = Cluster::with_clients(2);
    at_a_distance(options, &Scene::on(&cluster));
    going_back(options, &Scene::on(&cluster));
    many_jobs(options, &Scene::on(&cluster));
}

fn at_a_distance(options: &Options, scene: &Scene) {
    eprintln!("distant: unchanged jobs, at {ROUND_TRIP:?} a round trip");
    let address = delay::proxy(&scene.api.address, ROUND_TRIP);
    let checked = |job: Job| job.count(ALLOCATIONS).checked(&scene.path("sick"));
    let paths = establish(options, scene, JOBS, checked);
    let took = |tool: Tool, words: &[&str], paths: &[String]| {
        measure(tool, options, scene, &address, words, paths).took.as_secs_f64()
    };
    let cli = |paths: &[String]| paths.chunks(1).map(|path| took(Tool::Cli, &["job", "run"], path)).sum();
    let typical = |runs: usize, measure: &dyn Fn() -> f64| median((0..runs).map(|_| measure()));
    let rounds = options.rounds.get();

    let mut comparison = Comparison::new(&format!(
        "Unchanged jobs of {ALLOCATIONS} checked allocations at {ROUND_TRIP:?} a round trip, medians of \
         {RUNS_OF_ONE_JOB} runs for one job and {rounds} for {JOBS}:"
    ));
    let one_by_cli = typical(RUNS_OF_ONE_JOB, &|| cli(&paths[..1]));
    let all_by_cli = typical(rounds, &|| cli(&paths));
    for (name, words, paths, runs, cli, target) in [
        ("One job", &["deploy"][..], &paths[..1], RUNS_OF_ONE_JOB, one_by_cli, 1.0),
        ("Twenty jobs in order", &["deploy"], &paths, rounds, all_by_cli, 0.12),
        ("Twenty with `--parallel`", &["deploy", "--parallel"], &paths, rounds, all_by_cli, 0.2),
        ("`plan` of twenty", &["plan"], &paths, rounds, all_by_cli, 0.1),
    ] {
        let gate = typical(runs, &|| took(Tool::Gate, words, paths));
        comparison.row(
            name,
            Both { cli, gate },
            seconds,
            &format!("at most {target:.2}"),
            gate <= cli * target,
        );
    }
    comparison.0.print();
}

/// The whole release is healthy, and the last job's command fails.
fn going_back(options: &Options, scene: &Scene) {
    eprintln!("distant: taking a release back");
    let took = |jobs: usize, round: usize| {
        let shape = |job: Job| job.update("min_healthy_time", "2s");
        establish(options, scene, jobs, shape);
        let ids = Vec::from_iter((0..jobs).map(|number| format!("{}-{number}", scene.id)));
        let paths =
            ids.iter().map(|id| scene.jobspec(&shape(Job::new(id, "service")).release(&round.to_string())));
        let all_healthy = format!(
            "touch {round}-{jobs}-$NOMAD_GATE_JOB; until [ $(ls {round}-{jobs}-* | wc -l) = {jobs} ]; do sleep 0.1; done"
        );
        let mut metered = Metered::new(&options.binary, scene.dir());
        metered
            .command
            .envs(scene.cluster.environment())
            .args(["deploy", "--parallel", "--rollback"])
            .args(paths);
        metered.command.args(["--verify", &format!("{all_healthy}; echo failing-$((6*7)); false")]);
        let started = SystemTime::now();
        let run = metered.run().exits(1);
        assert_eq!(
            run.text().matches(": rolled back").count(),
            if jobs > 1 { jobs } else { 0 },
            "{}",
            run.text()
        );
        run.usage.took.as_secs_f64() - seconds_between(started, run.first_showed("failing-42").unwrap())
    };
    let [one, six] = [1, 6].map(|jobs| median((0..options.rounds.get()).map(|round| took(jobs, round))));
    let mut table = Table::new(
        &format!("From a failed `--verify` to the end of `--rollback`, medians of {} runs:", options.rounds),
        &["One job", "Six with `--parallel`", "Ratio (at most 1.5)", "Result"],
    );
    table.row(&[seconds(one), seconds(six), format!("{:.2}", six / one), met(six <= one * 1.5)]);
    table.print();
}

/// Their count is 0, since this machine cannot run so many.
fn many_jobs(options: &Options, scene: &Scene) {
    eprintln!("distant: the CPU of a project of {MANY_JOBS} jobs");
    let cpu_of_project = |jobs: usize| {
        let name = format!("{}-{jobs}", scene.id);
        let mut file = format!("project = {name:?}\njobspecs = [\"*.nomad.hcl\"]\n");
        for number in 0..jobs {
            let job = Job::new(&format!("{name}-{number}"), "service").count(0);
            scene.write(&format!("{jobs}/{number}.nomad.hcl"), job.hcl());
            let needs = Vec::from_iter((number > 0).then(|| format!("{name}-{}", (number - 1) / 2)));
            file += &format!("job {:?} {{\nneeds = {needs:?}\nmax_failures = 3\n}}\n", job.id);
        }
        let config = scene.write(&format!("{jobs}/nomad-gate.hcl"), file);
        let cpu = |command| {
            measure(Tool::Gate, options, scene, &scene.api.address, &[command, "--config", &config], &[])
                .cpu
                .as_secs_f64()
        };
        cpu("deploy");
        COMMANDS.map(|command| median((0..options.rounds.get()).map(|_| cpu(command))))
    };
    let (few, many) = (cpu_of_project(MANY_JOBS / 10), cpu_of_project(MANY_JOBS));
    let mut table = Table::new(
        &format!("CPU for a project of unchanged services, on loopback, medians of {} runs:", options.rounds),
        &["Command", "20 jobs", "200 jobs", "Growth (at most 12×)", "Result"],
    );
    for ((command, few), many) in COMMANDS.into_iter().zip(few).zip(many) {
        table.row(&[
            format!("`{command}`"),
            seconds(few),
            seconds(many),
            format!("{:.1}×", many / few),
            met(many <= few * 12.0),
        ]);
    }
    table.print();
}

/// Deploys this many services, and gives their jobspecs.
fn establish(options: &Options, scene: &Scene, jobs: usize, shape: impl Fn(Job) -> Job) -> Vec<String> {
    // With no logs, Nomad needs one process less for each task.
    let job =
        |number| Job::new(&format!("{}-{number}", scene.id), "service").in_task("logs {\ndisabled = true\n}");
    let paths: Vec<String> = (0..jobs).map(|number| scene.jobspec(&shape(job(number)))).collect();
    for some in paths.chunks(10) {
        measure(Tool::Gate, options, scene, &scene.api.address, &["deploy", "--parallel"], some);
    }
    eventually("the scheduler to be idle", || {
        scene.api.list("/v1/evaluations").iter().all(|evaluation| evaluation["Status"] != "pending")
    });
    paths
}

fn measure(
    tool: Tool,
    options: &Options,
    scene: &Scene,
    address: &str,
    words: &[&str],
    paths: &[String],
) -> Usage {
    let mut metered = Metered::new(tool.binary(options), scene.dir());
    metered.command.env("NOMAD_ADDR", address).env("NOMAD_CLI_SHOW_HINTS", "false").args(words).args(paths);
    metered.run().exits(0).usage
}
