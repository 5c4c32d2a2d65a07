//! The proxy that every run goes through.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::history::{Fault, OUTAGE};
use crate::support::{Action, Proxy};

const FORBIDDEN: &str = "<html><title>403 Forbidden</title></html>";
const BAD_GATEWAY: &str = "<html><title>502 Bad Gateway</title></html>";

pub struct FaultyProxy {
    pub proxy: Proxy,
    down_until: Arc<Mutex<Instant>>,
}

impl FaultyProxy {
    pub fn start(upstream: &str, fault: Option<Fault>) -> Self {
        let down_until = Arc::new(Mutex::new(Instant::now()));
        let written = Mutex::new(HashSet::new());
        let proxy = Proxy::start(upstream, {
            let down_until = down_until.clone();
            move |request| {
                if Instant::now() < *down_until.lock().unwrap() {
                    return Action::Reply(502, BAD_GATEWAY.into());
                }
                let reads_checks = request.path().ends_with("/checks");
                let is_first_write =
                    request.is_write() && written.lock().unwrap().insert(request.path().to_owned());
                match fault {
                    Some(Fault::LostReplies) if is_first_write => {
                        Action::LoseReply((request.position % 2 == 0).then_some(504))
                    }
                    Some(Fault::UnreadableChecks) if reads_checks => Action::Reply(502, BAD_GATEWAY.into()),
                    Some(Fault::ForbiddenChecks) if reads_checks => Action::Reply(403, FORBIDDEN.into()),
                    _ => Action::Pass,
                }
            }
        });
        Self { proxy, down_until }
    }

    pub fn begin_outage(&self) {
        *self.down_until.lock().unwrap() = Instant::now() + OUTAGE;
        self.proxy.cut_connections();
    }
}
