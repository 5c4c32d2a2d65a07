//! A tag that is pushed again, with pinning and with `--pin-images=false`.

use serde_json::{Value, json};
use test_support::{Action, Image, Job, Proxy, Scene, Stack, nomad_is_at_least};

use crate::scene;

/// A service that runs the image's own `/run`, from the repository that has the job's ID for its name.
fn tagged(tag: &str) -> (&'static Stack, Scene<'static>, Job) {
    let (stack, scene, job) = scene();
    let job = job.image(&stack.registry.name(&format!("{}{tag}", scene.id))).script(". /run");
    (stack, scene, job)
}

/// Its bytes are the test's own, so that no node has them from another.
fn working(scene: &Scene, release: &str) -> Image {
    Image::busybox().file("run", format!("echo {release} > /local/release # {}\nexec sleep 3600", scene.id))
}

fn broken(scene: &Scene) -> Image {
    Image::busybox().file("run", format!("exit 3 # {}", scene.id))
}

fn push(stack: &Stack, scene: &Scene, tag: &str, image: &Image) -> String {
    stack.registry.push(&format!("{}:{tag}", scene.id), image)
}

fn running_release(scene: &Scene) -> String {
    let id = scene.live()[0]["ID"].as_str().unwrap().to_owned();
    let release = scene.api.get(&format!("/v1/client/fs/cat/{id}?path=app/local/release"));
    release.as_str().map_or_else(|| release.to_string(), |text| text.trim().into())
}

fn image_of(job: &Value) -> &str {
    job["TaskGroups"][0]["Tasks"][0]["Config"]["image"].as_str().unwrap()
}

#[test]
fn a_new_push_is_a_new_version_and_the_same_push_is_unchanged() {
    let (stack, scene, job) = tagged(":stable");
    let deploy = || scene.deploy(&job).run().exits(0);
    let name = stack.registry.name(&format!("{}:stable", scene.id));
    let digest = push(stack, &scene, "stable", &working(&scene, "one"));
    let output = deploy().says(&digest[..19]);
    assert_eq!(
        output.subject()["images"],
        json!([{"group": "web", "task": "app", "image": name, "digest": digest}])
    );
    let kept = if nomad_is_at_least(1, 9) { &name } else { name.trim_end_matches(":stable") };
    assert_eq!(image_of(&scene.job()), format!("{kept}@{digest}"));
    assert_eq!(deploy().subject()["changed"], false);

    push(stack, &scene, "stable", &working(&scene, "two"));
    assert_eq!(deploy().subject()["version"], 1);
    assert_eq!(running_release(&scene), "two");

    // Without a digest, the new allocation would start from the node's cache.
    push(stack, &scene, "stable", &working(&scene, "three"));
    scene.deploy(&job.release("next")).run().exits(0);
    assert_eq!(running_release(&scene), "three");
}

#[test]
fn digests_keep_the_console_within_120_columns() {
    let (stack, scene, job) = tagged(":stable");
    let jobspec = scene.jobspec(&job);
    let mut console = String::new();
    let mut run = |arguments: &[&str], code| console += &scene.gate(arguments).run().exits(code).to_string();
    let mut digests = Vec::new();
    for (image, code) in [(working(&scene, "one"), 0), (working(&scene, "two"), 0), (broken(&scene), 1)] {
        digests.push(push(stack, &scene, "stable", &image));
        run(&["plan", &jobspec], 0);
        run(&["deploy", &jobspec], code);
    }
    run(&["rollback", &scene.id], 0);
    run(&["status", &scene.id, "--history"], 0);
    for digest in &digests {
        assert!(console.contains(&digest[..19]) && !console.contains(digest), "{digest} in:\n{console}");
    }
    let has_digest =
        |line: &&str| line.contains("sha256:") || digests.iter().any(|one| line.contains(&one[7..19]));
    for line in console.lines().filter(has_digest) {
        assert!(line.chars().count() <= 120, "{line}");
    }
}

#[test]
fn without_it_a_new_push_does_not_run_and_the_deploy_says_so_without_asking_the_registry() {
    let (stack, scene, job) = scene();
    let registry = Proxy::start(&stack.registry.host, |_| Action::Pass);
    let job = job
        .image(&format!("{}/{}", registry.address.trim_start_matches("http://"), scene.id))
        .script(". /run");
    push(stack, &scene, "latest", &working(&scene, "one"));
    scene
        .deploy(&job)
        .args(&["--pin-images=false", "--preflight=false"])
        .run()
        .exits(0)
        .never_says("mutable-image");
    push(stack, &scene, "latest", &working(&scene, "two"));
    let asked = registry.requests().len();
    for command in ["deploy", "plan"] {
        let output = scene
            .gate(&[command, &scene.jobspec(&job)])
            .args(&["--pin-images=false", "--preflight=false"])
            .run()
            .exits(0);
        output.says("nothing is pulled").hints("mutable-image", "--pin-images");
    }
    assert_eq!((running_release(&scene).as_str(), registry.requests().len()), ("one", asked));
}

#[test]
fn a_rollback_really_goes_back() {
    let (stack, scene, job) = tagged("");
    push(stack, &scene, "latest", &working(&scene, "one"));
    scene.deploy(&job).args(&["--pin-images"]).run().exits(0);
    push(stack, &scene, "latest", &broken(&scene));
    let output =
        scene.deploy(&job).args(&["--pin-images", "--rollback"]).run().exits(1).never_says("mutable-image");
    assert_eq!(output.subject()["rollback"]["outcome"], "passed", "{output}");
    assert_eq!(running_release(&scene), "one");
}

