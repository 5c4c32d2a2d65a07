//! Where hcl-edit, left to itself, would misread a jobspec, refuse it or never finish.

use super::*;
use crate::jobspec::eval::constant;
use crate::jobspec::syntax::with_expression;

fn too_deep_to_read(inside: &str) -> String {
    format!("{}{inside}{}", "[".repeat(70), "]".repeat(70))
}

#[test]
fn text_is_what_nomad_makes_of_it() {
    for (written, wanted) in [
        ("<<-E\n  #!/bin/sh\n\n    é\n  E\n", "#!/bin/sh\n\n  é\n"),
        ("<<-E\r\n  a\r\n\r\n  ${1} b\r\n  E\r\n", "a\r\n\r\n1 b\r\n"),
        ("<<-E\n  a\n${1}\n  E\n", "  a\n1\n"),
        ("<<-E\n  %{ if true ~}\n  a\n  %{ endif }\n  E\n", "  a\n\n"),
        ("<<E\nE # a\n E)\n$${b}\nE \n", "E # a\n E)\n${b}\n"),
        ("[<<E\nE\n, <<E\na\nE\n][1]", "a\n"),
        ("\"%{ if true }\\\"\\u00e9\\n%{ endif } ${~ 1}\"", "\"é\n1"),
        ("{ a = 1, a : true ? 2 : 3 # b\r\n\n null = 4 }.a", "2"),
        ("[for\r\nx in [1]\n[*] : x\n+ 2 * 3 - 4][0]", "3"),
    ] {
        let value = with_expression(written, constant).unwrap();
        assert_eq!(value.text().as_deref(), Some(wanted), "{written:?}");
    }
}

#[test]
fn only_real_calls_are_rewritten() {
    let lookup = "var.nomad_gate_files.answers.Basename[\"é\"]";
    for expression in [
        "<<-E\n  é😀\n  ${ /* é */ CALL }\n  E",
        "<<E\nE\nb = CALL\nc = <<E\nE",
        "<<E\nE\t# a\nb = basename(\"text\")\nc = <<F\nE\nd = <<G\nF\n${CALL}\nG",
        "\"é%{ for x in [CALL] ~} \\\" ${CALL}%{ endfor }\"",
        "{\n é = CALL, (CALL) = -CALL.a[CALL]\n}",
    ] {
        for line_end in ["\n", "\r\n"] {
            let text = job_with(expression).replace('\n', line_end);
            let jobspec = loaded(text.replace("CALL", "basename(\"é\")"), &plain());
            let sent = request(&jobspec).0;
            assert!(sent.starts_with(&text.replace("CALL", lookup)), "{sent}");
        }
    }
}

#[test]
fn an_unread_value_is_sent_as_it_is_and_the_rest_still_works() {
    let options = Options { vars: strings(&["team=a"]), ..plain() };
    for value in [too_deep_to_read("1"), ["1"; 200].join("+"), "[1 2]".to_owned()] {
        let text =
            format!("variable \"team\" {{}}\njob \"j\" {{\n  a = {value}\n  namespace = var.team\n}}\n");
        let jobspec = loaded(&text, &options);
        assert_eq!((request(&jobspec).0, jobspec.0.namespace()), (text.as_str(), Some("a")));
    }
}

/// Nomad never looks at the content of a `dynamic` block over nothing.
#[test]
fn an_unread_string_in_a_json_list_is_left_to_nomad() {
    let unused = r#"{"for_each": [], "content": {"a": ["${1 2}", "[[ .a ]]"]}}"#;
    let text = format!(r#"{{"job": {{"j": {{"dynamic": {{"meta": {unused}}}}}}}}}"#);
    assert_eq!(request(&loaded(&text, &plain())).0, text);
}

#[test]
fn calls_are_found_in_every_part_of_a_json_job() {
    let text = r#"{"job": {"j": {"vault": {
        "//": "${basename(\"comment\")}",
        "a": [{"b": "${basename(\"in/block\")}"}],
        "c": [1, {"d": ["${basename(\"in/list\")}"]}],
        "e": {"dynamic": {"f": {"for_each": ["in/loop"], "content": {"g": "${basename(f.value)}"}}}}
    }}}}"#;
    let jobspec = loaded(text, &plain());
    let (sent, table) = request(&jobspec);
    assert_eq!((sent.matches("answers.Basename[").count(), sent.matches("basename(").count()), (3, 1));
    assert!(table.contains(r#"{"in/block" = "block","in/list" = "list","in/loop" = "loop",}"#), "{table}");
}

/// Nomad takes twice as long for each `try` inside another.
#[test]
fn a_call_is_read_sixty_levels_deep_and_no_deeper() {
    let nested =
        |levels: usize| format!("{}basename(1){}", "try(".repeat(levels - 1), ")".repeat(levels - 1));
    let in_json = |levels| format!(r#"{{"job": {{"j": {{"id": "${{{}}}"}}}}}}"#, nested(levels));
    for (deepest, too_deep) in [(job_with(&nested(60)), job_with(&nested(61))), (in_json(60), in_json(61))] {
        loaded(deepest, &plain());
        assert_says(&refused(too_deep, &plain()), "too many levels");
    }
}

#[test]
fn the_depth_of_json_does_not_count_against_its_strings() {
    let string = format!("\"${{{}basename(1){}}}\"", "(".repeat(50), ")".repeat(50));
    let value = format!("{}{string}{}", "[".repeat(120), "]".repeat(120));
    let text = format!(r#"{{"locals": {{"a": {value}}}, "job": {{"j": {{}}}}}}"#);
    assert!(request(&loaded(text, &plain())).0.contains("answers.Basename[1]"));
}

#[test]
fn an_unread_value_is_refused_where_it_could_do_harm_unseen() {
    let call = too_deep_to_read("try(file /* a */ (\"a\"), 1)");
    assert_says(&refused(job_with(&call), &plain()), "move the call");
    let whole_var = format!("{}\nb = basename(\"a\")", too_deep_to_read("keys(var)"));
    assert_says(&refused(job_with(&whole_var), &plain()), "as a whole");

    let text = job_with("1") + &format!("variables {{\n  a = {}\n}}\n", too_deep_to_read("\"hunter2\""));
    assert_says(&refused(&text, &Options { vars: strings(&["a=1"]), ..plain() }), "cannot be told");
    let problem = refused(&text, &Options { sensitive: strings(&["a"]), ..plain() });
    assert_says(&problem, "cannot be masked");
    assert!(problem.excerpt.is_empty());
}

#[test]
fn nested_chains_and_large_objects_take_no_more_than_linear_time() {
    for (opener, closer) in [("1+1+(", ")"), ("1+1+a[", "]"), ("1+1+\"${", "}\"")] {
        loaded(job_with(&format!("{}1 & 2{}", opener.repeat(50), closer.repeat(50))), &plain());
    }
    let entries: String = (0..50_000).map(|key| format!("k{key} = 1\n")).collect();
    assert!(with_expression(&format!("{{{entries}}}"), |_| ()).is_ok());
}
