//! An image's name as Docker reads it, and where its registry is.

use oci_spec::distribution::Reference;
use url::{Host, Url};

const DOCKER_HUB: &str = "docker.io";

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ImageName(Reference);

impl ImageName {
    pub fn parse(text: &str) -> Result<Self, String> {
        text.parse().map(Self).map_err(|error| error.to_string())
    }

    pub fn registry(&self) -> &str {
        self.0.registry()
    }

    pub fn repository(&self) -> &str {
        self.0.repository()
    }

    pub fn digest(&self) -> Option<&str> {
        self.0.digest()
    }

    /// Docker ignores a tag beside a digest.
    pub fn tag_or_digest(&self) -> &str {
        self.0.digest().or(self.0.tag()).unwrap_or("latest")
    }

    /// The root of the API. Only loopback gets plain HTTP.
    pub fn api(&self) -> Option<Url> {
        let host = if self.registry() == DOCKER_HUB { "registry-1.docker.io" } else { self.registry() };
        let plain = Url::parse(&format!("http://{host}/v2/")).ok()?;
        if is_loopback(&plain) { Some(plain) } else { Url::parse(&format!("https://{host}/v2/")).ok() }
    }

    /// What `docker login` files this registry's credentials under.
    pub fn credentials_key(&self) -> &str {
        if self.registry() == DOCKER_HUB { "https://index.docker.io/v1/" } else { self.registry() }
    }

    /// `address` is a host, or a URL such as an `auth` block's `server_address` may be.
    pub fn is_served_by(&self, address: &str) -> bool {
        let address = address.split_once("://").map_or(address, |(_, rest)| rest);
        match address.split('/').next().unwrap_or_default() {
            "index.docker.io" | "registry-1.docker.io" | "registry.hub.docker.com" | "hub.docker.com" => {
                self.registry() == DOCKER_HUB
            }
            host => host.eq_ignore_ascii_case(self.registry()),
        }
    }
}

/// The first name to be parsed waits for a large pattern to compile, which must not count against a registry.
pub fn prepare() {
    _ = ImageName::parse("image");
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Whether a registry at `api` may send us on to `url`: by TLS, or from loopback to loopback.
pub fn may_visit(api: &Url, url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(api) && is_loopback(url))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_docker_reads_them() {
        let hub = "https://registry-1.docker.io/v2/";
        for (text, api, repository, tag) in [
            ("redis", hub, "library/redis", "latest"),
            ("shop/web:1.2", hub, "shop/web", "1.2"),
            ("index.docker.io/redis:7", hub, "library/redis", "7"),
            ("registry.test/a/b/c:v1", "https://registry.test/v2/", "a/b/c", "v1"),
            ("registry.test:80/web", "https://registry.test:80/v2/", "web", "latest"),
            ("localhost.test:5000/web", "https://localhost.test:5000/v2/", "web", "latest"),
            ("localhost:5000/web", "http://localhost:5000/v2/", "web", "latest"),
            ("127.0.0.2:5000/web:1", "http://127.0.0.2:5000/v2/", "web", "1"),
        ] {
            let name = ImageName::parse(text).unwrap();
            let read = (name.api().unwrap().to_string(), name.repository(), name.tag_or_digest());
            assert_eq!(read, (api.to_owned(), repository, tag), "{text}");
        }
    }

    #[test]
    fn a_server_address_names_one_registry() {
        let hub = ImageName::parse("shop/web").unwrap();
        assert!(hub.is_served_by("https://index.docker.io/v1/") && hub.is_served_by("docker.io"));
        assert!(!hub.is_served_by("registry.test"));
        let own = ImageName::parse("registry.test:5000/web").unwrap();
        assert!(own.is_served_by("https://registry.test:5000/v2/"));
        assert!(!own.is_served_by("registry.test") && !own.is_served_by("index.docker.io"));
    }

    #[test]
    fn plain_http_is_for_loopback_only() {
        for (api, url, may) in [
            ("https://registry.test", "https://auth.test/token", true),
            ("https://registry.test", "http://auth.test/token", false),
            ("https://registry.test", "http://127.0.0.1:1/token", false),
            ("http://127.0.0.1:1", "http://auth.test/token", false),
            ("http://127.0.0.1:1", "http://127.0.0.1:2/token", true),
        ] {
            assert_eq!(may_visit(&api.parse().unwrap(), &url.parse().unwrap()), may, "{api} to {url}");
        }
    }
}
