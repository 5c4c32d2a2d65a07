//! The way to Consul, if there is one. Its settings are looked at only when a job has Consul checks,
//! so that variables which were set for another tool cannot disturb a run.

use std::sync::{Arc, OnceLock};

use super::client::Consul;
use super::settings::Settings;
use crate::http::{self, Notify, Result};

/// Cheap to clone. Clones share one client.
#[derive(Clone)]
pub struct Access(Arc<Shared>);

struct Shared {
    settings: Settings,
    notify: Notify,
    consul: OnceLock<Result<Consul>>,
}

impl Access {
    /// Fails only for a `--consul-address` that is no address.
    pub fn new(settings: &Settings, notify: Notify) -> Result<Self> {
        if settings.is_address_from_flag {
            let http = http::Settings { address: settings.url(), ..http::Settings::default() };
            Consul::new(&Settings { http, ..Settings::default() }, notify.clone())?;
        }
        Ok(Self(Arc::new(Shared { settings: settings.clone(), notify, consul: OnceLock::new() })))
    }

    /// The error says what to set. Sends nothing.
    pub fn consul(&self) -> Result<Consul> {
        let Shared { settings, notify, consul } = &*self.0;
        consul.get_or_init(|| Consul::new(settings, notify.clone())).clone()
    }
}
