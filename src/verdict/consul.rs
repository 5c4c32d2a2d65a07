//! Nomad's own rule for Consul checks: every declared check is there, and each passes as far as its
//! `on_update` asks. A Connect sidecar's checks count too. We add that the node's Consul agent is alive.

use crate::consul::model::{Check, Instance};
use crate::nomad::model::{CheckResult, Group, Service, ServiceCheck};

/// What Consul shows of one allocation.
#[derive(Default)]
pub struct Sighting {
    pub results: Vec<CheckResult>,
    /// A service that lacks some of its declared checks. That proves nothing: the token may not see them.
    pub incomplete: Option<String>,
    /// A check that does not pass, and has the name and type of two that differ in whether that matters.
    pub ambiguous: Option<String>,
    pub maintenance: Vec<(String, bool)>,
}

pub fn sight(group: &Group, instances: &[&Instance]) -> Sighting {
    let mut declared = Vec::new();
    for service in group.consul_services() {
        declared.extend(service.checks.iter().map(|check| Declared { service, check }));
    }
    let mut seen = Vec::new();
    let (sidecars, services): (Vec<&Instance>, Vec<_>) = instances.iter().partition(|one| one.is_sidecar());
    for instance in &services {
        seen.extend(instance.service_checks().map(|check| (*instance, check)));
    }

    let mut sighting = Sighting::default();
    if let Some((instance, agent)) = instances.iter().find_map(|one| Some((one, one.dead_agent()?))) {
        sighting.results.push(CheckResult { is_of_agent: true, ..result(instance, agent, false) });
    }
    sighting.maintenance =
        services.iter().map(|one| (one.service.name.clone(), one.is_in_maintenance())).collect();
    // The alias check repeats those of the service, and with them its maintenance.
    for sidecar in &sidecars {
        let own = sidecar.service_checks().filter(|check| check.kind != "alias");
        sighting.results.extend(own.map(|check| result(sidecar, check, check.is_passing())));
    }
    let mut declared_sidecars = group.consul_services().filter_map(Service::sidecar_name);
    sighting.incomplete =
        declared_sidecars.find(|name| !sidecars.iter().any(|one| could_become(name, &one.service.name)));
    for &(instance, check) in &seen {
        let candidates = candidates(&declared, instance, check);
        let tolerant = candidates.iter().filter(|one| one.tolerates(check)).count();
        if candidates.is_empty() {
            continue;
        }
        if tolerant == 0 || tolerant == candidates.len() {
            sighting.results.push(result(instance, check, tolerant > 0));
            continue;
        }
        let is_as_bad = |(other_instance, other): &&(&Instance, &Check)| {
            other.status == check.status && candidates.iter().all(|one| one.matches(other_instance, other))
        };
        if seen.iter().filter(is_as_bad).count() > tolerant {
            sighting.results.push(result(instance, check, false));
        } else {
            sighting.ambiguous = Some(check.name.clone());
        }
    }
    // Names need not be unique, so Nomad counts them.
    for one in &declared {
        let wanted = declared.iter().filter(|other| other.is_like(one)).count();
        if seen.iter().filter(|(instance, check)| one.matches(instance, check)).count() < wanted {
            sighting.incomplete = Some(one.service.name.clone());
        }
    }
    sighting
}

struct Declared<'a> {
    service: &'a Service,
    check: &'a ServiceCheck,
}

impl Declared<'_> {
    fn matches(&self, instance: &Instance, check: &Check) -> bool {
        could_become(&self.service.name, &instance.service.name)
            && could_become(&self.check.name, &check.name)
            && check.may_be_of_type(&self.check.kind)
    }

    /// No name had to be filled in, and the service's ID ends in the declared port.
    fn matches_exactly(&self, instance: &Instance, check: &Check) -> bool {
        self.service.name == instance.service.name
            && self.check.name == check.name
            && instance.service.id.ends_with(&format!("-{}", self.service.port_label))
    }

    fn is_like(&self, other: &Self) -> bool {
        self.service.name == other.service.name
            && self.check.name == other.check.name
            && self.check.kind == other.check.kind
    }

    fn tolerates(&self, check: &Check) -> bool {
        check.is_passing() || self.check.is_ignored() || (check.is_warning() && self.check.ignores_warnings())
    }
}

/// The declared checks that this one could be.
fn candidates<'a>(declared: &'a [Declared<'a>], instance: &Instance, check: &Check) -> Vec<&'a Declared<'a>> {
    let mut found: Vec<&Declared> = declared.iter().filter(|one| one.matches(instance, check)).collect();
    if found.iter().any(|one| one.matches_exactly(instance, check)) {
        found.retain(|one| one.matches_exactly(instance, check));
    }
    found
}

fn result(instance: &Instance, check: &Check, is_tolerated: bool) -> CheckResult {
    CheckResult {
        check: check.name.clone(),
        service: instance.service.name.clone(),
        consul_status: Some(check.status.clone()),
        status_code: check.http_status().unwrap_or(0),
        output: check.output.clone(),
        ..CheckResult::with_outcome(is_tolerated)
    }
}

/// Whether the client could have made `actual` of `declared`, by filling in each `${...}`.
pub fn could_become(declared: &str, actual: &str) -> bool {
    let mut pieces = declared.split("${");
    let Some(mut rest) = actual.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let mut literals: Vec<&str> =
        pieces.map(|piece| piece.split_once('}').map_or(piece, |(_, after)| after)).collect();
    let Some(last) = literals.pop() else { return rest.is_empty() };
    for literal in literals {
        let Some((_, after)) = rest.split_once(literal) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}
