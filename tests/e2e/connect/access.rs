//! TLS, ACLs, logins, proxies and sockets.

use std::io;
use std::net::TcpStream;
use std::os::unix::net::UnixListener;
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::json;

use crate::helpers::{CSI_VOLUME, HOST_VOLUME, assert_live, documented_policy};
use crate::support::{Action, Cluster, Job, Proxy, Scene, Shape, eventually, nomad_is_at_least};

#[test]
fn mutual_tls() {
    let cluster = Cluster::start(Shape { tls: true, ..Shape::default() });
    let scene = Scene::on(&cluster);
    let file = |name: &str| cluster.dir.join(name).display().to_string();
    let pem = |name: &str| std::fs::read_to_string(file(name)).unwrap();
    scene.deploy(&scene.batch().crashing()).run().exits(1).says("password authentication failed");
    let registered = Job::new("registered", "batch").in_job("parameterized {}");
    let deploy = || scene.deploy(&registered);

    let key = pem("global-cli-nomad-key.pem");
    let as_text = deploy()
        .env("NOMAD_CACERT", pem("nomad-agent-ca.pem"))
        .env("NOMAD_CLIENT_CERT", pem("global-cli-nomad.pem"));
    as_text
        .env("NOMAD_CLIENT_KEY", &key)
        .args(&["--verbose"])
        .run()
        .exits(0)
        .never_says(key.lines().nth(1).unwrap());
    scene.write("cas/ca.pem", pem("nomad-agent-ca.pem"));
    deploy().without("NOMAD_CACERT").args(&["-ca-path", "cas"]).run().exits(0);
    deploy().without("NOMAD_CACERT").env("SSL_CERT_FILE", file("nomad-agent-ca.pem")).run().exits(0);
    deploy().env("NOMAD_TLS_SERVER_NAME", "server.global.nomad").run().exits(0);
    deploy().without("NOMAD_CACERT").env("NOMAD_SKIP_VERIFY", "T").run().exits(0).says("verification is off");

    // The name resolves nowhere, so this works only through the proxy's tunnel.
    let proxy = Proxy::start(&scene.api.address, |_| Action::Pass);
    deploy()
        .env("NOMAD_ADDR", "https://server.global.nomad:4646")
        .env("HTTPS_PROXY", &proxy.address)
        .run()
        .exits(0);
    assert_eq!(
        (&*proxy.requests()[0].method, &*proxy.requests()[0].target),
        ("CONNECT", "server.global.nomad:4646")
    );

    for (gate, fix) in [
        (deploy().without("NOMAD_CACERT"), "set NOMAD_CACERT"),
        (deploy().args(&["-tls-server-name", "other.example"]), "set NOMAD_TLS_SERVER_NAME"),
        (deploy().without("NOMAD_CLIENT_CERT").without("NOMAD_CLIENT_KEY"), "set NOMAD_CLIENT_CERT"),
        (deploy().env("NOMAD_ADDR", scene.api.address.replace("https", "http")), "https://"),
    ] {
        gate.run().exits(6).says(fix);
    }
    for (variable, value, cause) in [
        ("NOMAD_CACERT", file("missing.pem"), "missing.pem"),
        ("NOMAD_CACERT", file("server1.hcl"), "server1.hcl (NOMAD_CACERT) holds no PEM certificate"),
        ("NOMAD_CLIENT_KEY", file("global-server-nomad-key.pem"), "does not match"),
        ("NOMAD_CLIENT_KEY", String::new(), "must be set together"),
        ("NOMAD_SKIP_VERIFY", "maybe".into(), "maybe"),
    ] {
        deploy().env(variable, value).run().exits(5).says(cause);
    }
}

