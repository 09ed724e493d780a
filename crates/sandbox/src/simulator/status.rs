//! The status that a scheduler or a kubelet would give a pod, in their words.
//!
//! Each function starts from the pod's present status and keeps the times in it, so a settled pod gets the same status
//! again and causes no write.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{
    Container, ContainerState, ContainerStateRunning, ContainerStateTerminated, ContainerStateWaiting, ContainerStatus,
    Pod, PodCondition, PodSpec, PodStatus,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use sha2::{Digest, Sha256};

use super::registry::{Miss, Registry, tag};

const CRASH_ANNOTATION: &str = "sandbox.tranche.dev/crash";

/// What becomes of one container.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    /// An init container before it is stuck.
    Blocked,
    Unpulled(Miss),
    /// It has its image, and its command is not in it.
    Unstartable,
    Running,
    CrashLooping,
    Completed,
    Failed,
}

/// The reason and the message of a condition that is false.
type WhyNot = (&'static str, Option<String>);

pub(super) fn unschedulable(pod: &Pod, message: &str, now: Timestamp) -> PodStatus {
    let mut status = pod.status.clone().unwrap_or_default();
    set_condition(&mut status, "PodScheduled", Some(("Unschedulable", Some(message.to_owned()))), now);
    status
}

pub(super) fn on_node(pod: &Pod, spec: &PodSpec, registry: &Registry, now: Timestamp) -> PodStatus {
    let Fates { init, main, initialized } = Fates::new(pod, spec, registry);
    let phase = phase(&init, &main);
    let mut status = pod.status.clone().unwrap_or_default();
    status.phase = Some(phase.to_owned());
    status.start_time.get_or_insert(Time(now));

    let describe = |fates: &[(&Container, Fate)], is_init, before: Option<Vec<ContainerStatus>>| {
        let one = |&(container, fate): &(&Container, Fate)| {
            let before = before.iter().flatten().find(|status| status.name == container.name);
            let mut status = container_status(pod, container, fate, before, now);
            status.ready |= is_init && fate == Fate::Completed;
            status
        };
        (!fates.is_empty()).then(|| fates.iter().map(one).collect())
    };
    status.init_container_statuses = describe(&init, true, status.init_container_statuses.take());
    status.container_statuses = describe(&main, false, status.container_statuses.take());

    let incomplete = names(&init, |fate| !matches!(fate, Fate::Completed | Fate::Running));
    let uninitialized = (!initialized)
        .then(|| ("ContainersNotInitialized", Some(format!("containers with incomplete status: [{incomplete}]"))));
    let unready = match (phase, names(&main, |fate| fate != Fate::Running)) {
        ("Succeeded", _) => Some(("PodCompleted", None)),
        ("Failed", _) => Some(("PodFailed", None)),
        (_, names) if names.is_empty() => None,
        (_, names) => Some(("ContainersNotReady", Some(format!("containers with unready status: [{names}]")))),
    };
    set_condition(&mut status, "PodScheduled", None, now);
    set_condition(&mut status, "Initialized", uninitialized, now);
    set_condition(&mut status, "ContainersReady", unready.clone(), now);
    set_condition(&mut status, "Ready", unready, now);
    status
}

struct Fates<'a> {
    init: Vec<(&'a Container, Fate)>,
    main: Vec<(&'a Container, Fate)>,
    initialized: bool,
}

impl<'a> Fates<'a> {
    fn new(pod: &Pod, spec: &'a PodSpec, registry: &Registry) -> Self {
        let policy = spec.restart_policy.as_deref().unwrap_or("Always");
        let healthy = if policy == "Always" { Fate::Running } else { Fate::Completed };
        let crashed = if policy == "Never" { Fate::Failed } else { Fate::CrashLooping };
        let fate = |container: &Container, initialized: bool, otherwise| {
            let image = container.image.as_deref().unwrap_or_default();
            let statuses =
                pod.status.iter().flat_map(|it| it.init_container_statuses.iter().chain(&it.container_statuses));
            let has_it = statuses.flatten().any(|it| it.image == image && !it.image_id.is_empty());
            let lacks_command = container.command.iter().flatten().take(1).any(|it| it.starts_with("/dev/null/"));
            match registry.pull(image).filter(|_| !has_it) {
                _ if !initialized => Fate::Blocked,
                Some(miss) => Fate::Unpulled(miss),
                None if lacks_command && policy == "Never" => Fate::Unstartable,
                None if lacks_command || tag(image) == Some("crash") => crashed,
                None => otherwise,
            }
        };

        let mut fates = Self { init: Vec::new(), main: Vec::new(), initialized: true };
        for container in spec.init_containers.iter().flatten() {
            let is_sidecar = container.restart_policy.as_deref() == Some("Always");
            let done = if is_sidecar { healthy } else { Fate::Completed };
            let fate = fate(container, fates.initialized, done);
            fates.initialized = fate == done;
            fates.init.push((container, fate));
        }
        let told_to_crash = pod.annotations().get(CRASH_ANNOTATION).is_some_and(|value| value == "true");
        for container in &spec.containers {
            let fate = fate(container, fates.initialized, if told_to_crash { crashed } else { healthy });
            fates.main.push((container, fate));
        }
        if pod.metadata.deletion_timestamp.is_some() {
            let unfinished = fates.init.iter_mut().filter(|(_, fate)| *fate != Fate::Completed);
            unfinished.chain(&mut fates.main).for_each(|(_, fate)| *fate = Fate::Failed);
        }
        fates
    }
}

fn phase(init: &[(&Container, Fate)], main: &[(&Container, Fate)]) -> &'static str {
    let any = |fates: &[(&Container, Fate)], wanted: &[Fate]| fates.iter().any(|(_, fate)| wanted.contains(fate));
    if any(init, &[Fate::Failed, Fate::Unstartable]) {
        "Failed"
    } else if main.iter().any(|(_, fate)| matches!(fate, Fate::Blocked | Fate::Unpulled(_))) {
        "Pending"
    } else if any(main, &[Fate::Running, Fate::CrashLooping]) {
        "Running"
    } else if any(main, &[Fate::Failed, Fate::Unstartable]) {
        "Failed"
    } else {
        "Succeeded"
    }
}

fn names(fates: &[(&Container, Fate)], wanted: impl Fn(Fate) -> bool) -> String {
    let names: Vec<_> = fates.iter().filter(|(_, fate)| wanted(*fate)).map(|(container, _)| &*container.name).collect();
    names.join(" ")
}

fn container_status(
    pod: &Pod,
    container: &Container,
    fate: Fate,
    before: Option<&ContainerStatus>,
    now: Timestamp,
) -> ContainerStatus {
    let (name, image) = (&container.name, container.image.clone().unwrap_or_default());
    let uid = pod.uid().unwrap_or_default();
    let waiting = |reason: &str, message| ContainerState {
        waiting: Some(ContainerStateWaiting { reason: Some(reason.to_owned()), message }),
        ..Default::default()
    };
    let exited = |exit_code, reason: &str| ContainerState {
        terminated: Some(ContainerStateTerminated {
            exit_code,
            reason: Some(reason.to_owned()),
            started_at: Some(Time(now)),
            finished_at: Some(Time(now)),
            ..Default::default()
        }),
        ..Default::default()
    };
    let state = match fate {
        Fate::Blocked => waiting("PodInitializing", None),
        Fate::Unpulled(miss) => {
            let (reason, message) = miss.words(&image);
            waiting(reason, message)
        }
        Fate::Unstartable => exited(128, "StartError"),
        Fate::CrashLooping => {
            let pod = format!("{}_{}({uid})", pod.name_any(), pod.namespace().unwrap_or_default());
            waiting("CrashLoopBackOff", Some(format!("back-off 10s restarting failed container={name} pod={pod}")))
        }
        Fate::Running => {
            let running = ContainerStateRunning { started_at: Some(Time(now)) };
            ContainerState { running: Some(running), ..Default::default() }
        }
        Fate::Completed => exited(0, "Completed"),
        Fate::Failed => exited(1, "Error"),
    };
    let unchanged = |before: &&ContainerStatus| {
        before.image == image && before.state.as_ref().map(summary) == Some(summary(&state))
    };
    if let Some(before) = before.filter(unchanged) {
        return before.clone();
    }

    let crash_looping = fate == Fate::CrashLooping;
    let created = !matches!(fate, Fate::Blocked | Fate::Unpulled(_));
    let digest = |text: &str| hex::encode(Sha256::digest(text));
    ContainerStatus {
        name: name.clone(),
        image_id: if created { format!("sha256:{}", digest(&image)) } else { String::new() },
        container_id: created.then(|| format!("simulator://{}", digest(&format!("{uid}/{name}")))),
        image,
        ready: fate == Fate::Running,
        started: Some(fate == Fate::Running),
        restart_count: before.map_or(0, |before| before.restart_count) + i32::from(crash_looping),
        last_state: if crash_looping { Some(exited(1, "Error")) } else { before.and_then(|it| it.last_state.clone()) },
        state: Some(state),
        ..Default::default()
    }
}

/// A state without its times.
fn summary(state: &ContainerState) -> (bool, Option<&ContainerStateWaiting>, Option<i32>) {
    (state.running.is_some(), state.waiting.as_ref(), state.terminated.as_ref().map(|exit| exit.exit_code))
}

fn set_condition(status: &mut PodStatus, kind: &str, why_not: Option<WhyNot>, now: Timestamp) {
    let mut condition = PodCondition {
        type_: kind.to_owned(),
        status: if why_not.is_some() { "False" } else { "True" }.to_owned(),
        reason: why_not.as_ref().map(|(reason, _)| (*reason).to_owned()),
        message: why_not.and_then(|(_, message)| message),
        last_transition_time: Some(Time(now)),
        ..Default::default()
    };
    let conditions = status.conditions.get_or_insert_default();
    match conditions.iter_mut().find(|before| before.type_ == kind) {
        Some(before) => {
            if before.status == condition.status {
                condition.last_transition_time = before.last_transition_time.take();
            }
            *before = condition;
        }
        None => conditions.push(condition),
    }
}
