//! Every way to reach Consul, and every way not to: checks that cannot be read never pass unasked.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::{UNJUDGED, reading, scene, sicken};
use crate::support::{Action, Proxy, Scene, eventually};

const SERVICES_ONLY: &str = r#"service_prefix "" { policy = "read" }"#;

const UNKNOWN_TOKEN: &str = "0b7e6c1a-1111-4222-8333-5d9f0a4c7e21";

#[test]
fn what_cannot_be_read_passes_only_with_checks_optional() {
    let (consul, scene, job) = scene();
    scene.establish(&job, 1);
    sicken(consul, &scene);
    let other_services = "service \"other\" { policy = \"read\" }\nnode_prefix \"\" { policy = \"read\" }";
    for (variable, value, advice) in [
        ("CONSUL_HTTP_ADDR", String::new(), "no Consul address was given"),
        ("CONSUL_HTTP_ADDR", "ftp://127.0.0.1:1".into(), "must start with http://"),
        ("CONSUL_HTTP_ADDR", "127.0.0.1:1".into(), "cannot reach Consul at http://127.0.0.1:1"),
        ("CONSUL_HTTP_SSL", "perhaps".into(), "CONSUL_HTTP_SSL is \"perhaps\""),
        ("CONSUL_CACERT", scene.path("absent"), "CONSUL_CACERT"),
        ("CONSUL_HTTP_TOKEN_FILE", scene.path("absent"), "CONSUL_HTTP_TOKEN_FILE"),
        ("CONSUL_HTTP_TOKEN", UNKNOWN_TOKEN.into(), "Consul denies access"),
        ("CONSUL_HTTP_TOKEN", consul.token(SERVICES_ONLY), "node:read"),
        ("CONSUL_HTTP_TOKEN", consul.token(other_services), "service:read"),
    ] {
        let deploy = || reading(consul, scene.deploy(&job)).env(variable, &value);
        let output = deploy().args(&["--checks", "optional"]).run().exits(0).says(UNJUDGED).says(advice);
        assert_eq!(output.finding("not-everything-judged")["severity"], "warning");
        assert_eq!(output.subject()["basis"], "running");
        let is_tried = ["127.0.0.1:1", UNKNOWN_TOKEN].contains(&value.as_str()) || advice.ends_with(":read");
        let output = deploy().args(&["--retry-for", "1s"]).run().exits(if is_tried { 6 } else { 5 });
        output.finds("checks-unreadable").says("--checks optional");
    }
}

#[test]
fn a_rollout_needs_no_access_and_a_soak_without_it_is_refused() {
    let (_, scene, job) = scene();
    let output =
        scene.deploy(&job).run().exits(0).never_says(UNJUDGED).says("a retry will need CONSUL_HTTP_ADDR");
    assert_eq!(output.subject()["basis"], "checks");
    scene.deploy(&job.release("next")).args(&["--soak", "1s"]).run().exits(5).finds("checks-unreadable");
    assert_eq!(scene.version(), 0);
}

#[test]
fn a_mark_from_this_run_carries_the_first_job_to_the_end_of_the_second() {
    let ((_, first, first_job), (_, second, second_job)) = (scene(), scene());
    let output = first.deploy(&first_job).args(&[&second.jobspec(&second_job)]).run().exits(0);
    assert_eq!([&output.result["jobs"][0]["basis"], &output.result["jobs"][1]["basis"]], ["checks"; 2]);
}

#[test]
fn consuls_variables_do_not_disturb_a_job_without_its_checks_and_a_bad_flag_is_refused() {
    let (_, scene, _) = scene();
    let deploy = || scene.deploy(&scene.service());
    deploy().args(&["--consul-address", "ftp://127.0.0.1:1"]).run().exits(5).says("--consul-address");
    assert!(scene.job().is_null());
    let listener = Proxy::serving(|_| Action::Drop);
    let output = deploy().env("CONSUL_HTTP_ADDR", &listener.address).env("CONSUL_CACERT", "/absent").run();
    output.exits(0).never_says("Consul");
    assert!(listener.requests().is_empty());
}

#[test]
fn mutual_tls_a_token_file_and_the_flag() {
    let (consul, scene, job) = scene();
    scene.establish(&job, 1);
    let deploy = || reading(consul, scene.deploy(&job)).args(&["--checks", "required", "--retry-for", "1s"]);
    let with_tls = || deploy().envs(consul.tls_environment());
    with_tls().run().exits(0);
    with_tls().without("CONSUL_CACERT").run().exits(6).says("set CONSUL_CACERT");
    let unverified = with_tls().without("CONSUL_CACERT").env("CONSUL_HTTP_SSL_VERIFY", "false");
    unverified.run().exits(0).says("TLS verification is off");

    let file = scene.write("token", format!("{}\n", consul.api.token.as_ref().unwrap()));
    deploy().env("CONSUL_HTTP_TOKEN", UNKNOWN_TOKEN).env("CONSUL_HTTP_TOKEN_FILE", file).run().exits(0);
    deploy()
        .env("CONSUL_HTTP_ADDR", "127.0.0.1:1")
        .args(&["--consul-address", &consul.api.address])
        .run()
        .exits(0);
}

