//! Seeded random tests, in which `hcl-rs` reads what is sent as it stands.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::TestRunner;

use super::*;
use crate::testing::seeded;

const FRAGMENTS: [&str; 40] = [
    "\"",
    "\\",
    "\\\"",
    "\n",
    "\r\n",
    " ",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    ",",
    "=",
    "$",
    "%",
    "${",
    "%{",
    "$${",
    "~",
    "#",
    "//",
    "/*",
    "*/",
    "<<E\n",
    "\nE\n",
    "1",
    "true",
    "é",
    "\u{2028}",
    "\0",
    "[]",
    "\"a\"",
    "\nother = 1\n",
    ")\nother = (1",
    "\"\nother = \"",
    "file(",
    "try(",
    ".",
    "for ",
];

fn noise() -> impl Strategy<Value = String> {
    prop::collection::vec(select(&FRAGMENTS), 0..6).prop_map(|fragments| fragments.concat())
}

/// `test` says whether a case got as far as its main check. Returns how many did.
fn count_checked<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value) -> bool) -> usize {
    let checked = Cell::new(0);
    let count = |case| {
        checked.set(checked.get() + usize::from(test(case)));
        Ok(())
    };
    TestRunner::new(seeded(cases)).run(&strategy, count).unwrap();
    checked.get()
}

/// What `--var it=VALUE` sets `it` to, if it sets anything.
fn set_by_var(default: &str, value: &str) -> Option<hcl::Expression> {
    let text = format!("variables {{\n  it = {default}\n  other = 0\n}}\njob \"j\" {{}}\n");
    let options = Options { vars: vec![format!("it={value}")], ..plain() };
    let jobspec = try_load(text.as_bytes(), &options).0.ok()?;
    // A var-file that cannot be read sets nothing.
    let sent = hcl::parse(request(&jobspec).1).ok()?;
    let [hcl::Structure::Attribute(only)] = sent.0.as_slice() else { panic!("{value:?} set {sent:?}") };
    assert_eq!(only.key(), "it");
    Some(only.expr.clone())
}

#[test]
fn no_var_value_sets_a_second_variable() {
    let wrappers = select(&[("", ""), ("[\"", "\"]"), ("[]", ""), ("1 /*", "*/")]);
    let expressions = count_checked(4500, (wrappers, noise()), |((open, close), noise)| {
        let value = format!("{open}{noise}{close}");
        assert_eq!(set_by_var("\"\"", &value), Some(hcl::Expression::String(value.clone())));
        set_by_var("null", &value).is_some()
    });
    assert!(expressions > 1000, "only {expressions} expressions were tried");
}

/// Every line break in it is followed by a marker, for which `@` stands.
fn expression() -> impl Strategy<Value = String> {
    let gap = || select(&["", "", " ", "\n/*@*/", "\r\n/*@*/", " # file(\n/*@*/", "/* ) \n@ */"]);
    let layers = prop::collection::vec((0..8, gap(), gap()), 0..4);
    (select(&["\"a/é\"", "var.path", "local.path"]), layers).prop_map(|(innermost, layers)| {
        let mut inner = innermost.to_owned();
        for (depth, (form, before, after)) in layers.into_iter().enumerate() {
            inner = match form {
                0 => format!("basename({before}{inner}{after})"),
                1 => format!("dirname({before}{inner},{after})"),
                2 => format!("try({before}file({inner}),{after}\"none\")"),
                3 => format!("\"<${{{before}{inner}{after}}}>\""),
                4 => {
                    format!("(fileexists({before}\"absent-${{{inner}}}\") ? file(\"absent\"{after}) : \"\")")
                }
                5 => format!("join(\"\", fileset(\"absent\",{before}{inner}{after}))"),
                6 => format!("chomp(<<-E{depth}\n  @ file( ${{{inner}}}\n  E{depth}\n/*@*/)"),
                _ => format!("[for item in [{before}{inner}] : abspath({after}item)][0]"),
            };
        }
        inner
    })
}

fn calls_the_filesystem(text: &str) -> bool {
    let tree = format!(
        "{:?}",
        hcl::edit::parser::parse_body(text).unwrap_or_else(|error| panic!("{error}\n{text}"))
    );
    let functions = ["basename", "dirname", "abspath", "fileset", "fileexists", "file"];
    functions.iter().any(|name| tree.contains(&format!("Ident({name})")))
}

/// The lines that hold their own number's marker.
fn lines_in_place(text: &str) -> Vec<usize> {
    let numbered = text.split('\n').zip(1..);
    numbered.filter(|(line, n)| line.contains(&format!("line {n};"))).map(|(_, n)| n).collect()
}

#[test]
fn the_rewrite_keeps_every_line_in_place() {
    let rewritten = count_checked(1000, prop::collection::vec(expression(), 3), |expressions| {
        let mut text =
            String::from("variables {\n  path = \"a\"\n}\nlocals {\n  path = \"b\"\n}\njob \"j\" {\n");
        for (index, expression) in expressions.iter().enumerate() {
            text += &format!("  /*@*/ a{index} = {expression}\n");
        }
        text += "/*@*/ }\n";
        let numbered =
            text.split('\n').zip(1..).map(|(line, number)| line.replace('@', &format!("line {number};")));
        let text = numbered.collect::<Vec<_>>().join("\n");
        let jobspec = match try_load(text.as_bytes(), &plain()).0 {
            Ok(jobspec) => jobspec,
            Err(problems) => {
                assert_says(&problems[0], "inside try() or can()");
                return false;
            }
        };
        let sent = request(&jobspec).0;
        assert_eq!(lines_in_place(sent), lines_in_place(&text), "{sent}");
        assert!(!calls_the_filesystem(sent), "{sent}");
        calls_the_filesystem(&text)
    });
    assert!(rewritten > 500, "only {rewritten} jobspecs were rewritten");
}

const SAMPLES: [&str; 4] = [
    include_str!("../../../tests/fixtures/jobspecs/valid/syntax.nomad.hcl"),
    include_str!("../../../tests/fixtures/jobspecs/valid/paths.nomad.hcl"),
    include_str!("../../../tests/fixtures/jobspecs/valid/json-syntax.nomad.json"),
    include_str!("../../../tests/fixtures/jobspecs/api.json"),
];

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_damaged_file_is_read_or_refused_at_one_of_its_lines(
        sample in select(&SAMPLES),
        start: Index,
        length in 0..4usize,
        noise in noise(),
    ) {
        let mut bytes = sample.as_bytes().to_vec();
        let start = start.index(bytes.len());
        bytes.splice(start..bytes.len().min(start + length), noise.bytes());
        let lines = bytes.split(|byte| *byte == b'\n').count();
        for problem in try_load(&bytes, &plain()).0.err().unwrap_or_default() {
            prop_assert!(!problem.message.contains('\n'), "{problem:?}");
            prop_assert!((1..=lines).contains(&line(&problem)), "{problem:?}");
        }
    }
}
