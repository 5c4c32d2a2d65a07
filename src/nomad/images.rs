//! The images that a job's Docker and Podman tasks name, as those drivers read them.

use serde_json::Value;

/// Podman's. The Docker driver takes only `https://`.
const TRANSPORTS: [&str; 3] = ["docker://", "https://", "http://"];
/// The task meta key that keeps the tag of a pin which cannot carry it.
pub const TAG_KEY: &str = "nomad_gate_tag";
const ARCHIVES: [&str; 2] = ["oci-archive:", "docker-archive:"];

#[derive(Clone)]
pub struct TaskImage {
    pub group: String,
    pub task: String,
    /// As the job has it.
    pub image: String,
    pub driver: String,
    /// The task loads it from a file, and asks no registry.
    pub is_archive: bool,
    /// `Null` without an `auth` block.
    auth: Value,
    is_force_pulled: bool,
    noted_tag: Option<String>,
    /// Where the job's JSON has its task.
    pointer: String,
}

pub fn of(job: &Value) -> Vec<TaskImage> {
    let mut images = Vec::new();
    for (path, group) in items(job, "", "TaskGroups") {
        let name = text(&group["Name"]);
        for (path, task) in items(group, &path, "Tasks") {
            images.extend(of_task(name, text(&task["Name"]), text(&task["Driver"]), task, &path));
        }
        // Nomad makes a task of this block when the job is registered.
        for (path, service) in items(group, &path, "Services") {
            let task = &service["Connect"]["SidecarTask"];
            let driver = Some(text(&task["Driver"])).filter(|name| !name.is_empty()).unwrap_or("docker");
            let task_name = format!("connect-proxy-{}", text(&service["Name"]));
            images.extend(of_task(name, &task_name, driver, task, &format!("{path}/Connect/SidecarTask")));
        }
    }
    images
}

fn of_task(group: &str, name: &str, driver: &str, task: &Value, path: &str) -> Option<TaskImage> {
    if !matches!(driver, "docker" | "podman") {
        return None;
    }
    let config = &task["Config"];
    let image = config["image"].as_str()?;
    Some(TaskImage {
        group: group.to_owned(),
        task: name.to_owned(),
        image: image.to_owned(),
        driver: driver.to_owned(),
        is_archive: !text(&config["load"]).is_empty()
            || ARCHIVES.iter().any(|start| image.starts_with(start)),
        // HCL makes a list of a block.
        auth: config["auth"].get(0).unwrap_or(&config["auth"]).clone(),
        is_force_pulled: config["force_pull"] == true,
        noted_tag: task["Meta"][TAG_KEY].as_str().map(String::from),
        pointer: path.to_owned(),
    })
}

