//! Input that is too large is refused, in a gigabyte of address space.

use std::process::Command;

use crate::support::{Action, Output, Proxy, Running, Scene, gate_binary};

fn limited(scene: &Scene, arguments: &[&str]) -> Output {
    let mut command = Command::new("sh");
    command.env_clear().current_dir(scene.dir()).args(["-c", "ulimit -v 1000000; exec \"$@\"", "-"]);
    Running::start(command.arg(gate_binary()).args(arguments), Vec::new()).finish()
}

#[test]
fn a_result_file_of_millions_of_objects() {
    let scene = Scene::shared();
    scene.write("big.json", format!("{{\"schema\":1,\"x\":[{}0]}}", "{\"a\":0},".repeat(8_000_000)));
    limited(&scene, &["rollback", "--from", "big.json", "--address", &scene.api.address])
        .exits(5)
        .says("over the limit");
}

#[test]
fn a_reply_that_is_an_endless_list() {
    let scene = Scene::shared();
    let reply = format!("HTTP/1.1 200 OK\r\nX-Nomad-Index: 1\r\n\r\n{{\"a\":[{}", "0,".repeat(20_000_000));
    let nomad = Proxy::serving(move |request| match request.path() {
        "/v1/jobs/parse" => Action::Raw(reply.clone().into_bytes()),
        _ => Action::Reply(404, String::new()),
    });
    limited(&scene, &["deploy", &scene.jobspec(&scene.service()), "--address", &nomad.address])
        .exits(6)
        .says("a reply is over");
}

#[test]
fn a_jobspec_of_millions_of_tiny_parts() {
    let scene = Scene::shared();
    for text in [
        format!("{{\"Job\":{{\"TaskGroups\":[{}{{}}]}}}}", "{\"a\":0},".repeat(1_000_000)),
        format!("job \"x\" {{\n{}}}", "a {}\n".repeat(3_000_000)),
        format!("job \"x\" {{\na = [{}]\n}}", "1,".repeat(7_000_000)),
    ] {
        let arguments = ["plan", &scene.write("big.hcl", text), "--address", &scene.api.address];
        limited(&scene, &arguments).exits(5).says("more than 500000 values");
    }
}
