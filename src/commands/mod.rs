//! One file a command. Only here, and in the `steps` that commands share, are steps sequenced.

mod deploy;
mod dispatch;
mod drain;
mod failure;
mod plan;
mod promote;
mod prune;
mod render;
mod steps;
mod undrain;
mod wait;

pub use steps::shell::stop_children;

use self::failure::Failure;
use crate::cli::{Command, Invocation};
use crate::nomad::{Nomad, Notice, Settings};
use crate::report::{Event, Events, Record, Subject};
use crate::verdict::{Status, Step};

pub fn run(invocation: &Invocation, events: &Events) {
    // An error that reaches here is about no job or node in particular.
    if let Err(failure) = start(invocation, events) {
        let mut record = Record::new(events, Subject::named(&invocation.reports.command));
        record.check(Step::Setup.is(Status::Pending("the setup".into())));
        record.update(|subject| subject.now = Some("nothing was changed".into()));
        failure.conclude(&mut record);
    }
}

fn start(invocation: &Invocation, events: &Events) -> Result<(), Failure> {
    let help = format!("see `nomad-gate {} --help`", invocation.reports.command)
        .replace("nomad-gate nomad-gate", "nomad-gate");
    let (command, settings) = invocation.request.as_ref().map_err(|why| Failure::usage(why).hint(help))?;
    invocation.reports.check_paths().map_err(Failure::usage)?;
    let nomad = connect(settings, events)?;
    match command {
        Command::Deploy(args) if args.output => render::run(&args.paths, &args.jobspecs, &nomad, events),
        Command::Deploy(args) => deploy::run(args, &nomad, events),
        Command::Wait(args) => wait::run(args, &nomad, events),
        Command::Dispatch(args) => dispatch::run(args, &nomad, events),
        Command::Promote(args) => promote::run(args, &nomad, events),
        Command::Plan(args) => plan::run(args, &nomad, events),
        Command::Render(args) => {
            render::run(std::slice::from_ref(&args.path), &args.jobspecs, &nomad, events)
        }
        Command::Drain(args) => drain::run(args, &nomad, events),
        Command::Undrain(args) => undrain::run(args, &nomad, events),
        Command::Prune(args) => prune::run(args, &nomad, events),
        Command::Completions { .. } => Err(Failure::usage("completions are printed before any run")),
    }
}

fn connect(settings: &Settings, events: &Events) -> Result<Nomad, Failure> {
    let listener = events.clone();
    let nomad = Nomad::new(settings, move |notice| {
        listener.send(match notice {
            Notice::Warning(text) => Event::Warning(text.into()),
            Notice::Trace(text) => Event::Trace(text.into()),
        });
    })?;
    nomad.web_address().into_iter().for_each(|address| events.send(Event::Connected(address.into())));
    Ok(nomad)
}
