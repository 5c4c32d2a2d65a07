//! What a metric's readings come to. Missing data is never a pass.

use std::time::Duration;

use crate::words;

/// With no `total`, how many scrapes a value has to hold for, or to break its limit in.
const SCRAPES: usize = 3;
/// Twice Prometheus's default scrape interval.
const STALE_AFTER: f64 = 120.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// Set if the value is `query / total`.
    pub min_total: Option<f64>,
}

/// Times are in seconds on Prometheus's clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub query: Option<f64>,
    pub total: Option<f64>,
    /// When it was taken, and when the least fresh of its series was scraped. `None` if it has no series.
    pub scraped: Option<(f64, f64)>,
}

#[derive(Debug, PartialEq)]
pub enum Judgement {
    Within,
    Breach,
    /// Nothing matches the query's labels.
    NoSeries,
    NotYet(String),
}

/// The scrapes that have been counted.
#[derive(Default)]
pub struct Tally {
    last: f64,
    within: usize,
    breaches: usize,
}

impl Bounds {
    /// By the rule of three: with no bad event among 3/p, the share of them is under p at 95% confidence.
    pub fn default_min_total(self) -> Option<f64> {
        let shares = self.max.into_iter().chain(self.min.filter(|min| *min <= 1.0).map(|min| 1.0 - min));
        shares.reduce(f64::min).filter(|share| *share > 0.0).map(|share| (3.0 / share).round().max(1.0))
    }

    pub fn value(self, reading: Reading) -> Option<f64> {
        let value = match self.min_total {
            Some(_) => reading.query.unwrap_or(0.0) / reading.total.filter(|total| *total > 0.0)?,
            None => reading.query?,
        };
        Some(value).filter(|value| !value.is_nan())
    }

    fn holds(self, value: f64) -> bool {
        self.min.is_none_or(|min| value >= min) && self.max.is_none_or(|max| value <= max)
    }

    /// `at most 0.01`.
    pub fn words(self) -> String {
        let parts =
            [self.min.map(|min| format!("at least {min}")), self.max.map(|max| format!("at most {max}"))];
        Vec::from_iter(parts.into_iter().flatten()).join(" and ")
    }

    pub fn judge(self, reading: Reading, tally: &mut Tally) -> Judgement {
        let not_yet = |why: String| Judgement::NotYet(why);
        let has_result = if self.min_total.is_some() { reading.total } else { reading.query }.is_some();
        let Some((now, scraped)) = reading.scraped else {
            return if has_result {
                not_yet("stale: its series are no longer scraped".into())
            } else {
                Judgement::NoSeries
            };
        };
        if now - scraped > STALE_AFTER {
            let age = words::span(Duration::from_secs((now - scraped) as u64));
            return not_yet(format!("stale: its series were last scraped {age} ago"));
        }
        let Some(value) = self.value(reading) else {
            return not_yet(match (has_result, reading.total) {
                (false, _) => "scrape lag: its series are there, and the query is empty until two scrapes are in its window",
                (true, Some(total)) if total <= 0.0 => "no traffic: the total is 0",
                (true, _) => "no traffic: the value is NaN",
            }.into());
        };
        if let Some((needed, total)) = self.min_total.zip(reading.total) {
            let count = reading.query.unwrap_or(0.0);
            let is_sure = self.max.is_some_and(|max| count > max * needed && value > max)
                || self
                    .min
                    .is_some_and(|min| min <= 1.0 && total - count > (1.0 - min) * needed && value < min);
            return match (total >= needed, self.holds(value)) {
                (true, true) => Judgement::Within,
                (false, _) if !is_sure => not_yet(format!("too few events: {} of {needed}", total.floor())),
                _ => Judgement::Breach,
            };
        }
        if scraped > tally.last {
            tally.last = now;
            (tally.within, tally.breaches) =
                if self.holds(value) { (tally.within + 1, tally.breaches) } else { (0, tally.breaches + 1) };
        }
        match self.holds(value) {
            false if tally.breaches >= SCRAPES => Judgement::Breach,
            true if tally.within >= SCRAPES => Judgement::Within,
            _ => not_yet(format!("too few scrapes: it has held for {} of {SCRAPES}", tally.within)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ERRORS: Bounds = Bounds { min: None, max: Some(0.01), min_total: Some(300.0) };
    const SUCCESSES: Bounds = Bounds { min: Some(0.99), max: None, min_total: Some(300.0) };
    const LATENCY: Bounds = Bounds { min: None, max: Some(0.5), min_total: None };

    #[test]
    fn a_share_needs_enough_events_unless_its_breach_is_sure() {
        let fresh = Some((100.0, 95.0));
        for (bounds, query, total, scraped, expected) in [
            (ERRORS, None, Some(300.0), fresh, "Within"),
            (ERRORS, Some(3.0), Some(300.0), fresh, "Within"),
            (ERRORS, Some(4.0), Some(300.0), fresh, "Breach"),
            (ERRORS, Some(3.0), Some(10.0), fresh, "too few events: 10 of 300"),
            (ERRORS, Some(4.0), Some(10.0), fresh, "Breach"),
            (ERRORS, None, Some(0.0), fresh, "no traffic: the total is 0"),
            (ERRORS, Some(f64::NAN), Some(900.0), fresh, "the value is NaN"),
            (ERRORS, Some(0.0), Some(f64::NAN), fresh, "the value is NaN"),
            (ERRORS, Some(0.0), None, fresh, "scrape lag"),
            (ERRORS, None, None, None, "NoSeries"),
            (ERRORS, None, Some(900.0), None, "stale"),
            (ERRORS, None, Some(900.0), Some((300.0, 100.0)), "last scraped 3m20s ago"),
            (SUCCESSES, Some(298.0), Some(300.0), fresh, "Within"),
            (SUCCESSES, Some(8.0), Some(10.0), fresh, "too few"),
            (SUCCESSES, None, Some(10.0), fresh, "Breach"),
        ] {
            let judged =
                format!("{:?}", bounds.judge(Reading { query, total, scraped }, &mut Tally::default()));
            assert!(judged.contains(expected), "{query:?} of {total:?}: {judged}");
        }
        assert_eq!([ERRORS, SUCCESSES].map(Bounds::default_min_total), [Some(300.0); 2]);
        assert_eq!(Bounds { max: Some(0.0), ..ERRORS }.default_min_total(), None);
    }

    #[test]
    fn a_plain_value_is_counted_once_a_scrape() {
        // Each is a value, and whether a scrape has come since the last.
        for (readings, expected) in [
            (&[(0.1, true), (0.1, true), (0.1, true)][..], "Within"),
            (&[(0.1, true), (0.1, false), (0.1, false), (0.1, true)], "held for 2 of 3"),
            (&[(0.1, true), (0.1, true), (0.9, true), (0.1, true)], "held for 1 of 3"),
            (&[(0.9, true), (0.1, true), (0.9, true), (f64::INFINITY, true)], "Breach"),
        ] {
            let (mut tally, mut scraped, mut judged) = (Tally::default(), 0.0, String::new());
            for ((value, is_new), second) in readings.iter().zip(10..) {
                let now = f64::from(second);
                scraped = if *is_new { now - 0.5 } else { scraped };
                let reading = Reading { query: Some(*value), total: None, scraped: Some((now, scraped)) };
                judged = format!("{:?}", LATENCY.judge(reading, &mut tally));
            }
            assert!(judged.contains(expected), "{readings:?}: {judged}");
        }
    }
}
