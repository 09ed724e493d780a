//! The names of the resources that the operator makes on the hub.

use crate::digest;

/// The name of a rollout's target on a cluster: `ROLLOUT.CLUSTER`.
pub fn target(rollout: &str, cluster: &str) -> String {
    target_prefix(rollout) + cluster
}

/// What the names of a rollout's targets begin with, and no other's.
pub fn target_prefix(rollout: &str) -> String {
    // A dot ends the rollout's part, or `a.b` on `c` and `a` on `b.c` would share a target.
    if rollout.contains('.') {
        format!("{}-{}.", rollout.replace('.', "-"), digest(&rollout))
    } else {
        format!("{rollout}.")
    }
}

/// The name of one of a rollout's records, which are numbered from 1: `ROLLOUT.7`.
pub fn record(rollout: &str, number: u64) -> String {
    format!("{}{number}", target_prefix(rollout))
}

/// The number in a record's name.
pub fn record_number(name: &str) -> Option<u64> {
    name.rsplit('.').next()?.parse().ok()
}

/// What the names of a rollout's revision Secrets begin with, and no other's.
pub fn revision_prefix(rollout: &str) -> String {
    format!("tranche.{}r", target_prefix(rollout))
}

/// The name of one of a revision's Secrets: `tranche.ROLLOUT.r4`, then `tranche.ROLLOUT.r4-1` and so on.
pub fn revision_part(rollout: &str, revision: u64, part: usize) -> String {
    self::part(&format!("{}{revision}", revision_prefix(rollout)), part)
}

/// The name of one of the Secrets that something large is cut into, given that of the first.
pub fn part(first: &str, part: usize) -> String {
    match part {
        0 => first.to_owned(),
        _ => format!("{first}-{part}"),
    }
}

/// What the names of a rollout's backups begin with, and no other's. `CLUSTER.TIME` follows.
pub fn backup_prefix(rollout: &str) -> String {
    format!("tranche.{}b.", target_prefix(rollout))
}

/// What the names of the Secrets that keep a rollout's pinned secret variables begin with. Their digest follows.
pub fn variables_prefix(rollout: &str) -> String {
    format!("tranche.{}v", target_prefix(rollout))
}

/// What the names of the Secrets that keep a rollout's chart renders begin with.
pub fn renders_prefix(rollout: &str) -> String {
    format!("tranche.{}h", target_prefix(rollout))
}

/// The name of the Secret with the kubeconfig of a cluster from an inventory.
pub fn kubeconfig(cluster: &str) -> String {
    format!("tranche-kubeconfig.{cluster}")
}

/// The name of the Secret with the certificate authority of a fleet's agents.
pub const AGENT_AUTHORITY: &str = "tranche-agent-ca";
/// The name of an agent's objects on its member.
pub const AGENT: &str = "tranche-agent";

/// The namespace of a fleet's agent on a member. Each fleet has its own, so that no agent can read another's Secrets.
pub fn agent_namespace(fleet: &str) -> String {
    let plain = format!("{AGENT}-{fleet}");
    if is_valid(&plain) { plain } else { format!("{AGENT}-{}", digest(&fleet)) }
}

/// Whether a cluster, policy or rollout can have this name.
pub fn is_valid(name: &str) -> bool {
    let is_label = |part: &str| {
        let allowed = part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
        allowed && !part.is_empty() && !part.starts_with('-') && !part.ends_with('-')
    };
    name.len() <= 63 && name.split('.').all(is_label)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_in_names_cause_no_collision() {
        assert_eq!(target("logger", "edge-1.eu"), "logger.edge-1.eu");
        assert_ne!(target("a.b", "c"), target("a", "b.c"));
        assert_ne!(target("a.b", "c"), target("a-b", "c"));
        assert!(!revision_part("a.r1", 1, 0).starts_with(&revision_prefix("a")));
    }
}
