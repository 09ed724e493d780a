//! `revertIfCutOff`. A stand-in firewall lets no new connection out of a member while its ConfigMap `dns` says `broken`, and leaves
//! the old connections open.

use futures::FutureExt;
use serde_json::{Value, json};
use tranche_e2e::{Agent, Cluster, Link, Scenario, agent_flags, manifests::*};

use super::join_through_links;
use crate::{each, message, says};

fn follow_dns(member: &Cluster, link: &Link) {
    let member = member.clone();
    link.firewall(move || {
        let member = member.clone();
        async move {
            !member.send("GET", "configmaps/dns", &Value::Null).await.is_ok_and(|it| it["data"]["value"] == "broken")
        }
        .boxed()
    });
}

fn values<const N: usize>(member: &Cluster, names: [&str; N]) -> Value {
    json!(names.map(|name| member.get(&format!("configmaps/{name}"))["data"]["value"].take()).to_vec())
}

#[track_caller]
fn wait_until_it_holds_nothing(agent: &Agent) {
    agent.home().wait_for("secrets?labelSelector=tranche.dev/undo", |list| list["items"] == json!([]));
}

#[test]
fn a_change_that_cuts_a_member_off_is_undone_there_and_stops_the_run() {
    let fleet = Scenario::for_agents("cut-off", 2, &[]);
    let (mut agents, links) = join_through_links(&fleet);
    for (member, link) in fleet.members.iter().zip(&links) {
        member.apply(&[namespace(fleet.name), config_map("theirs", "by hand")]);
        member.kubectl("create rolebinding deployer --clusterrole=cluster-admin --serviceaccount=cut-off:deployer");
        follow_dns(member, link);
    }
    let schema =
        |version| with_spec(fleet.policy("schema", &[config_map("schema", version)]), json!({"rollback": "Never"}));
    let spec = json!({"policies": ["schema", "web"], "serviceAccount": {"namespace": fleet.name, "name": "deployer"},
        "strategy": {"revertIfCutOff": "6s", "settle": "1s"}});
    let first = [config_map("dns", "good"), config_map("dropped", "1"), deployment("web", "1")];
    fleet.hub.apply(&[schema("1"), fleet.policy("web", &first), rollout("web", spec)]);
    fleet.wait_for("web", 1, "Succeeded");
    agents.iter().for_each(wait_until_it_holds_nothing);

    let kept = annotated(config_map("kept", "2"), "tranche.dev/prune", "false");
    let second = [
        config_map("dns", "broken"),
        config_map("theirs", "ours"),
        config_map("added", "2"),
        kept,
        deployment("web", "2"),
    ];
    fleet.hub.apply(&[schema("2"), fleet.policy("web", &second)]);
    // Over the old connection all looks well, and the run waits all the same.
    let waiting =
        fleet.wait_for_status("web", |status| message(status).to_string().contains("to make a new connection"));
    assert_eq!(each(&waiting, "state"), ["compliant", "notApplied"]);
    agents[0].restart();

    let status = fleet
        .wait_for_status("web", |status| status["phase"] == "Halted" && status["failures"][0]["reason"] == "CutOff");
    says(message(&status), "its agent could not reach the hub for 6s, and undid the change. Only `tranche retry`");
    assert_eq!([each(&status, "state"), each(&status, "revision")], [["failed", "notApplied"], ["1", "1"]]);
    let (member, names) = (fleet.spoke(1), ["dns", "dropped", "theirs", "added", "kept", "schema"]);
    let undone = json!(["good", "1", "by hand", null, "2", "2"]);
    assert_eq!((values(member, names), fleet.tags()), (undone.clone(), vec!["1".into(); 2]));
    wait_until_it_holds_nothing(&agents[0]);

    // It holds its previous pin: drift is repaired from that, and nothing of the revision comes back.
    member.patch("configmap/dns", json!({"data": {"value": "edited"}}));
    member.wait_for("configmaps/dns", |it| it["data"]["value"] == "good");
    assert_eq!(values(member, names), undone);
    assert_eq!(fleet.hub.get("rollouttargets/web.spoke1")["status"]["reason"], "CutOff");

    links.iter().for_each(|link| link.firewall(|| std::future::ready(true).boxed()));
    fleet.tranche("retry web").ok();
    fleet.wait_for("web", 2, "Succeeded");
    assert_eq!(values(member, names), json!(["broken", null, "ours", "2", "2", "2"]));
    agents.iter().for_each(wait_until_it_holds_nothing);
}

