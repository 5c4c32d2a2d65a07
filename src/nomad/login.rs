//! The token that requests carry: given, or traded for a JWT and traded again when it expires.

use std::io::Read;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use ureq::Body;
use ureq::http::Response;

use super::reply::accept;
use super::request::{Needs, Request, escape};
use super::{Error, ErrorKind, Nomad, Result, Settings, web};
use crate::secrets;

const PATIENCE: Duration = Duration::from_secs(15);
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
        url: String,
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
            (None, Some((mut url, bearer))) => {
                if let Some(audience) = &settings.oidc_audience {
                    url = format!(
                        "{url}{}audience={}",
                        if url.contains('?') { '&' } else { '?' },
                        escape(audience)
                    );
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

    pub fn token(&self, nomad: &Nomad) -> Result<Option<String>> {
        match self {
            Self::Given(token) => Ok(token.clone()),
            Self::Login { .. } => self.renew(nomad, None),
        }
    }

    /// A token other than `refused`, if one can be had.
    pub fn renew(&self, nomad: &Nomad, refused: Option<&str>) -> Result<Option<String>> {
        let Self::Login { method, jwt, current } = self else { return Ok(None) };
        let mut current = current.lock().unwrap_or_else(PoisonError::into_inner);
        match &*current {
            Some((token, _)) if Some(token.as_str()) != refused => return Ok(Some(token.clone())),
            Some((_, since)) if since.elapsed() < TOO_YOUNG_TO_EXPIRE => return Ok(None),
            _ => {}
        }
        let token = log_in(nomad, method, &jwt.fetch()?)?;
        *current = Some((token.clone(), Instant::now()));
        Ok(Some(token))
    }
}

impl JwtSource {
    fn fetch(&self) -> Result<String> {
        match self {
            Self::Given(jwt) => Ok(jwt.clone()),
            Self::GitHub { url, bearer } => web::get(url, Some(&format!("Bearer {bearer}")), PATIENCE)
                .and_then(|response| secret_field(accept(response, true)?, "value"))
                .map_err(|error| {
                    refusal(error, "GitHub's OIDC endpoint gave no JWT", "check `id-token: write`")
                }),
        }
    }
}

fn log_in(nomad: &Nomad, method: &str, jwt: &str) -> Result<String> {
    let body = json!({"AuthMethodName": method, "LoginToken": jwt});
    let request = Request::post("/v1/acl/login".into(), &body, Needs::Nothing);
    nomad.send(&request, None, Some(PATIENCE)).and_then(|reply| secret_field(reply, "SecretID")).map_err(
        |error| {
            if error.may_pass() || error.kind == ErrorKind::Unusable {
                return error;
            }
            let hint = "check the JWT's audience and expiry, and the auth method's binding rules";
            refusal(error, &format!("the login with auth method \"{method}\" was refused"), hint)
        },
    )
}

fn refusal(error: Error, what: &str, hint: &str) -> Error {
    let kind = if error.may_pass() { error.kind } else { ErrorKind::Denied };
    Error::new(kind, format!("{what}: {error}")).hint(hint)
}

fn secret_field(response: Response<Body>, field: &str) -> Result<String> {
    let reply: Value = serde_json::from_reader(response.into_body().into_reader().take(1 << 20))
        .map_err(Error::unreadable)?;
    let secret = reply[field].as_str().filter(|secret| !secret.is_empty());
    clean(field, secret.ok_or_else(|| Error::unreadable(format!("it has no {field}")))?)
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
