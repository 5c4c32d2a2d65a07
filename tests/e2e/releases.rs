//! Canaries, soak, verify, rollback and several jobs.

use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Action, Job, Proxy, Scene, eventually};

fn canary(scene: &Scene) -> Job {
    scene.establish(&scene.service(), 1);
    scene.service().release("2").update("canary", 1)
}

/// Runs until the test writes the file `die`.
fn mortal(scene: &Scene) -> Job {
    scene.service().script(&format!("{}; echo out of connections >&2; exit 3", scene.until_file("die")))
}

fn script_now(scene: &Scene, id: &str) -> Value {
    scene.api.get(&format!("/v1/job/{id}"))["TaskGroups"][0]["Tasks"][0]["Config"]["args"][1].clone()
}

const GOOD: &str = "exec sleep 3600";

#[test]
fn canaries_are_verified_and_then_promoted() {
    let scene = Scene::shared();
    let job = canary(&scene).checked("/nonexistent");
    let verify = "env | grep ^NOMAD_GATE_ >> seen; curl -fsS http://$NOMAD_GATE_ADDRESSES_HTTP/";
    let output = scene
        .deploy(&job)
        .args(&["--canary", "promote", "--soak", "2s", "--verify", verify, "--junit", "junit.xml"])
        .run()
        .exits(0);
    assert_eq!(
        (&scene.deployment(1)["Status"], scene.running(0), scene.running(1)),
        (&json!("successful"), 0, 1)
    );
    assert_eq!([output.check("canary"), output.check("soak"), output.check("verify")], ["passed"; 3]);
    let seen = scene.read("seen");
    for variable in [
        format!("JOB={}", scene.id),
        "VERSION=1".into(),
        "STAGE=canary".into(),
        format!("ALLOCATIONS={}", scene.live()[0]["ID"].as_str().unwrap()),
    ] {
        assert_eq!(seen.matches(&format!("NOMAD_GATE_{variable}\n")).count(), 1, "{seen}");
    }
    assert!(scene.read("junit.xml").contains("| fine"));
    output.says("soaking the canaries").says("soaking the rollout").says("| fine");
}

#[test]
fn a_canary_that_fails_its_verification_is_never_promoted() {
    let scene = Scene::shared();
    let output = scene
        .deploy(&canary(&scene))
        .args(&["--canary", "promote", "--verify", "echo 500 on /login; exit 9"])
        .run()
        .exits(1);
    let deployment = scene.deployment(1);
    assert_eq!(
        (&deployment["Status"], &deployment["TaskGroups"]["web"]["Promoted"], scene.running(0)),
        (&json!("failed"), &json!(false), 1)
    );
    output.finds("verify-failed").says("exited with code 9").says("| 500 on /login");
}

#[test]
fn a_canary_that_dies_in_its_soak_is_never_promoted() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    let running = scene
        .deploy(&mortal(&scene).update("canary", 1).restarts(5))
        .args(&["--canary", "promote", "--soak", "5m"])
        .spawn();
    let running = running.until_it_says("soaking the canaries");
    scene.write("die", "");
    running.finish().exits(1).says("restarted during the soak").says("| out of connections");
    assert_eq!((&scene.deployment(1)["Status"], scene.running(0)), (&json!("failed"), 1));
}

#[test]
fn promote_continues_in_a_later_step() {
    let scene = Scene::shared();
    scene.deploy(&canary(&scene)).run().exits(0).says("AWAITING PROMOTION");
    scene.gate(&["promote", &scene.id, "--job-version", "0"]).run().exits(4);
    assert_eq!(scene.deployment(1)["TaskGroups"]["web"]["Promoted"], false);
    scene.gate(&["promote", &scene.id, "--job-version", "1"]).run().exits(0).says("promoted the canaries");
    assert_eq!((&scene.deployment(1)["Status"], scene.running(0)), (&json!("successful"), 0));
    scene.gate(&["promote", &scene.id]).run().exits(0).says("no canary awaits promotion");
}