fn items<'a>(parent: &'a Value, path: &str, list: &str) -> Vec<(String, &'a Value)> {
    let all = parent[list].as_array().into_iter().flatten().enumerate();
    all.map(|(position, item)| (format!("{path}/{list}/{position}"), item)).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl TaskImage {
    /// `web/app`.
    pub fn owner(&self) -> String {
        format!("{}/{}", self.group, self.task)
    }

    /// Without the transport that may stand before it.
    pub fn name(&self) -> &str {
        let known = if self.driver == "docker" { &["https://"][..] } else { &TRANSPORTS };
        known.iter().find_map(|start| self.image.strip_prefix(start)).unwrap_or(&self.image)
    }

    pub fn is_named_by_client(&self) -> bool {
        self.image.contains("${")
    }

    pub fn digest(&self) -> Option<&str> {
        Some(self.image.split_once('@')?.1)
    }

    /// Podman looks for such a name in the registries that each node lists.
    pub fn is_podman_short_name(&self) -> bool {
        let has_host = |(first, _): (&str, &str)| first.contains(['.', ':']) || first == "localhost";
        self.driver == "podman"
            && self.name() == self.image
            && !self.image.split_once('/').is_some_and(has_host)
    }

    /// A field of the `auth` block, unless it is empty or only the client can fill it in.
    pub fn auth(&self, field: &str) -> Option<&str> {
        self.auth[field].as_str().filter(|value| !value.is_empty() && !value.contains("${"))
    }

    /// Whether it is `latest`, in words or for want of a tag, with no digest to hold it.
    pub fn is_mutable(&self) -> bool {
        self.digest().is_none() && !self.is_archive && self.tag() == Some("latest")
    }

    /// A tag with no digit in it, such as `main`, is one that is pushed to again and again.
    pub fn has_moving_tag(&self) -> bool {
        let is_moving = |tag: &str| !tag.contains(|c: char| c.is_ascii_digit() || c == '$');
        self.digest().is_none() && !self.is_archive && self.tag().is_some_and(is_moving)
    }

    /// Otherwise a node runs what it has under that tag.
    pub fn is_pulled_at_each_start(&self) -> bool {
        self.is_force_pulled || (self.driver == "docker" && self.is_mutable())
    }

    pub fn has_same_repository_as(&self, other: &Self) -> bool {
        self.split().0 == other.split().0
    }

    /// Whatever digest either has.
    pub fn has_same_tag_as(&self, other: &Self) -> bool {
        self.has_same_repository_as(other) && self.tag().is_some() && self.tag() == other.tag()
    }

    /// Names it just as `live` does, which has the same digest.
    pub fn name_as(&self, live: &Self, job: &mut Value) {
        self.set(job, &live.image);
        self.note_tag(job, live.noted_tag.as_deref());
    }

    /// So that a later run can tell which tag a pin was made from, when no registry answers.
    pub fn keep_tag(&self, job: &mut Value, is_in_pin: bool) {
        self.note_tag(job, self.tag().filter(|_| !is_in_pin || self.driver != "docker"));
    }

    fn note_tag(&self, job: &mut Value, tag: Option<&str>) {
        if let Some((task, tag)) = job.pointer_mut(&self.pointer).zip(tag)
            && (task["Meta"].is_object() || task["Meta"].is_null())
        {
            task["Meta"][TAG_KEY] = tag.into();
        }
    }

    fn set(&self, job: &mut Value, image: &str) {
        if let Some(field) = job.pointer_mut(&format!("{}/Config/image", self.pointer)) {
            *field = image.into();
        }
    }

    /// The Podman driver refuses a tag beside a digest.
    pub fn pin(&self, job: &mut Value, digest: &str, keeps_tag: bool) {
        let transport = self.image.strip_suffix(self.name()).unwrap_or_default();
        let (repository, tag) = self.split();
        let tag = if keeps_tag && self.driver == "docker" {
            format!(":{}", tag.unwrap_or("latest"))
        } else {
            String::new()
        };
        self.set(job, &format!("{transport}{repository}{tag}@{digest}"));
    }

    /// `None` if a `${...}` may hold one, or a digest stands alone.
    pub fn tag(&self) -> Option<&str> {
        match self.split() {
            (repository, None) if repository.ends_with('}') => None,
            (_, None) if self.digest().is_some() => self.noted_tag.as_deref(),
            (_, tag) => tag.or(Some("latest")),
        }
    }

    /// The repository and the tag. A colon before a slash sets off a port.
    fn split(&self) -> (&str, Option<&str>) {
        let name = self.name().split('@').next().unwrap_or_default();
        match name.rsplit_once(':') {
            Some((repository, tag)) if !tag.contains('/') => (repository, Some(tag)),
            _ => (name, None),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn job(driver: &str, image: &str) -> Value {
        json!({"TaskGroups": [{"Tasks": [{"Driver": driver, "Config": {"image": image}}]}]})
    }

    fn image(driver: &str, image: &str) -> TaskImage {
        of(&job(driver, image)).remove(0)
    }

    #[test]
    fn latest_and_no_tag_are_mutable() {
        for (name, is_mutable) in [
            ("redis", true),
            ("redis:latest", true),
            ("registry.test:5000/web", true),
            ("${meta.registry}/web", true),
            ("registry.test:5000/web:1", false),
            ("redis:latest@sha256:ab", false),
            ("redis@sha256:ab", false),
            ("${meta.image}", false),
            ("web:${NOMAD_META_tag}", false),
            ("oci-archive:web.tar", false),
        ] {
            assert_eq!(image("docker", name).is_mutable(), is_mutable, "{name}");
        }
    }

    #[test]
    fn a_pin_has_the_form_that_the_driver_takes() {
        for (driver, name, pinned) in [
            ("docker", "registry.test:5000/web", "registry.test:5000/web:latest@sha256:ab"),
            ("docker", "https://registry.test/web:1", "https://registry.test/web:1@sha256:ab"),
            ("podman", "docker://redis:7", "docker://redis@sha256:ab"),
        ] {
            let mut changed = job(driver, name);
            image(driver, name).pin(&mut changed, "sha256:ab", true);
            assert_eq!(changed, job(driver, pinned));
        }
    }

    #[test]
    fn only_podman_has_short_names() {
        assert!(image("podman", "shop/web:1").is_podman_short_name());
        for (driver, name) in
            [("docker", "shop/web"), ("podman", "docker://web"), ("podman", "registry.test/web")]
        {
            assert!(!image(driver, name).is_podman_short_name(), "{name}");
        }
    }
}
