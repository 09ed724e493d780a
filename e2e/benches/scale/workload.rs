//! What is rolled out.

use serde_json::{Value, json};
use tranche_e2e::manifests::{self, *};

/// A rollout and its policy, which have one name.
pub struct Workload {
    pub name: String,
    /// How many ConfigMaps it has, and as many Deployments.
    pub pairs: u32,
}

impl Workload {
    /// Each ConfigMap has a value of the cluster's own. Each version changes every object.
    pub fn objects(&self, version: &str, cluster: &str) -> Vec<Value> {
        let names =
            || (0..self.pairs).map(|pair| if pair == 0 { self.name.clone() } else { format!("{}-{pair}", self.name) });
        let config_maps = names().map(|name| with(config_map(&name, version), json!({"data": {"cluster": cluster}})));
        config_maps.chain(names().map(|name| deployment(&name, version))).collect()
    }

    pub fn policy(&self, version: impl ToString) -> Value {
        resource("FleetPolicy", &self.name, json!({"manifests": self.objects(&version.to_string(), "$(cluster.name)")}))
    }

    pub fn rollout(&self) -> Value {
        manifests::rollout(&self.name, json!({"strategy": {"maxConcurrency": "10%"}}))
    }
}

/// A ConfigMap and a Deployment.
pub fn web() -> Workload {
    Workload { name: "web".into(), pairs: 1 }
}

/// An override for half of the fleet.
pub fn mirror() -> Value {
    let overriders = json!({"imageMirror": [{"from": "registry.example.com", "to": "mirror.example.com"}]});
    let rule = json!({"targetCluster": {"labelSelector": {"matchLabels": {"region": "eu"}}}, "overriders": overriders});
    resource("FleetOverride", "mirror", json!({"overrideRules": [rule]}))
}