#[test]
fn a_change_that_keeps_the_agent_from_writing_its_own_secrets_is_undone_too() {
    let fleet = Scenario::for_agents("cut-off-webhook", 1, &[]);
    let (agents, links) = join_through_links(&fleet);
    follow_dns(fleet.spoke(1), &links[0]);
    let namespaces = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": [fleet.name, "tranche-agent-cut-off-webhook"]});
    let hook = json!({"name": "dead.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": fleet.name, "name": "none"}}, "namespaceSelector": {"matchExpressions": [namespaces]},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["configmaps", "secrets"]}]});
    let webhook = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": fleet.name}, "webhooks": [hook]});
    let policy = fleet.policy("web", &[namespace(fleet.name), config_map("dns", "broken"), webhook]);
    fleet.hub.apply(&[policy, rollout("web", json!({"strategy": {"revertIfCutOff": "3s"}}))]);
    fleet.wait_for_message("web", "undid the change");
    assert!(agents[0].log().contains("the agent cannot write its Secret") && !fleet.spoke(1).has("configmaps/dns"));
    wait_until_it_holds_nothing(&agents[0]);
}

#[test]
fn an_undo_lasts_through_the_soak_acts_as_the_rollouts_account_and_says_when_the_hub_was_away() {
    let mut fleet = Scenario::for_agents("hub-away", 1, &[]);
    let (agents, _links) = join_through_links(&fleet);
    let member = fleet.spoke(1).clone();
    member.apply(&[namespace(fleet.name)]);
    member.kubectl("create role deployer --resource=configmaps --verb=get,list,watch,create,patch,update");
    member.kubectl("create rolebinding deployer --role=deployer --serviceaccount=hub-away:deployer");
    let spec = |soak| json!({"serviceAccount": {"namespace": "hub-away", "name": "deployer"}, "strategy": {"revertIfCutOff": "3s", "soak": soak}});
    fleet.hub.apply(&[fleet.policy("web", &[config_map("a", "1")]), rollout("web", spec("0s"))]);
    fleet.wait_for("web", 1, "Succeeded");
    fleet
        .hub
        .apply(&[rollout("web", spec("1h")), fleet.policy("web", &[config_map("a", "2"), config_map("added", "2")])]);
    fleet.wait_for("web", 2, "Soaking");

    fleet.operator.process.kill().unwrap();
    agents[0].wait_for_log("not undone", 1);
    assert_eq!(values(&member, ["a", "added"]), json!(["1", "2"]));
    let [addr, url] = agent_flags(fleet.name);
    fleet.restart_operator(&[&addr, &url]);
    let cluster = fleet.wait_for_message("web", "The hub itself was away meanwhile");
    says(&cluster["message"], "Not undone: ConfigMap hub-away/added");
    assert_eq!([&cluster["state"], &cluster["reason"]], ["failed", "CutOff"]);

    // A rollback leaves no undo.
    member.kubectl("create rolebinding all --clusterrole=cluster-admin --serviceaccount=hub-away:deployer");
    fleet.tranche("rollback web --yes").ok();
    fleet.wait_for_status("web", |status| status["phase"] == "RolledBack");
    assert_eq!(values(&member, ["a", "added"]), json!(["1", null]));
    assert_eq!(agents[0].log().matches("holding an undo").count(), 2);
    wait_until_it_holds_nothing(&agents[0]);
}
