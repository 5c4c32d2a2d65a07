//! The verdict stays true when the network or the servers do not.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Action, Cluster, Gate, Job, Proxy, Request, Scene, Shape, eventually};

/// Its rollout lasts until the test writes the file `go`.
fn held(scene: &Scene) -> Job {
    scene.service().task("init", &scene.until_file("go"), "lifecycle {\nhook = \"prestart\"\n}")
}

fn faults() -> Vec<Action> {
    let page = "<html><head><title>We will be back</title></head></html>";
    let mut faults =
        vec![Action::Drop, Action::LoseReply(None), Action::LoseReply(Some(504)), Action::Truncate];
    let replies = [
        (502, page),
        (200, page),
        (429, "slow down"),
        (500, "No cluster leader"),
        (404, "404 page not found"),
        (200, "{}"),
        (200, ""),
    ];
    faults.extend(replies.map(|(status, body)| Action::Reply(status, body.into())));
    faults
}

/// Deploys once for each request position, with a fault at that one, until a run is too short to reach it.
fn fault_each_position(seed: u64, job: fn(&Scene) -> Job, truth: i32) {
    let mut random = fastrand::Rng::with_seed(seed);
    for first in (0..).step_by(3) {
        let runs = [first, first + 1, first + 2]
            .map(|position| (position, random.choice(faults()).unwrap()))
            .map(|(position, fault)| {
                std::thread::spawn(move || {
                    let scene = Scene::shared();
                    let label = format!("{fault:?} at {position}");
                    let proxy =
                        Proxy::once(&scene.api.address, move |request| request.position == position, fault);
                    let output = scene.deploy(&job(&scene)).env("NOMAD_ADDR", &proxy.address).run();
                    assert_eq!(
                        (output.code, scene.version(), &output.subject()["changed"]),
                        (Some(truth), 0, &json!(true)),
                        "{label}: {output}"
                    );
                    proxy.requests().len() > position
                })
            });
        if !runs.map(|run| run.join().unwrap()).contains(&true) {
            assert!(first > 9, "a deploy has more requests than this");
            break;
        }
    }
}

#[test]
fn a_fault_at_any_request_leaves_a_pass_a_pass_with_one_version() {
    // With a `scaling` block every register makes a version, so a repeated one would show.
    fault_each_position(1, |scene| scene.service().in_group("scaling {\nmin = 1\nmax = 2\n}"), 0);
}

#[test]
fn a_fault_at_any_request_leaves_a_failure_a_failure_with_one_version() {
    fault_each_position(2, |scene| scene.service().crashing(), 1);
}

#[test]
fn every_fault_on_the_register_itself_makes_one_version() {
    let scene = Scene::shared();
    scene.register(&scene.batch().in_job("parameterized {}"));
    for (position, fault) in faults().into_iter().enumerate() {
        let (label, index) = (format!("{fault:?}"), scene.job()["JobModifyIndex"].to_string());
        let proxy = Proxy::once(&scene.api.address, Request::is_register, fault);
        let job = scene.batch().in_job("parameterized {}").release(&position.to_string());
        scene.deploy(&job).args(&["--check-index", &index]).env("NOMAD_ADDR", &proxy.address).run().exits(0);
        assert_eq!(scene.version(), position as u64 + 1, "{label}");
    }
}

#[test]
fn a_rival_during_a_lost_register_is_not_overwritten() {
    let scene = Scene::shared();
    let (api, rival) = (scene.api.clone(), scene.service().release("rival").hcl());
    let proxy = Proxy::start(&scene.api.address, move |request| {
        if !request.is_register() {
            return Action::Pass;
        }
        api.post("/v1/jobs", json!({"Job": api.post("/v1/jobs/parse", json!({"JobHCL": rival}))}));
        Action::Drop
    });
    scene.deploy(&scene.service()).env("NOMAD_ADDR", &proxy.address).run().exits(4);
    assert_eq!((scene.version(), proxy.writes().len()), (0, 1));
}

#[test]
fn later_writes_happen_once_too() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    let proxy = Proxy::start(&scene.api.address, |request| {
        if request.is_write() { Action::LoseReply(Some(502)) } else { Action::Pass }
    });
    let deploy = |job: &Job| {
        scene.deploy(job).args(&["--canary", "promote", "--rollback"]).env("NOMAD_ADDR", &proxy.address).run()
    };
    deploy(&scene.service().release("2").update("canary", 1)).exits(0);
    deploy(&scene.service().crashing().reschedules(20)).exits(1).says("reverted to v1 (as v3)");
    let kinds: Vec<&str> = proxy
        .writes()
        .iter()
        .map(|path| {
            ["promote", "fail", "revert", "jobs"].into_iter().find(|kind| path.contains(kind)).unwrap()
        })
        .collect();
    assert_eq!(kinds[..5], ["jobs", "promote", "jobs", "fail", "revert"]);
    assert_eq!((scene.version(), scene.running(3)), (3, 1));
}

