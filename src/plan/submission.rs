//! A jobspec's job, completed from the one in Nomad: what a plan tries and a register sends.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::request::RegisterOptions;
use crate::jobspec::{Jobspec, Place};
use crate::nomad::model::{Diff, Job, Kind, Plan};
use crate::nomad::{self, Nomad, Version, same, version};
use crate::result::{Code, Failure, Finding, Fingerprint, Outcome};
use crate::verdict::fit;
use crate::watch::FindingCollector;
use crate::{diagnose, http};

/// An autoscaler can get in between our read and Nomad's plan.
const MAX_READS: usize = 3;

/// A job as its jobspec has it.
#[derive(Clone)]
pub struct Registration {
    pub jobspec: Arc<Jobspec>,
    /// Untyped, so that fields newer than this tool pass through.
    pub job: Value,
    pub options: RegisterOptions,
    pub saved: Option<SavedPlan>,
    /// Another job of the run has passed before its turn comes.
    pub follows_others: bool,
}

/// What a saved plan says of one job.
#[derive(Clone)]
pub struct SavedPlan {
    pub check_index: u64,
    pub fingerprint: Fingerprint,
}

pub struct Submission {
    pub registration: Registration,
    pub job: Value,
    pub current: Option<Version>,
    pub plan: Plan,
    /// The plan's diff, with what Nomad leaves out of that.
    pub diff: Diff,
    /// The jobspec's job is the same as `current`.
    pub is_already_registered: bool,
    pub needed: Needed,
    /// Why there is no plan, though a register may work. The job is then taken to differ.
    pub no_plan: Option<http::Error>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needed {
    Nothing,
    /// Nomad has the job, and not all of it runs.
    Evaluation,
    /// `retried` is the same job's version that has failed.
    Register {
        retried: Option<u64>,
    },
}

/// A jobspec's job in our terms, without the defaults that the server fills in, but for the type.
pub fn typed(job: &Value) -> Job {
    let job = Job::deserialize(job).unwrap_or_default();
    if job.scheduler.is_empty() { Job { scheduler: "service".into(), ..job } } else { job }
}

pub fn nomad_warnings(text: &str) -> Vec<Finding> {
    let warnings = nomad::error::split_warnings(text).into_iter();
    warnings.map(|warning| Finding::warning(Code::NomadWarning, format!("Nomad warns: {warning}"))).collect()
}

impl Submission {
    /// Has Nomad try the job over the one that it has now. Unlike `/v1/validate`, a plan also finds a
    /// missing namespace and a missing right.
    pub fn plan(registration: &Registration, nomad: &Nomad) -> Result<Self, Failure> {
        for _ in 0..MAX_READS {
            let current = nomad.current_version(registration.job["ID"].as_str().unwrap_or_default())?;
            let mut submission = Self {
                registration: registration.clone(),
                job: carry_over(registration, current.as_ref()),
                current,
                plan: Plan::default(),
                diff: Diff::default(),
                is_already_registered: false,
                needed: Needed::Register { retried: None },
                no_plan: None,
            };
            submission.ask_for_plan(nomad)?;
            if submission.plan.job_modify_index == submission.current_index() {
                submission.is_already_registered = submission.current.is_some()
                    && submission.no_plan.is_none()
                    && submission.diff.is_empty();
                return Ok(submission);
            }
        }
        Err(Failure::superseded("someone else keeps changing the job"))
    }

    /// With a new rerun key, which makes a new version of any job.
    pub fn run_again(mut self, retried: Option<u64>, nomad: &Nomad) -> Result<Self, Failure> {
        version::set_rerun_key(&mut self.job, version::new_rerun_key());
        self.needed = Needed::Register { retried };
        self.ask_for_plan(nomad)?;
        Ok(self)
    }

    pub fn id(&self) -> &str {
        self.job["ID"].as_str().unwrap_or_default()
    }

    pub fn registers(&self) -> bool {
        matches!(self.needed, Needed::Register { .. })
    }

    pub fn current_job(&self) -> Option<&Job> {
        self.current.as_ref().map(|current| &current.job)
    }

    /// The job's modify index, which is 0 if there is no such job.
    pub fn current_index(&self) -> u64 {
        self.current_job().map_or(0, |job| job.job_modify_index)
    }

    pub fn typed(&self) -> Job {
        typed(&self.job)
    }

