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
