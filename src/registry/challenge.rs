//! How a registry asks for a login: its `WWW-Authenticate` header.

#[derive(Debug, PartialEq, Eq)]
pub enum Challenge {
    Basic,
    /// `realm` is the URL of the token service.
    Bearer {
        realm: String,
        service: Option<String>,
        scope: Option<String>,
    },
}

impl Challenge {
    pub fn parse(header: &str) -> Option<Self> {
        let (scheme, parameters) = header.trim().split_once(' ').unwrap_or((header.trim(), ""));
        match scheme.to_ascii_lowercase().as_str() {
            "basic" => Some(Self::Basic),
            "bearer" => Some(Self::Bearer {
                realm: parameter(parameters, "realm")?,
                service: parameter(parameters, "service"),
                scope: parameter(parameters, "scope"),
            }),
            _ => None,
        }
    }
}

fn parameter(mut rest: &str, wanted: &str) -> Option<String> {
    loop {
        let (name, after) = rest.split_once('=')?;
        let (value, after) = match after.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_once(',').unwrap_or((after, "")),
        };
        if name.trim_matches([',', ' ']).eq_ignore_ascii_case(wanted) {
            return Some(value.trim().to_owned());
        }
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_come_in_any_order_with_or_without_quotes() {
        let realm = "https://auth.test/token?a=b".to_owned();
        let expected = Some(Challenge::Bearer {
            realm,
            service: Some("registry.test".into()),
            scope: Some("repository:a:pull,push".into()),
        });
        for header in [
            r#"Bearer realm="https://auth.test/token?a=b",service="registry.test",scope="repository:a:pull,push""#,
            r#"bearer scope="repository:a:pull,push", Service=registry.test, realm="https://auth.test/token?a=b""#,
        ] {
            assert_eq!(Challenge::parse(header), expected, "{header}");
        }
        assert_eq!(Challenge::parse(r#"Basic realm="x""#), Some(Challenge::Basic));
        assert_eq!(Challenge::parse(r#"Bearer realm="open"#), None);
        assert_eq!(Challenge::parse("Negotiate"), None);
    }
}
