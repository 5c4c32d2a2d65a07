//! Taking up the versions that an earlier run made, from its result file: to undo them, or to promote them.

use super::context::Context;
use super::job::{Decision, Write};
use super::{checks, existing, go_back};
use crate::cluster::Cluster;
use crate::nomad::{Version, same, versions};
use crate::result::{Code, Failure, Finding, JobFacts, Sent};
use crate::verdict::last_good::{self, Undone};
use crate::verdict::version_health::History;
use crate::watch::judged;

/// For `rollback --from`.
pub fn decide(earlier: &JobFacts, context: &Context) -> Result<Decision, Failure> {
    let Context { id, cluster, recorder, .. } = context;
    let leave = |why: String| {
        recorder.found(Finding::warning(Code::NotRolledBack, format!("not rolled back: {why}")));
        Ok(Decision::new(Write::Leave, "left as it is"))
    };
    let history = context.history()?;
    if is_plain_batch(earlier, &history) {
        return leave("reverting a batch job would run old work again".into());
    }
    if earlier.removed && history.versions.is_empty() {
        return leave("Nomad has collected it since it was pruned, so only a deploy brings it back".into());
    }
    let ours = match (earlier.version, &earlier.sent) {
        (Some(_), _) => made_by(earlier, &history)?,
        (None, Some(sent)) => match landed(id, sent, &history, cluster)? {
            Some(ours) => ours,
            None => return Ok(Decision::new(Write::Leave, "that run's register never reached Nomad")),
        },
        (None, None) => return leave("the run ended before it knew whether it had changed this job".into()),
    };
    let choice = match last_good::choose(Undone::Version(&ours.job), &history) {
        Ok(choice) => choice,
        Err(why) => return leave(why.to_string()),
    };
    let current = context.current(&history)?;
    let destination = choice.version().ok().and_then(|version| history.version(version));
    if was_taken_back(ours, destination, earlier, &history) {
        let message = format!("v{} has been taken back already, so nothing is changed", ours.job.version);
        let further = format!("`nomad-gate rollback {id} --to VERSION` goes further back");
        recorder.found(Finding::notice(Code::AlreadyRolledBack, message).hint(further));
        return Ok(go_back::judge(&current.job, &history));
    }
    require_no_deploy_since(ours, &history)?;
    go_back::revert(&ours.job, current, go_back::chosen(&choice, &history, recorder)?, context)
}

/// For `promote --from`.
pub fn adopt(earlier: &JobFacts, context: &Context) -> Result<Decision, Failure> {
    let Context { id, options, cluster, .. } = context;
    let history = context.history()?;
    if is_plain_batch(earlier, &history) {
        return Ok(Decision::new(Write::Leave, "a batch job has no canaries"));
    }
    let ours = made_by(earlier, &history)?;
    checks::require(&ours.job, None, &options.limits)?;
    if versions::latest_of_same_release(&history.versions, &ours.job).is_none() {
        return Err(deployed_since(&history));
    }
    let version = ours.job.version;
    let target = judged::existing(cluster, id, Some(version))?.target;
    let mut decision = existing::take_over(Box::new(target), true, &history, context);
    decision.way_back.auto_revert_is_off |= earlier.auto_revert_is_off;
    Ok(decision)
}

/// The version that a register made, though the run never heard so. The register was conditional, so that
/// can only be the next after the one that the run read.
fn landed<'a>(
    id: &str,
    sent: &Sent,
    history: &'a History,
    cluster: &Cluster,
) -> Result<Option<&'a Version>, Failure> {
    let mut oldest_first = history.versions.iter().rev();
    let Some(next) = oldest_first.find(|version| version.job.job_modify_index > sent.after_index) else {
        return Ok(None);
    };
    let is_ours = match cluster.nomad.changes(id, next.job.version)? {
        Some(diff) => same::digest(&diff) == sent.changes,
        None => sent.after_index == 0 && next.job.version == 0,
    };
    if is_ours { Ok(Some(next)) } else { Err(deployed_since(history)) }
}

/// Nomad collects a batch job that has ended, and never a periodic or parameterized one.
fn is_plain_batch(earlier: &JobFacts, history: &History) -> bool {
    history.versions.first().map_or(earlier.is_batch(), |current| current.job.kind().is_batch())
}

/// Version numbers start again after a purge, and are the same on another cluster.
fn made_by<'a>(earlier: &JobFacts, history: &'a History) -> Result<&'a Version, Failure> {
    let is_it = |version: &&Version| match earlier.modify_index {
        Some(index) => version.job.job_modify_index == index,
        None => {
            let mut deployments = history
                .snapshot
                .deployments
                .iter()
                .filter(|one| one.job_version == version.job.version)
                .peekable();
            let is_another = deployments.peek().is_some()
                && earlier.deployment_id.as_ref().is_some_and(|id| deployments.all(|one| one.id != *id));
            Some(version.job.version) == earlier.version && !is_another
        }
    };
    history.versions.iter().find(is_it).ok_or_else(|| {
        let why = match history.versions.first() {
            Some(current) => {
                format!("the job is at v{}, and the run's version is not in its history", current.job.version)
            }
            None => "the job no longer exists".to_owned(),
        };
        Failure::superseded(why).hint("check that this is the cluster and the region that the run used")
    })
}

/// Whether a later version went back, and nothing but scaling and restarts has come after that.
fn was_taken_back(
    ours: &Version,
    destination: Option<&Version>,
    earlier: &JobFacts,
    history: &History,
) -> bool {
    let recorded = earlier.rollback.as_ref().map(|rollback| rollback.to_version);
    let by_nomad = versions::auto_reverted_to(&history.versions, ours.job.version);
    let sources = [recorded, by_nomad].into_iter().flatten().filter_map(|version| history.version(version));
    let sources: Vec<&Version> = sources.chain(destination).collect();
    let goes_back = |later: &Version| {
        // Where the run changed only a count, or restarted the job, all of them are one release.
        let is_back = |source: &&Version| {
            if source.is_same_release(ours) {
                later.is_copy_of(source)
            } else {
                later.is_same_release(source)
            }
        };
        sources.iter().any(is_back)
            || Some(later.job.version) == earlier.rollback.as_ref().and_then(|one| one.as_version)
    };
    let Some(current) = history.versions.first() else { return false };
    let later = history.versions.iter().take_while(|version| version.job.version > ours.job.version);
    later.take_while(|version| version.is_same_release(current)).any(goes_back) && !current.job.stop
}

fn require_no_deploy_since(ours: &Version, history: &History) -> Result<(), Failure> {
    let mut later = history.versions.iter().take_while(|version| version.job.version > ours.job.version);
    if later.all(|version| version.is_same_release(ours)) { Ok(()) } else { Err(deployed_since(history)) }
}

fn deployed_since(history: &History) -> Failure {
    Failure::superseded(match history.versions.first().map(|version| &version.job) {
        Some(job) if !job.stop => format!("someone has registered v{} since that run", job.version),
        _ => "someone has stopped the job since that run".to_owned(),
    })
}
