//! What a work shows of its object, and how it goes on from each stage once the agent has answered.

use serde_json::Value;
use tranche_api::{Failure, LiveObject, Readiness, Reason, Verdict};

use super::{
    Feedback, Work, WorkStage,
    order::{Edit, Fields},
};
use crate::object::live;

/// What is known of an object through its work.
#[derive(Debug, PartialEq)]
pub enum Shown {
    /// Nothing, until the agent answers.
    NotYet,
    /// It has been written, and will be like this once the agent answers.
    Sent(LiveObject),
    /// It is there.
    Present(LiveObject),
    /// It is not there.
    Absent,
    /// The member does not serve its kind.
    Unserved,
    /// It cannot be seen.
    Blind(Failure),
}

impl Work {
    /// What it shows.
    pub fn shown(&self) -> Shown {
        let stage = self.record.stage;
        if matches!(stage, WorkStage::Deleting | WorkStage::Disowning | WorkStage::Releasing) || self.terminating {
            return match &self.refusal {
                // It may only be that the object has gone, which the agent will say next.
                Some(refusal) => Shown::Blind(Failure { lasting: false, ..refusal.clone() }),
                None if stage == WorkStage::Deleting => {
                    Shown::Present(LiveObject { terminating: true, ..self.expected("its agent is deleting it") })
                }
                None => Shown::Blind(Failure::transient(Reason::NotReady, "its agent is letting go of it")),
            };
        }
        // The agent has done all that it will, so whatever it reads is how things stand.
        let is_idle = self.refusal.is_some() || matches!(stage, WorkStage::Looking | WorkStage::Finished);
        match &self.found {
            _ if self.is_unserved() => Shown::Unserved,
            Feedback::Unreadable(failure) if self.answered => Shown::Blind(failure.clone()),
            Feedback::Object(live, true) if is_idle => Shown::Present((**live).clone()),
            Feedback::Nothing if is_idle || (stage == WorkStage::Holding && self.answered) => Shown::Absent,
            _ if stage == WorkStage::Looking => Shown::NotYet,
            _ => match self.applied().filter(|_| stage == WorkStage::Holding) {
                Some(live) => Shown::Present(live.clone()),
                None => Shown::Sent(self.expected("waiting for its agent to apply it")),
            },
        }
    }

    /// The edit that it needs now, if any. One that `is_abandoned` has no target that wants it.
    pub fn next(&self, is_abandoned: bool, fields: Fields) -> Option<Edit> {
        let record = &self.record;
        let is_gone = self.is_unserved() || (self.answered && matches!(self.found, Feedback::Nothing));
        let is_done = self.answered && self.refusal.is_none();
        match (record.stage, &self.found) {
            _ if self.terminating => None,
            (WorkStage::Deleting | WorkStage::Disowning | WorkStage::Releasing, _) if is_gone => Some(Edit::Delete),
            // The agent deletes only what it has put its ownerReference on, and orphans only what it has taken it off.
            (WorkStage::Deleting, Feedback::Object(live, true)) if is_done => {
                let is_ours = live.uid == record.uid && live.owner.as_ref() == Some(&record.owner) && live.created;
                Some(if is_ours && live.prune != Some(false) {
                    Edit::Delete
                } else {
                    self.on_to(WorkStage::Releasing, fields)
                })
            }
            (WorkStage::Disowning, _) if is_done => Some(self.on_to(WorkStage::Releasing, fields)),
            (WorkStage::Releasing, _) if is_done => Some(Edit::Delete),
            (WorkStage::Deleting | WorkStage::Disowning | WorkStage::Releasing, _) => None,
            _ if is_abandoned => Some(Edit::Delete),
            (WorkStage::Creating, _) => self.applied().map(|live| self.hold(live)),
            (WorkStage::Holding, Feedback::Object(live, true))
                if record.born.as_ref().is_some_and(|uid| !uid.is_empty() && *uid != live.uid) =>
            {
                Some(self.disclaim())
            }
            // Or the agent would create it.
            (WorkStage::Holding, _) if record.patch && is_gone => Some(self.on_to(WorkStage::Looking, fields)),
            (WorkStage::Holding, _) if record.id().is_job() => {
                self.applied().filter(|live| live.verdict.settled).map(|_| self.finish())
            }
            // Or the agent would take the platform back after someone else had upgraded it.
            (WorkStage::Holding, _) if record.id().is_cluster_version() => self.applied().map(|_| self.finish()),
            _ => None,
        }
    }

