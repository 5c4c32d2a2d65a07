//! One run, from what the command line asks for to the last fact.

use crate::cli::{Invocation, Task};
use crate::cluster::{Cluster, Settings};
use crate::execute::{self, Writer};
use crate::nodes::{drain, prune, undrain};
use crate::nomad::Permit;
use crate::plan::{self, Action, Plan, Refusal, Request, render, show};
use crate::project::init;
use crate::record::Lease;
use crate::result::{Ending, Events, Fact, Failure, Origin, Outcome, Record, Recorder, Status, Step};
use crate::status;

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
    if matches!(task, Task::Init) {
        let recorder = Recorder::open(events, Record::of_run(command));
        recorder.run(|| {
            init::run(&recorder).inspect(|_| recorder.check(Step::Setup.is(Status::Passed("written".into()))))
        });
        return Ok(());
    }
    let (cluster, permit) = Cluster::new(settings, origin, events)?;
    let (cluster, writer) = (&cluster, &Writer::new(&permit, None));
    match task {
        Task::Init => {}
        Task::Execute(request) => execute(command, &request, cluster, &permit, events)?,
        Task::Show(request, options) => match plan::make(&request, cluster, events) {
            Ok(plan) if plan.jobs.is_empty() => nothing_to_do(command, &request, events),
            Ok(Plan { jobs, pruned, .. }) => {
                show::run(&Vec::from_iter(jobs.into_iter().chain(pruned)), &request, options, cluster)
            }
            Err(Refusal::OfJobs(jobs)) => show::run(&jobs, &request, options, cluster),
            Err(Refusal::OfRun(failure)) => return Err(failure),
        },
        Task::Render(request) => render::run(&request, cluster, events)?,
        Task::Status(request) => {
            if !status::run(&request, cluster, events)? {
                let whose =
                    if request.project.is_some() { " that this environment has deployed" } else { "" };
                pass(command, &format!("there is no job{whose}"), events);
            }
        }
        Task::Drain(nodes, options) => drain::run(&nodes, &options, cluster, writer, events)?,
        Task::Undrain { nodes, eligible, deadline } => {
            undrain::run(&nodes, eligible, deadline, cluster, writer, events)?
        }
        Task::Prune(options) => prune::run(&options, cluster, writer, events),
    }
    Ok(())
}

/// A project's run plans only once it has its environment's lease.
fn execute(
    command: &str,
    request: &Request,
    cluster: &Cluster,
    permit: &Permit,
    events: &Events,
) -> Result<(), Failure> {
    let run = |lease| match plan::make(request, cluster, events) {
        Ok(plan) => {
            if plan.jobs.is_empty() {
                nothing_to_do(command, request, events);
            }
            execute::run(&plan, cluster, &Writer::new(permit, lease), events)
        }
        Err(Refusal::OfJobs(_)) => Ok(()),
        Err(Refusal::OfRun(failure)) => Err(failure),
    };
    let changes_jobs = !matches!(request.action, Action::Wait { .. } | Action::Dispatch(..));
    let Some(project) = request.project.as_ref().filter(|_| changes_jobs) else { return run(None) };
    // So that a run that is killed while it waits leaves no older run's result. `--plan` and `--from` have yet to read theirs.
    if request.reads_no_result() {
        events.save();
    }
    let deadline = request.options.limits.deadline_from_now();
    let lease = Lease::take(
        &project.environment,
        command,
        cluster.records.origin(),
        deadline,
        &cluster.nomad,
        permit,
        events,
    )?;
    lease.hold(permit, || {
        if let (Some(stopped), Action::Rollback { jobs, .. }) = (&lease.taken_from, &request.action)
            && jobs.is_empty()
        {
            plan::members::require_written(stopped, project, cluster)?;
        }
        run(Some(&lease))
    })
}

fn nothing_to_do(command: &str, request: &Request, events: &Events) {
    let reason = match request.action {
        Action::PromoteFrom(_) => "that run changed nothing, and left nothing waiting",
        Action::Promote { .. } => "no release is held",
        _ => "the project has no such job in this environment",
    };
    pass(command, reason, events);
}

fn pass(command: &str, reason: &str, events: &Events) {
    let recorder = Recorder::open(events, Record::of_run(command));
    recorder.check(Step::Plan.is(Status::Passed(reason.into())));
    recorder.run(|| Ok(Ending::new(Outcome::Passed, reason)));
}
