//! Keeping one job's entry in its record: opened before the job is written, and closed when the release ends.

use std::sync::{Mutex, PoisonError};

use super::context::Context;
use crate::nomad::model::Job;
use crate::plan::{Keeping, Write};
use crate::record::{Command, Entry, JobRecord, Owner, State};
use crate::result::Sent;

/// The entry that this run answers for.
#[derive(Default)]
pub struct Keeper(Mutex<Option<Entry>>);

impl Keeper {
    /// Before a write that makes a version.
    pub fn open(&self, replaced: Option<&Job>, sent: Option<Sent>, context: &Context) {
        let Some(keeping) = &context.job.record else { return };
        self.change(context, |entry| {
            let entry = entry.get_or_insert_with(|| new_entry(keeping, context));
            (entry.replaced, entry.sent) = (replaced.map(|job| job.version), sent);
        });
    }

    /// Once that write is known to have made this version.
    pub fn made(&self, job: &Job, context: &Context) {
        let versions = context
            .job
            .record
            .as_ref()
            .and_then(|_| context.cluster.nomad.for_evidence().versions(&job.id).ok());
        let version =
            versions.into_iter().flatten().find(|one| one.job.job_modify_index == job.job_modify_index);
        if let Some(version) = version {
            self.change(context, |entry| entry.iter_mut().for_each(|entry| entry.made(&version)));
        }
    }

    /// For a version that was there already. A release that is resumed is this run's from now on.
    pub fn take_over(&self, job: &Job, context: &Context) {
        let Some(keeping) = context.job.record.as_ref().filter(|keeping| keeping.takes_over) else { return };
        match &keeping.earlier {
            Some(earlier) if keeping.resumes => self.change(context, |entry| {
                let entry = entry.insert(earlier.clone());
                entry.origin.release.clone_from(&context.cluster.records.origin().release);
                entry.jobs = context.release.jobs.clone();
            }),
            Some(earlier) => *self.lock() = Some(earlier.clone()),
            None => {
                let command =
                    if keeping.command == Command::Rollback { Command::Rollback } else { Command::Promote };
                *self.lock() = Some(Entry { command, ..new_entry(keeping, context) });
                self.made(job, context);
            }
        }
    }

    /// `None` leaves the entry open. `is_in_doubt` keeps one whose write may have landed.
    pub fn close(&self, state: Option<State>, is_in_doubt: bool, context: &Context) {
        let Some(keeping) = &context.job.record else { return };
        let Some(own) = self.lock().clone() else {
            if let Some(earlier) = keeping
                .earlier
                .as_ref()
                .filter(|one| state == Some(State::Passed) && one.state != State::Passed)
            {
                self.change(context, |entry| entry.insert(earlier.clone()).end(State::Passed));
            }
            return;
        };
        match state {
            _ if own.version.is_none() && is_in_doubt => {}
            _ if own.version.is_none() => {
                update(context, |record| record.releases.retain(|entry| entry.id != own.id))
            }
            Some(state) if state != own.state => {
                self.change(context, |entry| entry.iter_mut().for_each(|entry| entry.end(state)))
            }
            _ => {}
        }
    }

    /// Gives a job of a project's deploy to that project. It costs no write if the record says so already.
    pub fn claim(&self, job: &Job, has_completed: bool, context: &Context) {
        let (Some(environment), Some(submission), Some(keeping)) =
            (&context.release.owner, context.job.submission(), &context.job.record)
        else {
            return;
        };
        let kept = keeping
            .owner
            .as_ref()
            .filter(|_| !submission.registers())
            .and_then(|owner| owner.completed.clone());
        let completed = if has_completed { Some(submission.as_completed()) } else { kept };
        let owner =
            Some(Owner { environment: environment.clone(), create_index: job.create_index, completed });
        if owner != keeping.owner || submission.registers() {
            update(context, |record| record.owner.clone_from(&owner));
        }
    }

    /// For a job that has been purged, with its record.
    pub fn forget(&self) {
        *self.lock() = None;
    }

    fn change(&self, context: &Context, edit: impl FnOnce(&mut Option<Entry>)) {
        let mut own = self.lock();
        edit(&mut own);
        let Some(own) = &*own else { return };
        update(context, |record| {
            record.put(own);
            // A run that is killed right after its first register has to leave the job to its project.
            if let (Some(environment), None, Some(_)) = (&context.release.owner, own.replaced, &own.sent) {
                record.owner =
                    Some(Owner { environment: environment.clone(), create_index: 0, completed: None });
            }
            if let (Write::Revert(revert), Some(index)) = (&context.job.write, own.modify_index) {
                let is_undone = |entry: &&mut Entry| {
                    entry.modify_index.is_some_and(|at| (revert.from.job_modify_index..index).contains(&at))
                };
                record
                    .releases
                    .iter_mut()
                    .filter(is_undone)
                    .filter(|entry| entry.state != State::RolledBack)
                    .for_each(|entry| entry.end(State::RolledBack));
            }
        });
    }

    fn lock(&self) -> std::sync::MutexGuard<'_, Option<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn new_entry(keeping: &Keeping, Context { job, cluster, release, .. }: &Context) -> Entry {
    Entry {
        jobs: release.jobs.clone(),
        auto_revert_is_off: job.way_back.auto_revert_is_off,
        holds_auto_promote: job.holds_auto_promote,
        ..Entry::new(keeping.command, cluster.records.origin())
    }
}

fn update(Context { job, cluster, recorder, writer, .. }: &Context, edit: impl Fn(&mut JobRecord)) {
    if let Some(permit) = writer.permit_for_records() {
        cluster.records.update(&job.key.id, &cluster.nomad, permit, recorder, edit);
    }
}
