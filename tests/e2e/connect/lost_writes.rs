//! Work never runs twice, and a write whose fate is unknown is called that.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::helpers::children;
use crate::support::{Action, Cluster, Proxy, Request, Scene, eventually};

#[test]
fn a_periodic_launch_is_sent_again_only_if_it_cannot_have_arrived() {
    let scene = Scene::shared();
    scene.register(&scene.batch().in_job("periodic {\ncron = \"0 0 29 2 *\"\n}"));
    let answering = |status, body: &str| {
        Proxy::once(&scene.api.address, Request::is_write, Action::Reply(status, body.into()))
    };
    let dispatch = |proxy: &Proxy| scene.gate(&["dispatch", &scene.id]).env("NOMAD_ADDR", &proxy.address);

    let never_arrives = answering(504, "");
    dispatch(&never_arrives)
        .args(&["--retry-for", "2s"])
        .run()
        .exits(6)
        .says("may have been started")
        .says("not sent again");
    assert_eq!((never_arrives.writes().len(), children(&scene)), (1, 0));

    let arrives_late = answering(504, "");
    let running = dispatch(&arrives_late).spawn();
    eventually("a few looks for the child", || arrives_late.requests().len() > 5);
    scene.api.post(&format!("/v1/job/{}/periodic/force", scene.id), json!({}));
    running.finish().exits(0);
    assert_eq!((arrives_late.writes().len(), children(&scene)), (1, 1));

    let no_leader = answering(500, "No cluster leader");
    dispatch(&no_leader).run().exits(0);
    assert_eq!(no_leader.writes().len(), 2);
}

/// From 1.11.2, that is how Nomad answers one of two dispatches that overlap with one token.
#[test]
fn a_dispatch_that_names_a_child_that_was_never_made_finds_the_real_one() {
    let scene = Scene::shared();
    scene.register(&scene.batch().in_job("parameterized {}"));
    let rename = Action::Rewrite(|reply| reply.replace("/dispatch-", "/dispatch-0"));
    let proxy = Proxy::once(&scene.api.address, Request::is_write, rename);
    scene
        .gate(&["dispatch", &scene.id, "--idempotency-token", "t"])
        .env("NOMAD_ADDR", &proxy.address)
        .run()
        .exits(0);
    assert_eq!(children(&scene), 1);
}

/// Nomad gets the first write that `matches`, and is out of reach from then on.
fn outage_after(scene: &Scene, matches: fn(&Request) -> bool) -> Proxy {
    let has_begun = AtomicBool::new(false);
    Proxy::start(&scene.api.address, move |request| {
        if has_begun.load(Ordering::SeqCst) {
            return Action::Reply(502, String::new());
        }
        if request.is_write() && matches(request) {
            has_begun.store(true, Ordering::SeqCst);
            return Action::LoseReply(None);
        }
        Action::Pass
    })
}

#[test]
fn a_write_whose_fate_is_unknown_replaces_the_last_state_seen() {
    let cluster = Cluster::with_clients(1);
    let scene = Scene::on(&cluster);
    let now_after = |arguments: &[&str], code, matches| {
        let proxy = outage_after(&scene, matches);
        let gate = scene.gate(arguments).args(&["--retry-for", "1s"]).env("NOMAD_ADDR", &proxy.address);
        gate.run().exits(code).subject()["now"].as_str().unwrap().to_owned()
    };
    scene.establish(&scene.service(), 1);
    let canary = scene.jobspec(&scene.service().release("2").update("canary", 1));
    let now = now_after(&["deploy", &canary, "--canary", "promote"], 6, |request| {
        request.path().contains("/promote/")
    });
    assert!(now.contains("may have been promoted"), "{now}");

    eventually("the rollout to end", || scene.deployment(1)["Status"] == "successful");
    let bad = scene.jobspec(&scene.service().crashing());
    let now = now_after(&["deploy", &bad, "--rollback"], 1, |request| request.path().ends_with("/revert"));
    assert!(now.contains("may have been reverted"), "{now}");

    let now = now_after(&["drain", "node1"], 6, |_| true);
    assert!(now.contains("eligibility may have been changed"), "{now}");
    assert_eq!(cluster.node("node1")["SchedulingEligibility"], "ineligible");
}
