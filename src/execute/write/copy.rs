//! Registering a version that Nomad has, once more and with a small difference. The write is
//! conditional, so that it never undoes someone else's deploy.

use serde_json::Value;

use crate::execute::context::Context;
use crate::http::{self, ErrorKind};
use crate::nomad::model::Job;
use crate::nomad::{self, Nomad, RegisterRequest, Registered, Version, versions};
use crate::result::{Failure, WriteKind};

/// An autoscaler can get in between our read and our write.
const MAX_ATTEMPTS: usize = 3;

/// Registers the current version as `edit` changes it, so long as that is still the release of `read`.
pub fn of_current(
    read: &Job,
    edit: impl Fn(&mut Value),
    context: &Context,
) -> Result<(Registered, Job), Failure> {
    let nomad = &context.cluster.nomad;
    while_still(read, nomad, |current, _| {
        let mut job = current.specification();
        edit(&mut job);
        let submission = nomad.submission(&current.job)?;
        Ok(register(WriteKind::Register, &job, submission, &current.job, context))
    })
}

/// Calls `write` with the current version and all that are kept, and again if it loses a race with a
/// version of the same release. Gives Nomad's reply, and the version that was replaced.
pub fn while_still(
    read: &Job,
    nomad: &Nomad,
    write: impl Fn(&Version, &[Version]) -> Result<http::Result<Registered>, Failure>,
) -> Result<(Registered, Job), Failure> {
    for _ in 0..MAX_ATTEMPTS {
        let versions = nomad.versions(&read.id)?;
        let Some(current) = versions::latest_of_same_release(&versions, read) else {
            return Err(Failure::superseded(match versions.first() {
                Some(other) => format!("someone else has registered v{} since", other.job.version),
                None => "the job was purged".into(),
            }));
        };
        match write(current, &versions)? {
            Ok(reply) if reply.overtaken => {}
            Ok(reply) => return Ok((reply, current.job.clone())),
            Err(error) if error.kind == ErrorKind::Rejected && nomad::error::is_version_conflict(&error) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Err(Failure::superseded("someone else keeps changing the job"))
}

pub fn register(
    kind: WriteKind,
    job: &Value,
    submission: Option<Value>,
    current: &Job,
    context: &Context,
) -> http::Result<Registered> {
    let request = RegisterRequest {
        job,
        submission,
        eval_priority: None,
        policy_override: false,
        previous: Some(current),
    };
    context.write(kind, |permit| context.cluster.nomad.register(permit, &request))
}
