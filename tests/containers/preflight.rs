//! `--preflight` against the real registry, with real Docker to show what it spares.

use serde_json::json;
use test_support::{Action, Image, Proxy};

use crate::{line_of, scene};

#[test]
fn a_mistyped_tag_is_refused_and_the_old_allocation_keeps_running() {
    let (stack, scene, job) = scene();
    let output = scene.deploy(&job).args(&["--preflight"]).run().exits(0).never_says("warning");
    assert_eq!(output.check("preflight"), "passed");

    let image = stack.registry.name("busybox:typo");
    let wrong = job.image(&image);
    let proxy = Proxy::start(&scene.api.address, |_| Action::Pass);
    for command in ["plan", "deploy"] {
        let gate = scene.gate(&[command, "--preflight", &scene.jobspec(&wrong)]);
        let output = gate.env("NOMAD_ADDR", &proxy.address).run().exits(5);
        let finding = output.finding("image-missing");
        assert_eq!(
            finding["message"],
            format!("web/app names the image {image}, and its registry has no such tag")
        );
        assert_eq!(finding["line"], line_of(&wrong, "image ="));
        assert_eq!(output.check("preflight"), "failed");
    }
    assert_eq!((proxy.writes(), scene.running(0)), (Vec::new(), 1));

    scene.deploy(&wrong).run().exits(5).finds("image-missing");
    scene
        .deploy(&wrong)
        .args(&["--preflight=false", "--rollback=false"])
        .run()
        .exits(1)
        .finds("driver-failure");
    scene.until_running_no_more(0);
}

#[test]
fn every_miss_of_every_job_is_listed_and_no_job_is_written() {
    let (stack, scene, sound) = scene();
    let named = |suffix: &str, image: &str| {
        test_support::Job::new(&format!("{}-{suffix}", scene.id), "service")
            .image(&stack.registry.name(image))
    };
    let first = named("a", "nothing:1")
        .in_task("template {\ndata = \"{{ key \\\"never/there\\\" }}\"\ndestination = \"local/a\"\n}")
        .with_any_consul()
        .and_group("other", &named("a", "Upper:1"));
    let last = named("b", &format!("busybox@sha256:{}", "0".repeat(64)));
    let paths = [&first, &sound, &last].map(|job| scene.jobspec(job));
    let expected = json!([["image-missing", "image-missing", "key-missing"], [], ["image-missing"]]);
    for flags in [&["--preflight"][..], &["--preflight", "--pin-images"]] {
        let gate = scene.gate(&["deploy", &paths[0], &paths[1], &paths[2]]).args(flags);
        let output = gate.envs(stack.consul.environment()).run().exits(5).says("not an image's name");
        let jobs = output.result["jobs"].as_array().unwrap().iter();
        let codes =
            jobs.map(|job| job["findings"].as_array().unwrap().iter().map(|one| &one["code"]).collect());
        assert_eq!(json!(codes.collect::<Vec<Vec<_>>>()), expected, "{output}");
    }
    assert!(scene.api.list(&format!("/v1/jobs?prefix={}", scene.id)).is_empty());
}

#[test]
fn a_name_that_the_node_fills_in_cannot_be_told_and_is_deployed() {
    let (stack, scene, job) = scene();
    let job = job.image(&stack.registry.name("busybox:${NOMAD_META_tag}")).in_job("meta {\ntag = \"1\"\n}");
    scene.deploy(&job).args(&["--pin-images"]).run().exits(6).says("only the node can fill in");
    assert!(scene.job().is_null());
    let output = scene.deploy(&job).args(&["--preflight"]).run().exits(0).says("only the node can fill in");
    assert_eq!(output.finding("could-not-tell")["severity"], "warning");
}

#[test]
fn an_image_with_no_build_for_a_node_that_may_get_it_is_a_warning() {
    let (stack, scene, job) = scene();
    let foreign = Image::busybox().architecture("s390x");
    stack.registry.push("foreign:single", &foreign);
    stack.registry.push_index("foreign:index", std::slice::from_ref(&foreign));
    stack.registry.push_index("foreign:both", &[foreign, Image::busybox()]);
    let with = |tag: &str| job.clone().image(&stack.registry.name(&format!("foreign:{tag}")));
    let plan = |job: &test_support::Job| scene.gate(&["plan", "--preflight", &scene.jobspec(job)]);
    for tag in ["single", "index"] {
        plan(&with(tag))
            .run()
            .exits(0)
            .finds("wrong-architecture")
            .says("built for s390x")
            .says("(node1, node2)");
    }
    plan(&with("index").on_node("node2")).run().exits(0).says("(node2)");
    plan(&with("both")).run().exits(0).never_says("wrong-architecture").never_says("could-not-tell");
    let constrained = with("index").constraint("${attr.cpu.arch}", "s390x");
    plan(&constrained).run().exits(2).never_says("wrong-architecture");

    let no_nodes = Proxy::start(&scene.api.address, |request| match request.path() {
        "/v1/nodes" => Action::Reply(403, "Permission denied".into()),
        _ => Action::Pass,
    });
    let output = plan(&with("index")).env("NOMAD_ADDR", &no_nodes.address).run().exits(0);
    output.never_says("wrong-architecture").never_says("could-not-tell");
}

#[test]
fn the_version_to_go_back_to_has_lost_its_image() {
    let (stack, scene, job) = scene();
    let digest = stack.registry.push("lost:1", &Image::busybox().file("lost", "x"));
    let flags = ["--preflight", "--rollback"];
    scene.deploy(&job.clone().image(&stack.registry.name("lost:1"))).args(&flags).run().exits(0);
    stack.registry.delete("lost", &digest);
    scene
        .deploy(&job)
        .args(&flags)
        .run()
        .exits(0)
        .finds("rollback-image-missing")
        .says("would go back to v0");
    scene.deploy(&job.release("next")).args(&flags).run().exits(0).never_says("rollback-image-missing");
}
