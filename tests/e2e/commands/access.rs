use super::assert_live;
use crate::access::documented_policy;
use crate::support::{Cluster, Job, Scene, Shape, nomad_is_at_least};

#[test]
fn the_documented_policy_is_enough_for_all_three() {
    let cluster = Cluster::start(Shape { acl: true, ..Shape::default() });
    let scene = Scene::on(&cluster).in_namespace("prod");
    let token = cluster.token(&documented_policy("### Deploying"));
    let gate =
        |arguments: &[&str]| scene.gate(arguments).env("NOMAD_TOKEN", &token).env("NOMAD_NAMESPACE", "prod");
    for name in ["a", "b"] {
        gate(&["deploy", &scene.jobspec(&scene.service().release(name))]).run().exits(0);
    }
    for command in ["restart", "rollback"] {
        gate(&[command, &scene.id]).run().exits(0);
    }
    assert_live(&scene, "a", 1);

    let reader = cluster.token(r#"namespace "prod" { capabilities = ["read-job"] }"#);
    gate(&["stop", &scene.id, "--dry-run"]).env("NOMAD_TOKEN", &reader).run().exits(0);
    let denied = gate(&["stop", &scene.id]).env("NOMAD_TOKEN", &reader).run().exits(6);
    denied.says("submit-job").says("deregister-job").says("nothing was changed");
    if nomad_is_at_least(1, 11) {
        let stopper = cluster.token(r#"namespace "prod" { capabilities = ["read-job", "deregister-job"] }"#);
        gate(&["stop", &scene.id]).env("NOMAD_TOKEN", &stopper).run().exits(0);
    }

    let parent = Job::new(&format!("{}-export", scene.id), "batch")
        .script("exec sleep 3600")
        .in_job("parameterized {}");
    scene.register(&parent);
    scene.api.post(&format!("/v1/job/{}/dispatch?namespace=prod", parent.id), serde_json::json!({}));
    gate(&["stop", &scene.id, &parent.id, "--children", "--purge"]).run().exits(0).says("stopping its child");
    assert_eq!(scene.api.list("/v1/jobs?namespace=prod").len(), 0);
}
