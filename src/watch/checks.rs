//! Which Nomad-native checks to read, and when. They live on the clients, a request an allocation,
//! with no blocking query; so only as many are read as a verdict or its cause needs.

use std::time::{Duration, Instant};

use super::check_reader::{self, Attempt, BATCH, CheckClocks};
use crate::nomad::Nomad;
use crate::nomad::model::{Allocation, Deployment, Job};
use crate::verdict::{CheckPolicy, HealthRules, Now, Reading, Snapshot, drain};

/// How many of a group's allocations that Nomad has just marked healthy are read for a verdict.
const MARKED_SAMPLE: usize = 64;
const SOAK_BATCH: usize = 24;
const SHORTEST_GAP: Duration = Duration::from_secs(1);
/// In a soak this is also the most watched time that one fault can cost.
const LONGEST_SOAK_GAP: Duration = Duration::from_secs(10);
const LONGEST_RETRY_GAP: Duration = Duration::from_secs(3);
const LONGEST_GAP: Duration = Duration::from_secs(20);
/// With the four blocking queries, at most ten requests in any minute.
const LONGEST_GAP_IN_DEPLOYMENT: Duration = Duration::from_secs(35);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    CurrentVersion,
    /// A drain counts every version, and has to see a failing check before Nomad's drainer acts.
    Drain,
}

/// What one round of reading came to.
#[derive(Clone, Copy, Default)]
pub struct Round {
    pub read: usize,
    pub unread: usize,
}

pub struct CheckPoller {
    scope: Scope,
    /// While soaking, passing checks are read again and again.
    pub is_soaking: bool,
    /// As in `Target`. An allocation whose mark does not count has to be read.
    pub marks_count_after: u64,
    clocks: CheckClocks,
    polled: Instant,
    last_round: Round,
    /// Where the next batch starts, so that a soak gets round to every allocation.
    turn: usize,
}

/// One group's running allocations, oldest first.
struct Running<'a> {
    rules: HealthRules<'a>,
    allocations: Vec<&'a Allocation>,
    has_active_deployment: bool,
}

impl CheckPoller {
    pub fn new(scope: Scope) -> Self {
        Self {
            scope,
            is_soaking: false,
            marks_count_after: u64::MAX,
            clocks: CheckClocks::default(),
            polled: Instant::now(),
            last_round: Round::default(),
            turn: 0,
        }
    }

    /// For a verdict.
    pub fn read_all(&mut self, nomad: &Nomad, snapshot: &mut Snapshot) -> Round {
        let mut attempts = Vec::new();
        for group in self.running_groups(snapshot) {
            let rules = &group.rules;
            let (just_marked, others): (Vec<_>, Vec<_>) =
                group.allocations.iter().partition(|allocation| rules.has_fresh_mark(allocation));
            let mut chosen = group.worth_reading(others);
            chosen.extend(just_marked.into_iter().take(MARKED_SAMPLE));
            attempts.extend(check_reader::read(nomad, &chosen, BATCH));
        }
        self.store(snapshot, attempts)
    }

    /// Between verdicts. `None` if no round is due.
    pub fn poll(&mut self, nomad: &Nomad, snapshot: &mut Snapshot, quiet_for: Duration) -> Option<Round> {
        if self.polled.elapsed() < self.gap(snapshot, quiet_for).max(SHORTEST_GAP) {
            return None;
        }
        let mut attempts = Vec::new();
        for group in self.running_groups(snapshot) {
            let all = &group.allocations;
            let chosen = if self.is_soaking {
                all.iter()
                    .copied()
                    .cycle()
                    .skip(self.turn % all.len().max(1))
                    .take(SOAK_BATCH.min(all.len()))
                    .collect()
            } else {
                group.worth_reading(
                    all.iter().copied().filter(|allocation| group.is_in_doubt(allocation, snapshot)),
                )
            };
            let first = if self.is_soaking || self.scope == Scope::Drain { BATCH } else { 1 };
            attempts.extend(check_reader::read(nomad, &chosen, first));
        }
        self.turn = self.turn.wrapping_add(SOAK_BATCH);
        Some(self.store(snapshot, attempts))
    }

