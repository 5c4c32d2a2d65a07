use super::Folder;
use crate::commands::ship;
use crate::support::{Action, Cluster, Gate, Job, Proxy, Scene};

fn plan(scene: &Scene, job: &Job) -> Gate {
    scene.gate(&["plan", &scene.jobspec(job)])
}

#[test]
fn no_changes_on_a_failed_or_held_rollout_is_drift() {
    let scene = Scene::shared();
    let release = |name| scene.service().release(name).update("canary", 1);
    let strictly = |job: &Job| plan(&scene, job).args(&["--fail-on-changes"]).run();
    assert_eq!(strictly(&release("a")).exits(1).finds("drift").result["changed"], true);
    ship(&scene, &release("a"));
    let clean = strictly(&release("a")).exits(0);
    assert_eq!((clean.check("drift"), &clean.result["changed"]), ("passed", &false.into()));

    for (job, code, said) in [
        (
            release("held"),
            0,
            "v1, but its rollout is held at its canaries: 1 allocation of v0, 1 allocation of v1",
        ),
        (release("bad").crashing(), 1, "v2, but its rollout has failed: 1 allocation of v0 running"),
    ] {
        scene.deploy(&job).run().exits(code);
        plan(&scene, &job).run().exits(0).finds("rollout-unfinished").says(said);
        strictly(&job).exits(1).finds("drift");
    }
}

#[test]
fn a_batch_job_will_run_or_will_not_run_again() {
    for kind in ["batch", "sysbatch"] {
        let scene = Scene::shared();
        let job = || Job::new(&scene.id, kind);
        let message =
            |job: &Job| plan(&scene, job).run().exits(0).result["message"].as_str().unwrap().to_owned();
        ship(&scene, &job());
        assert_eq!(message(&job()), "no changes; will not run again");
        for changed in [job().in_job("priority = 60"), job().release("b")] {
            let (said, before) = (message(&changed), scene.allocations().len());
            ship(&scene, &changed);
            let ran = if scene.allocations().len() > before { "will run" } else { "will not run again" };
            assert_eq!(said, format!("has changes; {ran}"), "{kind}");
        }
    }
}

#[test]
fn a_flag_that_loses_to_the_jobspec_is_a_warning_and_a_variable_is_not() {
    let scene = Scene::shared();
    let job = scene.batch().in_job("namespace = \"default\"\nregion = \"global\"");
    let output = plan(&scene, &job).args(&["--namespace", "staging"]).run().exits(0);
    output.finds("flag-overridden").says(r#"--namespace says "staging", but the jobspec says "default""#);
    plan(&scene, &job)
        .args(&["-region", "eu"])
        .run()
        .exits(0)
        .says(r#"--region says "eu", but the jobspec says "global""#);
    plan(&scene, &job).env("NOMAD_NAMESPACE", "staging").run().exits(0).never_says("flag-overridden");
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

#[test]
fn the_result_of_a_node_command_says_whether_it_changed_anything() {
    let cluster = Cluster::with_clients(1);
    let scene = Scene::on(&cluster);
    for (arguments, changed) in [
        (&["undrain", "node1"][..], false),
        (&["drain", "node1", "--dry-run"], false),
        (&["drain", "node1"], true),
        (&["undrain", "node1"], true),
        (&["prune", "--yes"], false),
    ] {
        assert_eq!(scene.gate(arguments).run().exits(0).result["changed"], changed, "{arguments:?}");
    }
}