#[test]
fn canary_wait_waits_for_someone_else() {
    let scene = Scene::shared();
    let running = scene
        .deploy(&canary(&scene))
        .args(&["--canary", "wait"])
        .spawn()
        .until_it_says("waiting for someone to promote");
    assert_eq!(scene.deployment(1)["TaskGroups"]["web"]["Promoted"], false);
    scene.steer_deployment(1, "promote");
    assert_eq!(running.finish().exits(0).result["outcome"], "passed");
}

#[test]
fn auto_promote_moves_the_verification_to_the_finished_rollout() {
    let scene = Scene::shared();
    let job = canary(&scene).update("auto_promote", true);
    scene
        .deploy(&job)
        .args(&["--verify", "echo stage $NOMAD_GATE_STAGE"])
        .run()
        .exits(0)
        .finds("auto-promote")
        .says("stage rollout");
}

#[test]
fn a_crash_after_nomads_success_fails_the_soak_and_is_rolled_back() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    let running = scene
        .deploy(&mortal(&scene))
        .args(&["--soak", "5m", "--rollback"])
        .spawn()
        .until_it_says("soaking the rollout");
    assert_eq!(scene.job()["Stable"], true);
    scene.write("die", "");
    let output = running.finish().exits(1).says("out of connections").says("reverted to v0 (as v2)");
    assert_eq!((output.check("soak"), output.check("rollback"), scene.running(2)), ("failed", "passed", 1));
    assert_eq!(script_now(&scene, &scene.id), GOOD);
}

#[test]
fn a_check_that_starts_failing_fails_the_soak() {
    let scene = Scene::shared();
    let running = scene
        .deploy(&scene.service().checked(&scene.path("sick")))
        .args(&["--soak", "5m"])
        .spawn()
        .until_it_says("soaking");
    scene.write("sick", "");
    running.finish().exits(1).says("failed check ready during the soak").says("the database is away");
}

#[test]
fn a_check_that_fails_only_once_fails_the_soak() {
    let scene = Scene::shared();
    let flip = std::sync::Arc::new(AtomicBool::new(false));
    let armed = flip.clone();
    let proxy = Proxy::start(&scene.api.address, move |request| {
        match request.path().ends_with("/checks") && armed.swap(false, Ordering::SeqCst) {
            true => Action::Rewrite(|reply| reply.replace("success", "failure")),
            false => Action::Pass,
        }
    });
    let deploy = scene
        .deploy(&scene.service().checked("/nonexistent"))
        .args(&["--soak", "1m"])
        .env("NOMAD_ADDR", &proxy.address);
    let running = deploy.spawn().until_it_says("soaking");
    flip.store(true, Ordering::SeqCst);
    running.finish().exits(1).says("failed check ready during the soak");
}

#[test]
fn a_rival_deploy_during_the_soak_is_left_alone() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    let running = scene
        .deploy(&scene.service().release("ours"))
        .args(&["--soak", "5m", "--rollback"])
        .spawn()
        .until_it_says("soaking");
    scene.register(&scene.service().release("theirs"));
    assert_eq!((running.finish().exits(4).check("rollback"), scene.version()), ("skipped", 2));
}

#[test]
fn a_rollback_skips_a_stable_version_that_had_crashed() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    scene.establish(&mortal(&scene), 1);
    scene.write("die", "");
    eventually("v1 to crash", || scene.running(1) == 0);
    assert_eq!(scene.job()["Stable"], true);
    scene
        .deploy(&scene.service().crashing())
        .args(&["--rollback"])
        .run()
        .exits(1)
        .says("reverted to v0 (as v3)");
}

#[test]
fn a_rollback_finds_a_good_version_that_was_never_stable() {
    let scene = Scene::shared();
    let job = scene.service().update("max_parallel", 0);
    scene.establish(&job, 1);
    assert_eq!(scene.job()["Stable"], false);
    scene
        .deploy(&job.too_big())
        .args(&["--rollback", "--placement-timeout", "1s"])
        .run()
        .exits(2)
        .says("reverted to v0 (as v2)");
    assert_eq!(scene.running(2), 1);
}

