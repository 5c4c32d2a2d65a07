//! Reading Nomad-native checks. They live on the clients, a request an allocation, with no
//! blocking query; so only as many are read as a verdict or its cause needs.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::http::{ErrorKind, Result};
use crate::nomad::Nomad;
use crate::nomad::model::{Allocation, CheckResult, Deployment, Group, Job};
use crate::verdict::{CheckReading, HealthRules, Now, Snapshot};

/// A few requests in a row take no longer than opening connections for them.
const A_CONNECTION: usize = 4;
const FIRST_BATCH: usize = 2 * A_CONNECTION;
const LATER_BATCH: usize = 8 * A_CONNECTION;
/// A check runs once a second at most, so a reading this young is as good as a new one.
const STILL_FRESH: Duration = Duration::from_secs(1);
/// How many of a group's allocations that Nomad has found healthy are checked again for a verdict.
const MARKED_SAMPLE: usize = 64;
const SOAK_BATCH: usize = 24;
const SHORTEST_GAP: Duration = Duration::from_secs(1);
const LONGEST_GAP: Duration = Duration::from_secs(20);
/// With the four blocking queries, at most ten requests in any minute.
const LONGEST_SUPERVISED_GAP: Duration = Duration::from_secs(35);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    CurrentVersion,
    /// A drain counts every version, and has to see a failing check before Nomad's drainer acts.
    Drain,
}

pub struct CheckPoller {
    scope: Scope,
    pub is_soaking: bool,
    polled: Instant,
    /// Where the next batch starts, so that a soak gets round to every allocation.
    turn: usize,
    green_since: HashMap<String, Instant>,
    /// The last round found a green check, which may have yet to stay so for long enough.
    is_proving: bool,
    /// When the allocations that Nomad has vouched for were last read ahead of the verdict.
    read_ahead: Option<Instant>,
}

type Readings = Vec<(String, u64, Result<Vec<CheckResult>>)>;

impl CheckPoller {
    pub fn new(scope: Scope) -> Self {
        Self {
            scope,
            is_soaking: false,
            polled: Instant::now(),
            turn: 0,
            green_since: HashMap::new(),
            is_proving: false,
            read_ahead: None,
        }
    }

    /// For a verdict. Returns whether a fault kept any check from being read.
    pub fn read_all(&mut self, nomad: &Nomad, snapshot: &mut Snapshot) -> bool {
        let nomad = &nomad.for_evidence();
        let has_read_ahead = self.read_ahead.take().is_some_and(|when| when.elapsed() < STILL_FRESH);
        let readings = self.for_each_group(snapshot, |rules, running, has_active_deployment| {
            let (marked, unproven): (Vec<_>, Vec<_>) =
                running.iter().partition(|a| rules.is_marked_healthy(a));
            // Under a deployment an unproven allocation cannot pass yet; one is read for its evidence.
            let unproven = unproven.into_iter().take(if has_active_deployment { 1 } else { usize::MAX });
            let is_unread = |a: &&Allocation| !has_read_ahead || rules.checks_are_green(a) != Some(true);
            let chosen: Vec<&Allocation> =
                marked.into_iter().take(MARKED_SAMPLE).filter(is_unread).chain(unproven).collect();
            read_while_green(nomad, &chosen, FIRST_BATCH)
        });
        self.polled = Instant::now();
        let mut errors = readings.iter().filter_map(|(_, _, results)| results.as_ref().err());
        let has_met_fault = errors.any(|error| error.kind == ErrorKind::Outage);
        self.store(snapshot, readings);
        has_met_fault
    }

    /// Between verdicts: the longer nothing has changed, the less often.
    pub fn poll(&mut self, nomad: &Nomad, snapshot: &mut Snapshot, quiet_for: Duration) -> bool {
        let deployment = snapshot.job.as_ref().and_then(|job| snapshot.deployment_of(job));
        // Nomad takes a moment to finish a deployment after its last allocation turns healthy. Reading
        // the checks in that moment keeps them off the way from its verdict to ours.
        let is_due = quiet_for < STILL_FRESH * 2
            && self.read_ahead.is_none_or(|when| when.elapsed() >= STILL_FRESH * 3 / 4);
        if is_due
            && self.scope == Scope::CurrentVersion
            && deployment.is_some_and(|d| is_about_to_succeed(d, snapshot))
        {
            let started = Instant::now();
            self.read_ahead = None;
            self.read_all(nomad, snapshot);
            self.read_ahead = Some(started);
            return true;
        }
        let gap = match self.scope {
            _ if self.is_soaking => (quiet_for / 2).min(shortest_interval(snapshot.job.as_ref())),
            // A deployment reports health by itself, so no verdict waits for these readings.
            Scope::CurrentVersion if deployment.is_some_and(Deployment::is_active) => {
                (quiet_for * 3 / 4).min(LONGEST_SUPERVISED_GAP)
            }
            _ if self.is_proving => SHORTEST_GAP,
            Scope::Drain => (quiet_for / 2).min(SHORTEST_GAP * 2),
            Scope::CurrentVersion => (quiet_for / 2).min(LONGEST_GAP),
        };
        if self.polled.elapsed() < gap.max(SHORTEST_GAP) {
            return false;
        }
        let nomad = nomad.for_evidence();
        self.is_proving = false;
        let readings = self.for_each_group(snapshot, |rules, running, has_active_deployment| {
            if self.is_soaking {
                let batch = running.iter().cycle().skip(self.turn % running.len().max(1));
                let batch: Vec<&Allocation> = batch.take(SOAK_BATCH.min(running.len())).copied().collect();
                return read_while_green(&nomad, &batch, FIRST_BATCH);
            }
            let doubtful = running
                .iter()
                .copied()
                .filter(|a| is_in_doubt(a, rules, snapshot, has_active_deployment))
                .take(if has_active_deployment { 1 } else { usize::MAX });
            read_while_green(
                &nomad,
                &doubtful.collect::<Vec<_>>(),
                if self.scope == Scope::Drain { FIRST_BATCH } else { 1 },
            )
        });
        self.turn = self.turn.wrapping_add(SOAK_BATCH);
        self.polled = Instant::now();
        let has_read = !readings.is_empty();
        self.store(snapshot, readings);
        has_read
    }

