//! The benchmark's simulated member answers as a real one does.

use std::time::Duration;

use futures::StreamExt;
use serde_json::{Value, json};
use tranche_e2e::{Scenario, Wire, manifests::*, members};

/// An answer without what differs between two real servers: identities, times and prose.
fn essence(value: &mut Value) {
    let Some(fields) = value.as_object_mut() else {
        return value.as_array_mut().into_iter().flatten().for_each(essence);
    };
    for (key, field) in fields {
        let is_free = ["uid", "resourceVersion", "message", "time", "creationTimestamp"].contains(&&**key)
            || key.ends_with("Time");
        match field {
            Value::String(text) if is_free => text.clear(),
            // The controller's own fields are only there to be as long as the real ones.
            Value::Array(managers) if key == "managedFields" => {
                managers.iter_mut().filter(|it| it["operation"] == "Update").for_each(|it| drop(it["fieldsV1"].take()));
                essence(field);
            }
            _ => essence(field),
        }
    }
}

/// What a member answers to the requests of a first install and a second revision.
async fn answers(kubeconfig: Value) -> Vec<Value> {
    let (wire, mut answers) = (Wire::open(&kubeconfig).await, Vec::new());
    answers.push(Vec::from_iter(wire.get("/version").await.as_object().unwrap().keys().cloned()).into());
    for group in ["/api/v1", "/apis/apps/v1"] {
        let brief = |it: &Value| {
            json!([it["name"], it["namespaced"], it["name"].as_str().unwrap().contains('/') || it["kind"].is_string()])
        };
        answers.push(wire.get(group).await["resources"].as_array().unwrap().iter().map(brief).collect());
    }
    for (list, is_deployment) in [("/api/v1/configmaps", false), ("/apis/apps/v1/deployments", true)] {
        let (group, resource) = list.rsplit_once('/').unwrap();
        let (path, list) =
            (format!("{group}/namespaces/simulated/{resource}/web"), format!("{list}?labelSelector=simulated%3Dtrue"));
        let call = async |verb, path: &str, body: String| {
            let (code, body) = wire.try_call(verb, path, body).await;
            (code, serde_json::from_slice::<Value>(&body).unwrap())
        };
        let (code, missing) = call("GET", &path, String::new()).await;
        answers.push(json!([code, missing["reason"], missing["details"]["kind"], wire.get(&list).await]));
        let mut events = wire.watch(&list).await.map(|line| serde_json::from_slice::<Value>(&line).unwrap());
        for version in ["1", "2"] {
            let object = if is_deployment { deployment("web", version) } else { config_map("web", version) };
            let object = with(
                object,
                json!({"metadata": {"labels": {"simulated": "true"}, "annotations": {"version": version}}}),
            );
            let apply =
                async || call("APPLY", &format!("{path}?fieldManager=tranche&force=true"), object.to_string()).await;
            answers.extend([json!(apply().await), events.next().await.unwrap()]);
            while let Some(mut event) = if is_deployment { events.next().await } else { None } {
                let (generation, status) =
                    (event["object"]["metadata"]["generation"].clone(), &mut event["object"]["status"]);
                if status["observedGeneration"] == generation && status.to_string().contains("NewReplicaSetAvailable") {
                    answers.push(event);
                    break;
                }
            }
            let stored = wire.get(&path).await;
            answers.push(json!([apply().await == (200, stored.clone()), stored, wire.get(&list).await]));
        }
    }
    let mut stranger = kubeconfig;
    stranger["users"][0]["user"]["token"] = "wrong".into();
    answers.push(Wire::open(&stranger).await.try_call("GET", "/api/v1", "").await.0.into());
    answers.iter_mut().for_each(essence);
    answers
}

#[test]
fn a_simulated_member_gives_a_real_ones_answers() {
    let fleet = Scenario::with_members("simulated", 1);
    fleet.spoke(1).apply(&[namespace(fleet.name)]);
    let real = serde_json::from_slice(&std::fs::read(fleet.spoke(1).plane.kubeconfig()).unwrap()).unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let simulated = members::start(0, &members::Network::new(Duration::from_millis(1))).await;
        let both =
            tokio::time::timeout(Duration::from_secs(90), async { tokio::join!(answers(real), answers(simulated)) });
        let (real, simulated) = both.await.unwrap();
        assert_eq!(real.len(), simulated.len());
        for (real, simulated) in real.iter().zip(&simulated) {
            assert_eq!(real.to_string(), simulated.to_string());
        }
    });
}
