//! Runs of several jobs, and what each is said to have become.

use rustix::process::Signal;
use serde_json::json;

use crate::helpers::{Folder, PERIODIC};
use crate::support::{Action, Job, Proxy, Scene, eventually};

fn service(scene: &Scene, name: &str) -> Job {
    Job::new(&format!("{}-{name}", scene.id), "service")
}

#[test]
fn a_folders_plan_points_to_deploy_with_that_plan_and_its_table_fits_the_console() {
    let folder = Folder::new();
    folder.put("web", &service(&folder.home, "web"));
    folder.put("report", &Job::new(&format!("{}-nightly-report", folder.home.id), "batch").in_job(PERIODIC));
    let plan =
        || folder.gate(&["plan", "jobs", "--result", "plan.json", "--summary", "plan.md"]).run().exits(0);
    plan().says("`deploy --plan`").never_says("--check-index");
    assert!(folder.home.read("plan.md").contains("`deploy --plan`"));

    let output = folder.apply(&[]).run().exits(0);
    let table = Vec::from_iter(output.stderr.lines().rev().take(2));
    assert!(table.iter().any(|row| row.contains("next at")), "{output}");
    assert!(table.iter().all(|row| row.chars().count() <= 120), "{output}");
    plan().never_says("deploy --plan");
}

#[test]
fn a_signal_during_a_rollback_records_the_revert_and_names_what_is_left() {
    let scene = Scene::shared();
    let first = service(&scene, "first");
    // Its check fails while the file is there, which holds the rollback open.
    let second = service(&scene, "second").checked(&scene.path("sick"));
    scene.gate(&["deploy", "--parallel", &scene.jobspec(&first), &scene.jobspec(&second)]).run().exits(0);
    let crash = second.script(&format!("touch {}; exit 3", scene.path("sick")));
    let paths = [scene.jobspec(&first.clone().release("2")), scene.jobspec(&crash)];
    let running = scene
        .gate(&["deploy", "--rollback", "--summary", "summary.md", &paths[0], &paths[1]])
        .spawn()
        .until_it_says("rollback (v2) 0 of 1 healthy");
    running.signal(Signal::TERM);
    let output = running.finish().exits(143);

    let jobs = &output.result["jobs"];
    assert_eq!((&jobs[0]["rollback"], &jobs[1]["rollback"]["as_version"]), (&json!(null), &json!(2)));
    output
        .finds("not-rolled-back")
        .says(&format!("NOT ROLLED BACK  {} v1", first.id))
        .says("reverted to v0 (as v2), which goes on in Nomad");
    let summary = scene.read("summary.md");
    assert!(
        summary.contains("1 rollback interrupted, 1 not rolled back") && !summary.contains('✅'),
        "{summary}"
    );
}

#[test]
fn a_place_links_to_its_line_at_the_commit() {
    let scene = Scene::shared();
    scene.write("jobs/a b.hcl", "job \"a\" {\n\n  gruop \"b\" {}\n}\n");
    let github =
        [("GITHUB_SERVER_URL", "https://git.example"), ("GITHUB_REPOSITORY", "o/r"), ("GITHUB_SHA", "abc")];
    let gitlab =
        [("CI_PROJECT_URL", "https://git.example/o/r"), ("CI_COMMIT_SHA", "abc"), ("GITLAB_CI", "true")];
    for (variables, root, files) in
        [(github, "GITHUB_WORKSPACE", "blob"), (gitlab, "CI_PROJECT_DIR", "-/blob")]
    {
        let mut gate = scene.gate(&["plan", "a b.hcl", "--summary", "../plan.md"]).env(root, scene.dir());
        gate.command.envs(variables).current_dir(scene.path("jobs"));
        gate.run().exits(5);
        let link = format!("[a b.hcl:3](https://git.example/o/r/{files}/abc/jobs/a%20b.hcl#L3)");
        assert!(scene.read("plan.md").contains(&link), "{}", scene.read("plan.md"));
    }
}

/// `script` gives the run a terminal, and takes other arguments outside Linux.
#[cfg(target_os = "linux")]
#[test]
fn in_a_terminal_a_job_that_ends_leaves_a_line_and_a_canary_has_its_own_bar() {
    use crate::support::{Running, gate_binary};

    let scene = Scene::shared();
    let slow = service(&scene, "slow").count(3).update("canary", 1).checked(&scene.path("sick"));
    scene.deploy(&slow).run().exits(0);
    scene.write("sick", "");
    let quick = service(&scene, "quick");
    let paths = [scene.jobspec(&quick), scene.jobspec(&slow.release("2"))].join(" ");
    let deploy =
        format!("stty cols 150 rows 40; {} deploy --no-color --parallel {paths}", gate_binary().display());
    let mut script = std::process::Command::new("script");
    script.args(["-qefc", &deploy, &scene.write("screen", "")]).env_clear();
    script
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("TERM", "xterm")
        .env("NOMAD_ADDR", &scene.api.address);
    let running = Running::start(&mut script, Vec::new());

    let has_canary_bar = |screen: &str| {
        screen.split("canaries ░").skip(1).any(|bar| bar.trim_start_matches('░').starts_with(" 0 of 1"))
    };
    eventually("a line for the quick job, and a bar for the canary", || {
        let screen = String::from_utf8_lossy(&std::fs::read(scene.path("screen")).unwrap()).into_owned();
        screen.contains(&format!("{} v0: passed, 1 of 1 healthy", quick.id)) && has_canary_bar(&screen)
    });
    std::fs::remove_file(scene.path("sick")).unwrap();
    running.finish().exits(0);
}

#[test]
fn a_cause_that_several_jobs_share_is_shown_once() {
    let folder = Folder::new();
    for name in ["a", "b", "c"] {
        folder.put(name, &Job::new(&format!("{}-{name}", folder.home.id), "service"));
    }
    let proxy = Proxy::start(&folder.home.api.address, |request| {
        if request.path().ends_with("/plan") {
            Action::Reply(403, "Permission denied".into())
        } else {
            Action::Pass
        }
    });
    for command in ["plan", "deploy"] {
        let gate = folder.gate(&[command, "jobs", "--summary", &format!("{command}.md")]);
        let output = gate.env("NOMAD_ADDR", &proxy.address).env("GITHUB_ACTIONS", "true").run().exits(6);
        let summary = folder.home.read(&format!("{command}.md"));
        for shown in [&output.stderr, &output.stdout, &summary] {
            assert_eq!(shown.matches("this needs submit-job").count(), 1, "{shown}");
        }
        assert!(
            output.result["jobs"]
                .as_array()
                .unwrap()
                .iter()
                .all(|job| job["findings"][0]["code"] == "access-denied")
        );
    }
}
