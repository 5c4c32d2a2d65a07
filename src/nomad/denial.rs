//! Saying which right a denied request lacked. Nomad's own answer is only "Permission denied".

use super::request::Needs;
use crate::http::{Error, ErrorKind};

pub fn explain(error: Error, needs: Needs, namespace: &str, had_token: bool) -> Error {
    let (what, rule) = match needs {
        Needs::Capability(capability) => (
            format!("{capability} in namespace \"{namespace}\""),
            format!("namespace \"{namespace}\" {{ capabilities = [\"{capability}\"] }}"),
        ),
        Needs::Node(policy) => (format!("node:{policy}"), format!("node {{ policy = \"{policy}\" }}")),
        Needs::Nothing => return error,
    };
    let said = error.message.to_ascii_lowercase();
    let hint = if said.starts_with("http 401") || said.starts_with("http 407") {
        "a proxy wants credentials: check NOMAD_HTTP_AUTH, or those in the proxy's address".to_owned()
    } else if !had_token {
        "no token was sent: set NOMAD_TOKEN, or log in with --auth-method".to_owned()
    } else if said.contains("token expired") || said.contains("token not found") {
        "the token has expired, or belongs to another cluster: check NOMAD_TOKEN".to_owned()
    } else {
        format!("check that the token is valid, and that its policy has {rule}")
    };
    Error::new(ErrorKind::Denied, format!("access denied: this needs {what}; the answer was {error}"))
        .hint(hint)
}
