//! Whether `plan` says that a deploy would change anything.

use serde_json::json;

use crate::helpers::{plan, ship};
use crate::support::{Job, Scene, nomad_is_at_least};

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
        scene.deploy(&job).args(&["--rollback=false"]).run().exits(code);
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
fn a_tag_on_its_version_does_not_run_a_batch_job_again() {
    let scene = Scene::shared();
    scene.deploy(&scene.batch()).run().exits(0);
    if nomad_is_at_least(1, 9) {
        scene.api.post(&format!("/v1/job/{}/versions/good/tag", scene.id), json!({"Version": 0}));
    }
    let planned = scene.gate(&["plan", &scene.jobspec(&scene.batch())]).run().exits(0);
    let deployed = scene.deploy(&scene.batch()).run().exits(0);
    assert_eq!(
        (&planned.subject()["changed"], &deployed.subject()["changed"]),
        (&json!(false), &json!(false))
    );
    assert_eq!((scene.version(), scene.allocations().len()), (0, 1));
}

#[test]
fn a_change_that_nomads_diff_leaves_out_is_drift_by_name_and_is_deployed() {
    let scene = Scene::shared();
    let plain = scene.service().count(0).task("side", "true", "");
    let in_side = |text| scene.service().count(0).task("side", "true", text);
    let changes = [
        ("Spread", plain.clone().in_job("spread {\nattribute = \"${node.unique.name}\"\n}")),
        ("Spread", plain.clone().in_group("spread {\nattribute = \"${node.unique.name}\"\n}")),
        ("Migrate", plain.clone().in_job("migrate {\nmin_healthy_time = \"33s\"\n}")),
        ("Scaling", plain.clone().in_group("scaling {\nmax = 3\npolicy {\ntarget = 1.0\n}\n}")),
        ("Stagger", plain.clone().in_job("update {\nstagger = \"7s\"\n}")),
        ("Env[FLAG]", in_side("env {\nFLAG = \"\"\n}")),
        ("Meta[note]", plain.clone().in_job("meta {\nnote = \"\"\n}")),
        ("Config[entrypoint]", plain.clone().in_config("entrypoint = [\"\"]")),
        ("Config[labels]", plain.clone().in_config("labels = []")),
        ("RestartPolicy", in_side("restart {\nrender_templates = true\n}")),
        ("Lifecycle", in_side("lifecycle {\nhook = \"prestart\"\n}")),
        ("CSIPlugin", in_side("csi_plugin {\nid = \"p\"\ntype = \"node\"\n}")),
    ];
    let drift = |job: &Job| scene.gate(&["plan", "--fail-on-changes", &scene.jobspec(job)]).run();
    scene.register(&plain);
    for (name, changed) in
        changes.iter().filter(|(name, _)| *name != "RestartPolicy" || nomad_is_at_least(1, 7))
    {
        for job in [changed, &plain] {
            drift(job).exits(1).says(name);
            let before = scene.version();
            scene.deploy(job).args(&["--detach"]).run().exits(0);
            assert_eq!(scene.version(), before + 1, "{name}");
            drift(job).exits(0);
        }
    }
}

#[test]
fn what_the_server_fills_in_is_no_drift() {
    let scene = Scene::shared();
    let checked = "check_restart {\nlimit = 3\n}\ncheck {\ntype = \"http\"\npath = \"/\"\nexpose = true\ninterval = \"5s\"\ntimeout = \"1s\"\n}";
    let job = scene
        .service()
        .count(0)
        .in_job("update {\nauto_revert = true\n}")
        .in_config("a = [1, 2.5, 12345678901]\nb = {}\nc = null\nd = [{ e = [] }]\nf {\ng = false\n}")
        .in_task("restart {\nattempts = 5\n}\nmeta {}\nenv {}")
        .in_task("identity {\nenv = true\n}")
        .in_group("network {\nmode = \"bridge\"\n}")
        .in_group(&format!("service {{\nport = 80\n{checked}\nconnect {{\nsidecar_service {{}}\n}}\n}}"));
    scene.register(&job);
    scene.gate(&["plan", "--fail-on-changes", &scene.jobspec(&job)]).run().exits(0);
}

#[test]
fn a_jobs_own_update_block_counts_as_far_as_nomad_keeps_it() {
    let scene = Scene::shared();
    let job = |most| {
        scene
            .system()
            .update("max_parallel", 1)
            .in_job(&format!("update {{\nmax_parallel = {most}\nstagger = \"5s\"\n}}"))
    };
    let drift = |most| scene.gate(&["plan", "--fail-on-changes", &scene.jobspec(&job(most))]).run();
    for (most, other) in [(0, 2), (2, 3), (3, 0)] {
        scene.deploy(&job(most)).run().exits(0);
        drift(most).exits(0);
        drift(other).exits(1).says("MaxParallel");
    }
}
