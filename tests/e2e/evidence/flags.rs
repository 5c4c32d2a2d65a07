//! The `nomad` CLI's flags, and flags that come to nothing.

use serde_json::json;

use crate::support::{Scene, nomad_is_at_least};

#[test]
fn the_last_use_of_a_switch_wins() {
    let scene = Scene::shared();
    scene.deploy(&scene.batch().crashing()).args(&["-detach", "-detach=false"]).run().exits(1);
}

#[test]
fn dispatch_takes_the_clis_priority_wait_and_payload() {
    let scene = Scene::shared();
    let job = scene.batch().script(&format!("cp $NOMAD_TASK_DIR/in {}", scene.path("got")));
    scene.register(&job.in_task("dispatch_payload {\nfile = \"in\"\n}").in_job("parameterized {}"));
    let payload = scene.write("payload", "sql");
    let output = scene
        .gate(&["dispatch", "-priority", "70", "-wait", "-insecure", &scene.id, &payload])
        .run()
        .exits(0);
    let child = scene.api.get(&format!("/v1/job/{}", output.subject()["id"].as_str().unwrap()));
    assert_eq!(scene.read("got"), "sql");
    assert_eq!(child["Priority"] == 70, nomad_is_at_least(1, 11));
    assert_eq!(child["Priority"] != 70, output.stderr.contains("--priority did nothing"));
}

#[test]
fn plan_can_leave_its_diff_out() {
    let scene = Scene::shared();
    let plan =
        |flag| scene.gate(&["plan", flag, &scene.jobspec(&scene.service())]).run().exits(0).says("a new job");
    plan("-diff").says("group \"web\"");
    plan("-diff=false").never_says("group \"web\"");
}

#[test]
fn a_gate_that_no_job_can_use_is_a_warning() {
    let scene = Scene::shared();
    let output = scene.deploy(&scene.batch()).args(&["--soak", "1m", "--verify", "false"]).run().exits(0);
    output.finds("flag-unused").says("--soak did nothing").says("--verify did nothing");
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
