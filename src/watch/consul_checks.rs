//! From what Consul says of a job's services, to a reading for each of its allocations.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use super::checks::Scope;
use super::consul_services::ConsulServices;
use crate::consul::{Access, Consul, known_names, scopes};
use crate::http::{Error, ErrorKind};
use crate::nomad::model::{Allocation, CheckResult, Group, Job};
use crate::verdict::consul::{self, Sighting};
use crate::verdict::{CheckHistory, CheckReadError, HealthRules, Now, Snapshot};

/// How often the readings' clocks move when nothing else does.
const CLOCK_STEP: Duration = Duration::from_millis(500);

pub struct ConsulChecks {
    access: Access,
    scope: Scope,
    pub is_soaking: bool,
    services: ConsulServices,
    passing_since: HashMap<String, Instant>,
    unreadable_since: HashMap<String, Instant>,
    /// For each allocation, the job version at which every declared check was last seen.
    seen_whole: HashMap<String, u64>,
    /// When the readings were last made, and the sum of the allocations' modify indexes then.
    made: (Instant, u64),
}

impl ConsulChecks {
    pub fn new(access: Access, scope: Scope) -> Self {
        Self {
            access,
            scope,
            is_soaking: false,
            services: ConsulServices::default(),
            passing_since: HashMap::new(),
            unreadable_since: HashMap::new(),
            seen_whole: HashMap::new(),
            made: (Instant::now(), 0),
        }
    }

    /// For a verdict.
    pub fn read_all(&mut self, snapshot: &mut Snapshot) {
        self.update(snapshot, true);
    }

    /// Between verdicts. Returns whether there is news.
    pub fn poll(&mut self, snapshot: &mut Snapshot) -> bool {
        self.update(snapshot, false)
    }

    pub fn pause(&mut self) {
        self.services.stop_following();
    }

    fn update(&mut self, snapshot: &mut Snapshot, is_for_verdict: bool) -> bool {
        let mut histories = std::mem::take(&mut snapshot.consul_checks);
        let is_news = self.update_histories(snapshot, &mut histories, is_for_verdict);
        snapshot.consul_checks = histories;
        is_news
    }

    fn update_histories(
        &mut self,
        snapshot: &Snapshot,
        histories: &mut HashMap<String, CheckHistory>,
        is_for_verdict: bool,
    ) -> bool {
        let Some(job) = snapshot.job.as_ref().filter(|job| job.kind().is_long_lived()) else { return false };
        let running = self.running(job, snapshot);
        if running.is_empty() {
            return false;
        }
        let consul = self.access.consul();
        let is_news = consul.as_ref().is_ok_and(|consul| self.ask(consul, job, &running, is_for_verdict));
        let indexes =
            running.iter().fold(0, |sum: u64, (_, allocation)| sum.wrapping_add(allocation.modify_index));
        let is_due =
            is_news || is_for_verdict || indexes != self.made.1 || self.made.0.elapsed() >= CLOCK_STEP;
        if !is_due || self.services.is_incomplete() {
            return is_news;
        }
        self.made = (Instant::now(), indexes);

        let error = consul.as_ref().err().or(self.services.error()).cloned();
        let instances = self.services.instances();
        let mut sightings = Vec::new();
        for (group, allocation) in running {
            let own = instances.get(allocation.id.as_str()).map_or(&[][..], Vec::as_slice);
            sightings.push((allocation, consul::sight(group, own)));
        }
        for (allocation, sighting) in sightings {
            self.store(
                histories.entry(allocation.id.clone()).or_default(),
                allocation,
                sighting,
                error.as_ref(),
            );
        }
        is_news
    }

