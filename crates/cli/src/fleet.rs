//! A fleet's resources, from files, from the hub, or from files laid over the hub.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::Value;
use tranche_api::{
    ClusterGroupRollout, FleetBudget, FleetCluster, FleetFreeze, FleetOverride, FleetPolicy, Part, RolloutApproval,
    can_exist,
};
use tranche_operator::Renderer;
use tranche_plan::rollout::SpecError;
use tranche_render::{Artifact, ChartRenders, Content, SourceKind, Sources, config_map_data, secret_data, sources_of};
use tranche_source::FetchError;

use crate::{
    connection::call,
    files::{BadInput, Found},
    hub::{list, secret},
    output::remark,
    schema,
};

/// For a secret variable whose value is not known. It is base64 too, so that it will do in a Secret's `data`.
const STAND_IN: &str = "SECRETVARIABLE00";

#[derive(Default)]
pub struct Fleet {
    /// The namespace that the files name, if they do.
    pub namespace: Option<String>,
    pub clusters: BTreeMap<String, Arc<FleetCluster>>,
    /// In the order in which they were read.
    pub policies: Vec<FleetPolicy>,
    pub overrides: BTreeMap<String, FleetOverride>,
    pub rollouts: BTreeMap<String, ClusterGroupRollout>,
    pub freezes: BTreeMap<String, FleetFreeze>,
    pub budgets: BTreeMap<String, FleetBudget>,
    /// Those in the files.
    pub approvals: BTreeMap<String, RolloutApproval>,
    /// Whether a cluster's Secret of variables that is not here is stood in for.
    pub has_stand_ins: bool,
    /// What has been fetched, by the key of its request.
    pub artifacts: BTreeMap<String, Result<Arc<Artifact>, FetchError>>,
    /// By rollout, for those that have charts.
    pub renders: BTreeMap<String, Arc<ChartRenders>>,
    /// By rollout, why its charts could not be rendered.
    pub chart_faults: BTreeMap<String, SpecError>,
    sources: Sources,
}

fn by_name<K: Resource, V>(resources: Vec<K>, wrap: impl Fn(K) -> V) -> BTreeMap<String, V> {
    resources.into_iter().map(|resource| (resource.name_any(), wrap(resource))).collect()
}

impl Fleet {
    pub fn all_clusters(&self) -> Vec<Arc<FleetCluster>> {
        self.clusters.values().cloned().collect()
    }

    /// The policies that a rollout lists; or, with `promoteFrom`, that will reach it. `None` if that leads to no rollout with any.
    pub fn policies_of(&self, rollout: &ClusterGroupRollout) -> Option<Vec<String>> {
        let sources =
            std::iter::successors(Some(rollout), |it| self.rollouts.get(&it.spec.promote_from.as_ref()?.rollout));
        sources
            .take(self.rollouts.len() + 1)
            .find(|it| it.spec.promote_from.is_none())
            .map(|it| it.spec.policies.clone())
    }

    pub fn of_files(found: Vec<Found>) -> Result<Self, BadInput> {
        let (mut fleet, mut places) = (Self::default(), HashMap::new());
        for Found { place, value } in found {
            let fault = |problem: String| BadInput(format!("{place}: {problem}"));
            let text = |field: &Value| field.as_str().unwrap_or_default().to_owned();
            let (kind, name) = (text(&value["kind"]), text(&value["metadata"]["name"]));
            let is_ours = text(&value["apiVersion"]).starts_with("tranche.dev/");
            if kind.is_empty() || name.is_empty() || !value["apiVersion"].is_string() {
                return Err(fault("it is not a Kubernetes object with an apiVersion, a kind and a name".into()));
            }
            if !is_ours && (value["apiVersion"] != "v1" || !matches!(&*kind, "ConfigMap" | "Secret")) {
                if kind != "Namespace" {
                    remark(format_args!(
                        "warning: {place}: {kind} {name} is passed over. To roll it out, wrap it with: tranche pack"
                    ));
                }
                continue;
            }
            if let Some(first) = places.insert((kind.clone(), name.clone()), place.clone()) {
                return Err(fault(format!("{kind} {name} is there twice. The first is at {first}")));
            }
            if let Some(namespace) = value["metadata"]["namespace"].as_str()
                && let Some(other) = fleet.namespace.replace(namespace.to_owned()).filter(|other| other != namespace)
            {
                return Err(fault(format!(
                    "it is in the namespace {namespace}, and others in {other}. Give one fleet at a time"
                )));
            }
            let value = if is_ours {
                if let Some(key) = schema::null_in_values(&value["spec"], "") {
                    remark(format_args!(
                        "warning: {place}: kubectl apply drops the null at {key}, so the chart's default stays. Give the values \
                         as text: values: |"
                    ));
                }
                schema::as_the_hub_takes_it(value).map_err(|it| fault(format!("{kind} {name}: {it}")))?
            } else {
                value
            };
            // The parser's own words could quote a Secret.
            fleet
                .add(&kind, name.clone(), value)
                .map_err(|_| fault(format!("{kind} {name} has a field of the wrong type")))?;
        }
        Ok(fleet)
    }

