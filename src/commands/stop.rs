//! `stop`: stop jobs, and prove that their tasks have ended.

use super::options;
use crate::cli;
use crate::deadline::Deadline;
use crate::engine::Cluster;
use crate::engine::release::Order;
use crate::engine::request::{self, Action, Request};
use crate::result::{Events, Goal, Limits, Record, Stop, Terms};

pub fn run(args: &cli::Stop, cluster: &Cluster, events: &Events) -> Vec<Record> {
    let terms =
        Terms::new(Goal::Stopped, Limits { deadline: Deadline::after(args.timeout), ..Limits::default() });
    let stop = Stop { purge: args.purge, if_exists: args.if_exists, children: args.children };
    let requests = Request::each(&options::distinct(&args.jobs), &Action::Stop(stop));
    request::run(&requests, &terms, options::order(&args.schedule, Order::EachInTurn), cluster, events)
}