#[test]
fn a_node_that_never_had_the_image_gets_the_pinned_bytes_after_the_tag_has_moved() {
    let (stack, scene, job) = tagged(":stable");
    push(stack, &scene, "stable", &working(&scene, "one"));
    scene.deploy(&job.count(0)).args(&["--pin-images"]).run().exits(0);
    push(stack, &scene, "stable", &broken(&scene));
    scene.scale(1);
    scene.gate(&["wait", &scene.id]).run().exits(0);
    assert_eq!(running_release(&scene), "one");
}

#[test]
fn without_it_a_rollback_says_that_it_cannot_bring_the_old_image_back() {
    let (stack, scene, job) = tagged(":latest");
    push(stack, &scene, "latest", &working(&scene, "one"));
    scene.deploy(&job).args(&["--pin-images=false", "--preflight=false"]).run().exits(0);
    push(stack, &scene, "latest", &broken(&scene));
    let output = scene
        .deploy(&job.release("two"))
        .args(&["--pin-images=false", "--preflight=false"])
        .run()
        .exits(1)
        .finds("rollback-failed");
    output.says("cannot bring the old image back: v0 names").hints("mutable-image", "push the old image");
}

#[test]
fn the_rollback_command_says_so_too() {
    let (stack, scene, job) = tagged(":latest");
    push(stack, &scene, "latest", &working(&scene, "one"));
    scene.deploy(&job).args(&["--pin-images=false", "--preflight=false"]).run().exits(0);
    push(stack, &scene, "latest", &working(&scene, "two"));
    scene.deploy(&job).args(&["--pin-images"]).run().exits(0);
    for flags in [&["--dry-run"][..], &[]] {
        let output = scene.gate(&["rollback", &scene.id]).args(flags).run().exits(0);
        output.finds("mutable-image").says("cannot bring the old image back");
    }
    assert_eq!(running_release(&scene), "two");
}

#[test]
fn render_gives_the_digest_of_the_index() {
    let (stack, scene, job) = tagged(":1");
    let images = [Image::busybox(), Image::busybox().architecture("s390x")];
    let digest = stack.registry.push_index(&format!("{}:1", scene.id), &images);
    for command in [&["render"][..], &["deploy", "--output"]] {
        let output = scene.gate(command).args(&["--pin-images", &scene.jobspec(&job)]).run().exits(0);
        let rendered: Value = serde_json::from_str(&output.stdout).unwrap();
        assert!(image_of(&rendered["Job"]).ends_with(&format!("@{digest}")), "{output}");
    }
}

#[test]
fn a_plan_ships_the_image_that_it_saw_whatever_has_been_pushed_since() {
    let (stack, scene, job) = tagged(":stable");
    let planned = push(stack, &scene, "stable", &working(&scene, "one"));
    let plan = scene.path("plan.json");
    scene
        .gate(&["plan", "--pin-images", &scene.jobspec(&job), "--result", &plan])
        .run()
        .exits(0)
        .says(&planned[..19]);
    let deploy = || scene.deploy(&job).args(&["--plan", &plan]);
    push(stack, &scene, "stable", &working(&scene, "two"));
    deploy().run().exits(0);
    assert_eq!(running_release(&scene), "one");
}

#[test]
fn where_nodes_cannot_be_read_the_tag_is_left_out_and_the_plan_still_holds() {
    let (stack, scene, job) = tagged(":stable");
    let digest = push(stack, &scene, "stable", &working(&scene, "one"));
    let plan = scene.path("plan.json");
    scene.gate(&["plan", "--pin-images", &scene.jobspec(&job), "--result", &plan]).run().exits(0);
    let no_nodes = Proxy::start(&scene.api.address, |request| match request.path() {
        "/v1/nodes" => Action::Reply(403, "Permission denied".into()),
        _ => Action::Pass,
    });
    scene
        .deploy(&job)
        .args(&["--pin-images", "--plan", &plan])
        .env("NOMAD_ADDR", &no_nodes.address)
        .run()
        .exits(0);
    assert_eq!(image_of(&scene.job()), stack.registry.name(&format!("{}@{digest}", scene.id)));
}

#[test]
fn an_unchanged_job_with_a_versioned_tag_is_not_restarted_to_pin_it() {
    let (stack, scene, job) = tagged(":16.4");
    push(stack, &scene, "16.4", &working(&scene, "one"));
    scene.establish(&job, 1);
    assert_eq!(scene.deploy(&job).run().exits(0).result["changed"], false);
    scene.deploy(&job.release("b")).run().exits(0);
    assert!(image_of(&scene.job()).contains("@sha256:"));
}

#[test]
fn where_only_nodes_may_read_the_registry_a_version_goes_on_and_a_reused_tag_does_not() {
    let (stack, scene, job) = scene();
    let registry = Proxy::start(&stack.registry.host, |request| match request.header("user-agent") {
        Some(agent) if agent.starts_with("nomad-gate") => Action::Reply(403, String::new()),
        _ => Action::Pass,
    });
    let host = registry.address.trim_start_matches("http://");
    let deploy = |tag: &str| {
        scene.deploy(&job.clone().image(&format!("{host}/{}:{tag}", scene.id)).script(". /run")).run()
    };
    for tag in ["1.0", "main"] {
        push(stack, &scene, tag, &working(&scene, tag));
        deploy(tag).exits(0);
    }
    deploy("main").exits(6).finds("could-not-tell");
    push(stack, &scene, "latest", &working(&scene, "latest"));
    deploy("latest").exits(0);
    deploy("latest").exits(6).finds("could-not-tell");
    deploy("1.0").exits(0);
    deploy("1.0").exits(0);
    deploy("1.1").exits(1).finds("driver-failure");
    assert_eq!(running_release(&scene), "1.0");
}
