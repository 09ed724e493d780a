//! Helm, and releases of the chart.

use serde_json::{Value, json};
use tranche_sandbox::Sandbox;

use crate::{
    CHART, Cluster, Operator,
    helm::{ACCOUNT, shared_kubeconfig},
    manifests::with,
};

/// Gives the hub its CRDs and roles, with the chart's defaults. The hub has no controller that acts on the Deployment.
pub(crate) fn install_shared(sandbox: &'static Sandbox) {
    let hub = Cluster::new(sandbox, sandbox.hub(), "tranche-system");
    let installed = hub.helm(&format!("install {ACCOUNT} {CHART} --create-namespace"));
    assert!(!installed.stderr.contains("Warning"), "the API server warns of something: {}", installed.stderr);
    installed.ok();
    hub.write_kubeconfig(ACCOUNT, &shared_kubeconfig(sandbox));
}

/// A further release on the hub, with a ServiceAccount of its own, until it is dropped.
pub struct Release {
    /// Its name, which is also its Deployment's and its Lease's: `tranche-` and the namespace.
    pub name: String,
    hub: Cluster,
}

impl Release {
    /// Installs it in the scenario's namespace, with these values. It watches that namespace only, unless they say otherwise.
    pub fn install(hub: &Cluster, values: Value) -> Self {
        let name = format!("tranche-{}", hub.namespace);
        let own = json!({"crds": {"install": false}, "serviceAccount": {"name": ACCOUNT}, "watchNamespaces": [hub.namespace]});
        hub.helm_with(&format!("install {name} {CHART} --values -"), with(own, values)).ok();
        Self { name, hub: hub.clone() }
    }

    /// Starts one of its replicas. The scenario's own operator takes no Lease, so kill that first.
    pub fn start_operator(&self) -> Operator {
        Operator::of_deployment(&self.hub, &self.name)
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        self.hub.helm(&format!("uninstall {}", self.name));
    }
}
