//! The real binary against real Nomad agents. `NOMAD_VERSION` picks the version, and `SHOW_OUTPUT=1`
//! with `--nocapture` prints what each run said.
#![cfg(unix)]

mod access;
mod action;
mod causes;
mod commands;
mod consul;
mod consul_access;
mod consul_nodes;
mod deploy;
mod dispatch;
mod drain;
mod evidence;
mod faults;
mod folder;
mod histories;
mod jobspec;
mod plan;
mod preflight;
mod prune;
mod releases;
mod reports;
mod roles;
mod scripts;
mod situations;
mod snapshots;

use test_support as support;
