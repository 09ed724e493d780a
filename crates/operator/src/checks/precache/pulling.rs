//! Carrying out one cluster's pulls, across the breaks in its link.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout_at},
};
use tranche_api::{Failure, PreCache, Reason};
use tranche_delivery::{Backoff, Session, Sighting};
use tranche_plan::{
    precache::{self, Account, Next, Puller, Want},
    rollout::PreCacheEvent,
};
use tranche_render::Object;

use super::runner::{Runner, manifests};
use crate::{member::registry::Reach, runtime::wake};

/// How long a member that was pulling may be out of sight and keep its place: longer than a restart of its API server.
const OFFLINE_GRACE: Duration = Duration::from_secs(60);

struct Job<'a> {
    runner: &'a Runner,
    spec: &'a PreCache,
    objects: Vec<Arc<Object>>,
    wants: Vec<Want>,
    deadline: Timestamp,
    /// With the namespaces of its pods. It is there once the member has been given the Secrets.
    puller: Option<(Puller, BTreeSet<String>)>,
}

impl Runner {
    pub async fn pull(&self) {
        let Some(spec) = &self.rollout.spec.pre_cache else { return };
        let deadline = Timestamp::now().checked_add(spec.timeout.get().unwrap_or_default()).unwrap_or(Timestamp::MAX);
        let objects = self.objects().await;
        let mut job = Job { runner: self, spec, wants: self.wants(&objects).await, objects, deadline, puller: None };
        let (mut backoff, mut offline_since) = (Backoff::from_millis(250), None);
        let news = loop {
            let Reach::Up(session) = self.deps.members.reach(&self.deps.hub, &self.key, self.cluster.name()).await
            else {
                if job.puller.is_none() || offline_since.get_or_insert_with(Instant::now).elapsed() >= OFFLINE_GRACE {
                    break PreCacheEvent::Offline;
                }
                sleep(backoff.wait()).await;
                continue;
            };
            if offline_since.take().is_some() {
                backoff.reset();
            }
            let news = match job.attempt(&session).await {
                Ok(news) => news,
                Err(failure) if failure.lasting || Timestamp::now() >= deadline => {
                    PreCacheEvent::Failed(job.failure(&failure))
                }
                Err(failure) => {
                    tracing::debug!(cluster = self.cluster.name(), "pre-caching is interrupted: {}", failure.message);
                    sleep(backoff.wait()).await;
                    continue;
                }
            };
            // If this fails the cluster stays unswept, and that is a task of its own.
            let _ = self.sweep(&session).await;
            break news;
        };
        self.tell(news);
    }
}

impl Job<'_> {
    fn failure(&self, failure: &Failure) -> String {
        let image = self.wants.first().map_or("its images".into(), Want::to_string);
        format!("cannot pull {image}: {}", failure.message)
    }

    /// Goes on until the pulls have ended, or a call or a watch fails.
    async fn attempt(&mut self, session: &Session) -> Result<PreCacheEvent, Failure> {
        let prepared = match self.puller.take() {
            Some(prepared) => prepared,
            None => self.prepare(session).await?,
        };
        let (puller, namespaces) = self.puller.insert(prepared);
        puller.look_again();
        let (mark, (sender, sightings)) = (self.runner.mark(), mpsc::unbounded_channel());
        tokio::select! {
            failure = session.follow_pulls(&mark, namespaces, |sighting| drop(sender.send(sighting))) => Err(failure),
            news = drive(self.runner, session, puller, sightings, namespaces.len() + 1) => news,
        }
    }

    async fn prepare(&self, session: &Session) -> Result<(Puller, BTreeSet<String>), Failure> {
        let (objects, mark) = (manifests(&self.objects), self.runner.mark());
        let home = (precache::home(&self.runner.rollout.spec), &self.spec.pull_secrets[..]);
        let mut accesses = BTreeMap::new();
        for credentials in self.wants.iter().map(|want| &want.credentials).collect::<BTreeSet<_>>() {
            // Every namespace has the account `default`, and a tenant may read that but not the Namespace.
            let account = match session.service_account(&credentials.namespace, &credentials.account).await? {
                Some(account) => Account::Present(account),
                None if session.service_account(&credentials.namespace, "default").await?.is_some() => Account::Absent,
                None => Account::NoNamespace,
            };
            let access = credentials.access(&account, &objects, home, &mark);
            self.runner.namespaces.lock().insert(access.namespace.clone());
            for secret in &access.copies {
                session.create_pull_secret(secret).await.map_err(|it| it.about("a copy of its pull Secret"))?;
            }
            accesses.insert(credentials, access);
        }
        let wants = self.wants.iter().filter_map(|it| Some((it.clone(), accesses.get(&it.credentials)?.clone())));
        let puller = Puller::new(&mark, self.spec, wants.collect(), self.deadline);
        Ok((puller, accesses.into_values().map(|access| access.namespace).collect()))
    }
}

/// Does as the puller says, once this many lists have been shown.
async fn drive(
    runner: &Runner,
    session: &Session,
    puller: &mut Puller,
    mut sightings: mpsc::UnboundedReceiver<Sighting>,
    mut unlisted: usize,
) -> Result<PreCacheEvent, Failure> {
    let (mut told, mut awaited) = (String::new(), None);
    loop {
        while let Some(sighting) = awaited.take().or_else(|| sightings.try_recv().ok()) {
            match sighting {
                Sighting::Node(node, is_there) => puller.see_node(&node, is_there),
                Sighting::Pod(pod, is_there) => puller.see_pod(&pod, is_there, Timestamp::now()),
                Sighting::Listed => unlisted = unlisted.saturating_sub(1),
            }
        }
        if unlisted > 0 {
            awaited = sightings.recv().await;
            continue;
        }
        match puller.next(Timestamp::now()) {
            Next::Done => return Ok(PreCacheEvent::Done(puller.progress())),
            Next::Failed(message) => return Ok(PreCacheEvent::Failed(message)),
            Next::Delete(namespace, name) => session.delete_pod(&namespace, &name).await?,
            Next::Create(pod) => match session.create_pod(&pod).await {
                Ok(pod) => puller.see_pod(&pod, true, Timestamp::now()),
                Err(failure) if failure.reason == Reason::Unreachable => return Err(failure),
                Err(refusal) => puller.refused(&pod, refusal, Timestamp::now()),
            },
            Next::Wait(until) => {
                let progress = puller.progress();
                if progress != told {
                    told.clone_from(&progress);
                    runner.tell(PreCacheEvent::Pulling(progress));
                }
                awaited = timeout_at(wake::instant(until), sightings.recv()).await.ok().flatten();
            }
        }
    }
}
