use serde_json::json;

use super::*;

const JOB: &str = r#"variable "a" { default = "default" }
variable "list" {
  type    = list(string)
  default = ["s3cr\u0065t"]
}
job "j" {
  namespace = local.namespace
}
locals {
  namespace = "team-${var.a}"
}
"#;

fn with_vars(vars: &[&str]) -> Options {
    Options { vars: strings(vars), ..plain() }
}

#[test]
fn the_strongest_value_wins() {
    let directory = tempfile::tempdir().unwrap();
    let namespace = |options: &Options| loaded(JOB, options).0.namespace().unwrap().to_owned();
    let mut options = plain();
    assert_eq!(namespace(&options), "team-default");
    options.env = vec![("a".into(), "env".into()), ("undeclared".into(), "ignored".into())];
    assert_eq!(namespace(&options), "team-env");
    options.var_files.push(write(directory.path(), "1", "a = \"first\""));
    assert_eq!(namespace(&options), "team-first");
    options.var_files.push(write(directory.path(), "2", "\n{\"a\": \"second\"}"));
    assert_eq!(namespace(&options), "team-second");
    options.vars = strings(&["a=early", "a=x=y"]);
    assert_eq!(namespace(&options), "team-x=y");
}

#[test]
fn an_unset_variable_is_refused_at_its_declaration() {
    let problem = refused(format!("{JOB}variable \"unused\" {{}}\n"), &plain());
    assert_says(&problem, "--var unused=");
    assert_eq!(line(&problem), 12);
}

#[test]
fn an_undeclared_variable_is_refused_unless_lenient() {
    assert_says(&refused(JOB, &with_vars(&["lst=[]"])), "did you mean `list`?");
    assert_says(&refused(JOB, &with_vars(&["a"])), "no `=`");
    assert_says(
        &refused(JOB, &Options { sensitive: strings(&["b"]), lenient: true, ..plain() }),
        "--sensitive-var",
    );
    assert_eq!(request(&loaded(JOB, &Options { lenient: true, ..with_vars(&["b=1"]) })).1, "");
}

#[test]
fn a_variable_goes_only_to_the_jobspecs_that_declare_it() {
    let directory = tempfile::tempdir().unwrap();
    let names = [write(directory.path(), "one é", job_with("1")), write(directory.path(), "two", JOB)];
    let load_with = |var| {
        let options = with_vars(&[var]);
        load(&[(&names[0], &options), (&names[1], &options)], &BTreeSet::new(), &|_| unreachable!(), &|_| {})
    };
    let both = load_with("a=1").unwrap();
    assert_eq!(request(&both[0]).1, "");
    assert!(request(&both[1]).1.ends_with("a = \"1\"\n"));
    assert_eq!(load_with("list=[").err().unwrap().jobspec, 1);
}

#[test]
fn a_bad_var_file_is_refused_at_its_own_line() {
    let directory = tempfile::tempdir().unwrap();
    for (content, cause) in [
        ("a = 1\na = 2\n", "set twice"),
        ("a = 1\nnope = 2\n", "no jobspec declares"),
        ("\nvariable \"a\" {}\n", "declaring them"),
        ("\njob \"j\" {}\n", "this is a jobspec"),
        ("# values\na: 1\n", "YAML"),
        ("\na = [[ .a ]]\n", "Levant"),
        ("{\"a\": {\"k\": 1,\n\"k\": 2}}", "given twice"),
    ] {
        let path = write(directory.path(), "vars", content);
        let problem = refused(JOB, &Options { var_files: vec![path.clone()], ..plain() });
        assert_says(&problem, cause);
        assert_eq!(problem.at, Some(crate::jobspec::Location { file: path, line: 2 }));
    }
}

