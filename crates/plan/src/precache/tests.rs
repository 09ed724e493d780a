//! Tests of which images are pulled, on which nodes and with which credentials.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, from_value, json};
use tranche_api::{Failure, ObjectId, PreCache, Reason, RolloutSpec, group_of};

use super::{
    json::text,
    placement::{Node, Placement},
    pod::{PullOutcome, outcome},
    *,
};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn at(seconds: i64) -> Timestamp {
    NOW + SignedDuration::from_secs(seconds)
}

fn workload(spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "App", "metadata": {"name": "web"}, "spec": {"template": {"spec": spec}}})
}

fn running(images: &[&str]) -> Value {
    workload(json!({"containers": images.iter().map(|image| json!({"image": image})).collect::<Vec<_>>()}))
}

fn with_manifests<T>(objects: &[Value], ask: impl FnOnce(&[RenderedManifest]) -> T) -> T {
    let id = |it: &Value| ObjectId {
        group: group_of(text(&it["apiVersion"])).into(),
        kind: text(&it["kind"]).into(),
        namespace: "shop".into(),
        name: text(&it["metadata"]["name"]).into(),
    };
    let ids: Vec<_> = objects.iter().map(id).collect();
    let manifest = |(id, value)| RenderedManifest { id, value, sensitive: Value::to_string(value).contains("hunter2") };
    ask(&ids.iter().zip(objects).map(manifest).collect::<Vec<_>>())
}

fn wanted(pre_cache: Value, new: &[Value], old: &[Value]) -> Vec<Want> {
    let rollout: RolloutSpec = from_value(json!({"policies": [], "preCache": pre_cache})).unwrap();
    with_manifests(new, |new| with_manifests(old, |old| wants(&rollout, new, old, |it| it.replace("far/", "near/"))))
}

fn images(wants: &[Want]) -> Vec<String> {
    wants.iter().map(|want| format!("{} in {}", want.image, want.credentials.namespace)).collect()
}

fn node(name: &str, labels: Value, taints: Value) -> Value {
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    json!({"metadata": {"name": name, "labels": labels}, "spec": {"taints": taints}, "status": ready})
}

fn puller(object: Value) -> Puller {
    let access = |want: Want| {
        let access = want.credentials.access(&Account::Absent, &[], ("default", &[]), "mark");
        (want, access)
    };
    let wants = wanted(json!({}), &[object], &[]).into_iter().map(access).collect();
    let mut puller = Puller::new("mark", &PreCache::default(), wants, at(14_400));
    puller.see_node(&node("a", json!({}), json!([])), true);
    puller
}

/// Lets the puller create its next pod, which waits for this reason.
#[track_caller]
fn create(puller: &mut Puller, now: Timestamp, reason: &str, message: &str) -> Value {
    let Next::Create(mut pod) = puller.next(now) else { panic!("no pod is created") };
    pod["metadata"]["uid"] = json!(format!("{}{now}", pod["metadata"]["name"]));
    pod["status"] = waiting(reason, message);
    puller.see_pod(&pod, true, now);
    pod
}

fn waiting(reason: &str, message: &str) -> Value {
    json!({"containerStatuses": [{"name": "pull", "state": {"waiting": {"reason": reason, "message": message}}}]})
}

#[test]
fn only_what_the_revision_adds_or_moves_is_pulled() {
    let new = workload(json!({
        "initContainers": [{"image": "init:2"}],
        "containers": [{"image": "web:1"}, {"image": "local:1", "imagePullPolicy": "Never"}, {"image": 7}],
        "volumes": [{"image": {"reference": "model:1"}}, {"emptyDir": {}}],
    }));
    let version = json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "spec": {"desiredUpdate": {"image": "release:2"}}});
    let old = [running(&["web:1"])];
    let added = wanted(json!({"additionalImages": ["far/tool:1"]}), &[new, version], &old);
    assert_eq!(images(&added), ["init:2 in shop", "model:1 in shop", "release:2 in default", "near/tool:1 in default"]);
    let moved = workload(json!({"containers": [{"image": "web:1"}], "nodeSelector": {"gpu": "yes"}}));
    assert_eq!(images(&wanted(json!({}), &[moved], &old)), ["web:1 in shop"]);
}

#[test]
fn a_listed_image_is_pulled_as_its_workload_would() {
    let objects = [running(&["near/web:1", "other:1"])];
    let listed = wanted(json!({"images": ["far/web:1", "tool:1"], "namespace": "ops"}), &objects, &objects);
    assert_eq!(images(&listed), ["near/web:1 in shop", "tool:1 in ops"]);
}

