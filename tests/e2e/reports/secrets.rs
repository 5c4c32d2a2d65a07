//! Secrets that tasks, commands and Nomad hand back.

use crate::support::{Gate, Job, Scene};

fn deploy_with_secret(scene: &Scene, job: &Job, secret: &str) -> Gate {
    let path = scene.write("job.hcl", format!("variable \"pw\" {{}}\n{}", job.hcl()));
    scene.gate(&["deploy", &path, "--sensitive-var", "pw"]).env("NOMAD_VAR_pw", secret)
}

#[test]
fn a_secret_is_masked_with_a_tab_in_it_and_across_the_start_of_the_log_window() {
    let scene = Scene::shared();
    let script = r#"echo "has $PW"; printf %s "$PW" >&2; perl -e 'print STDERR "." x 16373, "end"'
        cd $NOMAD_ALLOC_DIR/logs; until [ -s app.stdout.0 ] && grep -q end app.stderr.0; do sleep 0.1; done; exit 3"#;
    let job = scene.batch().script(script).in_task("env {\nPW = var.pw\n}");
    let output = deploy_with_secret(&scene, &job, "admin\tHw5-hunter").args(&["--follow"]).run().exits(1);
    output.says("| has ***").says("stderr   | …...").says("...end").never_says("hunter");
}

#[test]
fn a_secret_is_masked_in_nomads_duration_error() {
    let scene = Scene::shared();
    let job = scene.batch().in_task("kill_timeout = var.pw");
    deploy_with_secret(&scene, &job, "5hunter-größe").run().exits(5).says("***").never_says("hunter");
}

#[test]
fn passwords_of_proxies_and_addresses_are_masked_though_unused() {
    let scene = Scene::shared();
    let output = scene
        .deploy(&scene.service().count(0))
        .args(&["--verify", "env", "--address", &scene.api.address])
        .env("https_proxy", "ci:one-hunter@127.0.0.1:9")
        .env("NOMAD_ADDR", "http://ci:two/hunter@127.0.0.1:9")
        .run();
    output.exits(0).says("https_proxy=ci:***@").says("NOMAD_ADDR=http://ci:***@").never_says("hunter");
}

#[test]
fn a_diff_shows_only_what_the_jobspec_spells_out() {
    let scene = Scene::shared();
    scene
        .register(&scene.service().count(0).in_task("env {\nLICENSE = \"Zq7-cluster\"\nLEVEL = \"info\"\n}"));
    let env = "env {\nLEVEL = \"chatty\"\nSK = var.v\nHOOK = \"https://hooks.invalid/${var.v}\"\n}";
    let path = scene.write(
        "job.hcl",
        format!("variable \"v\" {{}}\n{}", scene.service().count(0).in_task(env).checked("").hcl())
            .replace("\"/\"", "\"/${var.v}\""),
    );
    let plan = || scene.gate(&["plan", &path, "--summary", "plan.md"]).env("NOMAD_VAR_v", "Zq7-variable");
    plan().run().exits(0).says("\"chatty\"").says("Env[SK]").never_says("Zq7");
    assert!(!scene.read("plan.md").contains("Zq7"));
    plan().args(&["--show-values"]).run().exits(0).says("Zq7-variable").says("Zq7-cluster");
}

#[test]
fn a_log_does_not_show_the_jobs_secret_named_values() {
    let scene = Scene::shared();
    let job = scene
        .batch()
        .script("echo login failed with $DB_PASSWORD and $API_KEY >&2; exit 3")
        .in_task(
            "template {\ndata = \"API_KEY=Zq7${strlen(var.v)}x\"\ndestination = \"local/env\"\nenv = true\n}",
        )
        .in_task("env {\nDB_PASSWORD = var.v\n}");
    let path = scene.write("job.hcl", format!("variable \"v\" {{}}\n{}", job.hcl()));
    scene
        .gate(&["deploy", &path, "--follow"])
        .env("NOMAD_VAR_v", "Zq7made4up")
        .run()
        .exits(1)
        .says("failed with *** and ***")
        .never_says("Zq7");
}
