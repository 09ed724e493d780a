//! `plan --base`: a tree of files stands for the hub. Each of its rollouts is taken to have succeeded on all its clusters.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use anyhow::Result;
use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;
use tranche_api::{
    ApprovalStatus, ClusterGroupRollout, FleetCluster, Inventory, InventoryEntry, Manifest, Phase, Pin, Readiness,
    RolloutApproval, RolloutStatus, RolloutTarget, Snapshot, SourceRef, State, TargetSpec, TargetStatus, Treatment,
    names, some_names,
};
use tranche_operator::{Renderer, Revision};
use tranche_plan::rollout::{self, SpecError, selects};
use tranche_render::Content;

use super::{
    report::{Planned, Report},
    rollout::RolledOut,
};
use crate::{
    files::Files,
    fleet::Fleet,
    forecast::{Forecast, StoredRollout, inputs},
    output::remark,
};

pub struct Base {
    pub fleet: Fleet,
    pub rolled_out: BTreeMap<String, RolledOut>,
    /// The policies of the files that use a Secret which is not in them.
    incomplete: BTreeSet<String>,
}

impl Base {
    /// `folder` is read as the `files` were. Those get what was fetched and rendered for it, so that only a real change differs.
    pub async fn read(folder: &Path, files: &Files, after: &mut Fleet, report: &mut Report) -> Result<Self> {
        let tree = match files.kustomize {
            Some(_) => Files { kustomize: Some(folder.to_owned()), ..Files::default() },
            None => Files { paths: vec![folder.to_owned()], recursive: files.recursive, kustomize: None },
        };
        let (found, left) = tree.gather()?;
        if found.is_empty() {
            let hint = if left.is_empty() { "" } else { ". -R would read its folders" };
            report.warnings.push(format!("the base {} has no manifests, so everything is new{hint}", folder.display()));
        }
        let mut fleet = Fleet::of_files(found)?;
        fleet.has_stand_ins = true;
        fleet.borrow_secrets(after);
        leave_out_missing_secrets(&mut fleet);
        let (incomplete, mut rolled_out) = (leave_out_missing_secrets(after), BTreeMap::new());
        if !incomplete.is_empty() {
            let policies = some_names(&incomplete);
            remark(format_args!(
                "warning: the files lack a Secret that policy {policies} uses. What it holds is left out"
            ));
        }
        for rollout in fleet.rollouts.values().cloned().collect::<Vec<_>>() {
            super::rollout::prepare(None, &mut fleet, &rollout).await?;
            match roll_out(&fleet, &rollout) {
                Ok(done) => drop(rolled_out.insert(rollout.name_any(), done)),
                Err(error) => report.warnings.push(format!(
                    "rollout {} is planned as new, since its base is faulty: {error}",
                    rollout.name_any()
                )),
            }
        }
        (after.artifacts, after.renders) = (fleet.artifacts.clone(), fleet.renders.clone());
        Ok(Self { fleet, rolled_out, incomplete })
    }

    /// An approval that the base has too has been used.
    pub fn mark_used(&self, approvals: &mut BTreeMap<String, RolloutApproval>) {
        for (name, approval) in approvals {
            if self.fleet.approvals.get(name).is_some_and(|old| old.spec == approval.spec) {
                approval.status = Some(ApprovalStatus { revision: Some(0), ..ApprovalStatus::default() });
            }
        }
    }

    /// Takes out of a plan what only a hub could say.
    pub fn amend(&self, planned: &mut Planned, policies: &[String]) {
        planned.revision = None;
        planned.digest.take_if(|_| policies.iter().any(|policy| self.incomplete.contains(policy)));
    }
}

/// Secrets are seldom in Git. Returns the policies that have lost manifests or values.
fn leave_out_missing_secrets(fleet: &mut Fleet) -> BTreeSet<String> {
    let (mut policies, mut incomplete) = (std::mem::take(&mut fleet.policies), BTreeSet::new());
    let is_there = |source: &Option<SourceRef>| source.as_ref().is_none_or(|source| fleet.has_secret(&source.name));
    for policy in &mut policies {
        let (name, before, spec) = (policy.name_any(), policy.spec.clone(), &mut policy.spec);
        spec.manifests_from.retain(|source| is_there(&source.secret_ref));
        spec.helm.iter_mut().for_each(|helm| helm.values_from.retain(|source| is_there(&source.secret_ref)));
        if *spec != before {
            if spec.manifests.is_empty() && spec.manifests_from.is_empty() && spec.helm.is_none() {
                spec.manifests
                    .push(Manifest(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}})));
            }
            incomplete.insert(name);
        }
    }
    fleet.policies = policies;
    incomplete
}

fn roll_out(fleet: &Fleet, rollout: &ClusterGroupRollout) -> Result<RolledOut, SpecError> {
    let (content, parts) = inputs(fleet, rollout)?;
    let (variables, mut settled, nothing) = (fleet.variables(&content), rollout.clone(), StoredRollout::default());
    settled.spec.strategy.settle = "0s".into();
    let forecast = Forecast { inputs: Ok((&content, &parts)), ..Forecast::new(fleet, &settled, &nothing, &variables) };
    let head = forecast.ask(None, rollout::next_revision)?.ok_or_else(|| SpecError::invalid("it makes no revision"))?;
    let selected = fleet.clusters.values().filter(|cluster| selects(&rollout.spec, cluster));
    let targets =
        selected.map(|cluster| Arc::new(target(&rollout.name_any(), cluster, &content, &variables))).collect();
    let status = RolloutStatus {
        phase: Some(Phase::Succeeded),
        revision: Some(1),
        stable_revision: Some(1),
        digest: Some(head.digest.clone()),
        proven: vec![1],
        ..RolloutStatus::default()
    };
    let revisions = [(1, Arc::new(Revision { head, content: Arc::new(content) }))].into();
    Ok(RolledOut { stored: StoredRollout { targets, revisions }, status, variables })
}

/// The target of a cluster on which the first revision has succeeded.
fn target(rollout: &str, cluster: &FleetCluster, content: &Content, variables: &Renderer) -> RolloutTarget {
    let values = variables.current(cluster);
    let rendered = content.render_compact(values);
    let written = rendered.policies.iter().filter(|policy| !policy.inform);
    let objects = written.flat_map(|policy| policy.objects.iter().map(move |object| (policy, object)));
    let entries =
        objects.filter(|(_, (_, object))| object.treatment != Treatment::Absent).map(|(policy, (wave, object))| {
            let (id, version, policy) = (content.shown(&object.id), object.version.clone(), policy.name.clone());
            InventoryEntry { id, version, policy, wave: *wave, informed: false, finished: None, failure: None }
        });
    let inventory = Inventory(entries.collect()).encode().unwrap_or_default();
    let pin = Pin {
        batch: 1,
        ..Pin::new(1, Snapshot::new(1, values.site, &rendered.holding), (Timestamp::UNIX_EPOCH, Timestamp::UNIX_EPOCH))
    };
    let spec = TargetSpec { rollout: rollout.to_owned(), cluster: cluster.name().to_owned(), pin, inventory };
    let status = TargetStatus {
        turn: Some(1),
        state: Some(State::Compliant),
        revision: Some(1),
        readiness: Some(Readiness::Ready),
        passed: rendered.holding.policies.iter().map(|policy| policy.digest.clone()).collect(),
        ..TargetStatus::default()
    };
    RolloutTarget { status: Some(status), ..RolloutTarget::new(&names::target(rollout, cluster.name()), spec) }
}
