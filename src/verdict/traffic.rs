//! What the answers to a probe come to. Times are in seconds since the probing began.

use std::collections::BTreeMap;

/// A proxy goes on sending requests to a stopped allocation until its next poll, however short `--probe-settle` is.
const LEAST_LAG: f32 = 10.0;
/// Errors have to go on for this long to be more than a blip.
const LONGEST_BLIP: f32 = 5.0;
/// Of steady errors, more than this share is a fault, whatever a changeover may lose.
const MOST_STEADY_LOSS: f64 = 0.01;
const FEWEST_ERRORS: usize = 3;
const FEWEST_LAST: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    /// A 2xx or a 3xx.
    Served,
    Status(u16),
    /// The connection was made, and no whole answer came.
    Silence,
    /// No connection was made.
    Unreachable,
}

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// When it was sent.
    pub at: f32,
    pub answer: Answer,
}

#[derive(Clone, Copy)]
pub struct Traffic<'a> {
    /// In the order in which they were sent, up to the first that has no answer yet.
    pub samples: &'a [Sample],
    /// Those from before the run. What they lost is not blamed on it.
    pub before: &'a [Sample],
    pub settle: f32,
    pub max_loss: f64,
}

/// A time in which nothing has started or stopped.
#[derive(Clone, Copy, Debug)]
pub struct Calm {
    pub since: f32,
    pub follows_stop: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    Settling,
    Served,
    /// Most of the last requests got this, and the run is not to blame.
    Down(Answer),
    /// Errors that go on, and that no start or stop explains.
    Failing {
        answer: Answer,
        lost: usize,
        sent: usize,
    },
}

impl Answer {
    pub fn is_lost(self) -> bool {
        self != Self::Served
    }

    /// Whether a proxy gives it for a backend that has gone, or has yet to come.
    pub fn is_of_proxy(self) -> bool {
        matches!(self, Self::Status(404 | 502..=504) | Self::Silence | Self::Unreachable)
    }
}

impl std::fmt::Display for Answer {
    /// To follow "got".
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Served => f.write_str("served"),
            Self::Status(status) => status.fmt(f),
            Self::Silence => f.write_str("no answer"),
            Self::Unreachable => f.write_str("no connection"),
        }
    }
}

pub fn lost(samples: &[Sample]) -> usize {
    samples.iter().filter(|one| one.answer.is_lost()).count()
}

fn losses(samples: &[Sample]) -> BTreeMap<Answer, usize> {
    let mut counts = BTreeMap::new();
    samples
        .iter()
        .filter(|one| one.answer.is_lost())
        .for_each(|one| *counts.entry(one.answer).or_default() += 1);
    counts
}

/// The commonest answer, if most requests were lost.
pub fn outage(samples: &[Sample]) -> Option<Answer> {
    let commonest = losses(samples).into_iter().max_by_key(|(_, count)| *count);
    commonest.map(|(answer, _)| answer).filter(|_| lost(samples) * 2 > samples.len())
}

impl<'a> Traffic<'a> {
    pub fn first_served(self) -> Option<f32> {
        self.samples.iter().find(|one| !one.answer.is_lost()).map(|one| one.at)
    }

    pub fn since(self, time: f32) -> &'a [Sample] {
        &self.samples[self.samples.partition_point(|one| one.at < time)..]
    }

    pub fn until(self) -> f32 {
        self.samples.last().map_or(0.0, |last| last.at)
    }

    fn lag(self) -> f32 {
        self.settle.max(LEAST_LAG)
    }

    /// How long a calm may be watched for errors to cease.
    pub fn patience(self) -> f32 {
        2.0 * self.lag()
    }

    /// The losses of each answer, less those that its share before the run accounts for, within two standard errors.
    pub fn blamed(self, samples: &[Sample]) -> BTreeMap<Answer, usize> {
        let (earlier, was_down) = (losses(self.before), outage(self.before).is_some());
        let (before, sent) = (self.before.len() as f64, samples.len() as f64);
        let mut counts = losses(samples);
        for (answer, count) in &mut counts {
            let Some(earlier) = earlier.get(answer) else { continue };
            let share = if was_down { 1.0 } else { *earlier as f64 / before };
            let margin = 2.0 * (share * (1.0 - share) * (1.0 / before + 1.0 / sent)).sqrt();
            *count = count.saturating_sub(((share + margin) * sent).ceil() as usize);
        }
        counts.retain(|_, count| *count > 0);
        counts
    }

    pub fn flow(self, calm: Calm) -> Flow {
        let watched = self.until() - calm.since;
        let last = self.since(self.until() - self.settle / 4.0).len().max(FEWEST_LAST);
        let last = &self.samples[self.samples.len().saturating_sub(last)..];
        let has_errors = self.first_served().is_some() && !self.blamed(last).is_empty();
        match (self.failure(calm), outage(last)) {
            (Some(failing), _) => failing,
            _ if watched < self.settle || last.is_empty() => Flow::Settling,
            (_, down) if has_errors && (watched < self.patience() || down.is_some()) => Flow::Settling,
            (_, down) => down.map_or(Flow::Served, Flow::Down),
        }
    }

    /// After a stop, a proxy's errors are the changeover's for a while. An application's own never are.
    fn failure(self, calm: Calm) -> Option<Flow> {
        let since = calm.since.max(self.first_served()?);
        let blip = LONGEST_BLIP.min(self.settle / 2.0);
        let of_proxy =
            if calm.follows_stop { (since + self.lag(), self.lag() * 0.75) } else { (since, blip) };
        [(false, (since, blip)), (true, of_proxy)].into_iter().find_map(
            |(is_of_proxy, (since, least_span))| {
                let window = self.since(since);
                let mut blamed = self.blamed(window);
                blamed.retain(|answer, _| answer.is_of_proxy() == is_of_proxy);
                let mut errors = window.iter().filter(|one| blamed.contains_key(&one.answer));
                let (first, last) = (errors.next()?.at, errors.next_back()?.at);
                let count: usize = blamed.values().sum();
                let (answer, _) = blamed.iter().max_by_key(|(_, count)| **count)?;
                let is_many = count >= FEWEST_ERRORS
                    && count as f64 > self.max_loss.min(MOST_STEADY_LOSS) * window.len() as f64;
                let goes_on = last - first >= least_span && self.until() - last < LONGEST_BLIP;
                (is_many && goes_on).then(|| Flow::Failing {
                    answer: *answer,
                    lost: losses(window)[answer],
                    sent: window.len(),
                })
            },
        )
    }

    /// Whether the changeover lost more than it may. Whatever mends an outage does not.
    pub fn has_lost_too_many(self, is_blamed: impl Fn(Answer) -> bool) -> bool {
        let blamed = self.blamed(self.samples).into_iter().filter(|(answer, _)| is_blamed(*answer));
        let count: usize = blamed.map(|(_, count)| count).sum();
        outage(self.before).is_none() && count as f64 > self.max_loss * self.samples.len() as f64
    }

    /// The longest time in which no request was served.
    pub fn longest_gap(self) -> f32 {
        let (mut longest, mut since) = (0.0_f32, None);
        for sample in self.samples {
            longest = longest.max(since.map_or(0.0, |since| sample.at - since));
            since = sample.answer.is_lost().then(|| since.unwrap_or(sample.at));
        }
        longest
    }
}
