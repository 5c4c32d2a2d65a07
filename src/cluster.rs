//! The servers that a run talks to.

use std::sync::Arc;

use crate::consul;
use crate::deadline::Deadline;
use crate::http::{self, Notice, Notify};
use crate::nomad::{self, Nomad, Permit};
use crate::prometheus::{self, Prometheus};
use crate::record::{Entry, Records};
use crate::registry::Registries;
use crate::result::{Ending, Event, Events, Failure, JobKey, Origin, Outcome, Recorder};

pub struct Settings {
    pub nomad: nomad::Settings,
    pub consul: consul::Settings,
    pub prometheus: prometheus::Settings,
}

#[derive(Clone)]
pub struct Cluster {
    pub nomad: Nomad,
    pub consul: consul::Access,
    /// Why there is none matters only to a run that has a metric.
    pub prometheus: http::Result<Prometheus>,
    pub registries: Registries,
    pub records: Records,
}

impl Cluster {
    /// Checks the settings. Sends nothing yet.
    pub fn new(
        Settings { nomad, consul, prometheus }: &Settings,
        origin: Origin,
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
        Ok((
            Self {
                nomad,
                consul,
                prometheus: Prometheus::new(prometheus, notify.clone()),
                registries: Registries::new(notify),
                records: Records::new(origin),
            },
            permit,
        ))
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

    /// With the namespace that the job is really in, so that another run can find it.
    pub fn whole_key(&self, job: &JobKey) -> JobKey {
        JobKey { namespace: Some(self.for_job(job).nomad.namespace().to_owned()), ..job.clone() }
    }

    /// Gives "someone else" a name, where the job's record has one.
    pub fn with_author(
        &self,
        id: &str,
        ending: Result<Ending, Failure>,
        recorder: &Recorder,
    ) -> Result<Ending, Failure> {
        let author = || {
            let record = self.records.read(id, &self.nomad, recorder)?;
            let versions = self.nomad.for_evidence().versions(id).ok()?;
            let is_under_way = |entry: &&Entry| {
                entry.version.is_none()
                    && entry.replaced.map(|old| old + 1) == versions.first().map(|one| one.job.version)
            };
            let entry = record.current(&versions).or(record.releases.iter().find(is_under_way))?;
            entry.origin.words().filter(|_| entry.origin.release != self.records.origin().release)
        };
        let named =
            |text: &str| author().map_or_else(|| text.to_owned(), |author| format!("{text} ({author})"));
        match ending {
            Ok(Ending { outcome: Outcome::Superseded, reason }) => {
                Ok(Ending::new(Outcome::Superseded, named(&reason)))
            }
            Err(mut failure) if failure.outcome == Outcome::Superseded => {
                failure
                    .findings
                    .iter_mut()
                    .take(1)
                    .for_each(|cause| cause.message = named(cause.message.as_str()).into());
                Err(failure)
            }
            other => other,
        }
    }

    pub fn retrying_until(&self, deadline: Deadline) -> Self {
        let prometheus = self.prometheus.clone().map(|prometheus| prometheus.retrying_until(deadline));
        Self { nomad: self.nomad.retrying_until(deadline), prometheus, ..self.clone() }
    }
}
