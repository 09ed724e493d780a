//! One rollout's background tasks for its gates. The rollout controller only reads the answers.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::FutureExt;
use jiff::Timestamp;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;
use tranche_api::{RolloutTarget, names};
use tranche_plan::rollout::{GateLog, GateQuery, GateResult, GateSweep};

use super::{jobs::GateRunner, prometheus, webhook};
use crate::{
    checks::deps::CheckDeps,
    runtime::{key::Key, wake::Waker},
    storage::revisions::Revision,
};

/// Time for the last call of a task that was dropped to land, so that the next finds what it made.
const LANDING: Duration = Duration::from_secs(1);

/// When it was asked, the result, and what a gate that passes has said.
type TimedAnswer = Option<(Timestamp, (GateResult, String))>;

enum GateTask {
    Asking(Box<GateQuery>, oneshot::Receiver<TimedAnswer>),
    /// With the run whose objects it deletes.
    Sweeping(String),
}

#[derive(Default)]
pub struct Gates {
    pub log: GateLog,
    /// By cluster and gate. There is one for each, so no two write the same note.
    tasks: HashMap<(String, String), (GateTask, AbortOnDropHandle<()>)>,
}

impl Gates {
    /// Takes in the answers that have come.
    pub fn collect(&mut self) {
        self.tasks.retain(|_, (task, handle)| {
            let GateTask::Asking(query, answer) = task else { return !handle.is_finished() };
            let answer = answer.try_recv();
            let is_running = matches!(answer, Err(oneshot::error::TryRecvError::Empty));
            if let Ok(Some((asked_at, (result, value)))) = answer {
                self.log.record_with((**query).clone(), asked_at, result, &value);
            }
            is_running
        });
    }

    /// Starts each of these queries, unless it is running. They are all of this revision.
    pub fn start(
        &mut self,
        (deps, rollout, waker): (&Arc<CheckDeps>, &Key, &Waker),
        revision: &Arc<Revision>,
        queries: Vec<GateQuery>,
    ) {
        for query in queries {
            let key = (query.cluster.clone(), query.gate.name.clone());
            let is_running =
                matches!(self.tasks.get(&key), Some((GateTask::Asking(running, _), _)) if **running == query);
            let target = deps.hub.targets.peek(&rollout.sibling(names::target(&rollout.name, &query.cluster)));
            let Some(target) = target.filter(|_| !is_running) else { continue };
            let (runner, pause) = self.make_room(deps, rollout, &key);
            let ((tell, answer), waker, revision, asked) =
                (oneshot::channel(), waker.clone(), revision.clone(), query.clone());
            let task = async move {
                if asked.gate.runs_on_the_member() {
                    tokio::time::sleep(pause).await;
                }
                let asked_at = Timestamp::now();
                // Nobody listens to a task that has been replaced.
                let _ = tell.send(ask(&runner, &target, &revision, &asked).await.map(|answer| (asked_at, answer)));
                waker.notify_one();
            };
            self.tasks
                .insert(key, (GateTask::Asking(query.into(), answer), AbortOnDropHandle::new(tokio::spawn(task))));
        }
    }

    /// Makes these sweeps, and no others, be running. A later run of the gate deletes the objects by itself.
    pub fn sweep(&mut self, deps: &Arc<CheckDeps>, rollout: &Key, sweeps: Vec<GateSweep>) {
        let sweeps: HashMap<_, _> =
            sweeps.into_iter().map(|it| ((it.cluster, it.objects.gate.clone()), it.objects)).collect();
        self.tasks.retain(|key, (task, _)| matches!(task, GateTask::Asking(..)) || sweeps.contains_key(key));
        for (key, objects) in sweeps {
            match self.tasks.get(&key) {
                Some((GateTask::Sweeping(run), _)) if *run == objects.run => continue,
                Some((GateTask::Asking(query, _), _))
                    if query.gate.runs_on_the_member() && query.run() != objects.run =>
                {
                    continue;
                }
                _ => {}
            }
            let ((runner, pause), run) = (self.make_room(deps, rollout, &key), objects.run.clone());
            let task = async move {
                tokio::time::sleep(pause).await;
                runner.sweep(&objects).boxed().await;
            };
            self.tasks.insert(key, (GateTask::Sweeping(run), AbortOnDropHandle::new(tokio::spawn(task))));
        }
    }

    /// Ends the task of a cluster and a gate. Returns a runner for the next, and how long that is to wait.
    fn make_room(&mut self, deps: &Arc<CheckDeps>, rollout: &Key, key: &(String, String)) -> (GateRunner, Duration) {
        let (cluster, gate) = key.clone();
        let pause = if self.tasks.remove(key).is_some() { LANDING } else { Duration::ZERO };
        (GateRunner { deps: deps.clone(), rollout: rollout.clone(), cluster, gate }, pause)
    }
}

async fn ask(
    runner: &GateRunner,
    target: &RolloutTarget,
    revision: &Revision,
    query: &GateQuery,
) -> Option<(GateResult, String)> {
    if query.gate.runs_on_the_member() {
        runner.run(target, revision, query).boxed().await
    } else if query.gate.webhook.is_some() {
        Some(webhook::ask(&runner.deps.endpoints, target, &revision.head.digest, query).boxed().await)
    } else {
        Some(prometheus::ask(&runner.deps, &runner.rollout, target, query).boxed().await)
    }
}
