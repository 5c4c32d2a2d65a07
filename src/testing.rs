//! What the unit tests of several modules share.

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run, so that a failure can be had again and no run is flaky.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
