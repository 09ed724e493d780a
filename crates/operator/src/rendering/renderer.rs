//! Renders a rollout's content for its clusters, each with its own labels and secret variables. The operator and the command
//! line both use it, so that a preview shows what would be applied.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use tranche_api::{ClusterValues, FleetCluster, Labels, RenderSummary, RevisionHead};
use tranche_plan::rollout::{self, Masked, RolloutFacts};
use tranche_render::{ChartUse, Content, RenderCache, SecretVariables, Target};

/// What [`Renderer::masks`] has worked out: the clusters, and the sets of secret variables that only they have.
pub struct Masks(HashMap<String, Masked>, HashMap<String, Arc<SecretVariables>>);

/// A cluster as a revision is rendered for it, and its secret variables after their digest.
pub type Rendering = (Arc<FleetCluster>, Option<(String, Arc<SecretVariables>)>);

/// One rollout's secret variables, and the summaries of what has been rendered with them.
#[derive(Default)]
#[non_exhaustive]
pub struct Renderer {
    /// The digest of each cluster's present secret variables.
    pub digests: HashMap<String, String>,
    /// Secret variables by their digest: the clusters' present ones, and those that pins name.
    pub values: HashMap<String, Arc<SecretVariables>>,
    /// The clusters from which a rollback withholds a label or a variable.
    pub masked: HashMap<String, Masked>,
    pub(crate) cache: RenderCache,
}

impl Renderer {
    /// Takes in those of a cluster's secret variables that are `used`, given a way to read a Secret's data by name.
    pub fn add_cluster<'a>(
        &mut self,
        cluster: &FleetCluster,
        used: &BTreeSet<String>,
        secret: impl Fn(&str) -> Option<&'a BTreeMap<String, Vec<u8>>>,
    ) {
        let variables = SecretVariables::new(cluster, used, secret);
        if let Some(digest) = variables.digest() {
            self.digests.insert(cluster.name().to_owned(), digest.clone());
            self.values.insert(digest, Arc::new(variables));
        }
    }

    /// How the planner has this content rendered. Each result is remembered.
    pub fn summaries<'a>(&'a self, content: &'a Content) -> impl Fn(ClusterValues) -> Arc<RenderSummary> {
        move |cluster_values| self.cache.summary(content, self.target(cluster_values))
    }

    /// The jobs of charts that those results have found no render for. They are worked out again when next asked for.
    pub fn take_missing(&self) -> Vec<ChartUse> {
        self.cache.take_missing()
    }

    /// A cluster as it is now.
    pub fn current<'a>(&'a self, cluster: &'a FleetCluster) -> Target<'a> {
        self.target(cluster.cluster_values(self.digests.get(cluster.name()).map(String::as_str)))
    }

    /// The same, as a revision that upholds a rollback has it.
    pub fn held_back<'a>(&'a self, cluster: &'a FleetCluster) -> Target<'a> {
        let masked = self.masked.get(cluster.name());
        masked.map_or_else(
            || self.current(cluster),
            |it| self.target(it.cluster.cluster_values(it.secret_variables.as_deref())),
        )
    }

    fn values(&self, digest: Option<&str>) -> Option<&Arc<SecretVariables>> {
        self.values.get(digest?)
    }

    /// The names of the secret variables of this digest, each with a digest of its value.
    pub fn keys(&self, digest: &str) -> Option<Labels> {
        self.values.get(digest).map(|values| values.keys())
    }

    /// Works out what a rollback withholds from each cluster.
    pub fn masks(&self, facts: &RolloutFacts) -> Masks {
        let mut blends = HashMap::new();
        let masked = rollout::masked(facts, |now, then, keys| {
            let blend = self.values.get(now)?.with_values_of(self.values.get(then)?, keys);
            blend.digest().inspect(|digest| drop(blends.insert(digest.clone(), Arc::new(blend))))
        });
        Masks(masked, blends)
    }

    /// Takes that in.
    pub fn mask(&mut self, Masks(masked, blends): Masks) {
        self.masked = masked;
        self.values.extend(blends);
    }

    pub(crate) fn rendering(&self, cluster: Arc<FleetCluster>, head: Option<&RevisionHead>) -> Rendering {
        let masked = self.masked.get(cluster.name()).filter(|_| head.is_some_and(|head| head.hold.is_some()));
        let digest = masked.map_or(self.digests.get(cluster.name()), |masked| masked.secret_variables.as_ref());
        let secrets = digest.cloned().zip(self.values(digest.map(String::as_str)).cloned());
        (masked.map_or(cluster, |masked| masked.cluster.clone()), secrets)
    }

    /// These values, with the secret variables that they name.
    pub fn target<'a>(&'a self, cluster_values: ClusterValues<'a>) -> Target<'a> {
        Target { site: cluster_values, secrets: self.values(cluster_values.secret_variables).map(|values| &**values) }
    }
}