#[test]
fn the_least_privilege_is_enough_for_every_job_type() {
    let cluster = Cluster::start(Shape { acl: true, ..Shape::default() });
    let policy = documented_policy("### Deploying").replace("default", "prod");
    let token = cluster.token(&policy);
    let bare = cluster.token(r#"namespace "prod" { capabilities = ["submit-job", "read-job"] }"#);
    let scene = || Scene::on(&cluster).in_namespace("prod");
    for kind in [Scene::service, Scene::system, Scene::batch, Scene::sysbatch] {
        let scene = scene();
        let job = kind(&scene).in_job("namespace = \"prod\"");
        let job = if job.hcl().contains("batch") { job } else { job.checked("/nonexistent") };
        scene
            .deploy(&job)
            .env("NOMAD_TOKEN", format!("{bare}\n"))
            .args(&["--verbose"])
            .run()
            .exits(0)
            .never_says(&bare);
    }

    let scene = scene();
    let deploy = |token: &str| {
        scene.deploy(&scene.batch().crashing()).env("NOMAD_NAMESPACE", "prod").env("NOMAD_TOKEN", token)
    };
    deploy(&bare).run().exits(1).says("exited with code 3").says("lacks read-logs in namespace \"prod\"");
    deploy(&token).run().exits(1).says("password authentication failed");
    let reader = cluster.token(r#"namespace "prod" { capabilities = ["parse-job", "read-job"] }"#);
    deploy(&reader)
        .run()
        .exits(6)
        .says("needs submit-job in namespace \"prod\"")
        .says("nothing was registered");
    deploy(&token).env("NOMAD_NAMESPACE", "default").run().exits(6).says("in namespace \"default\"");
    deploy("").run().exits(6).says("no token was sent");
}

#[test]
fn a_jwt_is_traded_for_a_token_and_again_when_that_expires() {
    let cluster = Cluster::start(Shape { acl: true, ..Shape::default() });
    let scene = Scene::on(&cluster);
    let shell = |script: &str| {
        let output = Command::new("sh").args(["-c", script]).current_dir(scene.dir()).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    let public_key =
        String::from_utf8(shell("openssl genrsa -out key.pem 2048 && openssl rsa -in key.pem -pubout"))
            .unwrap();
    let jwt = |audience: &str| {
        let parts = [
            json!({"alg": "RS256", "typ": "JWT"}),
            json!({"aud": audience, "sub": "pipeline", "nbf": 1, "iat": 1, "exp": 4_102_444_800u64}),
        ];
        let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        format!(
            "{signed}.{}",
            BASE64_URL_SAFE_NO_PAD
                .encode(shell(&format!("printf %s {signed} | openssl dgst -sha256 -sign key.pem")))
        )
    };
    scene.api.post("/v1/acl/policy/ci", json!({"Name": "ci", "Rules": documented_policy("### Deploying")}));
    let config = json!({"JWTValidationPubKeys": [public_key], "BoundAudiences": ["nomad"]});
    scene.api.post(
        "/v1/acl/auth-method",
        json!({"Name": "ci", "Type": "JWT", "TokenLocality": "local", "MaxTokenTTL": "4s", "Config": config}),
    );
    scene
        .api
        .post("/v1/acl/binding-rule", json!({"AuthMethod": "ci", "BindType": "policy", "BindName": "ci"}));
    let deploy = || {
        scene.deploy(&scene.service().update("min_healthy_time", "8s")).without("NOMAD_TOKEN").args(&[
            "--auth-method",
            "ci",
            "--verbose",
        ])
    };

    let (good, proxy) = (jwt("nomad"), Proxy::start(&scene.api.address, |_| Action::Pass));
    let output = deploy()
        .env("NOMAD_LOGIN_TOKEN", &good)
        .env("NOMAD_ADDR", &proxy.address)
        .run()
        .exits(0)
        .never_says(&good);
    assert!(proxy.writes().iter().filter(|path| path.ends_with("/login")).count() > 1);
    assert!(
        proxy
            .requests()
            .iter()
            .filter_map(|request| request.header("X-Nomad-Token"))
            .all(|token| !output.stderr.contains(token))
    );

    let github = Proxy::serving(move |_| Action::Reply(200, json!({"value": good}).to_string()));
    let on_github = deploy().env("ACTIONS_ID_TOKEN_REQUEST_URL", format!("{}/token?v=2", github.address));
    on_github
        .env("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "runner-bearer")
        .args(&["--oidc-audience", "nomad"])
        .run()
        .exits(0);
    let asked = &github.requests()[0];
    assert_eq!(
        (&*asked.target, asked.header("Authorization")),
        ("/token?v=2&audience=nomad", Some("Bearer runner-bearer"))
    );

    deploy()
        .env("NOMAD_LOGIN_TOKEN", jwt("vault"))
        .run()
        .exits(6)
        .says("login with auth method \"ci\" was refused");
    deploy().run().exits(5).says("NOMAD_LOGIN_TOKEN");
}

#[test]
fn a_path_prefix_with_basic_auth() {
    let scene = Scene::shared();
    let proxy = Proxy::start(&scene.api.address, |request| match request.target.strip_prefix("/nomad") {
        Some(target) if request.header("Authorization") == Some("Basic Y2k6aHVudGVyMg==") => {
            Action::PassAs(target.into())
        }
        _ => Action::Reply(401, "who?".into()),
    });
    let deploy = |address: &str| {
        scene
            .deploy(&scene.batch())
            .env("NOMAD_ADDR", format!("{address}/nomad/"))
            .args(&["--summary", "summary.md"])
    };
    deploy(&proxy.address).env("NOMAD_HTTP_AUTH", "ci:hunter2").run().exits(0);
    deploy(&proxy.address.replace("//", "//ci:hunter2@")).run().exits(0).never_says("hunter2");
    assert!(scene.read("summary.md").contains(&format!("{}/nomad/ui/jobs/", proxy.address)));
    deploy(&proxy.address).run().exits(6).says("NOMAD_HTTP_AUTH");
}

#[test]
fn plain_http_goes_through_a_proxy_as_go_sends_it() {
    let scene = Scene::shared();
    let proxy = Proxy::start(&scene.api.address, |_| Action::Pass);
    let deploy =
        || scene.deploy(&scene.batch()).env("http_proxy", proxy.address.replace("//", "//ci:hunter2@"));
    deploy().run().exits(0);
    assert!(proxy.requests().is_empty(), "loopback is never proxied");
    deploy().env("NOMAD_ADDR", "http://nomad.invalid:4646").run().exits(0);
    for request in proxy.requests() {
        assert!(request.target.starts_with("http://nomad.invalid:4646/v1/"), "{request:?}");
        assert_eq!(request.header("Proxy-Authorization"), Some("Basic Y2k6aHVudGVyMg=="));
    }
}

#[test]
fn a_unix_socket() {
    let scene = Scene::shared();
    let (listener, upstream) =
        (UnixListener::bind(scene.path("api.sock")).unwrap(), scene.api.address.replace("http://", ""));
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let nomad = TcpStream::connect(&upstream).unwrap();
            let (from_client, to_nomad) = (client.try_clone().unwrap(), nomad.try_clone().unwrap());
            std::thread::spawn(move || {
                (io::copy(&mut &from_client, &mut &to_nomad), to_nomad.shutdown(std::net::Shutdown::Both))
            });
            std::thread::spawn(move || io::copy(&mut &nomad, &mut &client));
        }
    });
    scene
        .deploy(&scene.service())
        .env("NOMAD_ADDR", format!("unix://{}", scene.path("api.sock")))
        .run()
        .exits(0);
    eventually("the job", || scene.running(0) == 1);
}

#[test]
fn the_documented_policy_is_enough_for_all_three() {
    let cluster = Cluster::start(Shape { acl: true, ..Shape::default() });
    let scene = Scene::on(&cluster).in_namespace("prod");
    let token = cluster.token(&documented_policy("### Deploying").replace("default", "prod"));
    let gate =
        |arguments: &[&str]| scene.gate(arguments).env("NOMAD_TOKEN", &token).env("NOMAD_NAMESPACE", "prod");
    for name in ["a", "b"] {
        gate(&["deploy", &scene.jobspec(&scene.service().release(name))]).run().exits(0);
    }
    for command in ["restart", "rollback"] {
        gate(&[command, &scene.id]).run().exits(0);
    }
    assert_live(&scene, "a", 1);

    let reader = cluster.token(r#"namespace "prod" { capabilities = ["read-job"] }"#);
    gate(&["stop", &scene.id, "--dry-run"]).env("NOMAD_TOKEN", &reader).run().exits(0);
    let denied = gate(&["stop", &scene.id]).env("NOMAD_TOKEN", &reader).run().exits(6);
    denied.says("submit-job").says("deregister-job").says("nothing was changed");
    if nomad_is_at_least(1, 11) {
        let stopper = cluster.token(r#"namespace "prod" { capabilities = ["read-job", "deregister-job"] }"#);
        gate(&["stop", &scene.id]).env("NOMAD_TOKEN", &stopper).run().exits(0);
    }

    let parent = Job::new(&format!("{}-export", scene.id), "batch")
        .script("exec sleep 3600")
        .in_job("parameterized {}");
    scene.register(&parent);
    scene.api.post(&format!("/v1/job/{}/dispatch?namespace=prod", parent.id), serde_json::json!({}));
    gate(&["stop", &scene.id, &parent.id, "--children", "--purge"]).run().exits(0).says("stopping its child");
    assert_eq!(scene.api.list("/v1/jobs?namespace=prod").len(), 0);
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