#[test]
fn a_rollback_follows_a_timeout() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    let slow = scene.service().release("2").update("min_healthy_time", "90s");
    scene
        .deploy(&slow)
        .args(&["--rollback", "--timeout", "8s"])
        .run()
        .exits(3)
        .says("reverted to v0 (as v2)");
    assert_eq!(scene.deployment(2)["Status"], "successful");
}

#[test]
fn a_rollback_that_fails_says_why() {
    let scene = Scene::shared();
    let schema = scene.path("schema-changed");
    scene.establish(
        &scene.service().script(&format!("[ ! -e {schema} ] && {GOOD}; echo unknown column >&2; exit 4")),
        1,
    );
    let output = scene
        .deploy(&scene.service().script(&format!("touch {schema}; exit 3")))
        .args(&["--rollback"])
        .run()
        .exits(1);
    assert_eq!(
        (output.check("rollback"), &output.subject()["rollback"]["outcome"], scene.version()),
        ("failed", &json!("failed"), 2)
    );
    assert!(output.subject()["message"].as_str().unwrap().contains("code 3"));
    output.finds("rollback-failed").says("unknown column");
}

#[test]
fn auto_revert_is_not_reverted_twice() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    let output = scene
        .deploy(&scene.service().crashing().update("auto_revert", true))
        .args(&["--rollback"])
        .run()
        .exits(1);
    assert_eq!((&output.subject()["rollback"]["by"], scene.version()), (&json!("auto_revert"), 2));
}

#[test]
fn a_rollback_never_stops_a_first_deploy_or_reruns_a_batch_job() {
    let scene = Scene::shared();
    scene.deploy(&scene.service().crashing()).args(&["--rollback"]).run().exits(1).says("first deploy");
    assert_eq!((scene.version(), &scene.job()["Stop"]), (0, &json!(false)));
    let scene = Scene::shared();
    scene.deploy(&scene.batch()).run().exits(0);
    scene
        .deploy(&scene.batch().crashing())
        .args(&["--rollback"])
        .run()
        .exits(1)
        .says("would run old work again");
    assert_eq!(scene.version(), 1);
}

fn named(scene: &Scene, name: &str, kind: &'static str) -> Job {
    Job::new(&format!("{}-{name}", scene.id), kind)
}

fn outcomes(result: &Value) -> Vec<&str> {
    result["jobs"].as_array().unwrap().iter().map(|job| job["outcome"].as_str().unwrap()).collect()
}

#[test]
fn a_failed_migration_keeps_the_services_untouched() {
    let scene = Scene::shared();
    let (migrate, api) =
        (scene.jobspec(&named(&scene, "migrate", "batch").crashing()), scene.jobspec(&scene.service()));
    let output = scene.gate(&["deploy", &migrate, &api, "--rollback"]).run().exits(1).says("SKIPPED");
    assert_eq!((outcomes(&output.result), scene.job().is_null()), (vec!["failed", "skipped"], true));
}

#[test]
fn every_jobspec_is_validated_before_the_first_write() {
    let scene = Scene::shared();
    let last = named(&scene, "last", "service");
    for bad in [last.clone().memory(1), last.in_job("namespace = \"nowhere\"")] {
        let output =
            scene.gate(&["deploy", &scene.jobspec(&scene.service()), &scene.jobspec(&bad)]).run().exits(5);
        assert_eq!((outcomes(&output.result), scene.job().is_null()), (vec!["skipped", "invalid"], true));
    }
}

