//! Instant queries, against Prometheus or anything that speaks its API.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::deadline::Deadline;
use crate::http::{self, Client, Error, ErrorKind, Names, Notify, Request, Result, Service, describe_reply};
use crate::json::Limits;

/// Proxies refuse long URLs, and some allow only GET, so only a longer query is sent as a form.
const LONGEST_URL: usize = 4000;

const NAMES: Names = Names {
    service: "Prometheus",
    own_header: "X-Prometheus",
    address: "PROMETHEUS_ADDR",
    address_flag: "--prometheus-address",
    example_address: "https://prometheus.example.com",
    tls_prefix: "PROMETHEUS",
    example_server_name: "prometheus.example.com",
};
const SERVICE: Service = Service { names: &NAMES, classify };

#[derive(Clone)]
pub struct Settings {
    pub http: http::Settings,
    pub token: Option<String>,
}

#[derive(Clone)]
pub struct Prometheus {
    client: Client,
    token: Option<String>,
}

#[derive(Debug, Default)]
pub struct Answer {
    pub series: Vec<Series>,
    /// A store that did not answer, say. Remarks on the query itself are left out.
    pub warnings: Vec<String>,
}

#[derive(Debug)]
pub struct Series {
    /// `{code="500", job="api"}`.
    pub labels: String,
    /// When the query was evaluated, in seconds on Prometheus's clock.
    pub time: f64,
    pub value: f64,
}

#[derive(Deserialize)]
struct Reply {
    data: Data,
    #[serde(default)]
    warnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Data {
    #[serde(rename = "resultType")]
    kind: String,
    result: Value,
}

#[derive(Deserialize)]
struct Sample {
    #[serde(default)]
    metric: BTreeMap<String, String>,
    value: (f64, String),
}

impl Prometheus {
    /// Checks the settings. Sends nothing yet.
    pub fn new(settings: &Settings, notify: Notify) -> Result<Self> {
        if settings.http.address.is_empty() {
            return Err(Error::new(ErrorKind::Settings, "a metric needs Prometheus's address")
                .hint("set prometheus_address or PROMETHEUS_ADDR; --metrics=false goes without"));
        }
        Ok(Self { client: Client::new(&SERVICE, &settings.http, notify)?, token: settings.token.clone() })
    }

    pub fn retrying_until(&self, deadline: Deadline) -> Self {
        Self { client: self.client.retrying_until(deadline), ..self.clone() }
    }

    /// With no `time`, as of now. A query that is at fault gives `ErrorKind::Rejected`.
    pub fn query(&self, query: &str, time: Option<f64>) -> Result<Answer> {
        let mut request = Request::get("/api/v1/query").with("query", query);
        if let Some(time) = time {
            request = request.with("time", time);
        }
        if request.target().len() > LONGEST_URL {
            request = request.into_form();
        }
        if let Some(token) = &self.token {
            request = request.with_header("Authorization", format!("Bearer {token}"));
        }
        let reply: Reply = self.client.retry(|read_timeout| {
            let response = self.client.send(&request, Some(read_timeout))?;
            Ok(http::read_json(&NAMES, response, Limits::FILE)?.value)
        })?;
        self.client.note_answer();
        answer(reply)
    }
}

fn answer(Reply { data, warnings }: Reply) -> Result<Answer> {
    let refuse = |what: &str| Error::new(ErrorKind::Rejected, format!("it gives {what}, and not a number"));
    let samples: Vec<Sample> = match data.kind.as_str() {
        "vector" => serde_json::from_value::<Option<_>>(data.result).map_err(|_| refuse("a histogram"))?,
        "scalar" => {
            serde_json::from_value(data.result).ok().map(|value| vec![Sample { metric: [].into(), value }])
        }
        "matrix" => return Err(refuse("a range").hint("put it in a function such as increase()")),
        other => return Err(refuse(&format!("a {other}"))),
    }
    .unwrap_or_default();
    let series = |Sample { metric, value: (time, value) }| {
        let labels = Vec::from_iter(metric.iter().map(|(name, value)| format!("{name}={value:?}")));
        Series {
            labels: format!("{{{}}}", labels.join(", ")),
            time,
            value: value.parse().unwrap_or(f64::NAN),
        }
    };
    Ok(Answer {
        series: samples.into_iter().map(series).collect(),
        warnings: warnings.into_iter().flatten().filter(|text| !text.starts_with("PromQL ")).collect(),
    })
}

fn classify(status: u16, body: &str, _is_read: bool) -> Error {
    let said =
        serde_json::from_str::<Value>(body).ok().and_then(|body| Some(body["error"].as_str()?.to_owned()));
    match (status, said) {
        (400 | 422, Some(said)) => Error::new(ErrorKind::Rejected, said),
        (401 | 403, _) => Error::new(
            ErrorKind::Denied,
            format!("Prometheus denies access: {}", describe_reply(status, body)),
        )
        .hint("set PROMETHEUS_TOKEN, or put a login in its address"),
        (_, said) => {
            let body = said.as_deref().unwrap_or(body);
            Error::from_status(&NAMES, status, body).unwrap_or_else(|| {
                let kind = if status == 500 { ErrorKind::Transient } else { ErrorKind::Unusable };
                Error::new(kind, describe_reply(status, body))
            })
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_each_type_of_result() {
        for (kind, result, expected) in [
            ("vector", json!([{"metric": {"a": "b"}, "value": [1.5, "0.25"]}]), r#"{a="b"} 0.25"#),
            ("vector", json!([{"metric": {}, "value": [1, "NaN"]}, {"value": [1, "+Inf"]}]), "{} NaN{} inf"),
            ("vector", json!([]), ""),
            ("vector", Value::Null, ""),
            ("vector", json!([{"histogram": [1, {"count": "2"}]}]), "it gives a histogram, and not a number"),
            ("scalar", json!([1, "3e2"]), "{} 300"),
            ("matrix", json!([]), "it gives a range, and not a number"),
            ("string", json!([1, "7"]), "it gives a string, and not a number"),
        ] {
            let text = match answer(Reply { data: Data { kind: kind.into(), result }, warnings: None }) {
                Ok(answer) => {
                    answer.series.iter().map(|one| format!("{} {}", one.labels, one.value)).collect()
                }
                Err(error) => error.to_string(),
            };
            assert_eq!(text, expected);
        }
    }

    #[test]
    fn only_a_fault_of_the_query_is_a_refusal() {
        let body = r#"{"status": "error", "errorType": "bad_data", "error": "1:5: parse error"}"#;
        for (status, body, kind) in [
            (400, body, ErrorKind::Rejected),
            (422, body, ErrorKind::Rejected),
            (503, body, ErrorKind::Transient),
            (500, body, ErrorKind::Transient),
            (400, "<html></html>", ErrorKind::Unusable),
            (401, "Unauthorized", ErrorKind::Denied),
            (404, "404 page not found", ErrorKind::Absent),
        ] {
            assert_eq!(classify(status, body, true).kind, kind, "{status}");
        }
    }
}
