//! A user's repository: `ci-examples/project`, with short timers, and an image for each commit.

use std::process::Command;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use serde_json::Value;
use test_support::{Image, Issuer, Output, Running, Scene, Stack, eventually, gate_binary, purge};

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
pub const REPOSITORY: &str = "acme/shop";

pub const GOOD: &str = "mkdir /www; echo ok >/www/health; exec httpd -f -p 8080 -h /www";
pub const CRASHING: &str = "echo 'FATAL: no such table' >&2; sleep 1; exit 3";

/// Lets the tests' old Consul do, and brings a crash to its verdict sooner.
const IN_GROUP: &str = r#"group "web" {
constraint {
  attribute = "${attr.consul.version}"
  operator  = "is_set"
}
restart {
  attempts = 0
}
reschedule {
  delay = "5s"
}"#;

pub struct Platform {
    pub stack: Stack,
    pub github: Issuer,
    pub gitlab: Issuer,
}

impl Platform {
    fn start() -> Self {
        let stack = Stack::start(true);
        let [github, gitlab] = ["github", "gitlab"].map(Issuer::start);
        for issuer in [&github, &gitlab] {
            let output = issuer.set_up(&stack.nomad, &[REPOSITORY, "--previews"]);
            assert!(output.status.success(), "{output:?}");
        }
        Self { stack, github, gitlab }
    }
}

pub struct Project {
    pub platform: &'static Platform,
    /// The checkout is its folder `shop`.
    pub scene: Scene<'static>,
    _turn: MutexGuard<'static, ()>,
}

impl Project {
    /// Waits for its turn, and starts from a cluster with no jobs.
    pub fn new() -> Self {
        static PLATFORM: OnceLock<Platform> = OnceLock::new();
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let platform = PLATFORM.get_or_init(Platform::start);
        let scene = Scene::on(&platform.stack.nomad);
        purge::all(scene.api, "").unwrap();
        eventually("the last test's tasks to end", || platform.stack.consul.statuses("web").is_empty());

        let project = Self { platform, scene, _turn: turn };
        project
            .scene
            .write("shop/secret.sh", format!("#!/bin/sh\necho $1 >>{}\n", project.scene.path("calls")));
        project.scene.write("shop/patch-node.sh", project.scene.read("shop/secret.sh"));
        project.shell(&format!(
            "cp -R '{ROOT}/ci-examples/project/.' . && chmod +x *.sh && git init -q -b main &&
             git config user.name test && git config user.email test@example.com &&
             git remote add origin https://git.example.com/{REPOSITORY}.git"
        ));
        for file in ["shop/jobs/web.nomad.hcl", "shop/preview.nomad.hcl"] {
            let text = project.scene.read(file).replace("group \"web\" {", IN_GROUP);
            project.scene.write(
                file,
                text.replace("\"20s\"", "\"1s\"")
                    .replace("\"10s\"", "\"2s\"")
                    .replace("\"5s\"\n ", "\"1s\"\n "),
            );
        }
        project
    }

    /// Copies a file of `ci-examples/` into the checkout. Only its soak is changed.
    pub fn paste(&self, example: &str, to: &str) {
        let text = std::fs::read_to_string(format!("{ROOT}/ci-examples/{example}")).unwrap();
        self.scene
            .write(&format!("shop/{to}"), text.replace("soak: 2m", "soak: 2s").replace("soak 2m", "soak 2s"));
    }

    /// A commit with no image. Returns its hash.
    pub fn commit(&self) -> String {
        self.shell("git add -A && git commit -q --allow-empty -m change && git rev-parse HEAD")
    }

    /// A commit whose image runs `script`, unless it is asked to migrate. Returns the image's digest.
    pub fn release(&self, script: &str) -> String {
        let name = format!("shop:{}", self.commit());
        let app = format!("#!/bin/sh\n# {name}\n[ \"$1\" != migrate ] || exit 0\n{script}\n");
        self.platform.stack.registry.push(&name, &Image::busybox().file("app", app).entrypoint(&["/app"]))
    }

    /// Deploys a good release with no pipeline, and returns its image's digest.
    pub fn establish(&self) -> String {
        let digest = self.release(GOOD);
        let image = format!("image={}@{digest}", self.platform.stack.registry.name("shop"));
        let deploy = self.scene.gate(&["deploy", "--config", "shop/nomad-gate.hcl", "--var", &image]);
        deploy.envs(self.platform.stack.consul.environment()).run().exits(0);
        digest
    }

    /// `Null` if there is none. `id` may have a query.
    pub fn job(&self, id: &str) -> Value {
        self.scene.api.get(&format!("/v1/job/{id}"))
    }

    /// The digest that the job's image is pinned to.
    pub fn image_of(&self, id: &str) -> String {
        let job = self.job(id);
        let image = job["TaskGroups"][0]["Tasks"][0]["Config"]["image"].as_str().unwrap();
        image.split_once('@').unwrap().1.to_owned()
    }

    /// A command in the checkout, with nomad-gate on its `PATH` and no setting of Nomad's.
    pub fn command(&self, program: &str) -> Command {
        let bin = gate_binary().parent().unwrap().display().to_string();
        let mut command = Command::new(program);
        command.env_clear().env("PATH", format!("{bin}:{}", std::env::var("PATH").unwrap()));
        command.env("HOME", self.scene.dir()).current_dir(self.scene.path("shop"));
        command
    }

    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        run(self.command("sh").args(["-c", script])).exits(0).stdout.trim().to_owned()
    }
}

pub fn run(command: &mut Command) -> Output {
    Running::start(command, Vec::new()).finish()
}

/// The emulators pass a job's stderr on as they like.
#[track_caller]
pub fn assert_logged(output: &Output, wanted: &str) {
    assert!(output.to_string().contains(wanted), "the log should have {wanted:?}: {output}");
}
