//! When an unchanged job runs again, and when it does not.

use crate::helpers::{Folder, GOOD};
use crate::support::{Action, Cluster, Job, Proxy, Scene, Shape, eventually};

#[test]
fn only_a_job_whose_identical_version_failed_gets_a_new_one() {
    let folder = Folder::new();
    let [migrate, healthy, service, batch] = [(); 4].map(|()| Scene::shared());
    let needs_fix = format!("test -e {} || exit 3", folder.home.path("fixed"));
    folder.put("migrate", &migrate.batch().script(&format!("echo ran >> {}", folder.home.path("log"))));
    folder.put("healthy", &healthy.service());
    folder.put("service", &service.service().script(&format!("{needs_fix}; exec sleep 3600")));
    folder.put("batch", &batch.batch().script(&needs_fix));
    folder.plan();
    let flags = ["--first", "jobs/migrate.nomad.hcl", "--parallel"];
    folder.apply(&flags).run().exits(1);
    folder.home.write("fixed", "");
    folder.apply(&flags).args(&["--retry-failed=false"]).run().exits(1);

    let versions = || [&migrate, &healthy, &service, &batch].map(|scene| scene.version());
    assert_eq!(versions(), [0, 0, 0, 0]);
    folder.apply(&flags).run().exits(0).finds("retried");
    folder.apply(&flags).run().exits(0).never_says("retried");
    assert_eq!((versions(), folder.home.read("log")), ([0, 0, 1, 1], "ran\n".into()));
}

#[test]
fn held_canaries_have_not_failed() {
    let scene = Scene::shared();
    scene.deploy(&scene.service().update("canary", 1)).run().exits(0);
    for _ in 0..2 {
        scene
            .deploy(&scene.service().release("b").update("canary", 1))
            .args(&["--retry-failed"])
            .run()
            .exits(0);
    }
    assert_eq!(scene.version(), 1);
}

#[test]
fn a_failure_that_nomad_has_collected_is_retried_and_a_collected_batch_job_is_new() {
    let cluster = Cluster::with_clients(1);
    let (service, batch) = (Scene::on(&cluster), Scene::on(&cluster));
    let script = format!("test -e {} || exit 3; exec sleep 3600", service.path("fixed"));
    let job = service.service().script(&script).update("canary", 1);
    service.deploy(&service.service()).run().exits(0);
    service.deploy(&job).args(&["--rollback=false"]).run().exits(1);
    batch.deploy(&batch.batch()).run().exits(0);
    eventually("the collection", || {
        service.api.put("/v1/system/gc", serde_json::json!({}));
        service.deployment(1).is_null() && batch.job().is_null()
    });
    batch
        .gate(&["plan", &batch.jobspec(&batch.batch())])
        .run()
        .exits(0)
        .says("will run, even if it ran before");
    service.gate(&["plan", &service.jobspec(&job)]).run().exits(0).finds("rollout-unfinished");
    service.write("fixed", "");
    service.deploy(&job).args(&["--canary", "promote"]).run().exits(0).finds("retried");
}

#[test]
fn a_new_token_does_not_run_a_finished_batch_job_again() {
    let cluster = Cluster::start(Shape { acl: true, ..Shape::default() });
    let scene = Scene::on(&cluster);
    let with_new_token = |arguments: &[&str]| {
        let token = cluster.token(include_str!("../../../ci-examples/access/deploy.policy.hcl"));
        scene.gate(arguments).env("NOMAD_TOKEN", token).run().exits(0)
    };
    let jobspec = scene.jobspec(&scene.batch());
    with_new_token(&["deploy", &jobspec]);
    with_new_token(&["plan", &jobspec, "--result", "plan.json"]).says("will not run again");
    for flag in ["--quiet", "--retry-failed", "--plan=plan.json"] {
        assert_eq!(with_new_token(&["deploy", &jobspec, flag]).result["changed"], false);
        assert_eq!(scene.allocations().len(), 1);
    }
    with_new_token(&["deploy", &scene.jobspec(&scene.batch().release("b")), "--retry-failed"]);
    assert_eq!(scene.allocations().len(), 2);
}

#[test]
fn rerun_runs_once_more_and_the_next_deploy_does_not() {
    let scene = Scene::shared();
    let job = scene.batch().script(&format!("echo ran >> {}", scene.path("runs")));
    for (flags, runs) in [(&[][..], 1), (&["--rerun"], 2), (&[], 2)] {
        scene.deploy(&job).args(flags).run().exits(0);
        assert_eq!(scene.read("runs").lines().count(), runs);
    }
}

#[test]
fn rerun_retries_a_failed_rollout() {
    let scene = Scene::shared();
    let job = scene.service().script(&format!("[ -e {} ] && {GOOD}; exit 3", scene.path("mended")));
    scene.deploy(&job).run().exits(1);
    scene.write("mended", "");
    scene.deploy(&job).args(&["--rerun"]).run().exits(0);
    assert_eq!(scene.running(1), 1);
}

#[test]
fn a_job_that_is_the_same_is_never_registered_and_is_evaluated_if_it_is_not_whole() {
    let scene = Scene::shared();
    let job = scene.service().without_update_block().count(2);
    scene.establish(&job, 2);
    let proxy = Proxy::start(&scene.api.address, |_| Action::Pass);
    let deploy = |job: &Job| {
        scene
            .deploy(job)
            .env("NOMAD_ADDR", &proxy.address)
            .args(&["--placement-timeout", "0s", "--rollback=false"])
            .run()
    };
    deploy(&job).exits(0);
    assert_eq!(proxy.writes(), [""; 0]);

    let too_big = job.too_big();
    scene.register(&too_big);
    deploy(&too_big).exits(2);
    assert_eq!(proxy.writes(), [format!("/v1/job/{}/evaluate", scene.id)]);
}

#[test]
fn a_token_that_nomad_will_not_plan_with_still_deploys() {
    let scene = Scene::shared();
    for release in ["a", "b"] {
        let output =
            scene.deploy(&scene.batch().release(release)).env("NOMAD_TOKEN", "placeholder").run().exits(0);
        assert_eq!(output.result["changed"], true);
    }
}
