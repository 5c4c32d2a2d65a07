//! Each pipeline in `ci-examples/gitlab`, with the shell executor in place of the image.

use serde_json::json;
use test_support::{Output, Registry};

use crate::project::{CRASHING, GOOD, Project, REPOSITORY, assert_logged, run};

const MERGE_REQUEST: &str = "merge_request_event";

fn with_example(name: &str) -> Project {
    let project = Project::new();
    project.paste(&format!("gitlab/{name}.gitlab-ci.yml"), ".gitlab-ci.yml");
    project.scene.write("shop/.gitignore", ".gitlab-ci-local\n");
    project
}

/// Runs a pipeline for merge request 7, or else for main.
fn pipeline(project: &Project, source: &str, arguments: &[&str]) -> Output {
    let stack = &project.platform.stack;
    let is_main = source != MERGE_REQUEST;
    let claims = json!({
        "project_path": REPOSITORY, "pipeline_source": source, "ref_type": "branch",
        "ref": if is_main { "main" } else { "topic" },
        "ref_protected": is_main.to_string(),
        "environment": "production",
    });
    let variables = [
        ("CI_PIPELINE_SOURCE", source.to_owned()),
        ("CI_MERGE_REQUEST_IID", "7".into()),
        ("CI_REGISTRY", stack.private_registry.host.clone()),
        ("CI_REGISTRY_USER", Registry::USER.into()),
        ("CI_REGISTRY_PASSWORD", Registry::PASSWORD.into()),
        ("CI_REGISTRY_IMAGE", stack.registry.name("shop")),
        ("NOMAD_ADDR", project.scene.api.address.clone()),
        ("NOMAD_LOGIN_TOKEN", project.platform.gitlab.sign(&claims)),
    ];
    let mut command = project.command("gitlab-ci-local");
    command.args(["--force-shell-executor", "--shell-isolation", "--no-artifacts-to-source"]);
    for (name, value) in variables.into_iter().chain(stack.consul.environment()) {
        command.arg(format!("--variable={name}={value}"));
    }
    run(command.args(arguments))
}

#[test]
fn deploy() {
    let project = with_example("deploy");
    let good = project.release(GOOD);
    // The nodes have no login, so only the plan can use the registry that wants one.
    let private =
        format!("--variable=CI_REGISTRY_IMAGE={}", project.platform.stack.private_registry.name("shop"));
    assert_logged(&pipeline(&project, MERGE_REQUEST, &[&private]).exits(0), "sha256:");
    assert!(project.job("web").is_null());
    pipeline(&project, "push", &[]).exits(0);
    assert_eq!(project.image_of("web"), good);

    project.release(CRASHING);
    assert_logged(&pipeline(&project, "push", &[]).exits(1), "FATAL: no such table");
    assert_eq!(project.image_of("web"), good);
}

#[test]
fn release() {
    let project = with_example("release");
    let image = project.release(GOOD);
    pipeline(&project, "push", &["--manual", "deploy"]).exits(0);
    assert_eq!(project.image_of("web"), image);
    assert_eq!(project.job("migrate")["Status"], "dead");

    project.release(GOOD);
    pipeline(&project, "push", &["--stage", "test"]).exits(0);
    project.scene.api.post("/v1/job/web/scale", json!({"Target": {"Group": "web"}, "Count": 2}));
    assert_logged(&pipeline(&project, "push", &["deploy"]).exits(1), "SUPERSEDED");
    assert_eq!(project.image_of("web"), image);
}

#[test]
fn canary() {
    let project = with_example("canary");
    let is_promoted = || project.job("web/deployment")["TaskGroups"]["web"]["Promoted"] == true;
    project.establish();
    project.release(GOOD);
    pipeline(&project, "push", &["canary"]).exits(0);
    assert!(!is_promoted());
    pipeline(&project, "push", &["promote"]).exits(0);
    assert!(is_promoted());

    project.release(GOOD);
    pipeline(&project, "push", &["canary"]).exits(0);
    let deployment = project.job("web/deployment")["ID"].as_str().unwrap().to_owned();
    project.scene.api.post(&format!("/v1/deployment/fail/{deployment}"), json!({}));
    pipeline(&project, "push", &["promote"]).exits(1);
}

#[test]
fn rollback() {
    let project = with_example("rollback");
    let first = project.establish();
    project.establish();
    pipeline(&project, "web", &["--variable=ROLLBACK_JOBS=web"]).exits(0);
    assert_eq!(project.image_of("web"), first);
}

#[test]
fn rotate_secret() {
    let project = with_example("rotate-secret");
    project.establish();
    pipeline(&project, "schedule", &["--variable=ROTATE=true"]).exits(0);
    assert_eq!(project.scene.read("calls"), "add-new\nrevoke-old\n");
    assert_eq!(project.job("web")["Version"], 1);
}

#[test]
fn preview() {
    let project = with_example("preview");
    let image = project.release(GOOD);
    pipeline(&project, MERGE_REQUEST, &[]).exits(0);
    assert_eq!(project.image_of("web-7?namespace=preview"), image);
    pipeline(&project, MERGE_REQUEST, &["remove-preview"]).exits(0);
    assert!(project.job("web-7?namespace=preview").is_null());
}

#[test]
fn nodes() {
    let project = with_example("nodes");
    project.establish();
    let token = format!("--variable=NOMAD_TOKEN={}", project.scene.api.token.as_ref().unwrap());
    pipeline(&project, "web", &[&token, "--variable=NODES=node1"]).exits(0);
    assert_eq!(project.scene.read("calls"), "node1\n");
    assert_logged(&pipeline(&project, "schedule", &[&token]).exits(0), "PASSED");
}
