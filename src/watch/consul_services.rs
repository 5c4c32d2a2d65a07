//! What Consul last said of a job's services, kept current.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use super::consul_feed::ServiceFeed;
use crate::consul::model::Instance;
use crate::consul::{Consul, Health, Scope, ServiceName};
use crate::http::{Error, ErrorKind, Result};
use crate::nomad::model::allocation_of_service;

const THREADS: usize = 8;
const FIRST_SEARCH_GAP: Duration = Duration::from_secs(1);
const LONGEST_SEARCH_GAP: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct ConsulServices {
    services: BTreeMap<ServiceName, Followed>,
    search: Option<Search>,
    /// After a search has met an outage, this waits for Consul, so that the watch loop need not.
    lookout: Option<ServiceFeed>,
}

#[derive(Default)]
struct Followed {
    /// `None` until it has been asked for.
    instances: Option<Result<Vec<Instance>>>,
    index: u64,
    is_filtered: bool,
    feed: Option<ServiceFeed>,
}

/// The last look for services whose names only the client knows, or that are not where the jobspec says.
struct Search {
    allocations: Vec<String>,
    at: Instant,
    gap: Duration,
    error: Option<Error>,
}

impl ConsulServices {
    pub fn include(&mut self, service: ServiceName) {
        self.services.entry(service).or_default();
    }

    /// Includes the services of these allocations, which are given by their groups' scopes. A search goes
    /// through every check that Consul has, so the same one is made less and less often, unless `is_urgent`.
    pub fn search(
        &mut self,
        consul: &Consul,
        wanted: &BTreeMap<Vec<Scope>, Vec<&str>>,
        is_urgent: bool,
    ) -> bool {
        let allocations: Vec<String> = wanted.values().flatten().map(|&id| id.to_owned()).collect();
        if allocations.is_empty() {
            return self.search.take().is_some();
        }
        let mut gap = FIRST_SEARCH_GAP;
        if let Some(last) = &self.search {
            let is_repeat = last.allocations == allocations;
            if !is_urgent && last.at.elapsed() < if is_repeat { last.gap } else { FIRST_SEARCH_GAP } {
                return false;
            }
            if is_repeat {
                gap = (last.gap * 2).min(LONGEST_SEARCH_GAP);
            }
        }
        let mut error = None;
        let mut found = BTreeSet::new();
        for (scopes, ids) in wanted {
            match consul.unless_down().and_then(|consul| consul.services_of(scopes, ids)) {
                Ok(services) => found.extend(services),
                Err(failure) => error = Some(failure),
            }
        }
        for service in found {
            self.include(service);
        }
        self.search = Some(Search { allocations, at: Instant::now(), gap, error });
        true
    }

    /// Asks for each service now.
    pub fn read(&mut self, consul: &Consul) {
        crate::parallel::map(&mut self.services, THREADS, |(service, followed)| {
            // What the feed has sent so far is about to be out of date.
            followed.feed.as_ref().and_then(ServiceFeed::take);
            followed.store(consul.unless_down().and_then(|consul| consul.health(service)));
        });
    }

    /// Starts the feeds, and takes what they have sent. Returns whether that is news.
    pub fn follow(&mut self, consul: &Consul) -> bool {
        let error = self.search.as_ref().and_then(|search| search.error.as_ref());
        if error.is_none_or(|error| error.kind != ErrorKind::Outage) {
            self.lookout = None;
        } else if self.lookout.is_none() {
            let servers = ServiceName { scope: Scope::default(), name: "consul".into() };
            self.lookout = Some(ServiceFeed::start(consul.clone(), servers, 0));
        }
        let mut is_news = false;
        for (service, followed) in &mut self.services {
            let index = followed.index;
            let feed = followed
                .feed
                .get_or_insert_with(|| ServiceFeed::start(consul.clone(), service.clone(), index));
            if let Some(reply) = feed.take() {
                is_news |= followed.store(reply);
            }
        }
        is_news
    }

    pub fn stop_following(&mut self) {
        self.lookout = None;
        for followed in self.services.values_mut() {
            followed.feed = None;
        }
    }

    /// By allocation ID. Two scopes can turn out to be one, so an instance may have been read twice.
    pub fn instances(&self) -> HashMap<&str, Vec<&Instance>> {
        let mut instances = HashMap::<&str, Vec<&Instance>>::new();
        for one in
            self.services.values().filter_map(|followed| followed.instances.as_ref()?.as_ref().ok()).flatten()
        {
            let own =
                instances.entry(allocation_of_service(&one.service.id).unwrap_or_default()).or_default();
            if own.iter().all(|other| other.service.id != one.service.id) {
                own.push(one);
            }
        }
        instances
    }

    pub fn is_filtered(&self) -> bool {
        self.services.values().any(|followed| followed.is_filtered)
    }

    /// Whether some service has yet to be asked for.
    pub fn is_incomplete(&self) -> bool {
        self.services.values().any(|followed| followed.instances.is_none())
    }

    /// Why some instances may be missing.
    pub fn error(&self) -> Option<&Error> {
        let of_service =
            self.services.values().find_map(|followed| followed.instances.as_ref()?.as_ref().err());
        of_service.or(self.search.as_ref().and_then(|search| search.error.as_ref()))
    }
}

impl Followed {
    /// Returns whether it differs from what was known.
    fn store(&mut self, reply: Result<Health>) -> bool {
        self.index = reply.as_ref().map_or(0, |health| health.index);
        self.is_filtered = reply.as_ref().is_ok_and(|health| health.is_filtered);
        let instances = reply.map(|health| health.instances);
        let is_same = match (&self.instances, &instances) {
            (Some(Ok(old)), Ok(new)) => old == new,
            (Some(Err(_)), Err(_)) => true,
            _ => false,
        };
        self.instances = Some(instances);
        !is_same
    }
}
