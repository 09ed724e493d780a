//! A notifier's status, which holds its queue. A message leaves only when the receiver has it, after a day, or for want of room.

use std::{collections::HashSet, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use tranche_api::{
    ClusterGroupRollout, Condition, ConditionStatus, FleetNotifier, LastSent, LastTest, Notification, NotifierEvent,
    NotifierStatus, NotifierType, OutboxEntry, count, digest, seconds, sent_bytes,
};

use super::{commit, text};
use crate::event::Event;

const MAX_AGE: SignedDuration = SignedDuration::from_hours(24);
/// A third of what etcd takes for one resource, and some five hundred messages.
const MAX_BYTES: usize = 512 << 10;

/// All that is known of one notifier at one moment.
pub struct NotifierFacts<'a> {
    /// The moment.
    pub now: Timestamp,
    /// The notifier, with its status as the hub has it.
    pub notifier: &'a FleetNotifier,
    /// The fleet's rollouts, likewise.
    pub rollouts: &'a [Arc<ClusterGroupRollout>],
    /// What the receiver has taken since that status.
    pub delivered: Option<&'a Delivered>,
    /// The answer to a trial since then.
    pub tested: Option<&'a LastTest>,
    /// Why messages cannot be sent, as a reason and a sentence.
    pub fault: Option<(&'a str, &'a str)>,
}

/// The id of a message that the receiver has taken, and when it did.
pub type Delivered = (String, Timestamp);

/// The notifier's next status, and the Events about messages that are given up on.
pub fn next(facts: &NotifierFacts) -> (NotifierStatus, Vec<Event>) {
    let NotifierFacts { now, notifier, .. } = *facts;
    let before = notifier.status.clone().unwrap_or_default();
    let (mut status, mut events) = (before.clone(), Vec::new());
    if let Some((id, time)) = facts.delivered
        && let Some(Notification { id, event, rollout, .. }) = status.queue.extract_if(.., |it| it.id == *id).next()
    {
        status.last_sent = Some(LastSent { id, event, rollout, time: seconds(*time) });
    }
    status.last_test = facts.tested.cloned().or(status.last_test);

    let outboxes = facts.rollouts.iter().filter_map(|rollout| rollout.status.as_ref()?.outbox.as_ref());
    let is_ours =
        |entry: &&OutboxEntry| notifier.metadata.uid.as_ref().is_some_and(|uid| entry.notifiers.contains(uid));
    let offered: Vec<_> =
        outboxes.flat_map(|outbox| &outbox.entries).filter(is_ours).map(|it| &it.notification).collect();
    let new: Vec<_> = offered.iter().filter(|it| !before.taken.contains(&it.id)).collect();
    if !new.is_empty() {
        status.taken = offered.iter().map(|it| it.id.clone()).collect();
    }
    for &notification in new {
        events.extend(enqueue(notifier.spec.type_, &mut status, notification.clone()));
    }
    for rollout in status.incidents.clone() {
        let found = facts.rollouts.iter().find(|it| it.metadata.name.as_ref() == Some(&rollout));
        if !found.is_some_and(|it| notifier.spec.selects(it)) {
            enqueue(
                NotifierType::PagerDuty,
                &mut status,
                text::plain(NotifierEvent::Recovered, &rollout, text::GONE, now),
            );
        }
    }

    let dropped = drop_the_oldest(&mut status.queue, now);
    if dropped > 0 {
        status.dropped = status.dropped.saturating_add(dropped as u32);
        let message = format!("Gave up on {}, after a day or for want of room.", count(dropped, "message"));
        events.push(Event::warning("MessagesDropped", message));
    }
    (status.observed_generation, status.pending) =
        (notifier.metadata.generation.unwrap_or_default(), status.queue.len() as u32);
    let (ready, why) = match facts.fault {
        Some(fault) => (ConditionStatus::False, fault),
        None if status.last_sent.is_some() => (ConditionStatus::True, ("Ready", "The receiver took the last message.")),
        None => (ConditionStatus::True, ("Ready", "There has been nothing to send yet.")),
    };
    status.conditions = Condition::all(ready, false, why, status.observed_generation, &before.conditions, now);
    (status, events)
}

/// Adds a message, if this kind of receiver has a use for it.
fn enqueue(type_: NotifierType, status: &mut NotifierStatus, mut notification: Notification) -> Option<Event> {
    match type_ {
        NotifierType::PagerDuty => {
            let was_open = status.incidents.extract_if(.., |name| *name == notification.rollout).count() > 0;
            if notification.event.is_trouble() {
                status.incidents.push(notification.rollout.clone());
            } else if !was_open {
                return None;
            }
        }
        NotifierType::GitHub | NotifierType::GitLab if commit::state(notification.event).is_none() => return None,
        NotifierType::GitHub | NotifierType::GitLab if commit::sha(&notification).is_none() => {
            return Some(Event::warning("NoCommit", text::no_commit(&notification)));
        }
        NotifierType::GitHub
        | NotifierType::GitLab
        | NotifierType::Slack
        | NotifierType::Teams
        | NotifierType::Webhook => {}
    }
    if notification.id.is_empty() {
        notification.id = digest(&notification);
    }
    status.queue.push(notification);
    None
}

fn drop_the_oldest(queue: &mut Vec<Notification>, now: Timestamp) -> usize {
    let (length, mut bytes) = (queue.len(), 0);
    queue.retain(|notification| now.duration_since(notification.time) < MAX_AGE);
    let fits = |notification: &&Notification| {
        bytes += serde_json::to_string(notification).map_or(0, |json| sent_bytes(&json));
        bytes <= MAX_BYTES
    };
    let kept = queue.iter().rev().take_while(fits).count();
    queue.drain(..queue.len() - kept);
    length - kept
}

/// The messages that may be sent next: each rollout's oldest.
pub fn next_to_send(status: &NotifierStatus) -> impl Iterator<Item = &Notification> {
    let mut seen = HashSet::new();
    status.queue.iter().filter(move |notification| seen.insert(&notification.rollout))
}
