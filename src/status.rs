//! `status`: what runs, how it is, and who shipped it. It only reads.

use std::time::Duration;

use crate::cluster::Cluster;
use crate::http::{ErrorKind, SHARED_CONNECTIONS};
use crate::nomad::model::{Job, Kind, Moment};
use crate::nomad::{Nomad, Version};
use crate::plan::{Project, members};
use crate::record::{Command, Entry, JobRecord, State};
use crate::result::{
    Ending, Events, Fact, Failure, GroupCount, JobKey, JobStatus, Outcome, PastRelease, Record, Recorder,
    Status, Step,
};
use crate::verdict::version_health::History;
use crate::verdict::{self, CheckPolicy, Checks, Now, Rules, Snapshot, Target, Verdict, VersionView};
use crate::watch::{self, history, judged};
use crate::{parallel, words};

pub struct Request {
    pub jobs: Vec<String>,
    pub with_history: bool,
    pub project: Option<Project>,
}

/// Returns whether there was any job.
pub fn run(request: &Request, cluster: &Cluster, events: &Events) -> Result<bool, Failure> {
    let open = |(key, is_removed): (JobKey, bool)| {
        let cluster = cluster.for_job(&key);
        (Recorder::open(events, Record::of_job(&key.id, cluster.nomad.namespace())), key, is_removed, cluster)
    };
    let jobs: Vec<_> = jobs(request, cluster)?.into_iter().map(open).collect();
    let now = cluster.nomad.server_time()?;
    parallel::map(&jobs, SHARED_CONNECTIONS, |(recorder, key, is_removed, cluster)| {
        recorder.run(|| {
            let mut status = read(&key.id, request.with_history, now, cluster, recorder)?;
            if *is_removed && status.health.as_str() != STOPPED && status.version.is_some() {
                recorder.tell(Fact::Removed);
                status.notes.push("to stop: no longer in the repository".into());
            }
            let health = status.health.to_string();
            recorder.tell(Fact::StatusRead(Box::new(status)));
            recorder.check(Step::Setup.is(Status::Passed("read".into())));
            Ok(Ending::new(Outcome::Passed, health))
        })
    });
    Ok(!jobs.is_empty())
}

const STOPPED: &str = "stopped";

/// Each with whether its project's repository no longer has it.
fn jobs(
    Request { jobs: named, project, .. }: &Request,
    cluster: &Cluster,
) -> Result<Vec<(JobKey, bool)>, Failure> {
    let nomad = &cluster.nomad;
    let mut all = Vec::new();
    if let Some(project) = project {
        for one in members::owned(project.environment.read(nomad)?.jobs, &project.environment, cluster)? {
            let member = one.member;
            let is_removed = project
                .jobs
                .as_ref()
                .map_or(member.is_removed, |found| found.jobs.iter().all(|job| job.name != member.name));
            if (named.is_empty() && (one.job.is_some() || !is_removed)) || named.contains(&member.key.id) {
                all.push((member.key, is_removed));
            }
        }
    } else if named.is_empty() {
        let key =
            |id: &str, namespace: &str| JobKey { namespace: Some(namespace.to_owned()), ..JobKey::new(id) };
        all = match nomad.jobs_starting_with("") {
            Ok(listed) => listed
                .iter()
                .filter(|job| job.parent_id.is_empty())
                .map(|job| (key(&job.id, &job.namespace), false))
                .collect(),
            // A deploy token often may not list jobs.
            Err(denial) if denial.kind == ErrorKind::Denied => {
                let recorded =
                    cluster.records.jobs(nomad).ok().filter(|ids| !ids.is_empty()).ok_or(denial)?;
                recorded.iter().map(|id| (JobKey::new(id), false)).collect()
            }
            Err(error) => return Err(error.into()),
        };
    }
    for name in named {
        if all.iter().all(|(key, _)| key.id != *name) {
            all.push((JobKey::new(name), false));
        }
    }
    Ok(all)
}

fn read(
    id: &str,
    with_history: bool,
    now: Moment,
    cluster: &Cluster,
    recorder: &Recorder,
) -> Result<JobStatus, Failure> {
    let History { snapshot, versions, .. } = history::read(cluster, id)?;
    let record = cluster.records.read(id, &cluster.nomad, recorder).unwrap_or_default();
    let past = |entry: &Entry| past_release(entry, &versions);
    let history = with_history.then(|| record.releases.iter().map(past).collect());
    let Some(current) = versions.first() else {
        let has_completed = record.owner.as_ref().is_some_and(|owner| owner.completed.is_some());
        if record.releases.is_empty() && !has_completed {
            return Err(judged::no_such_job(&cluster.nomad, id));
        }
        let health = if has_completed { "completed, and collected" } else { "no longer in Nomad" };
        return Ok(JobStatus { health: health.into(), history, ..JobStatus::default() });
    };
    let job = &current.job;
    recorder.tell(Fact::Parsed {
        id: job.id.clone(),
        namespace: job.namespace.clone(),
        kind: job.scheduler.clone(),
    });
    let entry = record.current(&versions).filter(|entry| entry.command != Command::Promote);
    let shipped = || {
        record
            .releases
            .iter()
            .find(|one| one.command == Command::Deploy && one.is_same_job_as(current, &versions))
    };
    let (health, outcome) = health(job, &snapshot, now);
    let mut notes = notes(&record, &versions);
    if outcome == Some(Outcome::AwaitingPromotion) && notes.is_empty() {
        notes.push("held at its canaries".into());
    }
    if job.kind() == Kind::Periodic {
        notes.extend(last_launch(job, now, &cluster.nomad)?);
    }
    Ok(JobStatus {
        version: Some(job.version),
        health: health.into(),
        images: current.images().into_iter().map(Into::into).collect(),
        commit: entry.and_then(|_| shipped()?.origin.commit.clone()),
        release: entry.map(past),
        notes: notes.into_iter().map(Into::into).collect(),
        history,
    })
}