#[test]
fn each_credential_goes_to_its_own_address_and_is_never_shown() {
    let (consul, scene, job) = scene();
    scene.establish(&job, 1);
    let nomad = Proxy::start(&scene.api.address, |_| Action::Pass);
    let echo = Proxy::serving(|request| Action::Reply(403, request.head.replace("\r\n", " ")));
    let deploy = || {
        let deploy = scene.deploy(&job).args(&["--verbose"]).env("NOMAD_ADDR", &nomad.address);
        let deploy = deploy.env("NOMAD_TOKEN", "nomad-secret").env("CONSUL_HTTP_ADDR", &echo.address);
        deploy.env("CONSUL_HTTP_AUTH", "ci:consul-password").env("CONSUL_NAMESPACE", "shop")
    };
    let file = scene.write("token", UNKNOWN_TOKEN);
    for (variable, value) in [("CONSUL_HTTP_TOKEN", UNKNOWN_TOKEN), ("CONSUL_HTTP_TOKEN_FILE", &file)] {
        deploy().env(variable, value).run().exits(6).says("***").never_says(UNKNOWN_TOKEN);
    }
    for request in echo.requests() {
        assert_eq!(request.header("X-Consul-Token"), Some(UNKNOWN_TOKEN));
        assert_eq!(request.header("Authorization"), Some("Basic Y2k6Y29uc3VsLXBhc3N3b3Jk"));
        assert_eq!(request.parameter("ns"), Some("shop"));
        assert!(!request.head.contains("nomad-secret"));
    }
    for request in nomad.requests() {
        assert!(!request.head.contains(UNKNOWN_TOKEN) && request.header("Authorization").is_none());
    }

    let elsewhere = Proxy::start(&consul.api.address, |_| Action::Pass);
    let moved =
        format!("HTTP/1.1 307 Moved\r\nLocation: {}/\r\nContent-Length: 0\r\n\r\n", elsewhere.address);
    let redirector = Proxy::serving(move |_| Action::Raw(moved.clone().into_bytes()));
    reading(consul, scene.deploy(&job))
        .env("CONSUL_HTTP_ADDR", &redirector.address)
        .args(&["--retry-for", "1s"])
        .run()
        .exits(6)
        .finds("checks-unreadable");
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn an_outage_that_is_over_by_the_end_of_the_soak_is_still_told() {
    let (consul, scene, job) = scene();
    scene.establish(&job, 1);
    let is_down = Arc::new(AtomicBool::new(false));
    let proxy = Proxy::start(&consul.api.address, {
        let is_down = is_down.clone();
        move |_| {
            if is_down.load(Ordering::SeqCst) {
                Action::Drop
            } else {
                Action::CutAfter(Duration::from_secs(1))
            }
        }
    });
    let deploy = reading(consul, scene.deploy(&job)).env("CONSUL_HTTP_ADDR", &proxy.address);
    let running = deploy.args(&["--soak", "20s"]).spawn().until_it_says("soak");
    is_down.store(true, Ordering::SeqCst);
    let before = proxy.requests().len();
    // One read is tried seven times at most.
    eventually("a read to be given up", || proxy.requests().len() > before + 9);
    is_down.store(false, Ordering::SeqCst);
    running.finish().exits(0).says(UNJUDGED).says("cannot reach Consul");
}

#[test]
fn a_consul_that_never_answers_holds_up_nothing_that_can_do_without_it_whoever_names_the_service() {
    let (_, scene, job) = scene();
    let other = Scene::on(scene.cluster);
    let named_by_client = other.service().serving("/nonexistent").in_group("network {\nport \"http\" {}\n}");
    let named_by_client = named_by_client.consul_service("${NOMAD_JOB_NAME}-web", "");
    let silent = Proxy::serving(|_| Action::Hang);
    let soak = |scene: &Scene, job| {
        scene
            .deploy(job)
            .env("CONSUL_HTTP_ADDR", &silent.address)
            .args(&["--soak", "15s", "--checks", "optional"])
            .spawn()
    };
    for running in [soak(&scene, &job), soak(&other, &named_by_client)] {
        running.finish().exits(0).says(UNJUDGED).says("cannot reach Consul");
    }
    // From the first failure on, a thread does the waiting.
    let searches =
        silent.requests().iter().filter(|request| request.path() == "/v1/health/state/any").count();
    assert_eq!(searches, 1);
}
