//! A history's job at one release.

use super::history::{Canary, Flaw, HEALTHY_DEADLINE, Kind, Place, Release, Settings, Update};
use crate::helpers::lifecycle;
use crate::support::{Job, Scene};

const TASK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/histories/task.pl");
/// This saves Nomad a process for each task.
const NO_LOGS: &str = "logs {\ndisabled = true\n}";

pub fn job(scene: &Scene, settings: &Settings, release: &Release) -> Job {
    let mut job = group(scene, settings, release);
    let update = settings.update.map(|update| Update { canary: Canary::None, ..update });
    for (name, count, is_there) in
        [("side", 1, settings.has_side_group), ("parked", 0, settings.has_parked_group)]
    {
        if is_there {
            job = job.and_group(name, &group(scene, &Settings { count, update, ..*settings }, release));
        }
    }
    job
}

pub fn first_job(scene: &Scene, release: &Release) -> Job {
    Job::new(&first_id(scene), "service").release(&release.name()).in_task(NO_LOGS)
}

pub fn first_id(scene: &Scene) -> String {
    format!("{}-first", scene.id)
}

fn group(scene: &Scene, settings: &Settings, release: &Release) -> Job {
    let mut job = Job::new(&scene.id, settings.kind.name()).count(settings.count).release(&release.name());
    if settings.has_check {
        job = job.checked("");
    }
    if settings.restarts > 0 {
        job = job.restarts(settings.restarts);
    }
    if settings.reschedules > 0 {
        job = job.reschedules(settings.reschedules);
    }
    if matches!(settings.kind, Kind::Service | Kind::Batch) {
        job = job.in_group("spread {\nattribute = \"${node.unique.name}\"\nweight = 100\n}");
    }
    job = match settings.update {
        Some(update) => with_update(job, settings.kind, update, release),
        None => job.without_update_block(),
    };
    let hooked =
        |hook: &str| format!("{NO_LOGS}\n{}\nenv {{\nRELEASE = {:?}\n}}", lifecycle(hook), release.name());
    let hook = match release.flaw {
        Some((Flaw::FailingPrestart, _)) => Some("prestart"),
        Some((Flaw::FailingPoststart, _)) => Some("poststart"),
        _ => None,
    };
    if let Some(hook) = hook {
        job = job.task("hook", &script(scene, hook, release), &hooked(hook));
    }
    if release.is_untidy {
        job = job.task("tidy", "exit 1", &hooked("poststop"));
    }
    job.script(&script(scene, settings.kind.name(), release)).in_task(NO_LOGS)
}

/// It writes the file `started`, and ends once there is a file `finish`.
pub fn next_job(scene: &Scene, step: usize, started: &str, finish: &str) -> Job {
    let script = format!("touch {}; {}", scene.path(started), scene.until_file(finish));
    Job::new(&format!("{}-next{step}", scene.id), "batch").script(&script).in_task(NO_LOGS)
}

fn with_update(job: Job, kind: Kind, update: Update, release: &Release) -> Job {
    let deadline = if release.flaw.is_some() { HEALTHY_DEADLINE.as_secs() } else { 60 };
    let mut job = job
        .update("max_parallel", update.max_parallel)
        .update("min_healthy_time", "2s")
        .update("healthy_deadline", format!("{deadline}s"))
        .update("progress_deadline", format!("{}s", deadline + 2));
    if let Some(auto_revert) = update.auto_revert {
        job = job.update("auto_revert", auto_revert);
    }
    if update.canary != Canary::None {
        // For a system job it is a percentage of the nodes.
        job = job.update("canary", if kind == Kind::System { 30 } else { 1 });
        job = job.update("auto_promote", update.canary == Canary::AutoPromote);
    }
    if kind == Kind::System {
        // Before 1.11, only the job's own block paces a system job.
        job = job.in_job(&format!("update {{\nmax_parallel = {}\nstagger = \"2s\"\n}}", update.max_parallel));
    }
    job
}

fn script(scene: &Scene, role: &str, release: &Release) -> String {
    let flaw = match release.flaw {
        None => "none",
        Some((Flaw::Crash, _)) => "crash",
        Some((Flaw::FailingCheck, _)) => "sickness",
        Some((Flaw::LateCrash, _)) => "late-crash",
        Some((Flaw::LateFailingCheck, _)) => "late-sickness",
        Some((Flaw::FailingPrestart | Flaw::FailingPoststart, _)) => "hook",
    };
    let place = match release.flaw {
        None | Some((_, Place::Everywhere)) => "all".to_owned(),
        Some((_, Place::Node(node))) => node.to_owned(),
        Some((_, Place::Index(index))) => format!("index{index}"),
        Some((_, Place::SideGroup)) => "side".to_owned(),
    };
    let folder = scene.dir().display();
    format!("exec perl '{TASK}' '{folder}' ${{node.unique.name}} {role} {flaw} {place}")
}
