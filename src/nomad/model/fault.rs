//! The cause in what Docker, Vault and the template runner say. Their messages reach us as task
//! events, wrapped in up to 300 characters of context, with the cause last.

use super::allocation::TaskEvent;
use crate::words;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    NoSuchImage,
    /// Docker Hub and others answer alike for a repository that is missing and one that is private.
    NoSuchImageOrLogin,
    RegistryLogin,
    RegistryUnreachable,
    RegistryRateLimit,
    WrongArchitecture,
    MissingCommand,
    MissingCniPlugin,
    VaultRole,
    VaultSealed,
    VaultUnreachable,
    VaultLogin,
}

/// What a blocked template waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependency {
    VaultSecret,
    Consul,
    Other,
}

/// Each of these ends a layer of context. The cause follows the last one.
const WRAPPERS: &[&str] = &[
    "Error response from daemon: ",
    "rpc error: code = Unknown desc = ",
    "unable to start container process: ",
    "starting container process caused: ",
    "failed to derive vault token: ",
    "failed to configure network: ",
    ". Errors: ",
];

const UNREACHABLE: &[&str] = &[
    "connection refused",
    "connection reset",
    "no such host",
    "server misbehaving",
    "no route to host",
    "network is unreachable",
    "timeout",
    "deadline exceeded",
    "x509:",
    "http response to https client",
];

impl TaskEvent {
    pub fn fault(&self) -> Option<Fault> {
        let said = self.display_message.to_ascii_lowercase();
        let cause = self.cause().to_ascii_lowercase();
        if self.image().is_some() {
            return pull_fault(&cause);
        }
        if said.starts_with("vault") || (said.contains("vault.") && cause.contains("vault is sealed")) {
            return Some(vault_fault(&cause));
        }
        if cause.contains("failed to find plugin") {
            return Some(Fault::MissingCniPlugin);
        }
        if self.kind != "Driver Failure" {
            return None;
        }
        if cause.contains("exec format error") {
            return Some(Fault::WrongArchitecture);
        }
        // A missing mount or device is "no such file" too, so the text has to be about the command.
        let is_about_command =
            ["exec: ", "fork/exec ", "file ", "binary "].iter().any(|it| cause.starts_with(it));
        let is_missing = has_any(&cause, &["no such file", "not found", "could not be found"]);
        (is_about_command && is_missing).then_some(Fault::MissingCommand)
    }

    /// The message without the layers of context around it.
    pub fn cause(&self) -> String {
        let line = words::one_line(&self.display_message);
        let mut cause = line.as_str();
        if self.image().is_some() {
            cause = cause.split_once("`: ").map_or(cause, |(_, rest)| rest);
        }
        for wrapper in WRAPPERS {
            cause = cause.rsplit_once(wrapper).map_or(cause, |(_, rest)| rest);
        }
        // Docker's older client says `API error (404): `, and Go's HTTP client `Get "URL": `.
        for (opening, closing) in
            [("API error (", "): "), ("Get \"", "\": "), ("Head \"", "\": "), ("Put \"", "\": ")]
        {
            if let Some((_, rest)) = cause.split_once(opening).and_then(|(_, rest)| rest.split_once(closing))
            {
                cause = rest;
            }
        }
        if cause.starts_with("manifest for ") {
            cause = cause.rsplit(": ").next().unwrap_or(cause);
        }
        match cause.trim_end_matches(": unknown").trim() {
            "" => line.clone(),
            cause => cause.to_owned(),
        }
    }

    /// The image that could not be pulled.
    pub fn image(&self) -> Option<&str> {
        let (_, rest) = self.display_message.split_once("Failed to pull `")?;
        Some(rest.split_once('`')?.0)
    }

    pub fn dependency(&self) -> Dependency {
        let said = &self.display_message;
        if has_any(said, &["vault.read(", "vault.write(", "vault.list(", "vault.pki("]) {
            Dependency::VaultSecret
        } else if has_any(said, &["kv.block(", "kv.get(", "kv.list(", "health.service(", "catalog."]) {
            Dependency::Consul
        } else {
            Dependency::Other
        }
    }
}

fn has_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

fn pull_fault(cause: &str) -> Option<Fault> {
    let faults: [(Fault, &[&str]); 6] = [
        (Fault::WrongArchitecture, &["no matching manifest", "no match for platform"]),
        (Fault::NoSuchImageOrLogin, &["pull access denied", "repository does not exist"]),
        (Fault::RegistryRateLimit, &["toomanyrequests"]),
        (Fault::RegistryLogin, &["no basic auth credentials", "unauthorized", "denied", "forbidden"]),
        (Fault::NoSuchImage, &["manifest unknown", "name unknown", "not found"]),
        (Fault::RegistryUnreachable, UNREACHABLE),
    ];
    faults.into_iter().find(|(_, phrases)| has_any(cause, phrases)).map(|(fault, _)| fault)
}

fn vault_fault(cause: &str) -> Fault {
    if cause.contains("vault is sealed") {
        Fault::VaultSealed
    } else if cause.starts_with("role ") || cause.contains("missing role") {
        Fault::VaultRole
    } else if has_any(cause, UNREACHABLE) {
        Fault::VaultUnreachable
    } else {
        Fault::VaultLogin
    }
}

/// The fault that a line of a task's stderr shows. The container's runtime writes these, after
/// Docker has told Nomad that the task started.
pub fn fault_in_log(line: &str) -> Option<Fault> {
    if line.to_ascii_lowercase().ends_with("exec format error") {
        return Some(Fault::WrongArchitecture);
    }
    let is_from_runtime = line.starts_with("exec ") || line.contains("exec user process caused");
    (is_from_runtime && line.ends_with("no such file or directory")).then_some(Fault::MissingCommand)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The container tests meet the others for real. These take a public registry or a broken node.
    #[test]
    fn texts_that_no_local_stack_gives() {
        let pull = |why: &str| format!("Failed to pull `shop/timeout:1`: Error response from daemon: {why}");
        for (said, fault) in [
            (
                pull(
                    "pull access denied for shop/timeout, repository does not exist or may require 'docker login'",
                ),
                Some(Fault::NoSuchImageOrLogin),
            ),
            (pull("toomanyrequests: You have reached your pull rate limit."), Some(Fault::RegistryRateLimit)),
            (
                pull("Get \"https://r.test/v2/\": dial tcp: lookup r.test: no such host"),
                Some(Fault::RegistryUnreachable),
            ),
            (pull("write /var/lib/docker/tmp/x: no space left on device"), None),
            (
                "Error response from daemon: error gathering device information: no such file or directory"
                    .into(),
                None,
            ),
        ] {
            let event = TaskEvent {
                kind: "Driver Failure".into(),
                display_message: said.as_str().into(),
                ..TaskEvent::default()
            };
            assert_eq!(event.fault(), fault, "{said}");
            assert!(!event.cause().contains("daemon"), "{}", event.cause());
        }
    }
}
