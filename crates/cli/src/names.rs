//! Checking the names given on the command line, before anything is made with them.

/// The name of a cluster, policy or rollout.
pub fn resource(name: &str) -> Result<String, String> {
    let is_label = |part: &str| {
        let allowed = part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
        allowed && !part.is_empty() && !part.starts_with('-') && !part.ends_with('-')
    };
    match name.len() <= 63 && name.split('.').all(is_label) {
        true => Ok(name.to_owned()),
        false => {
            Err("a name has at most 63 lower-case letters, digits, '-' and '.', with no '-' or '.' at an end".into())
        }
    }
}

/// `KEY=VALUE`.
pub fn label(text: &str) -> Result<(String, String), String> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or_else(|| "give KEY=VALUE".into())
}
