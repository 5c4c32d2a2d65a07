//! One test's corner of a cluster: a job ID and a folder of its own, both cleared away afterwards.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Action, Api, Cluster, Gate, Job, Proxy, Request, eventually, purge};

pub struct Scene<'a> {
    pub cluster: &'a Cluster,
    pub api: &'a Api,
    pub id: String,
    dir: TempDir,
    namespace: Mutex<String>,
    environment: Vec<(&'static str, String)>,
}

impl Scene<'static> {
    pub fn shared() -> Self {
        Self::on(Cluster::shared())
    }
}

impl<'a> Scene<'a> {
    pub fn on(cluster: &'a Cluster) -> Self {
        let id = format!("job{:08x}", fastrand::u32(..));
        let dir = tempfile::tempdir_in(&cluster.dir).unwrap();
        Self {
            cluster,
            api: &cluster.api,
            id,
            dir,
            namespace: Mutex::new("default".into()),
            environment: cluster.environment(),
        }
    }

    /// Creates the namespace, and looks for the job there.
    pub fn in_namespace(self, name: &str) -> Self {
        self.api.post("/v1/namespace", json!({"Name": name}));
        *self.namespace.lock().unwrap() = name.into();
        self
    }

    /// More variables for each run of the binary.
    pub fn with_environment(mut self, variables: &[(&'static str, String)]) -> Self {
        self.environment.extend_from_slice(variables);
        self
    }

    pub fn service(&self) -> Job {
        Job::new(&self.id, "service")
    }

    pub fn system(&self) -> Job {
        Job::new(&self.id, "system")
    }

    pub fn batch(&self) -> Job {
        Job::new(&self.id, "batch")
    }

    pub fn sysbatch(&self) -> Job {
        Job::new(&self.id, "sysbatch")
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// A path in the folder, for tasks and tests to signal each other through.
    pub fn path(&self, name: &str) -> String {
        self.dir().join(name).display().to_string()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = PathBuf::from(self.path(name));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        self.path(name)
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        self.dir().join(name).exists()
    }

    /// Shell that blocks until the test writes this file.
    pub fn until_file(&self, name: &str) -> String {
        format!("until [ -e {} ]; do sleep 0.2; done", self.path(name))
    }

    /// Writes the jobspec, and returns its path.
    pub fn jobspec(&self, job: &Job) -> String {
        self.write(&format!("{}.nomad.hcl", job.id), job.hcl())
    }

    pub fn gate(&self, arguments: &[&str]) -> Gate {
        let mut gate = Gate::new(self.dir(), &self.api.address, arguments);
        gate.command.envs(self.environment.iter().cloned());
        gate
    }

    pub fn deploy(&self, job: &Job) -> Gate {
        self.gate(&["deploy", &self.jobspec(job)])
    }

    /// Registers the job behind the binary's back.
    pub fn register(&self, job: &Job) {
        let parsed = self.api.post("/v1/jobs/parse", json!({"JobHCL": job.hcl()}));
        self.api
            .post(&format!("/v1/jobs?namespace={}", self.namespace.lock().unwrap()), json!({"Job": parsed}));
    }

    /// Registers the job, and waits until `count` allocations of it run and Nomad is content.
    pub fn establish(&self, job: &Job, count: usize) {
        self.register(job);
        let version = self.version();
        eventually("the job to be established", || {
            let is_deployed =
                self.deployment(version).is_null() || self.deployment(version)["Status"] == "successful";
            self.running(version) == count && is_deployed
        });
        self.until_evaluated();
    }

    /// An evaluation that is still queued would act on the next version, and give a system job another batch.
    #[track_caller]
    pub fn until_evaluated(&self) {
        let namespace = self.namespace.lock().unwrap().clone();
        purge::until_evaluated(self.api, &self.id, &namespace).unwrap();
    }

    fn url(&self, rest: &str) -> String {
        format!("/v1/job/{}{rest}?namespace={}", self.id, self.namespace.lock().unwrap())
    }

    /// `Null` if it is not registered.
    pub fn job(&self) -> Value {
        self.api.get(&self.url(""))
    }

    #[track_caller]
    pub fn version(&self) -> u64 {
        self.job()["Version"].as_u64().expect("the job is registered")
    }

    /// `Null` if that version has none.
    pub fn deployment(&self, version: u64) -> Value {
        let all = self.api.list(&self.url("/deployments")).into_iter();
        all.filter(|one| one["JobVersion"] == version)
            .max_by_key(|one| one["CreateIndex"].as_u64())
            .unwrap_or_default()
    }

    pub fn steer_deployment(&self, version: u64, action: &str) {
        let id = self.deployment(version)["ID"].clone();
        let body = json!({"DeploymentID": id, "All": true, "Pause": true});
        self.api.post(&format!("/v1/deployment/{action}/{}", id.as_str().unwrap()), body);
    }

    pub fn allocations(&self) -> Vec<Value> {
        self.api.list(&self.url("/allocations"))
    }

    /// The allocations that run, and are meant to.
    pub fn live(&self) -> Vec<Value> {
        self.allocations()
            .into_iter()
            .filter(|one| one["DesiredStatus"] == "run" && one["ClientStatus"] == "running")
            .collect()
    }

    pub fn running(&self, version: u64) -> usize {
        self.live().iter().filter(|one| one["JobVersion"] == version).count()
    }

    pub fn running_on(&self, node: &str) -> usize {
        self.live().iter().filter(|one| one["NodeName"] == node).count()
    }

    #[track_caller]
    pub fn until_running(&self, version: u64, count: usize) {
        eventually("allocations to run", || self.running(version) >= count);
    }

    #[track_caller]
    pub fn until_running_no_more(&self, version: u64) {
        eventually("allocations to end", || self.running(version) == 0);
    }

    /// As an autoscaler does, to the group `web`.
    pub fn scale(&self, count: usize) {
        self.api.post(&self.url("/scale"), json!({"Count": count, "Target": {"Group": "web"}}));
    }

    /// A proxy that registers `rival` just before it passes on the first request that `matches`.
    pub fn rival_before(
        &self,
        matches: impl Fn(&Request) -> bool + Send + Sync + 'static,
        rival: &Job,
    ) -> Proxy {
        let api = self.api.clone();
        let rival = Mutex::new(Some(api.post("/v1/jobs/parse", json!({"JobHCL": rival.hcl()}))));
        Proxy::start(&self.api.address, move |request| {
            if matches(request)
                && let Some(job) = rival.lock().unwrap().take()
            {
                api.post("/v1/jobs", json!({"Job": job}));
            }
            Action::Pass
        })
    }

    pub fn stop(&self) {
        self.api.delete(&self.url(""));
    }

    /// With no stop first, as `nomad job stop -purge` does it.
    pub fn purge(&self) {
        purge::when_evaluated(self.api, &self.id, &self.namespace.lock().unwrap()).unwrap();
    }
}

impl Drop for Scene<'_> {
    /// Takes the test's other jobs and their children too, whose IDs start with its own.
    fn drop(&mut self) {
        let _ = purge::all(self.api, &self.id);
        if std::thread::panicking() {
            eprint!("{}", self.cluster.crashes());
        }
    }
}
