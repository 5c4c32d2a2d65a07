//! Once healthy, it must stay so. Only time in which we could have seen otherwise counts.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::reading::Reading;
use super::view::VersionView;
use crate::nomad::model::{Allocation, ClientStatus};

pub struct Soak {
    /// The restarts that each allocation had when the soak began.
    restarts: HashMap<String, u64>,
    index: u64,
    /// Remembered, because a check that failed may pass again by the confirming read.
    breach: Option<String>,
    watched: Duration,
    /// The last contact with Nomad, if every check could be read then.
    last_seen: Option<Instant>,
}

impl Soak {
    pub fn begin(view: &VersionView) -> Self {
        let healthy = view.job.groups.iter().flat_map(|group| view.healthy(group));
        let mut soak = Self {
            restarts: healthy.map(|allocation| (allocation.id.clone(), allocation.restarts())).collect(),
            index: view.snapshot.latest_index(),
            breach: None,
            watched: Duration::ZERO,
            last_seen: None,
        };
        soak.count_time(view);
        soak
    }

    /// `is_confirmed` says that the snapshot is from one ordered read.
    pub fn observe(&mut self, view: &VersionView, is_confirmed: bool) {
        if self.breach.is_none() {
            self.breach = self.find_breach(view, is_confirmed);
        }
        self.count_time(view);
    }

    /// The first thing that has gone wrong since the soak began.
    pub fn breach(&self) -> Option<&str> {
        self.breach.as_deref()
    }

    /// How much of the soak has been watched, if the next contact with Nomad shows no gap until `now`.
    pub fn watched(&self, now: Instant) -> Duration {
        self.watched + self.last_seen.map_or(Duration::ZERO, |seen| now.saturating_duration_since(seen))
    }

    fn count_time(&mut self, view: &VersionView) {
        let Some(contact) = view.snapshot.contact.filter(|contact| Some(contact.at) != self.last_seen) else {
            return;
        };
        if !can_read_checks(view) {
            self.last_seen = None;
            return;
        }
        if let Some(before) = self.last_seen.replace(contact.at)
            && contact.unbroken_since <= before
        {
            self.watched += contact.at.saturating_duration_since(before);
        }
    }

    fn find_breach(&self, view: &VersionView, is_confirmed: bool) -> Option<String> {
        for group in &view.job.groups {
            let rules = view.health_rules(group);
            for allocation in view.ours(group) {
                let baseline = self.restarts.get(&allocation.id).copied();
                if baseline.is_none() && allocation.create_index <= self.index {
                    continue;
                }
                let what =
                    match (incident(allocation, baseline.unwrap_or(0)), rules.failing_check(allocation)) {
                        (Some(what), _) => what.to_owned(),
                        // A late reply to a blocking query can lack an allocation that is there.
                        _ if is_confirmed && allocation.was_collected() && allocation.is_wanted() => {
                            "ended".into()
                        }
                        // A newcomer, such as a drained allocation's replacement, may fail checks while it starts.
                        (_, Some(result))
                            if allocation.is_live()
                                && (baseline.is_some() || rules.is_marked_healthy(allocation)) =>
                        {
                            format!("failed check {}", result.check)
                        }
                        _ => continue,
                    };
                return Some(format!("{} {what} during the soak", view.slot_name(allocation)));
            }
        }
        None
    }
}

/// A node of the version that does not answer, and for how long. After an
/// election Nomad gives a silent node five minutes, and meanwhile lists its work as running.
pub fn unheard_node<'a>(view: &VersionView<'a>) -> Option<(&'a str, Duration)> {
    let mut live = view.all_ours().filter(|allocation| allocation.is_live());
    live.find_map(|one| Some((one.node_name.as_str(), *view.snapshot.unheard_nodes.get(&one.node_id)?)))
}

fn can_read_checks(view: &VersionView) -> bool {
    view.job.groups.iter().all(|group| {
        let rules = view.health_rules(group);
        view.ours(group).iter().filter(|allocation| rules.is_up(allocation)).all(|allocation| {
            !matches!(rules.checks(allocation), Reading::Unreadable(read_error) if !rules.excuses(read_error))
        })
    })
}

fn incident(allocation: &Allocation, restarts_before: u64) -> Option<&'static str> {
    match allocation.client_status {
        ClientStatus::Lost | ClientStatus::Unknown => Some("was lost"),
        _ if allocation.failed_while_wanted() => Some("failed"),
        _ if allocation
            .tasks_while_wanted()
            .map(|(_, state)| state.restarts)
            .fold(0, u64::saturating_add)
            > restarts_before =>
        {
            Some("restarted")
        }
        _ => None,
    }
}