    fn is_unserved(&self) -> bool {
        self.answered && self.served.0.is_empty()
    }

    /// The object, if the agent has read it since it applied this manifest. The marks come from the same read as the
    /// status does, so that the last version's health is never taken for this one's.
    fn applied(&self) -> Option<&LiveObject> {
        let Feedback::Object(live, true) = &self.found else { return None };
        let is_marked =
            live.digest.as_ref() == Some(&self.record.digest) && live.owner.as_ref() == Some(&self.record.owner);
        (self.answered && is_marked).then_some(live)
    }

    /// The object with the marks that it is being given. It serves as well as it last did.
    fn expected(&self, message: &str) -> LiveObject {
        let record = self.record.clone();
        let last = match &self.found {
            Feedback::Object(live, _) => (**live).clone(),
            _ => live::reduce(&record.resource("", false), &Value::Null, |_, _, _| Verdict {
                readiness: Readiness::NotReady,
                ..Verdict::READY
            }),
        };
        LiveObject {
            verdict: Verdict {
                readiness: last.verdict.readiness,
                settled: false,
                message: message.into(),
                ..Verdict::READY
            },
            owner: Some(record.owner),
            cluster: Some(record.cluster),
            digest: Some(record.digest),
            revision: Some(record.revision),
            labelled: true,
            ..last
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::manifest_work::RECORD;

    /// A work at generation 2 and write 5, which the agent has applied at `generation` and read after `write`.
    fn work(stage: &str, (generation, write): (u32, u32), digest: &str, uid: &str) -> Work {
        let record =
            json!({"stage": stage, "serial": 5, "owner": "a/b", "digest": "new", "uid": "ours", "kind": "ConfigMap"});
        let mark = |key: &str| format!("/metadata/annotations/tranche.dev~1{key}");
        let values = [
            (mark("owner"), "a/b"),
            (mark("created"), "true"),
            (mark("digest"), digest),
            ("/metadata/uid".into(), uid),
            (format!("write-{write}"), ""),
        ];
        let entry = json!({
            "resourceMeta": {"resource": "configmaps"},
            "conditions": [{"type": "Applied", "status": "True"}, {"type": "Available", "status": "True"}],
            "statusFeedback": {"values": values.map(|(name, value)| json!({"name": name, "fieldValue": {"string": value}}))},
        });
        let status = json!({"conditions": [{"type": "Applied", "observedGeneration": generation}], "resourceStatus": {"manifests": [entry]}});
        let metadata = json!({"generation": 2, "annotations": {RECORD: record.to_string()}});
        Work::read(&json!({"metadata": metadata, "status": status}), |_, _, _| Verdict::READY).unwrap()
    }

    #[test]
    fn only_feedback_on_what_was_just_applied_counts() {
        assert!(
            matches!(work("Holding", (2, 5), "new", "ours").shown(), Shown::Present(live) if live.verdict.passes())
        );
        for (at, digest) in [((1, 5), "new"), ((2, 4), "new"), ((2, 5), "old")] {
            assert!(matches!(work("Holding", at, digest, "ours").shown(), Shown::Sent(live) if !live.verdict.passes()));
        }
    }

    #[test]
    fn a_work_takes_along_only_the_object_that_was_seen_and_only_once_the_agent_knows() {
        let next = |at, uid| work("Deleting", at, "new", uid).next(true, |_, _| Vec::new());
        assert_eq!(
            [next((2, 5), "ours"), next((1, 5), "ours"), next((2, 4), "ours")],
            [Some(Edit::Delete), None, None]
        );
        let Some(Edit::Patch(operations)) = next((2, 5), "theirs") else { unreachable!() };
        assert_eq!(operations[1]["value"]["deleteOption"]["propagationPolicy"], "Orphan");
        assert_eq!(work("Releasing", (1, 5), "new", "theirs").next(true, |_, _| Vec::new()), None);
    }
}
