//! `Change::Dispatch`: starts one run of a parameterized or periodic job.

use crate::cluster::Cluster;
use crate::result::Failure;
use super::pin::{self, Pinned};
use crate::result::Recorder;
use crate::nomad::model::{Job, Kind, Parameterized};
use crate::nomad::{DispatchRequest, Nomad};
use crate::result::{Code, Dispatch, Fact, Finding, Status, Step, VersionOrigin, Write};
use crate::{http, words};

pub fn dispatch(
    id: &str,
    dispatch: &Dispatch,
    cluster: &Cluster,
    recorder: &Recorder,
) -> Result<JudgedVersion, Failure> {
    let nomad = &cluster.nomad;
    let parent = nomad.job(id)?.ok_or_else(|| pin::no_such_job(nomad, id))?;
    check_parent(&parent, dispatch)?;
    warn_of_overlap(&parent, nomad, recorder);
    let (child, is_new) =
        recorder.write(Write::Dispatch, || start(&parent, dispatch, nomad)).map_err(Failure::of_input)?;
    recorder.tell(Fact::Dispatched { child: child.clone(), is_new });
    recorder.check(Step::Register.is(Status::Passed(format!("started {child}"))));

    let mut pinned = pin::existing(cluster, &child, None)?;
    if !is_new {
        let message = "this idempotency token has been used before, so this is the result of that run";
        recorder.note(Finding::notice(Code::AlreadyRan, message));
        return Ok(pinned.announce(VersionOrigin::DispatchedEarlier, recorder));
    }
    if dispatch.priority.is_some_and(|priority| priority != pinned.target.job.priority) {
        let message = "--priority did nothing: it needs a parameterized job, and a Nomad whose `job dispatch` has -priority";
        recorder.found(Finding::warning(Code::FlagUnused, message));
    }
    pinned.target.arrival_index = pinned.target.job.job_modify_index;
    Ok(pinned.announce(VersionOrigin::Dispatched, recorder))
}

/// Nomad applies `prohibit_overlap` to its own schedule only.
fn warn_of_overlap(parent: &Job, nomad: &Nomad, recorder: &Recorder) {
    let prohibits_overlap = parent.kind() == Kind::Periodic
        && parent.periodic.as_ref().is_some_and(|periodic| periodic.prohibit_overlap);
    if prohibits_overlap && nomad.for_evidence().has_unfinished_child(&parent.id).unwrap_or(false) {
        let message =
            "an earlier run has yet to end, and a forced launch ignores prohibit_overlap: both will run";
        recorder.found(Finding::warning(Code::Overlap, message));
    }
}

/// The child's ID, and whether this run started it.
fn start(parent: &Job, dispatch: &Dispatch, nomad: &Nomad) -> http::Result<(String, bool)> {
    if parent.kind() == Kind::Periodic {
        return Ok((nomad.launch(&parent.id)?.job_id, true));
    }
    let made_up = || format!("nomad-gate-{:032x}", fastrand::u128(..));
    let request = DispatchRequest {
        meta: dispatch.meta.clone(),
        payload: dispatch.payload.clone(),
        idempotency_token: dispatch.idempotency_token.clone().unwrap_or_else(made_up),
        id_prefix_template: dispatch.id_prefix_template.clone(),
        priority: dispatch.priority,
    };
    let (mut child, mut is_replay) = nomad.dispatch(&parent.id, &request)?;
    let in_doubt = |error| http::Error { is_in_doubt: true, ..error };
    if nomad.job(&child).map_err(in_doubt)?.is_none()
        && let Some(real) =
            nomad.child_with_token(&parent.id, &request.idempotency_token).map_err(in_doubt)?
    {
        child = real;
        is_replay = true;
    }
    // With a token that we made up, a replay can only be of our own lost request.
    Ok((child, !is_replay || dispatch.idempotency_token.is_none()))
}

fn check_parent(parent: &Job, dispatch: &Dispatch) -> Result<(), Failure> {
    let refuse = |complaint: &str| Failure::usage(format!("{} {complaint}", parent.id));
    if parent.stop {
        return Err(refuse("is stopped"));
    }
    let has_parameters = !dispatch.meta.is_empty()
        || dispatch.payload.is_some()
        || dispatch.idempotency_token.is_some()
        || dispatch.id_prefix_template.is_some();
    match (parent.kind(), &parent.parameterized) {
        (Kind::Parameterized, Some(parameters)) => match complaint(parameters, dispatch) {
            Some(complaint) => Err(refuse(&complaint)),
            None => Ok(()),
        },
        (Kind::Periodic, _) if has_parameters => {
            Err(refuse("is periodic, and takes no meta, payload, token or ID prefix"))
        }
        (Kind::Periodic, _) => Ok(()),
        _ => {
            Err(refuse("is neither parameterized nor periodic")
                .hint("`deploy --rerun` runs a batch job again"))
        }
    }
}

fn complaint(parameters: &Parameterized, dispatch: &Dispatch) -> Option<String> {
    let missing = parameters.meta_required.iter().filter(|key| !dispatch.meta.contains_key(*key));
    let missing = words::some_of(missing, 20);
    if !missing.is_empty() {
        return Some(format!("needs --meta for: {missing}"));
    }
    let allowed: Vec<&String> = parameters.meta_required.iter().chain(&parameters.meta_optional).collect();
    let unknown = words::some_of(dispatch.meta.keys().filter(|key| !allowed.contains(key)), 20);
    if !unknown.is_empty() {
        return Some(format!("does not take the meta {unknown}; it takes [{}]", words::some_of(allowed, 20)));
    }
    let has_payload = dispatch.payload.as_ref().is_some_and(|bytes| !bytes.is_empty());
    match parameters.payload.as_str() {
        "required" if !has_payload => Some("needs a --payload".into()),
        "forbidden" if has_payload => Some("takes no payload".into()),
        _ => None,
    }
}
