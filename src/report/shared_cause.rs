//! A cause that several jobs share, such as a denial, is shown once. JUnit and the result file keep it for each.

use std::collections::HashMap;

use super::run::Section;
use crate::result::{Code, Finding};
use crate::text::Line;
use crate::words;

const MAX_NAMED: usize = 10;

/// The first job with a cause names the others. Those are left out, unless they have more to show.
pub fn once<'a>(sections: &[Section<'a>]) -> Vec<Section<'a>> {
    let mut sharing: HashMap<(Code, String), Vec<&Section>> = HashMap::new();
    for section in sections {
        if let Some(key) = key(section) {
            sharing.entry(key).or_default().push(section);
        }
    }
    let mut shown = Vec::new();
    for section in sections {
        let mut copy = section.clone();
        let all = key(section).and_then(|key| sharing.get(&key));
        if let Some([first, others @ ..]) = all.map(Vec::as_slice).filter(|all| all.len() > 1) {
            let summary = copy.summary_mut();
            let cause = summary.findings.remove(0);
            if std::ptr::eq(*first, section) {
                let names = words::some_of(others.iter().map(|other| other.name.as_str()), MAX_NAMED);
                let message: Line = format!("{} (the same for {names})", cause.message).into();
                if summary.reason == cause.message {
                    summary.reason = message.clone();
                }
                summary.findings.insert(0, Finding { message, ..cause });
            } else if summary.findings.is_empty() && section.details.is_empty() && !section.has_rollback() {
                continue;
            } else {
                summary.reason = format!("the same cause as for {}", first.name).into();
            }
        }
        shown.push(copy);
    }
    shown
}

/// What happened to an allocation is that job's own, however alike it reads.
fn key(section: &Section) -> Option<(Code, String)> {
    let id = section.job?.id.as_ref()?;
    let cause = section.cause().filter(|cause| section.findings.first() == Some(cause))?;
    if cause.allocation.is_some()
        || !cause.evidence.is_empty()
        || section.job?.changed && !section.job?.is_planned()
    {
        return None;
    }
    Some(match cause.code {
        // Each job says for how long it tried.
        Code::Unreachable => (cause.code, String::new()),
        _ => (cause.code, cause.message.as_str().replace(&format!("\"{id}\""), "")),
    })
}
