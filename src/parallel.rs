//! Doing the same work on many items at once.

use std::sync::{Mutex, PoisonError};

/// Uses `most_threads` at most, this one included. The results are in the order of the items.
pub fn map<I, R>(items: I, most_threads: usize, work: impl Fn(I::Item) -> R + Sync) -> Vec<R>
where
    I: IntoIterator<IntoIter: ExactSizeIterator + Send, Item: Send>,
    R: Send,
{
    let items = items.into_iter();
    let mut results: Vec<Option<R>> = (0..items.len()).map(|_| None).collect();
    let threads = items.len().min(most_threads);
    let queue = Mutex::new(items.zip(&mut results));
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    on_threads(threads, &|| {
        while let Some((item, result)) = next() {
            *result = Some(work(item));
        }
    });
    results.into_iter().flatten().collect()
}

/// Not generic, so that the binary has one copy of the code that starts a thread.
fn on_threads(threads: usize, serve: &(dyn Fn() + Sync)) {
    std::thread::scope(|scope| {
        for _ in 1..threads {
            // If the system has no more threads to give, those that there are do the work.
            let _ = std::thread::Builder::new().spawn_scoped(scope, serve);
        }
        serve();
    });
}

/// A thread for each item. The connection budget, not this, keeps the load on the servers in bounds.
pub fn map_all<I, R>(items: I, work: impl Fn(I::Item) -> R + Sync) -> Vec<R>
where
    I: IntoIterator<IntoIter: ExactSizeIterator + Send, Item: Send>,
    R: Send,
{
    map(items, usize::MAX, work)
}

/// Does two different things at once.
pub fn both<A: Send, B: Send>(one: impl Fn() -> A + Sync, other: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, &one);
        let other = other();
        let one = match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => one(),
        };
        (one, other)
    })
}
