//! The two tools, each as a pipeline would run it, and the table that compares them.

use std::path::Path;
use std::process::Command;

use test_support::{Scene, nomad_binary};

use crate::meter::{Metered, Run};
use crate::options::Options;
use crate::table::{Table, met, ratio};

#[derive(Clone, Copy)]
pub enum Tool {
    Cli,
    Gate,
}

impl Tool {
    pub fn binary(self, options: &Options) -> &Path {
        match self {
            Self::Cli => nomad_binary(),
            Self::Gate => &options.binary,
        }
    }

    pub fn deploy(self, options: &Options, scene: &Scene, jobspec: &str) -> Run {
        let mut metered = Metered::new(self.binary(options), scene.dir());
        metered.command.envs(scene.cluster.environment());
        match self {
            Self::Cli => metered.command.env("NOMAD_CLI_SHOW_HINTS", "false").args(["job", "run", jobspec]),
            Self::Gate => metered.command.args(["deploy", jobspec]),
        };
        metered.run()
    }
}

/// Something of each tool.
#[derive(Clone, Copy, Default)]
pub struct Both<T> {
    pub cli: T,
    pub gate: T,
}

impl<T> Both<T> {
    pub fn of(mut make: impl FnMut(Tool) -> T) -> Self {
        Self { cli: make(Tool::Cli), gate: make(Tool::Gate) }
    }

    pub fn map<U>(&self, change: impl Fn(&T) -> U) -> Both<U> {
        Both { cli: change(&self.cli), gate: change(&self.gate) }
    }
}

pub struct Comparison(pub Table);

impl Comparison {
    pub fn new(title: &str) -> Self {
        let version = Command::new(nomad_binary()).arg("version").env_clear().output().unwrap().stdout;
        let version = String::from_utf8(version).unwrap();
        let cli = format!("`nomad job run` {}", version.split_whitespace().nth(1).unwrap());
        Self(Table::new(title, &["Measure", &cli, "`nomad-gate`", "Ratio", "Target", "Result"]))
    }

    pub fn at_most_one_in(&mut self, parts: u8, measure: &str, values: Both<f64>, unit: fn(f64) -> String) {
        let is_met = values.gate * f64::from(parts) <= values.cli;
        self.row(measure, values, unit, &format!("at most 1/{parts}"), is_met);
    }

    pub fn row(
        &mut self,
        measure: &str,
        values: Both<f64>,
        unit: fn(f64) -> String,
        target: &str,
        is_met: bool,
    ) {
        let Both { cli, gate } = values;
        self.0.row(&[measure, &unit(cli), &unit(gate), &ratio(gate, cli), target, &met(is_met)]);
    }
}
