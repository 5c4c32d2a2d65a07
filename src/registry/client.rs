//! The two things that a registry is asked, and what its answers mean.

use anyhow::{Context, bail};
use serde_json::Value;
use ureq::http::Method;

use super::session::{Reply, Session};
use crate::digest;

/// The distribution spec's codes for it, and Harbor's.
const NO_SUCH_THING: [&str; 3] = ["MANIFEST_UNKNOWN", "NAME_UNKNOWN", "NOT_FOUND"];

/// Why something was not found.
#[derive(Clone, Debug)]
pub enum Absence {
    /// Whoever keeps such things says that there is none.
    Missing(String),
    Unknown(String),
}

impl From<anyhow::Error> for Absence {
    fn from(error: anyhow::Error) -> Self {
        Self::Unknown(format!("{error:#}"))
    }
}

/// For an image with several architectures, it is the index's.
pub fn digest(session: &mut Session) -> Result<String, Absence> {
    let path = format!("manifests/{}", session.image.tag_or_digest());
    // Docker Hub does not count a HEAD as a pull.
    let mut reply = session.request(&Method::HEAD, &path)?;
    if reply.status == 200
        && let Some(digest) = session.image.digest().or(reply.header("Docker-Content-Digest"))
        && is_digest(digest)
    {
        return Ok(digest.to_owned());
    }
    // Only a body says whose 404 it is, and a registry need not send the digest.
    if matches!(reply.status, 200 | 404 | 405) {
        reply = session.request(&Method::GET, &path)?;
    }
    let may_be_hidden = reply.status == 404 && says_there_is_none(&reply) && !session.sees_repository()?;
    let registry = session.image.registry();
    match reply.status {
        _ if may_be_hidden => Err(Absence::Unknown(format!(
            "{registry} shows none of that repository with no login, so it is private or does not exist"
        ))),
        200 if reply.json()["schemaVersion"] == 2 => Ok(format!("sha256:{}", digest::of(&reply.body))),
        200 => Err(Absence::Unknown(format!("what {registry} sends is not an image's manifest"))),
        404 if says_there_is_none(&reply) => {
            let what = match (&reply.json()["errors"][0]["code"], session.image.digest()) {
                (code, _) if code == "NAME_UNKNOWN" => "repository",
                (_, Some(_)) => "digest",
                (_, None) => "tag",
            };
            Err(Absence::Missing(format!("its registry has no such {what}")))
        }
        _ => Err(Absence::Unknown(session.refusal(registry, &reply))),
    }
}

/// By Go's names, which Nomad uses too. Empty if the image does not say.
pub fn architectures(session: &mut Session, digest: &str) -> anyhow::Result<Vec<String>> {
    let manifest = read(session, &format!("manifests/{digest}"))?;
    let platforms = match manifest["manifests"].as_array() {
        Some(entries) => entries.iter().map(|entry| entry["platform"].clone()).collect(),
        None => {
            let config = manifest["config"]["digest"].as_str().filter(|digest| is_digest(digest));
            vec![read(session, &format!("blobs/{}", config.context("its manifest names no configuration")?))?]
        }
    };
    let names = platforms.iter().filter_map(|platform| platform["architecture"].as_str());
    // An index lists attestations under `unknown`.
    let mut names: Vec<String> =
        names.filter(|name| !matches!(*name, "" | "unknown")).map(String::from).collect();
    names.sort();
    names.dedup();
    Ok(names)
}

fn read(session: &mut Session, path: &str) -> anyhow::Result<Value> {
    let reply = session.request(&Method::GET, path)?;
    if reply.status != 200 {
        bail!(session.refusal(session.image.registry(), &reply));
    }
    Ok(reply.json())
}

/// A router with no backend answers 404 too, and so does a registry that has the image in a form that we do not take.
fn says_there_is_none(reply: &Reply) -> bool {
    let error = &reply.json()["errors"][0];
    let text = |field: &str| error[field].as_str().unwrap_or_default();
    NO_SUCH_THING.contains(&text("code")) && !text("message").to_ascii_lowercase().contains("accept header")
}

/// It goes into a job and into URLs, so nothing else may pass for one.
fn is_digest(text: &str) -> bool {
    let Some((algorithm, hex)) = text.split_once(':') else { return false };
    matches!((algorithm, hex.len()), ("sha256", 64) | ("sha384", 96) | ("sha512", 128))
        && hex.bytes().all(|byte| byte.is_ascii_hexdigit())
}
