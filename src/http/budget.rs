//! The connections that one run may have to a server. Nomad allows an address 100, and the runner's
//! other steps and the verify command need their share, so we stay under half of that.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

/// For requests that are answered at once. They share these, and wait their turn.
pub const SHARED_CONNECTIONS: usize = 24;
/// For long polls. Whoever finds none free reads again and again instead.
const HELD_CONNECTIONS: usize = 24;

pub struct Budget {
    shared: Arc<Pool>,
    held: Arc<Pool>,
}

struct Pool {
    free: Mutex<usize>,
    returned: Condvar,
}

/// Connections that go back to the budget when this is dropped.
pub struct Lease {
    pool: Arc<Pool>,
    connections: usize,
}

impl Budget {
    pub fn new() -> Self {
        let pool = |size| Arc::new(Pool { free: Mutex::new(size), returned: Condvar::new() });
        Self { shared: pool(SHARED_CONNECTIONS), held: pool(HELD_CONNECTIONS) }
    }

    pub fn wait_for_turn(&self) -> Lease {
        let free = self.shared.free.lock().unwrap_or_else(PoisonError::into_inner);
        let mut free =
            self.shared.returned.wait_while(free, |free| *free == 0).unwrap_or_else(PoisonError::into_inner);
        *free -= 1;
        Lease { pool: self.shared.clone(), connections: 1 }
    }

    pub fn try_to_hold(&self, connections: usize) -> Option<Lease> {
        let mut free = self.held.free.lock().unwrap_or_else(PoisonError::into_inner);
        *free = free.checked_sub(connections)?;
        Some(Lease { pool: self.held.clone(), connections })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        *self.pool.free.lock().unwrap_or_else(PoisonError::into_inner) += self.connections;
        self.pool.returned.notify_one();
    }
}
