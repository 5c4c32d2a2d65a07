//! Look-ups in the real registry behind a password, a token service and TLS.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use test_support::{Action, Gate, Job, Login, Proxy, Registry, Request, Scene};

use crate::images::auth;
use crate::scene;

const IDENTITY_TOKEN: &str = "identity-token-1";

fn shell(dir: &Path, script: &str, argument: &str) -> String {
    let output = Command::new("sh").args(["-ec", script, "sh", argument]).current_dir(dir).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn encoded_login(dir: &Path) -> String {
    shell(dir, "printf %s \"$1\" | base64 -w0", &format!("{}:{}", Registry::USER, Registry::PASSWORD))
}

fn signed_token(dir: &Path, access: &Value) -> String {
    let url_safe = "base64 -w0 | tr +/ -_ | tr -d =";
    let certificate = shell(dir, "openssl x509 -in token.pem -outform DER | base64 -w0", "");
    let parts = [
        json!({"typ": "JWT", "alg": "RS256", "x5c": [certificate]}),
        json!({"iss": "tests", "aud": "registry", "exp": 1_u64 << 33, "access": access}),
    ];
    let text =
        parts.map(|part| shell(dir, &format!("printf %s \"$1\" | {url_safe}"), &part.to_string())).join(".");
    let signature =
        shell(dir, &format!("printf %s \"$1\" | openssl dgst -sha256 -sign token.key | {url_safe}"), &text);
    format!("{text}.{signature}")
}

/// As Docker Hub does, it gives a stranger a token too, which is good only for what is public.
fn token_service(scene: &Scene, registry: &Registry, is_public: bool) -> (Proxy, Registry) {
    let dir = scene.dir();
    shell(
        dir,
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=tests -keyout token.key -out token.pem",
        "",
    );
    let good = signed_token(dir, &json!([{"type": "repository", "name": "busybox", "actions": ["pull"]}]));
    let (empty, login) = (signed_token(dir, &json!([])), format!("Basic {}", encoded_login(dir)));
    let service = Proxy::serving(move |request: &Request| {
        let asked = format!("{}{}", request.target, String::from_utf8_lossy(&request.body));
        let has_scope =
            asked.contains("scope=repository%3Abusybox%3Apull") && asked.contains("service=registry");
        let (field, may_pull) = match request.header("authorization") {
            Some(given) if given != login => {
                return Action::Reply(401, r#"{"details": "incorrect login"}"#.into());
            }
            Some(_) => ("token", true),
            None if request.method == "POST" => ("access_token", asked.contains(IDENTITY_TOKEN)),
            None => ("token", is_public),
        };
        Action::Reply(200, json!({field: if may_pull && has_scope { &good } else { &empty }}).to_string())
    });
    let realm = format!("{}/token", service.address);
    let settings = json!({"realm": realm, "service": "registry", "issuer": "tests", "rootcertbundle": scene.path("token.pem")});
    (service, registry.behind(Login::Token(settings)))
}

fn plan(scene: &Scene, job: &Job) -> Gate {
    scene.gate(&["plan", "--preflight", "--verbose", &scene.jobspec(job)])
}

fn with_config(scene: &Scene, gate: Gate, config: &Value) -> Gate {
    scene.write("docker/config.json", config.to_string());
    let path = format!("{}:{}", scene.path("bin"), std::env::var("PATH").unwrap());
    gate.env("DOCKER_CONFIG", scene.path("docker")).env("PATH", path)
}

fn write_helper(scene: &Scene, name: &str, script: &str) {
    let path =
        scene.write(&format!("bin/docker-credential-{name}"), format!("#!/bin/sh\nread -r host\n{script}\n"));
    shell(scene.dir(), "chmod +x \"$1\"", &path);
}

/// A login is good if it can tell a tag that exists from one that does not.
#[track_caller]
fn can_tell(registry: &Registry, job: &Job, gate: impl Fn(&Job) -> Gate) {
    let with =
        |image: &str| gate(&job.clone().image(&registry.name(image))).run().never_says(Registry::PASSWORD);
    with("busybox:1").exits(0).never_says("could-not-tell");
    with("busybox:typo").exits(5).finds("image-missing");
}

fn takes_every_kind_of_login(scene: &Scene, registry: &Registry, job: &Job) {
    let host = registry.host.as_str();
    let wrong = job.clone().image(&registry.name("busybox:typo"));
    plan(scene, &wrong).run().exits(0).finds("could-not-tell").says("with no login");
    plan(scene, &wrong).args(&["--pin-images"]).run().exits(6).says("private or does not exist");
    let refused = plan(scene, &wrong.clone().in_config(&auth("not-the-password"))).run().exits(0);
    refused.says("HTTP 401").says("with the task's auth block").never_says("not-the-password");

    can_tell(registry, &job.clone().in_config(&auth(Registry::PASSWORD)), |job| plan(scene, job));
    let login = json!({"auth": encoded_login(scene.dir())});
    can_tell(registry, job, |job| with_config(scene, plan(scene, job), &json!({"auths": {host: login}})));
    let answer = json!({"Username": Registry::USER, "Secret": Registry::PASSWORD});
    write_helper(scene, "tests", &format!("[ \"$host\" = {host} ] && echo '{answer}'"));
    for config in [json!({"credHelpers": {host: "tests"}}), json!({"credsStore": "tests"})] {
        can_tell(registry, job, |job| with_config(scene, plan(scene, job), &config));
    }

    // Each of these holds the right password, for another registry.
    let other = json!({"auths": {"127.0.0.1:1": login}});
    with_config(scene, plan(scene, &wrong), &other).run().exits(0).says("with no login");
    let elsewhere = auth(Registry::PASSWORD).replace('}', "server_address = \"127.0.0.1:1\"\n}");
    plan(scene, &wrong.in_config(&elsewhere)).run().exits(0).says("with no login");
}

#[test]
fn basic_auth() {
    let (stack, scene, job) = scene();
    takes_every_kind_of_login(&scene, &stack.private_registry, &job);
}

#[test]
fn a_token_service() {
    let (stack, scene, job) = scene();
    let (_service, registry) = token_service(&scene, &stack.registry, false);
    takes_every_kind_of_login(&scene, &registry, &job);
    let config = json!({"auths": {&registry.host: {"identitytoken": IDENTITY_TOKEN}}});
    can_tell(&registry, &job, |job| with_config(&scene, plan(&scene, job), &config));

    let job = job.image(&registry.name("busybox:1")).in_config(&auth(Registry::PASSWORD));
    scene.deploy(&job).args(&["--preflight", "--pin-images"]).run().exits(0).never_says("could-not-tell");
}

#[test]
fn an_anonymous_token_tells_of_a_tag_and_not_of_a_repository() {
    let (stack, scene, job) = scene();
    let (_service, registry) = token_service(&scene, &stack.registry, true);
    can_tell(&registry, &job, |job| plan(&scene, job));
    let job = job.image(&registry.name("nothing:1"));
    plan(&scene, &job).run().exits(0).finds("could-not-tell").says("private or does not exist");
}

#[test]
fn a_credential_helper_that_fails_or_hangs_cannot_be_told() {
    let (stack, scene, job) = scene();
    let job = job.image(&stack.private_registry.name("busybox:1"));
    write_helper(&scene, "failing", "echo half-a-secret; exit 1");
    write_helper(&scene, "hanging", "exec sleep 60");
    for (helper, why) in
        [("failing", "gave none"), ("absent", "missing or broken"), ("hanging", "no answer in time")]
    {
        let output = with_config(&scene, plan(&scene, &job), &json!({"credsStore": helper})).run();
        output.exits(0).finds("could-not-tell").says(why).never_says("half-a-secret");
    }
}

#[test]
fn a_registry_with_a_private_ca() {
    let (stack, scene, job) = scene();
    let request = "openssl req -x509 -newkey rsa:2048 -nodes";
    let script = format!(
        "{request} -subj /CN=ca -keyout ca.key -out ca.pem
         {request} -subj /CN=registry -keyout tls.key -out tls.pem -CA ca.pem -CAkey ca.key \
           -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    );
    shell(scene.dir(), &script, "");
    let registry = stack.registry.with_tls(&scene.path("tls.pem"), &scene.path("tls.key"));
    let output = plan(&scene, &job.clone().image(&registry.name("busybox:1"))).run().exits(0);
    output.finds("could-not-tell").says("the TLS handshake failed");
    can_tell(&registry, &job, |job| plan(&scene, job).env("SSL_CERT_FILE", scene.path("ca.pem")));
}
