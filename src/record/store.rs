//! Reading and updating records. A run goes on without one that it cannot use, and says so once.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::format::JobRecord;
use crate::digest;
use crate::http::{Error, ErrorKind, Result};
use crate::nomad::{Nomad, Permit};
use crate::result::{Code, Failure, Finding, Origin, Outcome, Recorder};

pub(super) const ROOT: &str = "nomad-gate";
const FORMAT: &str = "1";
/// Nomad allows a path 128 characters.
const LONGEST_NAME: usize = 50;
const MAX_CONFLICTS: usize = 20;

type Required<T> = std::result::Result<T, Failure>;

/// Cheap to clone.
#[derive(Clone)]
pub struct Records(Arc<Shared>);

struct Shared {
    origin: Origin,
    is_denied: AtomicBool,
    is_incomplete: AtomicBool,
}

impl Records {
    pub fn new(origin: Origin) -> Self {
        Self(Arc::new(Shared {
            origin,
            is_denied: AtomicBool::default(),
            is_incomplete: AtomicBool::default(),
        }))
    }

    /// Of this run.
    pub fn origin(&self) -> &Origin {
        &self.0.origin
    }

    /// Whether some record could not be read.
    pub fn is_incomplete(&self) -> bool {
        self.0.is_incomplete.load(Ordering::Relaxed)
    }

    /// `None` if it cannot be used. A job that has none gets an empty one.
    pub fn read(&self, id: &str, nomad: &Nomad, recorder: &Recorder) -> Option<JobRecord> {
        let attempt = || read::<JobRecord>(&path(id), &nomad.for_evidence());
        // An outage of Nomad itself is waited out, so that it is not taken for a proxy that lets no variable through.
        let stored = attempt().or_else(|error| {
            if error.kind == ErrorKind::Outage { nomad.job(id).and_then(|_| attempt()) } else { Err(error) }
        });
        stored
            .inspect_err(|error| {
                self.0.is_incomplete.store(true, Ordering::Relaxed);
                self.tell(error, id, "read", nomad, recorder);
            })
            .ok()
            .map(|(record, _)| record)
    }

    /// For a project, which cannot tell its jobs without them. The inner error is of a damaged or newer record.
    pub fn require(&self, id: &str, nomad: &Nomad) -> Required<Required<JobRecord>> {
        let failure = |error: Error| {
            let message = format!("the release record {} could not be read: {error}", path(id));
            Failure::new(Outcome::Unknown, Code::NoRecord, message)
        };
        match nomad.variable(&path(id)) {
            Ok(variable) => {
                Ok(variable.map_or(Ok(JobRecord::default()), |one| decode(&one.items).map_err(failure)))
            }
            Err(error) if error.kind == ErrorKind::Denied => Err(denial(&error, nomad)),
            Err(error) => Err(failure(error)),
        }
    }

    /// Never holds a run up for long, and never fails it.
    pub fn update(
        &self,
        id: &str,
        nomad: &Nomad,
        permit: &Permit,
        recorder: &Recorder,
        edit: impl Fn(&mut JobRecord),
    ) {
        if self.0.is_denied.load(Ordering::Relaxed) {
            return;
        }
        let edit = |record: &mut JobRecord| {
            id.clone_into(&mut record.job);
            edit(record);
        };
        if let Err(error) = update(&path(id), &nomad.for_evidence(), permit, edit) {
            self.tell(&error, id, "written", nomad, recorder);
        }
    }

    pub fn delete(&self, id: &str, nomad: &Nomad, permit: &Permit, recorder: &Recorder) {
        if let Err(error) = nomad.for_evidence().delete_variable(permit, &path(id)) {
            self.tell(&error, id, "deleted", nomad, recorder);
        }
    }

    /// The IDs of the namespace's jobs that have a record.
    pub fn jobs(&self, nomad: &Nomad) -> Result<Vec<String>> {
        let paths = nomad
            .variable_paths(&format!("{ROOT}/"))?
            .into_iter()
            .filter(|path| path.matches('/').count() == 1);
        Ok(paths.filter_map(|path| Some(read::<JobRecord>(&path, nomad).ok()?.0.job)).collect())
    }

