//! Runs a gate's Job, or a chart's tests, on one member, and deletes them.
//!
//! A run's objects are noted on the target before they are created, and carry the run's name. So a run that is begun again, as
//! after a restart, finds them and waits for the same Job.

use std::{sync::Arc, time::Duration};

use jiff::SignedDuration;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};
use tranche_api::{Failure, GateObjects, Reason, RolloutTarget, count, names};
use tranche_delivery::Backoff;
use tranche_plan::{
    gate::{self, JobFollower},
    rollout::{GateQuery, GateResult},
};
use tranche_render::{GateManifest, Target};

use super::host::{GateHost, Presence, hub_failure};
use crate::{
    checks::deps::CheckDeps,
    runtime::key::Key,
    storage::{revisions::Revision, variables},
};

/// The bounds on how often a Job is read. Between them, the wait is a quarter of the time that it has run, so a long test costs a
/// thin link little. A watch on the Job and one on its pods would take two more verbs of the rollout's `serviceAccount`.
const LOOKS: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(10));
/// How long past its timeout a run waits for a member that has stopped answering.
const OVERTIME: Duration = Duration::from_secs(15);

/// One gate on one cluster.
pub struct GateRunner {
    pub deps: Arc<CheckDeps>,
    pub rollout: Key,
    pub cluster: String,
    pub gate: String,
}

/// Why a run ends without an answer from its Job.
enum Interruption {
    Failed(Failure),
    /// The member has refused to create an object, or to say whether it is there. So it is not.
    Refused(Failure),
    /// Its turn is over, or its cluster is suspended.
    Unwanted,
}

impl From<Failure> for Interruption {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// Whether trying again may help. A Job goes on while its member is out of sight.
fn is_passing(failure: &Failure) -> bool {
    failure.reason == Reason::Unreachable || failure.blameless
}

fn signed(duration: Duration) -> SignedDuration {
    duration.try_into().unwrap_or(SignedDuration::MAX)
}

impl GateRunner {
    fn target_key(&self) -> Key {
        self.rollout.sibling(names::target(&self.rollout.name, &self.cluster))
    }

    fn noted(&self) -> Option<GateObjects> {
        let target = self.deps.hub.targets.peek(&self.target_key())?;
        GateObjects::of(&target).find(|objects| objects.gate == self.gate)
    }

    async fn note(&self, objects: Option<&GateObjects>) -> Result<(), Failure> {
        let (hub, text) = (&self.deps.hub, objects.map(|objects| json!(objects).to_string()));
        let patch = json!({"metadata": {"annotations": {GateObjects::annotation(&self.gate): text}}});
        hub.merge(&hub.targets, &self.target_key(), patch).await.map_err(hub_failure)
    }

    async fn host(&self) -> Result<GateHost<'_>, Failure> {
        GateHost::new(&self.deps.hub, self.deps.members.reach(&self.deps.hub, &self.rollout, &self.cluster).await)
    }

    /// Deletes the objects, and then the note of them. It tries until that is done.
    pub async fn sweep(&self, objects: &GateObjects) {
        let mut backoff = Backoff::from_millis(1000);
        let once = async || {
            self.delete(&self.host().await?, objects).await?;
            self.note(None).await
        };
        while let Err(failure) = once().await {
            if failure.reason != Reason::Unreachable {
                tracing::warn!(
                    cluster = self.cluster,
                    gate = self.gate,
                    "cannot remove a gate's objects: {}",
                    failure.message
                );
            }
            sleep(backoff.wait()).await;
        }
    }

    async fn delete(&self, host: &GateHost<'_>, GateObjects { run, objects, .. }: &GateObjects) -> Result<(), Failure> {
        for object in objects.iter().rev() {
            let mut backoff = Backoff::from_millis(100);
            while !host.delete(run, object).await.map_err(|failure| failure.about(object.id()))? {
                sleep(backoff.wait()).await;
            }
        }
        Ok(())
    }

    /// The result, and what to say of a pass; `None` if it is no longer wanted.
    pub async fn run(
        &self,
        target: &RolloutTarget,
        revision: &Revision,
        query: &GateQuery,
    ) -> Option<(GateResult, String)> {
        let mut manifests = match self.manifests(target, revision, query).await {
            Ok(Some(manifests)) => manifests,
            Ok(None) => return Some((GateResult::Pass, "its policy does not select the cluster".into())),
            Err(fault) => return Some((GateResult::Miss(fault), String::new())),
        };
        let is_relayed =
            self.deps.hub.clusters.peek(&self.rollout.sibling(&self.cluster))?.spec.open_cluster_management.is_some();
        manifests.iter_mut().for_each(|it| gate::prepare(&mut it.manifest, &self.rollout.name, query, is_relayed));
        let (mut began, limit) = (Instant::now(), query.gate.timeout.get().unwrap_or_default().unsigned_abs());
        let mut backoff = Backoff::from_millis(250);
        let outcome = loop {
            let outcome = timeout_at(began + limit + OVERTIME, self.follow_all(query, &manifests, began)).await;
            let Ok(Err(Interruption::Failed(failure))) = &outcome else { break outcome };
            if !(failure.stops_clock || (is_passing(failure) && began.elapsed() < limit)) {
                break outcome;
            }
            let wait = backoff.wait();
            sleep(wait).await;
            began += if failure.stops_clock { wait } else { Duration::ZERO };
        };
        let result = match outcome {
            Ok(Ok(result)) => result,
            Ok(Err(Interruption::Failed(failure) | Interruption::Refused(failure))) => {
                GateResult::Miss(failure.message)
            }
            Ok(Err(Interruption::Unwanted)) => return None,
            Err(_) => GateResult::Miss(format!("the member has not told of it in {}", query.gate.timeout)),
        };
        // A Job that could not start is not kept: it might start later, with nobody waiting for it.
        if let Some(noted) = self.noted().filter(|it| it.run == query.run() && matches!(result, GateResult::Fail(_))) {
            let (failed, mut backoff) = (GateObjects { failed: true, ..noted }, Backoff::from_millis(250));
            while self.note(Some(&failed)).await.is_err_and(|failure| !failure.lasting) && self.noted().is_some() {
                sleep(backoff.wait()).await;
            }
        }
        let tests = manifests.iter().filter(|it| is_followed(it)).count();
        Some((
            result,
            if query.gate.job.is_some() { "exit code 0".into() } else { format!("{} passed", count(tests, "test")) },
        ))
    }

