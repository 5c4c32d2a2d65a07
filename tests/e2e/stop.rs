//! `stop`: the verdict, and the state that it leaves.

use serde_json::json;

use crate::helpers::{PERIODIC, ship};
use crate::support::{Action, Cluster, Gate, Job, Proxy, Scene, eventually, nomad_is_at_least};

fn stop(scene: &Scene) -> Gate {
    scene.gate(&["stop", &scene.id])
}

/// Told to stop, it goes on until the test writes the file `go`. It waits for both, since to end untold is to fail.
fn ship_lingering(scene: &Scene) {
    let (ready, linger) = (scene.path("ready"), scene.until_file("go"));
    let script = format!("trap '{linger}; exit 0' INT TERM; touch {ready}; while :; do sleep 0.2; done");
    ship(scene, &scene.service().script(&script).in_task("kill_timeout = \"110s\""));
    eventually("the task to catch signals", || scene.has("ready"));
}

fn statuses(scene: &Scene) -> Vec<String> {
    scene.allocations().iter().map(|one| one["ClientStatus"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn it_passes_only_when_the_tasks_have_ended_and_purges_only_then() {
    let scene = Scene::shared();
    ship_lingering(&scene);
    stop(&scene).args(&["--purge", "--dry-run"]).run().exits(0).says("would stop v0, and purge the job");
    assert_eq!(scene.job()["Stop"], false);

    stop(&scene).args(&["--purge", "--timeout", "8s"]).run().exits(3).says("waiting for web/app on node");
    assert_eq!((&scene.job()["Stop"], statuses(&scene)), (&true.into(), vec!["running".into()]));

    // A job that is stopped already is judged in the same way.
    let running = stop(&scene).spawn().until_it_says("1 allocation still running");
    scene.write("go", "");
    let output = running.finish().exits(0);
    assert_eq!((scene.version(), statuses(&scene)), (1, vec!["complete".into()]));
    assert_eq!((output.check("shutdown"), &output.result["changed"]), ("passed", &false.into()));

    assert_eq!(stop(&scene).args(&["--purge"]).run().exits(0).result["changed"], true);
    assert!(scene.job().is_null());
}

#[test]
fn a_purge_does_not_overtake_the_scheduler() {
    let cluster = Cluster::with_clients(0);
    let scene = Scene::on(&cluster);
    cluster.pause_scheduler(true);
    scene.register(&scene.service());
    stop(&scene)
        .args(&["--purge", "--timeout", "2s"])
        .run()
        .exits(3)
        .says("the scheduler to evaluate the stop");
    assert_eq!(scene.job()["Stop"], true);
    cluster.pause_scheduler(false);
    stop(&scene).args(&["--purge"]).run().exits(0);
    assert!(scene.job().is_null());
}

#[test]
fn a_missing_job_stops_nothing_unless_it_may_be_missing() {
    let scene = Scene::shared();
    ship(&scene, &scene.system());
    let prefix = &scene.id[..scene.id.len() - 1];
    stop(&scene).args(&[prefix]).run().exits(5).hints("not-found", "--if-exists");
    assert_eq!(scene.running(0), 2);
    stop(&scene).args(&[prefix, "--if-exists"]).run().exits(0).says("there is no such job");
    assert_eq!(statuses(&scene), ["complete", "complete"]);
}

#[test]
fn starting_the_job_again_supersedes_the_stop_and_saves_it_from_the_purge() {
    let scene = Scene::shared();
    ship_lingering(&scene);
    let running = stop(&scene).args(&["--purge"]).spawn().until_it_says("still running");
    scene.register(&scene.service());
    running.finish().exits(4).says("started the job again");
    scene.write("go", "");
    assert_eq!(scene.job()["Stop"], false);
}

#[test]
fn a_job_that_is_started_again_while_another_stops_is_no_pass() {
    let (quick, slow) = (Scene::shared(), Scene::shared());
    ship(&quick, &quick.service());
    ship_lingering(&slow);
    let running =
        stop(&quick).args(&[&slow.id]).spawn().until_it_says(&format!("{} v1: 1 allocation", slow.id));
    quick.establish(&quick.service(), 1);
    slow.write("go", "");
    running.finish().exits(4).says(&format!("someone has started {} again", quick.id));
}

#[test]
fn a_node_that_cannot_be_heard_from_is_never_a_pass() {
    let cluster = Cluster::with_clients(1);
    let [silent, disconnected, lost_earlier] = [(); 3].map(|()| Scene::on(&cluster));
    let waits = if nomad_is_at_least(1, 8) {
        "disconnect {\nlost_after = \"1h\"\n}"
    } else {
        "max_client_disconnect = \"1h\""
    };
    ship(&silent, &silent.service());
    ship(&disconnected, &disconnected.service().in_group(waits));
    ship(&lost_earlier, &lost_earlier.service());
    cluster.kill_agent("node1");

    for scene in [&silent, &silent, &disconnected] {
        let output = stop(scene)
            .args(&["--purge", "--retry-for", "3s"])
            .run()
            .exits(1)
            .says("node1 cannot be heard from");
        assert_eq!(
            (&output.finding("node-lost")["node"], &scene.job()["Stop"]),
            (&"node1".into(), &true.into())
        );
    }
    eventually("the loss", || statuses(&lost_earlier) == ["lost"]);
    for _ in 0..2 {
        let output = stop(&lost_earlier).run().exits(0).says("was lost on node1 before the stop");
        assert_eq!(output.finding("node-lost")["severity"], "warning");
    }
}

#[test]
fn children_are_waited_for_left_or_stopped() {
    for (block, launch) in [("parameterized {}", "dispatch"), (PERIODIC, "periodic/force")] {
        let scene = Scene::shared();
        ship(&scene, &scene.batch().script("exec sleep 3600").in_job(block));
        scene.api.post(&format!("/v1/job/{}/{launch}", scene.id), json!({}));
        // Only its name makes this one look like a child.
        let stranger = Job::new(&format!("{}/by-hand", scene.id), "service");
        scene.register(&stranger);
        let running = || {
            let all =
                scene.api.list("/v1/allocations").into_iter().filter(|one| one["ClientStatus"] == "running");
            let ids = all.map(|one| one["JobID"].as_str().unwrap().to_owned());
            ids.filter(|id| id.starts_with(&scene.id)).collect::<Vec<_>>()
        };
        eventually("the child and the stranger", || running().len() == 2);
        let child = running().into_iter().find(|id| *id != stranger.id).unwrap();

        stop(&scene).args(&["--timeout", "2s"]).run().exits(3).says(&format!("waiting for {child} to end"));
        stop(&scene)
            .args(&["--purge", "--children=false"])
            .run()
            .exits(0)
            .says(&format!("go on running: {child}\n"));
        assert_eq!((scene.job().is_null(), running().len()), (true, 2));
        let output = stop(&scene).args(&["--children", "--if-exists", "--purge"]).run().exits(0);
        assert_eq!((output.check("children"), running()), ("passed", vec![stranger.id.clone()]));
        assert!(scene.api.get(&format!("/v1/job/{child}")).is_null());
    }
}

#[test]
fn a_lost_reply_is_not_followed_by_a_second_stop_or_purge() {
    let scene = Scene::shared();
    ship(&scene, &scene.service());
    let proxy = Proxy::start(&scene.api.address, |request| {
        if request.is_write() { Action::LoseReply(Some(504)) } else { Action::Pass }
    });
    stop(&scene).args(&["--purge"]).env("NOMAD_ADDR", &proxy.address).run().exits(0);
    assert_eq!((proxy.writes().len(), scene.job().is_null()), (2, true));
}

#[test]
fn a_stop_that_never_arrived_is_sent_again() {
    let scene = Scene::shared();
    ship(&scene, &scene.service());
    let proxy = Proxy::once(&scene.api.address, |request| request.is_write(), Action::Drop);
    stop(&scene).env("NOMAD_ADDR", &proxy.address).run().exits(0);
    assert_eq!((scene.version(), statuses(&scene)), (1, vec!["complete".into()]));
}

#[test]
fn records_that_someone_else_purges_prove_nothing() {
    let scene = Scene::shared();
    ship_lingering(&scene);
    let running = stop(&scene).spawn().until_it_says("still running");
    scene.purge();
    if scene.allocations().is_empty() {
        running.finish().exits(6).says("records were removed before it was seen to end");
        scene.write("go", "");
    } else {
        // Older versions keep them, and then the end can still be seen.
        scene.write("go", "");
        running.finish().exits(0);
        assert_eq!(statuses(&scene), ["complete"]);
    }
}

#[test]
fn it_never_passes_while_the_job_runs_however_that_is_named() {
    let scene = Scene::shared();
    let scene = {
        let name = scene.id.clone();
        scene.in_namespace(&name)
    };
    let job = scene.service().in_job(&format!("namespace = {:?}", scene.id));
    scene.write("jobs/web.nomad.hcl", job.hcl());
    for operand in ["jobs/web.nomad.hcl", "jobs"] {
        ship(&scene, &job);
        stop(&scene).args(&["--if-exists"]).run().exits(5).says(&format!("--namespace {}", scene.id));
        stop(&scene).args(&["--if-exists", "--namespace", "*"]).run().exits(5);
        scene.write("nest/deep/web.hcl", job.hcl());
        for unusable in ["nest", "jobs/*"] {
            scene.gate(&["stop", unusable, "--if-exists"]).run().exits(5);
        }
        scene.gate(&["wait", operand]).run().exits(0);
        scene.gate(&["stop", operand, "--if-exists"]).run().exits(0);
        assert!(scene.live().is_empty());
    }
}

#[test]
fn children_that_wait_for_their_schedule_are_children_too() {
    let scene = Scene::shared();
    ship(&scene, &scene.batch().in_job(PERIODIC).in_job("parameterized {}"));
    scene.gate(&["dispatch", &scene.id]).run().exits(0);
    stop(&scene).run().exits(5).says("would go on launching");
    stop(&scene).args(&["--children", "--purge"]).run().exits(0);
    assert_eq!(crate::helpers::children(&scene), 0);
}
