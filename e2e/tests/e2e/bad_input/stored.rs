//! What today's schema would refuse, or today's operator cannot read, and the hub holds all the same.

use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzDecoder, read::GzEncoder};
use serde_json::{Value, json};
use tranche_e2e::{Cluster, Scenario, eventually, manifests::*};

use crate::{message, says};

/// A CRD of the hub that takes any spec, as an older or a newer release's might, until this is dropped.
struct AnySpec<'a>(&'a Cluster, String, Value);

impl<'a> AnySpec<'a> {
    const PATH: &'static str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec";

    fn new(hub: &'a Cluster, plural: &str) -> Self {
        let crd = format!("crd/{plural}.tranche.dev");
        let whole: Value = serde_json::from_str(&hub.kubectl(&format!("get {crd} -o json"))).unwrap();
        let this = Self(hub, crd, whole.pointer(Self::PATH).unwrap().clone());
        this.set(&json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}));
        this
    }

    fn set(&self, schema: &Value) {
        let patch = json!([{"op": "replace", "path": Self::PATH, "value": schema}]).to_string();
        self.0.kubectl_with(&["patch", &self.1, "--type=json", "--patch-file=/dev/stdin"], patch).ok();
    }
}

impl Drop for AnySpec<'_> {
    fn drop(&mut self) {
        self.set(&self.2);
    }
}

/// Patches a spec as soon as the hub's schema lets it.
fn patch(hub: &Cluster, object: &str, spec: &Value) {
    eventually(|| {
        let ran = hub.kubectl_with(&["patch", object, "--type=merge", "-p", &json!({"spec": spec}).to_string()], "");
        (ran.code == Some(0)).then_some(()).ok_or(ran.stderr)
    });
}

fn settings(fleet: &Scenario, name: &str, objects: &[&str]) -> Value {
    fleet.policy(name, &objects.iter().map(|object| config_map(object, "1")).collect::<Vec<_>>())
}

#[test]
fn a_source_whose_name_has_a_slash_halts_its_own_rollout_and_no_other() {
    let fleet = Scenario::with_members("slash", 1);
    fleet.spoke(1).apply(&[namespace(fleet.name)]);
    fleet.hub.apply(&[settings(&fleet, "bad", &["bad"]), settings(&fleet, "web", &["web", "old"])]);
    fleet.hub.apply(&[rollout_to("bad", &["spoke1"]), rollout_to("web", &["spoke1"])]);
    ["bad", "web"].iter().for_each(|name| drop(fleet.wait_for(name, 1, "Succeeded")));
    let sources =
        json!({"manifestsFrom": [{"configMapRef": {"name": "slash/more"}}, {"secretRef": {"name": "../a?b"}}]});
    let older = AnySpec::new(&fleet.hub, "fleetpolicies");
    patch(&fleet.hub, "fleetpolicy/bad", &sources);
    drop(older);

    let status = fleet.wait_for("bad", 1, "InvalidSpec");
    says(message(&status), "FleetPolicy bad: ConfigMap slash/more is not found. Give its name with no namespace");
    fleet.hub.wait_for("fleetpolicies/bad", |policy| policy["status"]["conditions"][0]["reason"] == "InvalidSpec");
    fleet.hub.apply(&[settings(&fleet, "web", &["web"])]);
    fleet.wait_for("web", 2, "Succeeded");
    assert!(!fleet.spoke(1).has("configmaps/old"));
    fleet.hub.kubectl("delete cgr/bad --timeout=90s");
}

