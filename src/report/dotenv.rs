//! The outputs as a GitLab dotenv report.

use super::run::Run;

/// GitLab takes 5 KB in all.
const MAX_VALUE_CHARS: usize = 500;

pub fn render(run: &Run) -> String {
    let mut text = String::new();
    for (name, value) in run.outputs() {
        // The format has no quoting, GitLab expands `$`, and people `source` these files.
        // GitLab expands `%NAME%` too, which in a URL can only be escapes.
        let marks = if name == "url" { "-_./@:+,%[]" } else { "-_./@:+," };
        let harmless = |c: char| if c.is_alphanumeric() || marks.contains(c) { c } else { '_' };
        let value: String = value.chars().take(MAX_VALUE_CHARS).map(harmless).collect();
        text += &format!("NOMAD_GATE_{}={value}\n", name.to_ascii_uppercase().replace('-', "_"));
    }
    text
}
