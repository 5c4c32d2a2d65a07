//! Reading the project file, and writing a first one.

use super::{PLAIN, Repository};
use crate::support::Job;

#[test]
fn a_mistake_is_refused_on_its_line_with_the_nearest_name() {
    let shop = Repository::new(PLAIN);
    shop.put("api", "service", |job| job);
    shop.put("db", "service", |job| job);
    for (text, line, said) in [
        ("sokk = \"1m\"", 3, "did you mean `soak`"),
        ("soak = 5", 3, "needs a unit"),
        ("token = \"x\"", 3, "holds no token"),
        ("job \"@-apy\" {}", 3, "did you mean `@-api`"),
        ("job \"@-api\" {\nneeds = [\"@-bd\"]\n}", 4, "did you mean `@-db`"),
        ("job \"@-api\" {\nneeds = [\"@-db\"]\n}\njob \"@-db\" {\nneeds = [\"@-api\"]\n}", 7, "in a cycle"),
        ("job \"@-api\" {\naddress = \"http://a\"\n}", 4, "not for one job"),
        ("job \"@-api\" {\nprobe {\nuri = \"http://a\"\n}\n}", 5, "did you mean `url`"),
        ("job \"@-api\" {\nmetric \"a\" {\nquery = \"up\"\n}\n}", 4, "needs a max or a min"),
        ("enviroment \"a\" {}", 3, "did you mean `environment`"),
        ("environment \"a\" {\njobspecs = [\"job/*\"]\n}", 4, "matches no file"),
        ("address = \"http://127.0.0.1:1\"", 3, "but NOMAD_ADDR says"),
    ] {
        shop.write("nomad-gate.hcl", &format!("{PLAIN}{text}"));
        let output = shop.gate("deploy").run().exits(5).says(&shop.named(said));
        assert_eq!(output.finding("invalid-usage")["line"], line, "{output}");
    }
    shop.write("nomad-gate.hcl", &format!("{PLAIN}environment \"staging\" {{}}"));
    shop.gate("deploy --env stagign").run().exits(5).says("did you mean `staging`");
    assert_eq!(shop.releases("api db", "default"), "none none");
}

#[test]
fn settings_go_from_the_top_to_a_flag_and_paths_start_at_the_files_folder() {
    let shop = Repository::new("not read, since there is an operand or --config");
    let job = Job::new("@-api", "batch").release("${var.who} ${file(\"note\")}").hcl().replace("\\\"", "\"");
    shop.write("infra/api.job", &format!("variable \"who\" {{}}\n{job}"));
    shop.write("infra/note", "beside");
    let layers =
        ["@top", "environment \"a\" {\n@env\njob \"@-api\" {\n@both\n}\n}", "job \"@-api\" {\n@job\n}"]
            .join("\n");
    let names = ["top", "env", "job", "both"];
    for (strongest, flag) in [(0, ""), (1, ""), (2, ""), (3, ""), (3, " --var who=flag")] {
        let text = names.iter().enumerate().fold(layers.clone(), |text, (level, name)| {
            text.replace(
                &format!("@{name}"),
                &if level <= strongest { format!("vars = {{ who = {name:?} }}") } else { String::new() },
            )
        });
        shop.write("infra/gate.hcl", &format!("project = \"@\"\njobspecs = [\"*.job\"]\n{text}"));
        let output = shop.gate(&format!("render --config infra/gate.hcl{flag}")).run().exits(0);
        let expected = if flag.is_empty() { names[strongest] } else { "flag" };
        assert!(output.stdout.contains(&format!("{expected} beside")), "{output}");
    }
    shop.put("other", "batch", |job| job);
    shop.gate("plan jobs/other.hcl").run().exits(0);
}

#[test]
fn init_finds_jobspecs_by_what_is_in_them_and_overwrites_nothing() {
    let shop = Repository { scene: crate::support::Scene::shared() };
    for (path, name) in
        [("deploy/api.hcl", "api"), ("deploy/cron/backup.job", "backup"), ("deploy/web.nomad.hcl", "web")]
    {
        shop.write(path, &Job::new(&format!("@-{name}"), "service").hcl());
    }
    shop.write("deploy/vars.hcl", "count = 2");
    shop.gate("plan deploy").run().exits(0).finds("left-out").says("deploy/api.hcl");
    shop.gate("init --address http://127.0.0.1:1").run().exits(0).says("3 jobs");
    shop.gate("plan").run().exits(0).says("3 to create");
    shop.write("nomad-gate.hcl", "mine");
    shop.gate("init").run().exits(5);
    assert_eq!(shop.scene.read("nomad-gate.hcl"), "mine");
}
