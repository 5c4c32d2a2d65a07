//! Settling which job version a verdict is about.

use std::collections::BTreeSet;

use super::job::JobSource;
use super::watcher::Watch;
use crate::cluster::Cluster;
use crate::nomad::model::{Deployment, Job, Kind};
use crate::nomad::{Nomad, Registered, versions};
use crate::result::Failure;
use crate::result::Recorder;
use crate::result::{Fact, VersionOrigin};
use crate::verdict::{CheckPolicy, Snapshot, Target};
use crate::{diagnose, words};

pub struct JudgedVersion {
    pub target: Target,
    pub watch: Watch<JobSource>,
}

impl JudgedVersion {
    fn new(mut target: Target, watch: Watch<JobSource>, nomad: &Nomad) -> Result<Self, Failure> {
        if let Some(first) = first_with_same_work(&target, watch.snapshot(), nomad)? {
            target.first = first;
        }
        Ok(Self { target, watch })
    }

    pub fn announce(self, arrival: VersionOrigin, recorder: &Recorder) -> Self {
        recorder.tell(Fact::Observed(diagnose::what_runs(self.watch.snapshot())));
        recorder.tell(Fact::Judging((&self.target.job).into(), arrival));
        self
    }
}

/// The version that a register or a revert made or left.
pub fn registered(
    cluster: &Cluster,
    id: &str,
    reply: &Registered,
    checks: CheckPolicy,
) -> Result<JudgedVersion, Failure> {
    if reply.overtaken {
        return Err(Failure::superseded(
            "Nomad's reply was lost, and someone else has changed the job since",
        ));
    }
    let nomad = &cluster.nomad;
    nomad.let_scheduler_run(reply);
    let arrival_index = reply.job_modify_index.max(reply.eval_create_index);
    let mut source = JobSource::new(id, &cluster.consul);
    source.count_marks_after(checks.marks_count_after(arrival_index));
    let watch = Watch::start(nomad, source)?;
    let is_ours = |job: &Job| job.job_modify_index <= reply.job_modify_index;
    let job = match watch.snapshot().job.clone() {
        Some(current) if is_ours(&current) => current,
        None => return Err(Failure::superseded("the job was purged")),
        Some(current) => {
            let ours = nomad.versions(id)?.into_iter().map(|version| version.job).find(is_ours);
            ours.ok_or_else(|| Failure::superseded(format!("v{} has replaced it", current.version)))?
        }
    };
    let evaluation_index = reply.eval_create_index.max(job.job_modify_index);
    JudgedVersion::new(Target { evaluation_index, ..Target::new(job, arrival_index) }, watch, nomad)
}

/// A version that someone else made: the last that was submitted, unless one is named.
pub fn existing(cluster: &Cluster, id: &str, version: Option<u64>) -> Result<JudgedVersion, Failure> {
    let nomad = &cluster.nomad;
    let watch = Watch::start(nomad, JobSource::new(id, &cluster.consul))?;
    let snapshot = watch.snapshot();
    let current = snapshot.job.clone().ok_or_else(|| no_such_job(nomad, id))?;
    if let Some(version) = version.filter(|version| *version > current.version) {
        return Err(Failure::not_found(format!(
            "there is no v{version}; the latest is v{}",
            current.version
        )));
    }
    let arrival_index = snapshot.latest_index();
    if version == Some(current.version) || (version.is_none() && !may_be_auto_revert(&current, snapshot)) {
        return JudgedVersion::new(Target::new(current, arrival_index), watch, nomad);
    }

    let versions = nomad.versions(id)?;
    // An auto-revert is Nomad's answer to a failed version, and nobody's submission.
    let wanted = version.unwrap_or(current.version - 1);
    let named = versions.iter().map(|version| &version.job).find(|job| job.version == wanted);
    let auto_reverted_to = named
        .and_then(|job| snapshot.deployment_of(job)?.reverted_to())
        .or_else(|| versions::auto_reverted_to(&versions, wanted));
    let target = match named {
        _ if version.is_none() && auto_reverted_to.is_none() => Target::new(current, arrival_index),
        Some(job) => Target { auto_reverted_to, ..Target::new(job.clone(), arrival_index) },
        None => return Err(Failure::superseded(format!("v{} has replaced v{wanted}", current.version))),
    };
    JudgedVersion::new(target, watch, nomad)
}

/// A version that the plan has settled on. If it has been replaced since, its verdict says so.
pub fn planned(cluster: &Cluster, target: &Target) -> Result<JudgedVersion, Failure> {
    let watch = Watch::start(&cluster.nomad, JobSource::new(&target.job.id, &cluster.consul))?;
    Ok(JudgedVersion { target: target.clone(), watch })
}

/// `None` if the job has changed since it was read.
pub fn if_current(cluster: &Cluster, read: &Job) -> Result<Option<JudgedVersion>, Failure> {
    let nomad = &cluster.nomad;
    let watch = Watch::start(nomad, JobSource::new(&read.id, &cluster.consul))?;
    let current = watch.snapshot().job.clone().filter(|job| job.job_modify_index == read.job_modify_index);
    let arrival_index = watch.snapshot().latest_index();
    current.map(|job| JudgedVersion::new(Target::new(job, arrival_index), watch, nomad)).transpose()
}

/// Nomad collects a failed deployment within minutes, and then only the versions can tell.
fn may_be_auto_revert(current: &Job, snapshot: &Snapshot) -> bool {
    if !current.kind().is_long_lived() || current.version < 2 {
        return false;
    }
    let previous = Job { version: current.version - 1, ..current.clone() };
    snapshot.deployment_of(&previous).is_none_or(Deployment::has_failed)
}

/// A change that Nomad applies in place does not run a sysbatch job again, and its allocations keep
/// their version. This is the oldest version whose runs count for ours.
fn first_with_same_work(target: &Target, snapshot: &Snapshot, nomad: &Nomad) -> Result<Option<Job>, Failure> {
    let ours = &target.job;
    if ours.kind() != Kind::Sysbatch || snapshot.allocations.iter().all(|a| a.job_version == ours.version) {
        return Ok(None);
    }
    let versions = nomad.versions(&ours.id)?;
    let mut older = versions.iter().skip_while(|version| version.job.version != ours.version);
    let Some(newest) = older.next() else { return Ok(None) };
    let same = older.take_while(|version| !version.job.stop && version.does_same_work_as(newest));
    Ok(same.last().map(|version| version.job.clone()))
}

pub fn no_such_job(nomad: &Nomad, id: &str) -> Failure {
    let here = format!("there is no job \"{id}\" in namespace \"{}\"", nomad.namespace());
    match elsewhere(&nomad.for_evidence(), id) {
        Ok(Some(failure)) => failure,
        _ => Failure::not_found(here).hint("give the job's whole ID, and check --namespace"),
    }
}

/// For a job that is not in the default namespace, where it was looked for only because none was given.
pub fn elsewhere(nomad: &Nomad, id: &str) -> Result<Option<Failure>, Failure> {
    let namespaces = if nomad.has_namespace() { BTreeSet::new() } else { nomad.namespaces_with(id)? };
    let message = format!(
        "there is no job \"{id}\" in namespace \"default\"; it is in {}",
        words::some_of(&namespaces, 5)
    );
    Ok(namespaces.first().map(|first| Failure::not_found(message).hint(format!("give --namespace {first}"))))
}
