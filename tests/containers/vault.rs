//! Secrets that arrive, and each way that they do not.

use std::sync::{PoisonError, RwLock};

use serde_json::json;
use test_support::{Job, Output, Scene, Stack, Vault, eventually, nomad_is_at_least};

/// Written by the test that seals Vault, and read by the rest.
static UNSEALED: RwLock<()> = RwLock::new(());

fn reading(job: Job, path: &str) -> Job {
    let text = format!("{{{{ with secret {path:?} }}}}{{{{ .Data.password }}}}{{{{ end }}}}");
    job.in_task(&format!("template {{\ndestination = \"secrets/password\"\ndata = {text:?}\n}}"))
}

/// Ends the rollout as soon as the cause is on screen, rather than at its deadline.
fn until_blocked(scene: &Scene, job: &Job) -> Output {
    let running = scene.deploy(job).spawn().until_it_says("is waiting for a template");
    scene.steer_deployment(0, "fail");
    running.finish()
}

#[test]
fn a_secret_reaches_its_container() {
    let _unsealed = UNSEALED.read().unwrap_or_else(PoisonError::into_inner);
    let (stack, scene, job) = crate::scene();
    stack.vault.api.post("/v1/secret/app/db", json!({"password": "correct-horse"}));
    let job = job.script("case $(cat /secrets/password) in c*e) exec sleep 3600;; *) exit 1;; esac");
    scene
        .deploy(&reading(job, "secret/app/db").in_task(Vault::block()))
        .run()
        .exits(0)
        .never_says("correct-horse");
}

#[test]
fn a_secret_that_is_missing() {
    let _unsealed = UNSEALED.read().unwrap_or_else(PoisonError::into_inner);
    let scene = Scene::on(&Stack::shared().nomad);
    let job = reading(scene.service(), "secret/app/absent").in_group(Vault::block());
    let output = until_blocked(&scene, &job)
        .says("secret/app/absent")
        .hints("template-blocked", "check that the secret exists");
    output.never_says("no vault block");
}

#[test]
fn a_secret_with_no_vault_block() {
    let _unsealed = UNSEALED.read().unwrap_or_else(PoisonError::into_inner);
    let scene = Scene::on(&Stack::shared().nomad);
    until_blocked(&scene, &reading(scene.service(), "secret/app/db"))
        .hints("template-blocked", "the task has no vault block");
}

#[test]
fn a_role_that_is_missing_or_refuses_the_job() {
    let _unsealed = UNSEALED.read().unwrap_or_else(PoisonError::into_inner);
    let scene = Scene::on(&Stack::shared().nomad);
    let deploy = |block: &str| scene.deploy(&scene.service().in_task(block)).run();
    if !nomad_is_at_least(1, 7) {
        // There are no roles yet, and the server checks the block.
        deploy("vault {\npolicies = [\"root\"]\n}").exits(5).says("root");
        return;
    }
    let output = deploy("vault {\nrole = \"typo\"\n}").exits(1).says("create the role");
    let finding = output.finding("task-killed");
    assert_eq!(finding["message"], "web/app has no usable Vault role: role \"typo\" could not be found");
    assert!(finding["evidence"].to_string().contains("/v1/auth/jwt-nomad/login"), "{finding}");
    deploy("vault {\nrole = \"picky\"\n}").exits(1).says("could not log in to Vault: error validating token");
}

#[test]
fn a_vault_that_is_sealed() {
    let stack = Stack::shared();
    let _sealed = UNSEALED.write().unwrap_or_else(PoisonError::into_inner);
    let scene = Scene::on(&stack.nomad);
    let job = scene.service().in_task(Vault::block()).update("healthy_deadline", "10s");
    stack.vault.seal();
    let output = scene.deploy(&job).args(&["--placement-timeout", "0s"]).run();
    stack.vault.unseal();
    for node in ["node1", "node2"] {
        eventually("Vault to be found", || stack.nomad.node(node)["Attributes"]["vault.version"].is_string());
    }
    // Nomad kills the task, keeps it waiting or places nothing, by its version and by when it last looked.
    assert!(matches!(output.code, Some(1 | 2)), "{output}");
    output.says("unseal");
}
