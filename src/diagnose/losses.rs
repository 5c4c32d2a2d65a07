//! A probe's losses as bursts, each with the start or stop that caused it, and as a drawing.

use std::time::Duration;

use crate::nomad::model::Moment;
use crate::result::Burst;
use crate::text::Line;
use crate::verdict::traffic::{self, Answer, Sample, Traffic};
use crate::words;

/// Losses that are further apart than this are two bursts.
const LONGEST_PAUSE: f32 = 3.0;
/// A proxy has noticed a change by then.
const LONGEST_LAG: f32 = 35.0;
/// How far an event's time may be out.
const SLACK: f32 = 1.0;
const MAX_BURSTS: usize = 50;
const COLUMNS: usize = 60;
const MAX_ROWS: usize = 16;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// One allocation. Times are in seconds since the probing began, and what came before that is at minus infinity.
#[derive(Clone, Debug, Default)]
pub struct Life {
    /// Its job's position among those that are watched.
    pub job: usize,
    pub job_id: String,
    /// `web[1]`.
    pub name: String,
    pub node: String,
    pub version: u64,
    pub placed: f32,
    pub started: Option<f32>,
    /// That start, on its node's clock.
    pub last_start: Option<Moment>,
    pub healthy: Option<f32>,
    /// When it was told to stop, and so was taken out of its services.
    pub told: Option<f32>,
    pub ended: Option<f32>,
}

impl Life {
    pub fn is_stopping(&self) -> bool {
        self.told.is_some() && self.ended.is_none()
    }

    /// Of a stop that the scheduler ordered during the run. A crash is none.
    pub fn stopped(&self) -> Option<f32> {
        self.told.and(self.ended).filter(|ended| ended.is_finite())
    }

    fn serves_at(&self, time: f32) -> bool {
        self.started.is_some_and(|started| started <= time)
            && self.told.or(self.ended).is_none_or(|end| end > time)
    }
}

pub fn seconds(time: f32) -> String {
    words::span(
        Duration::try_from_secs_f32(if time < 1.0 { time.max(0.1) } else { time.round() })
            .unwrap_or_default(),
    )
}

/// In order. Of very many, the largest.
pub fn bursts(traffic: Traffic, lives: &[&Life]) -> Vec<Burst> {
    let mut runs: Vec<(Sample, f32, usize)> = Vec::new();
    for sample in traffic.samples.iter().filter(|one| one.answer.is_lost()) {
        let last = runs.iter_mut().rfind(|(first, ..)| first.answer == sample.answer);
        match last.filter(|(_, end, _)| sample.at - *end <= LONGEST_PAUSE) {
            Some((_, end, lost)) => (*end, *lost) = (sample.at, *lost + 1),
            None => runs.push((*sample, sample.at, 1)),
        }
    }
    runs.sort_by_key(|(.., lost)| std::cmp::Reverse(*lost));
    runs.truncate(MAX_BURSTS);
    runs.sort_by(|one, other| one.0.at.total_cmp(&other.0.at));
    let burst = |(first, end, lost): (Sample, f32, usize)| {
        let is_old = traffic.before.iter().any(|one| one.answer == first.answer && one.at >= first.at);
        let cause = if is_old { ", as they did before the run".into() } else { cause(first, traffic, lives) };
        let message = format!(
            "{} got {} for {}{cause}",
            words::count(lost, "request"),
            first.answer,
            seconds(end - first.at)
        );
        let status = if let Answer::Status(status) = first.answer { Some(status) } else { None };
        Burst {
            after_seconds: rounded(first.at),
            seconds: rounded(end - first.at),
            lost,
            status,
            message: message.into(),
        }
    };
    runs.into_iter().map(burst).collect()
}

pub fn rounded(time: f32) -> f64 {
    (f64::from(time) * 10.0).round() / 10.0
}

