//! `deploy --plan`: applying what was planned, and nothing else.

use crate::helpers::{Folder, SCALING, registered_release};
use crate::support::{Action, Job, Proxy, Scene};

/// Two services that run release `a`, with jobspecs for release `b`.
fn about_to_change() -> (Folder, Scene<'static>, Scene<'static>) {
    let (folder, api, web) = (Folder::new(), Scene::shared(), Scene::shared());
    for name in ["a", "b"] {
        folder.put("api", &api.service().release(name));
        folder.put("web", &web.service().release(name));
        if name == "a" {
            folder.deploy(&["--parallel"]).run().exits(0);
        }
    }
    (folder, api, web)
}

fn is_about(scene: &Scene) -> impl Fn(&crate::support::Request) -> bool + use<> {
    let id = scene.id.clone();
    move |request| request.is_write() && String::from_utf8_lossy(&request.body).contains(&id)
}

#[test]
fn what_was_planned_is_applied_and_a_retry_passes_through() {
    let (folder, api, web) = about_to_change();
    let new = Scene::shared();
    folder.put("new", &new.batch().release("hunter2"));
    folder.plan();
    assert!(!folder.home.read("plan.json").contains("hunter2"));
    assert_eq!(folder.apply(&["--parallel"]).run().exits(0).result["changed"], true);
    folder.gate(&["restart", &api.id]).run().exits(0);
    assert_eq!(folder.apply(&[]).run().exits(0).result["changed"], false);
    assert_eq!((api.version(), web.version(), new.version()), (2, 1, 0));
}

#[test]
fn other_jobs_than_were_planned_are_refused_before_any_write() {
    let (folder, api, web) = about_to_change();
    folder.plan();
    let proxy = Proxy::start(&api.api.address, |_| Action::Pass);
    let refuses = |arguments: &[&str], why: &str| {
        let deploy = folder.gate(&["deploy", "--plan", "plan.json"]).args(arguments);
        deploy.env("NOMAD_ADDR", &proxy.address).run().exits(5).finds("not-as-planned").says(why);
    };
    refuses(&["jobs/api.nomad.hcl"], &format!("the plan also has {}", web.id));
    refuses(&["jobs", &api.jobspec(&Job::new("extra", "batch"))], "the plan has no job extra");
    refuses(&["jobs", "--namespace", "other"], "in namespace other");
    refuses(&["jobs", "--preserve-counts"], "is not the job that was planned");
    folder.put("web", &web.service().release("c"));
    refuses(&["jobs"], &format!("{} is not the job that was planned", web.id));
    assert_eq!(proxy.writes(), [""; 0]);
}

#[test]
fn a_rival_deploy_between_plan_and_apply_is_not_overwritten() {
    let (folder, api, web) = about_to_change();
    folder.plan();
    web.register(&web.service().release("hotfix"));
    folder.apply(&[]).run().exits(4).says("someone has registered v1 since the plan");
    assert_eq!((registered_release(&api), registered_release(&web)), ("a".into(), "hotfix".into()));
}

#[test]
fn a_rival_deploy_between_two_jobs_is_not_overwritten() {
    let (folder, api, web) = about_to_change();
    folder.plan();
    let proxy = web.rival_before(is_about(&api), &web.service().release("hotfix"));
    folder.apply(&[]).env("NOMAD_ADDR", &proxy.address).run().exits(4).says("since the plan");
    assert_eq!((registered_release(&api), registered_release(&web)), ("b".into(), "hotfix".into()));
}

#[test]
fn without_a_plan_a_rival_deploy_stays_too() {
    let (folder, api, web) = about_to_change();
    let proxy = web.rival_before(is_about(&api), &web.service().release("hotfix"));
    folder
        .deploy(&[])
        .env("NOMAD_ADDR", &proxy.address)
        .run()
        .exits(4)
        .says("someone else has registered v1");
    assert_eq!((web.version(), registered_release(&web)), (1, "hotfix".into()));
}

#[test]
fn after_a_rollback_the_same_plan_applies_again() {
    let (folder, api, web) = about_to_change();
    folder.gate(&["restart", &api.id]).run().exits(0);
    folder.plan();
    let flags = ["--parallel", "--rollback", "--verify", "test -e fixed"];
    folder.apply(&flags).run().exits(1);
    assert_eq!((registered_release(&api), registered_release(&web)), ("a".into(), "a".into()));
    folder.home.write("fixed", "");
    folder.apply(&flags).run().exits(0);
    assert_eq!((registered_release(&api), registered_release(&web)), ("b".into(), "b".into()));
}

#[test]
fn a_plan_applies_past_a_random_value_and_an_autoscalers_move() {
    let scene = Scene::shared();
    let job = |name| scene.service().release(name).in_group(SCALING).in_job("meta {\nrun = uuidv4()\n}");
    scene.establish(&job("a"), 1);
    scene.gate(&["plan", &scene.jobspec(&job("b")), "--result", "plan.json"]).run().exits(0);
    scene.scale(2);
    scene.deploy(&job("b")).args(&["--plan", "plan.json"]).run().exits(0);
    assert_eq!(scene.running(scene.version()), 2);
}
