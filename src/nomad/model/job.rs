use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Moment, Port, Span};

model! {
    struct Job(id: String = "ID") {
        namespace: String,
        scheduler: String = "Type",
        status: String,
        version: u64,
        stop: bool,
        stable: bool,
        create_index: u64,
        /// The index at which this version was made.
        job_modify_index: u64,
        submit_time: Moment,
        datacenters: Vec<String>,
        node_pool: String,
        consul_namespace: String,
        groups: Vec<Group> = "TaskGroups",
        update: Option<HealthPolicy>,
        periodic: Option<Periodic>,
        parameterized: Option<Parameterized> = "ParameterizedJob",
        parent_id: String = "ParentID",
        dispatched: bool,
        dispatch_idempotency_token: String,
        multiregion: Option<IgnoredAny>,
        priority: u16,
        meta: BTreeMap<String, String>,
    }

    /// A job as a list has it.
    struct JobStub(id: String = "ID") {
        namespace: String,
        parent_id: String = "ParentID",
        status: String,
        stop: bool,
    }

    struct Periodic {
        enabled: bool,
        prohibit_overlap: bool,
    }

    struct JobSummary {
        children: Children,
    }

    struct Children {
        pending: i64,
        running: i64,
    }

    struct Parameterized {
        payload: String,
        meta_required: Vec<String>,
        meta_optional: Vec<String>,
    }

    struct Group {
        name: String,
        count: usize,
        update: Option<HealthPolicy>,
        migrate: Option<HealthPolicy>,
        reschedule_policy: ReschedulePolicy,
        restart_policy: RestartPolicy,
        ephemeral_disk: EphemeralDisk,
        volumes: BTreeMap<String, Volume>,
        networks: Vec<Network>,
        consul: ConsulBlock,
        services: Vec<Service>,
        shutdown_delay: Span,
        tasks: Vec<Task>,
        meta: BTreeMap<String, String>,
    }

    /// An `update` or a `migrate` block.
    struct HealthPolicy {
        health_check: String,
        min_healthy_time: Span,
        healthy_deadline: Span,
        progress_deadline: Span,
        max_parallel: usize,
        canary: usize,
        auto_promote: bool,
    }

    struct ReschedulePolicy {
        attempts: usize,
        interval: Span,
        unlimited: bool,
    }

    struct RestartPolicy {
        attempts: u64,
        mode: String,
    }

    struct EphemeralDisk {
        migrate: bool,
        sticky: bool,
    }

    /// Each driver has a shape of its own for these.
    struct TaskConfig {
        volumes: Option<Value> = "volumes",
        mount: Option<Value> = "mount",
        mounts: Option<Value> = "mounts",
        volume_driver: Option<IgnoredAny> = "volume_driver",
    }

    struct Template {
        text: String = "EmbeddedTmpl",
    }

    struct Task {
        name: String,
        driver: String,
        config: TaskConfig,
        env: BTreeMap<String, String>,
        meta: BTreeMap<String, String>,
        templates: Vec<Template>,
        lifecycle: Option<Lifecycle>,
        restart_policy: Option<RestartPolicy>,
        consul: ConsulBlock,
        services: Vec<Service>,
        shutdown_delay: Span,
        resources: Resources,
        /// The server copies a job's or a group's block to each task.
        vault: Option<IgnoredAny>,
        volume_mounts: Vec<VolumeMount>,
        csi_plugin: Option<IgnoredAny> = "CSIPluginConfig",
    }

    struct Resources {
        memory_mb: i64 = "MemoryMB",
        memory_max_mb: i64 = "MemoryMaxMB",
        devices: Vec<Device>,
    }

    struct Device {
        name: String,
    }

    struct Network {
        reserved_ports: Vec<Port>,
    }

    struct ConsulBlock {
        namespace: String,
        partition: String,
    }

    struct Volume {
        kind: String = "Type",
        source: String,
        access_mode: String,
        per_alloc: bool,
        read_only: bool,
    }

    struct VolumeMount {
        volume: String,
        read_only: bool,
    }

    struct Lifecycle {
        hook: String,
        sidecar: bool,
    }

    struct Service {
        /// It may still hold a `${...}` that only the client can fill in; so may a check's name.
        name: String,
        provider: String,
        port_label: String,
        tags: Vec<String>,
        canary_tags: Vec<String>,
        checks: Vec<ServiceCheck>,
        connect: Connect,
    }

    struct Connect {
        sidecar_service: Option<IgnoredAny>,
    }

    struct ServiceCheck {
        name: String,
        kind: String = "Type",
        on_update: String,
        interval: Span,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Service,
    System,
    Batch,
    Sysbatch,
    Periodic,
    Parameterized,
    /// A type newer than this tool.
    Other,
}

impl Kind {
    /// Whether the work is meant to keep running.
    pub fn is_long_lived(self) -> bool {
        matches!(self, Self::Service | Self::System)
    }

    pub fn runs_on_every_node(self) -> bool {
        matches!(self, Self::System | Self::Sysbatch)
    }

    /// Whether it runs only through the jobs that it launches.
    pub fn has_children(self) -> bool {
        matches!(self, Self::Periodic | Self::Parameterized)
    }

    /// Whether it is meant to finish.
    pub fn is_batch(self) -> bool {
        matches!(self, Self::Batch | Self::Sysbatch)
    }
}

impl Job {
    pub fn kind(&self) -> Kind {
        match self.scheduler.as_str() {
            // A dispatched child keeps its parent's `parameterized` block.
            _ if self.parameterized.is_some() && !self.dispatched => Kind::Parameterized,
            _ if self.periodic.is_some() => Kind::Periodic,
            "service" => Kind::Service,
            "system" => Kind::System,
            "batch" => Kind::Batch,
            "sysbatch" => Kind::Sysbatch,
            _ => Kind::Other,
        }
    }

    pub fn group(&self, name: &str) -> Option<&Group> {
        self.groups.iter().find(|group| group.name == name)
    }

    /// The longest that Nomad lets a rollout of it stand still.
    pub fn longest_deadline(&self) -> Duration {
        let policies = self.groups.iter().map(Group::health_policy);
        let deadlines = policies.flat_map(|policy| [policy.healthy_deadline, policy.progress_deadline]);
        deadlines.map(Span::duration).max().unwrap_or_default()
    }

    pub fn promotes_itself(&self) -> bool {
        let mut policies = self
            .groups
            .iter()
            .filter_map(|group| group.update.as_ref())
            .filter(|update| update.canary > 0)
            .peekable();
        policies.peek().is_some() && policies.all(|update| update.auto_promote)
    }

    pub fn has_canaries(&self) -> bool {
        self.groups.iter().any(|group| group.update.as_ref().is_some_and(|update| update.canary > 0))
    }

    /// Whether it has canaries that someone has to promote.
    pub fn needs_promotion(&self) -> bool {
        self.has_canaries() && !self.promotes_itself()
    }

    /// Whether each version gets a deployment, and so is marked stable once it has rolled out.
    pub fn always_has_deployment(&self) -> bool {
        let is_rolling = |group: &Group| {
            group.count > 0 && group.update.as_ref().is_some_and(|update| update.max_parallel > 0)
        };
        self.kind() == Kind::Service && self.groups.iter().any(is_rolling)
    }

    /// `periodic`, `parameterized`, or else the scheduler's name. A job cannot change from one to another.
    pub fn type_name(&self) -> &str {
        match self.kind() {
            Kind::Periodic => "periodic",
            Kind::Parameterized => "parameterized",
            _ => &self.scheduler,
        }
    }

    /// Every group has a count of 0.
    pub fn is_parked(&self) -> bool {
        !self.groups.is_empty() && self.groups.iter().all(|group| group.count == 0)
    }

    pub fn is_dead(&self) -> bool {
        self.status == "dead"
    }
}

impl JobStub {
    pub fn is_active(&self) -> bool {
        !self.stop && self.status != "dead"
    }
}

impl Group {
    /// The `update` block, or Nomad's defaults: before 1.11 a system job may have none.
    pub fn health_policy(&self) -> HealthPolicy {
        self.update.clone().unwrap_or_else(HealthPolicy::standard)
    }

    pub fn task(&self, name: &str) -> Option<&Task> {
        self.tasks.iter().find(|task| task.name == name)
    }

    /// Whether the task runs to its end at this point of an allocation's life.
    pub fn runs_once_at(&self, hook: &str, task: &str) -> bool {
        let lifecycle = self.task(task).and_then(|task| task.lifecycle.as_ref());
        lifecycle.is_some_and(|lifecycle| lifecycle.hook == hook && !lifecycle.sidecar)
    }

    /// The checks that Nomad runs itself, of those that bear on health.
    pub fn native_checks(&self) -> impl Iterator<Item = &ServiceCheck> {
        self.all_services().filter(|service| service.is_native()).flat_map(Service::health_checks)
    }

    /// The checks that Consul runs, of those that bear on health.
    pub fn consul_checks(&self) -> impl Iterator<Item = &ServiceCheck> {
        self.consul_services().flat_map(Service::health_checks)
    }

    pub fn consul_services(&self) -> impl Iterator<Item = &Service> {
        self.all_services().filter(|service| !service.is_native())
    }

    pub fn all_services(&self) -> impl Iterator<Item = &Service> {
        self.services.iter().chain(self.tasks.iter().flat_map(|task| &task.services))
    }

    pub fn has_consul_checks(&self) -> bool {
        self.consul_checks().next().is_some()
    }

    pub fn has_native_checks(&self) -> bool {
        self.native_checks().next().is_some()
    }
}

impl Volume {
    pub fn is_csi(&self) -> bool {
        self.kind == "csi"
    }
}

impl Service {
    pub fn is_native(&self) -> bool {
        self.provider == "nomad"
    }

    pub fn health_checks(&self) -> impl Iterator<Item = &ServiceCheck> {
        self.checks.iter().filter(|check| !check.is_ignored())
    }

    /// The service that Consul adds for its Connect proxy, with checks of its own.
    pub fn sidecar_name(&self) -> Option<String> {
        self.connect.sidecar_service.map(|_| format!("{}-sidecar-proxy", self.name))
    }

    pub fn is_named_by_client(&self) -> bool {
        self.name.contains("${")
    }
}

impl ServiceCheck {
    pub fn is_ignored(&self) -> bool {
        self.on_update == "ignore"
    }

    pub fn ignores_warnings(&self) -> bool {
        self.on_update == "ignore_warnings"
    }
}

impl HealthPolicy {
    pub fn standard() -> Self {
        Self {
            health_check: "checks".into(),
            min_healthy_time: Span::seconds(10),
            healthy_deadline: Span::seconds(300),
            progress_deadline: Span::seconds(600),
            ..Self::default()
        }
    }

    pub fn is_manual(&self) -> bool {
        self.health_check == "manual"
    }

    pub fn uses_checks(&self) -> bool {
        !matches!(self.health_check.as_str(), "task_states" | "manual")
    }
}
