//! Port mappings, CNI and driver addresses, as checks and `--verify` meet them.

use test_support::{eventually, nomad_is_at_least};

use crate::scene;

pub const SERVE: &str = "mkdir /www; echo hello > /www/index.html; exec httpd -f -p 8080 -h /www";

/// Fails unless the list has an address, and the container answers at each.
pub fn fetch_each(list: &str) -> String {
    format!(
        "set -e; [ -n \"${list}\" ]; for a in ${list}; do busybox wget -qO- http://$a/ | grep hello; done"
    )
    .replace("busybox", &std::env::var("STATIC_BUSYBOX").unwrap())
}

pub fn network(mode: &str) -> String {
    format!("network {{\nmode = {mode:?}\nport \"http\" {{\nto = 8080\n}}\n}}")
}

#[test]
fn a_bridged_container_passes_its_consul_check_and_is_verified() {
    let (stack, scene, job) = scene();
    let job = job.script(SERVE).on_node("node1").in_group(&network("bridge")).consul_service(&scene.id, "");
    let deploy = scene.deploy(&job).envs(stack.consul.environment()).args(&["--checks", "required"]);
    deploy.args(&["--verify", &fetch_each("NOMAD_GATE_ADDRESSES_HTTP")]).run().exits(0);
    assert_eq!(stack.consul.statuses(&scene.id), ["passing"]);
}

#[test]
fn a_node_without_cni_plugins() {
    let (_, scene, job) = scene();
    let job = job.on_node("node2").in_group(&network("bridge"));
    let output = scene.deploy(&job).args(&["--placement-timeout", "0s"]).run();
    // Older versions place it there all the same.
    output.exits(if nomad_is_at_least(1, 8) { 2 } else { 1 }).says("CNI plugin").says("cni_path");
}

#[test]
fn verify_gets_the_address_that_the_driver_gave() {
    let (_, scene, job) = scene();
    let service =
        "service {\nname = \"inner\"\nprovider = \"nomad\"\naddress_mode = \"driver\"\nport = \"8080\"\n}";
    let command =
        format!("{}; {}", fetch_each("NOMAD_GATE_ADDRESSES"), fetch_each("NOMAD_GATE_SERVICE_INNER"));
    let job = job.script(SERVE).in_task(service).update("min_healthy_time", "3s");
    scene.deploy(&job).args(&["--verify", &command]).run().exits(0).never_says("no-addresses");
}

#[test]
fn verify_gets_a_driver_address_from_consul() {
    let (stack, scene, job) = scene();
    let service =
        format!("service {{\nname = {:?}\naddress_mode = \"driver\"\nport = \"8080\"\n}}", scene.id);
    let job = job.script(SERVE).with_any_consul().in_task(&service).update("min_healthy_time", "3s");
    let job = job.in_task("constraint {\nattribute = \"${attr.consul.version}\"\noperator = \"is_set\"\n}");
    let deploy = scene.deploy(&job).envs(stack.consul.environment());
    deploy.args(&["--verify", &fetch_each("NOMAD_GATE_ADDRESSES")]).run().exits(0);
}

#[test]
fn a_check_on_a_port_that_the_container_does_not_listen_on() {
    let (_, scene, job) = scene();
    let check = "check {\ntype = \"http\"\npath = \"/\"\ninterval = \"1s\"\ntimeout = \"10s\"\n}";
    let job = job.in_group(&network("host")).in_config("ports = [\"http\"]");
    let job = job.in_group(&format!("service {{\nprovider = \"nomad\"\nport = \"http\"\n{check}\n}}"));
    let running = scene.deploy(&job).spawn().until_it_says("fails its check");
    scene.steer_deployment(0, "fail");
    running.finish().hints("check-failing", "the check cannot connect");
}

/// BusyBox listens in Envoy's place. The sidecar's registration and checks are Consul's own.
#[test]
fn a_dead_connect_sidecar_fails_the_job_though_the_services_own_check_passes() {
    let (stack, scene, job) = scene();
    let name = &scene.id;
    let listen = format!(
        "httpd -f -p $NOMAD_PORT_connect_proxy_{name} & until [ -e /alloc/down ]; do sleep 1; done; kill $!; exec sleep 3600"
    );
    // One that Nomad makes asks for a newer Consul.
    let sidecar = format!(
        "task \"connect-proxy-{name}\" {{\ndriver = \"docker\"\nkind = \"connect-proxy:{name}\"\nkill_timeout = \"1s\"\n\
         config {{\nimage = {:?}\ncommand = \"/bin/sh\"\nargs = [\"-c\", {listen:?}]\n}}\n}}",
        stack.busybox()
    );
    let check = "check {\ntype = \"http\"\npath = \"/\"\ninterval = \"1s\"\ntimeout = \"10s\"\n}";
    let service = format!(
        "service {{\nname = {name:?}\nport = \"http\"\n{check}\nconnect {{\nsidecar_service {{}}\n}}\n}}\n{sidecar}"
    );
    let job =
        job.script(SERVE).on_node("node1").with_any_consul().in_group(&network("bridge")).in_group(&service);
    scene.deploy(&job).envs(stack.consul.environment()).run().exits(0);

    let allocation = scene.live()[0]["ID"].as_str().unwrap().to_owned();
    std::fs::write(stack.nomad.dir.join(format!("node1/alloc/{allocation}/alloc/down")), "").unwrap();
    eventually("the sidecar's check to fail", || {
        stack.consul.statuses(&format!("{name}-sidecar-proxy")).contains(&"critical".into())
    });
    assert_eq!(stack.consul.statuses(name), ["passing"]);
    let wait = scene.gate(&["wait", name, "--soak", "3s"]).envs(stack.consul.environment());
    wait.run().exits(1).says("Connect Sidecar Listening");
}
