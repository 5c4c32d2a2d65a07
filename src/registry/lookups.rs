//! A run's look-ups. Each is made once, so that a push in the middle cannot give a tag two meanings.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::client::{self, Absence};
use super::credentials::Login;
use super::name::ImageName;
use super::session::Session;
use crate::deadline::Deadline;
use crate::http::Notify;

/// Cheap to clone. Clones share what has been looked up.
#[derive(Clone)]
pub struct Registries(Arc<Shared>);

type Slot = Arc<Mutex<Option<Result<Found, Absence>>>>;

struct Shared {
    notify: Notify,
    slots: Mutex<HashMap<(ImageName, Option<Login>), Slot>>,
    /// The first answer for each name, whichever login got it.
    digests: Mutex<HashMap<ImageName, String>>,
}

struct Found {
    session: Session,
    digest: String,
    architectures: Option<Result<Vec<String>, Absence>>,
}

impl Registries {
    /// Sends nothing yet.
    pub fn new(notify: Notify) -> Self {
        Self(Arc::new(Shared { notify, slots: Mutex::default(), digests: Mutex::default() }))
    }

    pub fn digest(&self, image: &str, login: Option<Login>, deadline: Deadline) -> Result<String, Absence> {
        self.with_image(image, login, deadline, |found| Ok(found.digest.clone()))
    }

    pub fn architectures(
        &self,
        image: &str,
        login: Option<Login>,
        deadline: Deadline,
    ) -> Result<Vec<String>, Absence> {
        self.with_image(image, login, deadline, |Found { session, digest, architectures }| {
            session.deadline.set(deadline);
            architectures.get_or_insert_with(|| Ok(client::architectures(session, digest)?)).clone()
        })
    }

    fn with_image<T>(
        &self,
        image: &str,
        login: Option<Login>,
        deadline: Deadline,
        read: impl FnOnce(&mut Found) -> Result<T, Absence>,
    ) -> Result<T, Absence> {
        let name = ImageName::parse(image).map_err(|why| match image.starts_with('[') {
            true => Absence::Unknown("a registry that is named by an IPv6 address cannot be asked".into()),
            false => Absence::Missing(format!("that is not an image's name ({why})")),
        })?;
        let slot = lock(&self.0.slots).entry((name.clone(), login.clone())).or_default().clone();
        match lock(&slot).get_or_insert_with(|| self.find(name, login, deadline)) {
            Ok(found) => read(found),
            Err(absence) => Err(absence.clone()),
        }
    }

    fn find(&self, name: ImageName, login: Option<Login>, deadline: Deadline) -> Result<Found, Absence> {
        let mut session = Session::new(name.clone(), login, deadline, self.0.notify.clone())?;
        let digest = client::digest(&mut session)?;
        let digest = lock(&self.0.digests).entry(name).or_insert(digest).clone();
        Ok(Found { session, digest, architectures: None })
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
