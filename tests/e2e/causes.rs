//! The true cause, for what needs no container: placement, denials, timeouts and `--verify`'s addresses.

use std::net::TcpListener;

use serde_json::json;

use crate::support::{Cluster, Job, Output, Scene, Shape, eventually, nomad_is_at_least};

const SIDECAR: &str = "lifecycle {\nhook = \"prestart\"\nsidecar = true\n}";
const HOST_VOLUME: &str = "volume \"data\" {\ntype = \"host\"\nsource = \"pgdata\"\n}";
const CSI_VOLUME: &str = "volume \"disk\" {\ntype = \"csi\"\nsource = \"ebs-1\"\n\
    access_mode = \"single-node-writer\"\nattachment_mode = \"file-system\"\n}";

fn unplaced(scene: &Scene, job: &Job) -> Output {
    scene.deploy(job).args(&["--placement-timeout", "0s"]).run().exits(2)
}

/// Times out on a job that is already as far as it will get, so that the machine's speed has no say.
fn time_out(scene: &Scene) -> Output {
    scene.gate(&["wait", &scene.id, "--timeout", "2s"]).run().exits(3)
}

fn until_task_is(scene: &Scene, task: &str, state: &str) {
    eventually(task, || scene.allocations().iter().any(|one| one["TaskStates"][task]["State"] == state));
}

#[test]
fn what_a_node_lacks_is_not_called_a_constraint() {
    let gpu = "task \"gpu\" {\ndriver = \"raw_exec\"\nconfig {\ncommand = \"/bin/true\"\n}\n\
        resources {\ndevice \"nvidia/gpu\" {}\n}\n}";
    let mut cases = vec![
        (HOST_VOLUME, "host volume pgdata is missing"),
        (CSI_VOLUME, "ebs-1"),
        (gpu, "device nvidia/gpu is missing"),
        ("network {\nport \"http\" {\nhost_network = \"public\"\n}\n}", "missing host network \"public\""),
        ("network {\nmode = \"cni/mesh\"\n}", "its network mode is not available"),
    ];
    if nomad_is_at_least(1, 9) {
        cases.push(("service {\nname = \"web\"\n}", "Consul is missing or too old"));
    }
    for (block, cause) in cases {
        let scene = Scene::shared();
        let output = unplaced(&scene, &scene.service().in_group(block));
        output.says(cause).finds("constraint-unmet").never_says("change the constraint");
    }
}

#[test]
fn a_reserved_port_and_a_volume_in_use_are_not_a_lack_of_resources() {
    let client_settings = "reserved {\nreserved_ports = \"9099\"\n}";
    let cluster = Cluster::start(Shape { client_settings, ..Shape::default() });
    for kind in [Scene::service, Scene::system] {
        let scene = Scene::on(&cluster);
        let job = kind(&scene).in_group("network {\nport \"http\" {\nstatic = 9099\n}\n}");
        unplaced(&scene, &job)
            .finds("port-collision")
            .says("reserved by the client")
            .never_says("ask for less");
    }
    // Only a volume that is made through the API has an access mode.
    if nomad_is_at_least(1, 10) {
        let scene = Scene::on(&cluster);
        let mode = json!({"AccessMode": "single-node-single-writer", "AttachmentMode": "file-system"});
        let volume = json!({"Name": "pgdata", "PluginID": "mkdir", "RequestedCapabilities": [mode]});
        cluster.api.put("/v1/volume/host/create", json!({"Volume": volume}));
        eventually("the volume", || cluster.api.list("/v1/volumes?type=host")[0]["State"] == "ready");
        let block = HOST_VOLUME.replace('}', "access_mode = \"single-node-single-writer\"\n}");
        let output = unplaced(&scene, &scene.service().in_group(&block).count(2));
        output.says("host volume pgdata").says("in use").never_says("ask for less");
    }
}