#[test]
fn a_resource_that_cannot_be_read_is_not_taken_for_deleted() {
    let mut fleet = Scenario::begin("unreadable");
    let larger = override_of("larger", "Deployment", &["spoke1"], set("/spec/replicas", json!(3)));
    fleet.hub.apply(&[larger, fleet.web("1"), rollout_to("web", &["spoke1"])]);
    let revision = fleet.wait_for_status("web", |status| status["phase"] == "Succeeded")["revision"].as_u64().unwrap();
    fleet.spoke(2).apply(&[namespace(fleet.name)]);
    fleet.hub.apply(&[rollout_to("other", &["spoke2"])]);
    let held = |fleet: &Scenario| (fleet.member_writes()[0], fleet.hub.get("rollouttargets/web.spoke1")["spec"].take());
    let (before, hub) = (held(&fleet), fleet.hub.clone());

    let newer = [
        (
            "fleetoverrides",
            "larger",
            json!({"overrideRules": "all"}),
            "FleetOverride larger cannot be read: spec.overrideRules",
        ),
        (
            "fleetpolicies",
            "web",
            json!({"existing": "Borrow"}),
            "FleetPolicy web cannot be read: spec.existing: unknown variant",
        ),
        ("fleetclusters", "spoke1", json!({"suspend": "soon"}), "FleetCluster spoke1 cannot be read: spec.suspend"),
        ("rollouttargets", "web.spoke1", json!({"pin": {"action": "Move"}}), "RolloutTarget web.spoke1 cannot be read"),
        ("clustergrouprollouts", "web", json!({"deletionPolicy": "Archive"}), "ClusterGroupRollout web cannot be read"),
    ];
    for (round, (plural, name, change, words)) in (1..).zip(newer) {
        let object = format!("{plural}/{name}");
        let spec = hub.get(&object)["spec"].take();
        let _newer = AnySpec::new(&hub, plural);
        patch(&hub, &object, &change);
        fleet.restart_operator(&[]);
        let status =
            fleet.wait_for_status("web", |status| message(status).as_str().is_some_and(|said| said.contains(words)));
        assert_eq!([&status["phase"], &status["conditions"][0]["reason"]], ["Halted", "InvalidSpec"]);
        eventually(|| {
            let metrics = fleet.operator.get("/metrics").unwrap();
            if metrics.contains(r#"phase="Halted",reason="InvalidSpec",rollout="web"} 1"#) {
                Ok(())
            } else {
                Err(metrics)
            }
        });
        hub.apply(&[settings(&fleet, "other", &[&format!("round-{round}")])]);
        fleet.wait_for("other", round, "Succeeded");
        patch(&hub, &object, &spec);
        fleet.wait_for("web", revision, "Succeeded");
        assert_eq!(held(&fleet), before, "{plural}");
    }
}

#[test]
fn a_policy_that_is_nested_too_deeply_to_parse_holds_up_no_other() {
    let mut fleet = Scenario::with_members("nested", 1);
    let deep = with(config_map("deep", ""), json!({"data": {"value": "DEEP"}}));
    let policy = fleet
        .policy("deep", &[deep])
        .to_string()
        .replace("\"DEEP\"", &format!("{}{}", "[".repeat(200), "]".repeat(200)));
    fleet.hub.kubectl_with(&["create", "-f", "-"], policy).ok();
    fleet.restart_operator(&[]);
    fleet.hub.apply(&[rollout_to("deep", &["spoke1"]), fleet.web("1"), rollout_to("web", &["spoke1"])]);
    says(message(&fleet.wait_for("deep", 0, "InvalidSpec")), "FleetPolicy deep cannot be read: spec.manifests[0]");
    fleet.wait_for("web", 1, "Succeeded");
    fleet.hub.kubectl("wait fleetpolicy/deep --for=condition=Stalled --timeout=90s");
    fleet.tranche("status web --watch").ok();
    fleet.hub.kubectl("delete fleetpolicy/deep");
}

/// Editing the stored revision stands in for a release that renders it differently.
#[test]
fn a_pin_that_no_longer_renders_to_its_digest_reaches_no_cluster() {
    let mut fleet = Scenario::begin("renderer");
    let policy = |fleet: &Scenario, value| fleet.policy("web", &[namespace(fleet.name), config_map("web", value)]);
    fleet.hub.apply(&[policy(&fleet, "as pinned"), rollout_to("web", &["spoke1", "spoke2"])]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet.operator.process.kill().unwrap();
    let mut stored = fleet.hub.get("secrets/tranche.web.r1");
    let (mut json, mut packed) = (String::new(), Vec::new());
    let old = BASE64_STANDARD.decode(stored["data"]["revision"].as_str().unwrap()).unwrap();
    GzDecoder::new(&*old).read_to_string(&mut json).unwrap();
    GzEncoder::new(json.replace("as pinned", "otherwise").as_bytes(), Compression::fast())
        .read_to_end(&mut packed)
        .unwrap();
    stored["data"]["revision"] = BASE64_STANDARD.encode(packed).into();
    fleet.hub.kubectl_with(&["replace", "--force", "-f", "-"], stored.to_string()).ok();

    let before = fleet.member_writes();
    fleet.restart_operator(&[]);
    says(message(&fleet.wait_for("web", 1, "RenderChanged")), "renders revision 1 for spoke1, spoke2 otherwise");
    for cluster in ["spoke1", "spoke2"] {
        fleet
            .hub
            .wait_for(&format!("rollouttargets/web.{cluster}"), |target| target["status"]["reason"] == "RenderFailed");
    }
    assert_eq!(fleet.member_writes(), before);
    fleet.hub.apply(&[policy(&fleet, "edited")]);
    fleet.wait_for("web", 2, "Succeeded");
    assert_eq!(fleet.spoke(2).get("configmaps/web")["data"]["value"], "edited");
}
