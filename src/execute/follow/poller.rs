//! The few threads that take turns at every followed log of the run. None holds a connection open.

use std::sync::{Arc, Condvar, Mutex, Once, PoisonError};
use std::time::{Duration, Instant};

use super::log::FollowedLog;
use crate::http::ErrorKind;

const THREADS: usize = 3;
const WHILE_FLOWING: Duration = Duration::from_millis(500);
const WHILE_QUIET: Duration = Duration::from_secs(3);
const WHILE_FAILING: Duration = Duration::from_secs(10);

/// Taking the log out ends the looking.
pub type SharedLog = Arc<Mutex<Option<FollowedLog>>>;

struct Turn {
    log: SharedLog,
    due: Instant,
    pause: Duration,
}

static TURNS: Mutex<Vec<Turn>> = Mutex::new(Vec::new());
static TURN_ADDED: Condvar = Condvar::new();

pub fn start(log: FollowedLog) -> SharedLog {
    static THREADS_STARTED: Once = Once::new();
    THREADS_STARTED.call_once(|| {
        for _ in 0..THREADS {
            std::thread::spawn(take_turns);
        }
    });
    let log = Arc::new(Mutex::new(Some(log)));
    add(Turn { log: log.clone(), due: Instant::now(), pause: WHILE_FLOWING });
    log
}

/// Waits for a look that is under way.
pub fn stop(log: &SharedLog) -> Option<FollowedLog> {
    log.lock().unwrap_or_else(PoisonError::into_inner).take()
}

fn take_turns() {
    loop {
        let Turn { log, pause, .. } = next();
        let started = Instant::now();
        let looked = log.lock().unwrap_or_else(PoisonError::into_inner).as_mut().map(FollowedLog::look);
        let pause = match looked {
            None => continue,
            Some(Ok(true)) => WHILE_FLOWING,
            Some(Ok(false)) => pause.mul_f64(1.5).min(WHILE_QUIET),
            Some(Err(error)) if error.kind == ErrorKind::Denied => continue,
            Some(Err(_)) => (pause * 2).min(WHILE_FAILING),
        };
        // The lock is not fair, so a look that took long still leaves a gap for `stop`.
        let due = (started + pause).max(Instant::now() + pause / 10);
        add(Turn { log, due, pause });
    }
}

fn add(turn: Turn) {
    let mut turns = TURNS.lock().unwrap_or_else(PoisonError::into_inner);
    let position = turns.partition_point(|other| other.due <= turn.due);
    turns.insert(position, turn);
    TURN_ADDED.notify_all();
}

fn next() -> Turn {
    let mut turns = TURNS.lock().unwrap_or_else(PoisonError::into_inner);
    loop {
        let wait =
            turns.first().map_or(WHILE_FAILING, |turn| turn.due.saturating_duration_since(Instant::now()));
        if wait.is_zero() {
            return turns.remove(0);
        }
        turns = TURN_ADDED.wait_timeout(turns, wait).unwrap_or_else(PoisonError::into_inner).0;
    }
}
