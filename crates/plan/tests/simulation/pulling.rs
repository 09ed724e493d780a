//! A model of pre-caching's tasks, and the rules that they are held to.

use tranche_api::{Action, Pin, State};
use tranche_plan::rollout::{PreCacheAction, PreCacheEvent, PreCacheTask};

use crate::fleet::Fleet;

impl Fleet {
    pub fn run_pre_cache_tasks(&mut self, tasks: Vec<PreCacheTask>) {
        let mut before = std::mem::take(&mut self.operator.tasks);
        for task in tasks {
            let name = task.cluster.clone();
            let running = before.remove(&name);
            if let Some(running) = running.clone().filter(|(running, _)| *running == task) {
                self.operator.tasks.insert(name, running);
                continue;
            }
            running.inspect(|(running, _)| self.operator.pulls.dropped(running));
            assert!(!self.clusters[&name].spec.suspend, "a task on a suspended cluster");
            self.operator.pulls.began(&task);
            self.operator.wake_target(&name);
            assert!(self.operator.tasks.insert(name, (task, false)).is_none(), "two tasks on one cluster");
        }
        before.values().for_each(|(running, _)| self.operator.pulls.dropped(running));

        let pulling = self.operator.tasks.values().filter(|(task, _)| task.task == PreCacheAction::Pull).count();
        self.most_pulling = self.most_pulling.max(pulling);
    }

    /// Takes a cluster's task as far as it goes now.
    pub fn run_task(&mut self, name: &str) {
        let Some((task, has_spoken)) = self.operator.tasks.get_mut(name) else { return };
        let (member, now) = (self.members.get_mut(name).unwrap(), self.now);
        let (news, has_ended) = match task.task {
            PreCacheAction::Sweep if member.offline => return,
            PreCacheAction::Look if member.offline && std::mem::replace(has_spoken, true) => return,
            task if member.offline => (vec![PreCacheEvent::Offline], task == PreCacheAction::Pull),
            PreCacheAction::Look => (vec![PreCacheEvent::Queued(3)], true),
            PreCacheAction::Sweep => (vec![PreCacheEvent::Swept], true),
            PreCacheAction::Pull => {
                member.pulls += usize::from(member.pods_until.is_none());
                match *member.pods_until.get_or_insert(now + member.pull_time) > now {
                    true => return,
                    false if member.cannot_pull => {
                        (vec![PreCacheEvent::Swept, PreCacheEvent::Failed("cannot pull web:2".into())], true)
                    }
                    false => (vec![PreCacheEvent::Swept, PreCacheEvent::Done("3 of 3 images".into())], true),
                }
            }
        };
        member.pods_until.take_if(|_| news.contains(&PreCacheEvent::Swept));
        let retries = self.rollout.status.as_ref().and_then(|status| status.run.as_ref()).map_or(0, |run| run.retries);
        news.into_iter().for_each(|news| self.operator.pulls.hear(task, news, now, retries));
        if has_ended {
            self.operator.tasks.remove(name);
        }
        self.operator.wake_rollout();
    }

    /// No cluster is given a turn of the run while it is pulling.
    pub fn judge_pulls(&self, pins: &[(String, Pin)]) {
        for (name, pin) in pins.iter().filter(|(_, pin)| pin.batch > 0 && pin.action == Action::Apply) {
            let is_new = self.targets.get(name).is_none_or(|target| target.spec.pin.turn != pin.turn);
            let is_pulling = self.operator.tasks.get(name).is_some_and(|(task, _)| task.task == PreCacheAction::Pull);
            assert!(!(is_new && is_pulling), "{name} starts without its images");
        }
    }

    pub fn pre_cache(&self, name: &str) -> Option<State> {
        Some(self.status().clusters.iter().find(|cluster| cluster.name == name)?.pre_cache.as_ref()?.state)
    }

    pub fn pulls(&self) -> Vec<usize> {
        (1..=self.members.len()).map(|number| self.members[&format!("edge-{number}")].pulls).collect()
    }

    pub fn with_pods(&self) -> Vec<&str> {
        self.members.iter().filter(|(_, member)| member.pods_until.is_some()).map(|(name, _)| &**name).collect()
    }
}
