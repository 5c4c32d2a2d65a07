//! `--follow`, on logs that are old, rotated or too much.

use crate::support::{Action, Output, Proxy, Scene, eventually};

const SMALL_FILES: &str = "logs {\nmax_files = 2\nmax_file_size = 1\n}";

/// Prints lines of 1,000 bytes, and waits until Nomad has stored them.
fn print_lines(prefix: &str, first: usize, last: usize) -> String {
    format!(
        "perl -e 'printf \"{prefix}-%d %s\\n\", $_, \".\" x 990 for {first}..{last}'; \
         until grep -qs '^{prefix}-{last} ' $NOMAD_ALLOC_DIR/logs/app.stdout.*; do sleep 0.1; done"
    )
}

fn numbers(output: &Output, prefix: &str) -> Vec<usize> {
    let start = format!("stdout] | {prefix}-");
    output
        .stderr
        .lines()
        .filter_map(|line| line.split_once(&start)?.1.split(' ').next()?.parse().ok())
        .collect()
}

#[test]
fn an_old_log_starts_at_its_end_and_loses_nothing_to_rotation() {
    let scene = Scene::shared();
    let mut script = format!("{}; touch {}", print_lines("old", 1, 2500), scene.path("written"));
    for step in 0..3 {
        let lines = print_lines("new", step * 800 + 1, (step + 1) * 800);
        script += &format!("; {}; {lines}", scene.until_file(&format!("step{step}")));
    }
    scene.establish(&scene.service().script(&format!("{script}; exec sleep 3600")).in_task(SMALL_FILES), 1);
    eventually("the old lines", || scene.has("written"));
    let proxy = Proxy::start(&scene.api.address, |_| Action::Pass);
    let mut running = scene
        .gate(&["wait", &scene.id, "--follow", "--verify", &scene.until_file("seen")])
        .env("NOMAD_ADDR", &proxy.address)
        .spawn();
    let looks = || proxy.requests().iter().filter(|request| request.target.contains("type=stdout")).count();
    eventually("the first look to be over", || looks() >= 2);
    for step in 0..3 {
        scene.write(&format!("step{step}"), "");
        running = running.until_it_says(&format!("| new-{} ", (step + 1) * 800));
    }
    scene.write("seen", "");
    let output = running.finish().exits(0).never_says("dropped");
    assert_eq!((numbers(&output, "old"), numbers(&output, "new")), (vec![], (1..=2400).collect()));
    assert!(proxy.requests().iter().all(|request| !request.target.contains("follow=")));
}

#[test]
fn a_flood_says_where_lines_are_dropped_and_shows_the_end() {
    let scene = Scene::shared();
    let flooded = scene.path("flooded");
    let job = scene.batch().script(&format!("{}; touch {flooded}", print_lines("line", 1, 12_000)));
    // The reader is kept away until there is more than it takes at once.
    let proxy = Proxy::start(&scene.api.address, move |request| {
        let is_early = request.path().contains("/fs/logs/") && !std::path::Path::new(&flooded).exists();
        if is_early { Action::Reply(502, String::new()) } else { Action::Pass }
    });
    let output = scene.deploy(&job).args(&["--follow"]).env("NOMAD_ADDR", &proxy.address).run().exits(0);
    let shown = numbers(&output, "line");
    assert!(output.stderr.contains("--follow dropped") && shown[0] > 1, "from line {}", shown[0]);
    assert_eq!(shown, (shown[0]..=12_000).collect::<Vec<_>>());
}

#[test]
fn follow_shows_each_line_once_across_a_restart() {
    let scene = Scene::shared();
    let script = format!(
        "echo >> {0}; n=$(wc -l < {0}); echo try $n; [ $n = 2 ] || exit 1; {1}; printf '::last words' >&2",
        scene.path("tries"),
        scene.until_file("go")
    );
    let running = scene
        .deploy(&scene.batch().restarts(1).script(&script))
        .args(&["--follow", "--log-lines", "0"])
        .spawn()
        .until_it_says("stdout] | try 2");
    scene.write("go", "");
    let output = running.finish().exits(0).says("stderr] | : :last words");
    assert_eq!((output.stderr.matches("try 1").count(), output.stderr.matches("try 2").count()), (1, 1));
}
