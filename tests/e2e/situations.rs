//! A test for each of the situations in `tests/support`.

use crate::support::{Scene, situations};

mod batch {
    use super::prove;
    test_support::batch_tests!();
}

mod causes {
    use super::prove;
    test_support::cause_tests!();
}

mod rivals {
    use super::prove;
    test_support::rival_tests!();
}

mod service {
    use super::prove;
    test_support::service_tests!();
}

mod system {
    use super::prove;
    test_support::system_tests!();
}

fn prove(name: &str) {
    let named: Vec<_> = situations::all().filter(|(other, _)| *other == name).collect();
    let [(_, situation)] = named[..] else { panic!("two situations are named {name}") };
    situation.stage(|scene, jobspec| {
        let running = scene.gate(&["deploy", jobspec]).args(situation.flags).spawn();
        (situation.meanwhile)(scene);
        let output = running.finish().exits(situation.truth);
        assert!(
            situation.truth == 0 || situation.is_explained_by(&output),
            "none of {:?} in: {output}",
            situation.cause
        );
        record(scene, name);
        (situation.after)(scene, output);
    });
}

/// With `RECORD_REPLIES=DIR`, keeps what Nomad says at the end, as a fixture for the rules' own tests.
fn record(scene: &Scene, name: &str) {
    let Some(folder) = std::env::var_os("RECORD_REPLIES") else { return };
    let read = |part: &str| scene.api.get(&format!("/v1/job/{}{part}", scene.id));
    let replies = serde_json::json!({
        "job": read(""),
        "evaluations": read("/evaluations"),
        "deployments": read("/deployments"),
        "allocations": read("/allocations"),
    });
    let text = replies.to_string().replace(&scene.path(""), "/scene/");
    std::fs::write(std::path::Path::new(&folder).join(format!("{name}.json")), text + "\n").unwrap();
}
