//! The model of the target controllers, one write at a time.

use std::{collections::HashMap, sync::Arc};

use tranche_api::{Action, Failure, Inventory, Reason, TargetStatus};
use tranche_plan::{
    fleet::TargetFreeze,
    target::{self, Memory, ObjectState, Others, Step, TargetFacts, Write},
};

use super::world::World;
use crate::member::Object;

impl World {
    pub fn target_step(&mut self, name: &'static str, cluster: &str) {
        let (task, app) = ((name, Some(cluster.to_owned())), &self.apps[name]);
        self.process.awake.remove(&task);
        self.process.timers.remove(&task);
        let Some(target) = app.targets.get(cluster).cloned() else { return };
        let (pin, member, revision) =
            (&target.spec.pin, &app.members[cluster], app.revisions.get(&target.spec.pin.revision));
        let wanted =
            revision.filter(|_| pin.action == Action::Apply).map(|it| it.1.wanted(&pin.labels)).unwrap_or_default();
        let inventory = Inventory::decode(&target.spec.inventory).unwrap();
        let ids = wanted
            .iter()
            .flat_map(|policy| &policy.objects)
            .map(|it| &it.id)
            .chain(inventory.0.iter().map(|it| &it.id));
        let seen = ids
            .map(|id| (id.clone(), member.live(id, self.now).map_or(ObjectState::Absent, ObjectState::Present)))
            .collect();
        let offline = Failure::transient(Reason::Unreachable, "the member does not answer");
        let digest = revision.map(|(head, _)| &*head.digest);
        let plan = target::next(&TargetFacts {
            now: self.now,
            owner: name,
            pin,
            status: self.process.statuses.get(&task).or(target.status.as_ref()).unwrap_or(&TargetStatus::default()),
            suspended: false,
            freeze: &TargetFreeze::new(&self.freezes, &app.rollout, self.cluster(cluster), (pin, digest), self.now),
            wanted: Ok(&wanted),
            earlier: &[],
            memory: &Memory::default(),
            inventory: &inventory,
            member: if member.offline { Err(&offline) } else { Ok(&seen) },
            refusal: None,
            earlier_refusals: &[],
            others: &Others::default(),
            backups: None,
            undo: None,
            pod_causes: &HashMap::new(),
        });
        let (mut status, rests) = (plan.status, matches!(plan.step, Step::Rest | Step::Retry));
        match &plan.step {
            Step::Write(_) => self.judge_write(name, &target),
            Step::Repair(_) => self.judge_repair(name, &target),
            _ => {}
        }
        let app = self.apps.get_mut(name).unwrap();
        let (stored, member) =
            (Arc::make_mut(app.targets.get_mut(cluster).unwrap()), app.members.get_mut(cluster).unwrap());
        match plan.step {
            Step::Record(inventory) => stored.spec.inventory = inventory.encode().unwrap(),
            Step::Write(writes) => {
                match &writes[0] {
                    Write::Apply(..) => {
                        let (digest, ready_at) = (wanted[0].digest.clone(), self.now + member.delay);
                        let object = Object { digest, owner: Some(name.into()), revision: pin.revision, ready_at };
                        member.objects.insert(writes[0].id().clone(), object);
                    }
                    write => drop(member.objects.remove(write.id())),
                }
                member.edited.remove(writes[0].id());
                status.touched = true;
            }
            Step::Repair(repair) => {
                let (digest, owner) = (repair.digest.unwrap(), Some(name.into()));
                member.edited.remove(&repair.id);
                member.objects.entry(repair.id.clone()).or_insert(Object {
                    digest,
                    owner,
                    revision: pin.revision,
                    ready_at: self.now,
                });
                target::repaired(&mut status, &repair.id, &[], self.now);
            }
            Step::Look(_) | Step::Backup(_) | Step::LeaveUndo(_) => {
                unreachable!("the model lists everything, and takes no backups")
            }
            Step::Rest | Step::Retry => {
                let was_unverified = self.process.unverified.entry(name).or_default().remove(cluster);
                if stored.status.replace(status.clone()).as_ref() != Some(&status) || was_unverified {
                    self.process.awake.insert((name, None));
                }
                self.process.timers.extend(plan.wake_at.map(|time| (task.clone(), time)));
            }
        }
        self.process.awake.extend((!rests).then(|| task.clone()));
        self.process.statuses.insert(task, status);
    }
}
