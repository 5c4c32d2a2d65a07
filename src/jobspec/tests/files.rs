use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::*;

#[test]
fn a_file_that_is_surely_needed_must_be_readable() {
    let directory = tempfile::tempdir().unwrap();
    let binary = write(directory.path(), "binary", [0xff]);
    let folder = binary.trim_end_matches("binary");
    for (expression, cause) in [
        ("file(\"absent\")".to_owned(), "working directory"),
        (format!("file(\"{binary}\")"), "filebase64()"),
        (format!("file(\"{folder}\")"), "directory"),
        ("file(md5(\"a\"))".to_owned(), "md5()"),
        ("file(\"a\", \"b\")".to_owned(), "one argument"),
    ] {
        let problem = refused(job_with(&expression), &plain());
        assert_says(&problem, cause);
        assert_eq!(line(&problem), 3);
    }
}

#[test]
fn what_the_server_could_not_check_is_refused() {
    for (expression, cause) in [
        ("try([for name in [\"a\"] : file(name)], [])", "move the try()"),
        ("try(file(lower(\n\"a\")), 1)", "one short line"),
        ("[for var in [1] : try(file(\"a\"), 1)]", "rename the loop"),
        ("[keys(var), basename(\"a\")]", "as a whole"),
        ("try(file([\"a\"]...), 1)", "`...`"),
        ("try(fileset(\".\", \"**/**/a\"), [])", "not supported"),
        ("try(fileset(\".\", \"{a,b/c}\"), [])", "each choice"),
        ("try(fileset(\".\", \"[a\"), [])", "malformed"),
        ("try(fileset(\".\", \"[a-]\"), [])", "malformed"),
        ("try(fileset(\".\", \"[]a]\"), [])", "malformed"),
        ("try(fileset(\".\", \"[a-c-e]\"), [])", "malformed"),
    ] {
        assert_says(&refused(job_with(expression), &plain()), cause);
    }
    let in_key = r#"{"job": {"j": {"meta": {"${try(file(var.a), 1)}": "b"}}}}"#;
    assert_says(&refused(in_key, &plain()), "JSON key");
}

#[test]
fn the_file_of_a_branch_not_taken_is_not_sent() {
    let directory = tempfile::tempdir().unwrap();
    let (dev, prod) =
        (write(directory.path(), "dev", "dev key"), write(directory.path(), "prod", "prod key"));
    let jobspec = loaded(job_with(&format!("1 > 2 ? file(\"{prod}\") : file(\"{dev}\")")), &plain());
    let is_sent = |content| request(&jobspec).1.contains(&BASE64_STANDARD.encode(content));
    assert!(is_sent("dev key") && !is_sent("prod key"));
}

#[test]
fn too_much_reading_is_refused_even_inside_try() {
    let directory = tempfile::tempdir().unwrap();
    let path = write(directory.path(), "large", "");
    std::fs::File::create(&path).unwrap().set_len((64 << 20) + 1).unwrap();
    assert_says(&refused(job_with(&format!("try(file(\"{path}\"), 1)")), &plain()), "64 MiB");
}

#[test]
fn a_path_that_explodes_or_loops_ends() {
    let doubling: String = (0..200).map(|n| format!("l{} = [local.l{n}, local.l{n}]\n", n + 1)).collect();
    let text =
        job_with("file(join(\"\", flatten(local.l60)))") + &format!("locals {{\nl0 = \"a\"\n{doubling}}}\n");
    assert_says(&refused(text, &plain()), "cannot work out");
    // Nomad reports the cycle.
    loaded(job_with("file(local.a)") + "locals {\na = local.b\nb = local.a\n}\n", &plain());
}

#[test]
fn the_table_takes_a_name_that_the_jobspec_does_not_use() {
    let text = job_with("basename(\"a\")") + "variable \"nomad_gate_files\" { default = 1 }\n";
    assert!(request(&loaded(text, &plain())).1.starts_with("nomad_gate_files_ = "));
}
