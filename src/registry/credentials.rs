//! Whose login a look-up uses: the task's, or else the runner's.

use std::sync::mpsc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use docker_credential::{CredentialRetrievalError as Fault, DockerCredential};

use super::name::ImageName;
use crate::secrets;

/// A task's `auth` block.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Login {
    pub username: String,
    pub password: String,
    pub server_address: Option<String>,
}

pub enum Secret {
    /// The value of an `Authorization` header, and the password in it.
    Basic { header: String, password: String },
    /// What some registries give `docker login` to keep in place of the password.
    IdentityToken(String),
}

pub struct Credentials {
    pub secret: Option<Secret>,
    /// For messages: `with the task's auth block`.
    pub origin: String,
}

impl Credentials {
    pub fn find(image: &ImageName, login: Option<&Login>, timeout: Duration) -> Self {
        let is_for_image =
            |login: &&Login| login.server_address.as_ref().is_none_or(|one| image.is_served_by(one));
        if let Some(login) = login.filter(is_for_image) {
            let secret = Some(basic(&login.username, &login.password));
            return Self { secret, origin: "with the task's auth block".into() };
        }
        let without = |why: &str| Self { secret: None, origin: format!("with no login{why}") };
        let secret = match of_runner(image.credentials_key().to_owned(), timeout) {
            Some(Ok(DockerCredential::UsernamePassword(user, password))) => basic(&user, &password),
            Some(Ok(DockerCredential::IdentityToken(token))) => {
                secrets::register(&token);
                Secret::IdentityToken(token)
            }
            // A helper's output may hold a secret.
            Some(Err(Fault::HelperFailure { helper, .. })) => {
                return without(&format!(", as {helper} gave none"));
            }
            Some(Err(Fault::HelperCommunicationError | Fault::MalformedHelperResponse)) => {
                return without(", as the Docker credential helper is missing or broken");
            }
            Some(Err(Fault::CredentialDecodingError | Fault::CredentialMismatchError)) => {
                return without(", as the one in the Docker config cannot be decoded");
            }
            Some(Err(_)) => return without(""),
            None => return without(", as the Docker credential helper gave no answer in time"),
        };
        Self { secret: Some(secret), origin: "with the runner's Docker login".into() }
    }

    /// A password is not masked everywhere, since `render` has to print the job that holds it.
    pub fn masked_in(&self, text: &str) -> String {
        match &self.secret {
            Some(Secret::Basic { password, .. }) if !password.is_empty() => {
                text.replace(password, secrets::MASK)
            }
            _ => text.to_owned(),
        }
    }
}

fn basic(user: &str, password: &str) -> Secret {
    let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
    secrets::register(&encoded);
    Secret::Basic { header: format!("Basic {encoded}"), password: password.to_owned() }
}

/// On a thread that can be left behind, because a helper may wait for ever for a keychain to be unlocked.
fn of_runner(key: String, timeout: Duration) -> Option<Result<DockerCredential, Fault>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(docker_credential::get_credential(&key))).ok()?;
    receiver.recv_timeout(timeout).ok()
}
