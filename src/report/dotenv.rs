//! The outputs as a GitLab dotenv report.

use std::io::{self, Write};

use super::run::Run;

/// GitLab takes 5 KB in all.
const MAX_VALUE_CHARS: usize = 500;

pub fn write(run: &Run, out: &mut Vec<u8>) -> io::Result<()> {
    for (name, value) in run.outputs() {
        // The format has no quoting, GitLab expands `$`, and people `source` these files.
        let tame = |c: char| if c.is_alphanumeric() || "-_./@:+,".contains(c) { c } else { '_' };
        let value: String = value.chars().take(MAX_VALUE_CHARS).map(tame).collect();
        writeln!(out, "NOMAD_GATE_{}={value}", name.to_ascii_uppercase().replace('-', "_"))?;
    }
    Ok(())
}
