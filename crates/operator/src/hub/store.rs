//! The operator's copy of one kind of resource on the hub.
//!
//! Our own writes go into it as they are answered, so that a lagging watch cannot make a loop act twice: start a cluster
//! too many, say. Reading a resource subscribes the reader to its next change.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Weak},
};

use kube::{Resource, ResourceExt};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tranche_delivery::is_newer;

use super::unreadable::{self, is_readable};
use crate::runtime::{key::Key, wake::Waker};

pub struct Store<K> {
    inner: Mutex<Inner<K>>,
    /// Whether a change from the first to the second is worth waking anyone for.
    matters: fn(&K, &K) -> bool,
}

struct Inner<K> {
    objects: BTreeMap<Key, Arc<K>>,
    /// The resource version that the watch has reached.
    seen: String,
    /// What we have written since the present list began, and which that list may therefore lack.
    written_while_listing: Option<HashSet<Key>>,
    readers: HashMap<Key, Vec<Weak<Notify>>>,
    prefix_readers: Vec<(Key, Weak<Notify>)>,
    /// The few resources that `is_notable` picks, so that they can be read without a look at them all.
    notable: BTreeMap<Key, Arc<K>>,
    is_notable: fn(&K) -> bool,
}

fn version(resource: &impl Resource) -> &str {
    resource.meta().resource_version.as_deref().unwrap_or_default()
}

fn with_prefix<K>(objects: &BTreeMap<Key, Arc<K>>, prefix: &Key) -> Vec<Arc<K>> {
    let found = objects.range(prefix..).take_while(|(key, _)| key.begins_with(prefix));
    found.map(|(_, object)| object.clone()).collect()
}

/// Drops what the operator never reads. The annotations hold kubectl's copy of the whole resource, a Secret's values too.
pub fn trim(resource: &mut impl Resource) {
    let metadata = resource.meta_mut();
    metadata.managed_fields = None;
    metadata.annotations.iter_mut().for_each(|all| all.retain(|key, _| key.starts_with("tranche.dev/")));
    // An emptied map keeps its memory.
    metadata.annotations.take_if(|all| all.is_empty());
}

impl<K: Resource> Store<K> {
    pub fn new(matters: fn(&K, &K) -> bool) -> Self {
        let (objects, readers) = (BTreeMap::new(), HashMap::new());
        let inner = Inner {
            objects,
            seen: String::new(),
            written_while_listing: None,
            readers,
            prefix_readers: Vec::new(),
            notable: BTreeMap::new(),
            is_notable: |_| false,
        };
        Self { inner: Mutex::new(inner), matters }
    }

    /// Has it keep an index of these resources, for [`Self::notable`].
    pub fn noting(mut self, is_notable: fn(&K) -> bool) -> Self {
        self.inner.get_mut().is_notable = is_notable;
        self
    }

    /// The indexed resources whose names begin with `prefix`'s.
    pub fn notable(&self, prefix: &Key) -> Vec<Arc<K>> {
        with_prefix(&self.inner.lock().notable, prefix)
    }

    /// The resource, without subscribing to it.
    pub fn peek(&self, key: &Key) -> Option<Arc<K>> {
        self.inner.lock().objects.get(key).cloned()
    }

    /// The resource. `waker` is woken when it next changes, appears or goes.
    pub fn get(&self, key: &Key, waker: &Waker) -> Option<Arc<K>> {
        let (mut inner, waker) = (self.inner.lock(), Arc::downgrade(waker));
        let readers = inner.readers.entry(key.clone()).or_default();
        if !readers.iter().any(|reader| reader.ptr_eq(&waker)) {
            readers.retain(|reader| reader.strong_count() > 0);
            readers.push(waker);
        }
        inner.objects.get(key).cloned()
    }

    /// The resource, unless it is gone or cannot be read. `waker` is woken when it next changes.
    pub fn get_readable(&self, key: &Key, waker: &Waker) -> Option<Arc<K>> {
        self.get(key, waker).filter(|resource| is_readable(&**resource))
    }