fn past_release(entry: &Entry, versions: &[Version]) -> PastRelease {
    let is_kept = |one: &Version| {
        Some(one.job.job_modify_index) == entry.modify_index && !one.job.stop && !one.job.kind().is_batch()
    };
    PastRelease {
        origin: entry.origin.clone(),
        command: entry.command.into(),
        state: entry.state.into(),
        has_failed: entry.has_failed,
        version: entry.version,
        replaced: entry.replaced,
        when: entry.ended.as_ref().unwrap_or(&entry.opened).into(),
        can_go_back: versions.iter().any(is_kept),
    }
}

/// By the rules of a verdict, on one look.
fn health(job: &Job, snapshot: &Snapshot, now: Moment) -> (String, Option<Outcome>) {
    if job.stop {
        return (STOPPED.into(), None);
    }
    let target = Target { marks_count_after: 0, ..Target::new(job.clone(), snapshot.latest_index()) };
    let checks = CheckPolicy { mode: Checks::Optional, ..CheckPolicy::default() };
    let rules = Rules { placement_timeout: Duration::MAX, max_failures: None, checks };
    let now = Now { moment: now.max(snapshot.latest_moment()), watched: Duration::ZERO };
    let view = VersionView::new(&target, &rules, snapshot, now);
    let judgement = verdict::judge(&view);
    let is_unread =
        |group| view.healthy(group).into_iter().any(|one| view.health_rules(group).is_out_of_sight(one));
    let counts = GroupCount::total(&judgement.groups);
    let text = match &judgement.verdict {
        _ if job.kind().has_children() => job.type_name().to_owned(),
        Verdict::Reached(ending) if ending.outcome == Outcome::Passed && job.groups.iter().any(is_unread) => {
            format!("{counts} running, checks not read")
        }
        Verdict::Reached(ending) if ending.outcome.is_pass() => {
            ending.reason.replace(" healthy (running, no health check)", " running")
        }
        Verdict::Reached(ending) => format!(
            "{}: {counts} {}",
            ending.outcome.words(),
            if job.kind().is_batch() { "completed" } else { "healthy" }
        ),
        Verdict::Waiting(_) | Verdict::Stalled(_) => {
            format!("{counts} {}", if job.kind().is_batch() { "completed" } else { "healthy" })
        }
    };
    (text, judgement.verdict.outcome())
}

fn notes(record: &JobRecord, versions: &[Version]) -> Vec<String> {
    let index = versions.first().map(|current| current.job.job_modify_index);
    let is_under_way = |last: &&Entry| {
        last.version.is_none() && last.sent.as_ref().is_none_or(|sent| Some(sent.after_index) <= index)
    };
    let Some(last) = record.releases.first().filter(is_under_way).or(record.current(versions)) else {
        return Vec::new();
    };
    let before =
        record.releases.get(1).filter(|before| last.command == Command::Rollback && before.has_failed);
    let undone = before.and_then(|entry| Some(format!("v{} failed and was rolled back", entry.version?)));
    let own = match last.state {
        State::Open => Some("its release is open"),
        State::Held => Some("held at its canaries"),
        State::Failed => Some("its release failed"),
        State::Detached => Some("never judged"),
        State::Passed | State::RolledBack => None,
    };
    own.map(String::from).into_iter().chain(undone).collect()
}

fn last_launch(parent: &Job, now: Moment, nomad: &Nomad) -> Result<Option<String>, Failure> {
    let listed = nomad
        .jobs_starting_with(&format!("{}/", parent.id))
        .unwrap_or_default()
        .into_iter()
        .map(|child| child.id);
    let evaluated =
        nomad.evaluations_of_children(&parent.id)?.into_iter().map(|evaluation| evaluation.job_id);
    // A child's ID ends in the second of its launch.
    let Some(id) = listed.chain(evaluated).max() else { return Ok(None) };
    let snapshot = watch::read_without_checks(nomad, &id)?;
    Ok(snapshot.job.as_ref().map(|child| {
        let (health, outcome) = health(child, &snapshot, now);
        let what = if outcome == Some(Outcome::Failed) { "failed".into() } else { health };
        format!(
            "last launch {} ago: {what}",
            words::span(Duration::from_secs(now.since(child.submit_time).as_secs()))
        )
    }))
}
