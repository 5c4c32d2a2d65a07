//! The token that requests carry: given, or traded for a JWT and traded again when it expires.

use std::io::Read;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use ureq::Body;
use ureq::http::Response;
use url::Url;

use super::error::{NAMES, classify, foreign_reply};
use super::settings::Settings;
use crate::http::{Error, ErrorKind, Request, Result, accept, web};
use crate::secrets;

const GITHUB_TIMEOUT: Duration = Duration::from_secs(15);
/// A token that is turned down this soon after the login lacks a right; it has not expired.
const TOO_YOUNG_TO_EXPIRE: Duration = Duration::from_millis(900);

pub enum Credentials {
    Given(Option<String>),
    Login { method: String, jwt: JwtSource, current: Mutex<Option<(String, Instant)>> },
}

pub enum JwtSource {
    Given(String),
    /// GitHub's JWTs last minutes, so each login asks for a new one.
    GitHub {
        url: Url,
        bearer: String,
    },
}

impl Credentials {
    pub fn new(settings: &Settings) -> Result<Self> {
        let token = settings.token.as_deref().map(|token| clean("the Nomad token", token)).transpose()?;
        let Some(method) = settings.auth_method.clone() else {
            return Ok(Self::Given(token.filter(|token| !token.is_empty())));
        };
        let github = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let endpoint = github("ACTIONS_ID_TOKEN_REQUEST_URL").zip(github("ACTIONS_ID_TOKEN_REQUEST_TOKEN"));
        let jwt = match (&settings.login_token, endpoint) {
            (Some(jwt), _) => JwtSource::Given(clean("NOMAD_LOGIN_TOKEN", jwt)?),
            (None, Some((url, bearer))) => {
                let mut url = Url::parse(&url).map_err(|_| {
                    Error::new(ErrorKind::Settings, "ACTIONS_ID_TOKEN_REQUEST_URL is not a URL")
                })?;
                if let Some(audience) = &settings.oidc_audience {
                    url.query_pairs_mut().append_pair("audience", audience);
                }
                JwtSource::GitHub { url, bearer: clean("ACTIONS_ID_TOKEN_REQUEST_TOKEN", &bearer)? }
            }
            (None, None) => {
                return Err(Error::new(ErrorKind::Settings, "--auth-method needs a JWT, and there is none")
                    .hint(
                        "set NOMAD_LOGIN_TOKEN, or on GitHub give the job `permissions: id-token: write`",
                    ));
            }
        };
        Ok(Self::Login { method, jwt, current: Mutex::default() })
    }

    /// `send` delivers a login request, if one is needed.
    pub fn token(&self, send: impl Fn(&Request) -> Result<Response<Body>>) -> Result<Option<String>> {
        match self {
            Self::Given(token) => Ok(token.clone()),
            Self::Login { .. } => self.renew(None, send),
        }
    }

    /// A token other than `refused`, if one can be had.
    pub fn renew(
        &self,
        refused: Option<&str>,
        send: impl Fn(&Request) -> Result<Response<Body>>,
    ) -> Result<Option<String>> {
        let Self::Login { method, jwt, current } = self else { return Ok(None) };
        let mut current = current.lock().unwrap_or_else(PoisonError::into_inner);
        match &*current {
            Some((token, _)) if Some(token.as_str()) != refused => return Ok(Some(token.clone())),
            Some((_, since)) if since.elapsed() < TOO_YOUNG_TO_EXPIRE => return Ok(None),
            _ => {}
        }
        let token = log_in(method, &jwt.fetch()?, send)?;
        *current = Some((token.clone(), Instant::now()));
        Ok(Some(token))
    }
}

impl JwtSource {
    fn fetch(&self) -> Result<String> {
        match self {
            Self::Given(jwt) => Ok(jwt.clone()),
            Self::GitHub { url, bearer } => web::get(url, Some(&format!("Bearer {bearer}")), GITHUB_TIMEOUT)
                .and_then(|response| accept(&NAMES, response, |status, body| classify(status, body, true)))
                .and_then(|response| secret_field(response, "value"))
                .map_err(|error| {
                    refusal(error, "GitHub's OIDC endpoint gave no JWT", "check `id-token: write`")
                }),
        }
    }
}

fn log_in(method: &str, jwt: &str, send: impl Fn(&Request) -> Result<Response<Body>>) -> Result<String> {
    let body = json!({"AuthMethodName": method, "LoginToken": jwt});
    send(&Request::post("/v1/acl/login", &body)).and_then(|reply| secret_field(reply, "SecretID")).map_err(
        |error| {
            if error.is_retryable() || error.kind == ErrorKind::Unusable {
                return error;
            }
            let hint = login_hint(&error.to_string());
            refusal(error, &format!("the login with auth method \"{method}\" was refused"), hint)
        },
    )
}

fn login_hint(reply: &str) -> &'static str {
    if reply.contains("auth-method") && reply.contains("not found") {
        "Nomad has no auth method of that name: see `nomad acl auth-method list`, or create it as ci-examples/access/setup.sh does"
    } else if reply.contains("bindings matched") {
        "the JWT is good, but no binding rule gives it a role: compare its repository, ref and environment with `nomad acl binding-rule list`"
    } else if reply.contains("ACL support disabled") {
        "this cluster has no ACLs, so it needs no login: leave the auth method out"
    } else {
        "check the JWT's audience and expiry, and the auth method's binding rules"
    }
}

fn refusal(error: Error, what: &str, hint: &str) -> Error {
    let kind = if error.is_retryable() { error.kind } else { ErrorKind::Denied };
    Error::new(kind, format!("{what}: {error}")).hint(hint)
}

fn secret_field(response: Response<Body>, field: &str) -> Result<String> {
    let reply: Value =
        serde_json::from_reader(response.into_body().into_reader().take(1 << 20)).map_err(foreign_reply)?;
    let secret = reply[field].as_str().filter(|secret| !secret.is_empty());
    clean(field, secret.ok_or_else(|| foreign_reply(format!("it has no {field}")))?)
}

/// Masks a credential, and drops the stray newline that pasting leaves.
fn clean(name: &str, secret: &str) -> Result<String> {
    secrets::register(secret);
    let secret = secret.trim();
    if !secret.chars().all(|c| c.is_ascii_graphic()) {
        return Err(Error::new(
            ErrorKind::Settings,
            format!("{name} has a space or a control character inside it"),
        ));
    }
    Ok(secret.to_owned())
}
