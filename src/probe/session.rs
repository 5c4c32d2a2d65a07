//! The probes of one run, and what its jobs do meanwhile.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant, SystemTime};

use super::lives::Lives;
use super::sender::Sender;
use super::{Probe, ending};
use crate::cluster::Cluster;
use crate::deadline::Deadline;
use crate::diagnose::losses::{self, Life};
use crate::nomad::model::Moment;
use crate::nomad::{Nomad, Query};
use crate::result::{
    Code, Ending, Events, Fact, Failure, JobKey, Outcome, ProbeFacts, Record, Recorder, Status, Step,
};
use crate::verdict::traffic::{self, Calm, Flow, Traffic};

const FIRST_SAMPLE: f32 = 3.0;
const LOOK_EVERY: Duration = Duration::from_millis(500);
const TELL_EVERY: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(50);
/// For the old allocations to end, once the run has nothing else to wait for.
const LONGEST_SHUTDOWN: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Release,
    /// The version that is judged was serving already, so its errors are in the first sample too.
    TakeOver,
    /// It waits for no first sample, and the errors of the version that it replaces are not held against it.
    Rollback,
}

/// Cheap to clone. With no probe it does nothing.
#[derive(Clone, Default)]
pub struct Probes(Option<Arc<Session>>);

struct Session {
    /// The jobs whose allocations are watched.
    keys: Vec<JobKey>,
    epoch: Instant,
    purpose: Purpose,
    running: Vec<Running>,
    state: Mutex<State>,
}

struct Running {
    probe: Probe,
    sender: Sender,
    recorder: Recorder,
}

#[derive(Default)]
struct State {
    lives: Lives,
    /// For each job that the run has changed, when it came to rest. `None` until it has.
    changes: BTreeMap<usize, Option<f32>>,
    is_over: bool,
}

impl Probes {
    /// Returns once the first sample is in.
    pub fn start(
        probes: &[Probe],
        keys: Vec<JobKey>,
        purpose: Purpose,
        cluster: &Cluster,
        events: &Events,
    ) -> Result<Self, Failure> {
        if probes.is_empty() {
            return Ok(Self::default());
        }
        let (epoch, wall) =
            (Instant::now(), Moment(0).plus(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()));
        let mut distinct: Vec<(&Probe, Sender)> = Vec::new();
        for probe in probes {
            if distinct.iter().all(|(known, _)| *known != probe) {
                distinct.push((probe, Sender::start(probe, epoch)?));
            }
        }
        let open = |(probe, sender): (&Probe, _)| Running {
            probe: probe.clone(),
            sender,
            recorder: Recorder::open(events, Record::of_probe(&probe.name())),
        };
        let running = distinct.into_iter().map(open).collect();
        let jobs = Vec::from_iter(keys.iter().map(|key| (cluster.for_job(key).nomad, key.id.clone())));
        let session = Arc::new(Session { keys, epoch, purpose, running, state: Mutex::default() });
        session.look(&jobs, wall);
        let watched = Arc::downgrade(&session);
        std::thread::spawn(move || watch(&watched, &jobs, wall));
        let is_in =
            |one: &Running| one.sender.log().samples.last().is_some_and(|last| last.at >= FIRST_SAMPLE);
        while purpose != Purpose::Rollback && !session.running.iter().all(is_in) {
            std::thread::sleep(TICK);
        }
        Ok(Self(Some(session)))
    }

    /// The run is about to start or stop some of the job's allocations.
    pub fn changing(&self, job: &JobKey) {
        self.0.iter().for_each(|session| _ = session.state().changes.insert(session.position(job), None));
    }

    /// What it asked for is up, or it has given up. Old allocations may still be stopping.
    pub fn at_rest(&self, job: &JobKey) {
        if let Some(session) = &self.0 {
            session
                .state()
                .changes
                .entry(session.position(job))
                .and_modify(|since| _ = since.get_or_insert(session.now()));
        }
    }

