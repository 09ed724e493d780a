//! Rendering charts on this machine. What the operator has stored is used first, and nothing is written to the hub.

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt, api::ListParams};
use tranche_api::{marks, names};
use tranche_operator::{Renderer, read_renders};
use tranche_plan::rollout::{SourceFault, SpecError};
use tranche_render::{ChartJob, ChartRender, ChartRenders, ChartUse, NewRenders, RenderKey};
use tranche_sandbox::Kubernetes;
use tranche_source::{RenderError, minor_version, render_chart, too_many_renders};

use crate::{artifacts::programs, connection::call, fleet::Fleet, hub};

impl Fleet {
    /// A rollout's renders, beginning with those that the hub has.
    pub async fn renders_of(&mut self, hub: Option<&Client>, rollout: &str) -> Result<Arc<ChartRenders>> {
        if let Some(hub) = hub.filter(|_| !self.renders.contains_key(rollout)) {
            let own = ListParams::default().labels(&format!("{}={rollout},{}", marks::ROLLOUT, marks::RENDERS));
            let secrets =
                call("list the Secrets", Api::<Secret>::default_namespaced(hub.clone()).list_metadata(&own)).await?;
            let is_first = |name: &String| {
                name.strip_prefix(&names::renders_prefix(rollout)).is_some_and(|rest| !rest.contains('-'))
            };
            let firsts = secrets.iter().map(ResourceExt::name_any).filter(is_first);
            self.renders.insert(rollout.to_owned(), read_renders(firsts, |name| hub::secret(hub, name)).await?.into());
        }
        Ok(self.renders.entry(rollout.to_owned()).or_default().clone())
    }

    /// Runs helm until `ask` finds no render missing among those that it has `renderer` summarise. The inner error would halt the
    /// rollout.
    pub async fn render_charts(
        &self,
        hub: Option<&Client>,
        rollout: &str,
        renderer: &Renderer,
        ask: impl Fn(),
    ) -> Result<Result<(), SpecError>> {
        let Some(renders) = self.renders.get(rollout) else { return Ok(Ok(())) };
        let mut fallback = None;
        loop {
            ask();
            let (mut jobs, mut new) = (HashMap::new(), NewRenders::default());
            for ChartUse { key, cluster, missing, .. } in renderer.take_missing() {
                let Some(job) = missing else { continue };
                let own = self
                    .clusters
                    .get(&cluster)
                    .and_then(|it| minor_version(it.status.as_ref()?.kubernetes_version.as_ref()?));
                let version = match job.kube_version.clone().or(own).or(fallback.clone()) {
                    Some(version) => version,
                    None => fallback.insert(hub_version(hub).await?).clone(),
                };
                new.clusters.extend(job.kube_version.is_none().then(|| ((key.clone(), version.clone()), cluster)));
                jobs.insert((key, version), job);
            }
            if jobs.is_empty() {
                return Ok(Ok(()));
            }
            jobs.retain(|key, _| !renders.has(key));
            match run(jobs, renders).await {
                Ok(made) => new.renders = made,
                Err(error) => return Ok(Err(error)),
            }
            renders.add(renders.pack(&new));
        }
    }
}

async fn hub_version(hub: Option<&Client>) -> Result<String> {
    let version = match hub {
        Some(hub) => minor_version(&call("read the hub's version", hub.apiserver_version()).await?.git_version),
        None => None,
    };
    Ok(version.unwrap_or_else(|| Kubernetes::NEWEST.minor().to_string()))
}

async fn run(
    jobs: HashMap<RenderKey, Arc<ChartJob>>,
    renders: &ChartRenders,
) -> Result<Vec<(RenderKey, Arc<ChartRender>)>, SpecError> {
    if let Some(refusal) = too_many_renders(jobs.values()) {
        return Err(SpecError::invalid(&refusal));
    }
    let (programs, cores) = (&programs(), std::thread::available_parallelism().map_or(1, usize::from));
    let render = |(key, job): (RenderKey, Arc<ChartJob>)| async move {
        match render_chart(programs, &job, &key.1, renders).await {
            Ok(render) => Ok((key, render)),
            Err(RenderError::Unstable(message)) => Err(SpecError::invalid(&message)),
            Err(RenderError::Aborted(message)) => Err(SpecError::of_source(SourceFault::RenderFailed, &message)),
        }
    };
    stream::iter(jobs).map(render).buffer_unordered(cores.min(8)).try_collect().await
}
