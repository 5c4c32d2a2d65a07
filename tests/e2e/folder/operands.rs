use serde_json::Value;

use super::Folder;
use crate::support::{Job, Output, Scene};

fn field(output: &Output, name: &str) -> Vec<Value> {
    output.result["jobs"].as_array().unwrap().iter().map(|job| job[name].clone()).collect()
}

#[test]
fn a_directory_stands_for_its_jobspecs_in_order() {
    let folder = Folder::new();
    let job = |name: &str| Job::new(&format!("{}-{name}", folder.home.id), "batch");
    folder.home.write("jobs/readme.md", "not a job");
    folder.deploy(&[]).run().exits(5).says("jobs has no *.nomad, *.nomad.hcl or *.nomad.json file");

    folder.put("b", &job("b"));
    folder.home.write("jobs/c.nomad", job("c").hcl());
    let rendered = folder.gate(&["render", &folder.home.jobspec(&job("a"))]).run().exits(0);
    folder.home.write("jobs/a.nomad.json", rendered.stdout);
    for ignored in ["prod.hcl", "old/d.nomad", "e.nomad/f.nomad", "._b.nomad.hcl", "b.nomad.hcl.bak"] {
        folder.home.write(&format!("jobs/{ignored}"), "\0 not a job");
    }
    let output = folder.deploy(&[]).run().exits(0);
    assert_eq!(field(&output, "jobspec"), ["jobs/a.nomad.json", "jobs/b.nomad.hcl", "jobs/c.nomad"]);
    assert_eq!((&output.result["message"], &output.result["changed"]), (&"3 changed".into(), &true.into()));

    folder.put("again", &job("b").release("other"));
    folder.deploy(&[]).run().exits(5).says("two jobspecs define the job");
}

#[test]
fn the_first_jobs_run_once_in_order_and_a_failure_among_them_stops_the_rest() {
    let folder = Folder::new();
    let [api, migrate, seed] = [(); 3].map(|()| Scene::shared());
    let log = folder.home.path("log");
    let step = |scene: &Scene, name: &str| scene.batch().script(&format!("echo {name} >> {log}"));
    folder.put("api", &step(&api, "api"));
    folder.put("migrate", &migrate.batch().crashing());
    folder.put("seed", &step(&seed, "seed"));
    let flags = ["--parallel", "--first", "jobs/seed.nomad.hcl", "--first", "./jobs/migrate.nomad.hcl"];

    let failed = folder.deploy(&flags).run().exits(1);
    assert_eq!(field(&failed, "outcome"), ["passed", "failed", "skipped"]);
    let message = failed.result["message"].as_str().unwrap();
    assert!(
        message.starts_with("1 failed, 1 changed, 1 skipped; ") && message.ends_with("code 3"),
        "{message}"
    );
    assert!(api.job().is_null());

    folder.put("migrate", &step(&migrate, "migrate"));
    folder.deploy(&flags).run().exits(0);
    assert_eq!(folder.home.read("log"), "seed\nmigrate\napi\n");
}

#[test]
fn verify_job_limits_the_command_to_those_jobs() {
    let folder = Folder::new();
    let (api, worker) = (Scene::shared(), Scene::shared());
    folder.put("api", &api.service());
    folder.put("worker", &worker.service());
    let deploy = |job: &str| {
        folder.deploy(&["--parallel", "--verify", "echo $NOMAD_GATE_JOB >> ran", "--verify-job", job])
    };
    deploy("tpyo").run().exits(5).says("--verify-job tpyo names no job of this run");
    assert!(api.job().is_null());
    assert_eq!(deploy(&worker.id).run().exits(0).check("verify"), "skipped");
    assert_eq!(folder.home.read("ran").trim(), worker.id);
}
