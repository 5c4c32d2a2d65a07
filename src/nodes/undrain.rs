//! Puts nodes back, and sees that they are.

use super::names;
use crate::cluster::Cluster;
use crate::deadline::Deadline;
use crate::execute::Writer;
use crate::nomad::Nomad;
use crate::nomad::model::Node;
use crate::parallel;
use crate::result::{
    Ending, Events, Fact, Failure, NodeFacts, Outcome, Progress, Record, Recorder, Status, Step, WriteKind,
};
use crate::watch::{StatusSource, Watch};

const AWAITED: &str = "the node to be ready";

pub fn run(
    names: &[String],
    eligible: bool,
    deadline: Deadline,
    cluster: &Cluster,
    writer: &Writer,
    events: &Events,
) -> Result<(), Failure> {
    let nomad = cluster.nomad.retrying_until(deadline);
    let chosen = names::resolve(&nomad, names)?;
    let entries: Vec<(&Node, Recorder)> =
        chosen.iter().map(|node| (node, Recorder::open(events, Record::of_node(node.into())))).collect();
    parallel::map_all(&entries, |(node, recorder)| {
        recorder.run(|| put_back(node, eligible, deadline, &nomad, writer, recorder))
    });
    Ok(())
}

fn put_back(
    listed: &Node,
    eligible: bool,
    deadline: Deadline,
    nomad: &Nomad,
    writer: &Writer,
    recorder: &Recorder,
) -> Result<Ending, Failure> {
    recorder.check(Step::Eligibility.is(Status::Pending(AWAITED.into())));
    writer.send(WriteKind::Eligibility, recorder, |permit| nomad.release_node(permit, listed, eligible))?;
    let ending = Watch::start(nomad, StatusSource::new(&listed.id))?.until(deadline, |seen| {
        let Some(node) = seen.snapshot else {
            return Some(Ending::new(Outcome::Superseded, "the node was purged"));
        };
        let facts = NodeFacts::from(node);
        if seen.is_new {
            recorder.tell(Fact::NodeSeen(facts.clone()));
        }
        if node.is_draining() || node.is_eligible() != eligible {
            let reason = format!("someone else has changed the node: it is {}", facts.state());
            return Some(Ending::new(Outcome::Superseded, reason));
        }
        if node.is_ready() {
            return Some(Ending::new(Outcome::Passed, facts.state()));
        }
        recorder.tell(Fact::Progressed(Progress::NodeNotReady(facts)));
        None
    })?;
    let ending = ending.unwrap_or_else(|| Ending::timed_out(AWAITED));
    if ending.outcome.is_pass() {
        recorder.check(Step::Eligibility.is(Status::Passed(ending.reason.clone())));
    }
    Ok(ending)
}