#[test]
fn every_form_of_a_sensitive_value_is_reported() {
    let directory = tempfile::tempdir().unwrap();
    let options = Options {
        vars: strings(&["list=[\"flag<1>\"]", "a=public"]),
        var_files: vec![write(directory.path(), "vars", r#"{"list": ["in\tfile", {"key": 4711}]}"#)],
        env: vec![("list".into(), "[<<-EOT\n  from-env\nEOT\n]".into())],
        sensitive: strings(&["list"]),
        ..plain()
    };
    let (_, secrets) = try_load(JOB.as_bytes(), &options);
    for form in
        ["flag<1>", "in\tfile", r"in\tfile", "4711", "from-env\n", "  from-env", "s3cret", r"s3cr\u0065t"]
    {
        assert!(secrets.iter().any(|secret| secret == form), "{form} is not in {secrets:?}");
    }
    assert!(!secrets.iter().any(|secret| secret == "public" || secret == "key" || secret.starts_with("<<")));
}

#[test]
fn a_short_number_or_a_keyword_is_not_reported() {
    let secrets = |default: &str, vars: &[&str]| {
        let text = format!("variables {{\n  a = {default}\n}}\njob \"j\" {{}}\n");
        try_load(text.as_bytes(), &Options { sensitive: strings(&["a"]), ..with_vars(vars) }).1
    };
    for value in ["0", "-1", "1.5", "999", "false", "true", "null", "\"true\""] {
        assert_eq!(secrets(value, &[]), [""; 0], "{value}");
    }
    assert_eq!(secrets("0", &["a=false", "a=12", "a=1234", "a=abc"]), ["1234", "abc"]);
}

#[test]
fn no_excerpt_shows_a_part_of_a_sensitive_value() {
    let directory = tempfile::tempdir().unwrap();
    let long = "hunter2".repeat(50);
    for content in
        [format!("a = \"{long}\"\na = \"{long}\"\n"), format!("a = \"{long}\n"), format!("aa = \"{long}\"")]
    {
        let var_files = vec![write(directory.path(), "vars", content)];
        let problem = refused(JOB, &Options { var_files, sensitive: strings(&["a"]), ..plain() });
        assert!(!format!("{problem:?}").contains("hunter"), "{problem:?}");
    }
    let run_together = "variable \"a\" { type = string default = \"hunter2\" }\njob \"j\" {}\n";
    assert!(refused(run_together, &Options { sensitive: strings(&["a"]), ..plain() }).excerpt.is_empty());
}

#[test]
fn a_source_is_stored_only_with_all_its_values_and_never_with_a_sensitive_one() {
    let options = with_vars(&["a=1", "list=[]"]);
    let submission = |flags, variables| {
        Some(json!({"Source": JOB, "Format": "hcl2", "VariableFlags": flags, "Variables": variables}))
    };
    assert_eq!(loaded(JOB, &options).0.submission(false), None);
    assert_eq!(loaded(JOB, &plain()).0.submission(false), submission(json!({}), ""));
    assert_eq!(loaded(JOB, &options).0.submission(true), submission(json!({"a": "1"}), "list = (\n[]\n)\n"));
    let options = Options { sensitive: strings(&["a", "list"]), ..options };
    assert_eq!(loaded(JOB, &options).0.submission(true), None);
}

#[test]
fn a_server_error_is_moved_to_the_file_that_it_is_about() {
    let directory = tempfile::tempdir().unwrap();
    let path = write(directory.path(), "vars", "\n\nlist = {\n  a = 1\n}\n");
    let jobspec = loaded(JOB, &Options { var_files: vec![path.clone()], ..with_vars(&["a=1"]) });
    let sent_at = |start| request(&jobspec).1.lines().position(|line| line.starts_with(start)).unwrap() + 1;
    let problems = jobspec.0.explain(&format!(
        "Failed to parse job: input.hcl:7,3-12: Duplicate; It was at input.hcl:2,1-4,2.\n\nMore.\n\
         input.hcl:7,3-12: Unsuitable value type; Unsuitable value: value must be known\n\
         input.hcl:{},5-8: Bad flag\ninput.hcl:{},3-4: Bad entry",
        sent_at("a ="),
        sent_at("  a ="),
    ));
    let summary: Vec<_> =
        problems.iter().map(|p| (&*p.at.as_ref().unwrap().file, line(p), &*p.message)).collect();
    let duplicate = format!("Duplicate; It was at {URL}:2. More.");
    assert_eq!(
        summary,
        [(URL, 7, &*duplicate), (URL, 1, "--var a: Bad flag"), (&path, 3, "variable \"list\": Bad entry")]
    );
    assert_eq!(jobspec.0.explain("").len(), 1);
}