    /// A group's services are registered before its tasks start, and mean nothing until they have.
    fn running<'a>(&self, job: &'a Job, snapshot: &'a Snapshot) -> Vec<(&'a Group, &'a Allocation)> {
        let mut running = Vec::new();
        for group in job.groups.iter().filter(|group| group.consul_services().next().is_some()) {
            let rules = HealthRules::new(job, group, group.health_policy(), snapshot, Now::default());
            for allocation in snapshot.allocations.iter().filter(|allocation| allocation.group == group.name)
            {
                if (self.scope == Scope::Drain || allocation.job_version == job.version)
                    && rules.is_up(allocation)
                {
                    running.push((group, allocation));
                }
            }
        }
        running
    }

    /// Returns whether there is news.
    fn ask(
        &mut self,
        consul: &Consul,
        job: &Job,
        running: &[(&Group, &Allocation)],
        is_for_verdict: bool,
    ) -> bool {
        let mut wanted = BTreeMap::<_, Vec<&str>>::new();
        for &(group, allocation) in running {
            known_names(job, group).into_iter().for_each(|service| self.services.include(service));
            let has_unnamed_service =
                group.consul_services().any(|one| one.is_named_by_client() && !one.checks.is_empty());
            if has_unnamed_service && !self.was_seen_whole(allocation) {
                wanted.entry(scopes(job, group)).or_default().push(&allocation.id);
            }
        }
        let has_searched = self.services.search(consul, &wanted, is_for_verdict);
        if !is_for_verdict {
            return self.services.follow(consul) || has_searched;
        }
        self.services.read(consul);
        wanted.clear();
        let instances = self.services.instances();
        for &(group, allocation) in running.iter().filter(|(group, _)| group.has_consul_checks()) {
            if !instances.contains_key(allocation.id.as_str()) && !self.was_seen_whole(allocation) {
                wanted.entry(scopes(job, group)).or_default().push(&allocation.id);
            }
        }
        if !wanted.is_empty() && self.services.error().is_none() {
            self.services.search(consul, &wanted, true);
            self.services.read(consul);
        }
        true
    }

    fn was_seen_whole(&self, allocation: &Allocation) -> bool {
        self.seen_whole.get(&allocation.id) == Some(&allocation.job_version)
    }

    fn store(
        &mut self,
        history: &mut CheckHistory,
        allocation: &Allocation,
        sighting: Sighting,
        error: Option<&Error>,
    ) {
        let id = &allocation.id;
        let is_failing = sighting.results.iter().any(CheckResult::is_failing);
        history.read_error =
            read_error(&sighting, error, self.services.is_filtered(), self.was_seen_whole(allocation));
        if error.is_none() {
            history.maintenance.clone_from(&sighting.maintenance);
        }
        if let Some(read_error) = &mut history.read_error {
            read_error.lasted =
                self.unreadable_since.entry(id.clone()).or_insert_with(Instant::now).elapsed();
            // A newcomer's checks take a moment to appear.
            if self.is_soaking && (error.is_some() || self.seen_whole.contains_key(id)) {
                history.gap_in_soak = Some(read_error.clone());
            }
        } else {
            self.unreadable_since.remove(id);
        }
        if sighting.incomplete.is_none() {
            self.seen_whole.insert(id.clone(), allocation.job_version);
        }
        if is_failing {
            self.passing_since.remove(id);
            history.passing_for = Duration::ZERO;
            history.last_failure_index = Some(allocation.modify_index);
        } else if history.read_error.is_none() {
            history.passing_for = self.passing_since.entry(id.clone()).or_insert_with(Instant::now).elapsed();
        }
        // A failure that was seen stays known until the same check is seen again.
        let is_seen_again = |old: &CheckResult| {
            old.is_of_agent && !sighting.results.is_empty()
                || sighting.results.iter().any(|new| new.service == old.service && new.check == old.check)
        };
        let hides_failure = history.read_error.is_some()
            && history.results.iter().any(|old| old.is_failing() && !is_seen_again(old));
        if is_failing || !hides_failure {
            history.results = sighting.results;
            history.modify_index = allocation.modify_index;
        }
    }
}

fn read_error(
    sighting: &Sighting,
    error: Option<&Error>,
    is_filtered: bool,
    was_whole: bool,
) -> Option<CheckReadError> {
    let read_error = |why, is_permanent| CheckReadError {
        why,
        is_permanent,
        is_of_consul: true,
        ..CheckReadError::default()
    };
    if let Some(service) = &sighting.incomplete {
        return Some(match error {
            Some(error) => {
                let hint = error.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
                read_error(format!("{error}{hint}"), error.kind != ErrorKind::Outage)
            }
            None if is_filtered => read_error(
                format!("Consul hides some of {service}: give CONSUL_HTTP_TOKEN service:read and node:read"),
                true,
            ),
            None if was_whole => {
                let why = format!(
                    "Consul no longer lists every check of {service}; see that the node's Consul agent runs"
                );
                CheckReadError { has_vanished: true, ..read_error(why, false) }
            }
            None => {
                let why = format!(
                    "Consul does not list every check of {service}; see that CONSUL_HTTP_TOKEN has service:read and \
                     node:read, that CONSUL_HTTP_ADDR is the Consul that the node uses, and that the node's Consul agent runs"
                );
                CheckReadError { is_unlisted: true, ..read_error(why, true) }
            }
        });
    }
    let check = sighting.ambiguous.as_ref()?;
    Some(read_error(
        format!("two checks called {check} differ in on_update; give each a name of its own"),
        true,
    ))
}
