//! Saying which right a denied request lacked. Nomad's own answer is only "Permission denied".

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::model::Group;
use super::request::{Needs, Request};
use crate::http::{Error, ErrorKind};

/// What will do in place of `submit-job`, by how the path starts and ends.
const NARROWER: &[(&str, &str, &str)] = &[
    ("/v1/jobs/parse", "", "parse-job"),
    ("/v1/jobs", "", "from Nomad 1.11.2, register-job"),
    ("/v1/job/", "/plan", "from Nomad 1.11.2, plan-job"),
    ("/v1/job/", "/revert", "from Nomad 1.11.2, revert-job"),
    ("/v1/job/", "/evaluate", "from Nomad 1.11.2, evaluate-job"),
    ("/v1/job/", "/periodic/force", "dispatch-job; from Nomad 1.11.2, force-periodic-job too"),
    ("/v1/deployment/promote/", "", "from Nomad 1.11.2, promote-deployment"),
    ("/v1/deployment/fail/", "", "from Nomad 1.11.2, fail-deployment"),
];

pub fn explain(error: Error, request: &Request, namespace: &str, had_token: bool) -> Error {
    let (mut what, rules) = match request.needs {
        Needs::Capability(capability) => namespace_rights(capability, request, namespace),
        Needs::Node(policy) => (format!("node:{policy}"), format!("node {{ policy = \"{policy}\" }}")),
        Needs::Nothing => return error,
    };
    if request.http.path.ends_with("/revert") {
        what += ", and the rights to any volumes of the earlier version";
    }
    let said = error.message.to_ascii_lowercase();
    let hint = if said.starts_with("http 401") || said.starts_with("http 407") {
        "a proxy wants credentials: check NOMAD_HTTP_AUTH, or those in the proxy's address".to_owned()
    } else if !had_token {
        "no token was sent: set NOMAD_TOKEN, or log in with --auth-method".to_owned()
    } else if said.contains("token expired") || said.contains("token not found") {
        "the token has expired, or belongs to another cluster: check NOMAD_TOKEN".to_owned()
    } else {
        format!("check that the token is valid, and that its policy has {rules}")
    };
    Error::new(ErrorKind::Denied, format!("access denied: this needs {what}; the answer was {error}"))
        .hint(hint)
}

/// What the request needs, in words and as the rules of a policy.
fn namespace_rights(capability: &str, request: &Request, namespace: &str) -> (String, String) {
    let path = &request.http.path;
    let mut what = format!("{capability} in namespace \"{namespace}\"");
    let narrower = NARROWER.iter().find(|(start, end, _)| path.starts_with(start) && path.ends_with(end));
    let narrower = match request.http.method.as_str() {
        "DELETE" => Some("from Nomad 1.11.2, deregister-job to stop and purge-job to purge"),
        _ => narrower.map(|(_, _, other)| *other),
    };
    if capability == "submit-job"
        && let Some(other) = narrower
    {
        what += &format!(" (or {other})");
    }
    let extra = ExtraRights::of(request);
    let mut capabilities = vec![capability];
    capabilities.extend(&extra.capabilities);
    let mut rules = vec![format!("namespace \"{namespace}\" {{ capabilities = {capabilities:?} }}")];
    let mut names: Vec<String> = extra.capabilities.iter().map(|name| (*name).to_owned()).collect();
    if extra.capabilities.contains("csi-mount-volume") {
        names.push("plugin:read".into());
        rules.push("plugin { policy = \"read\" }".into());
    }
    for (source, right) in &extra.host_volumes {
        names.push(format!("{right} on host_volume \"{source}\""));
        rules.push(format!("host_volume \"{source}\" {{ capabilities = [\"{right}\"] }}"));
    }
    if !names.is_empty() {
        what += &format!(", and for this job {}", names.join(", "));
    }
    (what, rules.join(" "))
}

/// What Nomad asks for on top, because of what is in the job.
#[derive(Default)]
struct ExtraRights {
    capabilities: BTreeSet<&'static str>,
    host_volumes: BTreeSet<(String, &'static str)>,
}

impl ExtraRights {
    fn of(request: &Request) -> Self {
        let body: Value =
            serde_json::from_str(request.http.body.as_deref().map_or("", String::as_str)).unwrap_or_default();
        let mut rights = Self::default();
        if body["PolicyOverride"] == true {
            rights.capabilities.insert("sentinel-override");
        }
        // A plan does not look at these.
        if request.http.path == "/v1/jobs" {
            for group in Vec::<Group>::deserialize(&body["Job"]["TaskGroups"]).unwrap_or_default() {
                rights.add(&group);
            }
        }
        rights
    }

    fn add(&mut self, group: &Group) {
        if group.tasks.iter().any(|task| task.csi_plugin.is_some()) {
            self.capabilities.insert("csi-register-plugin");
        }
        for (name, volume) in &group.volumes {
            if volume.is_csi() {
                self.capabilities.insert("csi-mount-volume");
                continue;
            }
            let mut mounts = group.tasks.iter().flat_map(|task| &task.volume_mounts);
            let is_written =
                !volume.read_only || mounts.any(|mount| mount.volume == *name && !mount.read_only);
            let right = if is_written { "mount-readwrite" } else { "mount-readonly" };
            self.host_volumes.insert((volume.source.clone(), right));
        }
    }
}
