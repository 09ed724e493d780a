//! An admission policy quotes the secret object that it refuses. Its name is said, and its words are not.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tranche_e2e::{Cluster, Scenario, eventually, manifests::*};

use super::MARK;
use crate::says;

/// A ValidatingAdmissionPolicy with the scenario's name, for its namespace, until dropped.
struct Quoting<'a>(&'a Cluster, &'static str);

impl<'a> Quoting<'a> {
    /// Refuses an operation on Secrets and ConfigMaps with a 403 that says `words`, a CEL expression in which
    /// `variables.data` is the object's data.
    fn install(fleet: &Scenario, cluster: &'a Cluster, operation: &str, words: &str) -> Self {
        let resource = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": fleet.name}, "spec": spec});
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": [operation], "resources": ["secrets", "configmaps"]});
        let data = if operation == "DELETE" { "oldObject.data" } else { "object.data" };
        let policy = json!({
            "matchConstraints": {"resourceRules": [rule]},
            "variables": [{"name": "data", "expression": data}],
            "validations": [{"expression": "false", "reason": "Forbidden", "messageExpression": words}],
        });
        let here = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": fleet.name}}});
        let binding = json!({"policyName": fleet.name, "validationActions": ["Deny"], "matchResources": here});
        let probe = secret("probe", json!({"value": "quoted"}));
        cluster.apply(&[
            probe.clone(),
            resource("ValidatingAdmissionPolicy", policy),
            resource("ValidatingAdmissionPolicyBinding", binding),
        ]);
        eventually(|| {
            let tried = match operation {
                "DELETE" => cluster.try_call("DELETE", "secrets/probe?dryRun=All", &Value::Null),
                _ => cluster.try_call("POST", "secrets?dryRun=All", &probe),
            };
            let is_quoted = tried.as_ref().is_err_and(|error| error.contains(&BASE64_STANDARD.encode("quoted")));
            if is_quoted { Ok(()) } else { Err(format!("{tried:?}")) }
        });
        Self(cluster, fleet.name)
    }
}

impl Drop for Quoting<'_> {
    fn drop(&mut self) {
        self.0.kubectl_with(&["delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", self.1], "");
    }
}

/// The first 60 characters of the value under the first of these keys that the object has.
const VALUE: &str = "'quoting ' + ['revision', 'kubeconfig', 'value'].filter(key, key in variables.data)\
    .map(key, string(variables.data[key])).map(text, text.substring(0, size(text) < 60 ? size(text) : 60))[0]";

#[track_caller]
fn nothing_is_quoted(fleet: &Scenario, shown: &str) {
    let seen = fleet.hub.kubectl("get tranche,events -o yaml") + &fleet.operator.log() + shown;
    let quote = seen.lines().find(|line| ["quoting ", MARK].iter().any(|words| line.contains(words)));
    assert_eq!(quote, None);
}

#[test]
fn what_the_hub_says_of_our_secrets_reaches_no_event_log_or_terminal() {
    let fleet = Scenario::with_members("hub-quotes", 2);
    let policy = Quoting::install(&fleet, &fleet.hub, "CREATE", VALUE);
    fleet.hub.apply(&[fleet.policy("web", &[namespace(fleet.name)]), rollout_to("web", &["spoke1"])]);
    let warnings = || fleet.hub.kubectl("get events --field-selector type=Warning");
    let warned = |words: &str| eventually(|| Some(warnings()).filter(|text| text.contains(words)).ok_or_else(warnings));
    warned("ValidatingAdmissionPolicy");
    let joined =
        fleet.tranche(&format!("join edge --member-kubeconfig {}", fleet.spoke(2).plane.kubeconfig().display()));
    nothing_is_quoted(&fleet, &joined.stderr);
    warned("the ValidatingAdmissionPolicy hub-quotes denied it");
    joined.fails(1, "Secret edge-kubeconfig: the ValidatingAdmissionPolicy hub-quotes denied it");
    drop(policy);
    fleet.wait_for("web", 1, "Succeeded");

    fleet.hub.kubectl("create serviceaccount viewer");
    fleet.hub.kubectl("create role viewer --verb=get,list --resource=clustergrouprollouts");
    fleet.hub.kubectl("create rolebinding viewer --role=viewer --serviceaccount=hub-quotes:viewer");
    let list = format!("restore web --list --kubeconfig {}", fleet.hub.kubeconfig_of("viewer").display());
    fleet.tranche(&list).fails(1, r#"hub-quotes:viewer" cannot list resource "secrets" in the namespace "hub-quotes""#);
}

#[test]
fn what_a_member_says_of_a_secret_object_is_withheld_whatever_the_verb_or_the_words() {
    let fleet = Scenario::with_members("member-quotes", 1);
    let member = fleet.spoke(1);
    let release = |objects: &[Value]| {
        let manifests: Vec<_> = [namespace(fleet.name)].iter().chain(objects).map(Value::to_string).collect();
        fleet.hub.apply(&[secret("source", json!({"manifests": manifests.join("\n---\n")}))]);
    };
    release(&[config_map("from-a-secret", MARK)]);
    let from_secret = json!({"manifests": null, "manifestsFrom": [{"secretRef": {"name": "source"}}]});
    fleet.hub.apply(&[with_spec(fleet.policy("web", &[]), from_secret), rollout_to("web", &["spoke1"])]);
    fleet.wait_for("web", 1, "Succeeded");
    let is_refused = |revision: u64, words: &str| {
        let status = fleet.wait_for("web", revision, "TooManyFailures");
        nothing_is_quoted(&fleet, &fleet.tranche("status web").stdout);
        says(&status["clusters"][0]["message"], words);
    };

    // By now the manifest is gone that said that the ConfigMap is secret.
    let policy = Quoting::install(&fleet, member, "DELETE", VALUE);
    release(&[]);
    is_refused(2, "the ValidatingAdmissionPolicy member-quotes denied it");
    drop(policy);
    fleet.wait_for("web", 2, "Succeeded");

    let policy = Quoting::install(&fleet, member, "CREATE", &format!(r#"'it is forbidden: User "' + {VALUE}"#));
    release(&[secret("login", json!({"value": MARK}))]);
    is_refused(3, "the ValidatingAdmissionPolicy member-quotes denied it");

    member.kubectl("create quota few --hard=secrets=1");
    member.wait_for("resourcequotas/few", |quota| quota["status"]["used"]["secrets"] == "1");
    drop(policy);
    fleet.wait_for_message("web", "the ResourceQuota few does not allow it");
}
