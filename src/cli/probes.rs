//! The flags of probes, and a project's `probe` blocks, which fill the same values.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgMatches, Args, Command, FromArgMatches};
use serde_json::Value;
use ureq::http::{HeaderName, HeaderValue};
use url::Url;

use super::{settings, values};
use crate::jobspec::Problem;
use crate::jobspec::settings::{Block, Setting};
use crate::probe::Probe;
use crate::result::Failure;
use crate::secrets;

pub const KEYS: [&str; 5] = ["url", "headers", "rate", "settle", "max_loss"];
const MAX_RATE: u32 = 1000;
/// Masking a shorter value would garble the output, and hide no secret.
const SHORTEST_MASKED: usize = 5;

#[derive(Args, Clone)]
#[command(next_help_heading = "Probes")]
pub struct ProbeArgs {
    /// Send steady GETs to this URL through the whole run, and judge what they get; repeatable
    #[arg(long, value_name = "URL")]
    probe: Vec<String>,
    /// A header for those requests, as in "Host: shop.example.com"; repeatable
    #[arg(long, value_name = "HEADER")]
    probe_header: Vec<String>,
    /// Requests a second, to each URL
    #[arg(long, default_value = "10", value_parser = rate, value_name = "N")]
    probe_rate: u32,
    /// How long to go on after the last old allocation has ended, and on canaries
    #[arg(long, default_value = "20s", value_parser = values::duration, value_name = "DURATION")]
    probe_settle: Duration,
    /// The share of requests that the changeover may lose
    #[arg(long, default_value = "1%", value_parser = share, value_name = "PERCENT")]
    max_loss: f64,
}

#[derive(Args)]
#[command(next_help_heading = "Probes")]
pub struct JobProbeArgs {
    #[command(flatten)]
    pub probing: ProbeArgs,
    /// With =false, skip the project's probes
    #[arg(long)]
    probes: Option<bool>,
}

impl ProbeArgs {
    /// With the defaults, for a command that has none of these flags.
    pub fn or_defaults(matches: &ArgMatches, command: &Command) -> Result<Self, clap::Error> {
        if settings::takes(command, "probe") {
            return Self::from_arg_matches(matches);
        }
        Self::from_arg_matches(&Self::augment_args(Command::new("")).try_get_matches_from([""])?)
    }

    pub fn probes(&self) -> Result<Vec<Probe>, Failure> {
        let each = self.probe.iter().map(|url| self.probe_of(url).context("--probe"));
        each.collect::<Result<_>>().map_err(|error| Failure::usage(format!("{error:#}")))
    }

    fn probe_of(&self, url: &str) -> Result<Probe> {
        let headers = self.probe_header.iter().map(|text| header(text)).collect::<Result<_>>()?;
        let url = Url::parse(url.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.context("it must be a URL that starts with http:// or https://")?;
        Ok(Probe { url, headers, rate: self.probe_rate, settle: self.probe_settle, max_loss: self.max_loss })
    }

    /// The block is stronger than a setting, and weaker than a flag.
    pub fn of_block(&self, block: &Block, given: &ArgMatches) -> Result<Probe, Problem> {
        let (mut own, mut url) = (self.clone(), None);
        for setting @ Setting { key, value, at } in &block.settings {
            let text = settings::text(value);
            let flag = if key == "max_loss" { key.clone() } else { format!("probe_{key}") };
            let mut set = own.clone();
            match key.as_str() {
                "url" => self.probe_of(&text).map(|_| url = Some(text)),
                "headers" => headers(value).map(|headers| _ = set.probe_header.splice(..0, headers)),
                "rate" => rate(&text).map(|rate| set.probe_rate = rate),
                "settle" => values::duration(&text).map(|settle| set.probe_settle = settle),
                "max_loss" => share(&text).map(|share| set.max_loss = share),
                _ => return Err(settings::unknown_in(block, setting, &KEYS)),
            }
            .map_err(|error| Problem::on(at, format!("{key}: {error:#}")))?;
            if !settings::is_flag(given, &flag) {
                own = set;
            }
        }
        let url = url.ok_or_else(|| Problem::on(&block.at, "a probe needs a url"))?;
        own.probe_of(&url).map_err(|error| Problem::on(&block.at, format!("{error:#}")))
    }
}

fn headers(value: &Value) -> Result<Vec<String>> {
    let all: Vec<String> = match value {
        Value::Object(pairs) => {
            pairs.iter().map(|(name, value)| format!("{name}: {}", settings::text(value))).collect()
        }
        Value::Array(items) => items.iter().map(settings::text).collect(),
        _ => bail!("it must be a map, as in {{ Host = \"shop.example.com\" }}"),
    };
    all.iter().try_for_each(|text| header(text).map(drop))?;
    Ok(all)
}

/// No error shows its value. A host's name is no secret, and is often a job's too.
fn header(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once([':', '=']).context("a header must be \"NAME: VALUE\"")?;
    let (name, value) = (name.trim(), value.trim());
    if !name.eq_ignore_ascii_case("host") {
        let parts = [value].into_iter().chain(value.rsplit(' ').next());
        parts.filter(|part| part.len() >= SHORTEST_MASKED).for_each(secrets::register);
    }
    ensure!(
        HeaderName::try_from(name).is_ok() && HeaderValue::try_from(value).is_ok(),
        "a header has a character that HTTP does not allow"
    );
    Ok((name.to_owned(), value.to_owned()))
}

fn rate(text: &str) -> Result<u32> {
    text.trim()
        .parse()
        .ok()
        .filter(|rate| (1..=MAX_RATE).contains(rate))
        .with_context(|| format!("it must be a whole number from 1 to {MAX_RATE}"))
}

/// A bare 1 could mean one in a hundred, or all.
fn share(text: &str) -> Result<f64> {
    let share = match text.trim().strip_suffix('%') {
        Some(percent) => percent.trim().parse::<f64>().ok().map(|percent| percent / 100.0),
        None => text.trim().parse().ok().filter(|share| *share < 1.0),
    };
    share.filter(|share| (0.0..=1.0).contains(share)).context("it must be a percentage, as in 1% or 0.5%")
}
