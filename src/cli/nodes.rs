//! The arguments of the commands that deal with nodes.

use std::time::Duration;

use clap::Args;
use glob::Pattern;

use super::probes::ProbeArgs;
use super::shared::ChecksMode;
use super::values;

#[derive(Args)]
pub struct Drain {
    /// Each an ID, a unique prefix of one, or a name
    #[arg(required = true, value_name = "NODE", value_parser = values::name)]
    pub nodes: Vec<String>,
    /// Kill what is still on the node after this long [default: 1h, and the drain is cancelled before it kills batch work]
    #[arg(long, value_parser = values::duration, value_name = "DURATION")]
    pub deadline: Option<Duration>,
    /// Never kill what is still on the node
    #[arg(long, conflicts_with_all = ["deadline", "force"])]
    pub no_deadline: bool,
    /// Kill everything on the node now, batch work and what can run nowhere else too
    #[arg(long, conflicts_with = "deadline")]
    pub force: bool,
    /// Leave system jobs running
    #[arg(long)]
    pub ignore_system: bool,
    /// A message to store with the drain
    #[arg(long, short, value_name = "TEXT")]
    pub message: Option<String>,
    /// Metadata to store with the drain; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = values::pair)]
    pub meta: Vec<(String, String)>,
    /// When cancelling a drain that went wrong, keep the node out of scheduling
    #[arg(long)]
    pub keep_ineligible: bool,
    /// Leave the node draining even when it goes wrong
    #[arg(long, conflicts_with = "keep_ineligible")]
    pub no_abort: bool,
    /// List what would move, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Give up after this long; 0s never does [default: each node's deadline and 15m]
    #[arg(long, value_parser = values::duration, value_name = "DURATION")]
    pub timeout: Option<Duration>,
    /// End as unplaced after this long without room for a replacement
    #[arg(long, default_value = "5m", value_parser = values::duration, value_name = "DURATION")]
    pub placement_timeout: Duration,
    /// Checks that cannot be read: only Nomad's mark from this run stands in, nothing does, or they are a warning
    #[arg(long, value_name = "MODE", default_value = "auto")]
    pub checks: ChecksMode,
    /// How many lines of stderr, and of stdout, a finding shows
    #[arg(long, default_value_t = 30, value_name = "N")]
    pub log_lines: usize,
    /// `nomad node drain` needs this, and it is what we do anyway
    #[arg(long, hide = true)]
    pub enable: bool,
    /// Likewise: nothing here prompts
    #[arg(long, hide = true)]
    pub yes: bool,
    #[command(flatten)]
    pub probing: ProbeArgs,
}

#[derive(Args)]
pub struct Undrain {
    /// Each an ID, a unique prefix of one, or a name
    #[arg(required = true, value_name = "NODE", value_parser = values::name)]
    pub nodes: Vec<String>,
    /// Cancel the drain, but keep the node out of scheduling
    #[arg(long)]
    pub keep_ineligible: bool,
    /// Give up after this long; 0s never does
    #[arg(long, default_value = "30m", value_parser = values::duration, value_name = "DURATION")]
    pub timeout: Duration,
}

#[derive(Args)]
pub struct Prune {
    /// Really remove them
    #[arg(long)]
    pub yes: bool,
    /// Take only nodes that have been down for this long
    #[arg(long, default_value = "1h", value_parser = values::duration, value_name = "DURATION")]
    pub down_for: Duration,
    /// Also take nodes that went down without a drain
    #[arg(long)]
    pub include_undrained: bool,
    /// Refuse to remove more nodes than this
    #[arg(long, default_value_t = 10, value_name = "N")]
    pub max: usize,
    /// Only nodes in this datacenter; repeatable, and * and ? match as in a shell
    #[arg(long, value_name = "PATTERN")]
    pub datacenter: Vec<Pattern>,
    /// Only nodes in this pool; likewise
    #[arg(long, value_name = "PATTERN")]
    pub node_pool: Vec<Pattern>,
    /// Only nodes of this class; likewise
    #[arg(long, alias = "node-class", value_name = "PATTERN")]
    pub class: Vec<Pattern>,
    /// Only nodes with this name; likewise
    #[arg(long, value_name = "PATTERN")]
    pub name: Vec<Pattern>,
    /// Give up after this long; 0s never does
    #[arg(long, default_value = "30m", value_parser = values::duration, value_name = "DURATION")]
    pub timeout: Duration,
}
