//! The memory that two hours' probing at 100 a second takes, replayed ten times as fast.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use test_support::{Cluster, Scene};

use crate::meter::Metered;
use crate::options::Options;
use crate::table::{Table, bytes, met, seconds};

/// So that there are losses to keep and explain, too few to fail the run. They double the settle time.
const LOSE_EVERY: usize = 5000;

pub fn run(options: &Options) {
    eprintln!("probe: 720,000 requests, in twelve minutes");
    let cluster = Cluster::with_clients(1);
    let scene = Scene::on(&cluster);
    let site = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", site.local_addr().unwrap());
    std::thread::spawn(move || {
        for (mut client, number) in site.incoming().flatten().zip(1..) {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let status = if number % LOSE_EVERY == 0 { 502 } else { 200 };
            let _ = client.write_all(format!("HTTP/1.0 {status} Done\r\n\r\n").as_bytes());
        }
    });
    let mut metered = Metered::new(&options.binary, scene.dir());
    metered.command.envs(cluster.environment()).args([
        "deploy",
        &scene.jobspec(&scene.service()),
        "--result",
        "result.json",
    ]);
    metered.command.args(["--probe", &url, "--probe-rate", "1000", "--probe-settle", "6m"]);
    let usage = metered.run().exits(0).usage;
    let result: serde_json::Value = serde_json::from_str(&scene.read("result.json")).unwrap();
    let mut table = Table::new(
        "Two hours' probing at 100 a second:",
        &["Requests", "CPU", "Peak memory (under 30 MB)", "Result"],
    );
    let peak = usage.peak_bytes as f64;
    table.row(&[
        result["probes"][0]["sent"].to_string(),
        seconds(usage.cpu.as_secs_f64()),
        bytes(peak),
        met(peak < 30e6),
    ]);
    table.print();
}
