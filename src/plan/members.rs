//! A project's jobs as its record has them. A command that takes them from there needs no jobspec.

use super::context::Context;
use super::job::Claim;
use super::order;
use super::request::{Action, Project, Request, Stop};
use super::subjects::{self, Subject, Wanted};
use crate::cluster::Cluster;
use crate::http::SHARED_CONNECTIONS;
use crate::nomad::model::Job;
use crate::parallel;
use crate::record::{Command, Entry, Environment, Holder, JobRecord, Member, State};
use crate::result::{Code, Events, Failure, Finding, JobFacts, JobKey, Outcome};

/// A member that the job's own record gives to the project too.
pub struct Owned {
    pub member: Member,
    /// `None` once Nomad has collected it.
    pub job: Option<Job>,
    record: JobRecord,
    /// Why that record cannot be used. It is then empty, and nothing shows whose the job is.
    doubt: Option<Failure>,
}

pub fn owned(
    members: Vec<Member>,
    environment: &Environment,
    cluster: &Cluster,
) -> Result<Vec<Owned>, Failure> {
    let read = |member: Member| {
        let nomad = cluster.for_job(&member.key).nomad;
        let job = nomad.job(&member.key.id)?;
        let (record, doubt) = match cluster.records.require(&member.key.id, &nomad)? {
            Ok(record) => (record, None),
            Err(doubt) => (JobRecord::default(), Some(doubt)),
        };
        let is_owned = doubt.is_some() || record.belongs_to(environment, job.as_ref());
        Ok::<_, Failure>(is_owned.then_some(Owned { member, job, record, doubt }))
    };
    parallel::map(members, SHARED_CONNECTIONS, read).into_iter().filter_map(Result::transpose).collect()
}

/// The project's jobs that still run, and have no jobspec in a whole deploy.
pub fn removed(project: &Project, present: &[Subject], cluster: &Cluster) -> Result<Vec<JobKey>, Failure> {
    let present: Vec<JobKey> = present.iter().map(|subject| cluster.whole_key(&subject.key)).collect();
    let mut members = project.environment.read(&cluster.nomad)?.jobs;
    members.retain(|member| {
        !present.iter().any(|key| key.id == member.key.id && key.namespace == member.key.namespace)
    });
    let runs = |one: &Owned| {
        one.doubt.is_none()
            && one.job.as_ref().is_some_and(|job| !(job.stop || (job.kind().is_batch() && job.is_dead())))
    };
    Ok(owned(members, &project.environment, cluster)?
        .into_iter()
        .filter(runs)
        .map(|one| one.member.key)
        .collect())
}

/// `None` for a command that names its jobs in another way.
pub fn subjects(
    request: &Request,
    project: &Project,
    cluster: &Cluster,
    events: &Events,
) -> Result<Option<Vec<Subject>>, Failure> {
    let (named, wanted) = match &request.action {
        Action::Deploy(_) | Action::PromoteFrom(_) | Action::RollbackFrom(_) | Action::Dispatch(..) => {
            return Ok(None);
        }
        Action::Wait { jobs, version } => (&jobs.paths, Wanted::Wait(*version)),
        Action::Promote { jobs, version } => (jobs, Wanted::Promote(*version)),
        Action::Rollback { jobs, to } => (jobs, Wanted::Rollback(*to)),
        Action::Restart(jobs) => (jobs, Wanted::Restart),
        Action::Stop(jobs, stop) => {
            (&jobs.paths, Wanted::Stop(Stop { if_exists: stop.if_exists || jobs.paths.is_empty(), ..*stop }))
        }
    };
    let record = project.environment.read(&cluster.nomad)?;
    let mut chosen: Vec<(Member, Wanted)> = if named.is_empty() {
        if record.jobs.is_empty() {
            require_no_unnamed_jobs(project, cluster)?;
        }
        let mut jobs = owned(record.jobs, &project.environment, cluster)?;
        for doubt in jobs.iter_mut().filter_map(|one| one.doubt.take()) {
            // One job's record must not keep the others from going back.
            match wanted {
                Wanted::Rollback(_) => events.warn(format!("{}; its job is left out", doubt.message())),
                _ => return Err(doubt.hint("name the jobs")),
            }
        }
        of_whole_project(&wanted, &jobs, &record.releases, request)?
    } else {
        let is_called = |member: &Member, name: &String| member.name == *name || member.key.id == *name;
        let mut members = record.jobs;
        members.retain(|member| named.iter().any(|name| is_called(member, name)));
        for name in named {
            if !members.iter().any(|member| is_called(member, name)) {
                members.push(Member {
                    key: JobKey::new(name),
                    name: name.clone(),
                    needs: Vec::new(),
                    is_removed: false,
                });
            }
        }
        members.into_iter().map(|member| (member, wanted.clone())).collect()
    };
    let mut needs: order::Needs = (0..chosen.len())
        .map(|own| (0..own).filter(|other| comes_after(&chosen[own].0, &chosen[*other].0)).collect())
        .collect();
    if matches!(wanted, Wanted::Rollback(_) | Wanted::Stop(_)) {
        needs = order::reversed(&needs, &Vec::from_iter((0..chosen.len()).rev()));
        chosen.reverse();
    }
    let subject = |((member, wanted), needs): ((Member, Wanted), _)| Subject {
        name: member.name,
        ..subjects::open(member.key, wanted, needs, cluster, events)
    };
    Ok(Some(chosen.into_iter().zip(needs).map(subject).collect()))
}

