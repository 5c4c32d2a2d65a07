//! `prune`: remove the nodes that have left, and only those.

use crate::cli::Prune;
use crate::deadline::Deadline;
use crate::engine::Cluster;
use crate::engine::prune::{self, NodeFilter, PruneOptions};
use crate::result::{Events, Record};
use crate::verdict::prune::Policy;

pub fn run(args: &Prune, cluster: &Cluster, events: &Events) -> Vec<Record> {
    let options = PruneOptions {
        policy: Policy { down_for: args.down_for, include_undrained: args.include_undrained },
        filter: NodeFilter {
            datacenters: args.datacenter.clone(),
            node_pools: args.node_pool.clone(),
            classes: args.class.clone(),
            names: args.name.clone(),
        },
        max: args.max,
        is_dry_run: !args.yes,
        deadline: Deadline::after(args.timeout),
    };
    vec![prune::run(&options, cluster, events)]
}
