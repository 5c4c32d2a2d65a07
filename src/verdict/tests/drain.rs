use super::*;
use crate::verdict::drain::{self, Inventory, NodeSnapshot};

/// A drain that Nomad calls complete: the node's one allocation has ended, and a healthy one has replaced it.
struct Drained {
    inventory: Inventory,
    node: Node,
    job: Snapshot,
}

impl Drained {
    fn new() -> Self {
        let (_, mut job) = checked_service();
        first_live(&mut job).node_id = "drained".into();
        read_checks(&mut job, &["success"]);
        let node = Node { id: "drained".into(), status: "ready".into(), ..Node::default() };
        let mut drained = Self { inventory: Inventory::default(), node, job };
        drained.inventory = Inventory::take(&drained.node, &drained.seen(), false);

        let index = drained.job.latest_index() + 1;
        let create_time = drained.job.latest_moment();
        let old = drained.old();
        let id = "replacement".to_owned();
        let replacement =
            Allocation { id, node_id: "other".into(), create_index: index, create_time, ..old.clone() };
        old.desired_status = DesiredStatus::Stop;
        old.desired_transition.migrate = true;
        old.client_status = ClientStatus::Complete;
        drained.job.allocations.insert(0, replacement);
        read_checks(&mut drained.job, &["success"]);
        drained.node.last_drain = Some(LastDrain { status: "complete".into(), ..LastDrain::default() });
        drained
    }

    fn old(&mut self) -> &mut Allocation {
        self.job.allocations.iter_mut().find(|allocation| allocation.node_id == "drained").unwrap()
    }

    fn replacement(&mut self) -> &mut Allocation {
        &mut self.job.allocations[0]
    }

    fn seen(&self) -> NodeSnapshot {
        let here = self.job.allocations.iter().filter(|allocation| allocation.node_id == self.node.id);
        NodeSnapshot {
            node: Some(self.node.clone()),
            allocations: here.cloned().collect(),
            jobs: [(drain::key(&self.job.allocations[0]), self.job.clone())].into(),
        }
    }

    fn outcome(&self, waited: Duration) -> Option<Outcome> {
        let now = after(&self.job, waited);
        drain::judge(&self.inventory, &self.seen(), &RULES, now).verdict.outcome()
    }
}

#[test]
fn nomads_complete_is_not_enough() {
    use Outcome::{Failed, Passed, Superseded};
    type Change = fn(&mut Drained);
    let cases: [(&str, Change, Option<Outcome>); 9] = [
        ("all is well", |_| {}, Some(Passed)),
        ("Nomad is still at it", |d| d.node.drain = true, None),
        ("the old task has yet to end", |d| d.old().client_status = ClientStatus::Running, None),
        ("nothing has replaced it", |d| _ = d.job.allocations.remove(0), None),
        ("the replacement is a canary", |d| d.replacement().deployment_status.canary = true, None),
        ("the replacement crashed", |d| d.replacement().client_status = ClientStatus::Failed, Some(Failed)),
        (
            "Nomad marked it unhealthy",
            |d| d.replacement().deployment_status.healthy = Some(false),
            Some(Failed),
        ),
        ("the node died", |d| d.old().client_status = ClientStatus::Lost, Some(Failed)),
        ("someone cancelled it", |d| d.node.scheduling_eligibility = "eligible".into(), Some(Superseded)),
    ];
    for (what, change, expected) in cases {
        let mut drained = Drained::new();
        change(&mut drained);
        assert_eq!(drained.outcome(Duration::from_secs(20)), expected, "{what}");
    }
}

#[test]
fn a_failing_check_ends_the_drain_before_nomads_drainer_hears_of_it() {
    let mut drained = Drained::new();
    drained.replacement().deployment_status = DeploymentHealth::default();
    read_checks(&mut drained.job, &["failure", "success", "success", "success"]);
    // The `migrate` block's defaults are a healthy_deadline of 5m and a min_healthy_time of 10s.
    assert_eq!(drained.outcome(Duration::from_secs(280)), None);
    assert_eq!(drained.outcome(Duration::from_secs(295)), Some(Outcome::Failed));
}

#[test]
fn a_second_drain_answers_for_what_the_first_left_down() {
    let mut drained = Drained::new();
    drained.job.allocations.remove(0);
    drained.inventory = Inventory::take(&drained.node, &drained.seen(), false);
    assert_eq!(drained.inventory.services.len(), 1);
    assert_eq!(drained.outcome(Duration::from_secs(20)), None);
}
