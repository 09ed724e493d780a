//! A model of a notifier that wants every event, and the rules on what it is told.

use std::sync::Arc;

use serde_json::{from_value, json};
use tranche_api::{Notification, NotifierEvent, NotifierEvent::*};
use tranche_plan::notifier::{self, NotifierFacts};

use crate::fleet::Fleet;

impl Fleet {
    pub fn add_notifier(&mut self) {
        let events = [
            Started,
            StageCompleted,
            WaitingForApproval,
            Halted,
            TimedOut,
            RolledBack,
            Succeeded,
            Unhealthy,
            Recovered,
            Drifted,
        ];
        let spec = json!({"type": "Webhook", "secretRef": {"name": "keys"}, "events": events});
        self.notifiers.push(Arc::new(from_value(json!({"metadata": {"uid": "all"}, "spec": spec})).unwrap()));
    }

    /// Takes what the hub's status offers. The receiver has it at once.
    pub fn run_notifier(&mut self) {
        let Some(notifier) = self.notifiers.first().cloned() else { return };
        let rollouts = [Arc::new(self.rollout.clone())];
        let facts = NotifierFacts {
            now: self.now,
            notifier: &notifier,
            rollouts: &rollouts,
            delivered: None,
            tested: None,
            fault: None,
        };
        let (mut status, _) = notifier::next(&facts);
        for notification in std::mem::take(&mut status.queue) {
            self.judge_message(&notification);
            self.told.push(notification);
            self.operator.wake_rollout();
        }
        Arc::make_mut(&mut self.notifiers[0]).status = Some(status);
    }

    fn judge_message(&self, new: &Notification) {
        assert!(
            self.told.iter().all(|old| old.id != new.id && old.revision <= new.revision),
            "notifiers: out of order"
        );
        let is_once = matches!(new.event, Started | StageCompleted | Succeeded);
        let is_same =
            |old: &Notification| (old.event, old.revision, &old.stage) == (new.event, new.revision, &new.stage);
        assert!(!is_once || !self.told.iter().any(is_same), "notifiers: {} is told twice", new.event);
        assert!(new.event != Recovered || self.is_paged(), "notifiers: a recovery from nothing");
    }

    /// Whether the last word is of trouble.
    pub fn is_paged(&self) -> bool {
        self.told
            .iter()
            .rfind(|it| it.event.is_trouble() || it.event.is_all_clear())
            .is_some_and(|it| it.event.is_trouble())
    }

    /// The events since the last call.
    pub fn news(&mut self) -> Vec<NotifierEvent> {
        let events = self.told[self.heard..].iter().map(|it| it.event).collect();
        self.heard = self.told.len();
        events
    }
}
