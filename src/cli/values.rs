//! Parsers for flag values.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};

const LONGEST: Duration = Duration::from_secs(100 * 365 * 86400);

pub fn duration(text: &str) -> Result<Duration> {
    if text.trim().parse::<f64>().is_ok() {
        bail!("a duration needs a unit (ms, s, m or h), as in {}s", text.trim());
    }
    let duration = humantime::parse_duration(text)
        .map_err(|error| anyhow!("{error}; write a duration as 90s, 5m or 1h30m"))?;
    Ok(duration.min(LONGEST))
}

pub fn go_bool(text: &str) -> Result<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(false),
        _ => bail!("it must be true or false"),
    }
}

pub fn pair(text: &str) -> Result<(String, String)> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => bail!("it must be KEY=VALUE"),
    }
}

pub fn name(text: &str) -> Result<String> {
    ensure!(!text.trim().is_empty(), "it is empty");
    Ok(text.to_owned())
}
