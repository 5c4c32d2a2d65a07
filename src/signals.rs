//! SIGINT and SIGTERM. SIGHUP is left alone, because Jenkins runs its steps under `nohup`.

use std::io;

/// Calls `handle`, on a thread of its own, with the number of the first such signal.
#[cfg(unix)]
pub fn on_first(handle: impl FnOnce(u8) + Send + 'static) -> io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    std::thread::Builder::new().spawn(move || {
        if let Some(signal) = signals.forever().next() {
            handle(u8::try_from(signal).unwrap_or(0));
        }
    })?;
    Ok(())
}

/// Windows has no way to block on a signal, so a flag is polled.
#[cfg(not(unix))]
pub fn on_first(handle: impl FnOnce(u8) + Send + 'static) -> io::Result<()> {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use signal_hook::consts::{SIGINT, SIGTERM};
    let received = Arc::new(AtomicUsize::new(0));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_usize(signal, received.clone(), usize::try_from(signal).unwrap_or(0))?;
    }
    std::thread::Builder::new().spawn(move || {
        while received.load(Ordering::Relaxed) == 0 {
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        handle(u8::try_from(received.load(Ordering::Relaxed)).unwrap_or(0));
    })?;
    Ok(())
}