/// What a project shipped before it had environments is no environment's until that has deployed it.
fn require_no_unnamed_jobs(project: &Project, cluster: &Cluster) -> Result<(), Failure> {
    let unnamed = Environment { name: None, ..project.environment.clone() };
    let members = unnamed.read(&cluster.nomad)?.jobs;
    match owned(members, &unnamed, cluster)?.iter().find(|one| one.job.is_some()) {
        Some(one) => Err(Failure::usage(format!(
            "{} was deployed before the project had environments",
            one.member.name
        ))
        .hint("deploy this environment once, or name the jobs")),
        None => Ok(()),
    }
}

/// For a rollback that has taken the lease from a deploy. It was meant for that release, and not the one before.
pub fn require_written(stopped: &Holder, project: &Project, cluster: &Cluster) -> Result<(), Failure> {
    let jobs = owned(project.environment.read(&cluster.nomad)?.jobs, &project.environment, cluster)?;
    if stopped.command != "deploy"
        || jobs.iter().any(|one| entry_of(one, &[&stopped.origin.release]).is_some())
    {
        return Ok(());
    }
    let message =
        format!("{stopped} has been stopped before it changed a job, so there is nothing to take back");
    Err(Failure::new(Outcome::Invalid, Code::NowhereToGo, message)
        .hint("another rollback undoes the release before it"))
}

/// A job of another environment in the same file is a slip, such as a forgotten `--namespace`. One of another
/// project has moved here.
pub fn require_own(job: &Job, context: &Context) -> Result<(), Failure> {
    let Some((project, record)) = context.project.and_then(|project| Some((project, context.record()?)))
    else {
        return Ok(());
    };
    let owner = record.owner.as_ref().map(|owner| &owner.environment);
    let Some(owner) = owner
        .filter(|owner| !project.inherits_from(owner) && record.belongs_to(owner, Some(job)) && !job.stop)
    else {
        return Ok(());
    };
    if owner.project != project.environment.project {
        let message =
            format!("{} was the project {}'s, and a deploy makes it this one's", job.id, owner.project);
        context.recorder.found(Finding::warning(Code::OtherOwner, message));
    } else if let Some(name) = owner.name.as_ref().filter(|_| owner.name != project.environment.name) {
        let message = format!("{} in the namespace {} is the environment {name}'s", job.id, job.namespace);
        return Err(Failure::new(Outcome::Invalid, Code::OtherOwner, message)
            .hint("give each environment a namespace of its own, in the file or with --namespace"));
    }
    Ok(())
}

/// A removed job is stopped after all the others have passed.
fn comes_after(job: &Member, other: &Member) -> bool {
    job.needs.contains(&other.name) || (job.is_removed && !other.is_removed)
}

