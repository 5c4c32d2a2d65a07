//! What each command writes in the record, and how a run goes without one.

use serde_json::json;

use super::{path, put_record, record, states};
use crate::helpers::{assert_live, ship};
use crate::support::{Action, Job, Proxy, Request, Scene};

#[test]
fn every_change_has_an_entry_with_its_author_and_no_value() {
    let scene = Scene::shared();
    let job = |name| scene.service().release(name);
    let github = [
        ("GITHUB_SHA", "c0ffee1"),
        ("GITHUB_ACTOR", "ada"),
        ("GITHUB_REPOSITORY", "a/b"),
        ("GITHUB_RUN_ID", "7"),
    ];
    let deploy = scene.deploy(&job("value-one")).envs(github.map(|(name, value)| (name, value.into())));
    let output = deploy.args(&["--verify", "true value-two", "--summary", "summary.md"]).run().exits(0);
    let entry = &record(&scene)["releases"][0];
    for (field, value) in
        [("commit", "c0ffee1"), ("actor", "ada"), ("run_url", "https://github.com/a/b/actions/runs/7")]
    {
        assert_eq!((&entry[field], &output.result[field]), (&json!(value), &json!(value)));
    }
    assert!(scene.read("summary.md").contains("c0ffee1") && !entry.to_string().contains("value-"));

    let proxy = Proxy::start(&scene.api.address, |_| Action::Pass);
    scene
        .deploy(&job("value-one"))
        .args(&["--commit", "next"])
        .env("NOMAD_ADDR", &proxy.address)
        .run()
        .exits(0);
    assert_eq!(
        Vec::from_iter(proxy.requests().into_iter().filter(Request::is_of_record).map(|one| one.method)),
        ["GET"]
    );

    scene.deploy(&job("b")).args(&["--detach"]).run().exits(0);
    for command in ["wait", "restart", "rollback", "stop"] {
        scene.gate(&[command, &scene.id]).run().exits(0);
    }
    assert_eq!(
        states(&scene),
        "stop passed, rollback passed, restart rolled_back, deploy rolled_back, deploy passed"
    );
    scene.purge();
    scene.gate(&["stop", "--purge", &scene.id]).run().exits(0);
    assert!(record(&scene).is_null());
}

#[test]
fn someone_else_has_a_name() {
    let scene = Scene::shared();
    let slow = scene.deploy(&scene.service()).args(&["--soak", "5m"]).spawn().until_it_says("soaking");
    scene.deploy(&scene.service().release("b")).env("GITLAB_USER_LOGIN", "grace").run().exits(0);
    slow.finish().exits(4).says("by grace");
}

#[test]
fn a_version_that_failed_a_gate_is_no_way_back_until_it_has_passed() {
    let scene = Scene::shared();
    let deploy = |name, flags: &[&str]| scene.deploy(&scene.service().release(name)).args(flags).run();
    deploy("a", &[]).exits(0);
    scene.gate(&["wait", &scene.id, "--verify", "false"]).run().exits(1);
    deploy("b", &["--verify", "false", "--rollback=false"]).exits(1);
    deploy("c", &["--verify", "false"]).exits(1);
    assert_live(&scene, "a", 1);

    deploy("b", &["--verify", "false", "--rollback=false"]).exits(1);
    let version = scene.version();
    deploy("b", &["--verify", "true"]).exits(0);
    assert_eq!(scene.version(), version, "a failed gate alone restarts nothing");
    deploy("c", &["--verify", "false"]).exits(1);
    assert_live(&scene, "b", 1);
}

#[test]
fn without_the_right_it_works_as_with_no_record_and_says_so_once() {
    let (scene, other) = (Scene::shared(), Scene::shared());
    let proxy = Proxy::start(&scene.api.address, |request| {
        if request.is_of_record() { Action::Reply(403, "Permission denied".into()) } else { Action::Pass }
    });
    let deploy = |job: Job| {
        let gate =
            scene.gate(&["deploy", "--rollback", &scene.jobspec(&other.service()), &scene.jobspec(&job)]);
        gate.env("NOMAD_ADDR", &proxy.address).run()
    };
    assert_eq!(deploy(scene.service().release("a")).exits(0).stderr.matches("its policy needs").count(), 1);
    deploy(scene.service().crashing())
        .exits(1)
        .says(&format!("an earlier try at this release changed {}", other.id));
    assert_live(&scene, "a", 1);
}

#[test]
fn a_record_that_cannot_be_used_is_named_and_left_and_never_blocks_a_rollback() {
    let scene = Scene::shared();
    for (format, text, said) in [("1", "{\"job\": ", "it is damaged"), ("2", "{}", "from a newer nomad-gate")]
    {
        put_record(&scene, format, text);
        ship(&scene, &scene.service().release(format)).says(said);
        assert_eq!(scene.api.get(&path(&scene))["Items"]["record"], text);
    }
    put_record(&scene, "1", r#"{"job": "", "releases": []}"#);
    let proxy = Proxy::start(&scene.api.address, |request| {
        if request.is_of_record() && request.method != "GET" {
            Action::Reply(503, String::new())
        } else {
            Action::Pass
        }
    });
    scene
        .deploy(&scene.service().crashing())
        .env("NOMAD_ADDR", &proxy.address)
        .run()
        .exits(1)
        .finds("no-record");
    assert_live(&scene, "2", 1);
}

#[test]
fn records_of_format_1_keep_opening_and_keep_twenty_releases() {
    let scene = Scene::shared();
    let mut old: serde_json::Value =
        serde_json::from_str(include_str!("../../fixtures/records/1-job.json")).unwrap();
    let entries = old["releases"].as_array().unwrap().clone();
    old["releases"] = entries.iter().cycle().take(20).cloned().collect();
    put_record(&scene, "1", &old.to_string());
    ship(&scene, &scene.service()).never_says("no-record");
    let now = record(&scene)["releases"].as_array().unwrap().clone();
    assert_eq!((now.len(), &now[1..=entries.len()]), (20, &entries[..]));

    let project = include_str!("../../fixtures/records/1-project.json").replace("fixture", &scene.id);
    scene.api.put(
        &format!("/v1/var/nomad-gate/~project/{}/~", scene.id),
        json!({"Items": {"format": "1", "record": project}}),
    );
    scene.write("nomad-gate.hcl", format!("project = {:?}\njobspecs = [\"*.nomad.hcl\"]", scene.id));
    scene.gate(&["deploy"]).run().exits(0);
}
