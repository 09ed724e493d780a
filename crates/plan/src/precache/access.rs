//! Giving a pulling pod its workload's credentials, some of which may arrive only with the revision.

use serde_json::{Value, json};
use tranche_api::{ObjectId, digest, marks};

use super::json::{items, text};

/// What a workload's pods pull with.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PullCredentials {
    /// Their namespace.
    pub namespace: String,
    /// Their ServiceAccount.
    pub account: String,
    pub(super) secrets: Vec<String>,
}

/// What a member has of a workload's ServiceAccount.
pub enum Account {
    /// The object; null if it may not be read.
    Present(Value),
    /// Its namespace alone.
    Absent,
    /// Not even that.
    NoNamespace,
}

/// Where a pulling pod runs, and with what.
#[derive(Clone, Debug, PartialEq)]
pub struct PullAccess {
    /// Its namespace.
    pub namespace: String,
    /// Copies of the revision's pull Secrets, to be made there first. The originals wait for the cluster's turn.
    pub copies: Vec<Value>,
    pub(super) account: Option<String>,
    pub(super) secrets: Vec<String>,
}

/// The `imagePullSecrets` of a pod spec or a ServiceAccount.
pub(super) fn secret_names(holder: &Value) -> Vec<String> {
    let names = items(&holder["imagePullSecrets"]).iter().map(|it| text(&it["name"]));
    names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

impl PullCredentials {
    /// The nearest thing to them on a member that is still to be given `objects`. `home` is the namespace to fall back
    /// on, with its pull Secrets, and `mark` the label of the copies.
    pub fn access(
        &self,
        live: &Account,
        objects: &[RenderedManifest],
        home: (&str, &[String]),
        mark: &str,
    ) -> PullAccess {
        let coming = |kind, name: &str| {
            let is_it =
                |it: &&RenderedManifest| it.id.is("", kind) && it.id.namespace == self.namespace && it.id.name == name;
            objects.iter().find(is_it).map(|object| object.value)
        };
        let mut names = self.secrets.clone();
        // Kubernetes gives a pod its account's only if it names none itself.
        if names.is_empty() {
            let live = if let Account::Present(account) = live { Some(account) } else { None };
            names.extend(coming("ServiceAccount", &self.account).into_iter().chain(live).flat_map(secret_names));
        }
        let (namespace, mut secrets) = match live {
            Account::NoNamespace => (home.0, home.1.to_vec()),
            Account::Present(_) | Account::Absent => (&*self.namespace, names.clone()),
        };
        let mut copies = Vec::new();
        for secret in names.iter().filter_map(|name| coming("Secret", name)) {
            let name = format!("tranche-pre-cache-{}", digest(&(mark, &secret["type"], &secret["data"])));
            let metadata = json!({"namespace": namespace, "name": name, "labels": {marks::PRE_CACHE: mark}});
            copies.push(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata,
                "type": secret["type"], "data": secret["data"]}));
            secrets.push(name);
        }
        secrets.sort();
        secrets.dedup();
        let account = matches!(live, Account::Present(_)).then(|| self.account.clone());
        PullAccess { namespace: namespace.to_owned(), copies, account, secrets }
    }
}

/// An object that a revision gives a cluster.
#[derive(Clone, Copy)]
pub struct RenderedManifest<'a> {
    /// Which it is.
    pub id: &'a ObjectId,
    /// What is applied.
    pub value: &'a Value,
    /// Whether it came out of a Secret, so that no message may quote it.
    pub sensitive: bool,
}
