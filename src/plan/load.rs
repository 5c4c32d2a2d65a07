//! From jobspecs to jobs that are ready to send.

use std::sync::Arc;

use serde_json::Value;

use super::request::{Deploy, Sources};
use super::submission::{Registration, typed};
use super::{digests, preflight};
use crate::cluster::Cluster;
use crate::deadline::Deadline;
use crate::http::{ErrorKind, SHARED_CONNECTIONS, web};
use crate::jobspec::{self, Content, Jobspec, Place, Problem};
use crate::nomad::Nomad;
use crate::result::{
    Code, Events, Fact, Failure, Finding, JobKey, Outcome, Record, Recorder, Severity, Status, Step,
};
use crate::{parallel, secrets};

pub struct LoadedJob {
    pub key: JobKey,
    pub registration: Registration,
    pub recorder: Recorder,
}

/// `None` if a jobspec has been refused, and has that as its result.
pub fn jobs(
    paths: &[String],
    deploy: &Deploy,
    needs: &[Vec<usize>],
    cluster: &Cluster,
    events: &Events,
) -> Option<Vec<LoadedJob>> {
    let recorders: Vec<Recorder> = paths.iter().map(|path| open_recorder(path, events)).collect();
    let mut jobs = match load_all(paths, deploy, cluster, &recorders) {
        Ok(jobs) => jobs,
        Err((position, failure)) => {
            refuse(recorders.get(position)?, failure);
            return None;
        }
    };
    for (job, needs) in jobs.iter_mut().zip(needs) {
        job.registration.follows_others = !needs.is_empty();
    }
    (!deploy.register.pin_images || pin_images(&mut jobs, cluster)).then_some(jobs)
}

/// Whether every tag was resolved. If not, each job with a miss has that as its result.
fn pin_images(jobs: &mut [LoadedJob], cluster: &Cluster) -> bool {
    let deadline = Deadline::after(digests::LOOKUP_TIMEOUT);
    let errors = parallel::map_all(&mut *jobs, |LoadedJob { key, registration, recorder }| {
        recorder.tell(Fact::Started);
        recorder.check(Step::Images.is(Status::Pending("its images to be looked up".into())));
        let digests::Pinning { pinned, warnings, errors } =
            digests::pin(registration, &cluster.for_job(key), deadline);
        if errors.is_empty() {
            recorder.check(Step::Images.is(Status::Passed(format!("{} pinned", pinned.len()))));
            for fact in pinned.into_iter().map(Fact::ImagePinned) {
                recorder.tell(fact);
            }
            recorder.tell(Fact::Queued);
        }
        for warning in warnings {
            recorder.found(warning);
        }
        errors
    });
    if errors.iter().all(Vec::is_empty) {
        return true;
    }
    parallel::map_all(jobs.iter().zip(errors), |(job, mut findings)| {
        findings.extend(preflight::template_misses(&job.registration, &cluster.for_job(&job.key), deadline));
        let is_miss =
            |one: &Finding| matches!(one.code, Code::ImageMissing | Code::VariableMissing | Code::KeyMissing);
        findings.sort_by_key(|finding| !is_miss(finding));
        let Some(first) = findings.first() else { return };
        let outcome = if is_miss(first) { Outcome::Invalid } else { Outcome::Unknown };
        job.recorder.run(|| Err(Failure { outcome, findings }));
    });
    false
}

/// Ends a job that cannot be registered as it is written.
pub(super) fn refuse(recorder: &Recorder, failure: Failure) {
    recorder.run(|| {
        recorder.check(Step::Jobspec.is(Status::Pending("the jobspec".into())));
        Err(failure)
    });
}

fn open_recorder(path: &str, events: &Events) -> Recorder {
    let recorder = Recorder::open(events, Record::of_jobspec(&jobspec::display_name(path)));
    recorder.tell(Fact::Observed("nothing was registered".into()));
    recorder
}

