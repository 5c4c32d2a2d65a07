//! Stopping a job and proving it, then its children, and only then purging.

use super::context::Context;
use crate::deadline::Deadline;
use crate::nomad::model::{Allocation, Job};
use crate::nomad::{Nomad, versions};
use crate::plan::{Stop, Switch};
use crate::result::{
    Code, Ending, Fact, Failure, Finding, Outcome, Progress, Status, Step, VersionOrigin, WriteKind,
};
use crate::verdict::stop::{self, StoppedJob};
use crate::verdict::{Judgement, Verdict};
use crate::watch::{self, FindingCollector, JobSource, Watch};
use crate::{diagnose, parallel, words};

const MAX_NAMED: usize = 5;
const CHILDREN_AT_ONCE: usize = 16;

/// `read` is the job as the plan found it.
pub fn run(read: Option<&Job>, options: Stop, context: &Context) -> Result<Ending, Failure> {
    let (id, recorder) = (&context.job.key.id, context.recorder);
    recorder.check(Step::Stop.is(Status::Pending("Nomad to stop the job".into())));
    let Some(mut stopping) = Stopping::begin(id, read, context)? else {
        if !options.if_exists {
            return Err(Failure::superseded("someone else has purged the job"));
        }
        recorder.check(Step::Stop.is(Status::Skipped("there is no such job".into())));
        let ending = see_to_children(id, None, options, context)?;
        if ending.is_none() && options.purge {
            forget(context);
        }
        return Ok(ending.unwrap_or_else(|| Ending::new(Outcome::Passed, "there is no such job")));
    };
    let job = stopping.stopped.job.clone();
    let arrival = if job.stop { VersionOrigin::StoppedEarlier } else { VersionOrigin::Stopped };
    let stop = stopping.watch.snapshot().job.as_ref().filter(|now| now.stop).unwrap_or(&job);
    recorder.tell(Fact::Judging(stop.into(), arrival));
    recorder.tell(Fact::Resumable(None));
    recorder.check(Step::Stop.is(Status::Passed(format!("v{} is the stop", stop.version))));
    if !job.stop {
        context.keeper.made(stop, context);
        recorder.tell(Fact::Replaced { previous_version: job.version, changes: Vec::new() });
    }
    let ending = stopping.wait(context, |judgement, running| {
        recorder.tell(judgement.fact());
        if running > 0 {
            recorder.tell(Fact::Progressed(Progress::Stopping { running }));
        }
    })?;
    if !ending.outcome.is_pass() {
        recorder.tell(Fact::Observed(stopping.what_is_left()));
        return Ok(ending);
    }
    recorder.tell(Fact::Observed(diagnose::what_runs(stopping.watch.snapshot())));
    if let Some(ending) = see_to_children(id, Some(&job), options, context)? {
        return Ok(ending);
    }
    if !options.purge {
        return Ok(ending);
    }
    recorder.check(Step::Purge.is(Status::Pending("Nomad to purge the job".into())));
    purge(id, context)?;
    recorder.tell(Fact::Purged);
    forget(context);
    recorder.tell(Fact::Observed("nothing is running; the job no longer exists".into()));
    recorder.check(Step::Purge.is(Status::Passed("purged".into())));
    Ok(Ending::new(Outcome::Passed, "stopped and purged"))
}

fn forget(Context { job, cluster, recorder, writer, keeper, .. }: &Context) {
    keeper.forget();
    if let Some(permit) = writer.permit_for_records().filter(|_| job.record.is_some()) {
        cluster.records.delete(&job.key.id, &cluster.nomad, permit, recorder);
    }
}

