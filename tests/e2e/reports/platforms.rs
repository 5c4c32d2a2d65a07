//! What CI systems are given.

use serde_json::Value;

use super::crashing_service;
use crate::support::{Job, Scene};

const HOSTILE: &str = r"printf '::error::forged\n ##[error]forged\r::set-output name=x::y\n]]></failure><testcase name=\042forged\042/>\n\033[2J\001```\n' >&2; exit 3";

fn cases(xml: &str) -> Vec<(String, String)> {
    let document = roxmltree::Document::parse(xml).unwrap();
    let verdict = |case: roxmltree::Node| {
        case.children()
            .map(|child| child.tag_name().name())
            .find(|name| !["", "system-out"].contains(name))
            .unwrap_or("passed")
            .to_owned()
    };
    let cases = document.descendants().filter(|node| node.has_tag_name("testcase"));
    cases.map(|case| (case.attribute("name").unwrap().to_owned(), verdict(case))).collect()
}

fn task_line(job: &Job) -> usize {
    job.hcl().lines().position(|line| line.starts_with("task")).unwrap() + 1
}

#[test]
fn github_gets_the_cause_on_its_line_and_nothing_forged() {
    let scene = Scene::shared();
    let job = scene.service().script(HOSTILE);
    scene.write("infra/jobs/a, b.hcl", job.hcl());
    let mut gate = scene.gate(&[
        "deploy",
        "jobs/a, b.hcl",
        "--junit",
        "../reports/new/junit.xml",
        "--ui-url",
        "https://nomad.example/",
    ]);
    gate.command.current_dir(scene.path("infra"));
    let files = [("GITHUB_OUTPUT", "output"), ("GITHUB_STEP_SUMMARY", "summary"), ("GITHUB_WORKSPACE", "")];
    let output = files
        .iter()
        .fold(gate, |gate, (name, file)| gate.env(name, scene.path(file)))
        .env("GITHUB_ACTIONS", "true")
        .run()
        .exits(1);

    let expected = format!(
        "::error file=infra/jobs/a%2C b.hcl,line={},title={} v0%3A task-exited::web/app exited with code 3%0A",
        task_line(&job),
        scene.id
    );
    assert!(output.stdout.starts_with(&expected) && output.stdout.lines().count() == 1, "{output}");
    for line in output.stderr.lines().filter(|line| line.trim_start().starts_with("::")) {
        assert!(line.starts_with("::group::") || line == "::endgroup::", "{line}");
    }
    let id = scene.deployment(0)["ID"].as_str().unwrap().to_owned();
    assert_eq!(
        scene.read("output"),
        format!(
            "outcome=failed\njob-id={job}\njob-version=0\ndeployment-id={id}\nchanged=true\nmessage={message}\n\
             rolled-back=false\ncheck-index=\nurl=https://nomad.example/ui/jobs/{job}@default\n",
            job = scene.id,
            message = output.result["message"].as_str().unwrap()
        )
    );
    for wanted in [
        "| web | 0 | 1 |",
        "````text\n: :error::forged",
        "Timeline",
        &format!("https://nomad.example/ui/jobs/{}@default", scene.id),
    ] {
        assert!(scene.read("summary").contains(wanted), "{wanted}: {}", scene.read("summary"));
    }
    let junit = scene.read("reports/new/junit.xml");
    let expected = [
        ("jobspec", "passed"),
        ("register", "passed"),
        ("evaluation", "passed"),
        ("placement", "passed"),
        ("canary", "skipped"),
        ("health: web", "failure"),
        ("soak", "skipped"),
        ("verify", "skipped"),
        ("rollback", "skipped"),
    ];
    assert_eq!(cases(&junit), expected.map(|(name, verdict)| (name.to_owned(), verdict.to_owned())));
    assert!(junit.contains("| : :error::forged"));
    output.never_says("##[").never_says("\x1b");
}

#[test]
fn a_result_on_stdout_is_alone_there() {
    let scene = Scene::shared();
    let output = scene
        .gate(&["deploy", &scene.jobspec(&scene.batch()), "--result", "-", "--ci", "github"])
        .run()
        .exits(0)
        .says("::notice ");
    let result: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(
        (&result["schema"], &result["outcome"], &result["jobs"][0]["id"]),
        (&1.into(), &"passed".into(), &scene.id.as_str().into())
    );
}

#[test]
fn gitlab_gets_sections_colour_and_a_dotenv() {
    let scene = Scene::shared();
    let job = crashing_service(&scene).restarts(1);
    let deploy = || scene.deploy(&job).args(&["--dotenv", "gate.env", "--rerun"]).env("GITLAB_CI", "true");
    deploy().run().exits(1).says("\x1b[0Ksection_start:").says("[collapsed=true]\r").says("\x1b[31m");
    assert!(scene.read("gate.env").starts_with(&format!(
        "NOMAD_GATE_OUTCOME=failed\nNOMAD_GATE_JOB_ID={}\nNOMAD_GATE_JOB_VERSION=0\n",
        scene.id
    )));
    deploy().env("NO_COLOR", "1").run().exits(1).never_says("\x1b[31m");
    let quiet = deploy().args(&["--ci", "none", "--quiet"]).run().exits(1).never_says("\x1b");
    assert!(quiet.stderr.starts_with("FAILED "), "{quiet}");
}

#[test]
fn even_bad_usage_writes_its_reports() {
    let scene = Scene::shared();
    for (arguments, case) in [(["--nope", "x"], "setup"), (["missing.hcl", "--quiet"], "jobspec")] {
        scene.gate(&["deploy", "-junit", "junit.xml", "--dotenv=gate.env"]).args(&arguments).run().exits(5);
        assert_eq!(cases(&scene.read("junit.xml")), [(case.to_owned(), "error".to_owned())]);
        assert!(scene.read("gate.env").starts_with("NOMAD_GATE_OUTCOME=invalid\n"));
    }
}

#[test]
fn a_syntax_error_is_annotated_on_its_line() {
    let scene = Scene::shared();
    scene.write("job.hcl", "job \"a\" {\n\n  gruop \"b\" {}\n}\n");
    let output = scene.gate(&["plan", "job.hcl"]).env("GITHUB_ACTIONS", "true").run().exits(5);
    assert!(output.stdout.starts_with("::error file=job.hcl,line=3,"), "{output}");
}
