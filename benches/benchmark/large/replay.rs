//! What the replays of jobs and of nodes share.

use std::sync::{Arc, Mutex};

use serde_json::Value;
use test_support::{Action, Proxy, Request, Response};

/// Stands in for Nomad.
pub struct Replay {
    server: Proxy,
    unanswered: Arc<Mutex<Vec<String>>>,
}

impl Replay {
    /// `answer` gives `None` for a request that was not recorded.
    pub fn start(answer: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static) -> Self {
        let unanswered = Arc::<Mutex<Vec<String>>>::default();
        let server = Proxy::serving({
            let unanswered = unanswered.clone();
            move |request| {
                Action::Serve(answer(request).unwrap_or_else(|| {
                    unanswered.lock().unwrap().push(format!("{} {}", request.method, request.target));
                    Response::new(400, "the replay has no reply to this")
                }))
            }
        });
        Self { server, unanswered }
    }

    pub fn address(&self) -> &str {
        &self.server.address
    }

    /// Every request. One that had no recorded reply would make the run unlike a real one.
    #[track_caller]
    pub fn finish(self) -> Vec<Request> {
        let unanswered = self.unanswered.lock().unwrap().clone();
        assert!(unanswered.is_empty(), "the replay has no reply to {unanswered:?}");
        self.server.requests()
    }
}

/// What `Api::send` got.
pub fn recorded(reply: Result<Value, String>) -> Response {
    reply.map(Response::ok).unwrap_or_else(|error| {
        let (status, body) = error.split_once(' ').unwrap();
        Response::new(status.parse().expect(&error), body)
    })
}

/// The `number`th copy's own version of a UUID.
pub fn copy_of_id(id: &str, number: usize) -> String {
    let start = u32::from_str_radix(&id[..8], 16).unwrap() ^ (number as u32).wrapping_mul(0x9e37_79b1);
    format!("{start:08x}{}", &id[8..])
}
