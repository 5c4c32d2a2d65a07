//! The Nomad variables and Consul keys that a template is sure to wait for.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Store {
    NomadVariables,
    ConsulKeys,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Read {
    pub store: Store,
    /// `None` if it is worked out when the template is rendered.
    pub path: Option<String>,
}

#[derive(PartialEq)]
enum Token<'a> {
    Word(&'a str),
    /// `None` if it has an escape in it.
    Text(Option<&'a str>),
    Mark(char),
}

use Token::{Mark, Text, Word};

/// Leaves out every read that a condition, a loop or a `define` may keep from happening.
pub fn blocking_reads(template: &str, left: &str, right: &str) -> Vec<Read> {
    let mut reads = Vec::new();
    // For each open block, whether its body is sure to be rendered.
    let mut blocks: Vec<bool> = Vec::new();
    let mut unsure = 0;
    let mut rest = template;
    while let Some((_, inside)) = rest.split_once(left) {
        let Some((tokens, after)) = action(inside, right) else { break };
        rest = after;
        let keyword = if let Some(Word(word)) = tokens.first() { *word } else { "" };
        let may_stop_early = tokens.iter().any(|token| matches!(token, Word("and" | "or")));
        if unsure == 0 && keyword != "else" && !may_stop_early {
            reads.extend((0..tokens.len()).filter_map(|position| read_at(&tokens, position)));
        }
        let opened = match keyword {
            "with" => Some(waits_until_true(&tokens[1..])),
            "if" | "range" | "define" | "block" | "else" => Some(false),
            _ => None,
        };
        if matches!(keyword, "else" | "end") && blocks.pop() == Some(false) {
            unsure -= 1;
        }
        blocks.extend(opened);
        unsure += usize::from(opened == Some(false));
    }
    reads.sort();
    reads.dedup();
    reads
}

/// A `with` on a variable or a secret blocks until there is one, so its body is never skipped.
fn waits_until_true(tokens: &[Token]) -> bool {
    matches!(
        tokens,
        [Word("nomadVar" | "secret"), Text(_)]
            | [Word(_), Mark(':'), Mark('='), Word("nomadVar" | "secret"), Text(_)]
    )
}

fn read_at(tokens: &[Token], position: usize) -> Option<Read> {
    let store = match tokens[position] {
        Word("nomadVar") => Store::NomadVariables,
        Word("key") => Store::ConsulKeys,
        _ => return None,
    };
    let path = match (&tokens[..position], &tokens[position + 1..]) {
        (_, [Text(path), ..]) => *path,
        ([Text(path), Mark('|')] | [.., Mark('(' | '=') | Word("with" | "if"), Text(path), Mark('|')], _) => {
            *path
        }
        _ => None,
    };
    // An empty path reads nothing.
    (path != Some("")).then(|| Read { store, path: path.map(String::from) })
}

/// The tokens of the action that `text` starts inside, and what follows it. `None` if it never ends.
fn action<'a>(text: &'a str, right: &str) -> Option<(Vec<Token<'a>>, &'a str)> {
    let mut tokens = Vec::new();
    let mut rest = text;
    loop {
        if let Some(after) = rest.strip_prefix(right) {
            return Some((tokens, after));
        }
        let first = rest.chars().next()?;
        let after = &rest[first.len_utf8()..];
        rest = match first {
            '/' if after.starts_with('*') => after.split_once("*/")?.1,
            '"' | '\'' | '`' => {
                let (inside, after) = quoted(after, first)?;
                tokens.push(Text((!inside.contains('\\')).then_some(inside)));
                after
            }
            _ if is_in_word(first) => {
                let is_end = |(at, c): &(usize, char)| !is_in_word(*c) || rest[*at..].starts_with(right);
                let end = rest.char_indices().find(is_end).map_or(rest.len(), |(at, _)| at);
                tokens.push(Word(&rest[..end]));
                &rest[end..]
            }
            // A dash only trims the text beside the action, or belongs to a number.
            _ if first.is_whitespace() || first == '-' => after,
            _ => {
                tokens.push(Mark(first));
                after
            }
        };
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '.' | '$')
}

fn quoted(text: &str, quote: char) -> Option<(&str, &str)> {
    let mut is_escaped = false;
    for (at, c) in text.char_indices() {
        if c == quote && !is_escaped {
            return Some((&text[..at], &text[at + 1..]));
        }
        is_escaped = c == '\\' && quote != '`' && !is_escaped;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(template: &str) -> Vec<String> {
        blocking_reads(template, "{{", "}}").into_iter().map(|read| read.path.unwrap_or("?".into())).collect()
    }

    #[test]
    fn a_read_that_always_happens_blocks() {
        for (template, expected) in [
            (r#"{{ key "a" }} {{key `b`|toUpper}} {{- "c" | key -}}"#, vec!["a", "b", "c"]),
            (r#"{{ with nomadVar "a" }}{{ .key }}{{ key "b" }}{{ end }}"#, vec!["a", "b"]),
            (
                r#"{{ with $v := secret "s" }}{{ (nomadVar "a").x }}{{ else }}{{ key "b" }}{{ end }}"#,
                vec!["a"],
            ),
            (r#"{{ if eq (key "a") "}}" }}{{ key "b" }}{{ end }}{{ key "c" }}"#, vec!["a", "c"]),
            (r#"{{ key (printf "a/%s" (env "X")) }}"#, vec!["?"]),
            (r#"{{ printf "%s/b" "a" | key }}"#, vec!["?"]),
            (r#"{{ key "a\x2fb" }}"#, vec!["?"]),
        ] {
            assert_eq!(paths(template), expected, "{template}");
        }
        assert_eq!(
            blocking_reads(r#"{{ key "a" }} [[ key "b" ]]"#, "[[", "]]")[0].path.as_deref(),
            Some("b")
        );
    }

    #[test]
    fn a_read_that_may_not_happen_does_not() {
        for template in [
            r#"{{ if nomadVarExists "a" }}{{ with nomadVar "a" }}{{ key "b" }}{{ end }}{{ key "c" }}{{ end }}"#,
            r#"{{ if keyExists "a" }}x{{ else if key "b" }}{{ else }}{{ key "c" }}{{ end }}"#,
            r#"{{ if and (keyExists "a") (key "a") }}{{ end }}"#,
            r#"{{ with env "X" }}{{ key "a" }}{{ end }}{{ range service "s" }}{{ key "b" }}{{ end }}"#,
            r#"{{ define "t" }}{{ key "a" }}{{ end }}"#,
            r#"{{- /* }} {{ key "a" }} */ -}} key "b" {{ "key" }} {{ $key }} {{ .x.key }} {{ key "" }}"#,
            r#"{{ keyOrDefault "a" "b" }} {{ nomadVarList "a" }} {{ end }} {{ key "open }}"#,
        ] {
            assert_eq!(paths(template), [""; 0], "{template}");
        }
    }

    proptest::proptest! {
        #[test]
        fn no_text_causes_a_panic(template in r#"(\{\{|\}\}|key|end|else|with|if|["`'\\|é$ /*-]){0,30}"#) {
            proptest::prop_assert!(blocking_reads(&template, "{{", "}}").len() <= template.matches("key").count());
        }
    }
}
