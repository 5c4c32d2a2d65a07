//! Starting one run of a parameterized or periodic job.

use crate::execute::context::Context;
use crate::http;
use crate::nomad::model::{Job, Kind};
use crate::nomad::{DispatchRequest, Nomad, Permit};
use crate::plan::Dispatch;
use crate::result::{Code, Fact, Failure, Finding, Status, Step, VersionOrigin, WriteKind};
use crate::watch::{JudgedVersion, judged};

pub fn dispatch(
    parent: &Job,
    dispatch: &Dispatch,
    payload: &Option<Vec<u8>>,
    context: &Context,
) -> Result<JudgedVersion, Failure> {
    let Context { cluster, recorder, .. } = context;
    // Nomad applies `prohibit_overlap` to its own schedule only.
    if parent.kind() == Kind::Periodic
        && parent.periodic.as_ref().is_some_and(|periodic| periodic.prohibit_overlap)
    {
        let earlier = || {
            Ok(cluster
                .nomad
                .has_unfinished_child(&parent.id)?
                .then(|| "its earlier run to end, as prohibit_overlap asks".into()))
        };
        context.wait_while(Step::Register, earlier)?;
    }
    recorder.check(Step::Register.is(Status::Pending("Nomad to start the job".into())));
    let (child, is_new) = context
        .write(WriteKind::Dispatch, |permit| start(parent, dispatch, payload.clone(), &cluster.nomad, permit))
        .map_err(Failure::of_input)?;
    recorder.tell(Fact::Dispatched { child: child.clone(), is_new });
    recorder.check(Step::Register.is(Status::Passed(format!("started {child}"))));

    let mut judged = judged::existing(cluster, &child, None)?;
    if !is_new {
        let message = "this idempotency token has been used before, so this is the result of that run";
        recorder.note(Finding::notice(Code::AlreadyRan, message));
        return Ok(judged.announce(VersionOrigin::DispatchedEarlier, recorder));
    }
    if dispatch.priority.is_some_and(|priority| priority != judged.target.job.priority) {
        let message = "--priority did nothing: it needs a parameterized job, and a Nomad whose `job dispatch` has -priority";
        recorder.found(Finding::warning(Code::FlagUnused, message));
    }
    judged.target.arrival_index = judged.target.job.job_modify_index;
    Ok(judged.announce(VersionOrigin::Dispatched, recorder))
}

/// The child's ID, and whether this run started it.
fn start(
    parent: &Job,
    dispatch: &Dispatch,
    payload: Option<Vec<u8>>,
    nomad: &Nomad,
    permit: &Permit,
) -> http::Result<(String, bool)> {
    if parent.kind() == Kind::Periodic {
        return Ok((nomad.launch(permit, &parent.id)?.job_id, true));
    }
    let made_up = || format!("nomad-gate-{:032x}", fastrand::u128(..));
    let request = DispatchRequest {
        meta: dispatch.meta.clone(),
        payload,
        idempotency_token: dispatch.idempotency_token.clone().unwrap_or_else(made_up),
        id_prefix_template: dispatch.id_prefix_template.clone(),
        priority: dispatch.priority,
    };
    let (mut child, mut is_replay) = nomad.dispatch(permit, &parent.id, &request)?;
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
