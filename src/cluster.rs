//! The servers that a run talks to.

use std::sync::Arc;

use crate::consul;
use crate::deadline::Deadline;
use crate::http::{Notice, Notify};
use crate::nomad::{self, Nomad, Permit};
use crate::registry::Registries;
use crate::result::{Event, Events, Failure, JobKey};

#[derive(Clone)]
pub struct Cluster {
    pub nomad: Nomad,
    pub consul: consul::Access,
    pub registries: Registries,
}

impl Cluster {
    /// Checks the settings. Sends nothing yet.
    pub fn new(
        nomad: &nomad::Settings,
        consul: &consul::Settings,
        events: &Events,
    ) -> Result<(Self, Permit), Failure> {
        let listener = events.clone();
        let notify: Notify = Arc::new(move |notice| match notice {
            Notice::Warning(text) => listener.warn(text),
            Notice::Trace(text) => listener.send(Event::Trace(text.into())),
        });
        let (nomad, permit) = Nomad::new(nomad, notify.clone())?;
        let consul = consul::Access::new(consul, notify.clone())?;
        if let Some(address) = nomad.web_address() {
            events.send(Event::Connected(address.into()));
        }
        Ok((Self { nomad, consul, registries: Registries::new(notify) }, permit))
    }

    /// In the job's own namespace and region.
    pub fn for_job(&self, job: &JobKey) -> Self {
        let mut nomad = self.nomad.clone();
        if let Some(namespace) = &job.namespace {
            nomad = nomad.in_namespace(namespace);
        }
        if let Some(region) = &job.region {
            nomad = nomad.in_region(region);
        }
        Self { nomad, ..self.clone() }
    }

    pub fn retrying_until(&self, deadline: Deadline) -> Self {
        Self { nomad: self.nomad.retrying_until(deadline), ..self.clone() }
    }
}