/// Stops a batch job of a red run if none of it has started, or it would run later with nobody watching.
/// Returns whether it tried to.
pub fn withdraw(ours: &Job, context @ Context { job, cluster, recorder, .. }: &Context) -> bool {
    let nomad = &cluster.nomad.retrying_until(Deadline::NONE);
    let Some(now) = job.submission().and_then(|_| watch::read_without_checks(nomad, &ours.id).ok()) else {
        return false;
    };
    let is_waiting =
        now.job.as_ref().is_some_and(|now| now.job_modify_index == ours.job_modify_index && !now.is_dead());
    let has_started =
        |one: &Allocation| one.has_started() && (one.is_live() || one.create_index >= ours.job_modify_index);
    if !is_waiting || now.allocations.iter().any(has_started) {
        return false;
    }
    match context.write(WriteKind::Stop, |permit| nomad.stop(permit, ours)) {
        Ok(()) => {
            let message = "it had not started, so it has been stopped, and will not run unwatched";
            recorder.tell(Fact::Withdrawn);
            recorder.tell(Fact::Resumable(None));
            recorder.tell(Fact::Observed("nothing is running; the job is stopped".into()));
            recorder.check(Step::Rollback.is(Status::Passed("withdrawn".into())));
            recorder.note(Finding::notice(Code::Withdrawn, message));
        }
        Err(error) => recorder.note(Finding::warning(
            Code::NotRolledBack,
            format!("it could not be withdrawn, and may yet run: {error}"),
        )),
    }
    true
}

/// The job, if it is there and still stopped.
pub fn require_stopped(id: &str, nomad: &Nomad) -> Result<Option<Job>, Failure> {
    match nomad.job(id)? {
        Some(job) if !job.stop => {
            Err(Failure::superseded(format!("someone has started {id} again, as v{}", job.version)))
        }
        job => Ok(job),
    }
}

/// Nomad cannot make a purge conditional, so the job is read just before it and just after.
fn purge(id: &str, context: &Context) -> Result<(), Failure> {
    let nomad = &context.cluster.nomad;
    if let Some(job) = require_stopped(id, nomad)? {
        context.write(WriteKind::Purge, |permit| nomad.purge(permit, &job))?;
    }
    require_stopped(id, nomad).map(drop)
}

struct Stopping {
    stopped: StoppedJob,
    watch: Watch<JobSource>,
}

impl Stopping {
    /// `None` if there is no such job. One that is stopped already is not stopped again.
    fn begin(id: &str, read: Option<&Job>, context: &Context) -> Result<Option<Self>, Failure> {
        let cluster = &context.cluster;
        let nomad = &cluster.nomad;
        let mut source = JobSource::new(id, &cluster.consul);
        source.count_marks_after(0);
        let mut watch = Watch::start(nomad, source)?;
        let Some(job) = watch.snapshot().job.clone() else { return Ok(None) };
        let stopped = StoppedJob::new(job, watch.snapshot());
        if !stopped.job.stop {
            context.require_time("the job was stopped")?;
            require_same_release(read, &stopped.job, nomad)?;
            if id == context.job.key.id {
                context.keeper.open(Some(&stopped.job), None, context);
            }
            context.write(WriteKind::Stop, |permit| nomad.stop(permit, &stopped.job))?;
            watch.refresh()?;
        }
        Ok(Some(Self { stopped, watch }))
    }

    /// `tell` is given each new judgement, and how many allocations still run.
    fn wait(
        &mut self,
        Context { job, cluster, recorder, .. }: &Context,
        tell: impl Fn(&Judgement, usize),
    ) -> Result<Ending, Failure> {
        let Self { stopped, watch } = self;
        let mut awaited = String::new();
        let ending = watch.until(job.limits.deadline, |seen| {
            let running = stop::still_running(seen.snapshot);
            let judgement = stopped.judge(seen.snapshot);
            if seen.is_new {
                tell(&judgement, running.len());
            }
            if let Verdict::Waiting(what) = &judgement.verdict {
                awaited.clone_from(what);
            }
            judgement.verdict.ending()
        })?;
        watch.pause();
        let symptoms =
            diagnose::shutdown_symptoms(&stopped.job, watch.snapshot(), stopped.job.job_modify_index);
        let mut findings = FindingCollector::new(&cluster.nomad, None, job.limits.log_lines);
        for finding in findings.close(&symptoms, Outcome::Passed) {
            recorder.found(finding);
        }
        if let Some(nodes) = stopped.lost_earlier_on(watch.snapshot()) {
            let message = format!(
                "an allocation of {} was lost on {nodes} before the stop, and may still run there",
                stopped.job.id
            );
            recorder.found(Finding::warning(Code::NodeLost, message));
        }
        let ending = ending.unwrap_or_else(|| Ending::timed_out(awaited));
        if ending.outcome == Outcome::Failed {
            let finding = Finding::error(Code::NodeLost, &ending.reason)
                .hint("the node stops its tasks when it is back; if it is gone for good, `nomad job stop -purge` forgets them");
            recorder
                .note(Finding { node: stopped.silent_nodes(watch.snapshot()).map(Into::into), ..finding });
        }
        Ok(ending)
    }

