//! Jobs, faults and assertions that several folders of tests use.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::{Action, Gate, Job, Output, Proxy, Request, Scene, eventually};

pub const PERIODIC: &str = "periodic {\ncron = \"0 0 1 1 *\"\n}";

/// Deploys it as a pipeline would, canaries and all.
#[track_caller]
pub fn ship(scene: &Scene, job: &Job) -> Output {
    scene.deploy(job).args(&["--canary", "promote"]).run().exits(0)
}

/// The `RELEASE` of the job's current version.
pub fn registered_release(scene: &Scene) -> String {
    let tasks = scene.job()["TaskGroups"][0]["Tasks"].take();
    tasks.as_array().unwrap().iter().find(|task| task["Name"] == "app").unwrap()["Env"]["RELEASE"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// The current version is this release, and it is all that runs.
#[track_caller]
pub fn assert_live(scene: &Scene, release: &str, count: usize) {
    let state = (registered_release(scene), scene.running(scene.version()), scene.live().len());
    assert_eq!(state, (release.to_owned(), count, count));
}

/// A proxy that answers the requests that `matches` by itself, once it is switched on.
pub struct Fault {
    pub proxy: Proxy,
    is_on: Arc<AtomicBool>,
}

impl Fault {
    pub fn new(
        scene: &Scene,
        action: Action,
        matches: impl Fn(&Request) -> bool + Send + Sync + 'static,
    ) -> Self {
        let is_on = Arc::new(AtomicBool::new(false));
        let switch = is_on.clone();
        let proxy = Proxy::start(&scene.api.address, move |request| {
            if switch.load(Ordering::SeqCst) && matches(request) { action.clone() } else { Action::Pass }
        });
        Self { proxy, is_on }
    }

    pub fn set(&self, is_on: bool) -> &Self {
        self.is_on.store(is_on, Ordering::SeqCst);
        self
    }

    pub fn address(&self) -> &str {
        &self.proxy.address
    }
}

/// Runs until the test writes the file `die`.
pub fn mortal(scene: &Scene) -> Job {
    scene.service().script(&format!("{}; echo out of connections >&2; exit 3", scene.until_file("die")))
}

pub fn collect_until(scene: &Scene, what: &str, mut condition: impl FnMut() -> bool) {
    eventually(what, || {
        scene.api.send("PUT", "/v1/system/gc", &json!({})).unwrap();
        condition()
    });
}

/// Jobs whose jobspecs are in one folder, `jobs`, in the order of their names.
pub struct Folder {
    pub home: Scene<'static>,
}

impl Folder {
    pub fn new() -> Self {
        Self { home: Scene::shared() }
    }

    /// Writes `jobs/NAME.nomad.hcl`.
    pub fn put(&self, name: &str, job: &Job) {
        self.home.write(&format!("jobs/{name}.nomad.hcl"), job.hcl());
    }

    pub fn gate(&self, arguments: &[&str]) -> Gate {
        self.home.gate(arguments)
    }

    pub fn deploy(&self, flags: &[&str]) -> Gate {
        self.gate(&["deploy", "jobs"]).args(flags)
    }

    #[track_caller]
    pub fn plan(&self) {
        self.gate(&["plan", "jobs", "--result", "plan.json"]).run().exits(0);
    }

    pub fn apply(&self, flags: &[&str]) -> Gate {
        self.deploy(&["--plan", "plan.json"]).args(flags)
    }
}

/// The policy that the docs print under this heading, so that they cannot drift from the truth.
pub fn documented_policy(heading: &str) -> String {
    documented("connecting", heading, "hcl")
}

/// The first block of code in this language, after the heading.
pub fn documented(page: &str, heading: &str, language: &str) -> String {
    let page = std::fs::read_to_string(format!("{}/docs/{page}.md", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let section = page.split_once(heading).unwrap().1;
    section.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0.to_owned()
}

pub const HOST_VOLUME: &str = "volume \"data\" {\ntype = \"host\"\nsource = \"pgdata\"\n}";

pub const CSI_VOLUME: &str = "volume \"disk\" {\ntype = \"csi\"\nsource = \"ebs-1\"\n\
    access_mode = \"single-node-writer\"\nattachment_mode = \"file-system\"\n}";

pub fn children(scene: &Scene) -> usize {
    scene.api.list(&format!("/v1/jobs?prefix={}/", scene.id)).len()
}

pub fn checked(scene: &Scene) -> Job {
    scene.service().checked(&scene.path("sick"))
}

pub fn on_checks(scene: &Scene, status: u16, body: &str) -> Fault {
    Fault::new(scene, Action::Reply(status, body.into()), |request| request.path().ends_with("/checks"))
}

pub fn through(fault: &Fault, gate: Gate) -> Gate {
    gate.args(&["--retry-for", "4s"]).env("NOMAD_ADDR", fault.address())
}

pub fn until_failing(scene: &Scene, count: usize) {
    eventually("the checks to fail", || {
        let checks =
            |one: &serde_json::Value| format!("/v1/client/allocation/{}/checks", one["ID"].as_str().unwrap());
        scene.live().iter().filter(|one| scene.api.get(&checks(one)).to_string().contains("failure")).count()
            == count
    });
}

pub fn plan(scene: &Scene, job: &Job) -> Gate {
    scene.gate(&["plan", &scene.jobspec(job)])
}

pub fn script_now(scene: &Scene, id: &str) -> Value {
    scene.api.get(&format!("/v1/job/{id}"))["TaskGroups"][0]["Tasks"][0]["Config"]["args"][1].clone()
}

pub const GOOD: &str = "exec sleep 3600";

pub fn live_ids(scene: &Scene) -> Vec<String> {
    let mut ids: Vec<String> =
        scene.live().iter().map(|one| one["ID"].as_str().unwrap().to_owned()).collect();
    ids.sort();
    ids
}

pub fn lifecycle(hook: &str) -> String {
    format!("lifecycle {{\nhook = {hook:?}\n}}")
}

pub const SCALING: &str = "scaling {\nmin = 1\nmax = 5\n}";
