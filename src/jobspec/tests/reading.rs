use serde_json::json;

use super::*;
use crate::jobspec::{MAX_FILE_BYTES, display_name, render};

fn api_job(text: &str) -> serde_json::Value {
    match loaded(text, &plain()).1 {
        Content::Job(job) => job,
        Content::Hcl { .. } => panic!("it was read as HCL"),
    }
}

#[test]
fn encodings_give_the_same_text() {
    let text = job_with("\"é😀\"");
    let marked = format!("\u{feff}{text}");
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for saved in
        [marked.clone().into_bytes(), utf16(&marked, u16::to_le_bytes), utf16(&marked, u16::to_be_bytes)]
    {
        assert_eq!(request(&loaded(saved, &plain())).0, text);
    }
    let utf32: Vec<u8> = marked.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect();
    for saved in [utf16(&text, u16::to_le_bytes), utf16(&text, u16::to_be_bytes), utf32] {
        assert_says(&refused(saved, &plain()), "neither UTF-8 nor UTF-16 with a byte order mark");
    }
}

#[test]
fn a_legacy_encoding_is_taken_only_in_comments() {
    loaded(b"# caf\xe9\njob \"j\" {} /* \xe9 */\n", &plain());
    let problem = refused(b"# caf\xe9\njob \"caf\xe9\" {}\n", &plain());
    assert_says(&problem, "not UTF-8");
    assert_eq!(line(&problem), 2);
}

