//! The charts and artifacts of one rollout's inputs, as they stand now.

use std::sync::Arc;

use tranche_api::PartKind;
use tranche_plan::{
    input::SourceReport,
    rollout::{SourceFault, SpecError},
};
use tranche_render::{Artifacts, WantedArtifact};

use super::downloads::{Download, DownloadState, Downloads, is_revoked};
use crate::runtime::{key::Key, wake::Waker};

/// How each stands, after the policy or override that asks for it.
pub type SourceReports = Vec<((PartKind, String), SourceReport)>;

/// What one rollout holds on to.
pub struct HeldArtifacts {
    downloads: Vec<Arc<Download>>,
    /// What it last had for each request, at first from its stored revisions. A registry that is gone then changes nothing,
    /// even after a restart.
    last: Artifacts,
}

impl HeldArtifacts {
    pub fn new(stored: Artifacts) -> Self {
        Self { downloads: Vec::new(), last: stored }
    }

    /// What it has, whether or not the inputs can be used.
    pub fn last(&self) -> &Artifacts {
        &self.last
    }

    /// Keeps these fetched, and no others. It is an error while any has never been.
    pub fn follow(
        &mut self,
        downloads: &Downloads,
        rollout: &Key,
        wanted: &[WantedArtifact],
        waker: &Waker,
    ) -> (Result<Artifacts, SpecError>, SourceReports) {
        self.downloads = wanted.iter().map(|it| downloads.start(rollout, &it.request, it.interval)).collect();
        let (mut artifacts, mut reports, mut lacking) = (Artifacts::new(), Vec::new(), Vec::new());
        for (WantedArtifact { by, request, .. }, download) in wanted.iter().zip(&self.downloads) {
            let (key, DownloadState { artifact, error }) = (request.key(), download.state(waker));
            if self.last.get(&key).zip(error.as_ref()).is_some_and(|(last, error)| is_revoked(last, error)) {
                self.last.remove(&key);
            }
            let last = self.last.get(&key);
            // The one that the content was made from, if they are alike: then nothing is made again.
            let artifact = artifact.filter(|new| last.is_none_or(|last| last.source != new.source)).or(last.cloned());
            let mut report = SourceReport::default();
            report.fetched = artifact.as_ref().map(|artifact| artifact.source.clone());
            report.fault = error.map(|error| match error.unverified {
                Some(_) => (SourceFault::Unverified, format!("Cannot verify {error}")),
                None => (SourceFault::Unavailable, format!("Cannot fetch {error}")),
            });
            match (artifact, &report.fault) {
                (Some(artifact), _) => {
                    self.last.insert(key.clone(), artifact.clone());
                    artifacts.insert(key, artifact);
                }
                (None, Some((fault, cause))) => {
                    lacking.push(SpecError::of_source(*fault, &format!("{} {}: {cause}", by.0, by.1)));
                }
                (None, None) => {
                    let message = format!("Fetching {} for {} {}.", request.location, by.0, by.1);
                    lacking.push(SpecError::of_source(SourceFault::Fetching, &message));
                }
            }
            reports.push((by.clone(), report));
        }
        // While the inputs cannot be used, an edit may yet be taken back.
        match lacking.into_iter().min_by_key(SpecError::is_pending) {
            Some(error) => (Err(error), reports),
            None => {
                self.last.clone_from(&artifacts);
                (Ok(artifacts), reports)
            }
        }
    }
}
