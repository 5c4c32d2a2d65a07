//! Each pipeline in `ci-examples/gitlab`, with the shell executor in place of the image.

use serde_json::json;
use test_support::Output;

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
    assert_logged(&pipeline(&project, MERGE_REQUEST, &[]).exits(0), "2 to create");
    assert!(project.job("web").is_null());
    pipeline(&project, "push", &[]).exits(0);
    assert_eq!(project.image_of("web"), good);

    project.release(CRASHING);
    assert_logged(&pipeline(&project, "push", &[]).exits(1), "FATAL: no such table");
    project.release(GOOD);
    pipeline(&project, "push", &[]).exits(0);
    pipeline(&project, "push", &["rollback"]).exits(0);
    assert_eq!(project.image_of("web"), good);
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
