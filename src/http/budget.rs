//! The connections that one run may have to a server. Nomad allows an address 100, and the runner's
//! other steps and the verify command need their share, so we stay under half of that.
//!
//! A server does not notice that we have hung up on a long poll. It counts the connection until the
//! poll's wait is over, and so does this budget.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// For requests that are answered at once. They share these, and wait their turn.
pub const SHARED_CONNECTIONS: usize = 24;
/// For long polls. Whoever finds none free reads again and again instead.
const HELD_CONNECTIONS: usize = 24;

pub struct Budget {
    free_turns: Mutex<usize>,
    turn_ended: Condvar,
    leases: Mutex<Vec<Arc<Lease>>>,
}

/// One of the shared connections, until this is dropped.
pub struct Turn<'a>(&'a Budget);

/// Connections for long polls. They are free again once it is dropped and its polls have ended.
pub struct Lease {
    connections: usize,
    polls_end: Mutex<Instant>,
}

impl Budget {
    pub fn new() -> Self {
        Self {
            free_turns: Mutex::new(SHARED_CONNECTIONS),
            turn_ended: Condvar::new(),
            leases: Mutex::default(),
        }
    }

    pub fn wait_for_turn(&self) -> Turn<'_> {
        let waited = self.turn_ended.wait_while(lock(&self.free_turns), |free| *free == 0);
        *waited.unwrap_or_else(PoisonError::into_inner) -= 1;
        Turn(self)
    }

    pub fn try_to_hold(&self, connections: usize) -> Option<Arc<Lease>> {
        let now = Instant::now();
        let mut leases = lock(&self.leases);
        leases.retain(|lease| Arc::strong_count(lease) > 1 || *lock(&lease.polls_end) > now);
        if leases.iter().map(|lease| lease.connections).sum::<usize>() + connections > HELD_CONNECTIONS {
            return None;
        }
        let lease = Arc::new(Lease { connections, polls_end: Mutex::new(now) });
        leases.push(lease.clone());
        Some(lease)
    }
}

impl Lease {
    pub fn note_poll(&self, longest: Duration) {
        let mut end = lock(&self.polls_end);
        *end = (*end).max(Instant::now() + longest);
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        *lock(&self.0.free_turns) += 1;
        self.0.turn_ended.notify_one();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
