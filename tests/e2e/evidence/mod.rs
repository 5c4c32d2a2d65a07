//! No pass without evidence, and no failure without it either.

mod budget;
mod checks;
mod collection;
mod flags;
mod run_end;
mod same_release;
mod system;
mod writes;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::support::{Action, Job, Proxy, Request, Scene, eventually};

/// A proxy that answers the requests that `matches` by itself, once it is switched on.
struct Fault {
    proxy: Proxy,
    is_on: Arc<AtomicBool>,
}

impl Fault {
    fn new(
        scene: &Scene,
        action: Action,
        matches: impl Fn(&Request) -> bool + Send + Sync + 'static,
    ) -> Self {
        let is_on = Arc::new(AtomicBool::new(false));
        let switch = is_on.clone();
        let proxy = Proxy::start(&scene.api.address, move |request| {
            if switch.load(Ordering::SeqCst) && matches(request) { action.clone() } else { Action::Pass }
        });
        Self { proxy, is_on }
    }

    fn set(&self, is_on: bool) -> &Self {
        self.is_on.store(is_on, Ordering::SeqCst);
        self
    }

    fn address(&self) -> &str {
        &self.proxy.address
    }
}

/// Runs until the test writes the file `die`.
fn mortal(scene: &Scene) -> Job {
    scene.service().script(&format!("{}; echo out of connections >&2; exit 3", scene.until_file("die")))
}

fn collect_until(scene: &Scene, what: &str, mut condition: impl FnMut() -> bool) {
    eventually(what, || {
        scene.api.send("PUT", "/v1/system/gc", &json!({})).unwrap();
        condition()
    });
}
