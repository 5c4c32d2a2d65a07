//! One run stays under half of the 100 connections that Nomad allows an address.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::{Action, Job, Proxy, Scene, eventually};

/// Passes connections on untouched, unlike `Proxy`, which ends each after one request. Returns its
/// address, and the most that were open at once. As for Nomad, one is open until Nomad closes it.
fn count_connections(upstream: &str) -> (String, Arc<AtomicUsize>) {
    let upstream = upstream.trim_start_matches("http://").to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let (open, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let peak = most.clone();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            peak.fetch_max(open.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
            let server = TcpStream::connect(&upstream).unwrap();
            let (client_side, server_side) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            std::thread::spawn(move || relay(client_side, server_side));
            let open = open.clone();
            std::thread::spawn(move || {
                relay(server, client);
                open.fetch_sub(1, Ordering::SeqCst);
            });
        }
    });
    (address, most)
}

fn relay(mut from: TcpStream, mut to: TcpStream) {
    let _ = (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write));
}

#[test]
fn wait_watches_thirty_jobs_at_once_within_the_budget() {
    let scene = Scene::shared();
    let ids: Vec<String> = (0..30).map(|number| format!("{}-{number}", scene.id)).collect();
    for (number, id) in ids.iter().enumerate() {
        scene.register(&Job::new(id, "service").count(usize::from(number % 10 == 0)));
    }
    let (address, most) = count_connections(&scene.api.address);
    // Each job's command ends only once all thirty have started theirs.
    let meet = "touch met-$NOMAD_GATE_JOB; until [ $(ls met-* | wc -l) = 30 ]; do sleep 1; done";
    let wait = scene.gate(&["wait", "--soak", "3s", "--follow", "--verify", meet, "--verify-timeout", "2m"]);
    wait.args(&ids.iter().map(String::as_str).collect::<Vec<_>>()).env("NOMAD_ADDR", address).run().exits(0);
    let most = most.load(Ordering::SeqCst);
    assert!(most < 50, "{most} connections");
}

#[test]
fn the_queries_that_earlier_jobs_left_behind_count_against_the_budget() {
    let scene = Scene::shared();
    let file = |number: usize| {
        let job = Job::new(&format!("{}-{number}", scene.id), "service").update("min_healthy_time", "100ms");
        scene.write(&format!("{number}.nomad.hcl"), job.hcl())
    };
    let files: Vec<String> = (0..18).map(file).collect();
    let (address, most) = count_connections(&scene.api.address);
    let deploy = scene.gate(&["deploy"]).args(&files.iter().map(String::as_str).collect::<Vec<_>>());
    deploy.env("NOMAD_ADDR", address).run().exits(0);
    let most = most.load(Ordering::SeqCst);
    assert!(most < 50, "{most} connections");
}

#[test]
fn the_first_queries_on_a_batch_job_are_short() {
    let scene = Scene::shared();
    let proxy = Proxy::start(&scene.api.address, |_| Action::Pass);
    let deploy = scene.deploy(&scene.batch().script(&scene.until_file("go")));
    let running = deploy.env("NOMAD_ADDR", &proxy.address).spawn();
    let waits = || -> Vec<String> {
        let path = format!("/v1/job/{}", scene.id);
        let requests = proxy.requests().into_iter().filter(|request| request.path() == path);
        requests.filter_map(|request| request.parameter("wait").map(str::to_owned)).collect()
    };
    eventually("a long query", || waits().contains(&"40000ms".into()));
    scene.write("go", "");
    running.finish().exits(0);
    assert_eq!(waits()[0], "5000ms");
}
