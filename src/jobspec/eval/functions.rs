//! The functions of Nomad's HCL that people build paths with. `None` leaves the answer to Nomad.

use std::collections::HashSet;
use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::jobspec::syntax::json;
use crate::jobspec::value::Value;

/// No path is this long, and nothing larger is built on the way to one.
const MAX_RESULT: usize = 1 << 24;
/// Nomad's own limit.
const MAX_RANGE: usize = 1024;

pub fn call(name: &str, arguments: &[Value]) -> Option<Value> {
    on_collections(name, arguments)
        .or_else(|| on_numbers(name, arguments))
        .or_else(|| on_text(name, arguments))
}

fn texts(values: &[Value]) -> Option<Vec<Rc<str>>> {
    values.iter().map(Value::text).collect()
}

fn on_text(name: &str, arguments: &[Value]) -> Option<Value> {
    let owned = texts(arguments)?;
    let texts: Vec<&str> = owned.iter().map(AsRef::as_ref).collect();
    Some(match (name, texts.as_slice()) {
        ("lower", [text]) => text.to_lowercase().into(),
        ("upper", [text]) => text.to_uppercase().into(),
        ("title", [text]) => title(text).into(),
        ("chomp", [text]) => text.trim_end_matches(['\r', '\n']).into(),
        ("trimspace", [text]) => text.trim().into(),
        ("trim", [text, set]) if set.len() < 256 => text.trim_matches(|c| set.contains(c)).into(),
        ("trimprefix", [text, prefix]) => text.strip_prefix(prefix).unwrap_or(text).into(),
        ("trimsuffix", [text, suffix]) => text.strip_suffix(suffix).unwrap_or(text).into(),
        ("strlen", [text]) => text.chars().count().into(),
        ("strrev" | "reverse", [text]) => text.chars().rev().collect::<String>().into(),
        ("replace", [text, from, to]) if text.matches(from).count().saturating_mul(to.len()) < MAX_RESULT => {
            text.replace(from, to).into()
        }
        ("split", ["", text]) => Value::list(text.chars().map(|c| c.to_string().into())),
        ("split", [separator, text]) => Value::list(text.split(separator).map(Value::from)),
        ("substr", [text, offset, length]) => {
            let offset: isize = offset.parse().ok()?;
            let skipped =
                usize::try_from(offset).unwrap_or(text.chars().count().saturating_add_signed(offset));
            text.chars().skip(skipped).take(length.parse().unwrap_or(usize::MAX)).collect::<String>().into()
        }
        ("base64encode", [text]) => BASE64_STANDARD.encode(text).into(),
        ("base64decode", [text]) => String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()?.into(),
        ("jsondecode", [text]) => Value::from(&json::parse(text).ok()?),
        ("format", [pattern, values @ ..]) => format(pattern, values)?.into(),
        _ => return None,
    })
}

fn on_numbers(name: &str, arguments: &[Value]) -> Option<Value> {
    let numbers: Vec<f64> = arguments.iter().map(Value::number).collect::<Option<_>>()?;
    let range = |start: f64, end: f64, step: Option<f64>| {
        let step = step.unwrap_or(if end < start { -1.0 } else { 1.0 });
        let all = (0..=MAX_RANGE).map(|count| start + step * count as f64);
        let items: Vec<_> = all.take_while(|at| if step < 0.0 { *at > end } else { *at < end }).collect();
        (items.len() <= MAX_RANGE).then(|| Value::list(items.into_iter().map(Value::Number)))
    };
    Some(Value::Number(match (name, numbers.as_slice()) {
        ("range", [end]) => return range(0.0, *end, None),
        ("range", [start, end]) => return range(*start, *end, None),
        ("range", [start, end, step]) => return range(*start, *end, Some(*step)),
        ("abs", [number]) => number.abs(),
        ("ceil", [number]) => number.ceil(),
        ("floor", [number]) => number.floor(),
        ("min", _) => numbers.into_iter().reduce(f64::min)?,
        ("max", _) => numbers.into_iter().reduce(f64::max)?,
        _ => return None,
    }))
}

