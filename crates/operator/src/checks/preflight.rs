//! Dry runs of a revision on the members, in the background. The rollout controller only reads the verdicts.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, stream};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use tranche_api::{Failure, Inventory, ObjectId, Reason, names};
use tranche_delivery::{Backoff, CallError, Session, Writer};
use tranche_plan::{
    rollout::{DryRunResult, DryRuns},
    target::{
        ObjectState, Others,
        dry_run::{self, DryRunChoice},
    },
};
use tranche_render::{Rendered, Target};

use super::deps::CheckDeps;
use crate::{
    member::{
        blame::{self, RenderOrigin},
        direct::DirectMember,
        interface::Member,
        registry::Reach,
    },
    rendering::renderer::{Renderer, Rendering},
    runtime::{key::Key, wake::Waker},
    storage::revisions::Revision,
};

const CLUSTERS_AT_ONCE: usize = 64;
/// A member that has not connected by then is left unchecked, as one that is offline.
const CONNECT_DEADLINE: Duration = Duration::from_secs(6);
/// And so is the rest of one that answers too slowly: all the others wait for it.
const CLUSTER_DEADLINE: Duration = Duration::from_secs(120);

type Round = Arc<parking_lot::Mutex<Option<Vec<(String, DryRunResult)>>>>;

pub struct Preflight {
    pub verdicts: HashMap<String, DryRunResult>,
    revision: u64,
    running: Option<(Round, AbortOnDropHandle<()>)>,
    again: (Backoff, Instant),
}

impl Preflight {
    pub fn new(revision: u64) -> Self {
        Self { verdicts: HashMap::new(), revision, running: None, again: (Backoff::from_millis(1000), Instant::now()) }
    }

    /// Takes in a round that has ended, or forgets everything if it was about another revision.
    pub fn collect(&mut self, revision: u64) {
        if revision != self.revision {
            *self = Self::new(revision);
        }
        if let Some(verdicts) = self.running.as_ref().and_then(|(round, _)| round.lock().take()) {
            self.verdicts.extend(verdicts);
            (self.running, self.again.1) = (None, Instant::now() + self.again.0.wait());
        }
    }

    /// Starts a round if one is called for, or returns when one will be.
    pub fn start(
        &mut self,
        (deps, rollout, waker): (&Arc<CheckDeps>, &Key, &Waker),
        revision: &Arc<Revision>,
        renderer: &Renderer,
        dry_runs: DryRuns,
    ) -> Option<Instant> {
        let names = match dry_runs {
            _ if self.running.is_some() => return None,
            DryRuns { due, .. } if !due.is_empty() => due,
            DryRuns { refused, .. } if refused.is_empty() => return None,
            _ if Instant::now() < self.again.1 => return Some(self.again.1),
            DryRuns { refused, .. } => refused,
        };
        let checks = names.into_iter().filter_map(|name| {
            let rendering = renderer.rendering(deps.hub.clusters.peek(&rollout.sibling(name))?, Some(&revision.head));
            Some(check(deps.clone(), rollout.clone(), revision.clone(), rendering).boxed())
        });
        let (checks, round, waker): (Vec<_>, Round, _) = (checks.collect(), Round::default(), waker.clone());
        let result = round.clone();
        let task = tokio::spawn(async move {
            let verdicts = stream::iter(checks).buffer_unordered(CLUSTERS_AT_ONCE).collect().await;
            *result.lock() = Some(verdicts);
            waker.notify_one();
        });
        self.running = Some((round, AbortOnDropHandle::new(task)));
        None
    }
}

