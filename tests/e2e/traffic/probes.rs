//! `--probe`: what is counted, whose fault it is, and what follows.

use serde_json::json;

use super::{open, probing, site};
use crate::helpers::{assert_live, documented, live_ids};
use crate::support::{APP, Action, Cluster, Door, Proxy, Response, Scene};

/// `PROBE_ROLLOUTS=20` is the measure that the manual gives.
#[test]
fn clean_rollouts_pass_and_say_that_nothing_was_lost() {
    let (scene, door) = (Scene::shared(), Door::shared());
    open(&scene, &site(&scene, 0), door);
    for number in 0..std::env::var("PROBE_ROLLOUTS").map_or(1, |count| count.parse().unwrap()) {
        let deploy = scene.deploy(&site(&scene, 0).release(&number.to_string()));
        let output = probing(deploy, &scene, door)
            .args(&["--junit", "junit.xml", "--summary", "summary.md"])
            .run()
            .exits(0);
        let probe = output.result["probes"][0].clone();
        assert_eq!(
            (&probe["url"], &probe["lost"], &probe["bursts"]),
            (&json!(door.url()), &json!(0), &json!([])),
            "{output}"
        );
        let verdict = format!("0 of {} requests lost", probe["sent"]);
        assert!(
            probe["sent"].as_u64() > Some(100)
                && output.result["message"].as_str().unwrap().ends_with(&verdict),
            "{output}"
        );
        output.says(&verdict).says("-x").never_says("may-lose-requests");
        assert!(
            scene.read("junit.xml").contains("<testcase name=\"probe\"")
                && scene.read("summary.md").contains("···")
        );
    }
}

#[test]
fn the_manuals_jobspec_loses_nothing_behind_traefiks_own_poll() {
    let scene = Scene::shared();
    let door = Door::start(scene.cluster, "15s");
    let text = documented("traffic", "# Deploying without losing requests", "hcl")
        .replace("\"web\"", &format!("{:?}", scene.id));
    let (before, rest) = text.split_once("driver = \"docker\"").unwrap();
    let after = rest.split_once('}').unwrap().1;
    let deploy = |release: &str| {
        let config = format!(
            "driver = \"raw_exec\"\nconfig {{\ncommand = \"perl\"\nargs = [{APP:?}, \"0\", {release:?}]\n}}"
        );
        let gate = scene.gate(&["deploy", &scene.write("web.hcl", format!("{before}{config}{after}"))]);
        gate.args(&["--probe", &door.url(), "--probe-header", "Host: shop.example.com"])
    };
    deploy("a").args(&["--probe-settle", "1s"]).run().exits(0);
    let load = door.load("shop.example.com");
    deploy("b").run().exits(0).says(" 0 of ").never_says("may-lose-requests");
    assert_eq!(load.share_lost(), 0.0);
}

#[test]
fn a_changeover_that_loses_requests_is_red_and_takes_nothing_back() {
    let scene = Scene::shared();
    let door = &Door::start(scene.cluster, "8s");
    let job = |name| scene.service().routed(0).count(2).release(name).update("min_healthy_time", "3s");
    open(&scene, &job("a"), door);
    let load = door.load(&scene.id);
    let output = probing(scene.deploy(&job("b")), &scene, door)
        .args(&["--rollback", "--max-loss", "0%"])
        .run()
        .exits(1);
    let probe = &output.result["probes"][0];
    let share = probe["lost"].as_f64().unwrap() / probe["sent"].as_f64().unwrap();
    let independent = load.share_lost();
    assert!((share - independent).abs() < 0.05, "{share} and {independent}: {output}");
    assert_eq!(
        (&probe["bursts"][0]["status"], &output.subject()["outcome"]),
        (&json!(502), &json!("passed")),
        "{output}"
    );
    output.finds("requests-lost").says("stopped on node").says("add a shutdown_delay");
    assert_live(&scene, "b", 2);

    // The version stays one to go back to.
    scene.deploy(&job("c").crashing()).run().exits(1);
    assert_live(&scene, "b", 2);
}

#[test]
fn a_version_with_healthy_checks_and_steady_errors_goes_back() {
    for canaries in [0, 1] {
        let (scene, door) = (Scene::shared(), Door::shared());
        let job = |name, fail_every| {
            site(&scene, fail_every)
                .release(name)
                .update("canary", canaries)
                .update("max_parallel", 2 - canaries)
        };
        open(&scene, &job("a", 0), door);
        let (before, deploy) = (live_ids(&scene), scene.deploy(&job("b", 5).update("max_parallel", 1)));
        let output =
            probing(deploy, &scene, door).args(&["--canary", "promote", "--probe-rate", "30"]).run().exits(1);
        output.finds("probe-failed").says("got 500 while nothing was starting or stopping");
        assert_live(&scene, "a", 2);
        assert_eq!(live_ids(&scene) == before, canaries == 1);
    }
}

#[test]
fn a_held_canarys_errors_are_its_own_though_they_began_before_the_promotion() {
    let (scene, door) = (Scene::shared(), Door::shared());
    open(&scene, &site(&scene, 0).release("a"), door);
    scene.deploy(&site(&scene, 2).release("b").update("canary", 1)).run().exits(0);
    probing(scene.gate(&["promote", &scene.id]), &scene, door)
        .run()
        .exits(1)
        .finds("probe-failed")
        .never_says("promoted the");
    assert_live(&scene, "a", 2);
}

