//! `promote --from`: promoting the canaries that a run left waiting.

use crate::helpers::{Folder, PERIODIC, assert_live, registered_release};
use crate::support::{Action, Job, Proxy, Scene};

/// Two services whose canaries of release `b` are held, one that has none, and a periodic job.
struct Held {
    folder: Folder,
    api: Scene<'static>,
    web: Scene<'static>,
    worker: Scene<'static>,
    report: Scene<'static>,
}

impl Held {
    /// `web` is what `spoil` makes of it.
    fn new(spoil: impl Fn(&Scene, Job) -> Job) -> Self {
        let [api, web, worker, report] = [(); 4].map(|()| Scene::shared());
        let folder = Folder::new();
        for name in ["a", "b"] {
            let with_canary = |scene: &Scene| scene.service().release(name).count(2).update("canary", 1);
            folder.put("api", &with_canary(&api));
            folder.put("web", &if name == "b" { spoil(&web, with_canary(&web)) } else { with_canary(&web) });
            folder.put("worker", &worker.service().release(name));
            folder.put("report", &report.batch().in_job(PERIODIC).release(name));
            folder.gate(&["deploy", "jobs", "--parallel", "--result", "run.json"]).run().exits(0);
        }
        Self { folder, api, web, worker, report }
    }

    fn releases(&self) -> [String; 4] {
        [&self.api, &self.web, &self.worker, &self.report].map(registered_release)
    }
}

#[test]
fn the_versions_that_a_run_left_waiting_are_promoted_and_a_retry_passes_through() {
    let held = Held::new(|_, job| job);
    let promote = || held.folder.gate(&["promote", "--from", "run.json"]);
    let output = promote().args(&["--verify", "echo $NOMAD_GATE_STAGE >> ran"]).run().exits(0);
    assert_eq!((&output.result["outcome"], &output.result["changed"]), (&"passed".into(), &true.into()));
    let ran = held.folder.home.read("ran");
    assert_eq!(
        (ran.matches("canary").count(), ran.matches("rollout").count()),
        (2, 1),
        "the worker has no canaries"
    );
    assert_live(&held.api, "b", 2);
    assert_live(&held.web, "b", 2);
    assert_eq!(promote().run().exits(0).result["changed"], false);
}

#[test]
fn every_canary_is_checked_before_any_is_promoted() {
    let held = Held::new(|web, job| job.script(&format!("{}; exit 3", web.until_file("die"))));
    let proxy = Proxy::start(&held.api.api.address, |_| Action::Pass);
    let promote = |arguments: &[&str]| held.folder.gate(arguments).env("NOMAD_ADDR", &proxy.address);
    let last_is_bad = format!("test $NOMAD_GATE_JOB = {} || {{ sleep 2; false; }}", held.api.id);
    promote(&["promote", &held.api.id, "no-such-job"]).run().exits(5);
    promote(&["promote", &held.api.id, &held.web.id, "--verify", &last_is_bad]).run().exits(1);
    assert!(!proxy.writes().iter().any(|path| path.contains("/promote/")), "{:?}", proxy.writes());
    assert_eq!((held.api.running(0), held.api.running(1)), (2, 1));
}

#[test]
fn a_failure_after_one_promotion_takes_back_everything_that_the_run_changed() {
    // Its canary works, and the allocation after it does not.
    let held =
        Held::new(|web, job| job.script(&format!("mkdir {} || exit 3; exec sleep 3600", web.path("first"))));
    held.folder.gate(&["promote", "--from", "run.json", "--rollback"]).run().exits(1).finds("task-exited");
    assert_eq!(held.releases(), ["a"; 4]);
    for (scene, count) in [(&held.api, 2), (&held.web, 2), (&held.worker, 1)] {
        assert_live(scene, "a", count);
    }
}

#[test]
fn a_newer_version_is_not_promoted_in_the_place_of_the_runs() {
    let held = Held::new(|_, job| job);
    held.web.register(&held.web.service().release("c").count(2).update("canary", 1));
    held.folder.gate(&["promote", "--from", "run.json", "--rollback"]).run().exits(4);
    assert_eq!((held.releases(), held.api.running(0)), (["b", "c", "b", "b"].map(String::from), 2));
}
