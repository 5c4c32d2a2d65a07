//! One release at a time. The lease is a part of the project's record and is written by `cas`, since Nomad 1.6
//! has no locks.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::project::{Environment, Holder, ProjectRecord};
use crate::deadline::Deadline;
use crate::nomad::model::Moment;
use crate::nomad::{Nomad, Permit};
use crate::result::{Code, Ending, Events, Failure, Origin, Outcome};

/// A lease that has not been renewed for this long has ended.
const TERM: Duration = Duration::from_secs(40);
const RENEW_AFTER: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_secs(2);
const ROLLBACK: &str = "rollback";

pub struct Lease {
    environment: Environment,
    nomad: Nomad,
    origin: Origin,
    command: String,
    /// A time on the servers' clock, and when it was that.
    clock: (Moment, Instant),
    renewed: Mutex<Instant>,
    /// Who has taken it from us.
    lost_to: OnceLock<String>,
    /// Whom a rollback has taken it from.
    pub taken_from: Option<Holder>,
}

enum Turn {
    TakenFrom(Option<Holder>),
    Waiting(Holder),
    Overtaken,
}

impl Lease {
    /// Waits for whoever holds it, but for a rollback, which takes it from them.
    pub fn take(
        environment: &Environment,
        command: &str,
        origin: &Origin,
        deadline: Deadline,
        nomad: &Nomad,
        permit: &Permit,
        events: &Events,
    ) -> Result<Self, Failure> {
        let ticket = environment.update(nomad, permit, |record| {
            record.tickets += 1;
            record.tickets
        })?;
        let lease = Self {
            environment: environment.clone(),
            nomad: nomad.clone(),
            origin: origin.clone(),
            command: command.to_owned(),
            clock: (nomad.server_time()?, Instant::now()),
            renewed: Mutex::new(Instant::now()),
            lost_to: OnceLock::new(),
            taken_from: None,
        };
        let mut awaited: Option<Holder> = None;
        loop {
            let follows_rollback = awaited.as_ref().is_some_and(|holder| holder.command == ROLLBACK);
            match environment
                .update(nomad, permit, |record| lease.try_turn(record, ticket, follows_rollback))?
            {
                Turn::TakenFrom(taken_from) => return Ok(Self { taken_from, ..lease }),
                Turn::Overtaken => {
                    let what =
                        if follows_rollback { "a rollback" } else { "a run that began after this one" };
                    return Err(Failure::superseded(format!("{what} went first"))
                        .hint("nothing was changed; run it again if it is still wanted"));
                }
                Turn::Waiting(holder) if deadline.has_passed() => {
                    return Err(Failure::new(
                        Outcome::TimedOut,
                        Code::TimedOut,
                        Ending::timed_out(holder.to_string()).reason,
                    ));
                }
                Turn::Waiting(holder) => {
                    if awaited.as_ref().is_none_or(|known| known.origin != holder.origin) {
                        events.warn(format!("waiting for {holder}, which holds this environment's lease"));
                    }
                    awaited = Some(holder);
                }
            }
            std::thread::sleep(LOOK_EVERY / 2);
        }
    }

    fn try_turn(&self, record: &mut ProjectRecord, ticket: u64, follows_rollback: bool) -> Turn {
        let is_live = |holder: &&Holder| {
            self.now().since(Moment(holder.renewed)) < TERM && holder.origin != self.origin
        };
        match record.holder.as_ref().filter(is_live) {
            _ if self.command == ROLLBACK => {}
            Some(holder) if record.served <= ticket || holder.command == ROLLBACK && !follows_rollback => {
                return Turn::Waiting(holder.clone());
            }
            _ if follows_rollback || record.served > ticket => return Turn::Overtaken,
            _ => {}
        }
        record.served = record.served.max(ticket);
        Turn::TakenFrom(record.holder.replace(self.holder()).filter(|holder| is_live(&holder)))
    }

    fn now(&self) -> Moment {
        self.clock.0.plus(self.clock.1.elapsed())
    }

    fn holder(&self) -> Holder {
        Holder { origin: self.origin.clone(), command: self.command.clone(), renewed: self.now().0 }
    }

    /// Why the run is superseded, once it is known to be.
    pub fn loss(&self) -> Option<&str> {
        self.lost_to.get().map(String::as_str)
    }

    /// Makes sure that it is still ours, and renews it if that is due.
    pub fn confirm(&self, permit: &Permit) -> Result<(), Failure> {
        self.update(permit, |_| {})
    }

    /// Edits the project's record, so long as the lease is ours.
    pub fn update(&self, permit: &Permit, edit: impl Fn(&mut ProjectRecord)) -> Result<(), Failure> {
        let is_due = {
            let mut renewed = self.renewed.lock().unwrap_or_else(PoisonError::into_inner);
            let is_due = renewed.elapsed() >= RENEW_AFTER;
            if is_due {
                *renewed = Instant::now();
            }
            is_due
        };
        if self.loss().is_none() {
            self.environment.update(&self.nomad, permit, |record| match &record.holder {
                Some(holder) if holder.origin == self.origin => {
                    if is_due {
                        record.holder = Some(self.holder());
                    }
                    edit(record);
                }
                other => {
                    let who = other.as_ref().map_or("another run".into(), Holder::to_string);
                    self.lost_to.get_or_init(|| format!("{who} has taken this environment's lease"));
                }
            })?;
        }
        self.loss().map_or(Ok(()), |why| Err(Failure::superseded(why)))
    }

    /// Keeps it while `work` runs, and then gives it up.
    pub fn hold<T>(&self, permit: &Permit, work: impl FnOnce() -> T) -> T {
        let (working, ended) = mpsc::channel::<()>();
        let done = std::thread::scope(|scope| {
            // With no thread to be had, it is still renewed before each write.
            let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
                while ended.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
                    let _ = self.confirm(permit);
                }
            });
            let done = work();
            drop(working);
            done
        });
        // If this fails, the lease ends by itself.
        let nomad = self.nomad.for_evidence();
        let is_spent = self.environment.update(&nomad, permit, |record| {
            let was_ours = record.holder.take_if(|holder| holder.origin == self.origin).is_some();
            was_ours && record.jobs.is_empty() && record.tickets == record.served
        });
        if matches!(is_spent, Ok(true)) {
            let _ = self.environment.delete(&nomad, permit);
        }
        done
    }
}

impl std::fmt::Display for Holder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { origin, command, .. } = self;
        write!(f, "a {command} ({})", origin.words().unwrap_or_else(|| format!("release {}", origin.release)))
    }
}
