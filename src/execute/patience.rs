//! The default time limit, which counts from the last progress so that a long healthy rollout is never cut off.

use std::time::{Duration, Instant};

pub struct Patience {
    limit: Option<Duration>,
    /// The most that has been reached. A crash loop goes up and down, and gets no further.
    best: usize,
    since: Instant,
}

impl Patience {
    pub fn new(limit: Option<Duration>, now: Instant) -> Self {
        Self { limit, best: 0, since: now }
    }

    pub fn has_run_out(&mut self, reached: usize, now: Instant) -> bool {
        if reached > self.best {
            (self.best, self.since) = (reached, now);
        }
        self.limit.is_some_and(|limit| now - self.since >= limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_getting_further_than_ever_restarts_the_clock() {
        // One count a minute, with three minutes of patience.
        for (counts, ends_at) in
            [(&[1, 1, 1, 2, 2, 2, 3, 3][..], None), (&[1, 1, 1, 1], Some(3)), (&[2, 0, 2, 1, 2], Some(3))]
        {
            let start = Instant::now();
            let mut patience = Patience::new(Some(Duration::from_secs(180)), start);
            let mut minutes = counts.iter().zip(0..);
            let ended = minutes.position(|(count, minute)| {
                patience.has_run_out(*count, start + Duration::from_secs(60) * minute)
            });
            assert_eq!(ended, ends_at, "{counts:?}");
        }
    }
}
