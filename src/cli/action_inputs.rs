//! Usage errors for someone who wrote the GitHub action's inputs, and never saw the command line.

use crate::result::{Code, Finding};

const PUNCTUATION: [char; 3] = [':', ',', ';'];

/// The names of the inputs, each of which is a flag or an operand.
pub struct ActionInputs(Vec<String>);

impl ActionInputs {
    pub fn from_environment() -> Option<Self> {
        let names = std::env::var("NOMAD_GATE_ACTION_INPUTS").ok()?;
        Some(Self(names.split_whitespace().map(str::to_owned).collect()))
    }

    pub fn reword(&self, command: &str, findings: &mut [Finding]) {
        for finding in findings.iter_mut().filter(|finding| finding.code == Code::InvalidUsage) {
            let message = self.reword_message(command, finding.message.as_str());
            let is_about_input = message != finding.message.as_str();
            finding.message = message.into();
            finding.hint = finding.hint.take().map(|hint| {
                if is_about_input && hint.as_str().ends_with(" --help`") {
                    "action.yml lists the action's inputs".into()
                } else {
                    self.rename(hint.as_str()).into()
                }
            });
        }
    }

    fn reword_message(&self, command: &str, message: &str) -> String {
        let renamed = self.rename(message);
        // clap's tip after this would be about a flag with a similar name.
        let unexpected = renamed.strip_prefix("unexpected argument the ");
        if let Some((input, _)) = unexpected.and_then(|rest| rest.split_once(" found")) {
            return format!("{command} does not take the {input}");
        }
        if renamed == message {
            return renamed;
        }
        renamed
            .replace("the following required arguments were not provided:", &format!("{command} needs"))
            .replace("the argument the ", "the ")
            .replace(" input; the ", " input and the ")
    }

    /// `'--soak <DURATION>'` becomes `the soak input`, and `<JOB>...` becomes `the job input`.
    fn rename(&self, text: &str) -> String {
        let mut renamed = Vec::new();
        let mut words = text.split(' ').peekable();
        let mut is_in_command = false;
        while let Some(word) = words.next() {
            is_in_command ^= word.matches('`').count() % 2 == 1;
            let input = if is_in_command { None } else { self.input_of(word) };
            let Some(input) = input else {
                renamed.push(word.to_owned());
                continue;
            };
            let last =
                words.next_if(|next| next.starts_with('<') && !word.ends_with(PUNCTUATION)).unwrap_or(word);
            let punctuation = &last[last.trim_end_matches(PUNCTUATION).len()..];
            renamed.push(format!("the {input} input{punctuation}"));
        }
        renamed.join(" ")
    }

    fn input_of(&self, word: &str) -> Option<&str> {
        let word = word
            .trim_end_matches(PUNCTUATION)
            .trim_matches('\'')
            .trim_end_matches("...")
            .trim_end_matches("[=<BOOL>]");
        let operand = || word.strip_prefix(['<', '['])?.strip_suffix(['>', ']']);
        let name = word.strip_prefix("--").or_else(operand)?;
        self.0.iter().map(String::as_str).find(|input| input.eq_ignore_ascii_case(name))
    }
}
