//! One run stays under half of the 100 connections that Nomad allows an address.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::{Job, Scene};

/// Passes connections on untouched, unlike `Proxy`, which ends each after one request. Returns its
/// address, and the most that were open at once.
fn count_connections(upstream: &str) -> (String, Arc<AtomicUsize>) {
    let upstream = upstream.trim_start_matches("http://").to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let most = Arc::new(AtomicUsize::new(0));
    let peak = most.clone();
    std::thread::spawn(move || {
        let mut open: Vec<TcpStream> = Vec::new();
        for client in listener.incoming().flatten() {
            open.retain(|earlier| earlier.peer_addr().is_ok());
            open.push(client.try_clone().unwrap());
            peak.fetch_max(open.len(), Ordering::SeqCst);
            let server = TcpStream::connect(&upstream).unwrap();
            for (mut from, mut to) in
                [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
            {
                std::thread::spawn(move || {
                    (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both), from.shutdown(Shutdown::Both))
                });
            }
        }
    });
    (address, most)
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
