//! Each workflow in `ci-examples/github`.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use test_support::{Action, Proxy};

use crate::act::Act;
use crate::project::{CRASHING, GOOD, assert_logged};

/// A pull request's comments. The bot's last one is always another workflow's.
fn comments() -> (Proxy, Arc<Mutex<Vec<Value>>>) {
    let ours = Arc::new(Mutex::new(Vec::<Value>::new()));
    let bodies = ours.clone();
    let server = Proxy::serving(move |request| {
        let mut bodies = bodies.lock().unwrap();
        let body = || serde_json::from_slice::<Value>(&request.body).unwrap()["body"].clone();
        let comment = |id: &str, login: &str, body: &Value| {
            let url = format!("http://{}/comments/{id}", request.header("Host").unwrap());
            json!({"url": url, "user": {"login": login}, "body": body})
        };
        let mut list = Vec::new();
        match (request.method.as_str(), request.path()) {
            ("POST", "/comments") => bodies.push(body()),
            ("PATCH", "/comments/ours") => bodies[0] = body(),
            ("GET", "/comments") => {
                for body in bodies.iter() {
                    list.push(comment("ours", "github-actions[bot]", body));
                    list.push(comment("quoted", "a-person", body));
                }
                list.push(comment("coverage", "github-actions[bot]", &"Coverage: 80%".into()));
            }
            _ => return Action::Reply(403, "not ours".into()),
        }
        Action::Reply(200, Value::from(list).to_string())
    });
    (server, ours)
}

#[test]
fn deploy() {
    let act = Act::with_example("deploy.yml");
    let project = &act.project;
    let (server, ours) = comments();
    let url = format!("{}/comments", server.address);
    let good = project.release(GOOD);
    act.on_pull_request("opened", &url).exits(0);
    assert!(project.job("web").is_null());
    let first = ours.lock().unwrap().clone();

    assert_logged(&act.on_main("push", &[]).exits(0), "url=http://127.0.0.1");
    assert_eq!(project.image_of("web"), good);
    assert_eq!(project.platform.stack.consul.statuses("web"), ["passing"; 2]);

    project.commit();
    act.on_pull_request("synchronize", &url).exits(1);
    let second = ours.lock().unwrap().clone();
    assert!(first.len() == 1 && second.len() == 1 && first != second, "{first:?} {second:?}");
    assert_logged(&act.on_main("push", &[]).exits(1), "outcome=invalid");
    assert_eq!(project.job("web")["Version"], 0);

    project.release(CRASHING);
    let failed = act.on_main("push", &[]).exits(1);
    assert_logged(&failed, "FATAL: no such table");
    assert_logged(&failed, "rolled-back=true");
    assert_eq!(project.image_of("web"), good);
}

#[test]
fn release() {
    let act = Act::with_example("release.yml");
    let image = act.project.release(GOOD);
    for _ in 0..2 {
        let output = act.on_main("push", &[]).exits(0);
        let runs = act.project.scene.api.list("/v1/job/migrate/allocations");
        assert_eq!(runs.len(), 1, "{output}");
    }
    assert_eq!(act.project.image_of("web"), image);
    assert_eq!(act.project.platform.stack.consul.statuses("web"), ["passing"; 3]);
}

#[test]
fn canary() {
    let act = Act::with_example("canary.yml");
    act.project.establish();
    act.project.add_parameterized_job("warm-cache");
    let image = act.project.release(GOOD);
    act.on_main("push", &[]).exits(0);
    assert_eq!(act.project.image_of("web"), image);
    assert_eq!(act.project.job("web/deployment")["TaskGroups"]["web"]["Promoted"], true);
    assert_eq!(act.project.scene.api.list("/v1/jobs?prefix=warm-cache/").len(), 1);
}

#[test]
fn rollback() {
    let act = Act::with_example("rollback.yml");
    let first = act.project.establish();
    act.project.establish();
    for _ in 0..2 {
        act.on_main("workflow_dispatch", &[]).exits(0);
        assert_eq!(act.project.job("web")["Version"], 2);
    }
    assert_eq!(act.project.image_of("web"), first);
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
    act.on_pull_request("opened", "").exits(0);
    assert_eq!(act.project.image_of("web-7?namespace=preview"), image);
    for _ in 0..2 {
        act.on_pull_request("closed", "").exits(0);
        assert!(act.project.job("web-7?namespace=preview").is_null());
    }
}

#[test]
fn maintenance_and_prune() {
    let act = Act::with_example("maintenance.yml");
    let project = &act.project;
    project.establish();
    let token = format!("--secret=NOMAD_TOKEN={}", project.scene.api.token.as_ref().unwrap());
    act.on_main("workflow_dispatch", &[&token]).exits(0);
    assert_eq!(project.scene.read("calls"), "node2\n");
    assert_eq!(project.scene.cluster.node("node2")["SchedulingEligibility"], "eligible");

    project.paste("github/prune.yml", ".github/workflows/example.yml");
    assert_logged(&act.on_main("schedule", &[&token]).exits(0), "outcome=passed");
}

#[test]
fn setup() {
    let act = Act::with_example("deploy.yml");
    let steps = json!([
        {"uses": "OWNER/nomad-gate@v0.1.0", "with": {"command": "setup"}},
        {"run": "[[ $(command -v nomad-gate) == \"$RUNNER_TEMP\"/* ]] && nomad-gate --version"},
    ]);
    let workflow = json!({"on": "push", "jobs": {"own": {"runs-on": "ubuntu-latest", "steps": steps}}});
    act.project.scene.write("shop/.github/workflows/example.yml", workflow.to_string());
    act.project.commit();
    assert_logged(&act.on_main("push", &[]).exits(0), "| nomad-gate 0.");
}
