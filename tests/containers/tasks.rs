//! Containers that cannot start, or are killed.

use test_support::Image;

use crate::scene;

#[test]
fn a_real_oom_kill_is_named_with_the_limit() {
    let (_, scene, job) = scene();
    // Docker can miss the kernel's notice, and then has only exit code 137. Some run will have it.
    let job =
        job.script("sleep 1; exec tail /dev/zero").memory(24).restarts(2).update("min_healthy_time", "60s");
    let output = scene.deploy(&job).run().exits(1).says("raise resources.memory");
    assert_eq!(
        output.finding("oom-killed")["message"],
        "web/app ran out of memory and was killed (memory = 24 MB)"
    );
}

#[test]
fn a_missing_entrypoint() {
    let (stack, scene, job) = scene();
    stack.registry.push("hollow:1", &Image::busybox().entrypoint(&["/start.sh"]));
    let output = scene.deploy(&job.image(&stack.registry.name("hollow:1")).script("")).run().exits(1);
    let message = output.finding("driver-failure")["message"].as_str().unwrap();
    assert!(message.starts_with("web/app could not find its command: exec: \"/start.sh\""), "{message}");
    output.says("is in the image");
}

#[test]
fn a_binary_for_another_architecture() {
    let (stack, scene, job) = scene();
    // The header of a 64-bit ELF executable for a machine that no emulator knows.
    let mut binary = vec![0; 256];
    binary[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
    binary[16..20].copy_from_slice(&[2, 0, 0xfe, 0]);
    stack.registry.push("foreign:1", &Image::busybox().file("app", binary).entrypoint(&["/app"]));
    // Nomad can lose the log of a container that dies at once, so it runs more than once.
    let job =
        job.image(&stack.registry.name("foreign:1")).script("").restarts(3).update("min_healthy_time", "60s");
    let output = scene.deploy(&job).run().exits(1).says("build it for the node's architecture");
    assert!(
        output.finding("task-exited")["message"].as_str().unwrap().ends_with("exec format error"),
        "{output}"
    );
}
