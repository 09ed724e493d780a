//! Wakes only the targets that a change on a member is about.
//!
//! A member's rollouts share its watches. Each target subscribes to its own objects, so that editing one rollout costs the
//! others nothing.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, Weak},
};

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tranche_api::{LiveObject, ObjectId};

/// What a change is about, as a hash. Two that collide cost a needless pass.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Topic(u64);

impl Topic {
    fn new(parts: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        parts.hash(&mut hasher);
        Self(hasher.finish())
    }

    pub fn object(kind: &str, namespace: &str, name: &str) -> Self {
        Self::new((kind, namespace, name))
    }

    /// A watch on this kind has listed it, or has broken.
    pub fn kind(kind: &str) -> Self {
        Self::new(kind)
    }

    pub fn pods(namespace: &str, selector: &str) -> Self {
        Self::new((namespace, selector))
    }
}

#[derive(Default)]
struct Subscriber {
    /// Sorted.
    topics: Mutex<Vec<Topic>>,
    changed: Notify,
}

/// Those who wait for changes on one member.
#[derive(Default)]
pub(crate) struct Subscribers {
    by_topic: Mutex<Vec<Weak<Subscriber>>>,
    pub to_everything: watch::Sender<()>,
}

impl Subscribers {
    pub fn subscribe(&self) -> Subscription {
        let (subscriber, mut all) = (Arc::default(), self.by_topic.lock());
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&subscriber));
        Subscription(subscriber)
    }

    pub fn publish(&self, topic: Topic) {
        self.to_everything.send_replace(());
        for subscriber in self.by_topic.lock().iter().filter_map(Weak::upgrade) {
            if subscriber.topics.lock().binary_search(&topic).is_ok() {
                subscriber.changed.notify_one();
            }
        }
    }
}

/// One target's interest in a member's objects. Subscribe to an object before reading it, so that no change is missed.
pub struct Subscription(Arc<Subscriber>);

impl Subscription {
    /// Follows these objects and no others, and forgets the changes so far.
    pub fn follow<'a>(&self, objects: impl Iterator<Item = &'a ObjectId>) {
        self.0.topics.lock().clear();
        self.0.changed.notified().now_or_never();
        self.add(objects.flat_map(topics_of).collect());
    }

    /// Also follows what the verdicts on these objects rest on: their pods, and their companions.
    pub fn follow_related<'a>(&self, objects: impl Iterator<Item = (&'a ObjectId, &'a LiveObject)>) {
        let related = objects.flat_map(|(id, live)| {
            let pods = live.verdict.pods.iter().map(|selector| Topic::pods(&id.namespace, selector));
            pods.chain(live.verdict.companion.iter().flat_map(|companion| topics_of(companion)))
        });
        self.add(related.collect());
    }

    /// Returns once something that it follows has changed.
    pub async fn changed(&self) {
        self.0.changed.notified().await;
    }

    fn add(&self, more: Vec<Topic>) {
        let mut topics = self.0.topics.lock();
        topics.extend(more);
        topics.sort_unstable();
        topics.dedup();
    }
}

fn topics_of(id: &ObjectId) -> [Topic; 2] {
    [Topic::object(&id.kind, &id.namespace, &id.name), Topic::kind(&id.kind)]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(kind: &str, name: &str) -> ObjectId {
        ObjectId { group: String::new(), kind: kind.into(), namespace: "shop".into(), name: name.into() }
    }

    #[test]
    fn a_change_wakes_only_those_who_follow_the_object_or_its_kind() {
        let subscribers = Subscribers::default();
        let subscriptions = [id("ConfigMap", "a"), id("ConfigMap", "b"), id("Secret", "a")].map(|id| {
            let subscription = subscribers.subscribe();
            subscription.follow([id].iter());
            subscription
        });
        let woken_by = |topic| {
            subscribers.publish(topic);
            subscriptions.each_ref().map(|subscription| subscription.changed().now_or_never().is_some())
        };
        assert_eq!(woken_by(Topic::object("ConfigMap", "shop", "a")), [true, false, false]);
        assert_eq!(woken_by(Topic::kind("ConfigMap")), [true, true, false]);
        assert_eq!(woken_by(Topic::pods("shop", "app=a")), [false; 3]);
        subscriptions[0].follow([id("Secret", "a")].iter());
        assert_eq!(woken_by(Topic::object("ConfigMap", "shop", "a")), [false; 3]);
        assert_eq!(woken_by(Topic::object("Secret", "shop", "a")), [true, false, true]);
    }
}
