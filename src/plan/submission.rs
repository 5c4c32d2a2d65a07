//! A jobspec's job, completed from the one in Nomad: what a plan tries and a register sends.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::images::{self, Pinning};
use super::request::{RegisterOptions, Switch};
use crate::cluster::Cluster;
use crate::jobspec::{Jobspec, Place};
use crate::nomad::model::{Diff, Job, Kind, Plan, Shortage};
use crate::nomad::{self, Nomad, Version, rerun, same, version};
use crate::record::Completed;
use crate::result::{Code, Failure, Finding, Fingerprint, Outcome, PinnedImage};
use crate::verdict::fit;
use crate::watch::FindingCollector;
use crate::{diagnose, digest, http};

/// An autoscaler can get in between our read and Nomad's plan.
const MAX_READS: usize = 3;

/// A job as its jobspec has it.
#[derive(Clone)]
pub struct Registration {
    pub jobspec: Arc<Jobspec>,
    /// Untyped, so that fields newer than this tool pass through.
    pub job: Value,
    /// No flag has added to it.
    pub is_as_written: bool,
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
    pub images: Vec<PinnedImage>,
}

#[derive(Clone)]
pub struct Submission {
    pub registration: Registration,
    pub job: Value,
    pub pinning: Pinning,
    /// The jobspec alone gives this job, so Nomad may keep it as the job's source.
    pub has_source: bool,
    /// It is there already, with canaries that await promotion.
    pub is_held: bool,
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
    pub fn plan(registration: &Registration, cluster: &Cluster) -> Result<Self, Failure> {
        for _ in 0..MAX_READS {
            let current =
                cluster.nomad.current_version(registration.job["ID"].as_str().unwrap_or_default())?;
            let live = current.as_ref().map(|current| nomad::images::of(&current.whole)).unwrap_or_default();
            let over_current = |wanted| {
                let pinning = match &registration.saved {
                    Some(saved) => Pinning::planned(&registration.job, &saved.images),
                    None => Pinning::resolve(wanted, &live, registration, cluster)?,
                };
                let mut job = carry_over(registration, current.as_ref());
                pinning.apply(&mut job, &live, &cluster.nomad)?;
                Self::of_job(job, pinning, registration, current.clone(), &cluster.nomad)
            };
            let all = nomad::images::of(&registration.job);
            let (waiting, pressing): (Vec<_>, Vec<_>) =
                all.iter().cloned().partition(|one| images::can_wait(one, &live, registration));
            let mut submission = over_current(pressing)?;
            if !waiting.is_empty() && (!submission.is_already_registered || registration.options.rerun) {
                submission = over_current(all)?;
            }
            if submission.plan.job_modify_index == submission.current_index() {
                return Ok(submission);
            }
        }
        Err(Failure::superseded("someone else keeps changing the job"))
    }

    fn of_job(
        job: Value,
        pinning: Pinning,
        registration: &Registration,
        current: Option<Version>,
        nomad: &Nomad,
    ) -> Result<Self, Failure> {
        let as_written = rerun::without_keys(registration.job.clone());
        let mut submission = Self {
            registration: registration.clone(),
            has_source: registration.is_as_written && rerun::without_keys(job.clone()) == as_written,
            job,
            pinning,
            is_held: false,
            current,
            plan: Plan::default(),
            diff: Diff::default(),
            is_already_registered: false,
            needed: Needed::Register { retried: None },
            no_plan: None,
        };
        submission.compare(nomad)?;
        Ok(submission)
    }

    fn compare(&mut self, nomad: &Nomad) -> Result<(), Failure> {
        self.ask_for_plan(nomad)?;
        self.is_already_registered = self.current.is_some() && self.no_plan.is_none() && self.diff.is_empty();
        Ok(())
    }

    /// With `auto_promote` off, so that Nomad holds the canaries.
    pub fn holding_canaries(&self, nomad: &Nomad) -> Result<Self, Failure> {
        let mut held = self.clone();
        version::set_auto_promote(&mut held.job, false);
        held.compare(nomad)?;
        Ok(held)
    }

    /// With a new rerun key, which makes a new version that replaces these groups, or with none named, all.
    pub fn run_again(&mut self, retried: Option<u64>, groups: &[&str], nomad: &Nomad) -> Result<(), Failure> {
        let key = rerun::new_key();
        if groups.is_empty() {
            rerun::set_on_job(&mut self.job, &key);
        }
        rerun::set_on_groups(&mut self.job, |name| groups.contains(&name).then_some(&key));
        self.needed = Needed::Register { retried };
        self.ask_for_plan(nomad)
    }

    pub fn as_completed(&self) -> Completed {
        Completed {
            job: digest::of_json(self.registration.job.clone()),
            images: self.pinning.pins.iter().map(|(_, digest)| digest.clone()).collect(),
        }
    }

    pub fn source(&self) -> Option<Value> {
        self.registration
            .jobspec
            .submission(self.registration.options.submit_variables)
            .filter(|_| self.has_source)
    }

    /// One setting of each group's `update` block, as the jobspec writes it.
    fn update_settings<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Value> {
        groups(&self.job).map(move |group| version::update_setting(&self.job, group, name))
    }

    fn canary_groups(&self) -> impl Iterator<Item = &Value> {
        groups(&self.job)
            .filter(|group| version::update_setting(&self.job, group, "Canary").as_u64() > Some(0))
    }

