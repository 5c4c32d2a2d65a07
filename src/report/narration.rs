//! Facts as the lines of the console and the timeline.

use crate::result::{Fact, Finding, GroupCount, Progress, Record, Reverter, Subject, VersionOrigin};
use crate::words;

const MAX_GROUPS_BY_NAME: usize = 6;

pub enum Narration<'a> {
    /// Always shown.
    Step(String),
    /// Replaced by the next one, so that a flood of them can be thinned.
    Count(String),
    Finding(&'a Finding),
}

/// `None` for a fact that shows only in the summary.
pub fn narrate<'a>(fact: &'a Fact, record: &Record) -> Option<Narration<'a>> {
    let allocations = |count: &usize| words::count(*count, "allocation");
    let step = match fact {
        Fact::Found(finding) | Fact::Suspected(finding) => return Some(Narration::Finding(finding)),
        Fact::Progressed(progress) if is_behind_promotion(progress, record) => return None,
        Fact::Progressed(progress) => return Some(Narration::Count(describe(progress))),
        Fact::InRollback(fact) => return narrate_rollback(fact, record),
        Fact::Judging(job, arrival) => {
            format!("{} ({}, namespace {})", arrived(*arrival), job.kind, job.namespace)
        }
        Fact::SoakStarted(stage, duration) => {
            format!("soaking the {} for {}", stage.noun(), words::span(*duration))
        }
        Fact::ProbeSettling(stage, time) => format!("probing the {} for {}", stage.noun(), words::span(*time)),
        Fact::VerifyStarted(stage) => format!("verifying the {}", stage.noun()),
        Fact::PromotionAwaited => "waiting for someone to promote the canaries".into(),
        Fact::NextBatchRequested => {
            "Nomad has stopped after this batch, as it does once a system deployment has failed; asking for the next".into()
        }
        Fact::CanariesLifted => {
            "Nomad holds the canaries, and has no deployment to promote; setting canary to 0 until every node has this release".into()
        }
        Fact::ChildStopped(child) => format!("stopping its child {child}"),
        Fact::ImagePinned(one) => format!("{}/{} is pinned: {} is {}", one.group, one.task, one.image, words::short_digests(&one.digest)),
        Fact::Awaiting(what) => format!("waiting for {what}"),
        Fact::Purged => "purged".into(),
        Fact::Relapsed => "no longer healthy, now that the rest of the run is done".into(),
        Fact::Promoted => "promoted the canaries".into(),
        Fact::RollbackStarted { by: Reverter::NomadGate, to_version } => {
            format!("rolling back to v{to_version}")
        }
        Fact::RollbackStarted { by: Reverter::AutoRevert, to_version } => {
            format!("auto_revert is going back to v{to_version}")
        }
        Fact::DrainStarted { allocations: count } => format!("draining {}", allocations(count)),
        Fact::DrainJoined { allocations: count } => {
            format!("joining the drain that is under way, with its own deadline ({})", allocations(count))
        }
        _ => return None,
    };
    Some(Narration::Step(step))
}

/// Just after a promotion, the watch has yet to hear of it, and then to read the canaries' checks again.
fn is_behind_promotion(progress: &Progress, record: &Record) -> bool {
    let was_promoted = matches!(&record.subject, Subject::Job(job) if job.was_promoted);
    was_promoted
        && match progress {
            Progress::Allocations { groups, restarting: 0, failed: 0, .. } => {
                groups.iter().all(|one| one.healthy == 0)
            }
            progress => matches!(progress, Progress::Canaries { .. }),
        }
}

fn narrate_rollback<'a>(fact: &'a Fact, record: &Record) -> Option<Narration<'a>> {
    match fact {
        Fact::Judging(..) | Fact::Progressed(Progress::Reached(_)) => None,
        Fact::Progressed(progress) => {
            let Subject::Job(job) = &record.subject else { return None };
            let version = job.rollback.as_ref()?.as_version?;
            Some(Narration::Count(format!("rollback (v{version}) {}", describe(progress))))
        }
        _ => narrate(fact, record),
    }
}

fn arrived(arrival: VersionOrigin) -> &'static str {
    match arrival {
        VersionOrigin::Registered => "registered",
        VersionOrigin::Unchanged => "unchanged",
        VersionOrigin::Resumed => "going on with an unfinished release",
        VersionOrigin::Reverted => "reverted",
        VersionOrigin::Restarted => "restarting",
        VersionOrigin::Stopped => "stopping",
        VersionOrigin::StoppedEarlier => "had been stopped already",
        VersionOrigin::OwnCopy => "the same release, with other canary settings",
        VersionOrigin::Dispatched => "started",
        VersionOrigin::DispatchedEarlier => "had been started already",
        VersionOrigin::WithCanaries => "has canaries to promote",
        VersionOrigin::WithoutCanaries => "no canary awaits promotion",
        VersionOrigin::Watching => "watching",
        VersionOrigin::SameRelease => {
            "someone else made this version, which differs in counts at most; judging it"
        }
    }
}

fn describe(progress: &Progress) -> String {
    match progress {
        Progress::Allocations { groups, is_batch, restarting, failed } => {
            let state = if *is_batch { "completed" } else { "healthy" };
            format!("{} {state}{}", counts(groups), trouble(*restarting, *failed))
        }
        Progress::Canaries { healthy, desired, restarting, failed } => {
            format!("{healthy} of {desired} canaries healthy{}", trouble(*restarting, *failed))
        }
        Progress::Reached(what) => what.clone(),
        Progress::Draining { still_here, elsewhere } if elsewhere.is_empty() => {
            format!("{still_here} still on the node")
        }
        Progress::Draining { still_here, elsewhere } => {
            format!("{still_here} still on the node, {} healthy elsewhere", GroupCount::total(elsewhere))
        }
        Progress::Stopping { running } => format!("{} still running", words::count(*running, "allocation")),
        Progress::NodeNotReady(node) => format!("{}; waiting for it to be ready", node.state()),
    }
}

fn counts(groups: &[GroupCount]) -> String {
    if !(2..=MAX_GROUPS_BY_NAME).contains(&groups.len()) {
        return GroupCount::total(groups);
    }
    let each = groups.iter().map(|count| format!("{} {} of {}", count.group, count.healthy, count.desired));
    each.collect::<Vec<_>>().join(", ")
}

fn trouble(restarting: usize, failed: usize) -> String {
    let parts = [(restarting, "restarting"), (failed, "failed")];
    parts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_promotion_is_not_followed_by_counts_from_before_it() {
        let allocations = |healthy, failed| Progress::Allocations {
            groups: vec![GroupCount { group: "web".into(), desired: 3, healthy }],
            is_batch: false,
            restarting: 0,
            failed,
        };
        let canaries = Progress::Canaries { healthy: 1, desired: 1, restarting: 0, failed: 0 };
        let counts =
            [allocations(0, 0), canaries, allocations(1, 0), allocations(0, 1)].map(Fact::Progressed);
        let told = |record: &Record| {
            let lines = counts.iter().filter_map(|fact| match narrate(fact, record)? {
                Narration::Count(text) => Some(text),
                _ => None,
            });
            Vec::from_iter(lines)
        };
        let mut record = Record::of_job("web", "default");
        assert_eq!(told(&record).len(), 4);
        record.apply(Fact::Promoted);
        assert_eq!(told(&record), ["1 of 3 healthy", "0 of 3 healthy, 1 failed"]);
    }
}
