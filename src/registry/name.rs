//! An image's name as Docker reads it, and where its registry is.

use url::{Host, Url};

const DOCKER_HUB: &str = "docker.io";

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ImageName {
    registry: String,
    repository: String,
    tag: Option<String>,
    digest: Option<String>,
}

impl ImageName {
    /// Reads `[REGISTRY/]REPOSITORY[:TAG][@DIGEST]`. The parts go into a URL, so each is checked.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (name, digest) = text.split_once('@').map_or((text, None), |(name, digest)| (name, Some(digest)));
        let (name, tag) = match name.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (name, None),
        };
        let (registry, path) = match name.split_once('/') {
            Some(("index.docker.io", path)) => (DOCKER_HUB, path),
            Some((host, path)) if host == "localhost" || host.contains(['.', ':']) => (host, path),
            _ => (DOCKER_HUB, name),
        };
        let rules = [
            (is_host(registry), "its registry must be a host, with or without a port"),
            (name.len() <= 255, "its repository must be at most 255 characters long"),
            (path.split('/').all(is_path_part), "its repository must be lowercase letters and digits"),
            (
                tag.is_none_or(is_tag),
                "its tag must be up to 128 letters, digits, dots, dashes or underscores",
            ),
            (digest.is_none_or(is_digest), "its digest must be sha256: and 64 hexadecimal digits"),
        ];
        if let Some((_, rule)) = rules.iter().find(|(holds, _)| !holds) {
            return Err((*rule).to_owned());
        }
        let is_official = registry == DOCKER_HUB && !path.contains('/');
        Ok(Self {
            registry: registry.to_owned(),
            repository: if is_official { format!("library/{path}") } else { path.to_owned() },
            tag: tag.map(String::from),
            digest: digest.map(String::from),
        })
    }

    pub fn registry(&self) -> &str {
        &self.registry
    }

    pub fn repository(&self) -> &str {
        &self.repository
    }

    pub fn digest(&self) -> Option<&str> {
        self.digest.as_deref()
    }

    /// Docker ignores a tag beside a digest.
    pub fn tag_or_digest(&self) -> &str {
        self.digest().or(self.tag.as_deref()).unwrap_or("latest")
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

fn is_host(text: &str) -> bool {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, Some(port)),
        _ => (text, None),
    };
    Host::parse(host).is_ok() && port.is_none_or(|port| port.parse::<u16>().is_ok())
}

/// Runs of lowercase letters and digits, with `.`, `_`, `__` or dashes between them.
fn is_path_part(part: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator = |gap: &str| matches!(gap, "." | "_" | "__") || gap.chars().all(|c| c == '-');
    part.starts_with(is_plain) && part.ends_with(is_plain) && part.split(is_plain).all(is_separator)
}

fn is_tag(tag: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    tag.len() <= 128 && tag.starts_with(is_word) && tag.chars().all(|c| is_word(c) || c == '.' || c == '-')
}

fn is_digest(digest: &str) -> bool {
    digest.split_once(':').is_some_and(|(algorithm, hex)| {
        matches!((algorithm, hex.len()), ("sha256", 64) | ("sha384", 96) | ("sha512", 128))
            && hex.chars().all(|c| c.is_ascii_hexdigit())
    })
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
            ("[::1]:5000/my__web--a.b:_1", "http://[::1]:5000/v2/", "my__web--a.b", "_1"),
        ] {
            let name = ImageName::parse(text).unwrap();
            let read = (name.api().unwrap().to_string(), name.repository(), name.tag_or_digest());
            assert_eq!(read, (api.to_owned(), repository, tag), "{text}");
        }
    }

    #[test]
    fn a_name_that_docker_refuses_is_refused_with_the_part_at_fault() {
        for (text, part) in [
            ("", "repository"),
            ("Shop/Web", "repository"),
            ("shop//web", "repository"),
            ("registry.test/../web", "repository"),
            ("web?x=1", "repository"),
            ("web:", "tag"),
            ("web:-1", "tag"),
            ("web:1 ", "tag"),
            ("web@sha256:abc", "digest"),
            ("registry.test:port/web", "registry"),
            ("registry .test/web", "registry"),
        ] {
            let error = ImageName::parse(text).err().unwrap_or_default();
            assert!(error.starts_with(&format!("its {part} ")), "{text}: {error}");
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
