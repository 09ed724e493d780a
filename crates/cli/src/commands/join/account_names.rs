//! What a joined member's account and its stored kubeconfig are called.

/// Where a member keeps the accounts of the fleets that it has joined.
pub const ACCOUNTS_NAMESPACE: &str = "tranche-system";
pub const KUBECONFIG_KEY: &str = "kubeconfig";

/// The name of the ServiceAccount, its token and its binding on the member.
pub fn account(fleet: &str, cluster: &str) -> String {
    format!("tranche.{fleet}.{cluster}")
}

/// The name of the Secret on the hub that holds the account's kubeconfig.
pub fn kubeconfig_secret(cluster: &str) -> String {
    format!("{cluster}-kubeconfig")
}
