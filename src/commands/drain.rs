//! `drain`: empty nodes one at a time, and prove that their work is healthy elsewhere.

use super::failure::{Failure, attend};
use super::steps::evacuate::Evacuation;
use super::steps::nodes;
use crate::cli::Drain;
use crate::diagnose::{Code, Finding};
use crate::nomad::Nomad;
use crate::nomad::model::Node;
use crate::report::{Events, Record};

struct Entry {
    /// The node as it was before this run touched it.
    listed: Node,
    record: Record,
    /// We took it out of scheduling, and no drain of ours has started on it.
    is_only_fenced: bool,
}

pub fn run(args: &Drain, nomad: &Nomad, events: &Events) -> Result<(), Failure> {
    if args.deadline.is_zero() {
        return Err(Failure::usage("--deadline must be above 0s").hint("use --force or --no-deadline"));
    }
    let limited = nomad.within(args.timeout.unwrap_or_default());
    let chosen = nodes::resolve(&limited, &args.nodes)?;
    limited.require_sight_of_all_namespaces()?;
    let open = |listed| Entry { record: nodes::open_record(&listed, events), listed, is_only_fenced: false };
    let mut entries: Vec<Entry> = chosen.into_iter().map(open).collect();

    if args.dry_run {
        for Entry { listed, record, .. } in &mut entries {
            attend(record, |record| Ok(Evacuation::survey(listed, args, &limited)?.rehearse(record)));
        }
        return Ok(());
    }
    // All are taken out of scheduling first, or work would move to a node that is about to be drained.
    let is_done = entries.iter_mut().all(|entry| entry.fence(&limited))
        && entries.iter_mut().all(|entry| entry.empty(args, &limited));
    if !is_done {
        entries.iter_mut().filter(|entry| entry.is_only_fenced).for_each(|entry| entry.unfence(nomad));
    }
    Ok(())
}

impl Entry {
    fn fence(&mut self, nomad: &Nomad) -> bool {
        if self.listed.is_eligible() {
            if let Err(failure) = self.set_eligibility(nomad, false) {
                return attend(&mut self.record, |_| Err(failure)).is_pass();
            }
            self.is_only_fenced = true;
        }
        true
    }

    fn empty(&mut self, args: &Drain, nomad: &Nomad) -> bool {
        let outcome = attend(&mut self.record, |record| {
            let evacuation = Evacuation::survey(&self.listed, args, nomad)?;
            evacuation.begin(record)?;
            self.is_only_fenced = false;
            evacuation.see_through(record)
        });
        outcome.is_pass()
    }

    fn unfence(&mut self, nomad: &Nomad) {
        if let Err(failure) = self.set_eligibility(nomad, true) {
            let message = format!("it could not be made eligible again: {}", failure.message());
            self.record.note(Finding::warning(Code::Unreachable, message));
        }
    }

    fn set_eligibility(&mut self, nomad: &Nomad, eligible: bool) -> Result<(), Failure> {
        nomad.set_eligibility(&self.listed.id, eligible)?;
        let scheduling_eligibility = if eligible { "eligible" } else { "ineligible" }.into();
        nodes::note_state(&mut self.record, &Node { scheduling_eligibility, ..self.listed.clone() });
        Ok(())
    }
}