#[test]
fn clients_out_of_reach_cost_evidence_and_not_the_verdict() {
    let scene = Scene::shared();
    let proxy = Proxy::start(&scene.api.address, |request| {
        if request.path().starts_with("/v1/client/") {
            Action::Reply(502, String::new())
        } else {
            Action::Pass
        }
    });
    let deploy = |job: &Job| scene.deploy(job).env("NOMAD_ADDR", &proxy.address).run();
    deploy(&scene.service().checked("/nonexistent")).exits(0).says("could not be read");
    deploy(&scene.service().crashing()).exits(1).says("exited with code 3").says("no logs");
}

#[test]
fn other_jobs_changes_do_not_keep_a_waiting_run_busy() {
    let (scene, other) = (Scene::shared(), Scene::shared());
    let proxy = Proxy::start(&scene.api.address, |_| Action::Pass);
    let _running = scene
        .deploy(&scene.service().too_big())
        .env("NOMAD_ADDR", &proxy.address)
        .spawn()
        .until_it_says("exhausted");
    (0..6).for_each(|release| other.establish(&other.service().release(&release.to_string()), 1));
    // It looks again only when another of its queries wakes, which a neighbour's deployment can cause, or after 40 s.
    let requests = proxy.requests();
    let polls = requests.iter().filter(|request| request.is_long_poll());
    let (empty, others): (Vec<_>, Vec<_>) = polls.partition(|poll| poll.path().ends_with("/allocations"));
    let rests = requests[0].at.elapsed().as_secs() as usize / 40;
    assert!(empty.len() <= others.len() + rests, "{} reads of a list that stayed empty", empty.len());
}

#[test]
fn long_polls_that_are_always_cut_are_no_outage() {
    let scene = Scene::shared();
    let proxy = Proxy::start(&scene.api.address, |request| {
        if request.is_long_poll() { Action::CutAfter(Duration::from_millis(300)) } else { Action::Pass }
    });
    let job = scene.service().update("min_healthy_time", "6s");
    scene
        .deploy(&job)
        .args(&["--retry-for", "3s"])
        .env("NOMAD_ADDR", &proxy.address)
        .run()
        .exits(0)
        .never_says("retrying");
}

#[test]
fn a_peer_that_never_answers_is_tried_again() {
    let scene = Scene::shared();
    let hangs = [AtomicBool::new(true), AtomicBool::new(true)];
    let proxy = Proxy::start(&scene.api.address, move |request| {
        let kind =
            [request.is_register(), request.is_long_poll() && request.path().ends_with("/deployments")]
                .iter()
                .position(|&is| is);
        if kind.is_some_and(|kind| hangs[kind].swap(false, Ordering::SeqCst)) {
            Action::Hang
        } else {
            Action::Pass
        }
    });
    scene
        .deploy(&scene.service())
        .args(&["--retry-for", "30s"])
        .env("NOMAD_ADDR", &proxy.address)
        .run()
        .exits(0)
        .says("no answer in time");
    assert_eq!(scene.version(), 0);
}

#[test]
fn an_index_that_goes_backwards_and_a_wrong_date_change_nothing() {
    let scene = Scene::shared();
    let proxy = Proxy::start(&scene.api.address, |request| match request.position {
        ..12 => Action::Rewrite(|reply| {
            reply.replacen("X-Nomad-Index: ", "X-Nomad-Index: 9999", 1).replacen(
                "Date: ",
                "Date: Fri, 01 Jan 2100 00:00:00 GMT\r\nX-Was: ",
                1,
            )
        }),
        _ => Action::Pass,
    });
    scene
        .deploy(&scene.service())
        .args(&["--retry-for", "20s"])
        .env("NOMAD_ADDR", &proxy.address)
        .run()
        .exits(0);
    assert!(proxy.requests().iter().any(|request| request.target.contains("index=9999")));
}

/// The cluster's clock is moved instead of the runner's: every stamp in its replies loses 31 years.
#[test]
fn a_clock_far_from_the_clusters_does_not_shorten_min_healthy_time() {
    let rewind = |reply| {
        ["Create", "Modify", "Submit", "\""].iter().fold(reply, |reply: String, kind| {
            reply.replace(&format!("{kind}Time\":1"), &format!("{kind}Time\":"))
        })
    };
    let scene = Scene::shared();
    let proxy = Proxy::start(&scene.api.address, move |_| Action::Rewrite(rewind));
    let job = scene.service().update("max_parallel", 0).update("min_healthy_time", "60s");
    let running = scene
        .deploy(&job.script(&format!("{}; exit 3", scene.until_file("die"))))
        .env("NOMAD_ADDR", &proxy.address)
        .spawn();
    scene.until_running(0, 1);
    let reads = || proxy.requests().iter().filter(|request| request.path().ends_with("/allocations")).count();
    eventually("the binary to see it start", || reads() > 2);
    scene.write("die", "");
    running.finish().exits(1);
}

