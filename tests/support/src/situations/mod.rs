//! Things that happen to a deploy, each with its true outcome. Each is a test, and the scorecard
//! plays the same ones to the `nomad` CLI, so nothing in them may depend on which tool is running.

/// Defines a module's `ALL`, and a macro that makes a test of each entry. The tests have to be in the
/// binary's own package, or Cargo would not build the binary for them.
macro_rules! situations {
    ($tests:ident; $($name:ident: $situation:expr,)*) => {
        pub const ALL: &[(&str, Situation)] = &[$((stringify!($name), $situation),)*];

        /// Each test hands its name to the `prove` that is in scope.
        #[macro_export]
        macro_rules! $tests {
            () => {$(
                #[test]
                fn $name() {
                    prove(stringify!($name));
                }
            )*};
        }
    };
}

mod absences;
mod batch;
mod causes;
mod consul;
mod docker;
mod groups;
mod rivals;
mod service;
mod system;

use crate::{Cluster, ConsulCluster, Job, Output, Scene, Stack};

pub fn all() -> impl Iterator<Item = &'static (&'static str, Situation)> {
    [
        service::ALL,
        causes::ALL,
        groups::ALL,
        rivals::ALL,
        system::ALL,
        batch::ALL,
        absences::ALL,
        consul::ALL,
        docker::ALL,
    ]
    .into_iter()
    .flatten()
}

/// What `Job::crashing` writes to stderr.
const CRASH: &str = "password authentication failed";

/// The cluster that a situation needs.
pub enum Ground {
    Shared,
    /// It harms nodes or forces a collection, so it cannot share one.
    Own,
    Consul,
    Docker,
}

pub struct Situation {
    /// The exit code that the truth deserves.
    pub truth: i32,
    /// Output that names the cause has one of these, whichever tool wrote it.
    pub cause: &'static [&'static str],
    /// For the tests only, to shorten a wait. The scorecard gives neither tool a flag.
    pub flags: &'static [&'static str],
    pub ground: Ground,
    /// Sets the stage, and gives the job to deploy.
    pub arrange: fn(&Scene) -> Job,
    /// Runs beside the tool, and goes by the cluster's state alone.
    pub meanwhile: fn(&Scene),
    /// What else must hold of nomad-gate's output, and of the cluster when it exits.
    pub after: fn(&Scene, Output),
}

const PASSES: Situation = Situation {
    truth: 0,
    cause: &[],
    flags: &[],
    ground: Ground::Shared,
    arrange: |scene| scene.service(),
    meanwhile: |_| {},
    after: |_, _| panic!("a situation has to say what holds afterwards"),
};
const FAILS: Situation = Situation { truth: 1, cause: &[CRASH], ..PASSES };
const IS_UNPLACED: Situation = Situation { truth: 2, flags: &["--placement-timeout", "2s"], ..PASSES };
const IS_SUPERSEDED: Situation = Situation { truth: 4, ..PASSES };

impl Situation {
    /// Sets the stage, and hands it to `play` with the jobspec's path.
    pub fn stage<T>(&self, play: impl FnOnce(&Scene, &str) -> T) -> T {
        let own;
        let scene = match self.ground {
            Ground::Shared => Scene::shared(),
            Ground::Own => {
                own = Cluster::with_clients(2);
                Scene::on(&own)
            }
            Ground::Consul => {
                let ConsulCluster { nomad, consul } = ConsulCluster::shared();
                Scene::on(nomad).with_environment(&consul.environment())
            }
            Ground::Docker => Scene::on(&Stack::shared().nomad),
        };
        play(&scene, &scene.jobspec(&(self.arrange)(&scene)))
    }

    pub fn is_explained_by(&self, output: &Output) -> bool {
        self.cause.iter().any(|cause| output.to_string().contains(cause))
    }
}

/// Plays the situation with this name to nomad-gate, as a test.
pub fn prove(name: &str) {
    let named: Vec<_> = all().filter(|(other, _)| *other == name).collect();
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
