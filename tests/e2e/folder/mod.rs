//! A folder of jobs as one release: planning it, applying that plan, retrying it and promoting it.

mod apply;
mod operands;
mod promote;
mod result_files;
mod retry;
mod truth;

use crate::support::{Gate, Job, Scene};

/// Jobs whose jobspecs are in one folder, `jobs`, in the order of their names.
struct Folder {
    home: Scene<'static>,
}

impl Folder {
    fn new() -> Self {
        Self { home: Scene::shared() }
    }

    /// Writes `jobs/NAME.nomad.hcl`.
    fn put(&self, name: &str, job: &Job) {
        self.home.write(&format!("jobs/{name}.nomad.hcl"), job.hcl());
    }

    fn gate(&self, arguments: &[&str]) -> Gate {
        self.home.gate(arguments)
    }

    fn deploy(&self, flags: &[&str]) -> Gate {
        self.gate(&["deploy", "jobs"]).args(flags)
    }

    #[track_caller]
    fn plan(&self) {
        self.gate(&["plan", "jobs", "--result", "plan.json"]).run().exits(0);
    }

    fn apply(&self, flags: &[&str]) -> Gate {
        self.deploy(&["--plan", "plan.json"]).args(flags)
    }
}
