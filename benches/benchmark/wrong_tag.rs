//! How long each tool takes to turn down a mistyped tag for a running service of count 1, on real
//! Docker and with Nomad's defaults, and how many allocations that costs.

use test_support::{Scene, Stack};

use crate::meter::Metered;
use crate::options::Options;
use crate::table::{median, met, seconds};
use crate::tool::{Both, Comparison, Tool};

struct Refusal {
    seconds: f64,
    stopped: usize,
}

pub fn run(options: &Options) {
    eprintln!("wrong-tag: the CLI waits for Nomad's progress deadline of ten minutes");
    let stack = Stack::shared();
    let refusals = Both::of(|tool| refuse(tool, options, stack));
    let title = format!("A wrong tag, in one run of the CLI and the median of {} of ours:", options.pairs);
    let mut comparison = Comparison::new(&title);
    comparison.at_most_one_in(100, "Start to refusal", refusals.map(|one| one.seconds), seconds);
    let stopped = refusals.map(|one| one.stopped.to_string());
    let is_met = met(refusals.gate.stopped == 0);
    comparison.0.row(&["Allocations stopped", &stopped.cli, &stopped.gate, "", "none", &is_met]);
    comparison.0.print();
}

fn refuse(tool: Tool, options: &Options, stack: &Stack) -> Refusal {
    let scene = Scene::on(&stack.nomad);
    let good = scene.write("good.nomad.hcl", jobspec(&scene.id, &stack.busybox()));
    let wrong = scene.write("wrong.nomad.hcl", jobspec(&scene.id, &stack.registry.name("busybox:typo")));
    Tool::Cli.deploy(options, &scene, &good).exits(0);
    let before = scene.live().len();
    let once = |_| {
        let mut metered = Metered::new(&options.binary, scene.dir());
        metered.command.envs(scene.cluster.environment()).args(["deploy", &wrong]);
        let run = metered.run().exits(5);
        assert!(run.text().contains("no such tag"), "{}", run.text());
        run.usage.took.as_secs_f64()
    };
    let seconds = match tool {
        Tool::Cli => tool.deploy(options, &scene, &wrong).exits(1).usage.took.as_secs_f64(),
        Tool::Gate => median((0..options.pairs.get()).map(once)),
    };
    Refusal { seconds, stopped: before - scene.running(0) }
}

/// Written out, because the tests' builder shortens every timer.
fn jobspec(id: &str, image: &str) -> String {
    format!(
        r#"job "{id}" {{
  group "web" {{
    task "app" {{
      driver = "docker"
      config {{
        image   = "{image}"
        command = "/bin/sleep"
        args    = ["3600"]
      }}
    }}
  }}
}}
"#
    )
}
