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

mod batch;
mod causes;
mod rivals;
mod service;
mod system;

use crate::{Cluster, Job, Output, Scene};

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
}
