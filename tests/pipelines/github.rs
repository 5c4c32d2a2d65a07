//! Each workflow in `ci-examples/github`.

use serde_json::json;

use crate::act::Act;
use crate::project::{CRASHING, GOOD, assert_logged};

#[test]
fn deploy() {
    let act = Act::with_example("deploy.yml");
    let project = &act.project;
    let good = project.release(GOOD);
    assert_logged(&act.on_pull_request("opened").exits(0), "2 to create");
    assert!(project.job("web").is_null());

    for _ in 0..2 {
        assert_logged(&act.on_main("push", &[]).exits(0), "url=http://127.0.0.1");
    }
    assert_eq!(
        (project.image_of("web"), project.scene.api.list("/v1/job/migrate/allocations").len()),
        (good.clone(), 1)
    );
    assert_eq!(project.platform.stack.consul.statuses("web"), ["passing"; 3]);

    project.commit();
    act.on_pull_request("synchronize").exits(1);
    assert_logged(&act.on_main("push", &[]).exits(1), "outcome=invalid");
    assert_eq!(project.job("web")["Version"], 0);

    project.release(CRASHING);
    let failed = act.on_main("push", &[]).exits(1);
    assert_logged(&failed, "FATAL: no such table");
    assert_logged(&failed, "rolled-back=true");

    project.release(GOOD);
    act.on_main("push", &[]).exits(0);
    for _ in 0..2 {
        act.on_main("workflow_dispatch", &[]).exits(0);
        assert_eq!(project.image_of("web"), good);
    }
}

#[test]
fn rotate_secret() {
    let act = Act::with_example("rotate-secret.yml");
    act.project.commit();
    act.on_main("workflow_dispatch", &[]).exits(1);
    assert_eq!(act.project.scene.read("calls"), "add-new\n");
    act.project.establish();
    act.on_main("workflow_dispatch", &[]).exits(0);
    assert_eq!(act.project.scene.read("calls"), "add-new\nadd-new\nrevoke-old\n");
    assert_eq!(act.project.job("web")["Version"], 1);
}

#[test]
fn preview() {
    let act = Act::with_example("preview.yml");
    let image = act.project.release(GOOD);
    act.on_pull_request("opened").exits(0);
    assert_eq!(act.project.image_of("web-7?namespace=preview"), image);
    for _ in 0..2 {
        act.on_pull_request("closed").exits(0);
        assert!(act.project.job("web-7?namespace=preview").is_null());
    }
}

#[test]
fn nodes() {
    let act = Act::with_example("nodes.yml");
    let project = &act.project;
    project.establish();
    let token = format!("--secret=NOMAD_TOKEN={}", project.scene.api.token.as_ref().unwrap());
    act.on_main("workflow_dispatch", &[&token]).exits(0);
    assert_eq!(project.scene.read("calls"), "node2\n");
    assert_eq!(project.scene.cluster.node("node2")["SchedulingEligibility"], "eligible");

    assert_logged(&act.on_main("schedule", &[&token]).exits(0), "outcome=passed");
}

#[test]
fn setup() {
    let act = Act::with_example("deploy.yml");
    let steps = json!([
        {"uses": "OWNER/nomad-gate@v0.2.0", "with": {"command": "setup"}},
        {"run": "[[ $(command -v nomad-gate) == \"$RUNNER_TEMP\"/* ]] && nomad-gate --version"},
    ]);
    let workflow = json!({"on": "push", "jobs": {"own": {"runs-on": "ubuntu-latest", "steps": steps}}});
    act.project.scene.write("shop/.github/workflows/example.yml", workflow.to_string());
    act.project.commit();
    assert_logged(&act.on_main("push", &[]).exits(0), "| nomad-gate 0.");
}