async fn check(
    deps: Arc<CheckDeps>,
    rollout: Key,
    revision: Arc<Revision>,
    (cluster, secrets): Rendering,
) -> (String, DryRunResult) {
    let (digest, secrets) = secrets.unzip();
    let target = Target { site: cluster.cluster_values(digest.as_deref()), secrets: secrets.as_deref() };
    let (mut rendered, owner) =
        (deps.render_queue.run(&rollout, || revision.content.render_compact(target)).await, rollout.to_string());
    let pinned = deps.hub.targets.peek(&rollout.sibling(names::target(&rollout.name, cluster.name())));
    if let Some(pinned) = pinned.as_ref().filter(|_| revision.head.hold.is_some()) {
        // What the rollback could not take back, or was not to, would be refused.
        let is_left = |name: &String| pinned.state().is_failure() || pinned.spec.pin.frozen.contains(name);
        rendered.policies.retain(|policy| !is_left(&policy.name));
    }
    let rules = revision.content.stored().rules();
    let writer = Writer { owner: &owner, cluster: cluster.name(), revision: revision.head.number, rules };
    let origin = RenderOrigin { content: &revision.content, target, writer };

    let known = tokio::time::timeout(CONNECT_DEADLINE, deps.members.reach(&deps.hub, &rollout, cluster.name()))
        .await
        .unwrap_or_default();
    let has_account = deps.hub.rollouts.peek(&rollout).is_some_and(|rollout| rollout.spec.service_account.is_some());
    let may_be_skipped =
        deps.hub.rollouts.peek(&rollout).is_some_and(|rollout| rollout.spec.strategy.max_unreachable.of(100) > Some(0));
    let refusal = match known {
        // An agent makes no dry runs. What it cannot do is known even while it is away.
        _ if cluster.spec.open_cluster_management.is_some() => {
            tranche_render::beyond_agent(&rendered.policies, has_account)
        }
        Reach::Up(session) => {
            let others = deps.inputs.others(&rollout, &cluster, &Waker::default()).await.unwrap_or_default();
            let inventory =
                pinned.and_then(|target| Inventory::decode(&target.spec.inventory).ok()).unwrap_or_default();
            let recorded: Vec<_> = inventory.0.into_iter().map(|entry| entry.id).collect();
            tokio::time::timeout(CLUSTER_DEADLINE, first_refusal(session, origin, &rendered, (&others, &recorded)))
                .await
                .ok()
                .flatten()
        }
        Reach::Down(failure) if failure.blameless && rules.is_first() => Some(failure),
        Reach::Down(failure) if may_be_skipped && failure.reason == Reason::Unreachable => None,
        Reach::Down(failure) => Some(failure).filter(|failure| failure.lasting),
        Reach::Connecting | Reach::Relayed(_) => None,
    };
    (cluster.name().to_owned(), DryRunResult { digest: rendered.holding.digest.clone(), refusal })
}

async fn first_refusal(
    session: Arc<Session>,
    origin: RenderOrigin<'_>,
    rendered: &Rendered,
    (others, recorded): (&Others, &[ObjectId]),
) -> Option<Failure> {
    let member = DirectMember::new(session);
    let mut observed = member.resolve(&rendered.policies).await;
    let looked = member.look(&observed, observed.resources.keys().cloned().collect()).await;
    observed.object_states.extend(looked);
    let object_state = |id: &_| observed.object_states.get(id).unwrap_or(&ObjectState::Unlisted);
    for policy in observed.wanted.iter().filter(|policy| !policy.inform) {
        for wanted in &policy.objects {
            let id = &wanted.id;
            let failure = match dry_run::choose(origin.writer.owner, others, &observed.wanted, wanted, object_state) {
                DryRunChoice::Skip => continue,
                DryRunChoice::Refused(failure) => failure,
                DryRunChoice::DryRun => {
                    let (resource, object) = observed.resources.get(id).zip(observed.objects.get(id))?;
                    let may_be_resolved = |refusal: &Failure| {
                        !origin.writer.rules.is_first()
                            && dry_run::may_be_resolved((&observed.wanted, recorded), wanted, refusal, object_state)
                    };
                    let manifest = object.whole_manifest();
                    match member.session.dry_run(resource, id, &blame::desired(object, &manifest, origin.writer)).await
                    {
                        Err(CallError::Trouble(refusal))
                            if dry_run::counts(wanted, object_state(id), &refusal) && !may_be_resolved(&refusal) =>
                        {
                            blame::explain(&member.session, origin, (id, object), refusal).await
                        }
                        _ => continue,
                    }
                }
            };
            return Some(failure.in_policy(&policy.name));
        }
    }
    None
}
