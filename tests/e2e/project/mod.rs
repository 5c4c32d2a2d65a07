//! A release from `nomad-gate.hcl`, with no glue.

mod file;
mod lease;
mod month;
mod owners;
mod unfinished;

use serde_json::Value;

use crate::support::{Gate, Job, Scene};

/// A repository whose jobs, namespaces and project are all named after its scene. In any text, `@` is that name.
struct Repository<'a> {
    scene: Scene<'a>,
}

impl Repository<'_> {
    fn new(file: &str) -> Self {
        let repository = Self { scene: Scene::shared() };
        repository.write("nomad-gate.hcl", file);
        repository
    }

    fn named(&self, text: &str) -> String {
        text.replace('@', &self.scene.id)
    }

    fn write(&self, path: &str, text: &str) {
        self.scene.write(path, self.named(text));
    }

    /// Writes `jobs/NAME.hcl`, for the job `@-NAME`.
    fn put(&self, name: &str, kind: &'static str, edit: impl Fn(Job) -> Job) {
        self.write(&format!("jobs/{name}.hcl"), &edit(Job::new(&format!("@-{name}"), kind)).hcl());
    }

    fn gate(&self, line: &str) -> Gate {
        self.scene.gate(&Vec::from_iter(self.named(line).split(' ')))
    }

    /// `Null` if there is none.
    fn job(&self, name: &str, namespace: &str) -> Value {
        self.scene.api.get(&self.named(&format!("/v1/job/@-{name}?namespace={namespace}")))
    }

    /// The `RELEASE` of each, or else `stopped` or `none`.
    fn releases(&self, names: &str, namespace: &str) -> String {
        let release = |name| match self.job(name, namespace) {
            Value::Null => "none".to_owned(),
            job if job["Stop"] == true => "stopped".into(),
            job => job["TaskGroups"][0]["Tasks"][0]["Env"]["RELEASE"].as_str().unwrap_or_default().into(),
        };
        Vec::from_iter(names.split(' ').map(release)).join(" ")
    }
}

const PLAIN: &str = "project = \"@\"\njobspecs = [\"jobs/*.hcl\"]\n";
