//! Requests about one repository, with the login that its registry asks for. A credential goes only to
//! that registry and to the token service that it names.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::Read;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::Value;
use ureq::http::{HeaderMap, Method};
use url::{Origin, Url, form_urlencoded};

use super::challenge::Challenge;
use super::credentials::{Credentials, Login, Secret};
use super::name::{ImageName, may_visit};
use crate::deadline::Deadline;
use crate::http::{self, ErrorKind, Notice, Notify, web};
use crate::secrets;

/// A registry answers 404 for a manifest of a type that is not listed.
const ACCEPT: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, */*";
/// The size of manifest that the distribution spec asks clients to take.
const MAX_BYTES: u64 = 4 << 20;
const MAX_REDIRECTS: usize = 5;
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(600)];
/// How long one request may wait out a rate limit. That is added to the time for the look-up.
const RATE_LIMIT_PATIENCE: Duration = Duration::from_secs(30);

pub struct Reply {
    pub status: u16,
    headers: HeaderMap,
    pub body: Vec<u8>,
    url: Url,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// `Null` if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

pub struct Session {
    pub image: ImageName,
    login: Option<Login>,
    api: Url,
    /// Set once the registry has asked for a login.
    credentials: Option<Credentials>,
    /// For the registry, and for each other one that it has redirected to.
    authorizations: HashMap<Origin, String>,
    pub deadline: Cell<Deadline>,
    notify: Notify,
}

impl Session {
    pub fn new(image: ImageName, login: Option<Login>, deadline: Deadline, notify: Notify) -> Result<Self> {
        let api = image.api().with_context(|| format!("{} is not a host's name", image.registry()))?;
        Ok(Self {
            image,
            login,
            api,
            credentials: None,
            authorizations: HashMap::new(),
            deadline: deadline.into(),
            notify,
        })
    }

    /// `path` follows the repository's name.
    pub fn request(&mut self, method: &Method, path: &str) -> Result<Reply> {
        let path = format!("./{}/{path}", self.image.repository());
        let mut reply = self.follow(method, &path)?;
        // This is how a registry on loopback says that it speaks TLS.
        if reply.status == 400 && self.api.scheme() == "http" {
            self.api = Url::parse(&format!("https://{}/v2/", self.image.registry()))?;
            reply = self.follow(method, &path)?;
        }
        // Some registries hide from a stranger what they have, and ask for a login only at their root.
        if reply.status == 404 && self.credentials.is_none() {
            let root = self.follow(&Method::GET, "")?;
            if root.status == 401 {
                reply = root;
            }
        }
        while reply.status == 401
            && !self.authorizations.contains_key(&reply.url.origin())
            && self.authorizations.len() <= MAX_REDIRECTS
        {
            let authorization = self.answer(&reply)?;
            self.authorizations.insert(reply.url.origin(), authorization);
            reply = self.follow(method, &path)?;
        }
        Ok(reply)
    }

    /// Some registries give anyone a token, and then answer 404 for all that it may not see.
    pub fn sees_repository(&mut self) -> Result<bool> {
        let has_login = self.credentials.as_ref().is_some_and(|known| known.secret.is_some());
        let is_anonymous =
            self.authorizations.keys().any(|origin| !has_login || *origin != self.api.origin());
        Ok(!is_anonymous || self.request(&Method::GET, "tags/list?n=1")?.status == 200)
    }

    /// Why `reply`, which came from `who`, settles nothing.
    pub fn refusal(&self, who: &str, reply: &Reply) -> String {
        let json = reply.json();
        let body = String::from_utf8_lossy(&reply.body);
        let said = json["errors"][0]["message"].as_str().or(json["details"].as_str()).unwrap_or(body.trim());
        let said = self.credentials.as_ref().map_or_else(|| said.to_owned(), |known| known.masked_in(said));
        let answer = format!("{who} answers {}", http::describe_reply(reply.status, &said));
        match (reply.status, &self.credentials) {
            (401 | 403, Some(credentials)) => {
                format!("{answer} {}, so the repository is private or does not exist", credentials.origin)
            }
            (429, _) => format!("{answer}, which is its rate limit"),
            _ => answer,
        }
    }

    /// Another host than the image's own gets no login.
    fn answer(&mut self, refused: &Reply) -> Result<String> {
        let headers = refused.headers.get_all("WWW-Authenticate").iter();
        let challenge = headers.filter_map(|header| header.to_str().ok()).find_map(Challenge::parse);
        let challenge = challenge.with_context(|| self.refusal(self.image.registry(), refused))?;
        let is_own = refused.url.origin() == self.api.origin();
        if is_own {
            // A helper that hangs leaves time to ask without it.
            let patience = self.time_left() * 2 / 3;
            self.credentials = Some(Credentials::find(&self.image, self.login.as_ref(), patience));
        }
        let secret = self.credentials.as_ref().and_then(|known| known.secret.as_ref()).filter(|_| is_own);
        match (challenge, secret) {
            (Challenge::Basic, Some(Secret::Basic { header, .. })) => Ok(header.clone()),
            (Challenge::Basic, _) => bail!(self.refusal(self.image.registry(), refused)),
            (Challenge::Bearer { realm, service, scope }, _) => {
                let own_scope = format!("repository:{}:pull", self.image.repository());
                let mut fields = vec![("scope", scope.filter(|_| !is_own).unwrap_or(own_scope))];
                fields.extend(service.map(|service| ("service", service)));
                Ok(format!("Bearer {}", self.token(&realm, fields, secret)?))
            }
        }
    }

    fn token(&self, realm: &str, fields: Vec<(&str, String)>, secret: Option<&Secret>) -> Result<String> {
        let who = format!("the token service of {}", self.image.registry());
        let url = Url::parse(realm).ok().filter(|url| may_visit(&self.api, url));
        let mut url = url.with_context(|| format!("{who} is not an https URL"))?;
        let reply = match secret {
            Some(Secret::IdentityToken(token)) => {
                let form = form_urlencoded::Serializer::new(String::new())
                    .extend_pairs(fields)
                    .append_pair("grant_type", "refresh_token")
                    .append_pair("client_id", "nomad-gate")
                    .append_pair("refresh_token", token)
                    .finish();
                self.send(
                    &Method::POST,
                    &url,
                    &[("Content-Type", "application/x-www-form-urlencoded")],
                    Some(&form),
                )?
            }
            Some(Secret::Basic { header, .. }) => {
                url.query_pairs_mut().extend_pairs(fields);
                self.send(&Method::GET, &url, &[("Authorization", header)], None)?
            }
            None => {
                url.query_pairs_mut().extend_pairs(fields);
                self.send(&Method::GET, &url, &[], None)?
            }
        };
        if reply.status != 200 {
            bail!(self.refusal(&who, &reply));
        }
        let json = reply.json();
        let mut tokens = ["token", "access_token"].into_iter().filter_map(|name| json[name].as_str());
        let token = tokens.find(|token| !token.is_empty()).with_context(|| format!("{who} sent no token"))?;
        secrets::register(token);
        Ok(token.to_owned())
    }

    fn follow(&self, method: &Method, path: &str) -> Result<Reply> {
        let mut url = self.api.join(path)?;
        for _ in 0..=MAX_REDIRECTS {
            let mut headers = vec![("Accept", ACCEPT)];
            headers.extend(
                self.authorizations.get(&url.origin()).map(|value| ("Authorization", value.as_str())),
            );
            let reply = self.send(method, &url, &headers, None)?;
            let (300..400, Some(location)) = (reply.status, reply.header("Location")) else {
                return Ok(reply);
            };
            let next = url.join(location).ok().filter(|next| may_visit(&self.api, next));
            url = next.with_context(|| {
                format!("{} redirects to what is not an https URL", self.image.registry())
            })?;
        }
        bail!("{} redirects more than {MAX_REDIRECTS} times", self.image.registry())
    }

    fn send(
        &self,
        method: &Method,
        url: &Url,
        headers: &[(&str, &str)],
        body: Option<&str>,
    ) -> Result<Reply> {
        let mut reply = self.attempt(method, url, headers, body);
        for pause in PAUSES {
            let may_pass = match &reply {
                Ok(reply) => reply.status >= 500,
                Err(error) => error.kind == ErrorKind::Transient,
            };
            if !may_pass || self.time_left() < pause * 2 {
                break;
            }
            std::thread::sleep(pause);
            reply = self.attempt(method, url, headers, body);
        }
        let mut waited = Duration::ZERO;
        while let Ok(limited @ Reply { status: 429, .. }) = &reply {
            let asked = limited
                .header("Retry-After")
                .and_then(|seconds| seconds.parse().ok())
                .map(Duration::from_secs);
            // The look-ups of a run are made together, and must not all come back together.
            let pause = asked.unwrap_or(waited / 2).max(Duration::from_secs(1));
            if waited.saturating_add(pause) > RATE_LIMIT_PATIENCE {
                break;
            }
            let pause = pause + Duration::from_millis(fastrand::u64(..1000));
            std::thread::sleep(pause);
            waited += pause;
            self.deadline.set(self.deadline.get().later_by(pause));
            reply = self.attempt(method, url, headers, body);
        }
        reply.with_context(|| format!("cannot reach {}", url.origin().ascii_serialization()))
    }

    fn attempt(
        &self,
        method: &Method,
        url: &Url,
        headers: &[(&str, &str)],
        body: Option<&str>,
    ) -> http::Result<Reply> {
        let started = Instant::now();
        let response = web::send(method, url, headers, body, self.time_left());
        let status =
            response.as_ref().map_or_else(http::Error::to_string, |one| one.status().as_u16().to_string());
        // A query can hold a signature.
        let target = format!("{}{}", url.origin().ascii_serialization(), url.path());
        (self.notify)(Notice::Trace(format!(
            "{method} {target}: {status} in {} ms",
            started.elapsed().as_millis()
        )));
        let (head, stream) = response?.into_parts();
        let mut body = Vec::new();
        let read = stream.into_reader().take(MAX_BYTES + 1).read_to_end(&mut body);
        read.map_err(|error| {
            http::Error::new(ErrorKind::Transient, format!("the reply was cut short ({error})"))
        })?;
        if body.len() as u64 > MAX_BYTES {
            return Err(http::Error::new(
                ErrorKind::Unusable,
                format!("a reply is over {} MiB", MAX_BYTES >> 20),
            ));
        }
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, body, url: url.clone() })
    }

    /// Never zero, which ureq would take for a second.
    fn time_left(&self) -> Duration {
        self.deadline.get().cap(http::FIRST_READ_TIMEOUT).max(Duration::from_millis(1))
    }
}
