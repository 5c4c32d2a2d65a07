//! Variables and keys that a template would wait for, and room for the job.

use serde_json::{Value, json};

use crate::support::{Action, Cluster, ConsulCluster, Job, Proxy, Response, Scene, Shape};

const VALUE: &str = "a-value-to-keep-quiet";

fn reading(job: Job, template: &str) -> Job {
    let file = fastrand::u32(..);
    job.in_task(&format!("template {{\ndata = {}\ndestination = \"local/{file}\"\n}}", Value::from(template)))
}

fn variable(path: &str) -> String {
    format!("{{{{ with nomadVar {path:?} }}}}{{{{ .x }}}}{{{{ end }}}}")
}

fn put_variable(scene: &Scene, path: &str) {
    scene.api.put(&format!("/v1/var/{path}"), json!({"Items": {"x": VALUE}}));
}

#[test]
fn a_missing_variable_is_refused_on_its_templates_line_and_a_guarded_one_is_not() {
    let scene = Scene::shared();
    let path = format!("nomad/jobs/{}", scene.id);
    let guarded = format!("{{{{ if nomadVarExists \"absent\" }}}}{}{{{{ end }}}}", variable("absent"));
    let job = reading(reading(scene.service(), &guarded), &variable(&path));
    // A variable further down is no sign of this one.
    put_variable(&scene, &format!("{path}/web"));
    let line = job.hcl().lines().position(|line| line.contains(&path)).unwrap();
    for command in ["plan", "deploy"] {
        let output = scene.gate(&[command, "--preflight", &scene.jobspec(&job)]).run().exits(5);
        assert_eq!(
            output.never_says("variable absent").says(&path).finding("variable-missing")["line"],
            line
        );
    }
    assert!(scene.job().is_null());
    put_variable(&scene, &path);
    let output = scene.deploy(&job).args(&["--preflight", "--verbose"]).run().exits(0).never_says(VALUE);
    assert_eq!(output.check("preflight"), "passed");
    scene.deploy(&job).run().exits(0).never_says("preflight");
}

#[test]
fn a_denial_cannot_be_told() {
    let cluster = Cluster::start(Shape { acl: true, ..Shape::default() });
    let scene = Scene::on(&cluster);
    let job = reading(scene.service(), &variable("absent"));
    let plan = |rules: &str| {
        let rules =
            format!("namespace \"default\" {{\ncapabilities = [\"submit-job\", \"read-job\"]\n{rules}\n}}");
        scene
            .gate(&["plan", "--preflight", &scene.jobspec(&job)])
            .env("NOMAD_TOKEN", cluster.token(&rules))
            .run()
    };
    plan("").exits(0).says("HTTP 403").hints("could-not-tell", "variables capability");
    plan("variables {\npath \"*\" {\ncapabilities = [\"read\"]\n}\n}").exits(5).finds("variable-missing");
}

#[test]
fn only_consuls_own_404_is_a_missing_key() {
    let ConsulCluster { nomad, consul } = ConsulCluster::shared();
    let scene = Scene::on(nomad);
    let key = format!("{}/a key", scene.id);
    let job =
        reading(scene.service(), &format!("{{{{ key {key:?} }}}} {{{{ keyOrDefault \"absent\" \"\" }}}}"));
    let plan = || scene.gate(&["plan", "--preflight", &scene.jobspec(&job)]).envs(consul.environment());
    plan().run().exits(5).finds("key-missing").says(&key).never_says("key absent");

    let router = Proxy::serving(|_| Action::Reply(404, String::new()));
    for (variable, value, why) in [
        ("CONSUL_HTTP_ADDR", String::new(), "no Consul address"),
        ("CONSUL_HTTP_ADDR", router.address.clone(), "HTTP 404"),
        ("CONSUL_HTTP_TOKEN", consul.token("node_prefix \"\" { policy = \"read\" }"), "Consul denies access"),
    ] {
        plan().env(variable, value).run().exits(0).finds("could-not-tell").says(why);
    }
    consul.api.put(&format!("/v1/kv/{}", key.replace(' ', "%20")), VALUE.into());
    plan().run().exits(0).never_says("could-not-tell").never_says(VALUE);
}

