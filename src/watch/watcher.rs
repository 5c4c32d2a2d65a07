//! The watch loop. A few threads hold blocking queries and wake one loop, which shows
//! each state to a rule, and accepts its answer only from a fresh, ordered read.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use super::feed::{Feeds, Update};
use super::pace::Pace;
use crate::deadline::Deadline;
use crate::http::Result;
use crate::nomad::Nomad;
use crate::nomad::model::Moment;
use crate::verdict::Now;

/// How often rules that depend on the time get another look.
const TICK: Duration = Duration::from_millis(200);
const SHORTEST_POLL_GAP: Duration = Duration::from_secs(1);
const LONGEST_POLL_GAP: Duration = Duration::from_secs(5);

pub trait Source {
    type Snapshot: Default + Send + 'static;
    /// The limit on full reads.
    const READS_A_SECOND: usize;
    /// How many blocking queries `subscribe` starts at most.
    const FEEDS: usize;

    /// Brings the snapshot up to date, in an order that makes its parts safe to judge together.
    /// Returns the bytes read.
    fn read(&mut self, nomad: &Nomad, snapshot: &mut Self::Snapshot) -> Result<u64>;

    fn subscribe(&self, feeds: &Feeds<Self::Snapshot>, snapshot: &Self::Snapshot);

    /// Whether the watch could well be over within seconds.
    fn may_end_soon(_: &Self::Snapshot) -> bool {
        false
    }

    /// Polls what no blocking query covers, if that is due. Returns whether it did.
    fn probe(&mut self, _: &Nomad, _: &mut Self::Snapshot, _quiet_for: Duration) -> Result<bool> {
        Ok(false)
    }

    /// Ends any blocking queries of its own, until the next probe.
    fn pause(&mut self) {}

    fn latest_moment(_: &Self::Snapshot) -> Moment {
        Moment::default()
    }
}

/// What a rule is shown.
pub struct Observation<'a, T> {
    pub snapshot: &'a T,
    pub now: Now,
    /// False when only the time has moved since the last look.
    pub is_new: bool,
    /// The snapshot is from one ordered read, and not pieced together from blocking queries.
    pub is_confirmed: bool,
}

pub struct Watch<S: Source> {
    nomad: Nomad,
    pub source: S,
    snapshot: S::Snapshot,
    subscription: Option<Subscription<S::Snapshot>>,
    pace: Pace,
    read_took: Duration,
    last_read: Instant,
    is_fresh: bool,
    is_new: bool,
    started: Instant,
    changed: Instant,
    /// A time on the servers' clock, and when we saw it. Our own wall clock is never read.
    clock: (Moment, Instant),
}

struct Subscription<T> {
    feeds: Feeds<T>,
    updates: Receiver<Update<T>>,
}

impl<T> Drop for Subscription<T> {
    fn drop(&mut self) {
        self.feeds.close();
    }
}

impl<S: Source> Watch<S> {
    /// Reads once. The blocking queries start only if that is not enough.
    pub fn start(nomad: &Nomad, source: S) -> Result<Self> {
        let started = Instant::now();
        let mut watch = Self {
            nomad: nomad.clone(),
            source,
            snapshot: S::Snapshot::default(),
            subscription: None,
            pace: Pace::new(S::READS_A_SECOND),
            read_took: Duration::ZERO,
            last_read: started,
            is_fresh: false,
            is_new: true,
            started,
            changed: started,
            clock: (Moment::default(), started),
        };
        watch.refresh()?;
        // The feeds count this read against their own pace, which leaves room to confirm at once.
        watch.pace = Pace::new(S::READS_A_SECOND);
        Ok(watch)
    }

    pub fn snapshot(&self) -> &S::Snapshot {
        &self.snapshot
    }

    pub fn into_snapshot(self) -> S::Snapshot {
        self.snapshot
    }

    pub fn now(&self) -> Now {
        Now { moment: self.clock.0.plus(self.clock.1.elapsed()), watched: self.started.elapsed() }
    }