    fn store(&mut self, snapshot: &mut Snapshot, readings: Readings) {
        for (id, modify_index, results) in readings {
            let Some(results) = results.ok().filter(|results| !results.is_empty()) else {
                // What was read before no longer counts, but it may still be the only evidence.
                snapshot.checks.get_mut(&id).into_iter().for_each(|reading| reading.modify_index = 0);
                continue;
            };
            let is_green = results.iter().all(CheckResult::is_green);
            let green_for = match is_green {
                true => self.green_since.entry(id.clone()).or_insert_with(Instant::now).elapsed(),
                false => {
                    self.green_since.remove(&id);
                    Duration::ZERO
                }
            };
            self.is_proving |= is_green;
            let has_failed_before =
                !is_green || snapshot.checks.get(&id).is_some_and(|earlier| earlier.has_failed_before);
            snapshot.checks.insert(id, CheckReading { results, modify_index, green_for, has_failed_before });
        }
    }

    /// Gives `read` each group's running allocations, oldest first, and whether a deployment is judging them.
    fn for_each_group(
        &self,
        snapshot: &Snapshot,
        read: impl Fn(&HealthRules, &[&Allocation], bool) -> Readings,
    ) -> Readings {
        let Some(job) = snapshot.job.as_ref().filter(|job| job.kind().is_long_lived()) else {
            return Vec::new();
        };
        let deployment = snapshot.deployment_of(job).filter(|d| d.is_active() && self.scope != Scope::Drain);
        let read_group = |group: &Group| {
            let rules = match self.scope {
                Scope::CurrentVersion => {
                    HealthRules::new(job, group, group.health_policy(), snapshot, Now::default())
                }
                Scope::Drain => crate::verdict::drain::health_rules(job, group, snapshot, Now::default()),
            };
            let is_in_scope = |a: &Allocation| self.scope == Scope::Drain || a.job_version == job.version;
            let members = snapshot.allocations.iter().filter(|a| a.group == group.name && is_in_scope(a));
            let mut running: Vec<&Allocation> =
                members.filter(|allocation| rules.is_up(allocation)).collect();
            running.sort_by_key(|allocation| allocation.create_index);
            read(
                &rules,
                &running,
                deployment.is_some_and(|deployment| deployment.groups.contains_key(&group.name)),
            )
        };
        job.groups.iter().filter(|group| group.has_native_checks()).flat_map(read_group).collect()
    }
}

/// Whether another reading could change what we make of the allocation.
fn is_in_doubt(
    allocation: &Allocation,
    rules: &HealthRules,
    snapshot: &Snapshot,
    has_active_deployment: bool,
) -> bool {
    let green_for = snapshot.checks.get(&allocation.id).map(|reading| reading.green_for).unwrap_or_default();
    match rules.checks_are_green(allocation) {
        Some(false) => true,
        _ if rules.is_marked_healthy(allocation) || !rules.policy.uses_checks() => false,
        Some(true) => !has_active_deployment && green_for < rules.policy.min_healthy_time.duration(),
        None => true,
    }
}

fn is_about_to_succeed(deployment: &Deployment, snapshot: &Snapshot) -> bool {
    let desired =
        deployment.groups.values().map(|rollout| rollout.desired_total).fold(0, usize::saturating_add);
    let is_marked = |a: &&Allocation| {
        a.job_version == deployment.job_version && a.is_live() && a.deployment_status.healthy == Some(true)
    };
    deployment.is_active() && snapshot.allocations.iter().filter(is_marked).count() >= desired
}

fn shortest_interval(job: Option<&Job>) -> Duration {
    let checks = job.into_iter().flat_map(|job| &job.groups).flat_map(|group| group.native_checks());
    checks.map(|check| check.interval.duration()).min().unwrap_or(LONGEST_GAP)
}

/// Reads in batches, `first` to begin with, and stops after one in which something is not green:
/// that already rules out a pass.
fn read_while_green(nomad: &Nomad, allocations: &[&Allocation], first: usize) -> Readings {
    let read = |share: &[&Allocation]| -> Readings {
        share.iter().map(|one| (one.id.clone(), one.modify_index, nomad.check_results(&one.id))).collect()
    };
    let (head, rest) = allocations.split_at(first.min(allocations.len()));
    let mut readings = Readings::new();
    for batch in [head].into_iter().chain(rest.chunks(LATER_BATCH)) {
        let start = readings.len();
        std::thread::scope(|scope| {
            let mut shares = batch.chunks(A_CONNECTION);
            let own = shares.next().unwrap_or_default();
            let others: Vec<_> = shares.map(|share| scope.spawn(|| read(share))).collect();
            readings.extend(read(own));
            readings.extend(others.into_iter().filter_map(|thread| thread.join().ok()).flatten());
        });
        let is_green = |results: &Vec<CheckResult>| results.iter().all(CheckResult::is_green);
        if !readings[start..].iter().all(|(_, _, results)| results.as_ref().is_ok_and(is_green)) {
            break;
        }
    }
    readings
}