#[test]
fn a_first_deploy_the_fix_for_an_outage_and_a_rollback_are_not_blamed() {
    let (scene, door) = (Scene::shared(), Door::shared());
    probing(scene.deploy(&site(&scene, 0).release("a")), &scene, door)
        .run()
        .exits(0)
        .says("as they did before the run");
    scene.deploy(&site(&scene, 1).release("b")).run().exits(0);
    probing(scene.deploy(&site(&scene, 0).release("c")), &scene, door).run().exits(0);
    scene.deploy(&site(&scene, 3).release("d")).run().exits(0);
    probing(scene.gate(&["rollback", &scene.id]), &scene, door).run().exits(0);
    assert_live(&scene, "c", 2);
}

#[test]
fn a_url_that_is_never_served_or_out_of_reach_is_unknown_and_takes_nothing_back() {
    let scene = Scene::shared();
    let door = &Door::start(scene.cluster, "2s");
    let job = |name| site(&scene, 0).release(name).update("max_parallel", 2);
    open(&scene, &job("a"), door);
    let deploy = |name| scene.deploy(&job(name)).args(&["--rollback"]);
    deploy("b")
        .args(&["--probe", &door.url(), "--probe-settle", "1s"])
        .run()
        .exits(6)
        .finds("not-served")
        .says("never served");
    assert_live(&scene, "b", 2);

    door.until_served(&scene.id);
    let running = probing(deploy("c"), &scene, door).spawn().until_it_says("registered");
    door.kill();
    running.finish().exits(6).says("the runner cannot reach");
    assert_live(&scene, "c", 2);
}

#[test]
fn a_request_has_only_its_own_headers_and_an_unchanged_run_takes_one_short_sample() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    let elsewhere = Proxy::serving(|_| Action::Drop);
    let location = elsewhere.address.clone();
    let site = Proxy::serving(move |_| Action::Serve(Response::new(302, "").header("Location", &location)));
    let url = site.address.replace("//", "//ci:url-password@") + "/up?deep=1";
    let deploy = scene.deploy(&scene.service()).env("NOMAD_HTTP_AUTH", "a:nomad-secret");
    let flags = [
        "--probe",
        &url,
        "--probe-header",
        "X-Key: header-secret",
        "--probe-settle",
        "1h",
        "--verify",
        "echo header-secret",
    ];
    let output = deploy.args(&flags).run().exits(0).never_says("url-password").never_says("header-secret");
    scene
        .deploy(&scene.service())
        .args(&flags[..4])
        .args(&["--probe-settle", "1s"])
        .env("NOMAD_TOKEN", "nomad-secret")
        .run()
        .exits(0);
    assert!(elsewhere.requests().is_empty() && output.result["probes"][0]["sent"].as_u64() >= Some(20));
    for request in site.requests() {
        assert_eq!((request.target.as_str(), request.header("x-key")), ("/up?deep=1", Some("header-secret")));
        assert_eq!(
            (request.header("authorization"), request.header("x-nomad-token")),
            (Some("Basic Y2k6dXJsLXBhc3N3b3Jk"), None)
        );
    }
    for (flag, value) in [
        ("--probe", "shop.example.com"),
        ("--probe-rate", "0"),
        ("--max-loss", "1"),
        ("--probe-header", "secret-alone"),
    ] {
        scene
            .deploy(&scene.service())
            .args(&["--probe", &url, flag, value])
            .run()
            .exits(5)
            .never_says("secret-alone");
    }
}

#[test]
fn a_restart_and_a_drain_are_probed_too() {
    let cluster = Cluster::with_clients(2);
    let (scene, door) = (Scene::on(&cluster), &Door::start(&cluster, "2s"));
    let spread = "spread {\nattribute = \"${node.unique.name}\"\n}\nmigrate {\nmin_healthy_time = \"3s\"\n}";
    open(&scene, &site(&scene, 0).in_group(spread), door);
    for command in [["restart", scene.id.as_str()], ["drain", "node1"]] {
        probing(scene.gate(&command), &scene, door).run().exits(0).says(": 0 of ").says("-x");
    }
}

#[test]
fn a_projects_probe_is_its_jobs_gate_unless_it_is_switched_off() {
    let (scene, door) = (Scene::shared(), Door::shared());
    open(&scene, &site(&scene, 0).release("a"), door);
    let probe = format!(
        "probe {{\nurl = {:?}\nheaders = {{ Host = {:?} }}\nsettle = \"6s\"\n}}",
        door.url(),
        scene.id
    );
    scene.write(
        "nomad-gate.hcl",
        format!("project = {0:?}\njobspecs = [\"*.nomad.hcl\"]\njob {0:?} {{\n{probe}\n}}", scene.id),
    );
    scene.jobspec(&site(&scene, 2).release("b").update("canary", 1));
    scene.gate(&["deploy"]).run().exits(1).finds("probe-failed");
    scene.gate(&["deploy", "--detach"]).run().exits(5).says("--probes=false");
    assert_eq!(scene.gate(&["deploy", "--probes=false"]).run().exits(0).result["probes"], json!([]));
}
