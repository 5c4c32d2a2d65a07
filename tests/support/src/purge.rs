//! Purging jobs without harm to the cluster. On Nomad 1.11.2 and 1.11.3, a purge that overtakes the job's
//! evaluation can crash the leader: the late plan brings back a deployment that has no job.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::Api;

const EVALUATION_TAKES_AT_MOST: Duration = Duration::from_secs(30);

fn url(id: &str, rest: &str, namespace: &str) -> String {
    format!("/v1/job/{}{rest}?namespace={namespace}", id.replace('/', "%2F"))
}

/// It never panics, so that a test may call it while it unwinds.
pub fn when_evaluated(api: &Api, id: &str, namespace: &str) -> Result<(), String> {
    until_evaluated(api, id, namespace)?;
    api.send("DELETE", &(url(id, "", namespace) + "&purge=true"), &Value::Null).map(drop)
}

pub fn until_evaluated(api: &Api, id: &str, namespace: &str) -> Result<(), String> {
    let started = Instant::now();
    let is_due = |one: &Value| one["Status"] == "pending" && one["WaitUntil"].as_str().is_none_or(is_unset);
    while api.try_get(&url(id, "/evaluations", namespace))?.as_array().into_iter().flatten().any(is_due) {
        if started.elapsed() > EVALUATION_TAKES_AT_MOST {
            return Err(format!("{id} is still being evaluated"));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

fn is_unset(time: &str) -> bool {
    time.starts_with("0001-")
}

/// Every job whose ID starts with `prefix`. They are stopped first, so that no deployment can begin.
pub fn all(api: &Api, prefix: &str) -> Result<(), String> {
    let listed = api.try_get(&format!("/v1/jobs?prefix={prefix}&namespace=*"))?;
    let jobs = listed.as_array().into_iter().flatten();
    let jobs: Vec<_> = jobs.filter_map(|job| job["ID"].as_str().zip(job["Namespace"].as_str())).collect();
    for (id, namespace) in &jobs {
        api.send("DELETE", &(url(id, "", namespace) + "&no_shutdown_delay=true"), &Value::Null)?;
    }
    jobs.iter().try_for_each(|(id, namespace)| when_evaluated(api, id, namespace))
}
