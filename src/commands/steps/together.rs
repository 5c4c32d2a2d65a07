//! Running jobs side by side.

use std::sync::{Mutex, PoisonError};

/// Each job holds four long polls, and Nomad allows one address 100 connections.
const AT_ONCE: usize = 12;

pub fn for_each<T: Send>(items: &mut [T], work: impl Fn(&mut T) + Sync) {
    let others = items.len().min(AT_ONCE).saturating_sub(1);
    let queue = Mutex::new(items.iter_mut());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let serve = || std::iter::from_fn(next).for_each(&work);
    std::thread::scope(|scope| {
        (0..others).for_each(|_| _ = scope.spawn(serve));
        serve();
    });
}
