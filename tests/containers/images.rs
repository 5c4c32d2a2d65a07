//! Pulls that fail, each for its own reason.

use std::net::TcpListener;

use test_support::{Image, Registry};

use crate::scene;

pub fn auth(password: &str) -> String {
    format!("auth {{\nusername = {:?}\npassword = {password:?}\n}}", Registry::USER)
}

#[test]
fn a_wrong_tag_leads_with_its_cause_and_keeps_the_whole_text_as_evidence() {
    let (stack, scene, job) = scene();
    let image = stack.registry.name("busybox:typo");
    let output = scene.deploy(&job.image(&image)).run().exits(1).says("check the image's name and tag");
    let finding = output.finding("driver-failure");
    assert_eq!(finding["message"], format!("web/app found no image {image}: manifest unknown"));
    assert!(finding["evidence"].to_string().contains("Failed to pull"), "{finding}");
}

#[test]
fn a_private_image_needs_the_right_login() {
    let (stack, scene, job) = scene();
    stack.registry.push("private:1", &Image::busybox());
    let image = stack.private_registry.name("private:1");
    let job = job.image(&image);
    let output = scene.deploy(&job).run().exits(1).says("wants a valid login");
    let message = format!("web/app may not pull {image}: no basic auth credentials");
    assert_eq!(output.finding("driver-failure")["message"], message);

    let wrong = job.clone().in_config(&auth("not-the-password"));
    scene
        .deploy(&wrong)
        .run()
        .exits(1)
        .says("may not pull")
        .says("unauthorized")
        .never_says("not-the-password");
    scene.deploy(&job.in_config(&auth(Registry::PASSWORD))).run().exits(0);
}

#[test]
fn a_registry_that_is_out_of_reach() {
    let (_, scene, job) = scene();
    let output = scene.deploy(&job.image("127.0.0.1:1/app:1")).run().exits(1);
    output
        .says("could not reach the registry of 127.0.0.1:1/app:1: dial tcp")
        .says("check the registry's address");
}

#[test]
fn a_pull_that_is_still_under_way_beside_a_running_sidecar() {
    let (_, scene, job) = scene();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let job = job.image(&format!("{}/app:1", silent.local_addr().unwrap()));
    let job = job.task("proxy", "exec sleep 3600", "lifecycle {\nhook = \"prestart\"\nsidecar = true\n}");
    // Docker gives up on a silent registry after 15 s, for each of HTTPS and HTTP.
    let output = scene.deploy(&job.update("healthy_deadline", "18s")).run().exits(1);
    let message = "web/app was still pulling its image at its healthy_deadline";
    assert_eq!(output.finding("deadline-missed")["message"], message, "{output}");
    output.says("Downloading image").says("check the registry, from the node");
}

#[test]
fn an_image_with_no_build_for_the_node() {
    let (stack, scene, job) = scene();
    stack.registry.push_index("mainframe:1", &[Image::busybox().architecture("s390x")]);
    let output = scene.deploy(&job.image(&stack.registry.name("mainframe:1"))).run().exits(1);
    output.says("is not built for the node's architecture: no matching manifest").says("attr.cpu.arch");
}

#[test]
fn a_node_runs_an_image_that_it_has_though_the_registry_has_lost_it() {
    let (stack, scene, job) = scene();
    let digest = stack.registry.push("gone:1", &Image::busybox().file("gone", "x"));
    let job = job.image(&stack.registry.name("gone:1"));
    scene.deploy(&job).args(&["--pin-images=false"]).run().exits(0);
    stack.registry.delete("gone", &digest);
    scene.deploy(&job.clone().release("cached")).run().exits(0);
    scene.deploy(&job.in_config("force_pull = true")).run().exits(1).says("found no image");
}
