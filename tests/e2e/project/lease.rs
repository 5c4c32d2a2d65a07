//! One release at a time.

use rustix::process::Signal;

use super::{PLAIN, Repository};
use crate::helpers::documented_policy;
use crate::support::{Cluster, Running, Scene, Shape};

/// A release that stays in its gate until there is a file `go`.
fn begin(shop: &Repository, name: &str) -> Running {
    shop.put("api", "service", |job| job.release(name));
    let gate = shop.gate("deploy").env("GITHUB_ACTOR", "ada");
    gate.args(&["--verify", &shop.scene.until_file("go")]).spawn().until_it_says("verifying")
}

#[test]
fn a_second_pipeline_waits_and_plans_only_when_its_turn_has_come() {
    let shop = Repository::new(PLAIN);
    let first = begin(&shop, "1");
    shop.gate("plan").run().exits(0);
    shop.gate("deploy --timeout 2s").run().exits(3).says("by ada");
    shop.put("api", "service", |job| job.release("2"));
    let second = shop.gate("deploy").spawn().until_it_says("waiting for a deploy (by ada)");
    assert_eq!(shop.releases("api", "default"), "1");
    shop.write("go", "");
    first.finish().exits(0);
    second.finish().exits(0);
    assert_eq!(shop.releases("api", "default"), "2");
}

#[test]
fn a_rollback_takes_the_lease_and_supersedes_the_release_and_those_that_wait() {
    let shop = Repository::new(PLAIN);
    shop.put("api", "service", |job| job.release("1"));
    shop.gate("deploy").run().exits(0);
    let release = begin(&shop, "2");
    let waiting = shop.gate("deploy").spawn().until_it_says("waiting for a deploy");
    shop.gate("rollback").run().exits(0);
    release.finish().exits(4);
    waiting.finish().exits(4).says("went first");
    assert_eq!(shop.releases("api", "default"), "1");
}

#[test]
fn a_killed_runs_lease_ends_by_itself() {
    let shop = Repository::new(PLAIN);
    let killed = begin(&shop, "1");
    killed.signal(Signal::KILL);
    shop.write("go", "");
    killed.kill();
    shop.gate("deploy --timeout 70s").run().exits(0).says("waiting for a deploy");
}

#[test]
fn a_project_needs_the_right_to_its_variables_which_the_manuals_policy_gives() {
    let cluster = Cluster::start(Shape { acl: true, clients: 1, ..Shape::default() });
    let shop = Repository { scene: Scene::on(&cluster) };
    shop.write("nomad-gate.hcl", PLAIN);
    shop.put("api", "service", |job| job.release("1"));
    let old = cluster.token("namespace \"default\" { capabilities = [\"submit-job\", \"read-job\"] }");
    shop.gate("deploy")
        .env("NOMAD_TOKEN", old)
        .run()
        .exits(6)
        .hints("access-denied", "path \"nomad-gate/*\"");
    assert_eq!(shop.releases("api", "default"), "none");
    let token = cluster.token(&documented_policy("### Deploying"));
    for command in ["deploy", "status", "stop --purge"] {
        shop.gate(command).env("NOMAD_TOKEN", &token).run().exits(0).never_says("no-record");
    }
}
