//! Everything that a real agent says as a job of one allocation goes through a story.

use serde_json::{Value, json};
use test_support::{Cluster, PATIENCE, Scene};

use super::story::Story;

pub struct Recording {
    pub story: Story,
    pub jobspec: String,
    pub parsed: Value,
    /// An error if the job is new.
    pub job_before: Result<Value, String>,
    pub plan: Value,
    pub registered: Value,
    pub versions: Value,
    /// Each state that was seen, from the end of the first evaluation.
    pub frames: Vec<Frame>,
    /// The reply to failing the deployment, and the state after it.
    pub failed: Option<(Value, Frame)>,
    pub stdout: String,
    pub stderr: String,
}

pub struct Frame {
    pub evaluations: Vec<Value>,
    pub job: Value,
    pub deployments: Vec<Value>,
    pub allocations: Vec<Value>,
    /// Those of the newest allocation.
    pub checks: Value,
}

impl Recording {
    pub fn make(story: Story, cluster: &Cluster) -> Self {
        let scene = Scene::on(cluster);
        let jobspec = story.prepare(&scene, 1).hcl();
        let parsed = scene.api.post("/v1/jobs/parse", json!({"JobHCL": jobspec, "Canonicalize": false}));
        let job_before = scene.api.try_get(&format!("/v1/job/{}", scene.id));
        let plan =
            scene.api.post(&format!("/v1/job/{}/plan", scene.id), json!({"Job": parsed, "Diff": true}));
        let registered = scene.api.post("/v1/jobs", json!({"Job": parsed}));
        let evaluation = registered["EvalID"].as_str().unwrap();
        scene.api.get(&format!("/v1/evaluation/{evaluation}?index={}", registered["EvalCreateIndex"]));

        let frames = film(story, &scene);
        let versions = scene.api.get(&format!("/v1/job/{}/versions", scene.id));
        let last = frames.last().unwrap();
        let log = |name: &str| {
            let id = newest(&last.allocations)["ID"].as_str().unwrap();
            let log = scene.api.get(&format!("/v1/client/fs/logs/{id}?task=app&type={name}"));
            // One frame is JSON, and none or several are only text.
            if log.is_object() { log.to_string() } else { log.as_str().unwrap_or_default().to_owned() }
        };
        let (stdout, stderr) = (log("stdout"), log("stderr"));
        let failed = (story == Story::Crashing).then(|| {
            let id = newest(&last.deployments)["ID"].as_str().unwrap();
            (
                scene.api.post(&format!("/v1/deployment/fail/{id}"), json!({"DeploymentID": id})),
                Frame::read(&scene),
            )
        });
        Self {
            story,
            jobspec,
            parsed,
            plan,
            job_before,
            registered,
            versions,
            frames,
            failed,
            stdout,
            stderr,
        }
    }
}

fn film(story: Story, scene: &Scene) -> Vec<Frame> {
    let (started, mut frames) = (std::time::Instant::now(), Vec::<Frame>::new());
    while !frames.last().is_some_and(|last| last.ends(story)) {
        assert!(started.elapsed() < PATIENCE, "the story \"{}\" did not come to its end", story.name());
        let frame = Frame::read(scene);
        frames.pop_if(|last| last.allocations == frame.allocations && last.deployments == frame.deployments);
        frames.push(frame);
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    frames
}

impl Frame {
    /// Causes before their effects, so that no frame has a deployment ahead of its allocations.
    fn read(scene: &Scene) -> Self {
        let list = |things: &str| scene.api.list(&format!("/v1/job/{}/{things}", scene.id));
        let (evaluations, job) = (list("evaluations"), scene.job());
        let (deployments, allocations) = (list("deployments"), list("allocations"));
        let checks = newest(&allocations)["ID"]
            .as_str()
            .and_then(|id| scene.api.try_get(&format!("/v1/client/allocation/{id}/checks")).ok());
        Self { evaluations, job, deployments, allocations, checks: checks.unwrap_or_default() }
    }

    fn ends(&self, story: Story) -> bool {
        let count =
            |status: &str| self.allocations.iter().filter(|one| one["ClientStatus"] == status).count();
        let mut checks = self.checks.as_object().into_iter().flat_map(|checks| checks.values());
        let deployment = newest(&self.deployments);
        match story {
            Story::Healthy => {
                deployment["JobVersion"] == self.job["Version"] && deployment["Status"] == "successful"
            }
            Story::Crashing => count("failed") == 2,
            Story::Waiting => count("running") == 1 && checks.any(|check| check["StatusCode"] == 200),
            Story::FailingCheck => count("running") == 1 && checks.any(|check| check["StatusCode"] == 503),
        }
    }
}

fn newest(list: &[Value]) -> &Value {
    list.iter().max_by_key(|one| one["CreateIndex"].as_u64()).unwrap_or(&Value::Null)
}
