//! Finding the name that a misspelt one was meant to be.

const LONGEST_NAME: usize = 64;

pub fn closest<'a>(written: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let tolerance = if written.len() <= 4 { 1 } else { 2 };
    let near =
        names.into_iter().filter(|name| name.len() < LONGEST_NAME && name.len().abs_diff(written.len()) <= 2);
    let scored = near.map(|name| (distance(&written.to_lowercase(), &name.to_lowercase()), name));
    scored.filter(|(distance, _)| *distance <= tolerance).min().map(|(_, name)| name)
}

fn distance(from: &str, to: &str) -> usize {
    let mut row: Vec<usize> = (1..=to.len()).collect();
    let mut last = to.len();
    for (index, old) in from.bytes().enumerate() {
        let mut diagonal = index;
        last = index + 1;
        for (cell, new) in row.iter_mut().zip(to.bytes()) {
            last = (diagonal + usize::from(old != new)).min(*cell + 1).min(last + 1);
            diagonal = std::mem::replace(cell, last);
        }
    }
    last
}
