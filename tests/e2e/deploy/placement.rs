//! Why a job finds no node.

use serde_json::json;

use crate::helpers::{CSI_VOLUME, HOST_VOLUME};
use crate::support::{Cluster, Job, Output, Scene, Shape, eventually, nomad_is_at_least};

fn unplaced(scene: &Scene, job: &Job) -> Output {
    scene.deploy(job).args(&["--placement-timeout", "0s"]).run().exits(2)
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