    pub fn promotes_itself(&self) -> bool {
        let mut settings = self
            .canary_groups()
            .map(|group| version::update_setting(&self.job, group, "AutoPromote"))
            .peekable();
        settings.peek().is_some() && settings.all(|setting| setting == true)
    }

    pub fn auto_revert_is_off(&self) -> bool {
        self.update_settings("AutoRevert").any(|setting| setting == false)
    }

    /// Nomad miscounts what a system job's plan would do.
    pub fn places_canaries(&self) -> bool {
        let is_unsure = self.typed().kind() == Kind::System || self.no_plan.is_some();
        self.registers()
            && self.current_job().is_some_and(|current| !current.stop)
            && self.canary_groups().next().is_some()
            && (is_unsure || self.plan.annotations.updates.values().any(|updates| updates.canary > 0))
    }

    /// Whether that is sure. A version that is there already may still have one under way.
    pub fn gets_no_deployment(&self) -> bool {
        match self.current_job().filter(|_| !self.registers()) {
            Some(current) => {
                current.stable
                    || self.is_held
                    || (current.kind() == Kind::Service && !current.always_has_deployment())
            }
            None => self.update_settings("MaxParallel").all(|setting| setting == 0),
        }
    }

    pub fn count(&self, group: &str) -> u64 {
        groups(&self.job).find(|one| one["Name"] == group).map_or(0, written_count)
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
            Some(current) => same::diff(&self.plan.diff, &self.job, &current.whole),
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
        self.shortages(&job, plan, fit::misfits(plan, &job), nomad)
    }

    /// Why no launch of a periodic or parameterized job could run anywhere. Nomad plans nothing for the job
    /// itself, so it is asked about a child. Room is left to the time of the launch.
    pub fn misfits_of_children(&self, nomad: &Nomad) -> Vec<Finding> {
        if !self.typed().kind().has_children() {
            return Vec::new();
        }
        let mut child = self.job.clone();
        child["ID"] = format!("{}-nomad-gate-plan", self.id()).into();
        (child["Periodic"], child["ParameterizedJob"]) = (Value::Null, Value::Null);
        items(&mut child, "TaskGroups")
            .flat_map(|group| items(group, "Tasks"))
            .for_each(|task| task["DispatchPayload"] = Value::Null);
        let Ok(plan) = nomad.for_evidence().plan(&child, self.registration.options.policy_override) else {
            return Vec::new();
        };
        let job = typed(&child);
        let mut misfits = fit::misfits(&plan, &job);
        misfits.retain(|group| !plan.shortages.get(*group).is_some_and(Shortage::is_exhaustion));
        self.shortages(&job, &plan, misfits, nomad)
    }

    fn shortages(&self, job: &Job, plan: &Plan, groups: Vec<&str>, nomad: &Nomad) -> Vec<Finding> {
        let of_group = |group| diagnose::shortage_symptoms(group, plan.shortages.get(group), job);
        let symptoms: Vec<_> = groups.into_iter().flat_map(of_group).collect();
        FindingCollector::new(nomad, Some(&self.registration.jobspec), 0).close(&symptoms, Outcome::Unplaced)
    }

    /// Each count that is kept against the jobspec, and each that someone has raised and the jobspec lowers.
    pub fn count_findings(&self) -> Vec<Finding> {
        let Some(current) = self.current_job() else { return Vec::new() };
        let of_group = |written: &Value| {
            let old = current.group(written["Name"].as_str()?)?;
            let (name, count, wanted) = (&old.name, self.count(&old.name), written_count(written));
            let finding = if count != wanted {
                Finding::notice(
                    Code::CountKept,
                    format!("{name} keeps its count of {count}; the jobspec says {wanted}"),
                )
                .hint("--preserve-counts=false takes the jobspec's")
            } else if count < old.count as u64 && !current.stop && current.kind() == Kind::Service {
                Finding::warning(
                    Code::ScaleDown,
                    format!("this scales {name} down from {} to {count}", old.count),
                )
                .hint("--preserve-counts keeps the current counts")
            } else {
                return None;
            };
            Some(finding.at(self.registration.jobspec.locate(&Place::Group(name.clone()))))
        };
        groups(&self.registration.job).filter_map(of_group).collect()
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
    rerun::carry_over(&mut job, &current.whole);
    for group in items(&mut job, "TaskGroups") {
        let Some(old_group) = with_same_name(&current.whole["TaskGroups"], group) else { continue };
        let count = old_group["Count"].as_u64().unwrap_or_default();
        // A job that was scaled to 0 and then stopped is deployed in order to run.
        if keeps_count(group, options.preserve_counts) && !(current.job.stop && count == 0) {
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

/// By default, that of a group which an autoscaler may move.
pub fn keeps_count(group: &Value, preserve_counts: Switch) -> bool {
    let is_scalable = group["Scaling"].is_object() && group["Scaling"]["Enabled"] != false;
    preserve_counts == Switch::On || (preserve_counts == Switch::Default && is_scalable)
}

fn written_count(group: &Value) -> u64 {
    group["Count"].as_u64().or(group["Scaling"]["Min"].as_u64()).unwrap_or(1)
}

fn groups(job: &Value) -> impl Iterator<Item = &Value> {
    job["TaskGroups"].as_array().into_iter().flatten()
}

fn items<'a>(parent: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    parent.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten().filter(|item| item.is_object())
}

fn with_same_name<'a>(list: &'a Value, item: &Value) -> Option<&'a Value> {
    list.as_array()?.iter().find(|old| old["Name"] == item["Name"])
}
