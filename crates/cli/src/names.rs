//! Checking the names given on the command line, before anything is made with them.

use crate::files::BadInput;

/// The name of a cluster, policy or rollout.
pub fn resource(name: &str) -> Result<String, String> {
    match tranche_api::names::is_valid(name) {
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

/// The kinds that users write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Rollout,
    Policy,
    Override,
    Cluster,
    Freeze,
    Budget,
    Notifier,
}

impl Kind {
    /// As kubectl or a person would spell it.
    pub fn parse(word: &str) -> Option<Self> {
        let lower = word.to_lowercase();
        let (word, group) = lower.split_once('.').unwrap_or((&lower, "tranche.dev"));
        match word.trim_start_matches("fleet").trim_end_matches('s') {
            _ if !group.ends_with("tranche.dev") => None,
            "rollout" | "clustergrouprollout" | "cgr" => Some(Self::Rollout),
            "policy" | "policie" | "fpol" => Some(Self::Policy),
            "override" | "fov" => Some(Self::Override),
            "cluster" | "fcl" => Some(Self::Cluster),
            "freeze" | "ffz" => Some(Self::Freeze),
            "budget" | "fbu" => Some(Self::Budget),
            "notifier" | "fno" => Some(Self::Notifier),
            _ => None,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Rollout => "rollout",
            Self::Policy => "policy",
            Self::Override => "override",
            Self::Cluster => "cluster",
            Self::Freeze => "freeze",
            Self::Budget => "budget",
            Self::Notifier => "notifier",
        }
    }

    /// The name in `NAME`, `KIND/NAME` or `KIND NAME`, where the kind must be this one.
    pub fn name(self, words: &[String]) -> Result<String, BadInput> {
        match named(words)? {
            (Some(kind), name) if kind != self => Err(BadInput(format!(
                "this command takes a {}. To see that {}: tranche describe {1}/{name}",
                self.word(),
                kind.word()
            ))),
            (_, name) => Ok(name),
        }
    }

    /// The same, where no name need be given. The kind alone, as in `rollouts`, is a name: a rollout may have it.
    pub fn optional_name(self, words: &[String]) -> Result<Option<String>, BadInput> {
        (!words.is_empty()).then(|| self.name(words)).transpose()
    }
}

/// `NAME`, `KIND/NAME` or `KIND NAME`.
pub fn named(words: &[String]) -> Result<(Option<Kind>, String), BadInput> {
    let parsed = match words {
        [name] if !name.contains('/') => resource(name).map(|name| (None, name)),
        _ => kind_and_name(&words.join("/")).map(|(kind, name)| (Some(kind), name)),
    };
    parsed
        .map_err(|fault| BadInput(format!("invalid value '{}': {fault}", tranche_api::one_line(&words.join(" "), 200))))
}

/// `KIND/NAME`.
pub fn kind_and_name(text: &str) -> Result<(Kind, String), String> {
    let usage =
        "give rollout/NAME, policy/NAME, override/NAME, cluster/NAME, freeze/NAME, budget/NAME or notifier/NAME";
    let (kind, name) = text.split_once('/').ok_or(usage)?;
    Ok((Kind::parse(kind).ok_or(usage)?, resource(name)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_names_the_same_rollout() {
        let name =
            |text: &str| Kind::Rollout.name(&Vec::from_iter(text.split(' ').map(str::to_owned))).map_err(|it| it.0);
        for text in ["web", "cgr/web", "cgr web", "Rollouts web", "clustergrouprollout.tranche.dev/web"] {
            assert_eq!(name(text).as_deref(), Ok("web"), "{text}");
        }
        assert!(name("fcl edge-1").unwrap_err().ends_with("tranche describe cluster/edge-1"));
        assert!(name("web api").is_err() && name("rollout.argoproj.io/web").is_err() && name("Web").is_err());
    }
}