#[test]
fn a_path_that_is_worked_out_cannot_be_told() {
    let scene = Scene::shared();
    let job = reading(scene.service(), r#"{{ with nomadVar (env "NOMAD_JOB_NAME") }}{{ end }}"#);
    scene.gate(&["plan", "--preflight", &scene.jobspec(&job)]).run().exits(0).says("works out its path");
}

#[test]
fn an_earlier_job_may_create_what_a_later_one_reads() {
    let scene = Scene::shared();
    let path = format!("nomad/jobs/{}", scene.id);
    let earlier = Job::new(&format!("{}-seed", scene.id), "batch").script(&scene.until_file("seeded"));
    let (earlier, later) =
        (scene.jobspec(&earlier), scene.jobspec(&reading(scene.service(), &variable(&path))));
    let output = scene.gate(&["plan", "--preflight", &earlier, &later]).run().exits(0);
    assert_eq!(output.finding("variable-missing")["severity"], "warning");
    scene
        .gate(&["deploy", "--preflight", "--parallel", &earlier, &later])
        .run()
        .exits(5)
        .finds("variable-missing");
    assert!(scene.api.list(&format!("/v1/jobs?prefix={}", scene.id)).is_empty());

    let running =
        scene.gate(&["deploy", "--preflight", &earlier, &later]).spawn().until_it_says("does not exist yet");
    put_variable(&scene, &path);
    scene.write("seeded", "");
    assert_eq!(running.finish().exits(0).result["jobs"][1]["findings"], json!([]));
}

#[test]
fn a_miss_at_a_later_jobs_turn_rolls_the_earlier_ones_back() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    let named = |suffix: &str| Job::new(&format!("{}-{suffix}", scene.id), "service");
    let (doomed, sound) =
        (scene.jobspec(&reading(named("a"), &variable("absent"))), scene.jobspec(&named("b")));
    for (release, order) in [("in turn", &[][..]), ("together", &["--parallel"])] {
        let first = scene.jobspec(&scene.service().release(release));
        let gate = scene.gate(&["deploy", "--preflight", "--rollback", "--first", &first, &doomed, &sound]);
        let output = gate.args(order).run().exits(5);
        assert_eq!(output.finding("variable-missing")["severity"], "error");
        assert_eq!(output.subject()["rollback"]["outcome"], "passed", "{output}");
        assert_eq!(output.result["jobs"][2]["outcome"], "skipped");
        assert_eq!(scene.api.list(&format!("/v1/jobs?prefix={}", scene.id)).len(), 1);
    }
}

#[test]
fn a_job_that_would_not_fit_stops_the_whole_run() {
    let scene = Scene::shared();
    let large = scene.jobspec(&Job::new(&format!("{}-large", scene.id), "service").too_big());
    let output = scene.gate(&["deploy", "--preflight", &scene.jobspec(&scene.service()), &large]).run();
    output.exits(2).finds("resources-exhausted");
    assert!(scene.api.list(&format!("/v1/jobs?prefix={}", scene.id)).is_empty());
}

#[test]
fn with_no_flag_only_a_sure_miss_is_refused() {
    let scene = Scene::shared();
    scene.establish(&scene.service(), 1);
    let job = reading(
        scene.service().update("healthy_deadline", "8s"),
        &variable(&format!("nomad/jobs/{}", scene.id)),
    );
    scene.deploy(&job).run().exits(5).finds("variable-missing");
    assert_eq!((scene.version(), scene.running(0)), (0, 1));
    scene.deploy(&job).args(&["--preflight=false"]).run().exits(1).finds("template-blocked");
}

#[test]
fn a_periodic_job_in_no_datacenter_is_caught() {
    let scene = Scene::shared();
    let job = scene.batch().in_job(crate::helpers::PERIODIC).in_job("datacenters = [\"dc9\"]");
    scene.deploy(&job).args(&["--preflight"]).run().exits(2).says("dc9");
}

#[test]
fn a_key_is_looked_for_in_the_nodes_datacenter_and_not_the_runners() {
    let ConsulCluster { nomad, consul } = ConsulCluster::shared();
    let scene = Scene::on(nomad);
    consul.api.put(&format!("/v1/kv/{}", scene.id), VALUE.into());
    let elsewhere = Proxy::start(&consul.api.address, |request| {
        if request.path().starts_with("/v1/kv/") && !request.target.contains("dc=dc1") {
            Action::Serve(Response::new(404, "").header("X-Consul-Index", 1))
        } else {
            Action::Pass
        }
    });
    let job = reading(scene.service(), &format!("{{{{ key {:?} }}}}", scene.id));
    let plan = scene.gate(&["plan", "--preflight", &scene.jobspec(&job)]).envs(consul.environment());
    plan.env("CONSUL_HTTP_ADDR", &elsewhere.address).run().exits(0).never_says("could-not-tell");
}
