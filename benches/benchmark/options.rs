//! The benchmark's command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
#[command(bin_name = "cargo bench --bench benchmark --")]
pub struct Options {
    /// What to measure [default: everything]
    #[arg(value_name = "SECTION")]
    sections: Vec<Section>,
    /// Measure this build of nomad-gate
    #[arg(long, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_nomad-gate"), value_parser = absolute)]
    pub binary: PathBuf,
    /// How many rolling updates each tool makes
    #[arg(long, value_name = "N", default_value = "5")]
    pub pairs: NonZeroUsize,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Section {
    /// A small healthy job, beside `nomad job run`
    SideBySide,
    /// A crashing job with Nomad's default settings, beside `nomad job run`
    CrashLoop,
}

impl Options {
    pub fn sections(&self) -> &[Section] {
        if self.sections.is_empty() { Section::value_variants() } else { &self.sections }
    }
}

fn absolute(path: &str) -> std::io::Result<PathBuf> {
    std::fs::canonicalize(path)
}