    /// The resources whose names begin with `prefix`'s. `waker` is woken when any such next changes.
    pub fn with_prefix(&self, prefix: &Key, waker: &Waker) -> Vec<Arc<K>> {
        self.follow(prefix, waker);
        self.peek_prefix(prefix)
    }

    /// Has `waker` woken when a resource whose name begins with `prefix`'s next changes.
    pub fn follow(&self, prefix: &Key, waker: &Waker) {
        let (mut inner, waker) = (self.inner.lock(), Arc::downgrade(waker));
        inner
            .prefix_readers
            .retain(|(key, reader)| reader.strong_count() > 0 && !(reader.ptr_eq(&waker) && key == prefix));
        inner.prefix_readers.push((prefix.clone(), waker));
    }

    /// The resources whose names begin with `prefix`'s, for a reader that need not be woken.
    pub fn peek_prefix(&self, prefix: &Key) -> Vec<Arc<K>> {
        with_prefix(&self.inner.lock().objects, prefix)
    }

    /// Wakes the readers of the resources whose names begin with `prefix`'s.
    pub fn touch(&self, prefix: &Key) {
        let mut inner = self.inner.lock();
        let keys: Vec<_> = inner.readers.keys().filter(|key| key.begins_with(prefix)).cloned().collect();
        keys.iter().for_each(|key| inner.wake(key));
    }

    pub fn count(&self) -> usize {
        self.inner.lock().objects.len()
    }

    pub fn all(&self) -> Vec<Arc<K>> {
        self.inner.lock().objects.values().cloned().collect()
    }

    /// Takes in the hub's answer to a call of ours, unless the watch is past it and may have seen it deleted.
    pub fn answered(&self, object: K) {
        let mut inner = self.inner.lock();
        if is_newer(version(&object), &inner.seen) {
            if let Some(written) = &mut inner.written_while_listing {
                written.insert(Key::new(&object));
            }
            inner.put(object, self.matters);
        }
    }

    /// Takes in a watch's event.
    pub fn applied(&self, object: K) {
        let mut inner = self.inner.lock();
        version(&object).clone_into(&mut inner.seen);
        inner.put(object, self.matters);
    }

    /// Takes in a watch's event of a deletion.
    pub fn deleted(&self, object: &impl Resource) {
        let (mut inner, key) = (self.inner.lock(), Key::new(object));
        version(object).clone_into(&mut inner.seen);
        // We may already have made its successor.
        if inner.objects.get(&key).is_some_and(|known| known.uid() == object.uid()) {
            inner.remove(&key);
        }
    }

    /// Takes in the hub's word that a resource is not there.
    pub fn forget(&self, key: &Key) {
        self.inner.lock().remove(key);
    }

    pub fn listing(&self) {
        self.inner.lock().written_while_listing = Some(HashSet::new());
    }

    /// Takes in a whole list. It is believed even if its versions are lower, as they are after etcd is restored.
    pub fn listed(&self, objects: Vec<K>) {
        let mut inner = self.inner.lock();
        let written = inner.written_while_listing.take().unwrap_or_default();
        let mut before = std::mem::take(&mut inner.objects);
        inner.objects.extend(written.iter().filter_map(|key| before.remove_entry(key)));
        inner.seen.clear();
        for object in objects {
            if is_newer(version(&object), &inner.seen) {
                version(&object).clone_into(&mut inner.seen);
            }
            let key = Key::new(&object);
            match before.remove(&key).filter(|known| version(&**known) == version(&object)) {
                Some(known) => drop(inner.objects.insert(key, known)),
                None => inner.put(object, self.matters),
            }
        }
        for key in before.keys() {
            inner.notable.remove(key);
            inner.wake(key);
        }
    }
}

