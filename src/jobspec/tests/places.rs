use super::*;
use crate::jobspec::Place;

const HCL: &str = include_str!("../../../tests/fixtures/jobspecs/valid/service.nomad.hcl");
const JSON: &str = include_str!("../../../tests/fixtures/jobspecs/api.json");

#[track_caller]
fn assert_lines<const N: usize>(text: &str, cases: [(Place, &str); N]) {
    let (jobspec, _) = loaded(text, &plain());
    for (place, wanted) in cases {
        let from_there: Vec<_> =
            text.lines().skip(jobspec.locate(&place).unwrap().line - 1).map(str::trim).collect();
        assert!(from_there.join(" ").starts_with(wanted), "{wanted:?} is not at {:?}", from_there[0]);
    }
}

fn constraint(text: &str) -> Place {
    Place::Constraint { group: "web".into(), text: text.into() }
}

fn check(name: &str) -> Place {
    Place::Check { group: "web".into(), name: name.into() }
}

#[test]
fn places_in_hcl() {
    let (group, task) = (|| "web".to_owned(), || "app".to_owned());
    assert_lines(
        HCL,
        [
            (Place::Job, "job"),
            (Place::Datacenters, "datacenters"),
            (Place::Group(group()), "group"),
            (Place::Task { group: group(), task: task() }, "task"),
            (Place::Resources { group: group(), task: None }, "resources"),
            (Place::Resources { group: group(), task: Some(task()) }, "resources"),
            (Place::Template { group: group(), task: task() }, "template"),
            (Place::Artifact { group: group(), task: task() }, "artifact"),
            (Place::Network { group: group() }, "network"),
            (check("ready"), "check {"),
            (constraint("${attr.kernel.name} = linux"), "constraint { attribute = \"${attr.kernel"),
            (constraint("${attr.nomad.version} semver >= 1.0.0"), "constraint { attribute = \"${attr.nomad"),
            (constraint("distinct_hosts"), "constraint { distinct_hosts"),
        ],
    );
}

#[test]
fn places_in_the_json_syntax_of_hcl() {
    let text = r#"{"job": {"j": {
      "namespace": "team",
      "datacenters": ["a"],
      "group": {
        "web": {
          "constraint": [
            {"attribute": "${meta.rack}", "operator": "!=", "value": 1},
            {"attribute": "${attr.nomad.version}", "semver": ">= 1"},
            {"distinct_hosts": true},
            {"distinct_property": "zone"}],
          "service": {"check": [
            {"name": "live"},
            {"name": "ready"}]},
          "task": {"app": {
            "config": {
              "image": "api:1"},
            "template": {"data": "a"}}}}}}}}"#;
    let (group, task) = (|| "web".to_owned(), || "app".to_owned());
    assert_lines(
        text,
        [
            (Place::Datacenters, "\"datacenters"),
            (constraint("${meta.rack} != 1"), "{\"attribute\": \"${meta"),
            (constraint("${attr.nomad.version} semver >= 1"), "{\"attribute\": \"${attr"),
            (constraint("distinct_hosts"), "{\"distinct_hosts"),
            (constraint("distinct_property: zone=a used by 1 allocs"), "{\"distinct_property"),
            (check("ready"), "{\"name\": \"ready"),
            (Place::Image { group: group(), task: task() }, "\"image"),
            (Place::Template { group: group(), task: task() }, "\"template"),
        ],
    );
    assert_eq!(loaded(text, &plain()).0.namespace(), Some("team"));
}

#[test]
fn an_unknown_place_is_the_block_around_it() {
    assert_lines(
        HCL,
        [
            (Place::Group("other".into()), "job"),
            (Place::Task { group: "web".into(), task: "connect-proxy-api".into() }, "group"),
            (check("other"), "group"),
            (constraint("missing drivers"), "group"),
        ],
    );
}

#[test]
fn places_in_api_json() {
    assert_lines(
        JSON,
        [
            (Place::Group("web".into()), "{ \"name\": \"web\""),
            (Place::Resources { group: "web".into(), task: None }, "\"resources\""),
            (check("ready"), "\"services\""),
            (constraint("${meta.rack} = a"), "\"constraints\""),
        ],
    );
}

#[test]
fn places_in_dynamic_blocks_and_tasks_without_a_group() {
    let text = r#"job "j" {
      task "alone" {
        resources {}
      }
      dynamic "group" { # first
        for_each = ["a", "b"]
        labels   = [group.value]
        content {}
      }
      dynamic "group" { # second
        for_each = ["c"]
        labels   = ["x-${group.value}"]
        content {}
      }
    }"#;
    assert_lines(
        text,
        [
            (Place::Resources { group: "alone".into(), task: Some("alone".into()) }, "resources"),
            (Place::Group("b".into()), "dynamic \"group\" { # first"),
            (Place::Group("x-c".into()), "dynamic \"group\" { # second"),
        ],
    );
}
