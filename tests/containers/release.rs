//! A whole release of Docker jobs with Consul checks.

use test_support::Scene;

use crate::networks::{SERVE, fetch_each, network};
use crate::scene;

#[test]
fn a_release_is_planned_applied_and_undone() {
    let ((stack, api, api_job), (_, web, web_job)) = (scene(), scene());
    let write = |release: &str| {
        for (name, scene, job) in [("api", &api, &api_job), ("web", &web, &web_job)] {
            let job =
                job.clone().script(SERVE).on_node("node1").in_group(&network("bridge")).release(release);
            api.write(&format!("jobs/{name}.nomad.hcl"), job.consul_service(&scene.id, "").hcl());
        }
    };
    let gate = |arguments: &[&str]| api.gate(arguments).envs(stack.consul.environment()).run().exits(0);
    let live = |scene: &Scene| scene.job()["TaskGroups"][0]["Tasks"][0]["Env"]["RELEASE"].clone();
    let verify = fetch_each("NOMAD_GATE_ADDRESSES_HTTP");
    for release in ["a", "b"] {
        write(release);
        gate(&["plan", "jobs", "--result", "plan.json"]);
        gate(&[
            "deploy",
            "jobs",
            "--plan",
            "plan.json",
            "--parallel",
            "--verify",
            &verify,
            "--result",
            "run.json",
        ]);
        assert_eq!([live(&api), live(&web)], [release; 2]);
    }
    gate(&["plan", "jobs", "--fail-on-changes"]);

    let undone = gate(&["rollback", "--from", "run.json", "--checks", "required"]);
    assert_eq!([live(&api), live(&web)], ["a"; 2]);
    assert_eq!([&undone.result["jobs"][0]["basis"], &undone.result["jobs"][1]["basis"]], ["checks"; 2]);
}
