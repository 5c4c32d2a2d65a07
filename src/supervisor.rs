//! Runs the command on a thread of its own and the reporter on this one. Whatever the command is
//! blocked in, a signal or a panic then ends the run at once, with its reports.

use std::time::Duration;

use crate::cli::Invocation;
use crate::outcome::Outcome;
use crate::report::{Event, Events, Reporter};
use crate::watch::signals;
use crate::{commands, nomad};

/// A jobspec's nesting is walked recursively, up to a limit that needs more than a thread's default.
const STACK_BYTES: usize = 64 << 20;
/// If the reporter is stuck on a pipe that nobody reads, a signal still ends the process.
const LAST_RESORT: Duration = Duration::from_secs(3);

pub fn run(invocation: Invocation) -> Outcome {
    let (events, receiver) = Events::channel();
    let reporter = Reporter::new(invocation.reports.clone());

    let on_panic = events.clone();
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().name() == Some("main") {
            std::process::exit(Outcome::Unknown.exit_code().into());
        }
        on_panic.send(Event::Done(Some(panic.to_string().into())));
    }));

    let on_signal = events.clone();
    let listening = signals::on_first(move |signal| {
        nomad::forbid_writes();
        std::thread::spawn(move || on_signal.send(Event::Signal(signal)));
        std::thread::sleep(LAST_RESORT);
        commands::stop_children(signal);
        std::process::exit(Outcome::Interrupted(signal).exit_code().into());
    });

    let worker = events.clone();
    let started = listening.and_then(|()| {
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            commands::run(&invocation, &worker);
            worker.send(Event::Done(None));
        })
    });
    if let Err(error) = started {
        events.send(Event::Done(Some(format!("cannot start a thread: {error}").into())));
    }

    let outcome = reporter.serve(&receiver);
    drop(receiver);
    if let Outcome::Interrupted(signal) = outcome {
        commands::stop_children(signal);
    }
    outcome
}
