//! From jobspecs to jobs that are ready to send. Writes nothing.

use serde::Deserialize;
use serde_json::Value;

use crate::cli::{Jobspecs, Preserve};
use crate::commands::failure::Failure;
use crate::diagnose::{Code, Finding, Severity};
use crate::jobspec::{self, Content, Jobspec, Place, Problem};
use crate::nomad::model::{Job, Kind, Plan};
use crate::nomad::{self, ErrorKind, Nomad};
use crate::outcome::Outcome;
use crate::report::{Events, JobFacts, Record, Subject};
use crate::text::Line;
use crate::verdict::{Status, Step};
use crate::{secrets, words};

/// The job meta key through which `--rerun` makes a new version.
pub const RERUN_KEY: &str = "nomad_gate_rerun";

pub struct Prepared {
    pub jobspec: Jobspec,
    /// Untyped, so that fields newer than this tool pass through.
    pub job: Value,
    pub id: String,
    /// In the job's namespace and region.
    pub nomad: Nomad,
}

/// Every jobspec with its record, or `None` if one of them has ended the run.
pub fn all(
    paths: &[String],
    args: &Jobspecs,
    nomad: &Nomad,
    events: &Events,
) -> Option<Vec<(Record, Prepared)>> {
    let mut records: Vec<Record> = paths.iter().map(|path| open_record(path, events)).collect();
    records.first_mut()?.start();
    let loaded = load(paths, args);
    records.first_mut()?.set_aside();
    let jobspecs = match loaded {
        Ok(jobspecs) => jobspecs,
        Err(refusal) => return refuse(records.get_mut(refusal.jobspec)?, invalid(&refusal.problems)),
    };
    let mut ready: Vec<(Record, Prepared)> = Vec::new();
    for (mut record, jobspec) in records.into_iter().zip(jobspecs) {
        record.start();
        record.check(Step::Jobspec.is(Status::Pending("Nomad to parse the jobspec".into())));
        jobspec
            .warnings()
            .iter()
            .for_each(|problem| record.found(Finding::of_jobspec(Severity::Warning, problem)));
        let prepared = match translate(jobspec, args, nomad) {
            Ok(prepared) => prepared,
            Err(failure) => return refuse(&mut record, failure),
        };
        record.update(|subject| {
            (subject.name, subject.title) = (Line::from(&prepared.id), Line::from(&prepared.id))
        });
        record.update_job(|facts| {
            facts.id = Some(Line::from(&prepared.id));
            facts.namespace = Some(prepared.nomad.namespace().into());
            facts.kind = Some(prepared.typed().scheduler.into());
        });
        let identity =
            |one: &Prepared| (one.id.clone(), one.nomad.namespace().to_owned(), one.job["Region"].clone());
        if ready.iter().any(|(_, earlier)| identity(earlier) == identity(&prepared)) {
            return refuse(
                &mut record,
                Failure::usage(format!("two jobspecs define the job \"{}\"", prepared.id)),
            );
        }
        record.check(Step::Jobspec.is(Status::Passed("parsed".into())));
        record.set_aside();
        ready.push((record, prepared));
    }
    Some(ready)
}

fn open_record(path: &str, events: &Events) -> Record {
    let name = Line::from(jobspec::display_name(path));
    let job = Some(JobFacts { jobspec: Some(name.clone()), ..JobFacts::default() });
    Record::new(events, Subject { job, now: Some("nothing was registered".into()), ..Subject::named(name) })
}

pub fn refuse<T>(record: &mut Record, failure: Failure) -> Option<T> {
    record.start();
    record.check(Step::Jobspec.is(Status::Pending("the jobspec".into())));
    failure.conclude(record);
    None
}

fn load(paths: &[String], args: &Jobspecs) -> Result<Vec<Jobspec>, jobspec::Refusal> {
    let variable = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.to_str()?.strip_prefix("NOMAD_VAR_")?.to_owned(), value.to_string_lossy().into_owned()))
    };
    let options = jobspec::Options {
        vars: args.var.clone(),
        var_files: args.var_file.clone(),
        env: std::env::vars_os().filter_map(variable).collect(),
        sensitive: args.sensitive_var.clone(),
        json: args.json,
        lenient: args.hcl2_strict == Some(false),
    };
    jobspec::load(paths, &options, &|url| nomad::download(url, jobspec::MAX_FILE_BYTES), &secrets::register)
}

fn invalid(problems: &[Problem]) -> Failure {
    let findings = problems.iter().map(|problem| Finding::of_jobspec(Severity::Error, problem));
    Failure { outcome: Outcome::Invalid, findings: findings.collect() }
}

fn translate(jobspec: Jobspec, args: &Jobspecs, nomad: &Nomad) -> Result<Prepared, Failure> {
    let mut job = match jobspec.content() {
        Content::Job(job) => job.clone(),
        Content::Hcl { text, variables } => {
            // A token for one namespace may parse only in that one.
            let scoped =
                jobspec.namespace().map_or_else(|| nomad.clone(), |namespace| nomad.in_namespace(namespace));
            scoped.parse(text, variables).map_err(|error| match error.kind {
                ErrorKind::Rejected => invalid(&jobspec.explain(&error.message)),
                _ => error.into(),
            })?
        }
    };
    for (field, value) in
        [("ConsulNamespace", &args.consul_namespace), ("VaultNamespace", &args.vault_namespace)]
    {
        if let Some(value) = value.as_deref().filter(|value| !value.is_empty()) {
            job[field] = value.into();
        }
    }
    let text = |field: &str| job[field].as_str().filter(|value| !value.is_empty());
    let nomad = text("Namespace").map_or_else(|| nomad.clone(), |namespace| nomad.in_namespace(namespace));
    let nomad = text("Region").map_or_else(|| nomad.clone(), |region| nomad.in_region(region));
    let id = text("ID")
        .ok_or_else(|| Failure::new(Outcome::Invalid, Code::InvalidJobspec, "the job has no ID"))?;
    Ok(Prepared { id: id.to_owned(), jobspec, job, nomad })
}