/// A failure comes with the position of the jobspec that it is about.
fn load_all(
    paths: &[String],
    Deploy { sources, register, .. }: &Deploy,
    cluster: &Cluster,
    recorders: &[Recorder],
) -> Result<Vec<LoadedJob>, (usize, Failure)> {
    let Some(first) = recorders.first() else { return Ok(Vec::new()) };
    first.tell(Fact::Started);
    let download =
        |url: &str| web::download(url, jobspec::MAX_FILE_BYTES).map_err(|error| format!("{error:#}"));
    let jobspecs = jobspec::load(paths, &sources.variables, &download, &secrets::register);
    first.tell(Fact::Queued);
    let jobspecs = jobspecs.map_err(|refusal| (refusal.jobspec, invalid(&refusal.problems)))?;

    first.tell(Fact::Started);
    first.check(Step::Jobspec.is(Status::Pending("Nomad to parse the jobspec".into())));
    let parsed = parallel::map(jobspecs, SHARED_CONNECTIONS, |(jobspec, content)| {
        let parsed = parse(&jobspec, content, sources, &cluster.nomad);
        (jobspec, parsed)
    });

    let mut loaded: Vec<LoadedJob> = Vec::new();
    for (position, (recorder, (jobspec, parsed))) in recorders.iter().zip(parsed).enumerate() {
        for problem in jobspec.warnings() {
            recorder.found(Finding::of_jobspec(Severity::Warning, problem));
        }
        let (name, job) = parsed.map_err(|failure| (position, failure))?;
        recorder.tell(Fact::Parsed {
            id: name.id.clone(),
            namespace: cluster.for_job(&name).nomad.namespace().to_owned(),
            kind: typed(&job).scheduler,
        });
        if loaded.iter().any(|earlier| is_same_job(&earlier.key, &name, cluster)) {
            return Err((position, Failure::usage(format!("two jobspecs define the job \"{}\"", name.id))));
        }
        recorder.check(Step::Jobspec.is(Status::Passed("parsed".into())));
        recorder.tell(Fact::Queued);
        for warning in overridden_flags(&name, sources) {
            recorder.found(warning.at(jobspec.locate(&Place::Job)));
        }
        let jobspec = Arc::new(jobspec);
        let registration =
            Registration { jobspec, job, options: *register, saved: None, follows_others: false };
        loaded.push(LoadedJob { key: name, registration, recorder: recorder.clone() });
    }
    Ok(loaded)
}

fn overridden_flags(job: &JobKey, sources: &Sources) -> Vec<Finding> {
    let mut warnings = Vec::new();
    for (what, flag, own) in [
        ("namespace", &sources.namespace_flag, &job.namespace),
        ("region", &sources.region_flag, &job.region),
    ] {
        if let (Some(flag), Some(own)) = (flag, own)
            && flag != own
        {
            let message =
                format!("--{what} says \"{flag}\", but the jobspec says \"{own}\", and the jobspec wins");
            warnings.push(Finding::warning(Code::FlagOverridden, message));
        }
    }
    warnings
}

fn is_same_job(one: &JobKey, other: &JobKey, cluster: &Cluster) -> bool {
    one.id == other.id
        && one.region == other.region
        && cluster.for_job(one).nomad.namespace() == cluster.for_job(other).nomad.namespace()
}

fn invalid(problems: &[Problem]) -> Failure {
    let findings = problems.iter().map(|problem| Finding::of_jobspec(Severity::Error, problem));
    Failure { outcome: Outcome::Invalid, findings: findings.collect() }
}

fn parse(
    jobspec: &Jobspec,
    content: Content,
    sources: &Sources,
    nomad: &Nomad,
) -> Result<(JobKey, Value), Failure> {
    let mut job = match content {
        Content::Job(job) => job,
        Content::Hcl { text, variables } => {
            // A token for one namespace may parse only in that one.
            let scoped =
                jobspec.namespace().map_or_else(|| nomad.clone(), |namespace| nomad.in_namespace(namespace));
            scoped.parse(&text, &variables).map_err(|error| match error.kind {
                ErrorKind::Rejected => invalid(&jobspec.explain(&error.message)),
                _ => error.into(),
            })?
        }
    };
    for (field, value) in
        [("ConsulNamespace", &sources.consul_namespace), ("VaultNamespace", &sources.vault_namespace)]
    {
        if let Some(value) = value.as_deref().filter(|value| !value.is_empty()) {
            job[field] = value.into();
        }
    }
    let text = |field: &str| job[field].as_str().filter(|value| !value.is_empty()).map(str::to_owned);
    let id = text("ID")
        .ok_or_else(|| Failure::new(Outcome::Invalid, Code::InvalidJobspec, "the job has no ID"))?;
    Ok((JobKey { id, namespace: text("Namespace"), region: text("Region") }, job))
}
