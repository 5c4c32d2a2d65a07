//! How long each tool takes to give up on a job that crashes at once, when the jobspec leaves
//! restarts, rescheduling and updates to Nomad's defaults.

use test_support::{Cluster, Scene};

use crate::meter::{Run, seconds_between};
use crate::options::Options;
use crate::table::seconds;
use crate::tool::{Both, Comparison, Tool};

const CAUSE: &str = "FATAL: password authentication failed";

struct Crash {
    run: Run,
    seconds_to_cause: Option<f64>,
}

pub fn run(options: &Options) {
    eprintln!("crash-loop: the CLI waits for Nomad's progress deadline of ten minutes");
    let cluster = Cluster::with_clients(2);
    // Both only wait, so they can do it at the same time.
    let crashes = std::thread::scope(|scope| {
        let cli = scope.spawn(|| crash(Tool::Cli, options, &cluster));
        Both { gate: crash(Tool::Gate, options, &cluster), cli: cli.join().unwrap() }
    });
    assert!(crashes.gate.seconds_to_cause.is_some(), "no cause:\n{}", crashes.gate.run.text());

    let mut comparison = Comparison::new("A crash loop with default settings, one run of each tool:");
    let took = crashes.map(|crash| crash.run.usage.took.as_secs_f64());
    comparison.at_most_one_in(5, "Start to verdict", took, seconds);
    let shown = crashes.map(|crash| crash.seconds_to_cause.map_or("never".into(), seconds));
    comparison.0.row(&["First crash to its stderr on screen", &shown.cli, &shown.gate, "", "", ""]);
    comparison.0.print();
}

fn crash(tool: Tool, options: &Options, cluster: &Cluster) -> Crash {
    let scene = Scene::on(cluster);
    let marker = scene.path("first-crash");
    let jobspec = scene.write("crash.nomad.hcl", jobspec(&scene.id, &marker));
    let run = tool.deploy(options, &scene, &jobspec).exits(1);
    assert_eq!(scene.deployment(0)["Status"], "failed", "{}", run.text());
    let crashed = std::fs::metadata(marker).unwrap().modified().unwrap();
    Crash { seconds_to_cause: run.first_showed(CAUSE).map(|shown| seconds_between(crashed, shown)), run }
}

/// Written out, because the tests' builder shortens every timer.
fn jobspec(id: &str, marker: &str) -> String {
    format!(
        r#"job "{id}" {{
  group "web" {{
    count = 3
    task "app" {{
      driver = "raw_exec"
      config {{
        command = "/bin/sh"
        args    = ["-c", "echo '{CAUSE}' >&2; : >> {marker}; exit 3"]
      }}
    }}
  }}
}}
"#
    )
}
