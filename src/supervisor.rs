//! Runs the command on a thread of its own and the reporter on this one. Whatever the command is
//! blocked in, a signal or a panic then ends the run at once, with its reports.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use crate::cli::Invocation;
use crate::report::Reporter;
use crate::result::{Code, Ending, Event, Events, Outcome, RunResult};
use crate::{execute, http, run, signals};

/// A jobspec's nesting is walked recursively, up to a limit that needs more than a thread's default.
const STACK_BYTES: usize = 64 << 20;
/// If the reporter is stuck on a pipe that nobody reads, or on a lock that a panicking thread holds,
/// a signal or a panic still ends the process.
const EXIT_AFTER: Duration = Duration::from_secs(3);

pub fn run(invocation: Invocation) -> Outcome {
    let (events, receiver) = Events::channel();
    let command = invocation.command.clone();
    let mut reporter = Reporter::new(&command, invocation.reports.clone());
    if let Err(error) = start(invocation, &events) {
        events.send(Event::Panicked(format!("cannot start a thread: {error}").into()));
    }

    let mut result = match await_end(&receiver, &mut reporter) {
        Ok(()) => RunResult::new(&command, reporter.records()),
        Err(ending) => {
            let code =
                if ending.outcome == Outcome::Unknown { Code::InternalError } else { Code::Interrupted };
            RunResult::cut_short(&command, reporter.records(), ending, code)
        }
    };
    drop(receiver);
    // Files come first: the console may be a pipe that nobody reads.
    if let Err(error) = reporter.write_files(&result)
        && result.outcome().is_pass()
    {
        result.add_failure(Outcome::Invalid, Code::ReportNotWritten, error.to_string());
        // Those that can be written must not say "passed". The others have been reported.
        let _ = reporter.write_files(&result);
    }
    reporter.finish(&result);

    execute::stop_children(result.outcome());
    result.outcome()
}

fn start(invocation: Invocation, events: &Events) -> std::io::Result<()> {
    let on_panic = events.clone();
    // The hook never returns: a release build would then abort, before the reports are written.
    std::panic::set_hook(Box::new(move |panic| {
        http::forbid_writes();
        if std::thread::current().name() != Some("main") {
            let (on_panic, panic) = (on_panic.clone(), Event::Panicked(panic.to_string().into()));
            let _ = std::thread::Builder::new().spawn(move || on_panic.send(panic));
            std::thread::sleep(EXIT_AFTER);
        }
        exit(Outcome::Unknown);
    }));

    let on_signal = events.clone();
    signals::on_first(move |signal| {
        http::forbid_writes();
        std::thread::spawn(move || on_signal.send(Event::Signal(signal)));
        std::thread::sleep(EXIT_AFTER);
        exit(Outcome::Interrupted(signal));
    })?;

    let events = events.clone();
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        run::run(invocation, &events);
        events.send(Event::Finished);
    })?;
    Ok(())
}

fn exit(outcome: Outcome) -> ! {
    execute::stop_children(outcome);
    std::process::exit(outcome.exit_code().into())
}

/// Feeds the reporter until the command returns, or something cuts it short.
fn await_end(events: &Receiver<Event>, reporter: &mut Reporter) -> Result<(), Ending> {
    loop {
        let next = events.try_recv().or_else(|_| {
            reporter.idle();
            events.recv_timeout(Duration::from_secs(1))
        });
        match next {
            Ok(Event::Finished) => return Ok(()),
            Ok(Event::Signal(signal)) => {
                return Err(Ending::new(
                    Outcome::Interrupted(signal),
                    format!("interrupted by signal {signal}"),
                ));
            }
            Ok(Event::Panicked(panic)) => {
                return Err(Ending::new(Outcome::Unknown, format!("nomad-gate has a bug: {panic}")));
            }
            Ok(event) => reporter.take(event),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Ending::new(Outcome::Unknown, "the run ended without a verdict"));
            }
        }
        reporter.tick();
    }
}
