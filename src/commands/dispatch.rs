//! `dispatch`: start one run of a parameterized or periodic job, and judge that child.

use std::io::Read;

use super::failure::{Failure, attend};
use super::steps::gate::Gate;
use super::steps::pin;
use super::steps::release::Release;
use crate::cli::{Canary, Dispatch};
use crate::diagnose::{Code, Finding};
use crate::nomad::model::{Kind, Parameterized};
use crate::nomad::{self, Nomad};
use crate::outcome::Outcome;
use crate::report::{Events, Record};
use crate::verdict::{Status, Step};
use crate::words;

/// Nomad's own limit.
const MAX_PAYLOAD_BYTES: u64 = 16 * 1024;

pub fn run(args: &Dispatch, nomad: &Nomad, events: &Events) -> Result<(), Failure> {
    let nomad = nomad.within(args.judging.timeout);
    attend(&mut pin::open_record(&nomad, &args.job, events), |record| {
        record.update(|subject| subject.now = Some("nothing was started".into()));
        record.check(Step::Register.is(Status::Pending("Nomad to start the job".into())));
        let (child, is_new) = start(record, args, &nomad)?;
        record.update_job(|facts| (facts.id, facts.changed) = (Some(child.as_str().into()), Some(is_new)));
        record.check(Step::Register.is(Status::Passed(format!("started {child}"))));

        let mut pinned = pin::existing(&nomad, &child, None)?;
        pin::announce(record, &pinned, if is_new { "started" } else { "had been started already" });
        if is_new {
            pinned.target.arrival_index = pinned.target.job.job_modify_index;
        } else {
            let message = "this idempotency token has been used before, so this is the result of that run";
            record.note(Finding::notice(Code::AlreadyRan, message));
        }
        if args.detach {
            record.check(Step::Verdict.is(Status::Skipped("--detach was given".into())));
            return Ok(record.conclude(Outcome::Detached, "started, and not judged"));
        }
        let release = Release { canary: Canary::Hold, proof: None, judging: &args.judging, may_write: false };
        release.run(&mut Gate::new(&nomad, record, pinned, None, &args.judging))
    });
    Ok(())
}

/// The child's ID, and whether this run started it.
fn start(record: &mut Record, args: &Dispatch, nomad: &Nomad) -> Result<(String, bool), Failure> {
    let payload = args.payload.as_deref().map(read_payload).transpose()?;
    let parent = nomad.job(&args.job)?.ok_or_else(|| pin::no_such_job(nomad, &args.job))?;
    let has_parameters = !args.meta.is_empty()
        || payload.is_some()
        || args.idempotency_token.is_some()
        || args.id_prefix_template.is_some();
    match (parent.kind(), &parent.parameterized) {
        _ if parent.stop => return Err(Failure::usage(format!("{} is stopped", parent.id))),
        (Kind::Parameterized, Some(parameters)) => check_parameters(parameters, args, payload.as_deref())?,
        (Kind::Periodic, _) if !has_parameters => {}
        (Kind::Periodic, _) => {
            return Err(Failure::usage(format!(
                "{} is periodic, and takes no meta, payload, token or ID prefix",
                parent.id
            )));
        }
        _ => {
            let message = format!("{} is neither parameterized nor periodic", parent.id);
            return Err(Failure::usage(message).hint("`deploy --rerun` runs a batch job again"));
        }
    }

    let untouched = record.subject().now.clone();
    record.update(|subject| {
        subject.now = Some("the job may have been started, and then it goes on in Nomad".into())
    });
    let started = if parent.kind() == Kind::Periodic {
        nomad.launch(&parent.id).map(|evaluation| (evaluation.job_id, true))
    } else {
        let made_up = || format!("nomad-gate-{:032x}", fastrand::u128(..));
        let dispatch = nomad::Dispatch {
            meta: args.meta.iter().cloned().collect(),
            payload,
            idempotency_token: args.idempotency_token.clone().unwrap_or_else(made_up),
            id_prefix_template: args.id_prefix_template.clone(),
        };
        // With a token that we made up, a replay can only be of our own lost request.
        nomad
            .dispatch(&parent.id, &dispatch)
            .map(|(child, is_replay)| (child, !is_replay || args.idempotency_token.is_none()))
    };
    if started.as_ref().is_err_and(nomad::Error::is_refusal) {
        record.update(|subject| subject.now = untouched);
    }
    started.map_err(Failure::of_input)
}

fn read_payload(path: &str) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    let read = match path {
        "-" => std::io::stdin().take(MAX_PAYLOAD_BYTES + 1).read_to_end(&mut bytes),
        _ => std::fs::File::open(path)
            .and_then(|file| file.take(MAX_PAYLOAD_BYTES + 1).read_to_end(&mut bytes)),
    };
    match read {
        Err(error) => Err(Failure::usage(format!("cannot read the payload {path}: {error}"))),
        Ok(size) if size as u64 > MAX_PAYLOAD_BYTES => Err(Failure::usage(format!(
            "the payload is over Nomad's limit of 16 KiB ({MAX_PAYLOAD_BYTES} bytes)"
        ))),
        Ok(_) => Ok(bytes),
    }
}

fn check_parameters(
    parameters: &Parameterized,
    args: &Dispatch,
    payload: Option<&[u8]>,
) -> Result<(), Failure> {
    let given = || args.meta.iter().map(|(key, _)| key);
    let allowed = || parameters.meta_required.iter().chain(&parameters.meta_optional);
    let missing =
        words::some_of(parameters.meta_required.iter().filter(|key| !given().any(|one| one == *key)), 20);
    let unknown = words::some_of(given().filter(|key| !allowed().any(|one| one == *key)), 20);
    let has_payload = payload.is_some_and(|bytes| !bytes.is_empty());
    let complaint = match parameters.payload.as_str() {
        _ if !missing.is_empty() => format!("needs --meta for: {missing}"),
        _ if !unknown.is_empty() => {
            format!("does not take the meta {unknown}; it takes [{}]", words::some_of(allowed(), 20))
        }
        "required" if !has_payload => "needs a --payload".into(),
        "forbidden" if has_payload => "takes no payload".into(),
        _ => return Ok(()),
    };
    Err(Failure::usage(format!("{} {complaint}", args.job)))
}
