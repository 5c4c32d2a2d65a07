//! Which proxy serves a URL, by Go's rules, which the `nomad` CLI follows and ureq does not.

use std::net::IpAddr;

use ipnet::IpNet;
use ureq::http::Uri;

use super::address::bare_host;

/// The proxy's URL, given a way to read environment variables.
pub fn choose(target: &Uri, env: impl Fn(&str) -> Option<String>) -> Option<String> {
    let set = |name: &str| env(name).filter(|value| !value.trim().is_empty());
    let either_case = |name: &str| set(name).or_else(|| set(&name.to_ascii_lowercase()));
    let secure = target.scheme_str() == Some("https");
    let proxy = either_case(if secure { "HTTPS_PROXY" } else { "HTTP_PROXY" })?;

    let host = bare_host(target).to_ascii_lowercase();
    let port = target.port_u16().unwrap_or(if secure { 443 } else { 80 });
    let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
    let exemptions = either_case("NO_PROXY").unwrap_or_default().to_ascii_lowercase();
    if is_local || exemptions.split(',').any(|entry| exempts(entry.trim(), &host, port)) {
        return None;
    }
    let proxy = proxy.trim();
    Some(if proxy.contains("://") { proxy.to_owned() } else { format!("http://{proxy}") })
}

fn exempts(entry: &str, host: &str, port: u16) -> bool {
    let ip = host.parse::<IpAddr>().ok();
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return ip.is_some_and(|ip| network.contains(&ip));
    }
    let name = match entry.rsplit_once(':') {
        // The colons of an IPv6 address set off no port.
        _ if entry.parse::<IpAddr>().is_ok() => entry,
        Some((name, only_port)) if only_port.parse() == Ok(port) => name.trim_matches(['[', ']']),
        Some(_) => return false,
        None => entry,
    };
    if ip.is_some() {
        return name.parse().ok() == ip;
    }
    match name.strip_prefix('*').unwrap_or(name) {
        "" => false,
        subdomains if subdomains.starts_with('.') => host.ends_with(subdomains),
        domain => host == domain || host.ends_with(&format!(".{domain}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(url: &str, variables: &[(&str, &str)]) -> Option<String> {
        let env =
            |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        choose(&url.parse().unwrap(), env)
    }

    #[test]
    fn each_scheme_has_its_own_variable_and_upper_case_wins() {
        let variables = [("HTTPS_PROXY", "upper:1"), ("https_proxy", "lower:1"), ("ALL_PROXY", "all:1")];
        assert_eq!(chosen("https://nomad.test", &variables).as_deref(), Some("http://upper:1"));
        assert_eq!(chosen("http://nomad.test", &variables), None);
    }

    #[test]
    fn exemptions() {
        for (url, no_proxy, direct) in [
            ("http://127.0.0.2:4646", "", true),
            ("http://localhost:4646", "", true),
            ("http://[::1]:4646", "", true),
            ("http://nomad.test", "", false),
            ("http://nomad.test", "*", true),
            ("http://nomad.test", "other.test, NOMAD.test", true),
            ("http://a.nomad.test", "nomad.test", true),
            ("http://anomad.test", "nomad.test", false),
            ("http://nomad.test", ".nomad.test", false),
            ("http://a.nomad.test", "*.nomad.test", true),
            ("http://nomad.test:4646", "nomad.test:4646", true),
            ("http://nomad.test:4646", "nomad.test:80", false),
            ("http://192.0.2.7:4646", "192.0.2.0/24", true),
            ("http://192.0.2.7:4646", "192.0.2.8,2.7", false),
            ("http://[2001:db8::1]:4646", "2001:db8::1", true),
            ("http://[2001:db8::1]:4646", "[2001:db8::1]:4646", true),
        ] {
            let proxy = chosen(url, &[("http_proxy", "http://proxy.test:3128"), ("no_proxy", no_proxy)]);
            assert_eq!(proxy.is_none(), direct, "{url} with NO_PROXY={no_proxy}");
        }
    }
}