fn cause(Sample { at, answer }: Sample, traffic: Traffic, lives: &[&Life]) -> String {
    let latest = |event: &dyn Fn(&Life) -> Option<f32>| {
        let recent = lives.iter().filter_map(|life| {
            Some((*life, event(life).filter(|time| (at - LONGEST_LAG..at + SLACK).contains(time))?))
        });
        recent.max_by(|one, other| one.1.total_cmp(&other.1))
    };
    let yet_to = |time: Option<f32>| time.is_none_or(|time| time > at);
    let ended = latest(&|life| life.ended);
    let unstarted = latest(&|life| Some(life.placed).filter(|_| yet_to(life.started) && yet_to(life.ended)));
    let warming = latest(&|life| life.started.filter(|_| yet_to(life.healthy) && yet_to(life.ended)));
    let was_emptied = |life: &Life, told: f32| {
        let group = |life: &Life| (life.job, life.name.split('[').next().map(String::from));
        !lives.iter().any(|other| group(other) == group(life) && other.serves_at(told + SLACK / 10.0))
    };
    let emptied = latest(&|life| life.told.or(life.ended).filter(|told| was_emptied(life, *told)));
    let has_jobs = lives.iter().any(|life| life.job != lives[0].job);
    let name =
        |life: &Life| if has_jobs { format!("{}/{}", life.job_id, life.name) } else { life.name.clone() };
    let is_gone = matches!(answer, Answer::Status(502 | 504) | Answer::Silence | Answer::Unreachable);
    // A proxy that still had the stopped one would have come round to it within a few turns.
    let follows_at_once = |time: f32| {
        traffic.since(time + SLACK / 2.0).iter().take_while(|one| one.at < at).count() <= 2 * lives.len()
    };
    let ended = ended.filter(|(_, time)| is_gone && (unstarted.is_none() || follows_at_once(*time)));
    let found = match answer {
        Answer::Status(404 | 503) if emptied.is_some() && (answer == Answer::Status(404) || warming.is_none()) => emptied.map(|(life, _)| {
            format!(" after {} left its service with no allocation: use a count of 2 or more, or a canary", name(life))
        }),
        Answer::Status(404) => latest(&|life| life.started).map(|(life, _)| {
            format!(" after {} started on {}: its router tags may conflict with the other version's", name(life), life.node)
        }),
        Answer::Status(503) => warming.map(|(life, _)| {
            format!(" while {} was warming up on {}: give your proxy a health check of its own", name(life), life.node)
        }),
        _ if ended.is_some() => ended.map(|(life, _)| match life.told {
            Some(_) => format!(" after {} stopped on {}: add a shutdown_delay longer than your proxy takes to notice", name(life), life.node),
            None => format!(" after {} crashed on {}", name(life), life.node),
        }),
        _ if is_gone => unstarted.or(warming).map(|(life, _)| {
            format!(" before {} was listening on {}: put its service on the task, and give your proxy a health check", name(life), life.node)
        }),
        _ => None,
    };
    found.unwrap_or_else(|| ", and no start or stop explains it".into())
}

