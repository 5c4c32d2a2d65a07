//! Whether a parameterized or periodic job can be started as was asked.

use std::fs::File;
use std::io::{self, Read};

use anyhow::{Context as _, ensure};

use super::context::Context;
use super::job::{Decision, Write};
use super::request::Dispatch;
use crate::nomad::model::{Job, Kind, Parameterized};
use crate::result::Failure;
use crate::watch::judged;
use crate::words;

/// Nomad's own limit.
const MAX_PAYLOAD_BYTES: u64 = 16 * 1024;

pub fn decide(request: &Dispatch, Context { id, cluster, .. }: &Context) -> Result<Decision, Failure> {
    let nomad = &cluster.nomad;
    let payload = request.payload.as_deref().map(read_payload).transpose();
    let payload = payload.map_err(|error| Failure::usage(format!("{error:#}")))?;
    let parent = nomad.job(id)?.ok_or_else(|| judged::no_such_job(nomad, id))?;
    check_parent(&parent, request, payload.as_ref().is_some_and(|bytes| !bytes.is_empty()))?;
    let description = format!("start a run of v{}", parent.version);
    Ok(Decision::new(
        Write::Dispatch { parent: Box::new(parent), request: request.clone(), payload },
        description,
    ))
}

fn read_payload(path: &str) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = match path {
        "-" => io::stdin().take(MAX_PAYLOAD_BYTES + 1).read_to_end(&mut bytes),
        _ => File::open(path).and_then(|file| file.take(MAX_PAYLOAD_BYTES + 1).read_to_end(&mut bytes)),
    };
    let size = read.with_context(|| format!("cannot read the payload {path}"))?;
    ensure!(
        size as u64 <= MAX_PAYLOAD_BYTES,
        "the payload is over Nomad's limit of 16 KiB ({MAX_PAYLOAD_BYTES} bytes)"
    );
    Ok(bytes)
}

fn check_parent(parent: &Job, dispatch: &Dispatch, has_payload: bool) -> Result<(), Failure> {
    let refuse = |complaint: &str| Failure::usage(format!("{} {complaint}", parent.id));
    if parent.stop {
        return Err(refuse("is stopped"));
    }
    let has_parameters = !dispatch.meta.is_empty()
        || dispatch.payload.is_some()
        || dispatch.idempotency_token.is_some()
        || dispatch.id_prefix_template.is_some();
    match (parent.kind(), &parent.parameterized) {
        (Kind::Parameterized, Some(parameters)) => match complaint(parameters, dispatch, has_payload) {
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

fn complaint(parameters: &Parameterized, dispatch: &Dispatch, has_payload: bool) -> Option<String> {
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
    match parameters.payload.as_str() {
        "required" if !has_payload => Some("needs a --payload".into()),
        "forbidden" if has_payload => Some("takes no payload".into()),
        _ => None,
    }
}
