//! The auth methods, binding rules and policies in `ci-examples/access`, as its script applies them.

use serde_json::{Value, json};

use crate::support::{Cluster, Gate, Issuer, Scene, Shape, nomad_is_at_least};

/// The claims of a deploy from main, and what else a platform signs.
struct Claims {
    deploy: Value,
    /// It has edited its pipeline to name the production environment.
    pull_request: Value,
    /// Each differs from `deploy` in one way that must cost it the right to deploy.
    lesser: Vec<Value>,
    other_repository: Value,
}

fn with(claims: &Value, changes: &Value) -> Value {
    let mut claims = claims.as_object().unwrap().clone();
    claims.extend(changes.as_object().unwrap().clone());
    claims.retain(|_, value| !value.is_null());
    claims.into()
}

fn only_main_deploys(platform: &'static str, claims: Claims) {
    let cluster = Cluster::start(Shape { acl: true, ..Shape::default() });
    let scene = Scene::on(&cluster);
    let issuer = Issuer::start(platform);
    let as_one_with = |changes: &Value, arguments: &[&str]| -> Gate {
        let jwt = issuer.sign(&with(&claims.deploy, changes));
        let gate = scene.gate(arguments).args(&["--auth-method", platform]);
        gate.without("NOMAD_TOKEN").env("NOMAD_LOGIN_TOKEN", jwt)
    };
    let main = json!({});
    let deploy = |changes: &Value, release: &str| {
        as_one_with(changes, &["deploy", &scene.jobspec(&scene.service().release(release))]).run()
    };
    deploy(&main, "a").exits(6).says("Nomad has no auth method of that name");

    let can_plan = nomad_is_at_least(1, 11);
    for _ in 0..2 {
        let output = issuer.set_up(&cluster, &["acme/shop"]);
        assert_eq!(output.status.success(), can_plan, "{output:?}");
        assert_eq!(String::from_utf8_lossy(&output.stderr).contains("plans are not"), !can_plan);
    }
    assert_eq!(scene.api.list("/v1/acl/binding-rules").len(), if can_plan { 2 } else { 1 });

    deploy(&main, "a").exits(0);
    for changes in claims.lesser.iter().chain([&claims.pull_request]) {
        deploy(changes, "b").exits(6).says(if can_plan { "needs submit-job" } else { "no binding rule" });
    }
    as_one_with(&claims.pull_request, &["stop", &scene.id]).run().exits(6);
    let changed = scene.jobspec(&scene.service().release("b"));
    as_one_with(&claims.pull_request, &["plan", &changed]).run().exits(if can_plan { 0 } else { 6 });
    deploy(&claims.other_repository, "b").exits(6).says("no binding rule gives it a role");
    for foreign in [json!({"aud": "vault"}), json!({"iss": "https://issuer.example"})] {
        deploy(&foreign, "b").exits(6).says("was refused");
    }
    assert_eq!(scene.version(), 0);

    deploy(&main, "b").exits(0);
    for command in ["restart", "rollback", "stop"] {
        as_one_with(&main, &[command, &scene.id]).run().exits(0);
    }

    // The namespace lets in only Docker tasks, so its refusal shows that the token got that far.
    assert_eq!(issuer.set_up(&cluster, &["acme/shop", "--previews"]).status.success(), can_plan);
    let preview = scene.jobspec(&scene.service().in_job("namespace = \"preview\""));
    as_one_with(&claims.pull_request, &["deploy", &preview]).run().exits(5).says("raw_exec");
    as_one_with(&main, &["deploy", &preview]).run().exits(6);
    deploy(&claims.pull_request, "c").exits(6);
}

#[test]
fn on_github_a_pull_request_plans_and_only_main_deploys() {
    let claims = Claims {
        deploy: json!({
            "repository": "acme/shop", "ref": "refs/heads/main", "environment": "production", "event_name": "push",
        }),
        pull_request: json!({"ref": "refs/pull/7/merge", "event_name": "pull_request"}),
        lesser: vec![
            json!({"environment": null}),
            json!({"ref": "refs/heads/topic"}),
            json!({"ref": "refs/tags/main"}),
        ],
        other_repository: json!({"repository": "acme/shop-fork"}),
    };
    only_main_deploys("github", claims);
}

#[test]
fn on_gitlab_a_merge_request_plans_and_only_main_deploys() {
    let claims = Claims {
        deploy: json!({
            "project_path": "acme/shop", "ref": "main", "ref_type": "branch", "ref_protected": "true",
            "environment": "production", "pipeline_source": "push",
        }),
        pull_request: json!({"pipeline_source": "merge_request_event"}),
        lesser: vec![
            json!({"environment": null}),
            json!({"ref": "topic"}),
            json!({"ref_type": "tag"}),
            json!({"ref_protected": "false"}),
        ],
        other_repository: json!({"project_path": "acme/shop-fork"}),
    };
    only_main_deploys("gitlab", claims);
}

#[test]
fn a_login_to_a_cluster_without_acls_says_so() {
    let scene = Scene::shared();
    let jwt = Issuer::start("gitlab").sign(&json!({}));
    let deploy = scene.deploy(&scene.service()).args(&["--auth-method", "gitlab"]);
    deploy.env("NOMAD_LOGIN_TOKEN", jwt).run().exits(6).says("leave the auth method out");
}