    fn ask_for_plan(&mut self, nomad: &Nomad) -> Result<(), Failure> {
        // A plan lets a change of type pass, and a register does not.
        let new = self.typed();
        if let Some(current) = self.current_job().filter(|current| current.type_name() != new.type_name()) {
            let message =
                format!("cannot update job from type \"{}\" to \"{}\"", current.type_name(), new.type_name());
            return Err(self.refusal(http::Error::new(http::ErrorKind::Rejected, message)));
        }
        let options = self.registration.options;
        self.plan = match nomad.plan(&self.job, options.policy_override) {
            Err(error) if nomad::error::cannot_plan_with_token(&error) => {
                self.no_plan = Some(error);
                Plan { job_modify_index: self.current_index(), ..Plan::default() }
            }
            plan => plan.map_err(|error| self.refusal(error))?,
        };
        self.diff = match &self.current {
            Some(current) => same::diff(&self.plan.diff, &self.job, &current.whole, options.preserve_counts),
            None => self.plan.diff.clone(),
        };
        Ok(())
    }

    /// Why the job would not fit, by its plan. Empty if it would, or if registering it runs nothing.
    pub fn misfits(&self, nomad: &Nomad) -> Vec<Finding> {
        let (job, plan) = (self.typed(), &self.plan);
        if job.kind().has_children() || self.no_plan.is_some() {
            return Vec::new();
        }
        let mut symptoms = Vec::new();
        for group in fit::misfits(plan, &job) {
            symptoms.extend(diagnose::shortage_symptoms(group, plan.shortages.get(group), &job));
        }
        FindingCollector::new(nomad, Some(&self.registration.jobspec), 0).close(&symptoms, Outcome::Unplaced)
    }

    /// An autoscaler's or an operator's count is lost with the next deploy, which surprises people.
    pub fn scale_downs(&self) -> Vec<Finding> {
        let Some(current) = self.current_job().filter(|job| !job.stop && job.kind() == Kind::Service) else {
            return Vec::new();
        };
        let mut warnings = Vec::new();
        for group in self.job["TaskGroups"].as_array().into_iter().flatten() {
            let Some(old) = group["Name"].as_str().and_then(|name| current.group(name)) else { continue };
            let count = group["Count"].as_u64().or(group["Scaling"]["Min"].as_u64()).unwrap_or(1);
            if count < old.count as u64 {
                let message = format!("this scales {} down from {} to {count}", old.name, old.count);
                let warning = Finding::warning(Code::ScaleDown, message)
                    .hint("--preserve-counts keeps the current counts")
                    .at(self.registration.jobspec.locate(&Place::Group(old.name.clone())));
                warnings.push(warning);
            }
        }
        warnings
    }

    /// Nomad's refusal, pointing at the part of the jobspec that it names.
    pub fn refusal(&self, error: http::Error) -> Failure {
        let place = match nomad::error::invalid_part(&error) {
            (Some(group), Some(task)) => Place::Task { group, task },
            (Some(group), None) => Place::Group(group),
            _ => Place::Job,
        };
        let mut failure = Failure::of_input(error);
        if failure.outcome == Outcome::Invalid {
            let location = self.registration.jobspec.locate(&place);
            failure.findings = failure.findings.into_iter().map(|one| one.at(location.clone())).collect();
        }
        failure
    }
}

/// The job, with what is meant to stay of `current`. Done here and not by the server, so that a plan shows
/// it and servers before 1.11 can preserve resources.
fn carry_over(Registration { job, options, .. }: &Registration, current: Option<&Version>) -> Value {
    let mut job = job.clone();
    let Some(current) = current else { return job };
    // Dropping the key would be a change, and would run a finished batch job once more.
    if let Some(key) = current.rerun_key() {
        version::set_rerun_key(&mut job, key.clone());
    }
    for group in items(&mut job, "TaskGroups") {
        let Some(old_group) = with_same_name(&current.whole["TaskGroups"], group) else { continue };
        if options.preserve_counts {
            // Nomad validates the count before it puts the old one back, which may be outside the limits.
            let count = old_group["Count"].as_u64().unwrap_or_default();
            group["Count"] = nomad::within_scaling_limits(group, count).into();
        }
        if options.preserve_resources {
            for task in items(group, "Tasks") {
                if let Some(old_task) = with_same_name(&old_group["Tasks"], task) {
                    task["Resources"] = old_task["Resources"].clone();
                }
            }
        }
    }
    job
}

fn items<'a>(parent: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    parent.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten().filter(|item| item.is_object())
}

fn with_same_name<'a>(list: &'a Value, item: &Value) -> Option<&'a Value> {
    list.as_array()?.iter().find(|old| old["Name"] == item["Name"])
}
