//! Seeded random tests, in which `hcl-rs` reads what is sent as it stands.

use fastrand::Rng;

use super::*;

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

fn pick<'a>(rng: &mut Rng, options: &[&'a str]) -> &'a str {
    options[rng.usize(..options.len())]
}

fn noise(rng: &mut Rng) -> String {
    (0..rng.usize(..6)).map(|_| pick(rng, &FRAGMENTS)).collect()
}

#[test]
fn no_var_value_sets_a_second_variable() {
    let mut rng = Rng::with_seed(1);
    let mut expressions_accepted = 0;
    for round in 0..6000 {
        let is_text = round % 4 == 0;
        let (open, close) = [("", ""), ("[\"", "\"]"), ("[]", ""), ("1 /*", "*/")][rng.usize(..4)];
        let value = format!("{open}{}{close}", noise(&mut rng));
        let default = if is_text { "\"\"" } else { "null" };
        let text = format!("variables {{\n  it = {default}\n  other = 0\n}}\njob \"j\" {{}}\n");
        let Ok(jobspec) =
            try_load(text.as_bytes(), &Options { vars: vec![format!("it={value}")], ..plain() }).0
        else {
            assert!(!is_text, "{value:?} was refused as a string");
            continue;
        };
        // A var-file that cannot be read sets nothing.
        let Ok(sent) = hcl::parse(request(&jobspec).1) else {
            assert!(!is_text, "{value:?} was quoted wrongly");
            continue;
        };
        let [hcl::Structure::Attribute(only)] = sent.0.as_slice() else { panic!("{value:?} set {sent:?}") };
        assert_eq!(only.key(), "it");
        if is_text {
            assert_eq!(only.expr, hcl::Expression::String(value));
        } else {
            expressions_accepted += 1;
        }
    }
    assert!(expressions_accepted > 1000, "only {expressions_accepted} expressions were tried");
}

/// Every line break in it is followed by a marker, for which `@` stands.
fn expression(rng: &mut Rng, depth: usize) -> String {
    if depth == 0 {
        return pick(rng, &["\"a/é\"", "var.path", "local.path"]).to_owned();
    }
    let inner = expression(rng, depth - 1);
    let mut gap = || pick(rng, &["", "", " ", "\n/*@*/", "\r\n/*@*/", " # file(\n/*@*/", "/* ) \n@ */"]);
    let (before, after) = (gap(), gap());
    match rng.usize(..8) {
        0 => format!("basename({before}{inner}{after})"),
        1 => format!("dirname({before}{inner},{after})"),
        2 => format!("try({before}file({inner}),{after}\"none\")"),
        3 => format!("\"<${{{before}{inner}{after}}}>\""),
        4 => format!("(fileexists({before}\"absent-${{{inner}}}\") ? file(\"absent\"{after}) : \"none\")"),
        5 => format!("join(\"\", fileset(\"absent\",{before}{inner}{after}))"),
        6 => format!("chomp(<<-E{depth}\n  @ file( ${{{inner}}}\n  E{depth}\n/*@*/)"),
        _ => format!("[for item in [{before}{inner}] : abspath({after}item)][0]"),
    }
}

fn calls_the_filesystem(text: &str) -> bool {
    let tree = format!(
        "{:?}",
        hcl::edit::parser::parse_body(text).unwrap_or_else(|error| panic!("{error}\n{text}"))
    );
    let functions = ["basename", "dirname", "abspath", "fileset", "fileexists", "file"];
    functions.iter().any(|name| tree.contains(&format!("Ident({name})")))
}

#[test]
fn the_rewrite_keeps_every_line_in_place() {
    let mut rng = Rng::with_seed(2);
    let mut rewritten = 0;
    for _ in 0..1000 {
        let mut text =
            String::from("variables {\n  path = \"a\"\n}\nlocals {\n  path = \"b\"\n}\njob \"j\" {\n");
        for index in 0..3 {
            let depth = rng.usize(..4);
            text += &format!("  /*@*/ a{index} = {}\n", expression(&mut rng, depth));
        }
        text += "/*@*/ }\n";
        let numbered =
            text.split('\n').zip(1..).map(|(line, number)| line.replace('@', &format!("line {number};")));
        let text = numbered.collect::<Vec<_>>().join("\n");
        let jobspec = match try_load(text.as_bytes(), &plain()).0 {
            Ok(jobspec) => jobspec,
            Err(problems) => {
                assert_says(&problems[0], "inside try() or can()");
                continue;
            }
        };
        let sent = request(&jobspec).0;
        let markers = |text: &str| -> Vec<_> {
            text.split('\n')
                .zip(1..)
                .filter(|(line, n)| line.contains(&format!("line {n};")))
                .map(|(_, n)| n)
                .collect()
        };
        assert_eq!(markers(sent), markers(&text), "{sent}");
        assert!(!calls_the_filesystem(sent), "{sent}");
        rewritten += usize::from(calls_the_filesystem(&text));
    }
    assert!(rewritten > 500, "only {rewritten} jobspecs were rewritten");
}

#[test]
fn a_damaged_file_is_read_or_refused_at_one_of_its_lines() {
    let samples = [
        include_str!("../../../tests/fixtures/jobspecs/valid/syntax.nomad.hcl"),
        include_str!("../../../tests/fixtures/jobspecs/valid/paths.nomad.hcl"),
        include_str!("../../../tests/fixtures/jobspecs/valid/json-syntax.nomad.json"),
        include_str!("../../../tests/fixtures/jobspecs/api.json"),
    ];
    let mut rng = Rng::with_seed(3);
    for _ in 0..2000 {
        let mut bytes = pick(&mut rng, &samples).as_bytes().to_vec();
        let start = rng.usize(..bytes.len());
        let end = bytes.len().min(start + rng.usize(..4));
        bytes.splice(start..end, noise(&mut rng).bytes());
        let lines = bytes.split(|byte| *byte == b'\n').count();
        for problem in try_load(&bytes, &plain()).0.err().unwrap_or_default() {
            assert!(!problem.message.contains('\n') && (1..=lines).contains(&line(&problem)), "{problem:?}");
        }
    }
}
