//! What nomad-gate costs, beside the `nomad` CLI and on large jobs. docs/benchmark.md has the method.

mod crash_loop;
mod delay;
mod distant;
mod large;
mod meter;
mod options;
mod probe;
mod side_by_side;
mod table;
mod tool;
mod wrong_tag;

use clap::Parser;

use self::options::{Options, Section};

fn main() {
    if meter::serve_if_asked() {
        return;
    }
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let options = Options::parse();
    for section in options.sections() {
        match section {
            Section::SideBySide => side_by_side::run(&options),
            Section::Distant => distant::run(&options),
            Section::CrashLoop => crash_loop::run(&options),
            Section::Probe => probe::run(&options),
            Section::Large => large::run(&options),
            Section::WrongTag => wrong_tag::run(&options),
        }
    }
}