    fn tell(&self, error: &Error, id: &str, what: &str, nomad: &Nomad, recorder: &Recorder) {
        if error.kind != ErrorKind::Denied {
            let finding = Finding::warning(
                Code::NoRecord,
                format!("the release record {} could not be {what}: {error}", path(id)),
            );
            if !recorder.summary().findings.iter().any(|known| known.code == Code::NoRecord) {
                recorder.found(finding);
            }
        } else if !self.0.is_denied.swap(true, Ordering::Relaxed) {
            let message =
                format!("this token cannot keep release records; its policy needs {}", policy(nomad));
            recorder.note(Finding::notice(Code::NoRecord, message));
        }
    }
}

pub(super) fn denial(error: &Error, nomad: &Nomad) -> Failure {
    let message =
        format!("access denied: a project needs the right to its variables; the answer was {error}");
    Failure::new(Outcome::Unknown, Code::AccessDenied, message)
        .hint(format!("add to the token's policy: {}", policy(nomad)))
}

fn policy(nomad: &Nomad) -> String {
    let rights = r#"capabilities = ["read", "list", "write", "destroy"]"#;
    format!(r#"namespace "{}" {{ variables {{ path "{ROOT}/*" {{ {rights} }} }} }}"#, nomad.namespace())
}

fn path(id: &str) -> String {
    format!("{ROOT}/{}", encode(id))
}

/// A path takes few characters, and `~` marks the others. No two names give the same one.
pub(super) fn encode(name: &str) -> String {
    let spell = |byte: u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_' => char::from(byte).to_string(),
        _ => format!("~{byte:02x}"),
    };
    let whole: String = name.bytes().map(spell).collect();
    if whole.len() <= LONGEST_NAME {
        whole
    } else {
        format!("{}~~{}", &whole[..LONGEST_NAME - 18], &digest::of(name)[..16])
    }
}

/// The value, and the index that a write has to be conditional on.
pub(super) fn read<T: DeserializeOwned + Default>(path: &str, nomad: &Nomad) -> Result<(T, u64)> {
    let Some(variable) = nomad.variable(path)? else { return Ok((T::default(), 0)) };
    Ok((decode(&variable.items)?, variable.modify_index))
}

fn decode<T: DeserializeOwned>(items: &BTreeMap<String, String>) -> Result<T> {
    let unusable = |why: &str| Error::new(ErrorKind::Unusable, format!("{why}, and is left as it is"));
    match (items.get("format").map(String::as_str), items.get("record")) {
        (Some(FORMAT), Some(text)) => serde_json::from_str(text).map_err(|_| unusable("it is damaged")),
        (Some(other), _) if other.parse::<u32>().is_ok_and(|number| number > 1) => {
            Err(unusable(&format!("it has format {other}, from a newer nomad-gate")))
        }
        _ => Err(unusable("it is damaged")),
    }
}

/// Reads, edits and writes, and starts again if someone else has written meanwhile. Gives what `edit` gave.
pub(super) fn update<T, R>(
    path: &str,
    nomad: &Nomad,
    permit: &Permit,
    edit: impl Fn(&mut T) -> R,
) -> Result<R>
where
    T: Serialize + DeserializeOwned + Default + Clone + PartialEq,
{
    for _ in 0..MAX_CONFLICTS {
        let (before, index) = read::<T>(path, nomad)?;
        let mut value = before.clone();
        let answer = edit(&mut value);
        let items = [("format", FORMAT.to_owned()), ("record", serde_json::json!(value).to_string())];
        if value == before
            || nomad.put_variable(
                permit,
                path,
                &items.map(|(key, text)| (key.to_owned(), text)).into(),
                index,
            )?
        {
            return Ok(answer);
        }
    }
    Err(Error::new(ErrorKind::Unusable, "others keep changing it"))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_id_has_a_path_of_its_own_that_nomad_takes() {
        let long = "x".repeat(300);
        let ids = ["api", "a.b", "a~2eb", "a/b", "größe", &long, &format!("{long}y")];
        let names: HashSet<String> = ids.iter().map(|id| encode(id)).collect();
        assert_eq!(names.len(), ids.len());
        for name in names {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_~".contains(c);
            assert!(name.len() <= LONGEST_NAME && name.chars().all(is_allowed), "{name}");
        }
    }
}
