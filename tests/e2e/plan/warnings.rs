//! The warnings of a `plan` that passes.

use crate::support::{Job, Output, Scene};

fn plan(scene: &Scene, job: &Job) -> Output {
    crate::helpers::plan(scene, job).run()
}

#[test]
fn an_update_that_stops_the_only_allocation_will_be_down() {
    let scene = Scene::shared();
    let job = scene.service();
    plan(&scene, &job).exits(0).never_says("will-be-down");
    scene.establish(&job, 1);
    let next = job.clone().release("two");
    let output = plan(&scene, &next).exits(0).says("web will be down: the update stops its only allocation");
    assert_eq!(output.finding("will-be-down")["line"], 3);
    for harmless in [job.clone(), job.in_job("priority = 60"), next.update("canary", 1)] {
        plan(&scene, &harmless).exits(0).never_says("will-be-down");
    }
}

#[test]
fn so_will_one_that_stops_them_all_at_once() {
    for make in [|scene: &Scene| scene.service().count(2), |scene: &Scene| scene.system()] {
        let scene = Scene::shared();
        scene.establish(&make(&scene), 2);
        let next = make(&scene).release("two");
        plan(&scene, &next).exits(0).never_says("will-be-down");
        plan(&scene, &next.clone().update("max_parallel", 1)).exits(0).never_says("will-be-down");
        for most in [0, 2] {
            plan(&scene, &next.clone().update("max_parallel", most))
                .exits(0)
                .says("all 2 allocations at once");
        }
    }
}

#[test]
fn a_static_port_leaves_a_canary_no_room_unless_a_node_is_spare() {
    let scene = Scene::shared();
    let network = format!("network {{\nport \"http\" {{\nstatic = {}\n}}\n}}", fastrand::u16(10_000..12_000));
    let job = scene.service().in_group(&network);
    // A node has the port once for each of its addresses.
    let fits = |count: &usize| plan(&scene, &job.clone().count(*count)).result["outcome"] == "passed";
    let most = (1..20).take_while(fits).last().unwrap();
    plan(&scene, &job.clone().count(most)).exits(0).never_says("no-room-for-canary");
    let job = job.update("canary", 1);
    plan(&scene, &job).exits(0).never_says("no-room-for-canary");
    let job = job.count(most);
    plan(&scene, &job).exits(0).finds("no-room-for-canary").says("static port");
    scene.establish(&job, most);
    plan(&scene, &job.release("two")).exits(2).finds("port-collision").finds("no-room-for-canary");
}

#[test]
fn so_does_a_volume_with_a_single_writer() {
    let scene = Scene::shared();
    let with = |mode: &str| {
        let settings = format!(
            "type = \"csi\"\nsource = \"data\"\nattachment_mode = \"file-system\"\naccess_mode = {mode:?}"
        );
        scene.service().in_group(&format!("volume \"data\" {{\n{settings}\n}}"))
    };
    // The cluster has no such volume, so none of these fits.
    plan(&scene, &with("single-node-writer").update("canary", 1))
        .exits(2)
        .says("volume data is single-node-writer");
    for harmless in [with("single-node-writer"), with("multi-node-multi-writer").update("canary", 1)] {
        plan(&scene, &harmless).exits(2).never_says("no-room-for-canary");
    }
}

#[test]
fn a_service_with_no_health_check() {
    let scene = Scene::shared();
    assert_eq!(plan(&scene, &scene.service()).exits(0).finding("no-health-check")["severity"], "warning");
    for other in [scene.service().checked("/absent"), scene.service().count(0), scene.batch()] {
        plan(&scene, &other).exits(0).never_says("no-health-check");
    }
}

#[test]
fn seven_jobs_with_warnings_keep_to_a_summary_of_thirty_lines() {
    let scene = Scene::shared();
    let job = |n: usize| Job::new(&format!("{}-{n}", scene.id), "service").image("127.0.0.1:1/web").count(0);
    for n in 1..7 {
        scene.register(&job(n));
        scene.jobspec(&job(n));
    }
    scene.establish(&scene.service(), 1);
    scene.jobspec(&scene.service().release("two"));
    let output = scene.gate(&["plan", ".", "--summary", &scene.path("summary.md")]).run().exits(0);
    output.finds("mutable-image").finds("will-be-down").finds("no-health-check");
    let summary = scene.read("summary.md");
    let (mut depth, mut shown) = (0, 0);
    for line in summary.lines() {
        shown += usize::from(depth == 0);
        depth += usize::from(line.starts_with("<details"));
        depth -= usize::from(line == "</details>");
    }
    assert!(shown <= 30, "{shown} lines:\n{summary}");
}