#[test]
fn losing_sight_of_nomad_is_unknown_and_never_failed() {
    for flags in [["--retry-for", "2s"], ["--timeout", "15s"]] {
        let scene = Scene::shared();
        let is_down = Arc::new(AtomicBool::new(false));
        let seen = is_down.clone();
        let proxy = Proxy::start(&scene.api.address, move |request| match request.is_long_poll() {
            _ if seen.load(Ordering::SeqCst) => Action::Reply(503, String::new()),
            true => Action::CutAfter(Duration::from_secs(1)),
            false => Action::Pass,
        });
        let running = scene
            .deploy(&held(&scene))
            .args(&flags)
            .env("NOMAD_ADDR", &proxy.address)
            .spawn()
            .until_it_says("0 of 1 healthy");
        is_down.store(true, Ordering::SeqCst);
        running.finish().exits(6).finds("unreachable").says("HTTP 503").says("nomad-gate wait");
        assert_eq!(scene.deployment(0)["Status"], "running");
    }
}

#[test]
fn a_server_restart_mid_rollout_is_ridden_out() {
    let cluster = Cluster::with_clients(1);
    let scene = Scene::on(&cluster);
    let running = scene.deploy(&held(&scene)).spawn().until_it_says("0 of 1 healthy");
    scene.until_running(0, 1);
    cluster.kill_agent("server1");
    let running = running.until_it_says("retrying");
    cluster.start_agent("server1");
    scene.write("go", "");
    running.finish().exits(0);
    assert_eq!((scene.version(), scene.running(0)), (0, 1));
}

#[test]
fn the_loss_of_the_leader_mid_rollout_is_ridden_out() {
    let cluster = Cluster::start(Shape { servers: 3, ..Shape::default() });
    let scene = Scene::on(&cluster);
    eventually("three voters", || {
        scene.api.get("/v1/operator/raft/configuration").to_string().matches("\"Voter\":true").count() == 3
    });
    let leader = cluster.leader();
    let follower = cluster.address_of(if leader == "server1" { "server2" } else { "server1" });
    let running =
        scene.deploy(&held(&scene)).env("NOMAD_ADDR", follower).spawn().until_it_says("0 of 1 healthy");
    scene.until_running(0, 1);
    cluster.kill_agent(&leader);
    scene.write("go", "");
    assert_eq!(running.finish().exits(0).subject()["version"], 0);
}

#[test]
fn a_signal_ends_the_run_with_its_reports() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let scene = Scene::shared();
        let running = scene
            .deploy(&held(&scene))
            .args(&["--junit", "junit.xml", "--rollback"])
            .spawn()
            .until_it_says("0 of 1 healthy");
        eventually("the deployment", || scene.deployment(0)["Status"] == "running");
        running.signal(signal);
        let output = running
            .finish()
            .exits(code)
            .says("goes on")
            .says(&format!("nomad-gate wait {} --job-version 0", scene.id));
        assert_eq!(
            (&output.result["outcome"], &scene.deployment(0)["Status"]),
            (&json!("interrupted"), &json!("running"))
        );
        assert!(scene.read("junit.xml").contains("<error type=\"interrupted\""));
    }
}

#[test]
fn a_wrong_address_is_given_up_on_and_a_redirect_never_followed() {
    let dir = tempfile::tempdir().unwrap();
    let wait = |address: &str| {
        Gate::new(dir.path(), address, &["wait", "api"]).env("NOMAD_TOKEN", "s3cret-token").run()
    };
    let elsewhere = Proxy::serving(|_| Action::Drop);
    let redirect =
        format!("HTTP/1.1 301 Moved\r\nLocation: {}/v1\r\nContent-Length: 0\r\n\r\n", elsewhere.address);
    wait(&Proxy::serving(move |_| Action::Raw(redirect.clone().into())).address)
        .exits(6)
        .says(&elsewhere.address);
    assert!(elsewhere.requests().is_empty());

    let echo = Proxy::serving(|request| Action::Reply(403, request.head.clone()));
    wait(&echo.address).exits(6).says("x-nomad-token: ***").never_says("s3cret-token");
    wait("nomad.example:4646").exits(5).says("nomad.example:4646");
    wait(&format!("unix://{}/nothing.sock", dir.path().display())).exits(6).says("retrying for up to 10s");
}

#[test]
fn closed_pipes_and_a_full_disk_do_not_panic() {
    let scene = Scene::shared();
    let job = scene.batch().in_job("parameterized {}");
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    let mut gate = scene.gate(&["deploy", &scene.jobspec(&job), "--result", "-", "--junit", "junit.xml"]);
    assert_eq!(gate.command.stdout(closed()).stderr(closed()).status().unwrap().code(), Some(0));
    assert!(scene.read("junit.xml").contains("<testcase"));
    if cfg!(target_os = "linux") {
        scene
            .deploy(&job)
            .args(&["--junit", "/dev/full"])
            .run()
            .exits(5)
            .finds("report-not-written")
            .says("No space left");
    }
}

#[test]
fn a_reply_that_cannot_be_decoded_is_reported_as_that_at_once() {
    let scene = Scene::shared();
    scene.register(&scene.service());
    let garble = |reply: String| reply.replace("\"Stop\":false", "\"Stop\":\"no\"");
    let proxy = Proxy::start(&scene.api.address, move |_| Action::Rewrite(garble));
    let output = scene.gate(&["wait", &scene.id]).env("NOMAD_ADDR", &proxy.address).run().exits(6);
    output.says("cannot be decoded").never_says("cannot reach").never_says("retrying");
}
