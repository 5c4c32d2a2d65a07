//! Which release `promote` and `rollback` mean, when the last run was not a plain one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::Signal;

use super::{PLAIN, Repository};
use crate::support::{Action, Job, Proxy, eventually};

fn released(names: &[&str]) -> Repository<'static> {
    let shop = Repository::new(PLAIN);
    for name in names {
        shop.put("api", "service", |job| job.release(name));
        shop.gate("deploy").run().exits(0);
    }
    shop
}

#[test]
fn canaries_that_no_run_has_passed_are_not_promoted() {
    let shop = released(&["1"]);
    shop.put("api", "service", |job| job.release("2").update("canary", 1));
    let cancelled = shop.gate("deploy --soak 1h").spawn().until_it_says("soaking");
    cancelled.signal(Signal::TERM);
    cancelled.finish().exits(143);
    for command in ["promote", "promote --soak 1s"] {
        shop.gate(command).run().exits(5).says("deploy it again");
    }

    shop.scene.register(&Job::new(&shop.named("@-api"), "service").release("3").update("canary", 1));
    shop.gate("promote --soak 1s")
        .run()
        .exits(0)
        .says("AWAITING PROMOTION")
        .never_says("promoted the canaries");
}

#[test]
fn a_restart_is_no_release_and_one_that_was_taken_back_is_no_way_back() {
    let shop = released(&["1", "2"]);
    shop.gate("restart").run().exits(0);
    shop.gate("rollback --verify false").run().exits(1);
    assert_eq!(shop.releases("api", "default"), "1");
    shop.put("api", "service", |job| job.release("3"));
    shop.gate("deploy --verify false").run().exits(1).finds("not-rolled-back");
}

#[test]
fn a_release_that_is_shipped_again_can_be_taken_back_again() {
    let shop = released(&["1", "2"]);
    for _ in 0..2 {
        shop.gate("deploy").run().exits(0);
        shop.gate("rollback --config nomad-gate.hcl @-api").run().exits(0);
        assert_eq!(shop.releases("api", "default"), "1");
    }
}

#[test]
fn a_rollback_that_stops_a_release_before_its_first_write_leaves_the_one_before() {
    let shop = released(&["1", "2"]);
    shop.put("api", "service", |job| job.release("3"));
    let is_held = Arc::new(AtomicBool::new(true));
    let proxy = Proxy::start(&shop.scene.api.address, {
        let is_held = is_held.clone();
        move |request| {
            eventually("the rollback", || {
                !(request.path().ends_with("/plan") && is_held.load(Ordering::SeqCst))
            });
            Action::Pass
        }
    });
    let deploy = shop.gate("deploy").env("NOMAD_ADDR", &proxy.address).spawn();
    eventually("its plan", || proxy.requests().iter().any(|request| request.path().ends_with("/plan")));
    shop.gate("rollback").run().exits(5).says("before it changed a job");
    is_held.store(false, Ordering::SeqCst);
    deploy.finish().exits(4);
    assert_eq!(shop.releases("api", "default"), "2");
}

#[test]
fn errors_at_an_unchanged_jobs_door_take_back_the_job_that_changed() {
    let shop = released(&["1"]);
    let (api, path) = (shop.scene.api.clone(), shop.named("/v1/job/@-api"));
    let door = Proxy::serving(move |_| {
        Action::Reply(if api.get(&path)["Version"] == 1 { 500 } else { 200 }, String::new())
    });
    shop.put("web", "service", |job| job.release("1"));
    shop.gate("deploy").run().exits(0);
    let probe =
        format!("probe {{\nurl = \"{}/?token=in-the-query&page=1\"\nsettle = \"4s\"\n}}", door.address);
    shop.write("nomad-gate.hcl", &format!("{PLAIN}job \"@-web\" {{\n{probe}\n}}"));
    shop.put("api", "service", |job| job.release("2"));
    shop.gate("deploy").run().exits(1).finds("probe-failed").says("page=1").never_says("in-the-query");
    assert_eq!(shop.releases("api web", "default"), "1 1");
}