#[test]
fn a_file_that_is_no_jobspec_is_named_for_what_it_is() {
    for (text, cause) in [
        ("job \"j\" {\n  count = [[ .count ]]\n}\n", "Levant"),
        ("job [[ template \"name\" . ]] {\n}\n", "Nomad Pack"),
        ("{\"Job\": {\"ID\": \"j\", \"Priority\": [[ .priority ]]}}", "Levant"),
        ("job \"j\" {\n  count = {{ count }}\n}\n", "Jinja"),
        ("job \"j\" {\n  count = ${COUNT}\n}\n", "envsubst"),
        ("# deploy\napiVersion: v1\nkind: Pod\n", "YAML"),
        ("image = \"a\"\n", "var-file"),
        ("{\"name\": \"a\"}", "var-file"),
        ("id = \"v\"\nplugin_id = \"p\"\n", "volume"),
        ("variable \"a\" {}\n", "no `job` block"),
        (" \n", "empty"),
        ("<!DOCTYPE html>\n", "HTML"),
        ("\u{7f}ELF\u{2}\u{1}\0\0", "binary"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("job \"j\" {\n<<<<<<< HEAD\n}\n", "merge conflict"),
        ("```hcl\njob \"j\" {}\n```\n", "Markdown"),
        ("# a\rjob \"j\" {}\r", "carriage return"),
        ("job “j” {}\n", "typographic"),
        ("job\u{a0}\"j\" {}\n", "no-break space"),
        ("{\"ID\": \"j\",\n}", "no comma"),
        ("{\"ID\": \"j\" // why\n}", "comments"),
        ("// why\n{\"ID\": \"j\"}", "comments"),
    ] {
        assert_says(&refused(text, &plain()), cause);
    }
}

#[test]
fn a_syntax_error_is_shown_where_it_can_be_fixed() {
    for (text, wanted_line, cause) in [
        (job_with("\"open"), 3, "not closed on its line"),
        (job_with("<<EOT\ntext"), 3, "never closed"),
        (job_with("<<EOT\n\necho ${A:-b}\nEOT"), 5, "write `$${`"),
        (job_with("\"C:\\data\""), 3, "backslash"),
        (job_with("[1,\n2"), 3, "`[` is never closed"),
        (job_with("1\n\"a.b\" = 2"), 4, "cannot be quoted"),
        (job_with("[file(\"a\")\n2]"), 4, "expected a separator"),
        ("\njob \"j\" {\n  group \"g\" {\n}\n".to_owned(), 2, "never closed"),
    ] {
        let problem = refused(&text, &plain());
        assert_says(&problem, cause);
        let source_line = text.lines().nth(wanted_line - 1).unwrap();
        assert_eq!(problem.excerpt, [format!("{wanted_line:>4} | {source_line}")]);
    }
}

#[test]
fn an_excerpt_of_a_long_line_is_short_and_shows_the_error() {
    let problem = refused(job_with(&format!("[{0}@{0}]", "\"é\", ".repeat(1000))), &plain());
    assert!(problem.excerpt[0].contains('@') && problem.excerpt[0].chars().count() < 140);
}

#[test]
fn limits_are_refusals() {
    assert_says(&refused(vec![b' '; MAX_FILE_BYTES as usize + 1], &plain()), "16 MiB");
    assert_says(&refused(job_with(&"1+".repeat(20_000)), &plain()), "chains more than");
    let directives = format!("\"{}${{", "%{if true}".repeat(50));
    for opener in ["[", "(", "{a=", "\"${", "f(", "!", "a?b:", "a[", "<<E\n${", "[for a in b:", &directives] {
        assert_says(&refused(job_with(&opener.repeat(1000)), &plain()), "levels deep");
    }
    assert_says(&refused("a {\n".repeat(100_000), &plain()), "levels deep");
    let json = format!("{{\"ID\": \"j\", \"a\": {}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    assert_says(&refused(json, &plain()), "levels deep");
}

#[test]
fn what_cannot_be_read_is_said() {
    let directory = tempfile::tempdir().unwrap();
    for (name, cause) in [
        (directory.path().to_str().unwrap(), "is a directory"),
        ("absent.nomad", "no such file"),
        ("git::https://example.invalid/a.git", "only paths and http(s)"),
        ("https://user:hunter2@example.invalid/a?token=hunter2", "https://example.invalid/a: it is down"),
    ] {
        let refusal = load(&[(name, &plain())], &BTreeSet::new(), &|_| Err("it is down".into()), &|_| {})
            .err()
            .unwrap();
        assert_says(&refusal.problems[0], cause);
    }
    assert_eq!(display_name("-"), "<stdin>");
}

#[test]
fn api_json_is_told_from_hcl_json() {
    for text in [r#"{"Job": {"ID": "j"}}"#, r#"{"job": {"id": "j"}}"#, "\n{\"iD\": \"j\"}"] {
        assert_eq!(api_job(text), json!({"ID": "j"}));
    }
    let named_like_a_field = loaded("\n {\"job\": {\"name\": {}}}", &plain());
    assert_eq!(request(&named_like_a_field).0, "{\n \"job\": {\"name\": {}}}");
    assert_says(&refused(job_with("1"), &Options { json: true, ..plain() }), "leave out -json");
}

#[test]
fn api_json_keeps_the_keys_of_maps_and_unknown_fields() {
    let text = r#"{"id": "j", "meta": {"id": "a"}, "Prioritty": {"name": 1},
        "taskgroups": [{"tasks": [{"config": {"name": 1}, "resources": {"cpu": 1}}]}]}"#;
    let tasks = json!([{"Config": {"name": 1}, "Resources": {"CPU": 1}}]);
    let job = api_job(text);
    assert_eq!(
        job,
        json!({"ID": "j", "Meta": {"id": "a"}, "Prioritty": {"name": 1}, "TaskGroups": [{"Tasks": tasks}]})
    );
    assert!(render(&job).contains("\"Prioritty\""));
    assert_says(&loaded(text, &plain()).0.warnings()[0], "did you mean `Priority`?");
}

#[test]
fn api_json_that_nomad_would_refuse_or_blend_is_refused() {
    for (text, cause) in [
        (r#"{"Job": {"Name": "j"}}"#, "no \"ID\""),
        (r#"{"ID": "j", "TaskGroups": [{"Count": "2"}]}"#, "whole number"),
        (r#"{"ID": "j", "Datacenters": "dc1"}"#, "a list in Datacenters"),
        (r#"{"ID": "j", "Meta": {"a": "1"}, "meta": {"b": "2"}}"#, "Meta is given twice"),
    ] {
        assert_says(&refused(text, &plain()), cause);
    }
}

#[test]
fn a_sure_slip_is_refused_and_a_likely_one_is_warned_of() {
    let text = |expression: &str| {
        job_with(expression) + "variables {\n  image = 1\n  meta = 1\n}\nlocals {\n  tag = 1\n}\n"
    };
    let warnings = |expression: &str| loaded(text(expression), &plain()).0.warnings().to_vec();
    for (expression, advice) in [
        ("\"${vars.image}\"", "`var.image`"),
        ("\"a:${locals.tag}\"", "`local.tag`"),
        ("<<E\n${vars.image}\nE", "`var.image`"),
    ] {
        assert_says(&refused(text(expression), &plain()), advice);
    }
    for (expression, advice) in [
        ("\"${image}\"", "`var.image`"),
        ("\"[[ .image ]]\"", "levant render"),
        ("<<E\n[[ .image ]]\nE", "levant render"),
    ] {
        assert_says(&warnings(expression)[0], advice);
    }
    for expression in [
        "\"${var.image} ${meta.rack} ${NOMAD_PORT_x} $${vars.image}\"",
        "[for image in [] : image]",
        "[for vars in [] : vars.a]",
        "{ image = 1 }",
        "\"[[ -f .env ]] && [[ ./a -nt b ]] [[inputs.cpu]]\"",
    ] {
        assert!(warnings(expression).is_empty(), "{expression}");
    }
}
