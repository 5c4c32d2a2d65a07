//! HCL to a job, by the server's own parser, which takes quadratic time over a heredoc's lines.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::client::Nomad;
use super::error::foreign_reply;
use super::request::{Needs, Request};
use crate::http::{Error, ErrorKind, FIRST_READ_TIMEOUT, Result};
use crate::words;

/// Below this size, a long silence is far more likely a lost connection than a parser at work.
const LARGE_BYTES: usize = 256 << 10;
/// A fault after this long is taken for a proxy that has given up waiting.
const PROXY_PATIENCE: Duration = Duration::from_secs(29);

impl Nomad {
    /// A large jobspec gets one long wait. The server goes on parsing after a client has left, so
    /// sending it again would only double the work.
    pub fn parse(&self, hcl: &str, variables: &str) -> Result<Value> {
        // Canonicalizing would fill in the default namespace.
        let body = json!({"JobHCL": hcl, "Variables": variables, "Canonicalize": false});
        let request =
            Request::post("/v1/jobs/parse".into(), &body, Needs::Capability("submit-job")).untyped();
        // It may hold 64 MiB of files, and the request has its own copy.
        drop(body);
        let is_large = hcl.len() + variables.len() >= LARGE_BYTES;
        let shortest_wait = if is_large { self.retry_for() } else { Duration::ZERO };
        let first_sent = Instant::now();
        self.client.retry(|read_timeout| {
            let sent = Instant::now();
            let error = match self.attempt::<Value>(&request, shortest_wait.max(read_timeout * 3)) {
                Ok(reply) if reply.value["ID"].is_string() => return Ok(reply.value),
                Ok(_) => return Err(foreign_reply("it is not a job")),
                Err(error) => error,
            };
            let waited = sent.elapsed();
            let was_slow = error.is_silence() || error.is_retryable() && waited >= PROXY_PATIENCE;
            let is_last = is_large || first_sent.elapsed() >= self.retry_for();
            Err(if was_slow && is_last && self.answers() { too_slow(waited, &error) } else { error })
        })
    }

    fn answers(&self) -> bool {
        let request = Request::get("/v1/status/leader".into(), Needs::Nothing);
        match self.attempt::<serde::de::IgnoredAny>(&request, FIRST_READ_TIMEOUT) {
            Ok(_) => true,
            // A proxy may let only some paths through.
            Err(error) => matches!(error.status, Some(403 | 404)),
        }
    }
}

fn too_slow(waited: Duration, error: &Error) -> Error {
    let message =
        format!("Nomad answers, but has not parsed the jobspec in {}: {error}", words::span(waited));
    let limit = if error.is_silence() { "--retry-for and --timeout" } else { "your proxy's timeout" };
    Error::new(ErrorKind::TooSlow, message).hint(format!(
        "Nomad is slow on very large heredocs: move such text to a file and read it with file(), or raise {limit}"
    ))
}