    fn what_is_left(&self) -> String {
        let snapshot = self.watch.snapshot();
        if !snapshot.job.as_ref().is_some_and(|job| job.stop) {
            return diagnose::what_runs(snapshot);
        }
        match stop::still_running(snapshot).len() {
            0 => "the job is stopped in Nomad, and was not purged".into(),
            running => format!(
                "the job is stopped in Nomad, with {} yet to end",
                words::count(running, "allocation")
            ),
        }
    }
}

/// Nomad cannot make a stop conditional, so the job is compared with what the plan read.
fn require_same_release(read: Option<&Job>, now: &Job, nomad: &Nomad) -> Result<(), Failure> {
    if let Some(read) = read
        && (read.job_modify_index == now.job_modify_index
            || versions::latest_of_same_release(&nomad.versions(&now.id)?, read).is_some())
    {
        return Ok(());
    }
    Err(Failure::superseded(format!("someone else has registered v{} since this run began", now.version)))
}

fn names(children: &[Job]) -> String {
    words::some_of(children.iter().map(|child| &child.id), MAX_NAMED)
}

/// The ending, if one of them has not passed. The parent is stopped by now, so no more can come.
fn see_to_children(
    id: &str,
    job: Option<&Job>,
    options: Stop,
    context: &Context,
) -> Result<Option<Ending>, Failure> {
    let recorder = context.recorder;
    let unfinished = || context.cluster.nomad.unfinished_children(id, job);
    let children = unfinished()?;
    match options.children {
        _ if children.is_empty() => return Ok(None),
        Switch::Off => {
            let message = format!("its children go on running: {}", names(&children));
            recorder
                .found(Finding::warning(Code::ChildrenRunning, message).hint("--children stops them too"));
            return Ok(None);
        }
        Switch::Default => {
            let awaited =
                |children: Vec<Job>| (!children.is_empty()).then(|| format!("{} to end", names(&children)));
            context
                .wait_while(Step::Children, || unfinished().map(awaited))
                .map_err(|failure| failure.hint("--children stops them"))?;
            recorder.check(Step::Children.is(Status::Passed(format!("{} ended", names(&children)))));
            return Ok(None);
        }
        Switch::On => {}
    }
    recorder.check(Step::Children.is(Status::Pending(format!("{} to end", names(&children)))));
    let stop_child = |child: &Job| {
        let Some(mut stopping) = Stopping::begin(&child.id, Some(child), context)? else {
            return Ok(None);
        };
        recorder.tell(Fact::ChildStopped((&child.id).into()));
        let ending = stopping.wait(context, |_, _| {})?;
        if !ending.outcome.is_pass() {
            return Ok(Some(Ending::new(ending.outcome, format!("{}: {}", child.id, ending.reason))));
        }
        if options.purge {
            purge(&child.id, context)?;
        }
        Ok::<_, Failure>(None)
    };
    let endings: Result<Vec<_>, _> =
        parallel::map(&children, CHILDREN_AT_ONCE, stop_child).into_iter().collect();
    let worst = endings?.into_iter().flatten().max_by_key(|ending| ending.outcome);
    let ended =
        if worst.is_none() { "and so are its children" } else { "but not all its children have ended" };
    recorder.tell(Fact::Observed(format!("the job is stopped, {ended}")));
    if worst.is_none() {
        recorder.check(Step::Children.is(Status::Passed(format!("stopped {}", names(&children)))));
        // One that is periodic may have launched another meanwhile.
        if children.iter().any(|child| child.kind().has_children()) {
            return see_to_children(id, job, options, context);
        }
    }
    Ok(worst)
}