/// The share of requests lost, above each allocation that started or stopped.
pub fn timeline(traffic: Traffic, lives: &[&Life]) -> Vec<Line> {
    let step = traffic.until() / COLUMNS as f32;
    let mut changed: Vec<&&Life> = lives
        .iter()
        .filter(|life| life.placed.is_finite() || life.ended.is_some_and(f32::is_finite))
        .collect();
    if step <= 0.0 || (changed.is_empty() && traffic::lost(traffic.samples) == 0) {
        return Vec::new();
    }
    let event = |life: &Life| {
        if life.placed.is_finite() { life.placed } else { life.told.or(life.ended).unwrap_or_default() }
    };
    changed.sort_by(|one, other| event(one).total_cmp(&event(other)));
    let row = |cell: &dyn Fn(f32, f32) -> char| {
        String::from_iter((0..COLUMNS).map(|at| cell(at as f32 * step, (at + 1) as f32 * step)))
    };
    let bar = |from: f32, to: f32| {
        let rest = traffic.since(from);
        let column = &rest[..rest.partition_point(|one| one.at < to)];
        match traffic::lost(column) {
            0 => '·',
            lost => BARS[(lost * BARS.len()).div_ceil(column.len()) - 1],
        }
    };
    let mut rows = vec![("lost".to_owned(), row(&bar))];
    let has_jobs = lives.iter().any(|life| life.job != lives[0].job);
    for life in changed.iter().take(MAX_ROWS) {
        let cell = |from: f32, to: f32| match life.ended {
            Some(ended) if ended < from => ' ',
            Some(ended) if ended < to => 'x',
            _ if life.placed >= to => ' ',
            _ if life.serves_at(to) => '=',
            _ => '-',
        };
        let job = if has_jobs { format!("{}/", life.job_id) } else { String::new() };
        rows.push((format!("{job}{} v{} on {}", life.name, life.version, life.node), row(&cell)));
    }
    if changed.len() > MAX_ROWS {
        rows.push((format!("and {} more", changed.len() - MAX_ROWS), String::new()));
    }
    rows.push((String::new(), format!("0s{:>1$}", seconds(traffic.until()), COLUMNS - 2)));
    rows.push((String::new(), "= in service   - starting or stopping   x ended".into()));
    let width = rows.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0);
    rows.iter().map(|(label, cells)| format!("  {label:<width$}  {cells}").trim_end().into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verdict::tests::traffic::samples;

    const LONG_AGO: f32 = f32::NEG_INFINITY;

    fn old(index: usize, told: Option<f32>, ended: Option<f32>) -> Life {
        let (name, started) = (format!("web[{index}]"), Some(LONG_AGO));
        Life {
            name,
            node: "n1".into(),
            placed: LONG_AGO,
            started,
            healthy: started,
            told,
            ended,
            ..Life::default()
        }
    }

    fn new(placed: f32, started: f32, healthy: f32) -> Life {
        Life { version: 1, placed, started: Some(started), healthy: Some(healthy), ..old(0, None, None) }
    }

    #[test]
    fn a_burst_is_named_after_the_event_that_it_follows() {
        let (stays, stops) = (old(1, None, None), old(0, Some(9.9), Some(10.0)));
        for (status, lives, cause) in [
            (
                502,
                vec![stays.clone(), stops.clone(), new(9.9, 11.0, 14.0)],
                "after web[0] stopped on n1: add a shutdown_delay",
            ),
            (502, vec![stays.clone(), old(0, None, Some(10.0))], "after web[0] crashed"),
            (502, vec![stays.clone(), new(5.0, 21.0, 30.0)], "before web[0] was listening"),
            (
                502,
                vec![stays.clone(), old(0, Some(3.0), Some(8.0)), new(3.0, 18.0, 20.0)],
                "before web[0] was listening",
            ),
            (503, vec![stays.clone(), new(5.0, 6.0, 30.0)], "while web[0] was warming up"),
            (
                404,
                vec![old(0, Some(2.0), Some(22.0)), new(2.0, 23.0, 30.0)],
                "left its service with no allocation",
            ),
            (404, vec![stays.clone(), new(5.0, 6.0, 8.0)], "router tags may conflict"),
            (500, vec![stays.clone(), stops], "no start or stop explains it"),
            (502, vec![stays], "no start or stop explains it"),
        ] {
            let all = samples(&[(10, 200, 1), (8, status, 2), (10, 200, 1)]);
            let traffic = Traffic { samples: &all, before: &all[..30], settle: 20.0, max_loss: 0.01 };
            let [burst] = &bursts(traffic, &Vec::from_iter(&lives))[..] else { panic!("one burst") };
            let message = burst.message.as_str();
            assert!(
                message.starts_with(&format!("40 requests got {status} for 8s")) && message.contains(cause),
                "{message}"
            );
        }
    }

    #[test]
    fn the_losses_stand_above_the_stop() {
        let all = samples(&[(10, 200, 1), (8, 502, 2), (42, 200, 1)]);
        let traffic = Traffic { samples: &all, before: &[], settle: 20.0, max_loss: 0.01 };
        let lines = timeline(
            traffic,
            &[&old(0, Some(10.1), Some(10.2)), &old(1, None, None), &new(10.2, 13.2, 16.0)],
        );
        let starts = lines.iter().map(|line| String::from_iter(line.as_str().chars().take(37)));
        assert_eq!(
            Vec::from_iter(starts.take(3)),
            [
                "  lost             ··········▄▄▄▄▄▄▄▄",
                "  web[0] v0 on n1  ==========x",
                "  web[0] v1 on n1            ---====="
            ]
        );
    }
}