    /// The longer nothing has changed, the longer the gap between rounds.
    fn gap(&self, snapshot: &Snapshot, quiet_for: Duration) -> Duration {
        if self.last_round.unread > 0 {
            return (quiet_for / 2).min(LONGEST_RETRY_GAP);
        }
        if self.is_soaking {
            return (quiet_for / 2).min(shortest_interval(snapshot.job.as_ref()));
        }
        // A deployment reports health by itself, so no verdict waits for these readings.
        if self.scope == Scope::CurrentVersion && active_deployment(snapshot).is_some() {
            return (quiet_for * 3 / 4).min(LONGEST_GAP_IN_DEPLOYMENT);
        }
        if self.clocks.is_timing_a_recovery() {
            return SHORTEST_GAP;
        }
        (quiet_for / 2).min(if self.scope == Scope::Drain { SHORTEST_GAP * 2 } else { LONGEST_GAP })
    }

    fn store(&mut self, snapshot: &mut Snapshot, attempts: Vec<Attempt>) -> Round {
        let read = attempts.iter().filter(|attempt| attempt.has_worked()).count();
        self.last_round = Round { read, unread: attempts.len() - read };
        self.polled = Instant::now();
        self.clocks.store(snapshot, attempts);
        self.last_round
    }

    fn running_groups<'a>(&self, snapshot: &'a Snapshot) -> Vec<Running<'a>> {
        let Some(job) = snapshot.job.as_ref().filter(|job| job.kind().is_long_lived()) else {
            return Vec::new();
        };
        let mut groups = Vec::new();
        for group in job.groups.iter().filter(|group| group.has_native_checks()) {
            let is_drain = self.scope == Scope::Drain;
            let rules = if is_drain {
                drain::health_rules(job, group, snapshot, Now::default())
            } else {
                HealthRules::new(job, group, group.health_policy(), snapshot, Now::default())
            };
            let rules = rules.with_evidence(CheckPolicy::default(), self.marks_count_after);
            let is_in_scope =
                |a: &&Allocation| a.group == group.name && (is_drain || a.job_version == job.version);
            let mut allocations: Vec<&Allocation> =
                snapshot.allocations.iter().filter(is_in_scope).filter(|a| rules.is_up(a)).collect();
            allocations.sort_by_key(|allocation| allocation.create_index);
            let has_active_deployment = !is_drain
                && active_deployment(snapshot).is_some_and(|active| active.groups.contains_key(&group.name));
            groups.push(Running { rules, allocations, has_active_deployment });
        }
        groups
    }
}

impl<'a> Running<'a> {
    /// Under a deployment, an allocation with no healthy mark cannot pass yet. One is read, for its evidence.
    fn worth_reading(&self, allocations: impl IntoIterator<Item = &'a Allocation>) -> Vec<&'a Allocation> {
        let can_pass =
            |a: &&Allocation| !self.has_active_deployment || self.rules.deployment_health(a) == Some(true);
        let (mut chosen, unmarked): (Vec<_>, Vec<_>) = allocations.into_iter().partition(can_pass);
        chosen.extend(unmarked.first());
        chosen
    }

    /// Whether another reading could change what we make of the allocation.
    fn is_in_doubt(&self, allocation: &Allocation, snapshot: &Snapshot) -> bool {
        let rules = &self.rules;
        match rules.native_checks(allocation) {
            Reading::Failing => true,
            Reading::Pending => rules.checks_object(allocation) || !rules.has_fresh_mark(allocation),
            Reading::Unreadable(read_error) => !read_error.is_permanent && !rules.has_fresh_mark(allocation),
            Reading::Passing if !rules.policy.uses_checks() => false,
            Reading::Passing if rules.is_marked_healthy(allocation) => !rules.checks_have_held(allocation),
            Reading::Passing => {
                let passing_for = snapshot.checks.get(&allocation.id).map(|history| history.passing_for);
                let is_awaiting_mark =
                    self.has_active_deployment && rules.deployment_health(allocation).is_none();
                !is_awaiting_mark
                    && passing_for.unwrap_or_default() < rules.policy.min_healthy_time.duration()
            }
        }
    }
}

fn active_deployment(snapshot: &Snapshot) -> Option<&Deployment> {
    snapshot.deployment_of(snapshot.job.as_ref()?).filter(|deployment| deployment.is_active())
}

fn shortest_interval(job: Option<&Job>) -> Duration {
    let checks = job.into_iter().flat_map(|job| &job.groups).flat_map(|group| group.native_checks());
    checks.map(|check| check.interval.duration()).fold(LONGEST_SOAK_GAP, Duration::min)
}
