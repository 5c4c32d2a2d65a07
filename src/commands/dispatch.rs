//! `dispatch`: start one run of a parameterized or periodic job, and judge that child.

use std::fs::File;
use std::io::{self, Read};

use anyhow::{Context, ensure};

use super::options;
use crate::cli::{self, CanaryMode};
use crate::engine::release::{self, Entry, Order};
use crate::engine::{Cluster, Failure, Recorder};
use crate::result::{Change, Dispatch, Events, Fact, JobName, OnFailure, Operation, Record, Status, Step};

/// Nomad's own limit.
const MAX_PAYLOAD_BYTES: u64 = 16 * 1024;

pub fn run(args: &cli::Dispatch, cluster: &Cluster, events: &Events) -> Result<Vec<Record>, Failure> {
    let recorder = Recorder::open(events, Record::of_job(&args.job, cluster.nomad.namespace()));
    recorder.tell(Fact::Observed("nothing was started".into()));
    recorder.check(Step::Register.is(Status::Pending("Nomad to start the job".into())));
    let payload =
        match args.payload.as_deref().or(args.payload_operand.as_deref()).map(read_payload).transpose() {
            Ok(payload) => payload,
            Err(error) => {
                recorder.end(Err(Failure::usage(format!("{error:#}"))));
                return Ok(vec![recorder.record()]);
            }
        };
    let operation = Operation {
        job: JobName::new(&args.job),
        change: Change::Dispatch(Dispatch {
            meta: args.meta.iter().cloned().collect(),
            payload,
            idempotency_token: args.idempotency_token.clone(),
            id_prefix_template: args.id_prefix_template.clone(),
            priority: args.priority,
        }),
        goal: options::goal(args.detach, CanaryMode::Hold),
        gates: Vec::new(),
        on_failure: OnFailure::Leave,
        limits: options::limits(&args.verdict, cluster),
    };
    Ok(release::run(vec![Entry { operation, recorder }], Order::InTurn, cluster))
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
