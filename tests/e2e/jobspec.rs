//! `render` beside `nomad job run -output`, and what bad jobspecs are told.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use crate::support::{Action, Output, Proxy, Scene, nomad_is_at_least};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/jobspecs");
const PARSE: &str = "/v1/jobs/parse";
const SERVICE: &str = "valid/service.nomad.hcl";
const VARIABLES: &str = "variables.nomad.hcl";

fn fixture(name: &str) -> String {
    fs::read_to_string(format!("{FIXTURES}/{name}")).unwrap()
}

/// The expression is on line 3.
fn job_with(expression: &str) -> String {
    format!("job \"j\" {{\n  meta {{\n    a = {expression}\n  }}\n}}\n")
}

/// Runs among the fixtures.
fn render(scene: &Scene, arguments: &[&str], environment: &[(&str, &str)]) -> Output {
    let mut gate = scene.gate(&["render"]).args(arguments).env("HOME", scene.dir());
    gate.command.current_dir(FIXTURES).envs(environment.iter().copied());
    gate.run()
}

/// What the CLI prints there, or why it refuses.
fn cli_output(scene: &Scene, arguments: &[&str], environment: &[(&str, &str)]) -> Result<String, String> {
    let mut cli = scene.cluster.cli();
    cli.args(["job", "run", "-output"]).args(arguments).current_dir(FIXTURES).env("HOME", scene.dir());
    let output = cli.envs(environment.iter().copied()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[track_caller]
fn assert_same(scene: &Scene, arguments: &[&str], environment: &[(&str, &str)]) {
    let theirs = cli_output(scene, arguments, environment).unwrap();
    let ours = render(scene, arguments, environment).exits(0).stdout;
    let first_difference = ours.lines().zip(theirs.lines()).find(|(ours, theirs)| ours != theirs);
    assert!(ours == theirs, "{arguments:?}: ours and theirs differ at {first_difference:#?}");
}

#[track_caller]
fn refused_by_both(scene: &Scene, arguments: &[&str]) -> Output {
    assert!(cli_output(scene, arguments, &[]).is_err(), "the CLI takes {arguments:?}");
    render(scene, arguments, &[]).exits(5).never_says("input.hcl").never_says("nomad_gate_files")
}

#[test]
fn every_valid_fixture_renders_as_the_cli_prints_it() {
    let scene = Scene::shared();
    let entries: Vec<_> = fs::read_dir(format!("{FIXTURES}/valid")).unwrap().map(Result::unwrap).collect();
    assert!(!entries.is_empty());
    for entry in entries {
        let text = fs::read_to_string(entry.path()).unwrap();
        assert_same(&scene, &[entry.path().to_str().unwrap()], &[]);
        assert_same(&scene, &[&scene.write("crlf", text.replace('\n', "\r\n"))], &[]);
    }
}

#[test]
fn variables_have_the_precedence_of_the_cli() {
    let scene = Scene::shared();
    let environment = [
        ("NOMAD_VAR_untyped", "env"),
        ("NOMAD_VAR_number", "2"),
        ("NOMAD_VAR_list", "[1]"),
        ("NOMAD_VAR_no", ""),
    ];
    let (first, second) = ("-var-file=vars/first.hcl", "-var-file=vars/second.json");
    let crlf = format!("-var-file={}", scene.write("vars", fixture("vars/first.hcl").replace('\n', "\r\n")));
    for arguments in [
        &[VARIABLES][..],
        &[first, VARIABLES],
        &[&crlf, VARIABLES],
        &[first, second, VARIABLES],
        &[second, first, VARIABLES],
        &["-var=short=1", "-var=short=2", first, VARIABLES],
        &["-hcl2-strict=false", "-var=undeclared=1", VARIABLES],
    ] {
        assert_same(&scene, arguments, &environment);
    }
}

#[test]
fn a_var_is_typed_as_the_cli_types_it() {
    let scene = Scene::shared();
    for var in [
        "untyped=1",
        "untyped=\"${a}\" $${b} %{c} \\n\n\"\ntext = \"e\u{301}",
        "text=",
        "number=007",
        "flag=1==1",
        "anything={a=1\nb=[null]}",
        "anything=<<E\ntext\nE\n",
        "list=[\"a\",\n1] # why",
        "map={a=\"1\"}",
    ] {
        assert_same(&scene, &["-var=untyped=", "-var", var, VARIABLES], &[]);
    }
    for (var, line, cause) in [
        ("number=1+1", 6, "a number is required"),
        ("flag=yes", 7, "a shell removes quotes"),
        ("list=[]\ntext=\"x\"", 9, "nothing after the value"),
        ("list=[])\ntext=(\"x\"", 9, "nothing after the value"),
        ("map=[]", 13, "--var map"),
        ("checked=bad", 17, "It must not be bad."),
    ] {
        let refusal = refused_by_both(&scene, &["-var=untyped=", "-var", var, VARIABLES]);
        refusal.says(&format!("{VARIABLES}:{line}")).says(cause);
    }
}

#[test]
fn unset_and_undeclared_variables_are_refused() {
    let scene = Scene::shared();
    refused_by_both(&scene, &[VARIABLES]).says("variables.nomad.hcl:1").says("NOMAD_VAR_untyped");
    refused_by_both(&scene, &["-var=untyped=", "-var=numbr=1", VARIABLES]).says("did you mean `number`?");
}

#[test]
fn an_error_from_the_server_points_into_the_var_file() {
    let scene = Scene::shared();
    let vars = scene.write("prod.vars", "untyped = <<E\n1\nE\nnumber = \"many\"\n");
    refused_by_both(&scene, &["-var-file", &vars, VARIABLES]).says("prod.vars:4").says("number = \"many\"");
}

#[test]
fn an_error_from_the_server_shows_the_line_as_it_was_written() {
    let scene = Scene::shared();
    for (expression, cause) in [
        ("[file(\"conf/1.conf\")]", "string required"),
        ("try(file(\"conf/1.conf\"), 1) + var.absent", "absent"),
        ("file(var.absent)", "absent"),
        ("[1 2]", "Missing item separator"),
        ("md5(\"a\") == \"\" ? \"\" : file(\"conf/absent\")", "no such file"),
    ] {
        let path = scene.write("bad.hcl", job_with(expression));
        refused_by_both(&scene, &[&path]).says("bad.hcl:3").says(expression).says(cause);
    }
}

#[test]
fn try_never_hides_a_path_that_was_worked_out_wrongly_or_not_at_all() {
    let scene = Scene::shared();
    let unknown = "regex_replace(\"conf/x.conf\", \"x\", \"1\")";
    // In floating point the sum is not 0.3, but to Nomad it is.
    let wrong = "0.1 + 0.2 == 0.3 ? \"conf/1.conf\" : \"conf/absent\"";
    for expression in [
        format!("try(file({unknown}), \"fallback\")"),
        format!("can(fileexists({unknown}))"),
        format!("try(upper(try(file({wrong}), \"inner\")), \"outer\")"),
        "0.1 + 0.2 == 0.3 ? try(file(\"conf/1.conf\"), \"fallback\") : \"other\"".to_owned(),
    ] {
        let path = scene.write("try.hcl", job_with(&expression));
        cli_output(&scene, &[&path], &[]).unwrap();
        render(&scene, &[&path], &[]).exits(5).says("try.hcl:3").says("pass it in as a variable");
    }
}

#[test]
fn a_jobspec_gives_the_same_job_however_it_was_saved_or_passed() {
    let scene = Scene::shared();
    let (text, wanted) = (fixture(SERVICE), cli_output(&scene, &[SERVICE], &[]).unwrap());
    let marked = format!("\u{feff}{text}");
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [marked.into_bytes(), utf16, [b"# caf\xe9\n", text.as_bytes()].concat()] {
        assert_eq!(
            render(&scene, &[&scene.write("mes tâches/a b.txt", &saved)], &[]).exits(0).stdout,
            wanted
        );
        assert_eq!(scene.gate(&["render", "-"]).stdin(saved).run().exits(0).stdout, wanted);
    }

    let host = Proxy::serving(move |_| Action::Reply(200, text.clone()));
    let url = format!("{}/service.hcl", host.address);
    assert_eq!(render(&scene, &[&url], &[("NOMAD_TOKEN", "for-nomad-only")]).exits(0).stdout, wanted);
    assert!(!host.requests()[0].head.contains("for-nomad-only"));

    let json = "valid/json-syntax.nomad.json";
    let after_blank_line = scene.write("json", format!("\n{}", fixture(json)));
    assert_eq!(
        Ok(render(&scene, &[&after_blank_line], &[]).exits(0).stdout),
        cli_output(&scene, &[json], &[])
    );
}

#[test]
fn api_json_renders_as_the_cli_prints_it() {
    let scene = Scene::shared();
    let printed = cli_output(&scene, &[SERVICE], &[]).unwrap();
    let bare = serde_json::from_str::<Value>(&printed).unwrap()["Job"].to_string();
    for text in [&printed, &bare] {
        let output = render(&scene, &[&scene.write("job", text)], &[]).exits(0).never_says("unknown field");
        assert_eq!(output.stdout, printed);
    }

    scene.register(&scene.batch());
    let inspected = scene.cluster.cli().args(["job", "inspect", &scene.id]).output().unwrap().stdout;
    assert_same(&scene, &["-json", &scene.write("inspected", inspected)], &[]);

    // Omitted fields are filled in as 1.11 does it.
    if nomad_is_at_least(1, 11) && !nomad_is_at_least(1, 12) {
        assert_same(&scene, &["-json", "api.json"], &[]);
    }
    let filled = scene.write("filled", render(&scene, &["api.json"], &[]).exits(0).stdout);
    assert_eq!(
        cli_output(&scene, &["-json", &filled], &[]).unwrap(),
        cli_output(&scene, &["-json", "api.json"], &[]).unwrap()
    );
}

#[test]
fn a_file_that_is_no_jobspec_is_named_for_what_it_is() {
    let scene = Scene::shared();
    let levant = scene.write("levant.nomad", job_with("[[ .image ]]"));
    refused_by_both(&scene, &[&levant]).says("levant.nomad:3").says("Levant");
    refused_by_both(&scene, &["conf/settings.yml"]).says("YAML");
    refused_by_both(&scene, &["vars/first.hcl"]).says("--var-file");
    refused_by_both(&scene, &["conf"]).says("conf has no *.nomad");
    refused_by_both(&scene, &["-var-file", SERVICE, VARIABLES]).says("this is a jobspec");
}

#[test]
fn a_likely_typo_is_a_warning() {
    let scene = Scene::shared();
    let path = scene.write("typo.hcl", job_with("\"${vars.image}\""));
    render(&scene, &[&path], &[]).exits(0).says("typo.hcl:3").says("did you mean `var.image`?");
}

#[test]
fn past_a_limit_is_a_refusal_and_just_below_it_is_not() {
    let scene = Scene::shared();
    let nested = |depth| job_with(&format!("jsonencode({}{})", "[".repeat(depth), "]".repeat(depth)));
    assert_same(&scene, &[&scene.write("deep", nested(120))], &[]);
    render(&scene, &[&scene.write("deeper", nested(1_000_000))], &[]).exits(5).says("128 levels");
    render(&scene, &["/dev/zero"], &[]).exits(5).says("16 MiB");
    render(&scene, &[&scene.write("endless", job_with("file(\"/dev/zero\")"))], &[]).exits(5).says("64 MiB");
}

#[test]
fn a_value_that_cannot_be_read_locally_is_left_to_the_server() {
    let scene = Scene::shared();
    let sum = ["var.n"; 200].join(" + ");
    let declarations = "variables {\n  n = 1\n}\n";
    let path = scene.write("sum", job_with(&format!("{sum}\nb = file(\"conf/1.conf\")")) + declarations);
    let vars = scene.write("vars", format!("n = {}\n", ["1"; 200].join(" + ")));
    assert_same(&scene, &["-var=n=2", &path], &[]);
    assert_same(&scene, &["-var-file", &vars, &path], &[]);

    let hidden = job_with(&format!("try(\"${{{sum}}}${{file(\"conf/1.conf\")}}\", 0)")) + declarations;
    render(&scene, &[&scene.write("hidden", hidden)], &[]).exits(5).says("move the call to `locals`");
}

/// The server refuses a path that was not foreseen to the byte.
#[test]
fn a_heredoc_is_read_as_nomad_reads_it() {
    let scene = Scene::shared();
    let heredocs = [
        "  #!x\n\n    é ${1}\n \n",
        "  a\n${1}\n",
        "  %{ if true ~}\n  a\n  %{ endif }\n",
        "  %{ for x in [1, 2] }\n  ${x}\n  %{~ endfor }\n",
        "  a\n\n${~ 1 ~}\n\n  b\n",
        "\tE # a\n\t E) $${b}\n",
    ];
    let calls: String = heredocs.iter().map(|lines| format!("basename(<<-E\n{lines}  E\n),")).collect();
    let text = job_with(&format!("jsonencode([{calls}])"));
    assert_same(&scene, &[&scene.write("lf", &text)], &[]);
    assert_same(&scene, &[&scene.write("crlf", text.replace('\n', "\r\n"))], &[]);
}

#[test]
fn fileset_matches_names_as_the_cli_does() {
    let scene = Scene::shared();
    let paths = ["é", "a", "b", "!", "^", "]", "a-b", ".a", "aXb"]
        .map(|name| scene.write(&format!("set/{name}"), ""));
    let directory = paths[1].strip_suffix('a').unwrap();
    let patterns =
        r#"["?", "??", "[!a]", "[^a]", "[^!]", "[a^]", "[!-a]", "[a-bé]", "]", "a**", "a**b", "*a", "A*"]"#;
    let sets = format!("jsonencode([for pattern in {patterns} : fileset({directory:?}, pattern)])");
    assert_same(&scene, &[&scene.write("sets", job_with(&sets))], &[]);
}

#[test]
fn a_sensitive_value_is_in_no_job_and_no_error_that_is_shown() {
    let scene = Scene::shared();
    let secret = "hunter2".repeat(40);
    for (content, code) in [
        (format!("untyped = \"{secret}\"\n"), 0),
        (format!("untyped = 1\nnumber = \"{secret}\"\n"), 5),
        (format!("untyped = \"{secret}\n"), 5),
    ] {
        let vars = scene.write("vars", content);
        let arguments = ["--sensitive-var=untyped", "--sensitive-var=number", "-var-file", &vars, VARIABLES];
        render(&scene, &arguments, &[]).exits(code).never_says("hunter2");
    }
}

#[test]
fn a_variable_in_a_label_gets_a_hint_that_works() {
    let scene = Scene::shared();
    let write = |text: &str| scene.write("label.hcl", format!("variables {{\n  pr = 7\n}}\n{text}\n"));
    let (id, name) = ("id = \"web-${var.pr}\"", "name = \"web-${var.pr}\"");
    for (text, hint) in [
        ("job \"web-${var.pr}\" {}", id),
        ("job \"web-${var.pr}\" {}", name),
        ("job \"web-${PR}\" {}", "render it first"),
        ("job \"web\" {\n  group \"%{ if var.pr > 1 }a%{ endif }\" {}\n}", "`dynamic \"group\"`"),
    ] {
        refused_by_both(&scene, &[&write(text)]).says("label.hcl:").says("label cannot hold").says(hint);
    }
    refused_by_both(&scene, &[&write("job \"web\" {\n  id \"${var.pr}\"\n}")]).never_says("label cannot");

    let groups = "dynamic \"group\" {\n for_each = [var.pr]\n labels = [\"g${group.value}\"]\n content {}\n}";
    let followed = write(&format!("job \"web\" {{\n{id}\n{name}\n{groups}\n}}"));
    let printed: Value = serde_json::from_str(&render(&scene, &[&followed], &[]).exits(0).stdout).unwrap();
    let job = &printed["Job"];
    assert_eq!([&job["ID"], &job["Name"], &job["TaskGroups"][0]["Name"]], ["web-7", "web-7", "g7"]);
}

/// Stands for a server that never finishes the first `times` parses, and answers all else.
fn with_stuck_parser(scene: &Scene, times: usize) -> Proxy {
    let seen = AtomicUsize::new(0);
    Proxy::start(&scene.api.address, move |request| {
        let is_stuck = request.path() == PARSE && seen.fetch_add(1, Ordering::SeqCst) < times;
        if is_stuck { Action::Hang } else { Action::Pass }
    })
}

fn parses(proxy: &Proxy) -> usize {
    proxy.requests().iter().filter(|request| request.path() == PARSE).count()
}

fn write_large_jobspec(scene: &Scene) -> String {
    scene.write("large.hcl", job_with(&format!("<<E\n{}E", "a line of a large file\n".repeat(12_000))))
}

#[test]
fn a_slow_parse_is_sent_once_and_is_no_outage() {
    let scene = Scene::shared();
    let proxy = with_stuck_parser(&scene, usize::MAX);
    // This is longer than a small jobspec's first wait.
    let arguments = ["--retry-for=32s", &write_large_jobspec(&scene)];
    let output = render(&scene, &arguments, &[("NOMAD_ADDR", &proxy.address)]);
    assert_eq!(parses(&proxy), 1);
    output.exits(6).says("has not parsed the jobspec").says("file()").never_says("cannot reach");
}

#[test]
fn a_large_parse_is_an_outage_if_nothing_else_is_answered() {
    let scene = Scene::shared();
    let silent = Proxy::serving(|_| Action::Hang);
    let deploy = scene.gate(&["deploy", "--timeout=1s", &write_large_jobspec(&scene)]);
    deploy.env("NOMAD_ADDR", &silent.address).run().exits(6).says("cannot reach");
}

#[test]
fn a_parse_that_was_lost_is_sent_again() {
    let scene = Scene::shared();
    let dropping = Proxy::once(&scene.api.address, |request| request.path() == PARSE, Action::Drop);
    render(&scene, &[&write_large_jobspec(&scene)], &[("NOMAD_ADDR", &dropping.address)]).exits(0);
    let silent = with_stuck_parser(&scene, 1);
    render(&scene, &[SERVICE], &[("NOMAD_ADDR", &silent.address)]).exits(0);
    assert_eq!((parses(&dropping), parses(&silent)), (2, 2));
}
