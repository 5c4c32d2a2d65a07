//! What a run tells people and pipelines.

mod changes;
mod follow;
mod overview;
mod platforms;
mod progress;
mod secrets;
mod snapshots;

use crate::support::{Job, Scene};

/// Always on the same node, and only once Nomad has stored its logs.
fn crashing(job: Job) -> Job {
    let script = "echo starting; echo 'FATAL: no database' >&2; cd $NOMAD_ALLOC_DIR/logs; \
                  until [ -s app.stdout.0 ] && [ -s app.stderr.0 ]; do sleep 0.1; done; exit 3";
    job.on_node("node1").script(script)
}

/// It cannot count as healthy on its way down, however slow the machine is.
fn crashing_service(scene: &Scene) -> Job {
    crashing(scene.service()).update("min_healthy_time", "90s")
}