#[test]
fn a_system_job_whose_port_is_reserved_on_one_node_is_unplaced() {
    let reserved = "client {\nreserved {\nreserved_ports = \"9099\"\n}\n}";
    let agent_settings = [("node2".into(), reserved.into())].into();
    let cluster = Cluster::start(Shape { clients: 2, agent_settings, ..Shape::default() });
    let scene = Scene::on(&cluster);
    let job = scene.system().in_group("network {\nport \"http\" {\nstatic = 9099\n}\n}");
    unplaced(&scene, &job).finds("port-collision");
    scene.gate(&["plan", &scene.write("next.hcl", job.release("next").hcl())]).run().exits(2);
}

#[test]
fn a_denial_names_what_the_job_needs() {
    let cluster = Cluster::start(Shape { acl: true, clients: 0, ..Shape::default() });
    let scene = Scene::on(&cluster);
    let namespace =
        |more: &str| format!("namespace \"default\" {{ capabilities = [\"read-job\", {more}] }}\n");
    let deployer = cluster.token(&namespace("\"submit-job\""));
    let job = scene.service().in_group(HOST_VOLUME).in_group(CSI_VOLUME);
    let deploy = |token: &str| scene.deploy(&job).args(&["--detach"]).env("NOMAD_TOKEN", token).run();
    let denied =
        deploy(&deployer).exits(6).says("mount-readwrite on host_volume \"pgdata\"").says("csi-mount-volume");

    let hint = denied.finding("access-denied")["hint"].as_str().unwrap();
    let policy = hint
        .split_once("its policy has ")
        .unwrap()
        .1
        .replace("[\"submit-job\"", "[\"read-job\", \"submit-job\"");
    deploy(&cluster.token(&policy)).exits(0);

    let plan = |token: &str| {
        scene.gate(&["plan", &scene.jobspec(&job.clone().count(0))]).env("NOMAD_TOKEN", token).run()
    };
    plan(&cluster.token(&namespace("\"parse-job\""))).exits(6).says("from Nomad 1.11.2, plan-job");
    if nomad_is_at_least(1, 11) {
        plan(&cluster.token(&namespace("\"parse-job\", \"plan-job\""))).exits(0);
    }
}

#[test]
fn a_download_that_hangs_beside_a_running_sidecar() {
    let scene = Scene::shared();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let artifact = format!("artifact {{\nsource = \"http://{}/app\"\n}}", silent.local_addr().unwrap());
    let job = scene.service().task("a-proxy", "exec sleep 3600", SIDECAR).in_task(&artifact);
    let output = scene.deploy(&job.update("healthy_deadline", "25s")).run().exits(1);
    let finding = output.finding("deadline-missed");
    assert_eq!(
        finding["message"], "web/app was still downloading artifacts at its healthy_deadline",
        "{output}"
    );
    assert!(!output.result.to_string().contains("still-downloading"), "{}", output.result);
    output.says("check the artifact's source");
}

#[test]
fn exit_code_137_points_to_the_memory_limit() {
    let scene = Scene::shared();
    let output = scene.deploy(&scene.batch().script("exit 137").memory(48)).run().exits(1);
    output.finds("task-exited").says("out of memory (memory = 48 MB)");
}

#[test]
fn a_check_that_answers_is_told_from_one_that_cannot_connect() {
    for (script, hint) in
        [(None, "the task answers, with an error"), (Some("exec sleep 3600"), "the check cannot connect")]
    {
        let scene = Scene::shared();
        let job = scene.service().failing_its_check();
        scene.register(&script.map_or(job.clone(), |script| job.script(script)));
        eventually("the check to fail in that way", || {
            let Some(allocation) = scene.live().pop() else { return false };
            let checks = scene
                .api
                .get(&format!("/v1/client/allocation/{}/checks", allocation["ID"].as_str().unwrap()));
            checks.to_string().contains(if script.is_some() { "refused" } else { "the database is away" })
        });
        let running = scene.gate(&["wait", &scene.id]).spawn().until_it_says("fails its check");
        scene.steer_deployment(0, "fail");
        running.finish().hints("check-failing", hint);
    }
}

