//! Guessing which values of a job are secrets that nobody declared.

use crate::secrets::{self, MASK};

/// Anywhere in a name, these make its value a secret.
const SECRET_PARTS: &[&str] = &[
    "secret",
    "passw",
    "passphrase",
    "pwd",
    "token",
    "credential",
    "private",
    "auth",
    "apikey",
    "dsn",
    "signature",
];
/// These do as a word of the name.
const SECRET_WORDS: &[&str] = &["key", "pass", "pw", "salt"];
/// And these as the end of a word, as in `MASTERKEY`.
const SECRET_ENDINGS: &[&str] = &["key", "keys", "pass"];
const INNOCENT_WORDS: &[&str] =
    &["author", "authors", "bypass", "compass", "donkey", "hockey", "hotkey", "hotkeys", "monkey", "turkey"];
/// A name that ends in one of these is of the secret itself, and not of a limit or a count.
const NAMES_OF_THE_SECRET: &[&str] = &[
    "secret",
    "password",
    "passwd",
    "passphrase",
    "pwd",
    "pass",
    "pw",
    "pin",
    "code",
    "token",
    "credential",
    "credentials",
    "auth",
    "authorization",
    "key",
    "salt",
    "dsn",
    "signature",
];
const MAX_PLAIN_DIGITS: usize = 9;

/// In lower case. `accessKey` is two words.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for c in name.chars() {
        if follows_lower_case && c.is_ascii_uppercase() {
            spaced.push(' ');
        }
        follows_lower_case = c.is_ascii_lowercase();
        spaced.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

pub fn is_secret_name(name: &str) -> bool {
    // A capital in the middle need not start a word: `PassWord`, `pW`.
    let mut all = words(name);
    if !all.iter().any(|word| word == "author") {
        all.extend(words(&name.to_ascii_lowercase()));
    }
    all.iter().filter(|word| !INNOCENT_WORDS.contains(&word.as_str())).any(|word| {
        SECRET_PARTS.iter().any(|part| word.contains(part))
            || SECRET_WORDS.contains(&word.as_str())
            || SECRET_ENDINGS.iter().any(|end| word.ends_with(end))
    })
}

/// `5000` is no secret as `max_tokens`, and is one as `DB_PASSWORD`.
pub fn is_plain_number(name: &str, value: &str) -> bool {
    let digits = value.replacen('.', "", 1);
    let is_number =
        (1..=MAX_PLAIN_DIGITS).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit());
    let name = name.to_ascii_lowercase();
    let name = name.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
    let is_a_password =
        name.contains("passw") && !["length", "min", "max"].iter().any(|word| name.contains(word));
    is_number && !is_a_password && !NAMES_OF_THE_SECRET.iter().any(|end| name.ends_with(end))
}

/// Masks declared secrets, passwords in URLs, what follows a secret-looking name, and a line of key material.
pub fn mask_inside(text: &str) -> String {
    if is_key_material(text.trim()) {
        return MASK.to_owned();
    }
    // Declared ones go first, or masking a part of one would let the rest of it through.
    let text = mask_url_passwords(&secrets::mask(text.to_owned()));
    match text.match_indices(['=', ':']).find(|(at, _)| assigns_a_secret(&text[..*at], &text[at + 1..])) {
        Some((at, _)) => format!("{}{MASK}", &text[..=at]),
        None => text,
    }
}

fn is_key_material(word: &str) -> bool {
    word.len() >= 40
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c))
        && word.contains(char::is_uppercase)
        && word.contains(char::is_numeric)
}

/// A password may have any character but a space, so it is taken to reach the last `@` before one.
fn mask_url_passwords(text: &str) -> String {
    let mask_word = |word: &str| {
        let (scheme, rest) = word.split_once("://")?;
        let (credentials, host) = rest.rsplit_once('@')?;
        let (user, _) = credentials.split_once(':')?;
        Some(format!("{scheme}://{user}:{MASK}@{host}"))
    };
    let words: Vec<String> =
        text.split(' ').map(|word| mask_word(word).unwrap_or_else(|| word.to_owned())).collect();
    words.join(" ")
}

fn assigns_a_secret(before: &str, after: &str) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let name =
        before.trim_end_matches([' ', '"', '\'']).rsplit(|c| !is_in_name(c)).next().unwrap_or_default();
    is_secret_name(name)
        && !after.trim().is_empty()
        && !after.starts_with(MASK)
        && !assigns_a_number(name, after)
}

/// The number has to be the whole value: `12,ab34` may be a list of tokens.
fn assigns_a_number(name: &str, after: &str) -> bool {
    let value = after.trim_start().trim_start_matches(['"', '\'']);
    let rest = value.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = &value[..value.len() - rest.len()];
    let rest = rest.trim_start_matches(['"', '\'']).trim_end();
    let is_whole = matches!(rest, "" | "," | ";")
        || [", \"", ",\"", "}", " }", " --"].iter().any(|end| rest.starts_with(end));
    is_whole && is_plain_number(name, number)
}