    async fn manifests(
        &self,
        target: &RolloutTarget,
        revision: &Revision,
        query: &GateQuery,
    ) -> Result<Option<Vec<GateManifest>>, String> {
        let (content, site) = (&revision.content, target.cluster_values());
        if let Some(job) = &query.gate.job {
            return content.gate_job(gate::job_manifest(query, job), site).map(|job| Some(vec![job]));
        }
        let secrets = match site.secret_variables {
            Some(digest) => {
                variables::read_pinned(&self.deps.hub, &self.rollout, digest).await.map_err(|it| it.to_string())?
            }
            None => None,
        };
        let policy = query.gate.helm_tests.as_ref().map_or("", |tests| &tests.policy);
        content.helm_tests(policy, Target { site, secrets: secrets.as_ref() })
    }

    /// Creates the objects in order. Each Job or Pod has passed before the next object is created.
    async fn follow_all(
        &self,
        query: &GateQuery,
        manifests: &[GateManifest],
        began: Instant,
    ) -> Result<GateResult, Interruption> {
        let (host, run, earlier) = (self.host().await?, query.run(), self.noted());
        let created = |manifests: &[GateManifest]| {
            let objects = manifests.iter().map(|it| it.object.clone()).collect();
            GateObjects { gate: self.gate.clone(), run: run.clone(), failed: false, objects }
        };
        if earlier.as_ref().is_none_or(|earlier| earlier.run != run || earlier.objects.len() < manifests.len()) {
            self.check_wanted(query)?;
            if let Some(earlier) = earlier.as_ref().filter(|earlier| earlier.run != run) {
                self.delete(&host, earlier).await?;
            }
            self.note(Some(&created(manifests))).await?;
        }
        for (index, manifest) in manifests.iter().enumerate() {
            // A Job's name differs on every cluster, and failures are grouped by their message.
            let subject = if query.gate.job.is_some() { "its Job".into() } else { manifest.object.id().to_string() };
            let of_test = |why: String| if query.gate.job.is_some() { why } else { format!("{subject}: {why}") };
            match self.follow(&host, query, manifest, began).await {
                Ok(GateResult::Pass) => {}
                Ok(GateResult::Fail(why)) => return Ok(GateResult::Fail(of_test(why))),
                Ok(GateResult::Miss(why) | GateResult::Wait(why)) => return Ok(GateResult::Miss(of_test(why))),
                Err(Interruption::Failed(failure)) => return Err(failure.about(subject).into()),
                Err(Interruption::Refused(failure)) => {
                    // It would refuse to delete them too, for ever if their namespace is misspelt.
                    self.note(Some(&created(&manifests[..index]))).await?;
                    return Err(Interruption::Refused(failure.about(subject)));
                }
                Err(unwanted) => return Err(unwanted),
            }
        }
        Ok(GateResult::Pass)
    }

    async fn follow(
        &self,
        host: &GateHost<'_>,
        query: &GateQuery,
        manifest: &GateManifest,
        began: Instant,
    ) -> Result<GateResult, Interruption> {
        let (run, since, mut follower, mut was_there) = (query.run(), Instant::now(), JobFollower::default(), false);
        let subject: (_, &Value) = (&query.gate, &manifest.manifest);
        loop {
            let interruption = move |failure: Failure| match was_there || is_passing(&failure) {
                true => Interruption::Failed(failure),
                false => Interruption::Refused(failure),
            };
            match host.look(&run, manifest).await.map_err(interruption)? {
                Presence::Absent if was_there => {
                    return Ok(GateResult::Miss("it was deleted before it had ended".into()));
                }
                Presence::Absent => {
                    self.check_wanted(query)?;
                    host.create(&run, manifest).await.map_err(interruption)?;
                    was_there = true;
                }
                Presence::Pending => {}
                Presence::Present(_) if !is_followed(manifest) => return Ok(GateResult::Pass),
                Presence::Present(sighting) => {
                    was_there = true;
                    if let Some(result) =
                        follower.judge(subject, &sighting, (signed(began.elapsed()), signed(since.elapsed())))
                    {
                        return Ok(result);
                    }
                }
            }
            sleep((since.elapsed() / 4).clamp(LOOKS.0, LOOKS.1)).await;
        }
    }

    fn check_wanted(&self, query: &GateQuery) -> Result<(), Interruption> {
        let hub = &self.deps.hub;
        let is_in_turn = hub.targets.peek(&self.target_key()).is_some_and(|it| it.spec.pin.turn == query.turn);
        let may_write = hub.clusters.peek(&self.rollout.sibling(&self.cluster)).is_some_and(|it| !it.spec.suspend);
        if is_in_turn && may_write { Ok(()) } else { Err(Interruption::Unwanted) }
    }
}

fn is_followed(manifest: &GateManifest) -> bool {
    let id = manifest.object.id();
    id.is_job() || id.is("", "Pod")
}
