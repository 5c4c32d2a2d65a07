//! One short file a command: it turns flags into operations, and has the engine run them.

mod deploy;
mod dispatch;
mod drain;
mod operands;
mod options;
mod plan;
mod promote;
mod prune;
mod render;
mod restart;
mod result_file;
mod rollback;
mod stop;
mod undrain;
mod wait;

use crate::cli::{Command, Invocation};
use crate::engine::{Cluster, Failure, Recorder};
use crate::result::{Events, Fact, Record, RunResult, Status, Step};

pub fn run(invocation: &Invocation, events: &Events) -> RunResult {
    let records = run_command(invocation, events).unwrap_or_else(|mut failure| {
        if let Some(inputs) = &invocation.action_inputs {
            inputs.reword(&invocation.command, &mut failure.findings);
        }
        // A failure that gets this far is about no job or node in particular.
        let recorder = Recorder::open(events, Record::of_run(&invocation.command));
        recorder.check(Step::Setup.is(Status::Pending("the setup".into())));
        recorder.tell(Fact::Observed("nothing was changed".into()));
        recorder.end(Err(failure));
        vec![recorder.record()]
    });
    RunResult::new(&invocation.command, records)
}

fn run_command(invocation: &Invocation, events: &Events) -> Result<Vec<Record>, Failure> {
    let (command, settings) = invocation.request.as_ref().map_err(|error| {
        let help = format!("see `nomad-gate {} --help`", invocation.command);
        Failure::usage(format!("{error:#}")).hint(help.replace("nomad-gate nomad-gate", "nomad-gate"))
    })?;
    invocation.reports.check_paths().map_err(|error| Failure::usage(format!("{error:#}")))?;
    let cluster = &Cluster::new(&settings.nomad, &settings.consul, events)?;
    match command {
        Command::Deploy(args) if args.output => Ok(render::run(
            &operands::expand(&args.first, &args.paths)?.paths,
            &args.jobspecs,
            args.pin_images,
            cluster,
            events,
        )),
        Command::Deploy(args) => deploy::run(args, cluster, events),
        Command::Wait(args) => wait::run(args, cluster, events),
        Command::Dispatch(args) => dispatch::run(args, cluster, events),
        Command::Promote(args) => promote::run(args, cluster, events),
        Command::Plan(args) => plan::run(args, cluster, events),
        Command::Rollback(args) => rollback::run(args, cluster, events),
        Command::Restart(args) => restart::run(args, cluster, events),
        Command::Stop(args) => Ok(stop::run(args, cluster, events)),
        Command::Render(args) => {
            let paths = operands::expand(&[], std::slice::from_ref(&args.path))?.paths;
            Ok(render::run(&paths, &args.jobspecs, args.pin_images, cluster, events))
        }
        Command::Drain(args) => drain::run(args, cluster, events),
        Command::Undrain(args) => undrain::run(args, cluster, events),
        Command::Prune(args) => Ok(prune::run(args, cluster, events)),
        Command::Completions { .. } => Err(Failure::usage("completions are printed before any run")),
    }
}