fn on_collections(name: &str, arguments: &[Value]) -> Option<Value> {
    let lists = || arguments.iter().map(Value::items).collect::<Option<Vec<_>>>();
    Some(match (name, arguments) {
        ("length", [Value::Map(entries)]) => entries.len().into(),
        ("length", [list]) => list.items()?.len().into(),
        ("keys", [map]) => Value::list(map.entries()?.keys().cloned().map(Value::Text)),
        ("values", [map]) => Value::list(map.entries()?.values().cloned()),
        ("lookup", [Value::Map(entries), key, default]) => {
            entries.get(&key.text()?).unwrap_or(default).clone()
        }
        ("index", [collection, key]) => collection.get(key),
        ("element", [list, at]) => list.items()?.get(at.index()?.checked_rem(list.items()?.len())?)?.clone(),
        ("slice", [list, start, end]) => {
            Value::list(list.items()?.get(start.index()?..end.index()?)?.to_vec())
        }
        ("contains", [list, wanted])
            if *wanted != Value::Unknown && !list.items()?.contains(&Value::Unknown) =>
        {
            Value::Bool(list.items()?.contains(wanted))
        }
        ("coalesce", _) => arguments.iter().find(|value| **value != Value::Null)?.clone(),
        ("coalescelist", _) => {
            arguments.iter().find(|list| list.items().is_none_or(|l| !l.is_empty()))?.clone()
        }
        ("concat", _) => Value::list(lists()?.concat()),
        ("setunion", _) => Value::set(lists()?.concat()),
        ("setintersection", [first, others @ ..]) => {
            let mut kept = texts(first.items()?)?;
            for other in others {
                let other: HashSet<_> = texts(other.items()?)?.into_iter().collect();
                kept.retain(|item| other.contains(item));
            }
            Value::set(kept.into_iter().map(Value::Text).collect())
        }
        ("setproduct", _) => product(&lists()?)?,
        ("flatten", [list]) => {
            let mut flat = Vec::new();
            flatten(list.items()?, &mut flat)?;
            Value::list(flat)
        }
        ("compact", [list]) => Value::list(
            list.items()?.iter().filter(|item| **item != Value::Null && **item != "".into()).cloned(),
        ),
        ("distinct", [list]) => {
            let mut seen = HashSet::new();
            Value::list(
                list.items()?.iter().filter(|item| item.text().is_none_or(|text| seen.insert(text))).cloned(),
            )
        }
        ("sort", [list]) => {
            let mut sorted = texts(list.items()?)?;
            sorted.sort();
            Value::list(sorted.into_iter().map(Value::Text))
        }
        ("merge", _) => {
            let maps = arguments.iter().filter(|map| **map != Value::Null).map(|map| map.entries().cloned());
            Value::map(maps.collect::<Option<Vec<_>>>()?.into_iter().flatten())
        }
        ("zipmap", [keys, values]) => {
            Value::map(texts(keys.items()?)?.into_iter().zip(values.items()?.to_vec()))
        }
        ("join", [separator, lists @ ..]) => {
            let parts = texts(&lists.iter().map(Value::items).collect::<Option<Vec<_>>>()?.concat())?;
            let separator =
                separator.text().filter(|text| text.len().saturating_mul(parts.len()) < MAX_RESULT)?;
            parts.join(&separator).into()
        }
        ("formatlist", [pattern, values @ ..]) => format_list(&pattern.text()?, values)?,
        _ => return None,
    })
}

fn flatten(items: &[Value], flat: &mut Vec<Value>) -> Option<()> {
    for item in items {
        match item.items() {
            Some(inner) => flatten(inner, flat)?,
            None if *item == Value::Unknown => return None,
            None => flat.push(item.clone()),
        }
    }
    Some(())
}

fn product(lists: &[&[Value]]) -> Option<Value> {
    let mut rows = vec![Vec::new()];
    for list in lists {
        if rows.len().saturating_mul(list.len()).saturating_mul(lists.len() * lists.len()) > MAX_RESULT / 16 {
            return None;
        }
        let extended = |row: &Vec<Value>| -> Vec<Vec<Value>> {
            list.iter().map(|item| row.iter().chain([item]).cloned().collect()).collect()
        };
        rows = rows.iter().flat_map(extended).collect();
    }
    Some(Value::list(rows.into_iter().map(Value::list)))
}

fn title(text: &str) -> String {
    let mut titled = String::new();
    let mut starts_word = true;
    for character in text.chars() {
        titled.push(if starts_word { character.to_ascii_uppercase() } else { character });
        starts_word = !character.is_alphanumeric() && character != '_';
    }
    titled
}

/// `%s`, `%v`, `%d` and `%t`, with a width, zero padding and `[n]`.
fn format(pattern: &str, values: &[&str]) -> Option<String> {
    let mut result = String::new();
    let mut next = 0;
    let mut rest = pattern;
    while let Some((before, directive)) = rest.split_once('%') {
        result.push_str(before);
        let (options, tail) =
            directive.split_at(directive.find(|c: char| c.is_ascii_alphabetic() || c == '%')?);
        let (verb, tail) = tail.split_at_checked(1)?;
        rest = tail;
        if verb == "%" {
            result.push('%');
            continue;
        }
        let (width, position) = options.split_once('[').unwrap_or((options, ""));
        if let Some(position) = position.strip_suffix(']') {
            next = position.parse::<usize>().ok()?.checked_sub(1)?;
        }
        let value = values.get(next).filter(|_| "svdt".contains(verb) && result.len() < MAX_RESULT)?;
        next += 1;
        let padding = if width.starts_with('0') { '0' } else { ' ' };
        let width = if width.is_empty() { 0 } else { usize::from(width.parse::<u8>().ok()?) };
        result.extend(std::iter::repeat_n(padding, width.saturating_sub(value.chars().count())));
        result.push_str(value);
    }
    Some(result + rest)
}

fn format_list(pattern: &str, values: &[Value]) -> Option<Value> {
    let rows = values.iter().find_map(Value::items).map_or(1, <[Value]>::len);
    let mut size = 0;
    let mut row = |at: usize| {
        let cell = |value: &Value| value.items().map_or(Some(value), |items| items.get(at))?.text();
        let cells = values.iter().map(cell).collect::<Option<Vec<_>>>()?;
        let line = format(pattern, &cells.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
        size += line.len() + cells.len();
        (size < MAX_RESULT).then(|| Value::from(line))
    };
    Some(Value::list((0..rows).map(&mut row).collect::<Option<Vec<_>>>()?))
}
