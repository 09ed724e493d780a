//! Which names an object on the hub can have.

/// Whether a resource on the hub can have this name: every kind that the operator reads is named like a DNS subdomain.
///
/// A call for another name could fail for ever without reaching the hub. kube refuses a name that would change the path, and
/// escapes the rest.
pub fn can_exist(name: &str) -> bool {
    let is_label = |label: &str| {
        let is_allowed = label.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
        is_allowed && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_dns_subdomain_can_exist() {
        assert!(["edge-1", "tranche.web.r1-2", &"a".repeat(253)].into_iter().all(can_exist));
        for name in
            ["", ".", "..", "a/b", "a%2Fb", "a?watch=true", "a b", "a\n", "Edge", "-a", "a..b", &"a".repeat(254)]
        {
            assert!(!can_exist(name), "{name}");
        }
    }
}
