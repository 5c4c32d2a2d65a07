//! A project's `metric` block: a Prometheus query that the new version has to keep within bounds.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::{Gate, addresses};
use crate::cluster::Cluster;
use crate::execute::monitor::Monitor;
use crate::nomad::model::{Allocation, Job};
use crate::plan::{Metric, MetricQuery};
use crate::prometheus::promql::{self, Values};
use crate::prometheus::{Prometheus, Series};
use crate::result::{Code, Fact, Failure, Finding, Outcome, Recorder, Status};
use crate::verdict::VersionView;
use crate::verdict::metric::{Judgement, Reading, Tally};
use crate::words;

const ASK_EVERY: Duration = Duration::from_secs(2);
/// A pass rests on an answer that is no older than this.
const STILL_CURRENT: Duration = Duration::from_secs(10);
/// Stands in for the scrape interval of a query that reads no series.
const USUAL_SCRAPE: f64 = 15.0;

pub struct MetricGate {
    metric: Metric,
    cluster: Cluster,
    recorder: Recorder,
    started: Instant,
    /// Its `timeout` counts from here.
    unproven_since: Instant,
    asked: Option<Instant>,
    asking: Option<JoinHandle<Result<Survey, Failure>>>,
    tally: Tally,
    status: Status,
    /// Why it has not passed, and the queries as they were sent.
    wanting: (String, Vec<String>),
}

/// What one round of queries has found.
struct Survey {
    new: Reading,
    old: Option<Reading>,
    /// Prometheus's own doubt about its answer.
    warning: Option<String>,
    /// Why nothing matches, if nothing does.
    absence: String,
    sent: Vec<String>,
}

struct Round {
    metric: Metric,
    cluster: Cluster,
    job: Job,
    window: Duration,
    new: Vec<Allocation>,
    old: Vec<Allocation>,
}

pub fn start(monitor: &Monitor, metric: &Metric) -> MetricGate {
    MetricGate {
        metric: metric.clone(),
        cluster: monitor.context.cluster.clone(),
        recorder: monitor.context.recorder.clone(),
        started: Instant::now(),
        unproven_since: Instant::now(),
        asked: None,
        asking: None,
        tally: Tally::default(),
        status: Status::Pending(format!("the metric {}", metric.name)),
        wanting: Default::default(),
    }
}

impl Gate for MetricGate {
    fn poll(&mut self, view: &VersionView, _: bool) -> Status {
        if self.status.has_failed() {
            return self.status.clone();
        }
        let is_overdue = self.asked.is_some_and(|asked| asked.elapsed() > STILL_CURRENT);
        match self.asking.take_if(|thread| thread.is_finished()).and_then(|thread| thread.join().ok()) {
            Some(Err(failure)) => {
                let finding =
                    failure.findings.into_iter().next().unwrap_or(Finding::error(Code::MetricMissing, ""));
                return self.fail(Outcome::Unknown, finding);
            }
            Some(Ok(survey)) => self.judge(survey),
            None if is_overdue => self.wait("Prometheus does not answer".into()),
            None => {}
        }
        if self.asking.is_none() && self.asked.is_none_or(|asked| asked.elapsed() >= ASK_EVERY) {
            let round = self.round(view);
            self.asked = Some(Instant::now());
            self.asking = std::thread::Builder::new().spawn(move || round.survey()).ok();
        }
        let Metric { name, timeout, .. } = &self.metric;
        if self.status.is_pending() && !timeout.is_zero() && self.unproven_since.elapsed() >= *timeout {
            let message = format!(
                "the metric {name} has no verdict after {}: {}",
                words::span(*timeout),
                self.wanting.0
            );
            let finding =
                Finding::error(Code::MetricMissing, message).hint("--metrics=false goes without it");
            return self.fail(Outcome::Unknown, finding);
        }
        self.status.clone()
    }
}

impl MetricGate {
    fn round(&self, view: &VersionView) -> Round {
        let older =
            || view.snapshot.allocations.iter().filter(|one| one.job_version < view.target.first.version);
        let last = older().map(|one| (one.is_live(), one.job_version)).max();
        Round {
            metric: self.metric.clone(),
            cluster: self.cluster.clone(),
            job: view.job.clone(),
            window: self.started.elapsed(),
            new: view.all_ours().filter(|one| one.is_live()).cloned().collect(),
            old: older().filter(|one| Some((one.is_live(), one.job_version)) == last).cloned().collect(),
        }
    }

    fn judge(&mut self, Survey { new, old, warning, absence, sent }: Survey) {
        let Metric { name, bounds, .. } = &self.metric;
        let shown = |reading: Reading| {
            let events =
                reading.total.map(|total| format!(" over {} events", total.floor())).unwrap_or_default();
            bounds
                .value(reading)
                .map_or("no value".into(), |value| format!("{}{events}", words::number(value)))
        };
        let beside = old.map(|old| format!("; the old version has {}", shown(old))).unwrap_or_default();
        let values = |verb| format!("the metric {name} is {}, {verb} {}{beside}", shown(new), bounds.words());
        self.wanting.1 = sent;
        let judgement = match warning {
            Some(warning) => Judgement::NotYet(format!("Prometheus warns that {warning}")),
            None => bounds.judge(new, &mut self.tally),
        };
        match judgement {
            Judgement::Within => {
                (self.status, self.unproven_since) = (Status::Passed(values("and may be")), Instant::now())
            }
            Judgement::Breach => {
                _ = self.fail(Outcome::Failed, Finding::error(Code::MetricFailed, values("and has to be")))
            }
            Judgement::NoSeries => self.wait(absence),
            Judgement::NotYet(why) => self.wait(why),
        }
    }