impl Prepared {
    /// Reads the job as it is now, and carries over from it what is meant to stay. Done here and
    /// not by the server, so that a plan shows it and servers before 1.11 can preserve resources.
    pub fn inherit(&mut self, preserve: &Preserve) -> Result<Option<Job>, Failure> {
        let Some(current) = self.nomad.whole_job(&self.id)? else { return Ok(None) };
        // Dropping the key would be a change, and would run a finished batch job once more.
        if let Some(rerun) = current["Meta"].get(RERUN_KEY) {
            self.set_meta(RERUN_KEY, rerun.clone());
        }
        let namesake = |list: &'_ Value, item: &Value| {
            list.as_array()?.iter().find(|old| old["Name"] == item["Name"]).cloned()
        };
        for group in items(&mut self.job, "TaskGroups") {
            let Some(old_group) = namesake(&current["TaskGroups"], group) else { continue };
            if preserve.preserve_counts {
                group["Count"] = old_group["Count"].clone();
            }
            for task in items(group, "Tasks").filter(|_| preserve.preserve_resources) {
                if let Some(old_task) = namesake(&old_group["Tasks"], task) {
                    task["Resources"] = old_task["Resources"].clone();
                }
            }
        }
        let unreadable = |error| {
            Failure::new(Outcome::Unknown, Code::Unreachable, format!("cannot read the job: {error}"))
        };
        Job::deserialize(&current).map(Some).map_err(unreadable)
    }

    /// Has Nomad try the job without keeping it. Unlike `/v1/validate`, a plan also finds a missing
    /// namespace and a missing right.
    pub fn validate(&mut self, preserve: &Preserve) -> Result<(Plan, Option<Job>), Failure> {
        let current = self.inherit(preserve)?;
        // A plan lets this pass, and a register does not.
        let describe = |job: &Job| match job.kind() {
            Kind::Periodic => "periodic".to_owned(),
            Kind::Parameterized => "parameterized".to_owned(),
            _ => job.scheduler.clone(),
        };
        let (from, to) = (current.as_ref().map(describe), describe(&self.typed()));
        if let Some(from) = from.filter(|from| *from != to) {
            let message = format!("cannot update job from type \"{from}\" to \"{to}\"");
            return Err(self.refusal(nomad::Error::new(ErrorKind::Rejected, message)));
        }
        let plan =
            self.nomad.plan(&self.job, preserve.policy_override).map_err(|error| self.refusal(error))?;
        Ok((plan, current))
    }

    /// Without the defaults that the server fills in, but for the type.
    pub fn typed(&self) -> Job {
        let job = Job::deserialize(&self.job).unwrap_or_default();
        if job.scheduler.is_empty() { Job { scheduler: "service".into(), ..job } } else { job }
    }

    pub fn set_meta(&mut self, key: &str, value: Value) {
        if !self.job["Meta"].is_object() {
            self.job["Meta"] = Value::Null;
        }
        self.job["Meta"][key] = value;
    }

    /// An autoscaler's or an operator's count is lost with the next deploy, which surprises people.
    pub fn scale_downs(&self, current: Option<&Job>) -> Vec<Finding> {
        let Some(current) = current.filter(|job| !job.stop && job.kind() == Kind::Service) else {
            return Vec::new();
        };
        let warning = |group: &Value| {
            let old = current.group(group["Name"].as_str()?)?;
            let count = group["Count"].as_u64().or(group["Scaling"]["Min"].as_u64()).unwrap_or(1);
            let message = format!("this scales {} down from {} to {count}", old.name, old.count);
            let finding =
                Finding::warning(Code::ScaleDown, message).hint("--preserve-counts keeps the current counts");
            (count < old.count as u64)
                .then(|| finding.at(self.jobspec.locate(&Place::Group(old.name.clone()))))
        };
        self.job["TaskGroups"].as_array().into_iter().flatten().filter_map(warning).collect()
    }

    /// Nomad's refusal, pointing at the part of the jobspec that it names.
    pub fn refusal(&self, error: nomad::Error) -> Failure {
        let named = |before: &str| {
            Some(error.message.split_once(before)?.1.split_once(" validation failed")?.0.to_owned())
        };
        let place = match (named("Task group "), named("* Task ").filter(|task| !task.starts_with("group ")))
        {
            (Some(group), Some(task)) => Place::Task { group, task },
            (Some(group), None) => Place::Group(group),
            _ => Place::Job,
        };
        let mut failure = Failure::of_input(error);
        if failure.outcome == Outcome::Invalid {
            failure.findings =
                failure.findings.into_iter().map(|one| one.at(self.jobspec.locate(&place))).collect();
        }
        failure
    }
}

fn items<'a>(parent: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    parent.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten().filter(|item| item.is_object())
}

/// `1 warning:` and a list, as Nomad sends them.
pub fn nomad_warnings(text: &str) -> impl Iterator<Item = Finding> {
    let warnings = text
        .split("\n* ")
        .map(str::trim)
        .filter(|part| !part.is_empty() && !part.ends_with("warning:") && !part.ends_with("warnings:"));
    warnings.map(|warning| {
        Finding::warning(Code::NomadWarning, format!("Nomad warns: {}", words::one_line(warning)))
    })
}