#[test]
fn a_third_jobs_failure_brings_the_second_back() {
    let scene = Scene::shared();
    let (migrate, web) = (named(&scene, "migrate", "batch"), named(&scene, "web", "service"));
    scene
        .gate(&["deploy", "--parallel", &scene.jobspec(&scene.service()), &scene.jobspec(&web)])
        .run()
        .exits(0);
    let api = scene.write(
        "api.hcl",
        format!("variable \"nap\" {{}}\n{}", scene.service().script("exec sleep ${var.nap}").hcl()),
    );
    let proxy = Proxy::start(&scene.api.address, |_| Action::Pass);
    let gate = scene.gate(&[
        "deploy",
        &scene.jobspec(&migrate),
        &api,
        &scene.jobspec(&web.clone().crashing()),
        "--var",
        "nap=999",
        "--rollback",
    ]);
    let output = gate.env("NOMAD_ADDR", &proxy.address).run().exits(1);
    assert_eq!(outcomes(&output.result), ["passed", "passed", "failed"]);
    let reverts: Vec<String> = proxy.writes().into_iter().filter(|path| path.ends_with("/revert")).collect();
    assert_eq!(reverts, [&web.id, &scene.id].map(|id| format!("/v1/job/{id}/revert")));
    assert_eq!(
        (script_now(&scene, &scene.id), script_now(&scene, &web.id), scene.running(2)),
        (json!(GOOD), json!(GOOD), 1)
    );
}

#[test]
fn parallel_jobs_run_together() {
    let scene = Scene::shared();
    let meet = |me: &str, other: &str| {
        scene.jobspec(&named(&scene, me, "batch").script(&format!(
            "touch {}; {}",
            scene.path(me),
            scene.until_file(other)
        )))
    };
    let output = scene
        .gate(&[
            "deploy",
            "--parallel",
            &meet("a", "b"),
            &meet("b", "a"),
            &scene.jobspec(&scene.batch().crashing()),
        ])
        .run()
        .exits(1);
    assert_eq!(outcomes(&output.result), ["passed", "passed", "failed"]);
}

#[test]
fn rerun_runs_once_more_and_the_next_deploy_does_not() {
    let scene = Scene::shared();
    let job = scene.batch().script(&format!("echo ran >> {}", scene.path("runs")));
    for (flags, runs) in [(&[][..], 1), (&["--rerun"], 2), (&[], 2)] {
        scene.deploy(&job).args(flags).run().exits(0);
        assert_eq!(scene.read("runs").lines().count(), runs);
    }
}

#[test]
fn rerun_retries_a_failed_rollout() {
    let scene = Scene::shared();
    let job = scene.service().script(&format!("[ -e {} ] && {GOOD}; exit 3", scene.path("mended")));
    scene.deploy(&job).run().exits(1);
    scene.write("mended", "");
    scene.deploy(&job).args(&["--rerun"]).run().exits(0);
    assert_eq!(scene.running(1), 1);
}

#[test]
fn the_verify_command_has_a_timeout_and_gets_our_signals() {
    let scene = Scene::shared();
    let verify = |command: &str| scene.deploy(&scene.service()).args(&["--verify", command]);
    verify("sleep 3600").args(&["--verify-timeout", "1s"]).run().exits(1).says("did not finish within 1s");
    let running = verify("trap 'echo > got-it; exit 1' TERM; echo listening; sleep 3600 & wait")
        .spawn()
        .until_it_says("| listening");
    running.signal(Signal::TERM);
    running.finish().exits(143);
    assert!(scene.has("got-it"));
}

#[test]
fn follow_shows_each_line_once_across_a_restart() {
    let scene = Scene::shared();
    let script = format!(
        "echo >> {0}; n=$(wc -l < {0}); echo try $n; [ $n = 2 ] || exit 1; {1}; printf '::last words' >&2",
        scene.path("tries"),
        scene.until_file("go")
    );
    let running = scene
        .deploy(&scene.batch().restarts(1).script(&script))
        .args(&["--follow", "--log-lines", "0"])
        .spawn()
        .until_it_says("stdout] | try 2");
    scene.write("go", "");
    let output = running.finish().exits(0).says("stderr] | : :last words");
    assert_eq!((output.stderr.matches("try 1").count(), output.stderr.matches("try 2").count()), (1, 1));
}
