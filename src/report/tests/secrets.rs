//! A declared secret of any characters, anywhere in any input, shows in no output.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::report::run::{Run, TimelineEntry};
use crate::report::*;
use crate::result::{
    Code, Ending, Fact, Finding, JobVersion, Outcome, Record, RunResult, Status, Step, VersionOrigin,
};
use crate::testing::seeded;
use crate::text::{Line, LineStream};
use crate::{diff, http, secrets, words};

/// Stands at both ends of each line of a secret. No format escapes it, so a leak shows as a piece of it.
const MARK: &str = "Qz7kW";
const AWKWARD: &[&str] = &[
    "\t", " ", "\"", "'", "\\", "\\n", "%", "%41", "/", "<", "&", "`", "*", "* ", "::", "##[", "]]>", "\0",
    "\x07", "\x1b", "\x1b[", "\x1b[1m", "\x7f", "é", "\u{a0}", "\u{85}", "\u{2028}", "\u{fffd}", "😀", "://",
    "@", "=",
];

fn awkward(lengths: std::ops::Range<usize>) -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        1 => any::<char>().prop_map(String::from),
        3 => prop::sample::select(AWKWARD).prop_map(String::from),
    ];
    prop::collection::vec(piece, lengths).prop_map(|pieces| pieces.concat().replace(['\r', '\n'], "-"))
}

/// The list of secrets only grows, so each is numbered: an earlier one must not do a later one's work.
fn secret() -> impl Strategy<Value = String> {
    static NUMBER: AtomicUsize = AtomicUsize::new(0);
    let line = (awkward(0..3), awkward(1..5), awkward(0..3)).prop_map(|(start, middle, end)| {
        format!("{start}{MARK}{}{middle}{MARK}{end}", NUMBER.fetch_add(1, Ordering::Relaxed))
    });
    prop::collection::vec(line, 1..3).prop_map(|lines| lines.join("\n"))
}

fn escape_each(text: &str, escape: impl Fn(char) -> String) -> String {
    let one = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        ' '..='~' => c.to_string(),
        _ => escape(c),
    };
    text.chars().map(one).collect()
}

fn spellings(secret: &str) -> [String; 9] {
    let json = Value::from(secret).to_string();
    let bytes = |c: char| c.to_string().bytes().map(|byte| format!("\\x{byte:02x}")).collect();
    let utf16 = |c: char| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect();
    let go = |c: char| match u32::from(c) {
        7 => "\\a".into(),
        code @ ..0x80 => format!("\\x{code:02x}"),
        code @ ..0x10000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    };
    [
        secret.to_owned(),
        json.replace('<', "\\u003c").replace('&', "\\u0026"),
        Value::from(json.as_str()).to_string(),
        json,
        escape_each(secret, bytes),
        escape_each(secret, utf16),
        escape_each(secret, go),
        format!("{secret:?}"),
        http::escape(secret),
    ]
}

/// The text as a log: in two pieces, and with its start or its end cut off.
fn as_logs(text: &str, cut: usize) -> Vec<Line> {
    let (start, end) = text.as_bytes().split_at(cut);
    let mut lines = [Line::split(start), Line::split_tail(end)].concat();
    let mut stream = LineStream::default();
    stream.push(start, |line| lines.push(line));
    stream.push(end, |line| lines.push(line));
    stream.finish(|line| lines.push(line));
    lines
}

fn as_diff(text: &str) -> Vec<Line> {
    let fields = json!([
        {"Type": "Added", "Name": "Env[A]", "New": text},
        {"Type": "Deleted", "Name": "Other", "Old": text},
        {"Type": "Added", "Name": "EmbeddedTmpl", "New": format!("{text}\n")},
    ]);
    diff::describe_diff(
        text,
        &serde_json::from_value(json!({"Type": "Edited", "Fields": fields})).unwrap(),
        &Value::Null,
        &|_| true,
    )
}

fn as_changes(text: &str) -> Vec<Line> {
    let config = json!({"Type": "Edited", "Name": "Config", "Fields": [{"Type": "Edited", "Name": "image", "Old": text, "New": text}]});
    diff::describe_changes(&serde_json::from_value(json!({"Type": "Edited", "Objects": [config]})).unwrap())
}

/// The result file, but for the IDs, which are data.
fn without_ids(result: &RunResult) -> String {
    let mut file: Value = serde_json::from_str(&crate::result::to_json(result, &Default::default())).unwrap();
    for job in file["jobs"].as_array_mut().unwrap() {
        for id in ["id", "namespace", "region", "deployment_id"] {
            job[id].take();
        }
    }
    file.to_string()
}

fn every_output(text: &str, lines: Vec<Line>) -> String {
    let text = || text.to_owned();
    let mut record = Record::of_jobspec(&text());
    for fact in [
        Fact::Started,
        Fact::Judging(
            JobVersion { id: text(), namespace: text(), kind: text(), version: 1, modify_index: 1 },
            VersionOrigin::Registered,
        ),
        Fact::Observed(words::one_line(&text())),
        Fact::Forecast(as_diff(&text())),
        Fact::InRegion(Some(text())),
        Fact::Replaced { previous_version: 0, changes: as_changes(&text()) },
        Fact::DeploymentSeen(text()),
        Fact::Checked(Step::Verify.is(Status::Passed(http::describe_reply(500, &text())))),
        Fact::VerifyPrinted(None, lines.clone()),
        Fact::Checked(Step::Health.of(&text(), Status::Pending(text()))),
        Fact::Diagnosed(vec![Finding::error(Code::TaskExited, text()).hint(text()).quoting("stderr", lines)]),
        Fact::Ended(Ending::new(Outcome::Failed, text())),
    ] {
        record.apply(fact);
    }
    let result = RunResult::new("deploy", vec![record.clone(), record]);
    let timeline = vec![TimelineEntry { after: Duration::ZERO, title: text().into(), text: text().into() }];
    let run = Run::new(&result, timeline, Some("http://nomad.test".into()));
    [
        console::Console::new(&Options::default()).ending(&run),
        markdown::render(&run),
        github::annotations(&run),
        github::outputs(&run),
        dotenv::render(&run),
        String::from_utf8(junit::render(&run).unwrap()).unwrap(),
        without_ids(&result),
    ]
    .concat()
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_declared_secret_never_shows(
        secret in secret(),
        spelling in 0..9usize,
        // These put the secret across the cut of an error's body, and of a line.
        padding in prop_oneof![4 => 0..3usize, 2 => 280..300usize, 1 => 1980..2000usize],
        (before, after) in (awkward(0..3), awkward(0..3)),
        cut in any::<prop::sample::Index>(),
    ) {
        secrets::register(&secret);
        let text = format!("{}{before}{}{after}", ".".repeat(padding), spellings(&secret)[spelling]);
        let logs = as_logs(&text, padding + cut.index(text.len() - padding));
        let output = every_output(&text, logs);
        let leak = output.lines().find(|line| line.contains(&MARK[..4]) || line.contains(&MARK[2..]));
        prop_assert_eq!(leak, None);
    }
}
