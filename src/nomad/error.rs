//! What Nomad's error texts mean. It answers most lasting errors with status 500, so the text decides.

use crate::http::{Error, ErrorKind, Names, Service, describe_reply};
use crate::words;

pub const NAMES: Names = Names {
    service: "Nomad",
    own_header: "X-Nomad-Index",
    address: "NOMAD_ADDR",
    address_flag: "--address",
    example_address: "https://nomad.example.com:4646",
    tls_prefix: "NOMAD",
    example_server_name: "server.global.nomad",
};

pub(super) const SERVICE: Service = Service { names: &NAMES, classify };

/// What Nomad says with status 500 when servers are restarting or electing a leader.
const TRANSIENT: &[&str] = &[
    "no cluster leader",
    "not ready to serve consistent reads",
    "leadership lost",
    "leadership transfer",
    "not the leader",
    "raft is already shutdown",
    "timed out enqueuing",
    "no servers",
    "failed to get conn",
    "connection refused",
    "connection reset",
    "connection is shut down",
    "closed network connection",
    "broken pipe",
    "i/o timeout",
    "i/o deadline",
    "stream closed",
    "session shutdown",
    "internal server error",
];

/// What it says with status 500 to a read that will never work. Other reads are worth repeating.
const LASTING: &[&str] = &["no path to region", "no path to node", "unknown allocation", "lookup failed"];

const DENIALS: &[&str] = &["permission denied", "acl token expired", "acl token not found"];

pub(super) fn classify(status: u16, body: &str, is_read: bool) -> Error {
    let lower = body.to_ascii_lowercase();
    if status == 404 && is_not_found(&lower) {
        return Error::new(ErrorKind::NotFound, body);
    }
    if let Some(error) = Error::from_status(&NAMES, status, body) {
        return error;
    }
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    // A parse or validation error quotes the jobspec, which may hold any of the phrases above.
    if says(&["error occurred:", "errors occurred:", "error(s) occurred", "failed to parse"]) {
        return Error::new(ErrorKind::Rejected, body);
    }
    let error = |kind| Error::new(kind, describe_reply(status, body));
    match status {
        400 | 500 if says(DENIALS) => error(ErrorKind::Denied),
        500 if says(&["no cluster leader"]) => error(ErrorKind::Transient).undelivered(),
        500 if says(TRANSIENT) || lower.ends_with("eof") => error(ErrorKind::Transient),
        500 if is_read && !says(LASTING) => error(ErrorKind::Transient),
        _ => Error::new(ErrorKind::Rejected, body.trim_start_matches("rpc error: ")),
    }
}

fn is_not_found(lower: &str) -> bool {
    let body = lower.trim_start_matches("rpc error: ");
    let things =
        ["job", "node", "alloc", "deployment", "eval", "acl", "parameterized job", "task", "variable"];
    (body.ends_with("not found") && things.iter().any(|thing| body.starts_with(thing)))
        || [
            "no path to node",
            "unknown node",
            "unknown allocation",
            "no such file",
            "not started yet",
            "log entry for task",
        ]
        .iter()
        .any(|phrase| body.contains(phrase))
}

pub(super) fn foreign_reply(why: impl std::fmt::Display) -> Error {
    Error::foreign_reply(&NAMES, why)
}

/// A conditional register found the job changed.
pub fn is_index_conflict(error: &Error) -> bool {
    error.message.contains("Enforcing job modify index")
}

/// A plan takes the token for an ACL token's secret, even where a register accepts a workload identity,
/// or any text because ACLs are off.
pub fn cannot_plan_with_token(error: &Error) -> bool {
    error.message.contains("acl token lookup failed")
}

/// The servers have no connection to the node.
pub fn is_node_out_of_reach(error: &Error) -> bool {
    let said = error.message.to_ascii_lowercase();
    said.contains("no path to node") || said.contains("unknown node")
}

/// A conditional register or revert found the job changed.
pub fn is_version_conflict(error: &Error) -> bool {
    is_index_conflict(error) || error.message.contains("enforcing version")
}

/// A 403 or 404 that is not Nomad's own: something in between does not let this path through.
pub fn is_blocked_by_proxy(error: &Error) -> bool {
    let lower = error.message.to_ascii_lowercase();
    match error.status {
        Some(403) => !DENIALS.iter().any(|phrase| lower.contains(phrase)),
        Some(404) => error.kind == ErrorKind::Absent,
        _ => false,
    }
}

pub fn is_unknown_region(error: &Error) -> bool {
    error.kind == ErrorKind::Rejected && error.message.contains("No path to region")
}

/// The group, and the task in it, that a validation error is about.
pub fn invalid_part(error: &Error) -> (Option<String>, Option<String>) {
    let named = |before: &str| {
        let (name, _) = error.message.split_once(before)?.1.split_once(" validation failed")?;
        Some(name.to_owned())
    };
    (named("Task group "), named("* Task ").filter(|task| !task.starts_with("group ")))
}

/// Each of the warnings that Nomad sends as `2 warnings:` and a list.
pub fn split_warnings(text: &str) -> Vec<String> {
    let is_warning =
        |part: &&str| !part.is_empty() && !part.ends_with("warning:") && !part.ends_with("warnings:");
    text.split("\n* ").map(str::trim).filter(is_warning).map(words::one_line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::http::ErrorKind::*;

    #[test]
    fn replies_are_classified_by_their_text() {
        for (status, body, is_read, kind) in [
            (500, "No cluster leader", false, Transient),
            (500, "rpc error: EOF", false, Transient),
            (500, "<html><title>Oops</title></html>", false, Transient),
            (500, "something new", true, Transient),
            (500, "something new", false, Rejected),
            (500, "1 error occurred:\n\t* Task \"no servers\" is invalid", false, Rejected),
            (
                500,
                "Enforcing job modify index 3: job exists with conflicting job modify index: 9",
                false,
                Rejected,
            ),
            (500, "No path to region", true, Rejected),
            (500, "rpc error: ACL token expired", true, Denied),
            (500, "Permission denied", true, Denied),
            (403, "Permission denied", true, Denied),
            (429, "Your IP is issuing too many concurrent connections", true, Transient),
            (502, "", false, Transient),
            (404, "job not found", true, NotFound),
            (404, "rpc error: Unknown node 0a1b2c3d", true, NotFound),
            (404, "404 page not found", true, Absent),
            (404, "<html>job not found</html>", true, Absent),
            (400, "Client sent an HTTP request to an HTTPS server.", true, Unusable),
        ] {
            assert_eq!(classify(status, body, is_read).kind, kind, "{status} {body}");
        }
    }
}
