//! A jobspec's job, completed from the one in Nomad: what a plan tries and a register sends.

use serde::Deserialize;
use serde_json::Value;

use super::failure::Failure;
use super::findings::FindingCollector;
use crate::jobspec::Place;
use crate::nomad::model::{Job, Kind, Plan};
use crate::nomad::{self, Nomad, Version, version};
use crate::result::{Code, Finding, Outcome, Registration};
use crate::verdict::fit;
use crate::{diagnose, http};

pub struct Submission<'a> {
    pub registration: &'a Registration,
    nomad: &'a Nomad,
    pub job: Value,
    pub current: Option<Version>,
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

impl<'a> Submission<'a> {
    /// Over the job as it is now.
    pub fn read(registration: &'a Registration, nomad: &'a Nomad) -> Result<Self, Failure> {
        let current = nomad.current_version(registration.job["ID"].as_str().unwrap_or_default())?;
        Ok(Self::over(current, registration, nomad))
    }

    /// Carries over from `current` what is meant to stay. Done here and not by the server, so that a
    /// plan shows it and servers before 1.11 can preserve resources.
    pub fn over(current: Option<Version>, registration: &'a Registration, nomad: &'a Nomad) -> Self {
        let mut submission = Self { registration, nomad, job: registration.job.clone(), current: None };
        if let Some(current) = &current {
            submission.carry_over(current);
        }
        Self { current, ..submission }
    }

    pub fn current_job(&self) -> Option<&Job> {
        self.current.as_ref().map(|current| &current.job)
    }

    /// The job's modify index, which is 0 if there is no such job.
    pub fn current_index(&self) -> u64 {
        self.current_job().map_or(0, |job| job.job_modify_index)
    }

    fn carry_over(&mut self, current: &Version) {
        // Dropping the key would be a change, and would run a finished batch job once more.
        if let Some(key) = current.rerun_key() {
            version::set_rerun_key(&mut self.job, key.clone());
        }
        let options = self.registration.options;
        for group in items(&mut self.job, "TaskGroups") {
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
    }

    pub fn typed(&self) -> Job {
        typed(&self.job)
    }

    /// Has Nomad try the job without keeping it. Unlike `/v1/validate`, a plan also finds a missing
    /// namespace and a missing right.
    pub fn plan(&self) -> Result<Plan, Failure> {
        // A plan lets a change of type pass, and a register does not.
        let new = self.typed();
        if let Some(current) = self.current_job().filter(|current| current.type_name() != new.type_name()) {
            let message =
                format!("cannot update job from type \"{}\" to \"{}\"", current.type_name(), new.type_name());
            return Err(self.refusal(http::Error::new(http::ErrorKind::Rejected, message)));
        }
        self.nomad
            .plan(&self.job, self.registration.options.policy_override)
            .map_err(|error| self.refusal(error))
    }

    /// Why the job would not fit, by its plan. Empty if it would, or if registering it runs nothing.
    pub fn misfits(&self, plan: &Plan) -> Vec<Finding> {
        let job = self.typed();
        if job.kind().has_children() {
            return Vec::new();
        }
        let mut symptoms = Vec::new();
        for group in fit::misfits(plan, &job) {
            symptoms.extend(diagnose::shortage_symptoms(group, plan.shortages.get(group), &job));
        }
        FindingCollector::new(self.nomad, Some(&self.registration.jobspec), 0)
            .close(&symptoms, Outcome::Unplaced)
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

fn items<'a>(parent: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    parent.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten().filter(|item| item.is_object())
}

fn with_same_name<'a>(list: &'a Value, item: &Value) -> Option<&'a Value> {
    list.as_array()?.iter().find(|old| old["Name"] == item["Name"])
}
