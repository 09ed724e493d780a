//! Fetching a fleet's charts and artifacts from this machine, as the operator would from its own.

use std::{path::PathBuf, sync::Arc};

use anyhow::Result;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use serde_json::Value;
use tranche_api::{ClusterGroupRollout, FleetPolicy, FluxSourceRef};
use tranche_plan::rollout::{SourceFault, SpecError};
use tranche_render::{ArtifactRequest, Artifacts, Location, SourceKind, WantedArtifact, wanted_artifacts};
use tranche_source::{AllowedSources, FLUX_GROUP, FLUX_VERSIONS, Fetcher, Referenced, RenderPrograms, flux_plural};

use crate::{connection::call, files::BadInput, fleet::Fleet, forecast, output::remark};

/// Charts to take from this machine.
#[derive(clap::Args)]
pub struct LocalCharts {
    /// Use this folder or archive in place of a policy's chart. May be repeated
    #[arg(long = "chart", value_name = "POLICY=PATH", value_parser = policy_and_path)]
    charts: Vec<(String, PathBuf)>,
}

fn policy_and_path(text: &str) -> Result<(String, PathBuf), String> {
    let pair = text.split_once('=').filter(|(policy, path)| !policy.is_empty() && !path.is_empty());
    pair.map(|(policy, path)| (policy.to_owned(), path.into()))
        .ok_or("give a policy and a path, such as web=./charts/web".into())
}

/// helm and kustomize: from `PATH`, or else those that a sandbox has installed.
pub fn programs() -> RenderPrograms {
    let mut programs = RenderPrograms::default();
    [programs.helm, programs.kustomize] = tranche_sandbox::Programs::find_renderers();
    programs
}

fn fetcher() -> Fetcher {
    let mut fetcher = Fetcher::default();
    (fetcher.allowed, fetcher.programs) = (AllowedSources::all(), programs());
    fetcher
}

impl LocalCharts {
    pub async fn put_in(&self, fleet: &mut Fleet) -> Result<(), BadInput> {
        for (name, path) in &self.charts {
            let helm = fleet
                .policies
                .iter()
                .find(|policy| policy.name_any() == *name)
                .and_then(|policy| policy.spec.helm.as_ref());
            let request = helm.and_then(|helm| ArtifactRequest::of_chart(&helm.chart));
            let request =
                request.ok_or_else(|| BadInput(format!("--chart: there is no FleetPolicy {name} with a chart")))?;
            let chart = fetcher()
                .local_chart(path)
                .await
                .map_err(|fault| BadInput(format!("--chart {}: {fault}", path.display())))?;
            fleet.artifacts.insert(request.key(), Ok(Arc::new(chart)));
        }
        Ok(())
    }
}

impl Fleet {
    fn wanted(&self, policies: &[&FleetPolicy]) -> Vec<WantedArtifact> {
        wanted_artifacts(policies, &Vec::from_iter(self.overrides.values()))
    }

    /// What has been fetched for these policies; or why the first that is missing is.
    pub fn artifacts_of(&self, policies: &[&FleetPolicy]) -> Result<Artifacts, SpecError> {
        let found = |WantedArtifact { by: (kind, name), request, .. }| match self.artifacts.get(&request.key()) {
            Some(Ok(artifact)) => Ok((request.key(), artifact.clone())),
            Some(Err(error)) => {
                let fault = if error.unverified.is_some() { SourceFault::Unverified } else { SourceFault::Unavailable };
                Err(SpecError::of_source(fault, &format!("{kind} {name}: cannot use {error}")))
            }
            None => {
                Err(SpecError::of_source(SourceFault::Fetching, &format!("{} has not been fetched", request.location)))
            }
        };
        self.wanted(policies).into_iter().map(found).collect()
    }

    /// Fetches what these policies ask for, if it `is_reached` from here.
    pub async fn fetch_artifacts(
        &mut self,
        hub: Option<&Client>,
        policies: &[String],
        is_reached: fn(&Location) -> bool,
    ) -> Result<()> {
        let listed: Vec<_> = self.policies.iter().filter(|policy| policies.contains(&policy.name_any())).collect();
        for WantedArtifact { request, .. } in self.wanted(&listed) {
            if is_reached(&request.location) && !self.artifacts.contains_key(&request.key()) {
                let fetched = match self.referenced(hub, &request).await? {
                    Some(referenced) => fetcher().fetch(&request, &referenced, None).await,
                    None => {
                        Err(format!("{}: only the hub has it. For a chart, give --chart POLICY=PATH", request.location)
                            .into())
                    }
                };
                self.artifacts.insert(request.key(), fetched);
            }
        }
        Ok(())
    }

    /// Takes from a rollout's stored revisions whatever has not been fetched. The operator may reach what this machine cannot.
    pub async fn fall_back_on_stored(&mut self, hub: &Client, rollout: &ClusterGroupRollout) {
        let names = self.policies_of(rollout).unwrap_or_default();
        let listed: Vec<_> = self.policies.iter().filter(|policy| names.contains(&policy.name_any())).collect();
        let mut next = rollout.status.as_ref().and_then(|status| status.revision);
        while let Some(number) = next.filter(|_| self.artifacts_of(&listed).is_err()) {
            let Ok(revision) = forecast::revision(hub, &rollout.name_any(), number).await else { return };
            for (key, stored) in revision.content.stored().artifacts() {
                match self.artifacts.get(key) {
                    Some(Ok(_)) => continue,
                    Some(Err(error)) if error.unverified.as_ref() == Some(&stored.source.digest) => continue,
                    Some(Err(error)) => {
                        remark(format_args!("warning: {error}. What revision {number} has of it is used"))
                    }
                    None => {}
                }
                self.artifacts.insert(key.clone(), Ok(stored.clone()));
            }
            next = revision.head.hold.as_ref().map(|hold| hold.revision).filter(|undone| *undone < number);
        }
    }

    /// `None` for a Flux source, if there is no hub to ask.
    async fn referenced(&mut self, hub: Option<&Client>, request: &ArtifactRequest) -> Result<Option<Referenced>> {
        let mut referenced = Referenced::default();
        referenced.credentials = self.data(hub, SourceKind::Secret, request.credentials.as_ref()).await?;
        referenced.keys = self.data(hub, SourceKind::Secret, request.keys.as_ref()).await?;
        match (&request.location, hub) {
            (Location::ConfigMap(source), _) => {
                referenced.config_map = self.data(hub, SourceKind::ConfigMap, Some(&source.name)).await?
            }
            (Location::Flux(source), Some(hub)) => referenced.flux = flux_source(hub, source).await?,
            (Location::Flux(_), None) => return Ok(None),
            (Location::Repository { .. } | Location::Oci { .. }, _) => {}
        }
        Ok(Some(referenced))
    }
}

async fn flux_source(hub: &Client, source: &FluxSourceRef) -> Result<Option<Value>> {
    for version in FLUX_VERSIONS {
        let kind = GroupVersionKind::gvk(FLUX_GROUP, version, &source.kind.to_string());
        let resource = ApiResource::from_gvk_with_plural(&kind, &flux_plural(source.kind));
        let api = Api::<DynamicObject>::default_namespaced_with(hub.clone(), &resource);
        let read = async {
            match api.get(&source.name).await {
                Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
                answer => answer.map(Some),
            }
        };
        if let Some(found) = call(&format!("read the {} {}", source.kind, source.name), read).await? {
            return Ok(Some(found.data));
        }
    }
    Ok(None)
}