    /// As it bears on one job, whose gate began at `since`. Errors are the job's only while no other is changing.
    pub fn flow(&self, probe: &Probe, job: &JobKey, since: Instant) -> Flow {
        let Some((session, one)) = self
            .0
            .as_ref()
            .and_then(|session| Some((session, session.running.iter().find(|one| one.probe == *probe)?)))
        else {
            return Flow::Settling;
        };
        let since = (since - session.epoch).as_secs_f32();
        let (own, all) = (session.calm(Some(session.position(job)), since), session.calm(None, since));
        session.with_traffic(one, |traffic, _| match own.map(|calm| traffic.flow(calm)) {
            Some(Flow::Failing { .. }) => all.map_or(Flow::Settling, |calm| traffic.flow(calm)),
            flow => flow.unwrap_or(Flow::Settling),
        })
    }

    /// Waits until the run's changes have settled, and says whether every probe would pass.
    pub fn would_pass(&self, deadline: Deadline) -> bool {
        self.0.iter().all(|session| {
            session
                .running
                .iter()
                .all(|one| session.judge(one, deadline).is_ok_and(|ending| ending.outcome.is_pass()))
        })
    }

    /// Waits likewise, and gives a URL whose errors go on, with words for them. A rollback is never blamed.
    pub fn steady_errors(&self, deadline: Deadline) -> Option<(String, String)> {
        let session = self.0.as_ref().filter(|session| session.purpose != Purpose::Rollback)?;
        session.running.iter().find_map(|one| {
            let failure = session.judge(one, deadline).err()?;
            let is_steady = failure.findings.iter().any(|cause| cause.code == Code::ProbeFailed);
            is_steady.then(|| (one.probe.name(), failure.message().to_string()))
        })
    }

    /// A run that `has_passed` waits for its changes to settle. Any other has its outcome, and only gets the count.
    pub fn finish(&self, has_passed: bool, deadline: Deadline) {
        let Some(session) = &self.0 else { return };
        for one in &session.running {
            one.recorder.tell(Fact::Started);
            let ending = if has_passed {
                session.judge(one, deadline)
            } else {
                let count = session.with_traffic(one, |traffic, _| ending::count(traffic));
                Ok(Ending::new(
                    Outcome::Skipped,
                    format!("{count}; not judged, since the run has not passed"),
                ))
            };
            session.state().is_over = true;
            let facts = session.tell(one);
            ending::conclude(ending, &facts, &one.recorder);
        }
    }
}

fn watch(session: &Weak<Session>, jobs: &[(Nomad, String)], wall: Moment) {
    let (mut told, mut took) = (Instant::now(), Duration::ZERO);
    loop {
        // A large job is read less often.
        std::thread::sleep(LOOK_EVERY.max(took * 5));
        let (Some(session), began) = (session.upgrade(), Instant::now()) else { return };
        session.look(jobs, wall);
        took = began.elapsed().min(TELL_EVERY / 5);
        // So that a run that is cut short has its counts.
        if told.elapsed() >= TELL_EVERY && !session.state().is_over {
            session.running.iter().for_each(|one| _ = session.tell(one));
            told = Instant::now();
        }
    }
}

impl Session {
    fn position(&self, job: &JobKey) -> usize {
        self.keys.iter().position(|key| key == job).unwrap_or(self.keys.len())
    }