#[test]
fn selectors_affinity_and_taints_choose_the_nodes() {
    let taint = |key, effect| json!([{"key": key, "value": "x", "effect": effect}]);
    let nodes = [
        node("a", json!({"cores": "8"}), json!(null)),
        node("b", json!({"cores": "64", "gpu": "yes"}), taint("gpu", "NoSchedule")),
        node("c", json!({}), taint("node.kubernetes.io/unschedulable", "NoSchedule")),
        node("d", json!({"kubernetes.io/os": "windows"}), taint("os", "NoExecute")),
    ];
    let chosen = |placement: Placement| -> String {
        nodes.iter().map(Node::new).filter(|node| placement.admits(node)).map(|node| node.name).collect()
    };
    let terms = |terms: Value| {
        let affinity = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
        json!({"affinity": {"nodeAffinity": affinity}, "tolerations": [{"operator": "Exists"}]})
    };
    let large = json!({"matchExpressions": [{"key": "cores", "operator": "Gt", "values": ["16"]}]});
    let named = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["d"]}]});
    for (spec, wanted) in [
        (json!({}), "ac"),
        (json!({"nodeSelector": {"gpu": "yes"}}), ""),
        (json!({"nodeSelector": {"gpu": "yes"}, "tolerations": [{"key": "gpu", "value": "x"}]}), "b"),
        (json!({"tolerations": [{"key": "gpu", "value": "y"}, {"key": "os", "operator": "Exists"}]}), "acd"),
        (json!({"tolerations": [{"operator": "Exists", "effect": "NoSchedule"}]}), "abc"),
        (json!({"nodeName": "b"}), "b"),
        (terms(json!([large, named, {}])), "bd"),
    ] {
        assert_eq!(chosen(Placement::new(&spec)), wanted, "{spec}");
    }
    assert_eq!(chosen(Placement::everywhere()), "abc");
}

#[test]
fn a_pull_secret_that_is_still_to_come_is_copied() {
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "web"}, "imagePullSecrets": [{"name": "new"}]});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "new"}, "data": {"a": "Yg=="}});
    let objects = [workload(json!({"serviceAccountName": "web", "containers": [{"image": "web:1"}]})), account, secret];
    let credentials = wanted(json!({}), &objects, &[]).remove(0).credentials;
    let access = |live| with_manifests(&objects, |objects| credentials.access(&live, objects, ("ops", &[]), "mark"));

    let first = access(Account::NoNamespace);
    let copy = text(&first.copies[0]["metadata"]["name"]);
    assert_eq!((&*first.namespace, &first.account, &first.secrets), ("ops", &None, &vec![copy.to_owned()]));
    assert_eq!(first.copies[0]["data"], objects[2]["data"]);
    let later = access(Account::Present(json!({"imagePullSecrets": [{"name": "old"}]})));
    assert_eq!((&*later.namespace, later.account.as_deref()), ("shop", Some("web")));
    assert_eq!(later.secrets, ["new", "old", copy]);
}

#[test]
fn a_container_that_cannot_start_has_its_image_and_an_evicted_one_does_not() {
    let ended =
        |reason, image| json!([{"name": "pull", "imageID": image, "state": {"terminated": {"reason": reason}}}]);
    let of = |status| outcome(&json!({"status": status}));
    assert_eq!(
        of(json!({"phase": "Failed", "containerStatuses": ended("StartError", "sha256:1")})),
        PullOutcome::Pulled
    );
    assert_eq!(of(waiting("CreateContainerError", "executable file not found")), PullOutcome::Pulled);
    assert_eq!(of(waiting("CreateContainerConfigError", "image will run as root")), PullOutcome::Pulled);
    assert_eq!(of(waiting("ContainerCreating", "")), PullOutcome::Pulling);
    let evicted =
        json!({"phase": "Failed", "reason": "Evicted", "containerStatuses": ended("ContainerStatusUnknown", "")});
    assert!(matches!(of(evicted), PullOutcome::TurnedAway(_)));
    let mirrored = "(Mirrors also failed: [near/web:1: manifest unknown]): far/web:1: i/o timeout";
    assert!(matches!(of(waiting("ErrImagePull", mirrored)), PullOutcome::Failed { lasting: false, .. }));
    assert!(matches!(
        of(waiting("ErrImagePull", "lookup a: no such host")),
        PullOutcome::Failed { lasting: false, .. }
    ));
    assert!(matches!(of(waiting("ErrImagePull", "manifest unknown")), PullOutcome::Failed { lasting: true, .. }));
}

