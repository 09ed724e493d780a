//! What one cluster gets from the policies in some files, with no hub.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use kube::ResourceExt;
use tranche_api::{Treatment, some_names};
use tranche_render::{Content, Object};

use crate::{artifacts::LocalCharts, files::BadInput, fleet::Fleet};

pub struct OfflineRender {
    pub content: Content,
    /// In the order in which they are applied, without those that must be absent.
    pub objects: Vec<Arc<Object>>,
    pub warnings: Vec<String>,
}

impl OfflineRender {
    pub async fn new(mut fleet: Fleet, name: &str, charts: &LocalCharts) -> Result<Self> {
        let cluster = fleet.clusters.get(name).cloned().ok_or_else(|| match fleet.clusters.is_empty() {
            true => BadInput(format!(
                "the files have no FleetCluster. Add it with: kubectl get fcl {name} -o yaml | tranche render -f - ..."
            )),
            false => {
                BadInput(format!("the files have no FleetCluster {name}, only {}", some_names(fleet.clusters.keys())))
            }
        })?;
        let policies: Vec<_> = fleet.policies.iter().map(ResourceExt::name_any).collect();
        if policies.is_empty() {
            return Err(BadInput("the files have no FleetPolicy".into()).into());
        }
        fleet.has_stand_ins = true;
        charts.put_in(&mut fleet).await?;
        fleet.fetch_artifacts(None, &policies, |_| true).await?;
        let listed: Vec<_> = fleet.policies.iter().collect();
        fleet.artifacts_of(&listed).map_err(|error| anyhow!("{error}"))?;
        let (content, _) = fleet.content(&listed).map_err(|error| BadInput(error.message()))?;
        content.use_renders(&fleet.renders_of(None, "").await?);
        let variables = fleet.variables(&content);
        let target = variables.current(&cluster);
        let ask = || drop(variables.summaries(&content)(target.site));
        fleet.render_charts(None, "", &variables, ask).await?.map_err(|error| anyhow!("{error}"))?;

        let rendered = content.render(target);
        if let Some(failure) = rendered.holding.trouble {
            bail!("{}: {}", failure.reason, failure.message);
        }
        let mut warnings = [content.unknown_references(), content.notes(target)].concat();
        let sources = cluster.spec.variables_from.iter().map(|source| &source.secret_ref.name);
        let missing = some_names(sources.filter(|name| target.secrets.is_some() && !fleet.has_secret(name)));
        warnings.extend(
            (!missing.is_empty())
                .then(|| format!("the files have no Secret {missing}, so its variables are placeholders")),
        );
        let hooks =
            policies.iter().flat_map(|policy| [content.left_out(policy), &content.left_out_of_chart(policy)].concat());
        warnings.extend(hooks.map(|hook| format!("the Helm hook {hook} is left out")));
        let objects = rendered.policies.into_iter().flat_map(|policy| policy.objects).map(|(_, object)| object);
        Ok(Self {
            objects: objects.filter(|object| object.treatment != Treatment::Absent).collect(),
            content,
            warnings,
        })
    }
}
