use serde_json::{Value, json};

use super::{describe_changes, describe_diff};
use crate::secrets;
use crate::secrets::guess::{is_secret_name, mask_inside};

fn field(name: &str, old: &str, new: &str) -> Value {
    let change = match (old, new) {
        _ if old == new => "None",
        ("", _) => "Added",
        (_, "") => "Deleted",
        _ => "Edited",
    };
    json!({"Type": change, "Name": name, "Old": old, "New": new})
}

/// The lines for an edited task, without their indentation.
fn task_diff(fields: &[Value], objects: &[Value]) -> Vec<String> {
    let task = json!({"Type": "Edited", "Name": "app", "Fields": fields, "Objects": objects});
    let job = json!({"Type": "Edited", "TaskGroups": [{"Type": "Edited", "Name": "web", "Tasks": [task]}]});
    let lines = describe_diff("api", &serde_json::from_value(job).unwrap(), &Value::Null, &|_| true);
    lines[3..].iter().map(|line| line.as_str().split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn digests_are_short_unless_that_would_hide_the_change() {
    let image = |start: &str, end: &str| format!("app@sha256:{}{}", start.repeat(12), end.repeat(52));
    let shown = |new: &str| task_diff(&[field("image", &image("a", "a"), new)], &[]).join("\n");
    assert_eq!(shown(&image("b", "b")), r#"~ image: "app@sha256:aaaaaaaaaaaa" => "app@sha256:bbbbbbbbbbbb""#);
    assert_eq!(
        shown(&image("a", "b")),
        format!("~ image: {:?}\n~ => {:?}", image("a", "a"), image("a", "b"))
    );
}

#[test]
fn secret_looking_text_is_masked() {
    for (text, masked) in [
        ("postgres://app:s3cr3t@db/app", "postgres://app:***@db/app"),
        ("http://a http://u:s3cr3t@b amqp://v:s3/cr3t@c", "http://a http://u:***@b amqp://v:***@c"),
        ("DB_PASSWORD=s3cr3t", "DB_PASSWORD=***"),
        ("DB_PASSWORD=123456", "DB_PASSWORD=***"),
        ("API_TOKENS=12,ab34", "API_TOKENS=***"),
        ("API_TOKENS=1234567890123456", "API_TOKENS=***"),
        ("  \"api_key\": \"s3cr3t\",", "  \"api_key\":***"),
        ("--token=s3cr3t", "--token=***"),
        ("MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7", "***"),
        ("{\"max_tokens\": 5000, \"token\": \"s3cr3t\"}", "{\"max_tokens\": 5000, \"token\":***"),
    ] {
        assert_eq!(mask_inside(text), masked);
    }
    for text in ["image: registry.example.com/app:1.2", "keyboard=us", "\"max_tokens\": 5000,", "author: Ada"]
    {
        assert_eq!(mask_inside(text), text);
    }
}

#[test]
fn names_are_judged_by_their_words() {
    let secret =
        "PGPASSWORD AUTHORIZATION API_TOKENS accessKey MASTERKEY PassWord OAUTH AUTHOR_TOKEN AUTHORITY db.pw";
    for name in secret.split(' ') {
        assert!(is_secret_name(&format!("Env[{name}]")), "{name}");
    }
    for name in ["AUTHOR", "GIT_AUTHOR_NAME", "commitAuthor", "KEYBOARD", "MONKEY", "BYPASS"] {
        assert!(!is_secret_name(&format!("Env[{name}]")), "{name}");
    }
}

#[test]
fn durations_are_exact() {
    for (nanoseconds, text) in [
        ("1900000000", "1.9s"),
        ("250000000", "250ms"),
        ("3661500000000", "1h1m1.5s"),
        ("90000000000000", "25h"),
        ("0", "0s"),
    ] {
        let lines = task_diff(&[field("KillTimeout", "1000000000", nanoseconds)], &[]);
        assert_eq!(lines, [format!("~ KillTimeout: 1s => {text}")]);
    }
}

#[test]
fn a_template_that_nomad_replaces_whole_shows_only_what_differs() {
    let old = [
        field("DestPath", "local/a", ""),
        field("EmbeddedTmpl", "kept\none\n", ""),
        field("Perms", "0644", ""),
    ];
    let new = [
        field("DestPath", "", "local/b"),
        field("EmbeddedTmpl", "", "kept\ntwo\n"),
        field("Perms", "", "0644"),
    ];
    let objects = [
        json!({"Type": "Added", "Name": "Template", "Fields": new}),
        json!({"Type": "Deleted", "Name": "Template", "Fields": old}),
    ];
    assert_eq!(
        task_diff(&[], &objects),
        [
            "~ Template \"local/b\"",
            "~ DestPath: \"local/a\" => \"local/b\"",
            "~ EmbeddedTmpl:",
            "- 2 | one",
            "+ 2 | two"
        ]
    );
}

#[test]
fn the_value_that_a_secret_replaces_is_masked_wherever_it_was() {
    secrets::register("Jw4-rotated");
    let shifted = [field("args[0]", "Jw4-former", "-v"), field("args[1]", "-v", "Jw4-rotated")];
    assert_eq!(task_diff(&shifted, &[]), ["~ args[0]: *** => \"-v\"", "~ args[1]: *** => ***"]);
    let renamed = [field("Env[DB]", "Jw4-former", ""), field("Env[DB_PASSWORD]", "", "undeclared")];
    assert_eq!(task_diff(&renamed, &[]), ["- Env[DB]: ***", "+ Env[DB_PASSWORD]: ***"]);
    let in_place = [field("Env[DB]", "Jw4-former", "Jw4-rotated"), field("Env[RELEASE]", "1", "2")];
    assert_eq!(task_diff(&in_place, &[]), ["~ Env[DB]: *** => ***", "~ Env[RELEASE]: \"1\" => \"2\""]);
}

#[test]
fn an_argument_after_a_secret_flag_is_masked_past_the_tenth_too() {
    let fields = [field("args[10]", "one", "two"), field("args[9]", "--password", "--password")];
    assert_eq!(task_diff(&fields, &[]), ["~ args[10]: *** => ***"]);
}

#[test]
fn a_deploy_gives_the_values_of_images_and_counts_only() {
    let config = [
        field("args[0]", "a", "b"),
        field("args[1]", "", "c"),
        field("command", "x", "x"),
        field("image", "app:1", "app:2"),
    ];
    let objects = json!([
        {"Type": "Edited", "Name": "Config", "Fields": config},
        {"Type": "Edited", "Name": "Resources", "Fields": [field("CPU", "100", "200")]},
    ]);
    let task = json!({"Type": "Edited", "Name": "app", "Fields": [field("Env[MODE]", "a", "b")], "Objects": objects});
    let groups = json!([
        {"Type": "Edited", "Name": "web", "Fields": [field("Count", "2", "3")], "Tasks": [task]},
        {"Type": "None", "Name": "cache"},
        {"Type": "Added", "Name": "worker", "Fields": [field("Count", "", "1"), field("Meta[a]", "", "b")]},
    ]);
    let diff = serde_json::from_value(json!({"Type": "Edited", "TaskGroups": groups})).unwrap();
    let lines: Vec<String> = describe_changes(&diff).iter().map(ToString::to_string).collect();
    assert_eq!(
        lines,
        [
            "web: count 2 → 3",
            "web/app: image app:1 → app:2, Env[MODE], args, Resources",
            "worker: added, count 1"
        ]
    );
}

#[test]
fn an_images_registry_and_path_show_only_if_they_change() {
    for (new, shown) in [("a.io/x/app:2", "app:1 → app:2"), ("b.io/x/app:1", "a.io/x/app:1 → b.io/x/app:1")]
    {
        let config =
            json!({"Type": "Edited", "Name": "Config", "Fields": [field("image", "a.io/x/app:1", new)]});
        let diff = serde_json::from_value(json!({"Type": "Edited", "Objects": [config]})).unwrap();
        assert_eq!(describe_changes(&diff)[0].as_str(), format!("job: image {shown}"));
    }
}

#[test]
fn a_new_job_reads_the_same_in_whatever_order_its_keys_come() {
    let describe = |task: Value| {
        let job = json!({"TaskGroups": [{"Name": "web", "Tasks": [task]}]});
        describe_diff("api", &serde_json::from_value(json!({"Type": "Added"})).unwrap(), &job, &|_| true)
    };
    let one = describe(json!({
        "Config": {"args": ["b", "a"], "command": "sh"}, "Driver": "exec", "Env": {"A": "1", "B": "2"},
        "Leader": true, "User": "app",
    }));
    let other = describe(json!({
        "User": "app", "Leader": true,
        "Env": {"B": "2", "A": "1"}, "Driver": "exec", "Config": {"command": "sh", "args": ["b", "a"]},
    }));
    assert_eq!(one, other);
    assert!(one.iter().any(|line| line.as_str().ends_with("args[0]: \"b\"")), "{one:?}");
}