fn of_whole_project(
    wanted: &Wanted,
    jobs: &[Owned],
    releases: &[String],
    request: &Request,
) -> Result<Vec<(Member, Wanted)>, Failure> {
    let each = |is_taken: &dyn Fn(&Owned) -> bool, wanted: &Wanted| {
        Vec::from_iter(
            jobs.iter().filter(|one| is_taken(one)).map(|one| (one.member.clone(), wanted.clone())),
        )
    };
    let is_live = |one: &Owned| {
        !one.member.is_removed && one.job.as_ref().is_some_and(|job| job.kind().is_long_lived())
    };
    let of_releases = |releases: &[&String], work: fn(Box<JobFacts>) -> Wanted| {
        let taken = jobs.iter().filter_map(|one| {
            Some((one.member.clone(), work(Box::new(facts(one, entry_of(one, releases)?)))))
        });
        Vec::from_iter(taken)
    };
    match wanted {
        Wanted::Stop(_) => Ok(each(&|_| true, wanted)),
        _ if jobs.is_empty() => Err(Failure::not_found("the project has no job in this environment yet")
            .hint("`nomad-gate deploy` makes its record")),
        Wanted::Rollback(_) => {
            let last = releases
                .iter()
                .map(|release| of_releases(&[release], Wanted::Undo))
                .find(|undone| !undone.is_empty());
            last.ok_or_else(|| {
                Failure::new(
                    Outcome::Invalid,
                    Code::NowhereToGo,
                    "no release of the project has changed a job",
                )
                .hint("name the jobs to take back")
            })
        }
        Wanted::Promote(_) => {
            let last = jobs.iter().filter_map(|one| one.record.releases.first());
            let held: Vec<&String> = last
                .filter(|entry| matches!(entry.state, State::Held | State::Detached))
                .map(|entry| &entry.origin.release)
                .collect();
            let is_broken = |one: &&Owned| {
                entry_of(one, &held).is_some_and(|entry| {
                    matches!(entry.state, State::Open | State::Failed | State::RolledBack)
                })
            };
            if let Some(broken) = jobs.iter().find(is_broken) {
                let message = format!("the held release is not whole: {} did not pass", broken.member.name);
                return Err(Failure::usage(message).hint("deploy it again, or name the jobs to promote"));
            }
            let is_unfinished = |one: &&Owned| {
                one.record.releases.first().zip(one.job.as_ref()).is_some_and(|(last, job)| {
                    last.state == State::Open && last.modify_index == Some(job.job_modify_index)
                })
            };
            if let Some(open) = jobs.iter().find(is_unfinished).filter(|_| held.is_empty()) {
                let message =
                    format!("the last release is not held: it ended before {} had passed", open.member.name);
                return Err(Failure::usage(message).hint("deploy it again, or name the jobs to promote"));
            }
            if held.is_empty() && request.options.has_gates() {
                return Ok(each(&is_live, &Wanted::Wait(None)));
            }
            // A hotfix since may have replaced a job that was not held.
            let is_last = |(member, _): &(Member, Wanted)| {
                jobs.iter().any(|one| {
                    one.member == *member
                        && !member.is_removed
                        && entry_of(one, &held) == one.record.releases.first()
                })
            };
            Ok(of_releases(&held, Wanted::Adopt).into_iter().filter(is_last).collect())
        }
        Wanted::Restart => Ok(each(&is_live, wanted)),
        _ => Ok(each(
            &|one| {
                !one.member.is_removed
                    && (one.job.is_some()
                        || one.record.owner.as_ref().is_none_or(|owner| owner.completed.is_none()))
            },
            wanted,
        )),
    }
}

/// What one of these releases did to the job.
fn entry_of<'a>(one: &'a Owned, releases: &[&String]) -> Option<&'a Entry> {
    one.record
        .releases
        .iter()
        .find(|entry| releases.contains(&&entry.origin.release) && entry.command != Command::Rollback)
}

/// As that release's result file would have it.
fn facts(one: &Owned, entry: &Entry) -> JobFacts {
    // Nomad collects a job that has ended, and a stopped one.
    let kind = one
        .job
        .as_ref()
        .map_or(if one.member.is_removed { "service" } else { "batch" }, |job| &job.scheduler);
    JobFacts {
        kind: Some(kind.into()),
        version: entry.version,
        modify_index: entry.modify_index,
        sent: entry.sent.clone(),
        removed: one.member.is_removed,
        ..JobFacts::default()
    }
}

pub fn claim(request: &Request, subjects: &[Subject], cluster: &Cluster) -> Option<Claim> {
    let project = request.project.as_ref()?;
    let declared = |subject: &Subject| {
        let job = project.jobs.as_ref()?.jobs.iter().find(|job| job.name == subject.name)?;
        let needs = job.needs.iter().cloned().collect();
        let member = Member {
            key: cluster.whole_key(&subject.key),
            name: subject.name.clone(),
            needs,
            is_removed: false,
        };
        matches!(subject.wanted, Wanted::Deploy(_)).then_some(member)
    };
    Some(Claim {
        environment: project.environment.clone(),
        jobs: subjects.iter().filter_map(declared).collect(),
        is_whole: matches!(&request.action, Action::Deploy(deploy) if deploy.sources.paths.is_empty()),
        purges_all: matches!(&request.action, Action::Stop(jobs, stop) if stop.purge && jobs.paths.is_empty()),
        is_release: matches!(request.action, Action::Deploy(_)),
    })
}
