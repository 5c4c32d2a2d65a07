//! Answers that the real registry never gives. `tests/containers/` has those that it does.

use serde_json::json;

use crate::support::{Action, Job, Output, Proxy, Request, Response, Scene};

const DIGEST: &str = "sha256:1111111111111111111111111111111111111111111111111111111111111111";

const AUTH: &str = "auth {\nusername = \"ci\"\npassword = \"registry-pw-2\"\n}";

fn registry(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Proxy {
    Proxy::serving(move |request| Action::Serve(answer(request)))
}

fn found() -> Response {
    Response::ok("").header("Docker-Content-Digest", DIGEST)
}

fn job_from(scene: &Scene, registry: &Proxy) -> Job {
    scene.service().image(&format!("{}/web:1", registry.address.trim_start_matches("http://")))
}

fn render(scene: &Scene, job: &Job) -> Output {
    scene.gate(&["render", "--pin-images", &scene.jobspec(job)]).run()
}

#[test]
fn only_the_registrys_own_404_is_a_miss() {
    let scene = Scene::shared();
    let error =
        |code: &str, message: &str| json!({"errors": [{"code": code, "message": message}]}).to_string();
    for (status, body, exit_code, said) in [
        (404, error("MANIFEST_UNKNOWN", "manifest unknown"), 5, "no such tag"),
        (404, error("NAME_UNKNOWN", "repository name not known"), 5, "no such repository"),
        (404, error("MANIFEST_UNKNOWN", "found, but Accept header does not support it"), 6, "Accept header"),
        (404, "404 page not found".into(), 6, "HTTP 404"),
        (403, error("DENIED", "denied"), 6, "HTTP 403"),
        (503, String::new(), 6, "HTTP 503"),
        (200, "<html></html>".into(), 6, "not an image's manifest"),
    ] {
        let registry = Proxy::serving(move |_| Action::Reply(status, body.clone()));
        render(&scene, &job_from(&scene, &registry)).exits(exit_code).says(said);
    }
}

#[test]
fn a_registry_that_sends_no_digest_has_it_worked_out() {
    let scene = Scene::shared();
    let registry = Proxy::serving(|_| Action::Reply(200, r#"{"schemaVersion":2}"#.into()));
    render(&scene, &job_from(&scene, &registry)).exits(0).says("sha256:bafebd36189a");
}

#[test]
fn a_tag_is_asked_for_once_and_a_passing_fault_is_ridden_out() {
    let scene = Scene::shared();
    let registry = registry(|request| if request.position == 0 { Response::new(502, "") } else { found() });
    let job = job_from(&scene, &registry);
    let other = Job::new(&format!("{}-b", scene.id), "service").and_group("other", &job);
    let (one, other) = (scene.jobspec(&job.clone().and_group("other", &job)), scene.jobspec(&other));
    let output = scene.gate(&["deploy", "--output", "--pin-images", &one, &other]).run().exits(0);
    assert_eq!(output.stdout.matches(DIGEST).count(), 3);
    assert_eq!(
        registry.requests().iter().map(|one| one.method.as_str()).collect::<Vec<_>>(),
        ["HEAD", "HEAD"]
    );
}

#[test]
fn look_ups_run_together_and_give_up_on_a_silent_registry() {
    let scene = Scene::shared();
    let silent = Proxy::serving(|_| Action::Hang);
    let host = silent.address.trim_start_matches("http://");
    let mut job = job_from(&scene, &silent);
    for name in ["a", "b", "c"] {
        job = job.and_group(name, &scene.service().image(&format!("{host}/{name}:1")));
    }
    scene.deploy(&job).args(&["--pin-images"]).run().exits(6).says("no answer in time");
    // One after the other, the first would have used up the time of all.
    assert_eq!(silent.requests().len(), 4);
    assert!(scene.job().is_null());
}

#[test]
fn a_login_does_not_follow_a_redirect_to_another_server() {
    let scene = Scene::shared();
    let challenge = || Response::new(401, "").header("WWW-Authenticate", "Basic realm=\"x\"");
    for (answer, exit_code) in [(found(), 0), (challenge(), 6)] {
        let mirror = registry(move |_| answer.clone());
        let location = format!("{}/elsewhere", mirror.address);
        let registry = registry(move |request| match request.header("authorization") {
            Some(_) => Response::new(307, "").header("Location", &location),
            None => challenge(),
        });
        render(&scene, &job_from(&scene, &registry).in_config(AUTH)).exits(exit_code);
        assert_eq!(
            mirror.requests().iter().map(|one| one.header("authorization")).collect::<Vec<_>>(),
            [None]
        );
    }
}

#[test]
fn a_registry_that_hides_its_images_from_strangers_is_asked_again_with_the_login() {
    let scene = Scene::shared();
    let registry = registry(|request| match (request.header("authorization"), request.path()) {
        (Some(_), _) => found(),
        (None, "/v2/") => Response::new(401, "").header("WWW-Authenticate", "Basic realm=\"x\""),
        (None, _) => Response::new(404, ""),
    });
    let job = job_from(&scene, &registry);
    render(&scene, &job).exits(6).says("with no login");
    assert!(render(&scene, &job.in_config(AUTH)).exits(0).never_says("masked").stdout.contains(DIGEST));
}

#[test]
fn a_podman_task_gets_the_digest_alone() {
    let scene = Scene::shared();
    let registry = registry(|_| found());
    let hcl = job_from(&scene, &registry).hcl().replace("\"docker\"", "\"podman\"");
    let jobspec = scene.write("podman.nomad.hcl", hcl.replace("image = \"", "image = \"docker://"));
    let output = scene.gate(&["render", "--pin-images", &jobspec]).run().exits(0);
    assert!(output.stdout.contains(&format!("{}/web@{DIGEST}", registry.address.replace("http", "docker"))));
}

#[test]
fn a_rate_limit_is_waited_out() {
    let scene = Scene::shared();
    for (pause, code) in [("1", 0), ("3600", 6)] {
        let first = std::sync::OnceLock::new();
        let registry =
            registry(move |_| match first.get_or_init(std::time::Instant::now).elapsed().as_secs() {
                0 => Response::new(429, "").header("Retry-After", pause),
                _ => found(),
            });
        render(&scene, &job_from(&scene, &registry)).exits(code);
    }
}

/// It hands anyone a token, and gives `answer` to those who bring it.
fn with_tokens(answer: Response) -> Proxy {
    registry(move |request| match (request.path(), request.header("authorization")) {
        ("/token", _) => Response::ok(json!({"token": "anonymous"})),
        (_, Some("Bearer anonymous")) => answer.clone(),
        _ => {
            let realm = format!("Bearer realm=\"http://{}/token\"", request.header("host").unwrap());
            Response::new(401, "").header("WWW-Authenticate", realm)
        }
    })
}

#[test]
fn a_challenge_after_a_redirect_is_answered_without_the_first_hosts_login() {
    let (scene, back) = (Scene::shared(), with_tokens(found()));
    let address = back.address.clone();
    let front = registry(move |request| {
        Response::new(307, "").header("Location", format!("{address}{}", request.target))
    });
    assert!(render(&scene, &job_from(&scene, &front).in_config(AUTH)).exits(0).stdout.contains(DIGEST));
    assert!(back.requests().iter().all(|request| !request.head.contains("Basic")));
}

#[test]
fn a_404_to_a_stranger_who_cannot_see_the_repository_is_no_miss() {
    let scene = Scene::shared();
    let hiding = with_tokens(Response::new(404, json!({"errors": [{"code": "MANIFEST_UNKNOWN"}]})));
    render(&scene, &job_from(&scene, &hiding)).exits(6).never_says("image-missing");
    render(&scene, &scene.service().image("docker://127.0.0.1:1/web:1")).exits(5);
}