    fn add(&mut self, kind: &str, name: String, value: Value) -> serde_json::Result<()> {
        match kind {
            "FleetCluster" => drop(self.clusters.insert(name, serde_json::from_value(value)?)),
            "FleetPolicy" => self.policies.push(serde_json::from_value(value)?),
            "FleetOverride" => drop(self.overrides.insert(name, serde_json::from_value(value)?)),
            "ClusterGroupRollout" => drop(self.rollouts.insert(name, serde_json::from_value(value)?)),
            "FleetFreeze" => drop(self.freezes.insert(name, serde_json::from_value(value)?)),
            "FleetBudget" => drop(self.budgets.insert(name, serde_json::from_value(value)?)),
            "RolloutApproval" => drop(self.approvals.insert(name, serde_json::from_value(value)?)),
            "ConfigMap" => drop(
                self.sources.insert((SourceKind::ConfigMap, name), config_map_data(serde_json::from_value(value)?)),
            ),
            "Secret" => {
                drop(self.sources.insert((SourceKind::Secret, name), secret_data(serde_json::from_value(value)?)))
            }
            _ => {}
        }
        Ok(())
    }

    /// The clusters alone.
    pub async fn clusters_of(hub: &Client) -> Result<Self> {
        Ok(Self::of_clusters(list(hub, "").await?))
    }

    pub fn of_clusters(clusters: Vec<FleetCluster>) -> Self {
        Self { clusters: by_name(clusters, Arc::new), ..Self::default() }
    }

    /// The hub's fleet as it would be once these files were applied.
    pub async fn laid_over(self, hub: &Client) -> Result<Self> {
        self.laid_over_with_sources_of(hub, |_| true).await
    }

    /// The same, reading the ConfigMaps and Secrets of only some policies.
    pub async fn laid_over_with_sources_of(
        self,
        hub: &Client,
        is_needed: impl Fn(&FleetPolicy) -> bool,
    ) -> Result<Self> {
        let (mut all, policies, overrides, rollouts) = tokio::try_join!(
            Self::clusters_of(hub),
            list::<FleetPolicy>(hub, ""),
            list(hub, ""),
            list::<ClusterGroupRollout>(hub, "")
        )?;
        for (name, mut cluster) in self.clusters {
            // `kubectl apply` leaves the labels that it did not set, such as those of `join`.
            let kept = all.clusters.get(&name).map(|live| labels_not_applied(live)).unwrap_or_default();
            let labels = Arc::make_mut(&mut cluster).metadata.labels.get_or_insert_default();
            *labels = kept.into_iter().chain(std::mem::take(labels)).collect();
            Arc::make_mut(&mut cluster).status = all.clusters.get(&name).and_then(|live| live.status.clone());
            all.clusters.insert(name, cluster);
        }
        all.policies = by_name(policies.into_iter().chain(self.policies).collect(), |it| it).into_values().collect();
        all.overrides = by_name(overrides, |it| it).into_iter().chain(self.overrides).collect();
        all.rollouts = by_name(rollouts, |it| it);
        for (name, rollout) in self.rollouts {
            let (spec, labels) = (rollout.spec.clone(), rollout.labels().clone());
            let laid = all.rollouts.entry(name).or_insert(rollout);
            laid.labels_mut().extend(labels);
            laid.spec = spec;
        }
        (all.freezes, all.budgets) = (self.freezes, self.budgets);
        (all.sources, all.approvals) = (self.sources, self.approvals);
        let needed = all.policies.iter().filter(|policy| is_needed(policy));
        let wanted = needed.flat_map(|policy| sources_of(&policy.spec)).map(|(kind, it)| (kind, it.name.clone()));
        all.fetch(hub, wanted.collect()).await?;
        Ok(all)
    }