impl<K: Resource> Inner<K> {
    fn put(&mut self, mut object: K, matters: fn(&K, &K) -> bool) {
        let key = Key::new(&object);
        let known = self.objects.get(&key);
        if known.is_some_and(|known| !is_newer(version(&object), version(&**known))) {
            return;
        }
        trim(&mut object);
        let is_other =
            |known: &K| known.uid() != object.uid() || unreadable::cause(known) != unreadable::cause(&object);
        if known.is_none_or(|known| is_other(known) || matters(known, &object)) {
            self.wake(&key);
        }
        let object = Arc::new(object);
        match (self.is_notable)(&object) {
            true => self.notable.insert(key.clone(), object.clone()),
            false => self.notable.remove(&key),
        };
        self.objects.insert(key, object);
    }

    fn remove(&mut self, key: &Key) {
        self.notable.remove(key);
        if self.objects.remove(key).is_some() {
            self.wake(key);
        }
    }

    fn wake(&mut self, key: &Key) {
        let by_prefix =
            self.prefix_readers.extract_if(.., |(prefix, _)| key.begins_with(prefix)).map(|(_, reader)| reader);
        for reader in self.readers.remove(key).into_iter().flatten().chain(by_prefix) {
            reader.upgrade().inspect(|waker| waker.notify_one());
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use k8s_openapi::api::core::v1::ConfigMap;
    use serde_json::json;

    use super::*;

    fn at(version: u32) -> ConfigMap {
        let metadata = json!({"namespace": "fleet", "name": "a", "uid": "1", "resourceVersion": version.to_string()});
        serde_json::from_value(json!({"metadata": metadata})).unwrap()
    }

    fn held(store: &Store<ConfigMap>) -> Option<String> {
        store.peek(&Key::new(&at(0)))?.resource_version()
    }

    #[test]
    fn a_lagging_watch_does_not_undo_our_write() {
        let store = Store::new(|_, _| true);
        store.answered(at(10));
        store.applied(at(9));
        assert_eq!(held(&store).as_deref(), Some("10"));
    }

    #[test]
    fn a_late_answer_does_not_bring_back_what_was_deleted() {
        let store = Store::new(|_, _| true);
        store.applied(at(10));
        store.deleted(&at(11));
        store.answered(at(10));
        assert_eq!(held(&store), None);
    }

    #[test]
    fn a_list_drops_what_is_gone_but_not_what_we_wrote_meanwhile() {
        let store = Store::new(|_, _| true);
        store.listing();
        store.answered(at(10));
        store.listed(Vec::new());
        assert_eq!(held(&store).as_deref(), Some("10"));
        store.listing();
        store.listed(vec![at(3)]);
        assert_eq!(held(&store).as_deref(), Some("3"));
        store.listed(Vec::new());
        assert_eq!(held(&store), None);
    }

    #[test]
    fn the_index_follows_changes_deletions_and_lists() {
        let store = Store::new(|_, _| true).noting(|it: &ConfigMap| version(it).ends_with('1'));
        let noted = || store.notable(&Key::new(&at(0)).sibling("")).len();
        let mut seen = Vec::new();
        for number in [1, 2, 11] {
            store.applied(at(number));
            seen.push(noted());
        }
        store.deleted(&at(12));
        seen.push(noted());
        for list in [vec![at(21)], vec![at(21)], Vec::new()] {
            store.listed(list);
            seen.push(noted());
        }
        assert_eq!(seen, [1, 0, 1, 0, 1, 1, 0]);
    }

    #[test]
    fn a_reader_is_woken_by_what_it_read_and_nothing_else() {
        let (store, key) = (Store::new(|_, _| true), Key::new(&at(0)));
        let wakers = [Waker::default(), Waker::default(), Waker::default()];
        store.get(&key, &wakers[0]);
        store.with_prefix(&key.sibling(""), &wakers[1]);
        store.with_prefix(&key.sibling("b"), &wakers[2]);
        store.applied(at(1));
        assert_eq!(wakers.map(|waker| waker.notified().now_or_never().is_some()), [true, true, false]);
    }
}