#[test]
fn verify_gets_a_tasks_own_ports_and_a_warning_when_there_are_none() {
    let scene = Scene::shared();
    let verify =
        |job: &Job| scene.deploy(job).args(&["--verify", "echo \"got [$NOMAD_GATE_ADDRESSES_ADMIN]\""]).run();
    verify(&scene.service()).exits(0).finds("no-addresses");
    let task = "task \"old\" {\ndriver = \"raw_exec\"\nconfig {\ncommand = \"/bin/sleep\"\nargs = [\"3600\"]\n}\n\
        resources {\ncpu = 10\nmemory = 32\nnetwork {\nport \"admin\" {}\n}\n}\n}";
    let output = verify(&scene.service().in_group(task)).exits(0).never_says("no-addresses");
    assert!(output.to_string().contains("got [127.0.0.1:"), "{output}");
}

#[test]
fn a_timeout_names_the_task_that_holds_a_batch_job_open() {
    let scene = Scene::shared();
    let job = scene.batch().script(&scene.until_file("started"));
    let report = format!("touch {}; exec sleep 3600", scene.path("started"));
    scene.register(&job.task("report", &report, "lifecycle {\nhook = \"poststart\"\n}"));
    until_task_is(&scene, "app", "dead");
    time_out(&scene).says("web/report is still running on node");
}

#[test]
fn a_timeout_names_manual_health() {
    let scene = Scene::shared();
    scene.register(&scene.service().update("health_check", "manual"));
    until_task_is(&scene, "app", "running");
    time_out(&scene).says("health_check = \"manual\"");
}

#[test]
fn a_timeout_names_a_disconnected_node() {
    let cluster = Cluster::with_clients(1);
    let scene = Scene::on(&cluster);
    let away = if nomad_is_at_least(1, 8) {
        "disconnect {\nlost_after = \"1h\"\n}"
    } else {
        "max_client_disconnect = \"1h\""
    };
    scene.register(&scene.batch().script("exec sleep 3600").in_group(away));
    until_task_is(&scene, "app", "running");
    cluster.kill_agent("node1");
    eventually("the node to disconnect", || {
        scene.allocations().iter().any(|one| one["ClientStatus"] == "unknown")
    });
    time_out(&scene).says("the node node1 is disconnected");
}

#[test]
fn a_pass_notes_the_old_version_that_is_still_shutting_down() {
    let scene = Scene::shared();
    let job = scene.service().update("canary", 1).in_task("kill_timeout = \"30s\"");
    let job = job.script("trap '' INT TERM; exec sleep 3600");
    scene.establish(&job, 1);
    let output = scene.deploy(&job.release("new")).args(&["--canary", "promote"]).run().exits(0);
    output.says("1 allocation of v0 is still shutting down").finds("still-stopping");
}

#[test]
fn a_forced_launch_says_that_it_overrides_prohibit_overlap() {
    let scene = Scene::shared();
    let first_run_waits = format!("mkdir {} && exec sleep 3600; true", scene.path("first"));
    let job = scene.batch().script(&first_run_waits);
    scene.register(&job.in_job("periodic {\ncron = \"0 0 29 2 *\"\nprohibit_overlap = true\n}"));
    scene.gate(&["dispatch", &scene.id, "--detach"]).run().exits(0).never_says("overlap");
    eventually("the first run", || scene.has("first"));
    // Two launches in one second are one child.
    std::thread::sleep(std::time::Duration::from_secs(1));
    scene.gate(&["dispatch", &scene.id]).run().exits(0).finds("overlap").says("prohibit_overlap");
}

#[test]
fn a_check_that_failed_at_first_is_in_the_past_under_a_pass() {
    let scene = Scene::shared();
    let sick = scene.write("sick", "");
    let running = scene.deploy(&scene.service().checked(&sick)).spawn().until_it_says("fails its check");
    std::fs::remove_file(sick).unwrap();
    let output = running.finish().exits(0);
    let finding = output.finding("check-failing");
    assert_eq!(finding["message"], "web at first failed its check ready");
    assert_eq!(finding["severity"], "notice");
}
