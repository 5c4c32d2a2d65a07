//! What a small team does with a project, in the order in which it would.

use rustix::process::Signal;
use serde_json::json;

use super::{PLAIN, Repository};
use crate::helpers::collect_until;
use crate::support::{Cluster, Job, Scene};

const SHOP: &str = r#"
project  = "@"
jobspecs = ["jobs/**/*.hcl"]
canary   = "promote"

environment "staging" {
  namespace = "@-staging"
  var_files = ["env/staging.hcl"]
  exclude   = ["@-backup"]
}
environment "production" {
  namespace = "@-prod"
  var_files = ["env/prod.hcl"]
  job "@-api" { soak = "1s" }
}
environment "review" {
  vars    = { tier = "review" }
  exclude = ["@-backup"]
}

job "@-api" {
  needs  = ["@-migrate"]
  verify = ["sh smoke.sh"]
}
"#;

fn shop() -> Repository<'static> {
    let shop = Repository::new(SHOP);
    for name in ["@-staging", "@-prod", "@-pr-7"] {
        shop.scene.api.post("/v1/namespace", json!({"Name": shop.named(name)}));
    }
    shop.write("env/staging.hcl", "tier = \"staging\"");
    shop.write("env/prod.hcl", "tier = \"prod\"");
    shop.write("smoke.sh", "echo smoke; while test -e hold; do sleep 0.2; done; test ! -e broken");
    let migrate = Job::new("@-migrate", "batch")
        .script(&format!("echo ${{var.tier}} >> {}", shop.scene.path("migrated")));
    shop.write("jobs/db/migrate.hcl", &format!("variable \"tier\" {{}}\n{}", migrate.hcl()));
    shop.put("backup", "batch", |job| job.in_job(crate::helpers::PERIODIC).release("1"));
    release(&shop, "1");
    shop
}

fn release(shop: &Repository, name: &str) {
    shop.put("api", "service", |job| job.release(name).update("canary", 1));
    shop.put("worker", "service", |job| job.release(name));
}

#[test]
fn releases_a_bad_one_a_hotfix_and_a_rename() {
    let shop = shop();
    let live = |names| shop.releases(names, "@-prod");
    shop.gate("deploy").run().exits(5).says("name one with --env");
    shop.gate("plan --env staging").run().exits(0).says("3 to create");
    shop.gate("deploy --env staging").run().exits(0).never_says("soaking");
    shop.gate("deploy --env production").env("GITHUB_SHA", "c0ffee1").run().exits(0).says("soaking");
    assert_eq!(
        (shop.scene.read("migrated").as_str(), live("api backup").as_str()),
        ("staging\nprod\n", "1 1")
    );
    assert_eq!(shop.releases("api backup", "@-staging"), "1 none");
    shop.gate("plan --env production --fail-on-changes").run().exits(0);

    release(&shop, "2");
    shop.write("broken", "");
    shop.gate("deploy --env production").run().exits(1).finds("verify-failed");
    assert_eq!(live("api worker"), "1 1");

    std::fs::remove_file(shop.scene.path("broken")).unwrap();
    shop.gate("deploy --env production @-api").run().exits(0).finds("left-out");
    assert_eq!(live("api worker"), "2 1");

    std::fs::remove_file(shop.scene.path("jobs/worker.hcl")).unwrap();
    shop.put("mailer", "service", |job| job.release("3"));
    shop.gate("plan --env production --fail-on-changes").run().exits(1).says("-worker is to stop");
    shop.gate("deploy --env production --prune @-mailer").run().exits(0);
    shop.gate("deploy --env production").run().exits(0).finds("removed");
    assert!(
        shop.gate("status --env production").run().exits(0).stdout.contains("no longer in the repository")
    );
    assert_eq!(live("worker mailer"), "1 3");
    shop.put("mailer", "service", |job| job.release("4"));
    shop.gate("deploy --env production --prune").run().exits(0);
    assert_eq!(live("worker mailer"), "stopped 4");

    // These take their jobs from the record.
    shop.write("jobs/api.hcl", "job {{{");
    std::fs::remove_file(shop.scene.path("env/prod.hcl")).unwrap();
    for _ in 0..2 {
        shop.gate("rollback --env production").run().exits(0);
        assert_eq!(live("api worker mailer"), "2 1 3");
    }
    assert_eq!(shop.scene.read("migrated"), "staging\nprod\n");
}

#[test]
fn a_cancelled_release_its_retry_and_a_held_one() {
    let shop = shop();
    let live = || shop.releases("api worker", "@-staging");
    shop.gate("deploy --env staging").run().exits(0);
    release(&shop, "2");
    shop.write("hold", "");
    let running = shop
        .gate("deploy --env staging")
        .spawn()
        .until_it_says("| smoke")
        .until_it_says("-worker v1: passed");
    running.signal(Signal::TERM);
    running.finish().exits(143);
    std::fs::remove_file(shop.scene.path("hold")).unwrap();
    shop.gate("deploy --env staging").run().exits(0).says("2 changed");
    shop.gate("rollback --env staging").run().exits(0);
    assert_eq!(live(), "1 1");

    release(&shop, "3");
    assert_eq!(
        shop.gate("deploy --env staging --canary hold").run().exits(0).result["outcome"],
        "awaiting_promotion"
    );
    shop.gate("promote --env staging").run().exits(0).says("promoted the canaries");
    shop.gate("promote --env staging").run().exits(0).never_says("promoted the canaries");
}

#[test]
fn a_review_environment_comes_and_goes_and_leaves_what_is_not_its_own() {
    let shop = shop();
    let review = |command: &str| shop.gate(&format!("{command} --env review --namespace @-pr-7"));
    review("deploy").run().exits(0);
    shop.write("stranger.hcl", &Job::new("@-stranger", "service").release("theirs").hcl());
    shop.gate("deploy stranger.hcl --namespace @-pr-7").run().exits(0);
    let output = review("stop --purge").run().exits(0);
    let at = |text: &str| output.stderr.find(&shop.named(text)).unwrap_or_else(|| panic!("{text}: {output}"));
    assert!(at("@-api v1: purged") < at("@-migrate v1:"));
    assert_eq!(shop.releases("api worker migrate stranger", "@-pr-7"), "none none none theirs");
    assert_eq!(shop.scene.api.list(&shop.named("/v1/vars?namespace=@-pr-7")).len(), 1);
    review("stop --purge").run().exits(0);
}

#[test]
fn a_migration_that_nomad_has_collected_does_not_run_again() {
    let cluster = &Cluster::with_clients(1);
    let shop = Repository { scene: Scene::on(cluster) };
    shop.write("nomad-gate.hcl", PLAIN);
    let migration = |word| {
        shop.put("migrate", "batch", |job| job.script(&format!("echo {word} >> {}", shop.scene.path("ran"))))
    };
    migration("one");
    shop.gate("deploy").run().exits(0);
    collect_until(&shop.scene, "the job to be collected", || shop.job("migrate", "default").is_null());
    shop.gate("plan --fail-on-changes").run().exits(0);
    shop.gate("deploy").run().exits(0).says("does not run again");
    migration("two");
    shop.gate("deploy").run().exits(0);
    assert_eq!(shop.scene.read("ran"), "one\ntwo\n");
}
