//! Every report of a run, whole. `INSTA_UPDATE=always cargo test snapshots` accepts a change.

use regex_lite::Regex;

use super::{crashing, crashing_service};
use crate::support::{Cluster, Job, Scene, eventually};

/// Lines that come or not with the speed of the machine: counts on the way, and the line that breaks a silence.
const TIMED_LINES: &[&str] = &[
    r"(?m)^\S+ v\d+: (rollback \(v\d+\) )?\d+ of \d+ (healthy|completed).*\n",
    r"(?m)^\| \S+ \| \S+ v\d+ \| (rollback \(v\d+\) )?\d+ of \d+ (healthy|completed).*\n",
    r"(?m)^(node\d: |\| \S+ \| node\d \| )\d+ still on the node.*\n",
    r"(?m)^.*: after \S+, waiting for .*\n",
];

const REDACTIONS: &[(&str, &str)] = &[
    // Nomad adds this task event or not, by which of its own routines is first.
    (r#"(,\n *"|\n *\| |%0A *\| |\n)Alloc Unhealthy: Unhealthy because of failed task"?"#, ""),
    // A heading leaves the time out when it is short, so its absence cannot be pinned either.
    (r"(?m)^((?:[A-Z][A-Z ]*  |#{3,4} ).*?) after [\d.ms]+", "$1"),
    (r"(?m)^\| [\d.ms]+ \|", "| [time] |"),
    (r"left [\d.ms]+ ago", "left [time] ago"),
    (r#"(time|timestamp)="[^"]+""#, r#"$1="[time]""#),
    (r#""seconds": [\d.]+"#, r#""seconds": [time]"#),
    (r#"(--check-index |"(?:check|modify)_index": )\d+"#, "$1[index]"),
    (r"[0-9a-f]{64}", "[digest]"),
    (r#""release": "[0-9a-f]+""#, r#""release": "[release]""#),
    (r"127\.0\.0\.1:\d+", "127.0.0.1:[port]"),
];

/// Runs the command as a GitHub runner would, and returns all that it wrote.
#[track_caller]
fn reports(scene: &Scene, arguments: &[&str], code: i32) -> String {
    let output = scene
        .gate(&[arguments, &["--result", "result.json"]].concat())
        .args(&["--junit", "junit.xml", "--summary", "summary.md"])
        .env("GITHUB_ACTIONS", "true")
        .run()
        .exits(code);
    // The file has no line breaks of its own between elements, which would make a diff unreadable.
    let junit = scene.read("junit.xml").replace("<testsuite ", "\n<testsuite ");
    let junit = junit.replace("<testcase ", "\n<testcase ");
    let sections = [
        ("console", output.stderr),
        ("annotations", output.stdout),
        ("result", scene.read("result.json")),
        ("summary", scene.read("summary.md")),
        ("junit", junit),
    ];
    let text = sections.map(|(name, text)| format!("======== {name}\n{text}")).concat();
    redact(&text.replace(&scene.id, "JOB"))
}

fn redact(text: &str) -> String {
    let mut text = number_ids(text);
    for pattern in TIMED_LINES {
        text = Regex::new(pattern).unwrap().replace_all(&text, "").into_owned();
    }
    for (pattern, replacement) in REDACTIONS {
        text = Regex::new(pattern).unwrap().replace_all(&text, *replacement).into_owned();
    }
    text
}

/// Gives each UUID a number, which its short form shares, so that a report that names the wrong one shows.
fn number_ids(text: &str) -> String {
    let uuid = Regex::new("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").unwrap();
    let mut text = text.to_owned();
    let mut number = 0;
    while let Some(id) = uuid.find(&text).map(|found| found.as_str().to_owned()) {
        number += 1;
        text = text.replace(&id, &format!("[id {number}]"));
        text = text.replace(&id[..8], &format!("[short id {number}]"));
    }
    text
}

#[test]
fn a_pass() {
    let scene = Scene::shared();
    scene.write("web.hcl", scene.service().checked("/nonexistent").count(2).hcl());
    let arguments = ["deploy", "web.hcl", "--soak", "1s", "--verify", "echo verified $NOMAD_GATE_STAGE"];
    insta::assert_snapshot!(reports(&scene, &arguments, 0));
}

// Here and below, `--no-fail-fast` settles whether Nomad or nomad-gate is the first to fail the deployment.
#[test]
fn a_failure() {
    let scene = Scene::shared();
    scene.write("web.hcl", crashing_service(&scene).hcl());
    insta::assert_snapshot!(reports(&scene, &["deploy", "web.hcl", "--no-fail-fast"], 1));
}

#[test]
fn a_rollback() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    scene.write("web.hcl", crashing_service(&scene).hcl());
    insta::assert_snapshot!(reports(&scene, &["deploy", "web.hcl", "--no-fail-fast", "--rollback"], 1));
}

#[test]
fn several_jobs() {
    let scene = Scene::shared();
    let job = |name, kind| Job::new(&format!("{}-{name}", scene.id), kind);
    scene.write("migrate.hcl", job("migrate", "batch").hcl());
    scene.write("api.hcl", job("api", "service").hcl());
    scene.write("seed.hcl", crashing(job("seed", "batch")).hcl());
    scene.write("web.hcl", job("web", "service").hcl());
    insta::assert_snapshot!(reports(&scene, &["deploy", "migrate.hcl", "api.hcl", "seed.hcl", "web.hcl"], 1));
}

#[test]
fn a_release_that_is_rolled_back() {
    let scene = Scene::shared();
    let job = |name| Job::new(&format!("{}-{name}", scene.id), "service");
    for name in ["api", "cache", "web"] {
        scene.write(&format!("{name}.hcl"), job(name).hcl());
    }
    let deploy = ["deploy", "api.hcl", "cache.hcl", "web.hcl", "--no-fail-fast"];
    scene.gate(&deploy).args(&["--parallel"]).run().exits(0);
    scene.write("api.hcl", job("api").release("2").hcl());
    scene.write("web.hcl", crashing(job("web")).update("min_healthy_time", "90s").hcl());
    insta::assert_snapshot!(reports(&scene, &[&deploy[..], &["--rollback"]].concat(), 1));
}

#[test]
fn a_plan() {
    let scene = Scene::shared();
    scene.establish(&scene.service().release("1"), 1);
    scene.write("web.hcl", scene.service().release("2").count(2).hcl());
    insta::assert_snapshot!(reports(&scene, &["plan", "web.hcl"], 0));
}

#[test]
fn a_drain() {
    let cluster = Cluster::with_clients(2);
    let scene = Scene::on(&cluster);
    cluster.set_eligible("node2", false);
    scene.establish(&scene.service().in_group("migrate {\nmin_healthy_time = \"1s\"\n}"), 1);
    cluster.set_eligible("node2", true);
    insta::assert_snapshot!(reports(&scene, &["drain", "node1"], 0));
}

#[test]
fn a_prune() {
    let cluster = Cluster::with_clients(2);
    let scene = Scene::on(&cluster);
    scene.gate(&["drain", "node1"]).run().exits(0);
    let nodes = ["node1", "node2"];
    for node in nodes {
        cluster.kill_agent(node);
    }
    eventually("the nodes to be down", || nodes.iter().all(|node| cluster.node(node)["Status"] == "down"));
    insta::assert_snapshot!(reports(&scene, &["prune", "--down-for", "0s", "--yes"], 0));
}