    fn wait(&mut self, why: String) {
        let what = format!("the metric {} ({why})", self.metric.name);
        // A count that only grows is not worth a line each time.
        if why.split(':').next() != self.wanting.0.split(':').next() {
            self.recorder.tell(Fact::Awaiting(what.clone()));
        }
        (self.status, self.wanting.0) = (Status::Pending(what), why);
    }

    fn fail(&mut self, outcome: Outcome, finding: Finding) -> Status {
        self.status = Status::Failed(outcome, finding.message.to_string());
        let sent = self.wanting.1.iter().flat_map(|query| query.lines()).map(Into::into).collect();
        self.recorder.note(match finding.at {
            Some(_) => finding,
            None => finding.at(Some(self.metric.query.at.clone())).quoting("query", sent),
        });
        self.status.clone()
    }
}

impl Round {
    fn survey(&self) -> Result<Survey, Failure> {
        let prometheus = &self.cluster.prometheus.clone()?;
        let (values, mut warnings) = (self.values(&self.new)?, Vec::new());
        let mut new = self.read(prometheus, &values, None, &mut warnings)?;
        new.scraped = self.scraped(prometheus, &values)?;
        // A version that has gone is read as of the release's start.
        let time = (!self.old.iter().any(Allocation::is_live)).then(|| self.job.submit_time.0 as f64 / 1e9);
        let of_old = Some(self.values(&self.old)?).filter(|_| !self.old.is_empty());
        let old = of_old
            .as_ref()
            .map(|values| self.read(prometheus, values, time, &mut Vec::new()).unwrap_or_default());
        let absence = match new.scraped {
            Some(_) => String::new(),
            None if old.is_some_and(|old| old.query.or(old.total).is_some()) => {
                "scrape lag: Prometheus has series of the old version, and none yet of the new".into()
            }
            None => self.absence(prometheus),
        };
        let sent = self.metric.queries().map(|query| values.fill(&query.text)).collect();
        Ok(Survey { new, old, warning: warnings.pop(), absence, sent })
    }

    fn values(&self, allocations: &[Allocation]) -> Result<Values, Failure> {
        let mut addresses = Vec::new();
        if !allocations.is_empty() && self.metric.queries().any(|query| query.text.contains("$addresses")) {
            let lists = addresses::of(&self.cluster, &self.job, &Vec::from_iter(allocations))?;
            addresses = Vec::from_iter(std::collections::BTreeSet::from_iter(lists.into_values().flatten()));
        }
        Ok(Values {
            allocs: allocations.iter().map(|one| one.id.clone()).collect(),
            addresses,
            window: self.window,
            job: self.job.id.clone(),
            namespace: self.job.namespace.clone(),
        })
    }

    /// Both queries are evaluated at one moment.
    fn read(
        &self,
        prometheus: &Prometheus,
        values: &Values,
        time: Option<f64>,
        warnings: &mut Vec<String>,
    ) -> Result<Reading, Failure> {
        let mut ask = |query: &MetricQuery, time| {
            let answer = query.ask(&self.metric.name, values, time, prometheus)?;
            warnings.extend(answer.warnings);
            Ok::<_, Failure>(answer.series.into_iter().next())
        };
        let total = self.metric.total.as_ref().map(|total| ask(total, time)).transpose()?.flatten();
        let query = ask(&self.metric.query, total.as_ref().map(|total| total.time).or(time))?;
        let value = |series: Option<Series>| series.map(|series| series.value);
        Ok(Reading { query: value(query), total: value(total), scraped: None })
    }

    /// Those of the version, if the query has such. A count of errors may well have no series, so `total` goes first.
    fn selectors(&self) -> Vec<&str> {
        let mut all = promql::selectors(&self.metric.total.as_ref().unwrap_or(&self.metric.query).text);
        let is_of_version = |selector: &&str| selector.contains("$allocs") || selector.contains("$addresses");
        if all.iter().any(is_of_version) {
            all.retain(is_of_version);
        }
        all
    }

    fn scraped(&self, prometheus: &Prometheus, values: &Values) -> Result<Option<(f64, f64)>, Failure> {
        let each =
            Vec::from_iter(self.selectors().iter().map(|selector| format!("min(timestamp({selector}))")));
        let query =
            if each.is_empty() { format!("time() - time() % {USUAL_SCRAPE}") } else { each.join(" or ") };
        Ok(prometheus.query(&values.fill(&query), None)?.series.first().map(|one| (one.time, one.value)))
    }

    fn absence(&self, prometheus: &Prometheus) -> String {
        let name = self
            .selectors()
            .first()
            .and_then(|selector| selector.split('{').next())
            .unwrap_or_default()
            .trim();
        match prometheus
            .query(&format!("topk(1, {name})"), None)
            .map(|answer| answer.series.into_iter().next())
        {
            Ok(Some(example)) => format!(
                "wrong labels, unless a scrape is late: no series of {name} matches; one has {}",
                example.labels
            ),
            Ok(None) => format!("wrong name, unless a scrape is late: Prometheus has no series of {name}"),
            Err(_) => "wrong labels, unless a scrape is late: no series matches".into(),
        }
    }
}
