//! Removes the nodes that have left, and only those.

use glob::Pattern;

use crate::cluster::Cluster;
use crate::deadline::Deadline;
use crate::execute::Writer;
use crate::nomad::Nomad;
use crate::nomad::model::{Moment, Node};
use crate::result::{
    Code, Ending, Events, Fact, Failure, Finding, NodeFacts, Outcome, PruneAction, PrunedNode, Record,
    Recorder, Status, Step, WriteKind,
};
use crate::verdict::prune::{self, Decision, Policy};
use crate::words;

pub struct PruneOptions {
    pub policy: Policy,
    pub filter: NodeFilter,
    /// More nodes than this are refused outright.
    pub max: usize,
    pub is_dry_run: bool,
    pub deadline: Deadline,
}

/// An empty list matches every node.
pub struct NodeFilter {
    pub datacenters: Vec<Pattern>,
    pub node_pools: Vec<Pattern>,
    pub classes: Vec<Pattern>,
    pub names: Vec<Pattern>,
}

impl NodeFilter {
    fn matches(&self, node: &Node) -> bool {
        let allows = |patterns: &[Pattern], value: &str| {
            patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(value))
        };
        allows(&self.datacenters, &node.datacenter)
            && allows(&self.node_pools, &node.node_pool)
            && allows(&self.classes, &node.node_class)
            && allows(&self.names, &node.name)
    }
}

pub fn run(options: &PruneOptions, cluster: &Cluster, writer: &Writer, events: &Events) {
    let nomad = cluster.nomad.retrying_until(options.deadline);
    let recorder = Recorder::open(events, Record::of_run("prune"));
    recorder.run(|| {
        recorder.check(Step::Prune.is(Status::Pending("the list of nodes".into())));
        Pruner { options, nomad: &nomad, writer, recorder: &recorder, now: nomad.server_time()? }.prune()
    });
}

struct Pruner<'a> {
    options: &'a PruneOptions,
    nomad: &'a Nomad,
    writer: &'a Writer<'a>,
    recorder: &'a Recorder,
    now: Moment,
}

/// A node as last seen, with what is to become of it.
struct Listed {
    id: String,
    node: NodeFacts,
    decision: Decision,
}

impl Listed {
    fn new(node: &Node, decision: Decision) -> Self {
        Self { id: node.id.clone(), node: node.into(), decision }
    }

    fn is_due(&self) -> bool {
        matches!(self.decision, Decision::Remove(_))
    }

    fn report(&self) -> PrunedNode {
        let (action, reason) = match &self.decision {
            Decision::Keep(why) => (PruneAction::Kept, why),
            Decision::Remove(why) => (PruneAction::WouldRemove, why),
        };
        PrunedNode { node: self.node.clone(), action, reason: reason.into() }
    }
}

impl Pruner<'_> {
    fn prune(&self) -> Result<Ending, Failure> {
        let listing = self.list()?;
        self.recorder.tell(Fact::NodesListed(listing.iter().map(Listed::report).collect()));
        self.tell_removed(0);
        let due = listing.iter().filter(|listed| listed.is_due()).count();
        self.check_max(due)?;
        let summary = if due == 0 {
            format!("nothing to prune; {} kept", listing.len())
        } else if self.options.is_dry_run {
            format!("dry run: --yes would remove {}; {} kept", words::count(due, "node"), listing.len() - due)
        } else {
            let removed = self.remove_all(&listing)?;
            format!("removed {}; {} kept", words::count(removed, "node"), listing.len() - removed)
        };
        self.recorder.check(Step::Prune.is(Status::Passed(summary.clone())));
        Ok(Ending::new(Outcome::Passed, summary))
    }

    fn check_max(&self, due: usize) -> Result<(), Failure> {
        let max = self.options.max;
        if due <= max {
            return Ok(());
        }
        let message = format!("{} would go, which is more than --max {max}", words::count(due, "node"));
        let hint = "a network partition looks like a mass departure; if these have really left, raise --max";
        if !self.options.is_dry_run {
            return Err(Failure::new(Outcome::Invalid, Code::TooManyNodes, message).hint(hint));
        }
        self.recorder.note(Finding::warning(Code::TooManyNodes, message).hint(hint));
        Ok(())
    }

    fn list(&self) -> Result<Vec<Listed>, Failure> {
        let policy = self.options.policy;
        let mut nodes = self.nomad.nodes()?;
        nodes.retain(|node| !node.is_ready() && self.options.filter.matches(node));
        nodes.sort_by(|a, b| (&a.name, &a.id).cmp(&(&b.name, &b.id)));
        if nodes.iter().any(|node| prune::decide_from_list(node, policy).is_none()) {
            self.nomad.require_all_namespaces()?;
        }
        let mut listing = Vec::new();
        for node in &nodes {
            match prune::decide_from_list(node, policy) {
                Some(decision) => listing.push(Listed::new(node, decision)),
                None => listing.extend(self.examine(&node.id)?),
            }
        }
        Ok(listing)
    }

    /// `None` if the node is gone. The node is read last, to leave it the least time to come back.
    fn examine(&self, id: &str) -> Result<Option<Listed>, Failure> {
        if self.options.deadline.has_passed() {
            return Err(Failure::too_late("every node was dealt with"));
        }
        let allocations = self.nomad.node_allocations(id)?;
        let Some(node) = self.nomad.node(id)? else { return Ok(None) };
        Ok(Some(Listed::new(&node, prune::decide(&node, &allocations, self.options.policy, self.now))))
    }

    /// Returns how many are gone.
    fn remove_all(&self, listing: &[Listed]) -> Result<usize, Failure> {
        self.recorder.check(Step::Prune.is(Status::Pending("the nodes to be removed".into())));
        self.recorder.events().save();
        let mut removed = 0;
        for (position, listed) in listing.iter().enumerate().filter(|(_, listed)| listed.is_due()) {
            if self.remove(position, listed)? {
                removed += 1;
                self.tell_removed(removed);
            }
        }
        Ok(removed)
    }

    /// Decides again on a fresh read. Returns whether the node is gone.
    fn remove(&self, position: usize, listed: &Listed) -> Result<bool, Failure> {
        let tell = |pruned| self.recorder.tell(Fact::NodePruned(position, pruned));
        let action = PruneAction::Removed;
        let Some(latest) = self.examine(&listed.id)? else {
            tell(PrunedNode {
                action,
                reason: "something else had just removed it".into(),
                ..listed.report()
            });
            return Ok(true);
        };
        if !latest.is_due() {
            tell(latest.report());
            return Ok(false);
        }
        self.writer
            .send(WriteKind::PurgeNode, self.recorder, |permit| self.nomad.purge_node(permit, &latest.id))?;
        if let Some(node) = self.nomad.node(&latest.id)? {
            let back = Listed::new(&node, Decision::Keep("it was there again after its purge".into()));
            tell(back.report());
            self.recorder.tell(Fact::WriteRefused);
            let message =
                format!("{} is {} after its purge, so it had not left", node.name, back.node.state());
            return Err(Failure::new(Outcome::Failed, Code::CheckFailed, message));
        }
        tell(PrunedNode { action, ..latest.report() });
        Ok(true)
    }

    fn tell_removed(&self, removed: usize) {
        self.recorder.tell(Fact::Observed(format!("{} removed", words::count(removed, "node"))));
    }
}
