//! The benchmark's command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
#[command(bin_name = "cargo bench --bench benchmark --")]
pub struct Options {
    /// What to measure [default: all but wrong-tag]
    #[arg(value_name = "SECTION")]
    sections: Vec<Section>,
    /// Measure this build of nomad-gate
    #[arg(long, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_nomad-gate"), value_parser = absolute)]
    pub binary: PathBuf,
    /// How many rolling updates each tool makes
    #[arg(long, value_name = "N", default_value = "5")]
    pub pairs: NonZeroUsize,
    /// How often each replay, and each run of twenty jobs, is made
    #[arg(long, value_name = "N", default_value = "3")]
    pub rounds: NonZeroUsize,
    /// The size of the real job that the replay is compared with
    #[arg(long, value_name = "N", default_value = "50", value_parser = clap::value_parser!(u16).range(1..=400))]
    pub real_allocations: u16,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Section {
    /// A small healthy job, beside `nomad job run`
    SideBySide,
    /// Unchanged jobs at 50 ms a round trip, beside `nomad job run`, and the CPU of a large project
    Distant,
    /// A crashing job with Nomad's default settings, beside `nomad job run`
    CrashLoop,
    /// The memory of an hour's probing
    Probe,
    /// Thousands of allocations and nodes, on a replay server
    Large,
    /// A mistyped tag on real Docker, beside `nomad job run`; `scripts/test-containers --benchmark` runs it
    WrongTag,
}

impl Options {
    pub fn sections(&self) -> Vec<Section> {
        let usual = Section::value_variants().iter().copied().filter(|one| *one != Section::WrongTag);
        if self.sections.is_empty() { usual.collect() } else { self.sections.clone() }
    }
}

fn absolute(path: &str) -> std::io::Result<PathBuf> {
    std::fs::canonicalize(path)
}
