//! From jobspecs to jobs that are ready to send.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::request::{Deploy, RegisterOptions, Sources};
use super::submission::{Registration, typed};
use crate::cluster::Cluster;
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

/// One jobspec of a run, and how it is to be read and registered.
pub struct Entry<'a> {
    pub path: &'a str,
    pub register: RegisterOptions,
    pub variables: &'a jobspec::Options,
    pub follows_others: bool,
}

impl<'a> Entry<'a> {
    pub fn new(path: &'a str, deploy: &'a Deploy, follows_others: bool) -> Self {
        Self { path, register: deploy.register, variables: &deploy.sources.variables, follows_others }
    }
}

/// `None` if a jobspec has been refused, and has that as its result. `declared` are the variables of a
/// project's other jobspecs.
pub fn jobs(
    entries: &[Entry],
    sources: &Sources,
    declared: &BTreeSet<String>,
    cluster: &Cluster,
    events: &Events,
) -> Option<Vec<LoadedJob>> {
    let recorders: Vec<Recorder> = entries.iter().map(|entry| open_recorder(entry.path, events)).collect();
    let loaded = load_all(entries, sources, declared, cluster, &recorders);
    loaded
        .map_err(|(position, failure)| recorders.get(position).map(|recorder| refuse(recorder, failure)))
        .ok()
}

/// The jobs that these jobspecs define.
pub fn keys(paths: &[String], sources: &Sources, cluster: &Cluster) -> Result<Vec<JobKey>, Failure> {
    let names: Vec<_> = paths.iter().map(|path| (path.as_str(), &sources.variables)).collect();
    let jobspecs = read(&names, &BTreeSet::new()).map_err(|refusal| invalid(&refusal.problems))?;
    let key = |(jobspec, content): (Jobspec, Content)| {
        let (key, _) = parse(&jobspec, content, sources, &cluster.nomad)?;
        require_same_place(&key, &jobspec, sources).map(|()| key)
    };
    parallel::map(jobspecs, SHARED_CONNECTIONS, key).into_iter().collect()
}

fn read(
    names: &[(&str, &jobspec::Options)],
    declared: &BTreeSet<String>,
) -> Result<Vec<(Jobspec, Content)>, jobspec::Refusal> {
    let download =
        |url: &str| web::download(url, jobspec::MAX_FILE_BYTES).map_err(|error| format!("{error:#}"));
    jobspec::load(names, declared, &download, &secrets::register)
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
    entries: &[Entry],
    sources: &Sources,
    declared: &BTreeSet<String>,
    cluster: &Cluster,
    recorders: &[Recorder],
) -> Result<Vec<LoadedJob>, (usize, Failure)> {
    let Some(first) = recorders.first() else { return Ok(Vec::new()) };
    first.tell(Fact::Started);
    let jobspecs = read(&Vec::from_iter(entries.iter().map(|entry| (entry.path, entry.variables))), declared);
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
        require_same_place(&name, &jobspec, sources).map_err(|failure| (position, failure))?;
        recorder.check(Step::Jobspec.is(Status::Passed("parsed".into())));
        recorder.tell(Fact::Queued);
        jobspec.given_values().for_each(|(name, value)| secrets::logs::note(name, value));
        let is_as_written = sources.consul_namespace.is_none() && sources.vault_namespace.is_none();
        let jobspec = Arc::new(jobspec);
        let registration = Registration {
            jobspec,
            job,
            is_as_written,
            options: entries[position].register,
            saved: None,
            follows_others: entries[position].follows_others,
        };
        loaded.push(LoadedJob { key: name, registration, recorder: recorder.clone() });
    }
    Ok(loaded)
}

/// To Nomad the jobspec wins, which sends a staging pipeline's job to production.
fn require_same_place(job: &JobKey, jobspec: &Jobspec, sources: &Sources) -> Result<(), Failure> {
    for (what, given, own) in
        [("namespace", &sources.namespace, &job.namespace), ("region", &sources.region, &job.region)]
    {
        if let (Some(given), Some(own)) = (given, own)
            && given != own
            && given != "*"
        {
            let message = format!("this run is for the {what} \"{given}\", but the jobspec says \"{own}\"");
            let hint = format!(
                "give the {what} in one place, or the same in both: see --{what} and NOMAD_{}",
                what.to_uppercase()
            );
            let finding =
                Finding::error(Code::InvalidUsage, message).hint(hint).at(jobspec.locate(&Place::Job));
            return Err(Failure { outcome: Outcome::Invalid, findings: vec![finding] });
        }
    }
    Ok(())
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
                // A token for the run's namespace is denied in another.
                ErrorKind::Denied => {
                    let key = JobKey { namespace: jobspec.namespace().map(String::from), ..JobKey::new("") };
                    require_same_place(&key, jobspec, sources).err().unwrap_or_else(|| error.into())
                }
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
