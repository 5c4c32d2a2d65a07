//! `undrain`: put nodes back, and see that they are.

use super::failure::{Failure, attend};
use super::steps::gate::Ending;
use super::steps::{nodes, together};
use crate::cli::Undrain;
use crate::nomad::Nomad;
use crate::nomad::model::Node;
use crate::outcome::Outcome;
use crate::report::{Events, Record};
use crate::verdict::{Status, Step};
use crate::watch::{StatusSource, Watch};

pub fn run(args: &Undrain, nomad: &Nomad, events: &Events) -> Result<(), Failure> {
    let nomad = nomad.within(args.timeout);
    let chosen = nodes::resolve(&nomad, &args.nodes)?;
    let mut all: Vec<(&Node, Record)> =
        chosen.iter().map(|node| (node, nodes::open_record(node, events))).collect();
    together::for_each(&mut all, |(node, record)| {
        attend(record, |record| put_back(record, node, !args.keep_ineligible, &nomad));
    });
    Ok(())
}

fn put_back(record: &mut Record, listed: &Node, eligible: bool, nomad: &Nomad) -> Result<Outcome, Failure> {
    const AWAITED: &str = "the node to be ready";
    record.check(Step::Eligibility.is(Status::Pending(AWAITED.into())));
    nomad.release_node(listed, eligible)?;
    let ending = Watch::start(nomad, StatusSource::new(&listed.id))?.until(|sight| {
        let Some(node) = sight.snapshot else {
            return Some(Ending::new(Outcome::Superseded, "the node was purged"));
        };
        let state = nodes::state(node);
        if sight.is_new {
            nodes::note_state(record, node);
        }
        if node.is_draining() || node.is_eligible() != eligible {
            return Some(Ending::new(
                Outcome::Superseded,
                format!("someone else has changed the node: it is {state}"),
            ));
        }
        if !node.is_ready() {
            record.tally(format!("{state}; waiting for it to be ready"));
        }
        node.is_ready().then(|| Ending::new(Outcome::Passed, state))
    })?;
    let ending = ending.unwrap_or_else(|| Ending::timed_out(AWAITED));
    if ending.outcome.is_pass() {
        record.check(Step::Eligibility.is(Status::Passed(ending.reason.clone())));
    }
    Ok(record.conclude(ending.outcome, ending.reason))
}
