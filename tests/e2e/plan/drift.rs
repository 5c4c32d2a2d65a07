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
fn plan_agrees_with_deploy_on_a_tagged_version() {
    let scene = Scene::shared();
    scene.deploy(&scene.batch()).run().exits(0);
    let has_tags = nomad_is_at_least(1, 9);
    if has_tags {
        scene.api.post(&format!("/v1/job/{}/versions/good/tag", scene.id), json!({"Version": 0}));
    }
    let planned = scene.gate(&["plan", &scene.jobspec(&scene.batch())]).run().exits(0);
    let deployed = scene.deploy(&scene.batch()).run().exits(0);
    assert_eq!(
        (&planned.subject()["changed"], &deployed.subject()["changed"]),
        (&json!(has_tags), &json!(has_tags))
    );
    assert_eq!(planned.stderr.contains("the job runs again"), has_tags);
}
