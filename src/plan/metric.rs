//! A metric as a project gives it, and trying its queries before the first write.

use std::time::Duration;

use crate::cluster::Cluster;
use crate::http::ErrorKind;
use crate::jobspec::Location;
use crate::prometheus::promql::Values;
use crate::prometheus::{Answer, Prometheus};
use crate::result::{Code, Failure, Finding, Outcome};
use crate::verdict::metric::Bounds;
use crate::words;

#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    pub name: String,
    pub query: MetricQuery,
    pub total: Option<MetricQuery>,
    pub bounds: Bounds,
    /// How long it may go without a verdict. Zero is no limit.
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MetricQuery {
    pub text: String,
    pub at: Location,
}

impl Metric {
    pub fn queries(&self) -> impl Iterator<Item = &MetricQuery> {
        [&self.query].into_iter().chain(&self.total)
    }

    /// For no allocation, since the new version has none yet.
    pub(super) fn try_queries(&self, job: &str, cluster: &Cluster) -> Result<(), Failure> {
        let (window, namespace) = (Duration::from_secs(60), cluster.nomad.namespace().into());
        let values = Values { window, job: job.into(), namespace, ..Values::default() };
        let prometheus = cluster.prometheus.clone()?;
        self.queries().try_for_each(|query| query.ask(&self.name, &values, None, &prometheus).map(drop))
    }
}

impl MetricQuery {
    /// The answer has one series at most.
    pub fn ask(
        &self,
        metric: &str,
        values: &Values,
        time: Option<f64>,
        prometheus: &Prometheus,
    ) -> Result<Answer, Failure> {
        let query = values.fill(&self.text);
        let (why, hint) = match prometheus.query(&query, time) {
            Ok(answer) if answer.series.len() <= 1 => return Ok(answer),
            Ok(Answer { series, .. }) => {
                let labels = words::some_of(series.iter().map(|one| &one.labels), 3);
                (
                    format!("it gives {} series where one is needed: {labels}", series.len()),
                    Some("put it in sum() or max()".into()),
                )
            }
            Err(error) if error.kind == ErrorKind::Rejected => (error.to_string(), error.hint),
            Err(error) => return Err(error.into()),
        };
        let finding = Finding::error(
            Code::InvalidUsage,
            format!("a query of the metric {metric} cannot be used: {why}"),
        )
        .at(Some(self.at.clone()))
        .quoting("query", query.lines().map(Into::into).collect());
        Err(Failure {
            outcome: Outcome::Invalid,
            findings: vec![Finding { hint: hint.map(Into::into), ..finding }],
        })
    }
}
