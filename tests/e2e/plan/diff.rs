//! The diff that `plan` prints.

use serde_json::json;

use crate::support::{Action, Job, Proxy, Scene};

#[test]
fn shows_the_diff_with_secrets_masked_and_writes_nothing() {
    let scene = Scene::shared();
    let env = |release: &str, password: &str| {
        format!(
            "env {{\nRELEASE = {release:?}\nDB_PASSWORD = {password:?}\nURL = \"db://app:{password}@db\"\n}}"
        )
    };
    scene.establish(&scene.service().in_task(&env("1", "old-hunter")), 1);
    let proxy = Proxy::start(&scene.api.address, |_| Action::Pass);
    let plan = |job: &Job| {
        scene
            .gate(&["plan", &scene.jobspec(job), "--summary", "plan.md"])
            .env("NOMAD_ADDR", &proxy.address)
            .run()
            .exits(0)
    };

    assert_eq!(
        plan(&scene.service().in_task(&env("1", "old-hunter"))).says("no changes").subject()["changed"],
        false
    );
    let output = plan(&scene.service().count(2).in_task(&env("2", "new-hunter"))).never_says("hunter");
    assert_eq!(
        (&output.subject()["changed"], &output.subject()["check_index"]),
        (&json!(true), &scene.job()["JobModifyIndex"])
    );
    output
        .says(r#"Env[RELEASE]: *** => "2""#)
        .says("Env[DB_PASSWORD]: *** => ***")
        .says("web: 1 to create, 1 to replace");
    assert!(scene.read("plan.md").contains("```diff\n! job") && !scene.read("plan.md").contains("hunter"));
    assert_eq!((proxy.writes(), scene.version()), (vec![], 0));
}

#[test]
fn a_sensitive_variable_is_masked_whole_and_so_is_its_last_value() {
    let scene = Scene::shared();
    let job = scene.batch().in_job("parameterized {}").in_task("env {\nTARGET = var.url\n}");
    let path = scene.write("job.hcl", format!("variable \"url\" {{}}\n{}", job.hcl()));
    let run =
        |command, url| scene.gate(&[command, &path, "--var", url, "--sensitive-var", "url"]).run().exits(0);
    run("plan", "url=db://app:pw@old-vault").says("Env[TARGET]").never_says("old-vault");
    run("deploy", "url=db://app:pw@old-vault");
    run("plan", "url=db://app:pw@new-vault").says("Env[TARGET]: *** => ***").never_says("-vault");
    run("render", "url=db://app:pw@new-vault").says("not fit to be deployed").never_says("-vault");
}

#[test]
fn a_template_shows_its_destination_and_only_the_lines_that_moved_or_changed() {
    let scene = Scene::shared();
    let job = |rules: &str, tokens: u32, kill_timeout: &str| {
        let data = json!(format!("undeclared-hunter\n{rules}\n\"max_tokens\": {tokens}\n"));
        scene.service().count(0).in_task(&format!(
            "kill_timeout = {kill_timeout:?}\ntemplate {{\ndestination = \"local/site.conf\"\ndata = {data}\n}}"
        ))
    };
    scene.register(&job("allow a\ndeny all", 100, "1s"));
    let output =
        scene.gate(&["plan", &scene.jobspec(&job("deny all\nallow a", 5000, "1900ms"))]).run().exits(0);
    let moved = ["| allow a", "| deny all"].map(|line| output.stderr.matches(line).count());
    assert!(moved == [2, 0] || moved == [0, 2], "{output}");
    output
        .says("Template \"local/site.conf\"")
        .says("4 | \"max_tokens\": 5000")
        .says("KillTimeout: 1s => 1.9s")
        .never_says("hunter");
}

#[test]
fn a_new_job_is_summarised_without_its_defaults() {
    let scene = Scene::shared();
    let job = scene.service().count(2).in_task(
        "env {\nAUTHOR = \"ada\"\naccessKey = \"hunter\"\n}\ntemplate {\ndestination = \"local/a\"\ndata = \"1\\n2\"\n}",
    );
    let output = scene.gate(&["plan", &scene.jobspec(&job)]).run().exits(0);
    let diff: Vec<&str> = output.stderr.lines().filter(|line| line.starts_with('+')).collect();
    insta::assert_snapshot!(diff.join("\n").replace(&scene.id, "JOB"));
}

#[test]
fn the_last_value_of_a_sensitive_variable_is_masked_under_another_name() {
    let scene = Scene::shared();
    let run = |command, name: &str, value| {
        let job = scene.service().count(0).in_task(&format!("env {{\n{name} = var.pw\n}}"));
        let path = scene.write("job.hcl", format!("variable \"pw\" {{}}\n{}", job.hcl()));
        scene.gate(&[command, &path, "--var", value, "--sensitive-var", "pw"]).run().exits(0)
    };
    run("deploy", "DB", "pw=old-hunter");
    run("plan", "DATABASE", "pw=new-hunter").says("Env[DB]: ***").never_says("hunter");
}

#[test]
fn plan_can_leave_its_diff_out() {
    let scene = Scene::shared();
    let plan =
        |flag| scene.gate(&["plan", flag, &scene.jobspec(&scene.service())]).run().exits(0).says("a new job");
    plan("-diff").says("group \"web\"");
    plan("-diff=false").never_says("group \"web\"");
}
