//! One run, from what the command line asks for to the last fact.

use crate::cli::{Invocation, Settings, Task};
use crate::cluster::Cluster;
use crate::execute::{self, Writer};
use crate::nodes::{drain, prune, undrain};
use crate::plan::{self, Plan, Refusal, render, show};
use crate::result::{Ending, Events, Fact, Failure, Origin, Outcome, Record, Recorder, Status, Step};

pub fn run(Invocation { command, task, reports, action_inputs }: Invocation, events: &Events) {
    let ready = task.and_then(|task| match reports.check_paths() {
        Ok(()) => Ok(task),
        Err(error) => Err(Failure::usage(format!("{error:#}"))),
    });
    // A failure that gets this far is about no job or node in particular.
    let Err(mut failure) =
        ready.and_then(|(task, settings)| run_task(&command, task, &settings, reports.origin, events))
    else {
        return;
    };
    if let Some(inputs) = action_inputs {
        inputs.reword(&command, &mut failure.findings);
    }
    let recorder = Recorder::open(events, Record::of_run(&command));
    recorder.check(Step::Setup.is(Status::Pending("the setup".into())));
    recorder.tell(Fact::Observed("nothing was changed".into()));
    recorder.end(Err(failure));
}

fn run_task(
    command: &str,
    task: Task,
    settings: &Settings,
    origin: Origin,
    events: &Events,
) -> Result<(), Failure> {
    let (cluster, permit) = Cluster::new(&settings.nomad, &settings.consul, origin, events)?;
    let (cluster, writer) = (&cluster, &Writer::new(permit));
    match task {
        Task::Execute(request) => match plan::make(&request, cluster, events) {
            Ok(plan) if plan.jobs.is_empty() => nothing_to_do(command, events),
            Ok(plan) => execute::run(&plan, cluster, writer),
            Err(Refusal::OfJobs(_)) => {}
            Err(Refusal::OfRun(failure)) => return Err(failure),
        },
        Task::Show(request, options) => match plan::make(&request, cluster, events) {
            Ok(plan) if plan.jobs.is_empty() => nothing_to_do(command, events),
            Ok(Plan { jobs, .. }) | Err(Refusal::OfJobs(jobs)) => show::run(&jobs, options, cluster),
            Err(Refusal::OfRun(failure)) => return Err(failure),
        },
        Task::Render(deploy) => render::run(&deploy, cluster, events)?,
        Task::Drain(nodes, options) => drain::run(&nodes, &options, cluster, writer, events)?,
        Task::Undrain { nodes, eligible, deadline } => {
            undrain::run(&nodes, eligible, deadline, cluster, writer, events)?
        }
        Task::Prune(options) => prune::run(&options, cluster, writer, events),
    }
    Ok(())
}

/// Only `promote` can be left with no job.
fn nothing_to_do(command: &str, events: &Events) {
    let reason = "that run changed nothing, and left nothing waiting".to_owned();
    let recorder = Recorder::open(events, Record::of_run(command));
    recorder.check(Step::Plan.is(Status::Passed(reason.clone())));
    recorder.run(|| Ok(Ending::new(Outcome::Passed, reason)));
}
