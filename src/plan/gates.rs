//! Binding each gate to the jobs that have to pass it. One that no job would meet refuses the run.

use super::job::GateSpec;
use super::request::{RunOptions, Verify};
use crate::nomad::model::Kind;
use crate::result::Failure;
use crate::words;

pub fn are_for_service(options: &RunOptions, id: &str) -> bool {
    let is_for_it = |verify: &Verify| verify.jobs.is_empty() || verify.jobs.iter().any(|job| job == id);
    options.soak.is_some() || options.verify.iter().any(is_for_it)
}

/// The gates of each job, given its ID, and its kind if it is going to be judged.
pub fn bind(options: &RunOptions, jobs: &[(&str, Option<Kind>)]) -> Result<Vec<Vec<GateSpec>>, Failure> {
    let keeps_running = |kind: Option<Kind>| kind.is_some_and(Kind::is_long_lived);
    let has_service = jobs.iter().any(|(_, kind)| keeps_running(*kind));
    let mut gates = vec![Vec::new(); jobs.len()];
    let mut add = |gate: GateSpec, is_for: &dyn Fn(&str, Option<Kind>) -> bool| {
        let chosen = gates.iter_mut().zip(jobs).filter(|(_, (id, kind))| kind.is_some() && is_for(id, *kind));
        chosen.map(|(own, _)| own.push(gate.clone())).count() > 0
    };
    if let Some(soak) = options.soak
        && !add(GateSpec::Soak(soak), &|_, kind| keeps_running(kind))
    {
        return Err(Failure::usage("--soak is for service and system jobs, and this run has none")
            .hint("leave out --soak"));
    }
    for verify in &options.verify {
        let judged = || jobs.iter().filter(|(_, kind)| kind.is_some()).map(|(id, _)| *id);
        if let Some(unknown) = verify.jobs.iter().find(|name| !judged().any(|id| id == *name)) {
            return Err(Failure::usage(format!("--verify-job {unknown} names no job of this run"))
                .hint(format!("it takes a job's ID: {}", words::some_of(judged(), 10))));
        }
        let is_for = |id: &str, kind| match verify.jobs.as_slice() {
            [] => keeps_running(kind) || !has_service,
            named => named.iter().any(|name| name == id),
        };
        if !add(GateSpec::Verify { command: verify.command.clone(), timeout: verify.timeout }, &is_for) {
            return Err(Failure::usage("this run has no job to run --verify for").hint("leave out --verify"));
        }
    }
    Ok(gates)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const API: (&str, Option<Kind>) = ("api", Some(Kind::Service));
    const AGENT: (&str, Option<Kind>) = ("agent", Some(Kind::System));
    const MIGRATE: (&str, Option<Kind>) = ("migrate", Some(Kind::Batch));
    const CRON: (&str, Option<Kind>) = ("cron", Some(Kind::Periodic));
    const LEFT: (&str, Option<Kind>) = ("left", None);

    /// Each gate is `soak`, or a command and the jobs that it is named for.
    fn bound(gates: &[&str], jobs: &[(&str, Option<Kind>)]) -> String {
        let verify = |gate: &&str| {
            let mut words = gate.split(' ').map(String::from);
            Verify { command: words.next().unwrap(), jobs: words.collect(), timeout: Duration::ZERO }
        };
        let options = RunOptions {
            soak: gates.contains(&"soak").then_some(Duration::from_secs(1)),
            verify: gates.iter().filter(|gate| **gate != "soak").map(verify).collect(),
            ..RunOptions::default()
        };
        let name = |gate: &GateSpec| match gate {
            GateSpec::Soak(_) => "soak".to_owned(),
            GateSpec::Verify { command, .. } => command.clone(),
        };
        let of_job = |own: &Vec<GateSpec>| own.iter().map(name).collect::<Vec<_>>().join("+");
        match bind(&options, jobs) {
            Ok(gates) => gates.iter().map(of_job).collect::<Vec<_>>().join(","),
            Err(failure) => failure.message().to_string(),
        }
    }

    #[test]
    fn every_gate_is_bound_or_the_run_is_refused() {
        for (gates, jobs, expected) in [
            (&["soak", "a"][..], &[MIGRATE, API, AGENT][..], ",soak+a,soak+a"),
            (&["a"], &[MIGRATE, CRON, LEFT], "a,a,"),
            (&["a migrate", "b api agent", "c"], &[MIGRATE, API, AGENT], "a,b+c,b+c"),
            (&["soak"], &[MIGRATE, CRON], "--soak is for service and system jobs, and this run has none"),
            (&["a api web"], &[API], "--verify-job web names no job of this run"),
            (&["a left"], &[API, LEFT], "--verify-job left names no job of this run"),
            (&["a"], &[LEFT], "this run has no job to run --verify for"),
            (&["a"], &[], "this run has no job to run --verify for"),
        ] {
            assert_eq!(bound(gates, jobs), expected, "{gates:?}");
        }
    }
}
