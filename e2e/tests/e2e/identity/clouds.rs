//! GKE and AKS: real API servers, which take the tokens of stand-ins for the clouds' services.

use jiff::Timestamp;
use serde_json::{Value, json};
use tranche_e2e::{Reaction, Release, Scenario, manifests::*};

use super::{
    Reconfigured, address, identities, kubeconfig,
    stand_ins::{GOOGLE_ACCOUNT, PROVIDER, authenticate_with, token_services, user_of},
    wait_for_reason, write,
};
use crate::{each, says};

#[test]
fn tokens_expire_in_mid_run_and_their_service_is_down_past_every_timeout_and_no_cluster_fails() {
    let fleet = Scenario::for_agents("clouds", 2, &[]);
    let (services, _reconfigured) = (token_services(fleet.hub.clone()), Reconfigured(&fleet.members));
    std::thread::scope(|scope| {
        for (member, admin) in fleet.members.iter().zip([GOOGLE_ACCOUNT, "entra"]) {
            scope.spawn(|| authenticate_with(&fleet, member, admin, user_of));
        }
    });
    let mut values = identities(&fleet);
    values["identities"][0]["clustersFrom"] =
        json!({"workloadIdentityProvider": PROVIDER, "serviceAccount": GOOGLE_ACCOUNT});
    values["tokenEndpoints"] = json!({"gcp": services.url, "azure": services.url});
    values["clustersFrom"] = json!([{"kind": "argocd", "namespace": fleet.name}]);
    let release = Release::install(&fleet.hub, values);
    let operator = release.start_operator();

    // One comes from an Argo CD Secret, and the other from the kubeconfig that `az aks get-credentials` writes.
    let gke = address(fleet.spoke(1));
    let config = json!({"execProviderConfig": {"command": "argocd-k8s-auth", "args": ["gcp"]},
        "tlsClientConfig": {"insecure": false, "caData": gke["certificate-authority-data"]}});
    let argo = secret("gke", json!({"name": "spoke1", "server": gke["server"], "config": config.to_string()}));
    fleet.hub.apply(&[with(argo, json!({"metadata": {"labels": {"argocd.argoproj.io/secret-type": "cluster"}}}))]);
    fleet.wait_for_event("TrustNeeded", &format!("roles/iam.workloadIdentityUser on {GOOGLE_ACCOUNT}"));
    let arguments = "get-token --environment AzurePublicCloud --server-id s --client-id people --tenant-id tenant --login devicecode";
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "kubelogin", "args": Vec::from_iter(arguments.split(' '))});
    let aks = write(&fleet, "aks", &kubeconfig(address(fleet.spoke(2)), json!({"exec": exec})));
    let join = |identity: &str| {
        fleet.tranche(&format!("join spoke2 --member-kubeconfig {} --identity {identity}", aks.display()))
    };
    join("deployer").fails(2, "deployer,clientID=VALUE");
    join("deployer,clientID=wrong").ok();
    says(&wait_for_reason(&fleet, "spoke2", "NoCredential"), "Microsoft Entra ID at http://127.0.0.1");
    says(&wait_for_reason(&fleet, "spoke2", "NoCredential"), "status 400: AADSTS700016: Application not found.");
    assert!(join("deployer,clientID=client").ok().contains("give client a federated credential"));
    fleet.wait_for_members();
    assert!(!fleet.hub.kubectl("get secrets -o name").contains("kubeconfig"));

    (1..=2).for_each(|number| fleet.cordon(number));
    let last = annotated(config_map("last", "1"), "tranche.dev/wave", "1");
    let strategy = json!({"strategy": {"batchTimeout": "20s", "timeout": "25s", "onFailure": "Rollback"}});
    let policy = fleet.policy("web", &[namespace(fleet.name), deployment("web", "1"), last]);
    fleet.hub.apply(&[policy, with_spec(rollout_to("web", &["spoke1", "spoke2"]), strategy)]);
    fleet.members.iter().for_each(|member| drop(member.wait_for("deployments/web", Value::is_object)));
    services.set_outage(Some(Reaction::Answer(503, String::new())));
    // Once the tokens have expired, the turns have more to write.
    let is_after = |time: Timestamp| move |_: &Value| Timestamp::now() > time;
    let began = Timestamp::now();
    fleet.wait_for_status("web", is_after(began + super::stand_ins::LIFETIME));
    fleet.heal_members();
    says(&wait_for_reason(&fleet, "spoke1", "NoCredential"), "Google's STS at http://127.0.0.1");
    let status = fleet.wait_for_status("web", is_after(began + jiff::SignedDuration::from_secs(30)));
    assert_eq!((&status["phase"], each(&status, "state")), (&json!("Progressing"), vec!["inProgress".into(); 2]));

    services.set_outage(None);
    assert_eq!(each(&fleet.wait_for("web", 1, "Succeeded"), "state"), ["compliant"; 2]);
    assert!(fleet.members.iter().all(|member| member.has("configmaps/last")));
    assert!(!operator.log().contains("eyJ"));
}
