//! Whose a job is, and what a project does when its record cannot say.

use serde_json::json;

use super::{PLAIN, Repository};
use crate::helpers::collect_until;
use crate::support::{Cluster, Scene};

#[test]
fn an_environment_does_not_take_anothers_job_and_another_project_does_with_a_warning() {
    let shop =
        Repository::new(&format!("{PLAIN}environment \"production\" {{}}\nenvironment \"review\" {{}}"));
    shop.put("api", "service", |job| job.release("1"));
    shop.gate("deploy --env production").run().exits(0);
    shop.put("api", "service", |job| job.release("2"));
    for command in ["plan", "deploy"] {
        shop.gate(&format!("{command} --env review")).run().exits(5).finds("other-owner");
    }
    shop.gate("stop --purge --env review").run().exits(0);
    assert_eq!(shop.releases("api", "default"), "1");

    shop.write("other.hcl", "project = \"@-other\"\njobspecs = [\"jobs/*.hcl\"]");
    shop.gate("deploy --config other.hcl").run().exits(0).finds("other-owner");
    shop.gate("stop --purge --env production").run().exits(0);
    assert_eq!(shop.releases("api", "default"), "2");
}

#[test]
fn a_first_environment_keeps_the_projects_memory_and_a_collected_job_blocks_no_rollback() {
    let cluster = &Cluster::with_clients(1);
    let shop = Repository { scene: Scene::on(cluster) };
    shop.write("nomad-gate.hcl", PLAIN);
    shop.put("migrate", "batch", |job| job.script(&format!("echo once >> {}", shop.scene.path("ran"))));
    for name in ["api", "web"] {
        shop.put(name, "service", |job| job.release("1"));
    }
    shop.gate("deploy @-api").run().exits(5).says("--config nomad-gate.hcl");
    shop.gate("deploy").run().exits(0);
    collect_until(&shop.scene, "the migration to be collected", || shop.job("migrate", "default").is_null());

    shop.write("nomad-gate.hcl", &format!("{PLAIN}environment \"production\" {{}}"));
    shop.gate("stop --env production").run().exits(5).says("before the project had environments");
    shop.gate("deploy --env production").run().exits(0).never_says("other-owner");
    assert_eq!(shop.scene.read("ran"), "once\n");

    std::fs::remove_file(shop.scene.path("jobs/web.hcl")).unwrap();
    shop.put("api", "service", |job| job.release("2"));
    shop.gate("deploy --env production --prune").run().exits(0);
    collect_until(&shop.scene, "the pruned job to be collected", || shop.job("web", "default").is_null());
    shop.gate("rollback --env production").run().exits(0).says("only a deploy brings it back");
    assert_eq!(shop.releases("api web", "default"), "1 none");
}

#[test]
fn one_record_of_a_newer_format_hides_no_job_and_blocks_no_rollback() {
    let shop = Repository::new(PLAIN);
    shop.put("worker", "service", |job| job.release("1"));
    for name in ["1", "2"] {
        shop.put("api", "service", |job| job.release(name));
        shop.gate("deploy").run().exits(0);
    }
    let newer = json!({"Items": {"format": "2", "record": "x"}});
    shop.scene.api.put(&shop.named("/v1/var/nomad-gate/@-worker"), newer);
    let status = shop.gate("status").run().exits(0).finds("no-record");
    assert_eq!(status.result["jobs"].as_array().unwrap().len(), 2);
    shop.gate("stop").run().exits(6).finds("no-record");
    shop.gate("rollback").run().exits(0).says("from a newer nomad-gate");
    assert_eq!(shop.releases("api worker", "default"), "1 1");
}
