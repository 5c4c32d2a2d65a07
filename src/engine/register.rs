//! `Change::Register`: a jobspec's job is completed from the one in Nomad, and then tried or sent.

use serde::Deserialize;
use serde_json::Value;

use super::changes;
use super::cluster::Cluster;
use super::failure::Failure;
use super::load::typed;
use super::pin::{self, Pinned};
use super::recorder::Recorder;
use crate::http;
use crate::jobspec::Place;
use crate::model::{Arrival, Code, Finding, Limits, Outcome, Registration, Status, Step, Write};
use crate::nomad::model::{Job, Kind, Plan};
use crate::nomad::{self, RegisterRequest};
use crate::verdict::{Rules, VersionView, system};

/// The job meta key through which `--rerun` makes a new version.
const RERUN_KEY: &str = "nomad_gate_rerun";

/// What would be sent, beside what is there.
pub struct Submission<'a> {
    registration: &'a Registration,
    cluster: &'a Cluster,
    id: &'a str,
    job: Value,
    pub current: Option<Job>,
}

pub fn register(
    registration: &Registration,
    cluster: &Cluster,
    limits: &Limits,
    recorder: &Recorder,
) -> Result<Pinned, Failure> {
    let nomad = &cluster.nomad;
    let mut submission = Submission::new(registration, cluster)?;
    for warning in submission.scale_downs() {
        recorder.found(warning);
    }
    let options = registration.options;
    if options.rerun {
        set_meta(&mut submission.job, RERUN_KEY, format!("{:016x}", fastrand::u64(..)).into());
    }
    if limits.deadline.has_passed() {
        return Err(Failure::too_late("the job was registered"));
    }
    if let Some(pinned) = submission.unchanged_and_partly_rolled_out(limits)? {
        let unchanged = format!(
            "v{} is unchanged, and registering it would move it on to more nodes",
            pinned.target.job.version
        );
        recorder.check(Step::Register.is(Status::Passed(unchanged)));
        return Ok(pinned.announce(Arrival::Unchanged, recorder));
    }
    let previous_index = submission.current.as_ref().map_or(0, |job| job.job_modify_index);
    let request = RegisterRequest {
        job: &submission.job,
        submission: registration.jobspec.submission(options.submit_variables),
        check_index: options.check_index,
        eval_priority: options.eval_priority,
        policy_override: options.policy_override,
        preserve_counts: options.preserve_counts,
        previous_index,
    };
    let reply = match recorder.write(Write::Register, || nomad.register(&request)) {
        Err(error) if nomad::error::is_index_conflict(&error) => {
            return Err(Failure::superseded(format!("the job has changed since it was planned: {error}")));
        }
        reply => reply.map_err(|error| submission.refusal(error))?,
    };
    for warning in nomad_warnings(reply.warnings.as_deref().unwrap_or_default()) {
        recorder.found(warning);
    }

    let pinned = pin::registered(cluster, submission.id, &reply, limits)?;
    let job = &pinned.target.job;
    let (arrival, what) = if job.job_modify_index == previous_index {
        (Arrival::Unchanged, "unchanged")
    } else {
        (Arrival::Registered, "registered")
    };
    recorder.check(Step::Register.is(Status::Passed(format!("v{} is {what}", job.version))));
    let pinned = pinned.announce(arrival, recorder);
    if let (Arrival::Registered, Some(previous)) = (arrival, &submission.current) {
        changes::tell(&pinned.target.job, previous.version, nomad, recorder);
    }
    Ok(pinned)
}

pub fn nomad_warnings(text: &str) -> Vec<Finding> {
    let warnings = nomad::error::split_warnings(text).into_iter();
    warnings.map(|warning| Finding::warning(Code::NomadWarning, format!("Nomad warns: {warning}"))).collect()
}

impl<'a> Submission<'a> {
    /// Reads the job as it is now, and carries over from it what is meant to stay. Done here and
    /// not by the server, so that a plan shows it and servers before 1.11 can preserve resources.
    pub fn new(registration: &'a Registration, cluster: &'a Cluster) -> Result<Self, Failure> {
        let id = registration.job["ID"].as_str().unwrap_or_default();
        let mut submission = Self { registration, cluster, id, job: registration.job.clone(), current: None };
        if let Some(current) = cluster.nomad.whole_job(id)? {
            submission.carry_over(&current);
            let current = Job::deserialize(&current).map_err(|error| {
                Failure::new(Outcome::Unknown, Code::Unreachable, format!("cannot read the job: {error}"))
            })?;
            submission.current = Some(current);
        }
        Ok(submission)
    }

    fn carry_over(&mut self, current: &Value) {
        // Dropping the key would be a change, and would run a finished batch job once more.
        if let Some(rerun) = current["Meta"].get(RERUN_KEY) {
            set_meta(&mut self.job, RERUN_KEY, rerun.clone());
        }
        let options = self.registration.options;
        for group in items(&mut self.job, "TaskGroups") {
            let Some(old_group) = with_same_name(&current["TaskGroups"], group) else { continue };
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
        if let Some(current) = self.current.as_ref().filter(|current| current.type_name() != new.type_name())
        {
            let message =
                format!("cannot update job from type \"{}\" to \"{}\"", current.type_name(), new.type_name());
            return Err(self.refusal(http::Error::new(http::ErrorKind::Rejected, message)));
        }
        self.cluster
            .nomad
            .plan(&self.job, self.registration.options.policy_override)
            .map_err(|error| self.refusal(error))
    }

    /// Any register makes an evaluation, and with no deployment to hold a system job back, each one
    /// puts it on another batch of nodes. Such a job is judged as it stands, so that a retry cannot spread it.
    fn unchanged_and_partly_rolled_out(&self, limits: &Limits) -> Result<Option<Pinned>, Failure> {
        let Some(current) = self.current.as_ref().filter(|job| job.kind() == Kind::System && !job.stop)
        else {
            return Ok(None);
        };
        if self.registration.options.check_index.is_some_and(|index| index != current.job_modify_index) {
            return Ok(None);
        }
        let pinned = pin::existing(self.cluster, self.id, Some(current.version))?;
        let rules = Rules::from(limits);
        let view = VersionView::new(&pinned.target, &rules, pinned.watch.snapshot(), pinned.watch.now());
        let stays = system::would_spread(&view) && self.plan()?.diff.is_empty();
        Ok(stays.then_some(pinned))
    }

    /// An autoscaler's or an operator's count is lost with the next deploy, which surprises people.
    pub fn scale_downs(&self) -> Vec<Finding> {
        let Some(current) = self.current.as_ref().filter(|job| !job.stop && job.kind() == Kind::Service)
        else {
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
    fn refusal(&self, error: http::Error) -> Failure {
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

fn set_meta(job: &mut Value, key: &str, value: Value) {
    if !job["Meta"].is_object() {
        job["Meta"] = Value::Null;
    }
    job["Meta"][key] = value;
}

fn items<'a>(parent: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    parent.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten().filter(|item| item.is_object())
}

fn with_same_name<'a>(list: &'a Value, item: &Value) -> Option<&'a Value> {
    list.as_array()?.iter().find(|old| old["Name"] == item["Name"])
}
