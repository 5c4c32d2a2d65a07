//! Proof that the token sees every namespace. A node's allocation list silently leaves out what
//! the token may not read, and so does the list of namespaces.

use std::collections::BTreeSet;

use super::client::Nomad;
use super::model::{Policy, Token};
use super::request::{Needs, Query, Request};
use crate::http::{Error, ErrorKind, Result, escape};

impl Nomad {
    /// A namespace that does not exist can be read only under a wildcard rule. A narrower rule can
    /// still override that one, so each name in the token's policies is tried too: Nomad stays the
    /// judge of what the rules mean.
    pub fn require_all_namespaces(&self) -> Result<()> {
        self.require_namespace("*")?;
        let get = |path: String| Request::get(path, Needs::Nothing);
        let token = match self.call::<Token>(&get("/v1/acl/token/self".into())) {
            // How Nomad answers when ACLs are off (before 1.11), or to a request with no token.
            Err(error)
                if matches!(error.kind, ErrorKind::Rejected | ErrorKind::NotFound | ErrorKind::Denied) =>
            {
                None
            }
            other => Some(other?),
        };
        if token.is_some_and(|token| token.kind == "management") {
            return Ok(());
        }
        // A token that is not a management token is shown its own policies only.
        let policies: Vec<Policy> = match self.call(&get("/v1/acl/policies".into())) {
            Err(error) if error.message.contains("ACL support disabled") => return Ok(()),
            other => other?,
        };
        if policies.is_empty() {
            return Err(no_access("the token's policies cannot be read"));
        }
        let mut names = BTreeSet::new();
        for policy in policies {
            let policy: Policy = self.call(&get(format!("/v1/acl/policy/{}", escape(&policy.name))))?;
            let words = policy.rules.split(|c: char| !c.is_ascii_alphanumeric() && !"-*".contains(c));
            names.extend(words.filter(|word| !word.is_empty()).map(str::to_owned));
        }
        for name in &names {
            self.require_namespace(name)?;
        }
        Ok(())
    }

    fn require_namespace(&self, pattern: &str) -> Result<()> {
        let namespace = pattern.replace('*', &format!("{:x}", fastrand::u64(..)));
        match self.in_namespace(&namespace).read(&Query::allocations("any")) {
            Err(error) if error.kind == ErrorKind::Denied => {
                Err(no_access(&format!("the token lacks read-job in namespace \"{pattern}\"")))
            }
            other => other.map(drop),
        }
    }
}

fn no_access(why: &str) -> Error {
    Error::new(ErrorKind::Denied, format!("cannot see the allocations of all namespaces: {why}"))
        .hint("the token needs namespace \"*\" { capabilities = [\"read-job\"] }, with no narrower rule that lacks it")
}