#[test]
fn only_a_registrys_verdict_on_the_image_itself_is_lasting() {
    let is_lasting = |image: &str, cause: &str| {
        let message = format!("rpc error: code = NotFound desc = failed to pull and unpack image \"{image}\": {cause}");
        let PullOutcome::Failed { lasting, .. } = outcome(&json!({"status": waiting("ErrImagePull", &message)})) else {
            panic!("{message}")
        };
        lasting
    };
    for (cause, expected) in [
        (r#"failed to resolve reference "a.io/web:V1": a.io/web:V1: not found"#, true),
        ("failed to resolve image: a.io/web:V1: not found", true),
        ("no match for platform in manifest: not found", true),
        ("unexpected status from HEAD request to https://a.io/v2/web/manifests/V1: 403 Forbidden", true),
        ("failed to authorize: failed to fetch anonymous token: unexpected status: 401 Unauthorized", true),
        ("failed to unpack image on snapshotter overlayfs: content digest sha256:0c18: not found", false),
        ("failed to prepare extraction snapshot: parent snapshot sha256:0c18 does not exist: not found", false),
        (r#"failed commit on ref "layer-sha256:0c18": lease "123": not found"#, false),
        ("could not fetch content descriptor sha256:0c18 (application/json) from remote: not found", false),
    ] {
        assert_eq!(is_lasting("a.io/web:V1", cause), expected, "{cause}");
    }
    assert!(!is_lasting("a.io/unauthorized:1", r#"Head "https://a.io/v2/unauthorized/manifests/1": i/o timeout"#));
}

#[test]
fn a_slow_second_try_is_waited_for_and_a_lasting_failure_is_not() {
    let mut puller = puller(running(&["web:1"]));
    create(&mut puller, at(0), "ErrImagePull", "i/o timeout");
    assert!(matches!(puller.next(at(0)), Next::Delete(..)));
    assert_eq!(puller.next(at(0)), Next::Wait(at(1)));
    let mut pod = create(&mut puller, at(1), "ContainerCreating", "");
    assert_eq!(puller.next(at(3000)), Next::Wait(at(14_400)));
    assert_eq!(puller.progress(), "0 of 1 image; trying again on a: web:1: ErrImagePull: i/o timeout");

    pod["status"] = waiting("ErrImagePull", "unexpected EOF");
    puller.see_pod(&pod, true, at(3000));
    assert!(matches!(puller.next(at(3000)), Next::Delete(..)));
    create(&mut puller, at(3002), "ErrImagePull", "unexpected EOF");
    assert!(matches!(puller.next(at(3002)), Next::Delete(..)));
    assert_eq!(puller.next(at(3002)), Next::Failed("cannot pull web:1: ErrImagePull: unexpected EOF".into()));
}

#[test]
fn a_node_has_two_pods_at_most_and_a_new_operator_takes_them_over() {
    let all: Vec<_> = (0..500).map(|number| format!("image:{number}")).collect();
    let object = running(&all.iter().map(String::as_str).collect::<Vec<_>>());
    let mut first = puller(object.clone());
    for _ in 0..300 {
        create(&mut first, NOW, "CreateContainerError", "");
        assert!(matches!(first.next(NOW), Next::Delete(..)));
    }
    let pods = [(); 2].map(|()| create(&mut first, NOW, "ContainerCreating", ""));
    assert_eq!((first.next(NOW), &*first.progress()), (Next::Wait(at(14_400)), "300 of 500 images"));

    let mut second = puller(object);
    pods.iter().for_each(|pod| second.see_pod(pod, true, NOW));
    assert_eq!(second.next(NOW), Next::Wait(at(14_400)));
    assert_eq!(second.next(at(14_400)), Next::Failed("preCache.timeout of 4h ran out while pulling image:300".into()));
}

#[test]
fn a_node_that_goes_down_is_left_out_and_said_to_be() {
    let mut puller = puller(running(&["web:1"]));
    create(&mut puller, NOW, "ContainerCreating", "");
    puller.see_node(&json!({"metadata": {"name": "a"}}), true);
    assert!(matches!(puller.next(NOW), Next::Delete(..)));
    assert_eq!(puller.next(NOW), Next::Done);
    assert_eq!(puller.progress(), "0 of 1 image; no ready node could run 1 image; left out 1 node not ready");
}

#[test]
fn an_image_out_of_a_secret_is_never_named() {
    let mut puller = puller(running(&["hunter2:1"]));
    let Next::Create(pod) = puller.next(NOW) else { panic!("no pod is created") };
    puller.refused(&pod, Failure::permanent(Reason::Rejected, "hunter2:1 is not signed"), NOW);
    assert_eq!(puller.next(NOW), Next::Failed("cannot pull an image of App shop/web: Rejected".into()));
}

#[test]
fn placeholders_and_patterns_are_no_images() {
    let object = running(&[" ", "auto", "!*:latest", "{{ request.image }}", "[::1]:5000/web:1@sha256:0a"]);
    assert_eq!(images(&wanted(json!({}), &[object], &[])), ["[::1]:5000/web:1@sha256:0a in shop"]);
}

#[test]
fn a_node_that_turns_pods_away_is_left_out_unless_it_is_the_last() {
    let ending = |full: &[&str]| {
        let (mut puller, mut now) = (puller(running(&["web:1"])), NOW);
        puller.see_node(&node("b", json!({}), json!([])), true);
        loop {
            match puller.next(now) {
                Next::Create(mut pod) => {
                    pod["metadata"]["uid"] = json!(format!("{}{now}", pod["metadata"]["name"]));
                    pod["status"] = match full.contains(&text(&pod["spec"]["nodeName"])) {
                        true => json!({"phase": "Failed", "reason": "OutOfpods", "message": "it is full"}),
                        false => waiting("CreateContainerError", ""),
                    };
                    puller.see_pod(&pod, true, now);
                }
                Next::Delete(..) => {}
                Next::Wait(until) => now = until,
                Next::Done => return puller.progress(),
                Next::Failed(message) => return message,
            }
        }
    };
    assert_eq!(ending(&["a"]), "1 of 1 image; left out 1 node that refused its pods");
    assert_eq!(ending(&["a", "b"]), "cannot pull web:1: OutOfpods: it is full");
}
