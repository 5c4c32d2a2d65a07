use std::collections::BTreeMap;

use super::{Date, Shortage};

model! {
    struct Plan(job_modify_index: u64 = "JobModifyIndex") {
        diff: Diff,
        annotations: Annotations,
        shortages: BTreeMap<String, Shortage> = "FailedTGAllocs",
        next_periodic_launch: Date,
        warnings: String,
    }

    /// The difference in a job, group, task or block.
    struct Diff {
        change: String = "Type",
        name: String,
        fields: Vec<FieldDiff>,
        objects: Vec<Diff>,
        groups: Vec<Diff> = "TaskGroups",
        tasks: Vec<Diff>,
        annotations: Vec<String>,
    }

    struct FieldDiff {
        change: String = "Type",
        name: String,
        old: String,
        new: String,
    }

    struct Annotations {
        updates: BTreeMap<String, Updates> = "DesiredTGUpdates",
    }

    struct Updates {
        place: usize,
        stop: usize,
        migrate: usize,
        in_place_update: usize,
        destructive_update: usize,
        canary: usize,
        ignore: usize,
        preemptions: usize,
    }
}

impl Diff {
    /// Nomad calls a `scaling` block edited every time, with nothing in it that differs.
    pub fn is_empty(&self) -> bool {
        let mut parts = self.objects.iter().chain(&self.groups).chain(&self.tasks);
        self.change == "None"
            || (self.change == "Edited"
                && self.fields.iter().all(|field| field.change == "None")
                && parts.all(Self::is_empty))
    }
}
