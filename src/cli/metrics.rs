//! A project's `metric` blocks.

use std::time::Duration;

use super::{settings, values};
use crate::jobspec::Problem;
use crate::jobspec::settings::{Block, Setting};
use crate::plan::{Metric, MetricQuery};
use crate::prometheus::promql::{self, VARIABLES};
use crate::verdict::metric::Bounds;

pub const KEYS: [&str; 6] = ["query", "total", "min", "max", "min_total", "timeout"];
const TIMEOUT: Duration = Duration::from_secs(10 * 60);

pub fn of_block(block: &Block) -> Result<Metric, Problem> {
    if let Some(unknown) = block.settings.iter().find(|setting| !KEYS.contains(&setting.key.as_str())) {
        return Err(settings::unknown_in(block, unknown, &KEYS));
    }
    let find = |key: &str| block.settings.iter().find(|setting| setting.key == key);
    let refuse = |why: &str| Problem::on(&block.at, format!("this metric {why}"));
    let [min, max, min_total] = ["min", "max", "min_total"].map(|key| find(key).map(number).transpose());
    let mut bounds = Bounds { min: min?, max: max?, min_total: min_total? };
    let total = find("total").map(query).transpose()?;
    if total.is_some() {
        bounds.min_total = bounds.min_total.or(bounds.default_min_total());
    }
    match (bounds, &total) {
        (Bounds { min: None, max: None, .. }, _) => return Err(refuse("needs a max or a min")),
        (Bounds { min: Some(min), max: Some(max), .. }, _) if min > max => {
            return Err(refuse("has a min above its max"));
        }
        (Bounds { min_total: None, .. }, Some(_)) => {
            return Err(refuse("needs a min_total, since none follows from its limit"));
        }
        (Bounds { min_total: Some(_), .. }, None) => return Err(refuse("has a min_total, and no total")),
        _ => {}
    }
    let timeout = find("timeout").map(|Setting { value, at, .. }| {
        values::duration(&settings::text(value)).map_err(|error| Problem::on(at, format!("timeout: {error}")))
    });
    Ok(Metric {
        name: block.labels.concat(),
        query: query(find("query").ok_or_else(|| refuse("needs a query"))?)?,
        total,
        bounds,
        timeout: timeout.transpose()?.unwrap_or(TIMEOUT),
    })
}

fn number(Setting { key, value, at }: &Setting) -> Result<f64, Problem> {
    let number = settings::text(value).parse::<f64>().ok().filter(|number| number.is_finite());
    number.ok_or_else(|| Problem::on(at, format!("{key} must be a number")))
}

fn query(Setting { key, value, at }: &Setting) -> Result<MetricQuery, Problem> {
    let text = value.as_str().map(str::trim).filter(|text| !text.is_empty());
    let text = text.ok_or_else(|| Problem::on(at, format!("{key} must be PromQL, in quotes")))?;
    match promql::variables(text).find(|name| !VARIABLES.contains(name)) {
        Some(name) => {
            Err(Problem::on(at, format!("there is no variable ${name}")).suggest_nearest(name, VARIABLES))
        }
        None => Ok(MetricQuery { text: text.into(), at: at.clone() }),
    }
}
