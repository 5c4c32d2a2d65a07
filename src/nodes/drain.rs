//! Drains nodes one at a time. All are made ineligible first, or work would move to a node that is
//! about to be drained.

use std::collections::BTreeSet;

use super::evacuation::Evacuation;
pub use super::evacuation::{DrainDeadline, DrainOptions};
use super::names;
use crate::cluster::Cluster;
use crate::execute::Writer;
use crate::http;
use crate::nomad::Nomad;
use crate::nomad::model::Node;
use crate::probe::{Probes, Purpose};
use crate::result::{Code, Events, Fact, Failure, Finding, JobKey, NodeFacts, Record, Recorder, WriteKind};
use crate::verdict::drain;

struct Entry {
    /// The node as it was before this run touched it.
    listed: Node,
    recorder: Recorder,
    /// We made it ineligible, or may have, and no drain of ours has started on it.
    is_held_back: bool,
}

pub fn run(
    names: &[String],
    options: &DrainOptions,
    cluster: &Cluster,
    writer: &Writer,
    events: &Events,
) -> Result<(), Failure> {
    let limited = cluster.retrying_until(options.run_deadline.unwrap_or_default());
    let nomad = &limited.nomad;
    let chosen = names::resolve(nomad, names)?;
    nomad.require_all_namespaces()?;
    let mut entries = Vec::new();
    for listed in chosen {
        let recorder = Recorder::open(events, Record::of_node((&listed).into()));
        entries.push(Entry { listed, recorder, is_held_back: false });
    }

    if options.is_dry_run {
        for Entry { listed, recorder, .. } in &entries {
            recorder.run(|| Ok(Evacuation::prepare(listed, options, &limited, writer, recorder)?.dry_run()));
        }
        return Ok(());
    }
    let jobs = if options.probes.is_empty() { Vec::new() } else { jobs_on(&entries, nomad)? };
    let probes = Probes::start(&options.probes, jobs.clone(), Purpose::Release, cluster, events)?;
    jobs.iter().for_each(|job| probes.changing(job));
    let has_passed = drain_all(&mut entries, options, &limited, writer);
    jobs.iter().for_each(|job| probes.at_rest(job));
    for entry in entries.iter().filter(|entry| entry.is_held_back && !has_passed) {
        if let Err(error) = entry.set_eligibility(true, &cluster.nomad, writer) {
            let message = format!("it could not be made eligible again: {error}");
            entry.recorder.note(Finding::warning(Code::Unreachable, message));
        }
    }
    probes.finish(has_passed, options.run_deadline.unwrap_or_default());
    Ok(())
}

fn jobs_on(entries: &[Entry], nomad: &Nomad) -> http::Result<Vec<JobKey>> {
    let mut jobs = BTreeSet::new();
    for entry in entries {
        jobs.extend(
            nomad.node_allocations(&entry.listed.id)?.iter().filter(|one| one.is_live()).map(drain::key),
        );
    }
    Ok(jobs
        .into_iter()
        .map(|(namespace, id)| JobKey { id, namespace: Some(namespace), region: None })
        .collect())
}

/// Returns whether every drain passed. The first that does not stops the rest.
fn drain_all(entries: &mut [Entry], options: &DrainOptions, cluster: &Cluster, writer: &Writer) -> bool {
    for entry in entries.iter_mut().filter(|entry| entry.listed.is_eligible()) {
        let made_ineligible = entry.set_eligibility(false, &cluster.nomad, writer);
        entry.is_held_back = !made_ineligible.as_ref().is_err_and(http::Error::changed_nothing);
        if let Err(error) = made_ineligible {
            entry.recorder.run(|| Err(error.into()));
            return false;
        }
    }
    for Entry { listed, recorder, is_held_back } in entries {
        let outcome = recorder.run(|| {
            let evacuation = Evacuation::prepare(listed, options, cluster, writer, recorder)?;
            evacuation.start()?;
            *is_held_back = false;
            evacuation.wait_until_done()
        });
        if !outcome.is_pass() {
            return false;
        }
    }
    true
}

impl Entry {
    fn set_eligibility(&self, eligible: bool, nomad: &Nomad, writer: &Writer) -> http::Result<()> {
        writer.send(WriteKind::Eligibility, &self.recorder, |permit| {
            nomad.set_eligibility(permit, &self.listed.id, eligible)
        })?;
        self.recorder.tell(Fact::NodeSeen(NodeFacts { eligible, ..(&self.listed).into() }));
        Ok(())
    }
}
