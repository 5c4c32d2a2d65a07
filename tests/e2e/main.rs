//! The real binary against real Nomad agents. `NOMAD_VERSION` picks the version, and `SHOW_OUTPUT=1`
//! with `--nocapture` prints what each run said.
#![cfg(unix)]

mod action;
mod connect;
mod consul;
mod deploy;
mod dispatch;
mod gates;
mod helpers;
mod histories;
mod jobspec;
mod nodes;
mod plan;
mod project;
mod record;
mod release;
mod reports;
mod restart;
mod rollback;
mod scripts;
mod situations;
mod status;
mod stop;
mod traffic;
mod wait;

use test_support as support;
