//! Where a policy may have the operator fetch from.

use reqwest::Url;

/// The prefixes of `--allow-source`, or of `--allow-notify`. With none, any `https://` or `oci://` address is allowed.
#[derive(Clone, Debug, Default)]
pub struct AllowedSources {
    prefixes: Vec<Url>,
    /// Whether every address is, plain HTTP too.
    is_open: bool,
}

impl AllowedSources {
    /// Only these prefixes, if there are any. The error names one that is not valid.
    pub fn new(prefixes: &[String]) -> Result<Self, String> {
        let parse = |prefix: &String| {
            let url = Url::parse(prefix)
                .ok()
                .filter(|url| ["https", "http", "oci"].contains(&url.scheme()) && url.has_host());
            url.ok_or_else(|| format!("{prefix} must begin with https://, oci:// or http://, and a host"))
        };
        Ok(Self { prefixes: prefixes.iter().map(parse).collect::<Result<_, _>>()?, is_open: false })
    }

    /// Every address, for a command that runs with its user's own rights.
    pub fn all() -> Self {
        Self { prefixes: Vec::new(), is_open: true }
    }

    /// Whether a prefix covers this address. It covers whole hosts and whole steps of a path only.
    pub(crate) fn lists(&self, url: &Url) -> bool {
        let host =
            |url: &Url| (url.scheme().to_owned(), url.host_str().map(str::to_lowercase), url.port_or_known_default());
        // A server may decode a slash before it resolves the dots beside it.
        let has = |pieces: [&str; 2]| pieces.iter().any(|piece| url.path().to_lowercase().contains(piece));
        let is_plain = !(has(["%2f", "%5c"]) && has(["..", "%2e"]));
        self.prefixes.iter().any(|prefix| {
            let rest = url.path().strip_prefix(prefix.path().trim_end_matches('/'));
            is_plain
                && host(prefix) == host(url)
                && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', ':', '@']))
        })
    }

    /// Whether an address may be used: a prefix covers it, or there is no prefix and it is encrypted.
    pub fn allows(&self, url: &Url) -> bool {
        self.is_open || self.lists(url) || (self.prefixes.is_empty() && matches!(url.scheme(), "https" | "oci"))
    }

    /// Checks the address that a policy names.
    pub(crate) fn check(&self, url: &Url) -> Result<(), String> {
        match url.scheme() {
            _ if self.allows(url) => Ok(()),
            "http" => Err("plain HTTP is used only where the operator's --allow-source names the address".into()),
            _ => Err("the operator's --allow-source does not name that address".into()),
        }
    }

    /// Whether an index, a redirect or a registry's challenge may lead here.
    pub(crate) fn may_follow(&self, url: &Url) -> bool {
        url.scheme() == "https" || (url.scheme() == "http" && (self.is_open || self.lists(url)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(prefixes: &[&str], url: &str) -> bool {
        let prefixes: Vec<_> = prefixes.iter().map(ToString::to_string).collect();
        AllowedSources::new(&prefixes).unwrap().check(&url.parse().unwrap()).is_ok()
    }

    #[test]
    fn without_a_prefix_all_but_plain_http_is_allowed() {
        let allowed = ["https://a.example/x", "oci://a.example/x", "http://a.example/x"].map(|url| allows(&[], url));
        assert_eq!(allowed, [true, true, false]);
    }

    #[test]
    fn a_prefix_covers_whole_hosts_and_whole_steps() {
        let prefixes = ["https://charts.example/team/", "oci://registry.example", "http://mirror.example:8080"];
        for url in ["https://CHARTS.example:443/team", "oci://registry.example/a/b:1", "http://mirror.example:8080/x"] {
            assert!(allows(&prefixes, url), "{url}");
        }
        for url in [
            "https://charts.example/team-b",
            "https://charts.example/team/../other",
            "https://charts.example/team/..%2Fother",
            "https://charts.example/team/.%2E%5Cother",
            "https://charts.example.org/team/",
            "oci://registry.example.org/a",
            "oci://registry.example:5000/a",
            "http://charts.example/team/",
        ] {
            assert!(!allows(&prefixes, url), "{url}");
        }
    }
}
