//! Filling in a query's variables, and finding the series that it reads. Prometheus does all the parsing.

use std::time::Duration;

pub const VARIABLES: [&str; 5] = ["allocs", "addresses", "window", "job", "namespace"];
/// An empty expression would match every series that lacks the label.
const NOTHING: &str = "nomad-gate-none";
const BEFORE_LABELS: [&str; 6] = ["by", "without", "on", "ignoring", "group_left", "group_right"];
const OTHER_WORDS: [&str; 8] = ["and", "or", "unless", "offset", "bool", "atan2", "inf", "nan"];

#[derive(Clone, Default)]
pub struct Values {
    pub allocs: Vec<String>,
    pub addresses: Vec<String>,
    pub window: Duration,
    pub job: String,
    pub namespace: String,
}

impl Values {
    pub fn fill(&self, query: &str) -> String {
        let mut parts = query.split('$');
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (name, rest) = part.split_at(name_length(part));
            text += &match name {
                "allocs" => any_of(&self.allocs),
                "addresses" => any_of(&self.addresses),
                "window" => format!("{}s", self.window.as_secs().max(1)),
                "job" => in_string(&self.job),
                "namespace" => in_string(&self.namespace),
                other => format!("${other}"),
            };
            text += rest;
        }
        text
    }
}

/// Not `$1`, nor the name of a group in a regular expression: those are `label_replace`'s.
pub fn variables(query: &str) -> impl Iterator<Item = &str> {
    let names = query.split('$').skip(1).map(|part| &part[..name_length(part)]);
    names.filter(|name| name.starts_with(char::is_alphabetic) && !query.contains(&format!("<{name}>")))
}

fn name_length(text: &str) -> usize {
    text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len())
}

fn any_of(texts: &[String]) -> String {
    let literal = |text: &String| {
        String::from_iter(
            text.chars().flat_map(|c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c])),
        )
    };
    if texts.is_empty() {
        NOTHING.into()
    } else {
        in_string(&Vec::from_iter(texts.iter().map(literal)).join("|"))
    }
}

fn in_string(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', r#"\""#)
}

/// `up` and `requests{code="500"}`, as the query has them.
pub fn selectors(query: &str) -> Vec<&str> {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || "_:.$".contains(c);
    let is_among = |words: &[&str], word: &str| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    let (mut rest, mut found) = (query, Vec::new());
    while let Some(first) = rest.chars().next() {
        let (word, after) = rest.split_at(rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()));
        let next = after.trim_start();
        let is_called = next.starts_with('(') || is_among(&BEFORE_LABELS[..2], &next[..name_length(next)]);
        rest = match first {
            '"' | '\'' | '`' => past_string(rest),
            '[' => past(rest, ']'),
            '#' => rest.split_once('\n').map_or("", |(_, rest)| rest),
            '{' => {
                found.push(&rest[..rest.len() - past(rest, '}').len()]);
                past(rest, '}')
            }
            _ if word.is_empty() => &rest[first.len_utf8()..],
            _ if is_among(&BEFORE_LABELS, word) => {
                if next.starts_with('(') {
                    past(next, ')')
                } else {
                    next
                }
            }
            _ if is_called
                || is_among(&OTHER_WORDS, word)
                || !(first.is_alphabetic() || "_:".contains(first)) =>
            {
                after
            }
            _ => {
                let end = if next.starts_with('{') { past(next, '}') } else { after };
                found.push(&rest[..rest.len() - end.len()]);
                end
            }
        };
    }
    found
}

fn past(mut text: &str, end: char) -> &str {
    while let Some(at) = text.find([end, '"', '\'', '`']) {
        if text[at..].starts_with(end) {
            return &text[at + 1..];
        }
        text = past_string(&text[at..]);
    }
    ""
}

/// `text` starts with a quote.
fn past_string(text: &str) -> &str {
    let mut chars = text.chars();
    let quote = chars.next();
    while let Some(c) = chars.next().filter(|c| Some(*c) != quote) {
        if c == '\\' && quote != Some('`') {
            chars.next();
        }
    }
    chars.as_str()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn values_are_escaped_for_where_they_stand() {
        let values = Values {
            addresses: vec!["10.0.0.1:80".into(), "[::1]:81".into()],
            window: Duration::from_millis(61_900),
            job: r#"a"$job"#.into(),
            ..Values::default()
        };
        assert_eq!(
            values.fill(r#"x{i=~"$addresses",a=~"$allocs",j="$job",k=~"^$1$"}[$window]"#),
            r#"x{i=~"10\\.0\\.0\\.1:80|\\[::1\\]:81",a=~"nomad-gate-none",j="a\"$job",k=~"^$1$"}[61s]"#
        );
    }

    #[test]
    fn finds_the_series_that_a_query_reads() {
        for (query, expected) in [
            (r#"sum(increase(x_total{a=~"$allocs",b="}"}[$window]))"#, r#"x_total{a=~"$allocs",b="}"}"#),
            ("histogram_quantile(0.99, sum by (le) (rate(x[5m:1m] offset 1m)))", "x"),
            ("a:b / on (job) group_left c {d='e'} > bool 1e3 # f", "a:b c {d='e'}"),
            (r#"sum({__name__="x"}) without (y) or vector(0)"#, r#"{__name__="x"}"#),
            (r#"label_replace(x, "y", "$1", "z\"", `(.*)`)"#, "x"),
            ("vector(1)", ""),
        ] {
            assert_eq!(selectors(query).join(" "), expected);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(512))]
        #[test]
        fn any_text_can_be_read(query in r#"[a-c$\{\}\[\]()"'`\\# é0]{0,20}"#) {
            prop_assert!(selectors(&query).iter().all(|selector| query.contains(selector)));
            prop_assert_eq!(Values::default().fill(&query), query);
        }
    }
}