    fn now(&self) -> f32 {
        self.epoch.elapsed().as_secs_f32()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn look(&self, jobs: &[(Nomad, String)], wall: Moment) {
        let began = self.now();
        let read = |(nomad, id): &(Nomad, String)| nomad.for_evidence().read(&Query::allocations(id)).ok();
        let Some(lists) = crate::parallel::map_all(jobs, read).into_iter().collect::<Option<Vec<_>>>() else {
            return;
        };
        let lives = &mut self.state().lives;
        for (job, list) in lists.into_iter().enumerate() {
            lives.observe(job, &list.value.unwrap_or_default().0, wall, self.now());
        }
        lives.seen_at = Some(began);
    }

    /// Of one job or of all, and no earlier than `since`. `None` while something starts or stops.
    fn calm(&self, job: Option<usize>, since: f32) -> Option<Calm> {
        let state = self.state();
        let is_meant = |other: usize| job.is_none_or(|job| job == other);
        let mut since = since;
        for (_, rested) in state.changes.iter().filter(|(job, _)| is_meant(**job)) {
            since = since.max((*rested)?);
        }
        let lives = state.lives.all().filter(|life| is_meant(life.job));
        let stopped = lives.clone().filter_map(Life::stopped).reduce(f32::max);
        let is_known = state.lives.seen_at.is_some_and(|seen_at| seen_at >= since);
        (is_known && !lives.into_iter().any(Life::is_stopping))
            .then(|| Calm { since: since.max(stopped.unwrap_or(since)), follows_stop: stopped.is_some() })
    }

    fn with_traffic<T>(&self, one: &Running, read: impl FnOnce(Traffic, Option<&str>) -> T) -> T {
        let first_stop = self
            .state()
            .lives
            .all()
            .filter_map(|life| life.told)
            .filter(|told| told.is_finite())
            .fold(FIRST_SAMPLE, f32::min);
        let log = one.sender.log();
        let mut before = &log.samples[..log.samples.partition_point(|sample| sample.at < first_stop)];
        // Even so, canaries that mend an outage have to be promoted.
        if self.purpose == Purpose::TakeOver && traffic::outage(before).is_none() {
            before = &[];
        }
        let Probe { settle, max_loss, .. } = one.probe;
        read(
            Traffic { samples: &log.samples, before, settle: settle.as_secs_f32(), max_loss },
            log.obstacle.as_deref(),
        )
    }

    fn judge(&self, one: &Running, deadline: Deadline) -> Result<Ending, Failure> {
        let (awaited, last_chance) =
            ("the requests to settle", Deadline::after(LONGEST_SHUTDOWN + one.probe.settle));
        one.recorder.check(Step::Probe.is(Status::Pending(awaited.into())));
        let has_changed = !self.state().changes.is_empty();
        loop {
            let calm = self.calm(None, 0.0);
            let ending = self.with_traffic(one, |traffic, obstacle| {
                let flow = match calm {
                    _ if !has_changed && !traffic.samples.is_empty() => {
                        traffic::outage(traffic.samples).map_or(Flow::Served, Flow::Down)
                    }
                    // A proxy may take its time to find a service that it did not know.
                    Some(calm) => match traffic.flow(calm) {
                        Flow::Down(_) if traffic.until() - calm.since < traffic.patience() => Flow::Settling,
                        flow => flow,
                    },
                    None => Flow::Settling,
                };
                ending::of(flow, traffic, obstacle, self.purpose)
            });
            match ending {
                Some(ending) => return ending,
                None if deadline.has_passed() || last_chance.has_passed() => {
                    return Ok(Ending::timed_out(awaited));
                }
                None => std::thread::sleep(TICK * 4),
            }
        }
    }

    fn tell(&self, one: &Running) -> ProbeFacts {
        let lives: Vec<Life> = self.state().lives.all().cloned().collect();
        let lives = Vec::from_iter(&lives);
        let (facts, timeline) = self.with_traffic(one, |traffic, _| {
            let facts = ProbeFacts {
                url: one.probe.name().into(),
                sent: traffic.samples.len(),
                lost: traffic::lost(traffic.samples),
                longest_gap_seconds: losses::rounded(traffic.longest_gap()),
                bursts: losses::bursts(traffic, &lives),
            };
            (facts, losses::timeline(traffic, &lives))
        });
        one.recorder.tell(Fact::Probed(facts.clone(), timeline));
        facts
    }
}
