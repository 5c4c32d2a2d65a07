//! Things that happen to a deploy, each with its true outcome. Each is a test, and the scorecard
//! plays the same ones to the `nomad` CLI, so nothing in them may depend on which tool is running.

/// Defines a module's `ALL`, and a test for each entry.
macro_rules! situations {
    ($($name:ident: $situation:expr,)*) => {
        pub const ALL: &[(&str, Situation)] = &[$((stringify!($name), $situation),)*];
        $(
            #[test]
            fn $name() {
                let (_, situation) = ALL.iter().find(|(name, _)| *name == stringify!($name)).unwrap();
                situation.prove(stringify!($name));
            }
        )*
    };
}

mod batch;
mod causes;
mod rivals;
mod service;
mod system;

use crate::support::{Cluster, Job, Output, Scene};

#[allow(dead_code, reason = "only the scorecard needs them all at once")]
pub fn all() -> impl Iterator<Item = &'static (&'static str, Situation)> {
    [service::ALL, causes::ALL, rivals::ALL, system::ALL, batch::ALL].into_iter().flatten()
}

/// What `Job::crashing` writes to stderr.
const CRASH: &str = "password authentication failed";

pub struct Situation {
    /// The exit code that the truth deserves.
    pub truth: i32,
    /// Output that names the cause has one of these, whichever tool wrote it.
    pub cause: &'static [&'static str],
    /// For nomad-gate only; they shorten waits that have no other end.
    pub flags: &'static [&'static str],
    /// It harms nodes, so it cannot share a cluster.
    pub needs_own_cluster: bool,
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
    needs_own_cluster: false,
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
        let own = self.needs_own_cluster.then(|| Cluster::with_clients(2));
        let scene = Scene::on(own.as_ref().unwrap_or_else(|| Cluster::shared()));
        play(&scene, &scene.jobspec(&(self.arrange)(&scene)))
    }

    pub fn is_explained_by(&self, output: &Output) -> bool {
        self.cause.iter().any(|cause| output.to_string().contains(cause))
    }

    #[allow(dead_code, reason = "the scorecard compares, and does not assert")]
    fn prove(&self, name: &str) {
        self.stage(|scene, jobspec| {
            let running = scene.gate(&["deploy", jobspec]).args(self.flags).spawn();
            (self.meanwhile)(scene);
            let output = running.finish().exits(self.truth);
            assert!(
                self.truth == 0 || self.is_explained_by(&output),
                "none of {:?} in: {output}",
                self.cause
            );
            record(scene, name);
            (self.after)(scene, output);
        });
    }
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