    /// Reads from the hub the Secrets of the clusters' `variablesFrom`, if `content` could use them.
    pub async fn fetch_variables(&mut self, hub: &Client, content: &Content) -> Result<()> {
        let sources = self
            .clusters
            .values()
            .flat_map(|cluster| &cluster.spec.variables_from)
            .filter(|_| !content.variables().is_empty());
        self.fetch(hub, sources.map(|source| (SourceKind::Secret, source.secret_ref.name.clone())).collect()).await
    }

    /// The data of a ConfigMap or a Secret: from the files, or else from the hub.
    pub async fn data(
        &mut self,
        hub: Option<&Client>,
        kind: SourceKind,
        name: Option<&String>,
    ) -> Result<Option<BTreeMap<String, Vec<u8>>>> {
        let Some(source) = name.map(|name| (kind, name.clone())) else { return Ok(None) };
        if let Some(hub) = hub {
            self.fetch(hub, [source.clone()].into()).await?;
        }
        Ok(self.sources.get(&source).cloned())
    }

    async fn fetch(&mut self, hub: &Client, mut wanted: BTreeSet<(SourceKind, String)>) -> Result<()> {
        wanted.retain(|source| can_exist(&source.1) && !self.sources.contains_key(source));
        let fetch = |(kind, name): (SourceKind, String)| async move {
            let config_maps = Api::<ConfigMap>::default_namespaced(hub.clone());
            let data = match kind {
                SourceKind::Secret => secret(hub, name.clone()).await?.map(secret_data),
                SourceKind::ConfigMap => {
                    call(&format!("read the ConfigMap {name}"), config_maps.get_opt(&name)).await?.map(config_map_data)
                }
            };
            anyhow::Ok(data.map(|data| ((kind, name), data)))
        };
        let fetched: Vec<_> = stream::iter(wanted).map(fetch).buffer_unordered(32).try_collect().await?;
        self.sources.extend(fetched.into_iter().flatten());
        Ok(())
    }

    /// The content of these policies, with the overrides that match them.
    pub fn content(&self, policies: &[&FleetPolicy]) -> Result<(Content, Vec<Part>), SpecError> {
        let overrides: Vec<_> = self.overrides.values().collect();
        let content = Content::with_artifacts(policies, &overrides, &self.sources, self.artifacts_of(policies)?)
            .map_err(|error| SpecError::invalid(&error.to_string()))?;
        let parts = content.parts(policies, &overrides);
        Ok((content, parts))
    }

    /// The operator's renderer, with the clusters' secret variables that `content` uses.
    pub fn variables(&self, content: &Content) -> Renderer {
        let keys = self.has_stand_ins.then(|| content.possible_secret_variables());
        let stand_ins = keys.map(|keys| keys.into_iter().map(|key| (key, STAND_IN.into())).collect());
        self.renderer(content.variables(), stand_ins.as_ref())
    }

    pub fn variables_among(&self, used: &BTreeSet<String>) -> Renderer {
        self.renderer(used, None)
    }

    fn renderer(&self, used: &BTreeSet<String>, stand_ins: Option<&BTreeMap<String, Vec<u8>>>) -> Renderer {
        let mut all = Renderer::default();
        for cluster in self.clusters.values() {
            all.add_cluster(cluster, used, |name| {
                self.sources.get(&(SourceKind::Secret, name.to_owned())).or(stand_ins)
            });
        }
        all
    }

    pub fn has_secret(&self, name: &str) -> bool {
        self.sources.contains_key(&(SourceKind::Secret, name.to_owned()))
    }

    /// Adds the Secrets that only `other` has, such as a registry's password that a pipeline gives beside the files.
    pub fn borrow_secrets(&mut self, other: &Self) {
        for (source, data) in other.sources.iter().filter(|((kind, _), _)| *kind == SourceKind::Secret) {
            self.sources.entry(source.clone()).or_insert_with(|| data.clone());
        }
    }
}

fn labels_not_applied(cluster: &FleetCluster) -> BTreeMap<String, String> {
    let applied = cluster.annotations().get("kubectl.kubernetes.io/last-applied-configuration");
    let applied: Value = applied.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    cluster.labels().clone().into_iter().filter(|(key, _)| applied["metadata"]["labels"][key].is_null()).collect()
}
