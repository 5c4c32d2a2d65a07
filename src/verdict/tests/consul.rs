//! Matching what Consul shows to what a group declares, where names do not settle it.

use serde_json::{Value, json};

use crate::consul::model::Instance;
use crate::nomad::model::Group;
use crate::verdict::consul::{could_become, sight};

/// One service, whose checks all have one name. Each is given by its type and its `on_update` or status.
fn reading(declared: &[(&str, &str)], seen: &[(&str, &str)]) -> &'static str {
    let check = |(kind, on_update): &(&str, &str)| json!({"Name": "up", "Type": kind, "OnUpdate": on_update});
    let service =
        json!({"Name": "web", "PortLabel": "http", "Checks": Vec::from_iter(declared.iter().map(check))});
    let group: Group = serde_json::from_value(json!({"Services": [service]})).unwrap();
    let check = |(kind, status): &(&str, &str)| json!({"Name": "up", "Type": kind, "Status": status, "ServiceID": "a-http"});
    let checks: Vec<Value> = seen.iter().map(check).collect();
    let instance = json!({"Node": {}, "Service": {"ID": "a-http", "Service": "web"}, "Checks": checks});
    let instance: Instance = serde_json::from_value(instance).unwrap();
    let sighting = sight(&group, &[&instance]);
    if sighting.results.iter().any(|result| result.is_failing()) {
        "failing"
    } else if sighting.incomplete.is_some() || sighting.ambiguous.is_some() {
        "unreadable"
    } else {
        "passing"
    }
}

#[test]
fn checks_that_share_a_name_are_counted_and_never_guessed_at() {
    let strict = ("http", "require_healthy");
    let ignored = ("http", "ignore");
    let passing = ("http", "passing");
    let critical = ("http", "critical");
    assert_eq!(reading(&[strict, strict], &[passing, passing]), "passing");
    assert_eq!(reading(&[strict, strict], &[passing]), "unreadable");
    assert_eq!(reading(&[strict, strict], &[critical]), "failing");
    assert_eq!(reading(&[strict, ignored], &[passing, critical]), "unreadable");
    assert_eq!(reading(&[strict, ignored], &[critical, critical]), "failing");
    assert_eq!(reading(&[strict, ("script", "ignore")], &[passing, ("ttl", "critical")]), "passing");
    assert_eq!(reading(&[strict, ("script", "ignore")], &[critical, ("ttl", "passing")]), "failing");
    assert_eq!(reading(&[strict], &[("http", "a status of the future")]), "failing");
}

#[test]
fn a_name_is_matched_around_what_the_client_fills_in() {
    for (declared, actual, could) in [
        ("web", "web", true),
        ("web", "web-2", false),
        ("${NOMAD_JOB_NAME}", "shop", true),
        ("${NOMAD_JOB_NAME}-web", "shop-web", true),
        ("${NOMAD_JOB_NAME}-web", "shop-web-admin", false),
        ("a-${x}-b-${y}", "a-1-b-2", true),
        ("a-${x}-b-${y}", "a-1-c-2", false),
        ("ab${x}bc", "abc", false),
    ] {
        assert_eq!(could_become(declared, actual), could, "{declared} {actual}");
    }
}