    /// Looks until `rule` answers. `None` means that the deadline passed, while Nomad could still be read.
    pub fn until<T>(
        &mut self,
        deadline: Deadline,
        mut rule: impl FnMut(Observation<S::Snapshot>) -> Option<T>,
    ) -> Result<Option<T>> {
        self.is_new = true;
        loop {
            let is_overdue = deadline.has_passed();
            if is_overdue && !self.is_fresh {
                self.read()?;
            }
            let is_new = std::mem::take(&mut self.is_new);
            let answer = rule(Observation {
                snapshot: &self.snapshot,
                now: self.now(),
                is_new,
                is_confirmed: self.is_fresh,
            });
            match (answer, std::mem::take(&mut self.is_fresh)) {
                (Some(answer), true) => return Ok(Some(answer)),
                (Some(_), false) => self.refresh()?,
                (None, _) if is_overdue => return Ok(None),
                (None, _) => self.await_change()?,
            }
        }
    }

    /// Ends the blocking queries, and keeps what is known.
    pub fn pause(&mut self) {
        self.subscription = None;
        self.source.pause();
        self.is_fresh = false;
    }

    /// After a pause. What happened meanwhile was not watched, so deadlines count from now.
    pub fn resume(&mut self) {
        self.started = Instant::now();
        self.pace = Pace::new(S::READS_A_SECOND);
    }

    pub fn refresh(&mut self) -> Result<()> {
        self.pace.wait();
        self.read()
    }

    fn read(&mut self) -> Result<()> {
        // What the feeds have sent so far is about to be out of date. One that gave up while the loop
        // was busy has to be started again.
        let has_lost_feed = |subscription: &mut Subscription<_>| {
            subscription.updates.try_iter().take(8).any(|update| matches!(update, Update::Lost(_)))
        };
        self.subscription.take_if(has_lost_feed);
        let started = Instant::now();
        let bytes = self.source.read(&self.nomad, &mut self.snapshot)?;
        self.read_took = started.elapsed();
        self.last_read = Instant::now();
        self.pace.record(bytes);
        self.is_fresh = true;
        self.note_change();
        Ok(())
    }

    fn await_change(&mut self) -> Result<()> {
        if self.subscription.is_none() {
            self.subscription = self.subscribe();
        }
        let Some(subscription) = &self.subscription else { return self.poll() };
        let first = subscription.updates.recv_timeout(TICK).ok();
        let updates: Vec<_> = first.into_iter().chain(subscription.updates.try_iter().take(8)).collect();
        let has_changed = !updates.is_empty();
        let mut is_stale = false;
        for update in updates {
            match update {
                Update::Part(apply) => apply(&mut self.snapshot),
                Update::Stale => is_stale = true,
                Update::Lost(error) => return Err(error),
            }
        }
        if is_stale {
            // On a busy cluster the changes never stop, so reading takes a third of the time at most.
            self.refresh()?;
            self.pace.rest(self.read_took * 2);
            return Ok(());
        }
        if has_changed {
            self.changed = Instant::now();
            self.note_change();
        }
        self.probe()
    }

    /// `None` while the run's budget has no connections left for blocking queries.
    fn subscribe(&self) -> Option<Subscription<S::Snapshot>> {
        let nomad = self.nomad.for_long_polls(S::FEEDS)?;
        let (feeds, updates) = Feeds::new(nomad, S::may_end_soon(&self.snapshot));
        self.source.subscribe(&feeds, &self.snapshot);
        Some(Subscription { feeds, updates })
    }

    /// Stands in for the blocking queries, and reads less often as the wait grows.
    fn poll(&mut self) -> Result<()> {
        std::thread::sleep(TICK);
        let gap = (self.started.elapsed() / 10).clamp(SHORTEST_POLL_GAP, LONGEST_POLL_GAP);
        if self.last_read.elapsed() >= gap { self.refresh() } else { self.probe() }
    }

    fn probe(&mut self) -> Result<()> {
        self.is_new |= self.source.probe(&self.nomad, &mut self.snapshot, self.changed.elapsed())?;
        Ok(())
    }

    fn note_change(&mut self) {
        self.is_new = true;
        let latest = S::latest_moment(&self.snapshot);
        if latest > self.now().moment {
            self.clock = (latest, Instant::now());
        }
    }
}
