//! `prune`: remove the nodes that have left, and only those.

use super::failure::{Failure, attend};
use super::steps::nodes;
use crate::cli::Prune;
use crate::diagnose::{Code, Finding};
use crate::nomad::Nomad;
use crate::nomad::model::{Moment, Node};
use crate::outcome::Outcome;
use crate::report::{Events, NodeFacts, Record, Subject};
use crate::text::Line;
use crate::verdict::prune::{self, Fate, Policy};
use crate::verdict::{Status, Step};
use crate::words;

const KEPT: &str = "kept";
const WOULD_REMOVE: &str = "would_remove";
const REMOVED: &str = "removed";
/// Of each kind; the result file has them all.
const MAX_LISTED: usize = 40;

pub fn run(args: &Prune, nomad: &Nomad, events: &Events) -> Result<(), Failure> {
    let nomad = nomad.within(args.timeout);
    attend(&mut Record::new(events, Subject::named("prune")), |record| {
        record.check(Step::Prune.is(Status::Pending("the list of nodes".into())));
        let pruner = Pruner {
            policy: Policy { down_for: args.down_for, include_undrained: args.include_undrained },
            now: nomad.server_time()?,
            nomad: &nomad,
        };
        let mut listing = pruner.list(args)?;
        publish(record, &listing);
        let due = count(&listing, WOULD_REMOVE);
        if due > args.max {
            let message =
                format!("{} would go, which is more than --max {}", words::count(due, "node"), args.max);
            let hint =
                "a network partition looks like a mass departure; if these have really left, raise --max";
            if args.yes {
                return Err(Failure::new(Outcome::Invalid, Code::TooManyNodes, message).hint(hint));
            }
            record.note(Finding::warning(Code::TooManyNodes, message).hint(hint));
        }
        if args.yes {
            let removed = pruner.remove_all(record, &mut listing);
            publish(record, &listing);
            removed?;
        }
        let kept = count(&listing, KEPT);
        let summary = match (count(&listing, REMOVED), args.yes) {
            _ if due == 0 => format!("nothing to prune; {kept} kept"),
            (_, false) => format!("dry run: --yes would remove {}; {kept} kept", words::count(due, "node")),
            (removed, true) => format!("removed {}; {kept} kept", words::count(removed, "node")),
        };
        record.check(Step::Prune.is(Status::Passed(summary.clone())));
        Ok(record.conclude(Outcome::Passed, summary))
    });
    Ok(())
}

/// A node as last seen, with what becomes of it.
struct Listed {
    id: String,
    facts: NodeFacts,
}

impl Listed {
    fn new(node: &Node, fate: Fate) -> Self {
        let action = match fate {
            Fate::Keep(why) => (KEPT, why.into()),
            Fate::Remove(why) => (WOULD_REMOVE, why.into()),
        };
        Self { id: node.id.clone(), facts: NodeFacts { action: Some(action), ..nodes::facts(node) } }
    }

    fn is(&self, wanted: &str) -> bool {
        self.facts.action.as_ref().is_some_and(|(action, _)| *action == wanted)
    }
}

struct Pruner<'a> {
    nomad: &'a Nomad,
    policy: Policy,
    now: Moment,
}

impl Pruner<'_> {
    fn list(&self, args: &Prune) -> Result<Vec<Listed>, Failure> {
        let matches = |patterns: &[glob::Pattern], value: &str| {
            patterns.is_empty() || patterns.iter().any(|p| p.matches(value))
        };
        let mut all = self.nomad.nodes()?;
        all.retain(|node| {
            let filters = [
                (&args.datacenter, &node.datacenter),
                (&args.node_pool, &node.node_pool),
                (&args.class, &node.node_class),
                (&args.name, &node.name),
            ];
            !node.is_ready() && filters.iter().all(|(patterns, value)| matches(patterns, value))
        });
        all.sort_by(|a, b| (&a.name, &a.id).cmp(&(&b.name, &b.id)));
        if all.iter().any(|node| prune::spared(node, self.policy).is_none()) {
            self.nomad.require_sight_of_all_namespaces()?;
        }
        let listed = all.iter().map(|node| match prune::spared(node, self.policy) {
            Some(fate) => Ok(Some(Listed::new(node, fate))),
            None => self.examine(&node.id),
        });
        listed.filter_map(Result::transpose).collect()
    }

    /// `None` if the node is gone. The node is read last, to leave it the least time to come back.
    fn examine(&self, id: &str) -> Result<Option<Listed>, Failure> {
        if self.nomad.is_overdue() {
            return Err(Failure::new(
                Outcome::TimedOut,
                Code::TimedOut,
                "time ran out before every node was dealt with",
            ));
        }
        let allocations = self.nomad.node_allocations(id)?;
        Ok(self
            .nomad
            .node(id)?
            .map(|node| Listed::new(&node, prune::fate(&node, &allocations, self.policy, self.now))))
    }

    fn remove_all(&self, record: &mut Record, listing: &mut [Listed]) -> Result<(), Failure> {
        record.check(Step::Prune.is(Status::Pending("the nodes to be removed".into())));
        let due: Vec<usize> =
            (0..listing.len()).filter(|&position| listing[position].is(WOULD_REMOVE)).collect();
        // Publishing copies the whole list, so a long one is published in batches.
        for batch in due.chunks(due.len().div_ceil(MAX_LISTED).max(1)) {
            batch.iter().try_for_each(|&position| self.remove(&mut listing[position]))?;
            publish(record, listing);
        }
        Ok(())
    }

    fn remove(&self, listed: &mut Listed) -> Result<(), Failure> {
        let Some(latest) = self.examine(&listed.id)? else {
            listed.facts.action = Some((REMOVED, "something else had just removed it".into()));
            return Ok(());
        };
        *listed = latest;
        if listed.is(KEPT) {
            return Ok(());
        }
        self.nomad.purge_node(&listed.id)?;
        if let Some(node) = self.nomad.node(&listed.id)? {
            *listed = Listed::new(&node, Fate::Keep("it was there again after its purge".into()));
            let message =
                format!("{} is {} after its purge, so it had not left", node.name, nodes::state(&node));
            return Err(Failure::new(Outcome::Failed, Code::CheckFailed, message));
        }
        listed.facts.action = listed.facts.action.take().map(|(_, why)| (REMOVED, why));
        Ok(())
    }
}

fn count(listing: &[Listed], action: &str) -> usize {
    listing.iter().filter(|listed| listed.is(action)).count()
}

fn publish(record: &mut Record, listing: &[Listed]) {
    let mut details: Vec<Line> = Vec::new();
    for action in [REMOVED, WOULD_REMOVE, KEPT] {
        let label = action.replace('_', " ");
        for Listed { facts, .. } in listing.iter().filter(|listed| listed.is(action)).take(MAX_LISTED) {
            let why = facts.action.as_ref().map(|(_, why)| why.as_str()).unwrap_or_default();
            details.push(
                format!("  {label:<12} {} ({}): {why}", facts.name, words::short(facts.id.as_str())).into(),
            );
        }
        let rest = count(listing, action).saturating_sub(MAX_LISTED);
        details.extend((rest > 0).then(|| format!("  {label:<12} {rest} more, which --result lists").into()));
    }
    record.update(|subject| {
        subject.nodes = listing.iter().map(|listed| listed.facts.clone()).collect();
        subject.now = Some(format!("{} removed", words::count(count(listing, REMOVED), "node")).into());
        subject.details = details;
    });
}
