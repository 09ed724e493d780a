//! A real member goes from one valid manifest of a built-in kind to another, and back. Each time it must hold what a fresh
//! create would give, or the refusal must name an immutable field. Half of the objects begin as another manager's, and are
//! adopted. `TRANCHE_TRANSITIONS=100..400` tries other seeds.

use serde_json::{Value, json};
use tranche_e2e::{Cluster, Scenario, eventually, manifests::*};

use crate::yaml;

const FIXED: [&str; 6] =
    ["immutable", "may not change", "cannot change", "updates to ", "may not be changed", "To have it made anew"];

struct Case {
    name: String,
    manifests: [Value; 2],
    is_adopted: bool,
}

fn vary(random: &mut fastrand::Rng, base: &Value, choices: &Value) -> Value {
    let choices = choices.as_array().into_iter().flatten();
    choices.fold(base.clone(), |object, choice| match random.u8(..3) {
        0 => object,
        _ => with(object, random.choice(choice.as_array().unwrap()).unwrap().clone()),
    })
}

fn case(seed: u64, table: &Value) -> Case {
    let (mut random, kinds, name) =
        (fastrand::Rng::with_seed(seed), table["kinds"].as_array().unwrap(), format!("transition-{seed}"));
    let kind = &kinds[seed as usize % kinds.len()];
    let manifests = [(); 2].map(|()| {
        let mut manifest = vary(&mut random, &kind["base"], &kind["choices"]);
        if let Some(pod) = kind["pod"].as_str().and_then(|path| manifest.pointer_mut(path)) {
            *pod = vary(&mut random, pod, &table["pod"]);
            pod["containers"] =
                json!([vary(&mut random, &json!({"name": "app", "image": "app:1"}), &table["container"])]);
        }
        // Each step is a change, and none is waited for.
        let annotations = json!({"tranche.dev/readiness": "ignore", "example.com/step": random.u64(..).to_string()});
        with(manifest, json!({"metadata": {"name": name, "annotations": annotations}}))
    });
    Case { name, manifests, is_adopted: random.bool() }
}

/// What kubectl prints for these objects, by name.
fn ask(member: &Cluster, words: &str, objects: impl Iterator<Item = Value>) -> Value {
    let words: Vec<_> = words.split(' ').chain(["-o", "json", "-f", "-"]).collect();
    let ran = member.kubectl_with(&words, objects.map(|object| object.to_string()).collect::<String>());
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    let printed = serde_json::Deserializer::from_str(&ran.stdout).into_iter::<Value>().map(Result::unwrap);
    let objects =
        printed.flat_map(|it| if it["kind"] == "List" { it["items"].as_array().unwrap().clone() } else { vec![it] });
    objects.map(|object| (object["metadata"]["name"].as_str().unwrap().replace("fresh-", ""), object)).collect()
}

/// An object without what is its own and no manifest's: its metadata, its status, and what is allocated to it.
fn essence(object: &Value) -> Value {
    let mut object = with(object.clone(), json!({"metadata": null, "status": null}));
    if object["kind"] == "Job" {
        return with_spec(object, json!({"selector": null, "template": {"metadata": null}}));
    }
    // A default that stays here has no effect.
    let strategy = &object["spec"]["updateStrategy"];
    if strategy["type"] == "OnDelete" || strategy["rollingUpdate"] == json!({"partition": 0}) {
        return with_spec(object, json!({"updateStrategy": {"rollingUpdate": null}}));
    }
    if object["kind"] == "Service" {
        let spec = &mut object["spec"];
        let mut allocated = vec!["/clusterIP".to_owned(), "/clusterIPs".into(), "/healthCheckNodePort".into()];
        allocated.extend((0..3).map(|index| format!("/ports/{index}/nodePort")));
        for path in allocated {
            spec.pointer_mut(&path)
                .filter(|it| !it.to_string().contains("None"))
                .into_iter()
                .for_each(|it| *it = json!("some"));
        }
    }
    object
}

fn differences(path: &str, fresh: &Value, live: &Value, found: &mut Vec<String>) {
    match (fresh, live) {
        _ if fresh == live => {}
        (Value::Object(one), Value::Object(other)) => {
            let keys: std::collections::BTreeSet<_> = one.keys().chain(other.keys()).collect();
            keys.into_iter().for_each(|key| differences(&format!("{path}/{key}"), &fresh[key], &live[key], found));
        }
        (Value::Array(one), Value::Array(other)) if one.len() == other.len() => {
            (0..one.len()).for_each(|index| differences(&format!("{path}/{index}"), &one[index], &other[index], found));
        }
        _ => found.push(format!("{path} is {live}, and not {fresh}")),
    }
}

#[test]
fn each_valid_manifest_applies_over_each_other() {
    let fleet = Scenario::with_members("transitions", 1);
    let (member, table) = (fleet.spoke(1), yaml(include_str!("../fixtures/transitions.yaml")));
    let seeds = std::env::var("TRANCHE_TRANSITIONS").unwrap_or("0..72".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let cases: Vec<_> = (first.parse().unwrap()..end.parse().unwrap()).map(|seed| case(seed, &table)).collect();
    member.apply(&[namespace(fleet.name)]);
    ask(
        member,
        "create --field-manager=helm",
        cases.iter().filter(|case| case.is_adopted).map(|case| case.manifests[0].clone()),
    );

    let (mut faults, mut applied) = (Vec::new(), 0);
    for (step, which) in [0, 1, 0].into_iter().enumerate() {
        let due: Vec<_> = cases.iter().filter(|case| step > 0 || !case.is_adopted).collect();
        let manifests = || due.iter().map(|case| case.manifests[which].clone());
        let renamed = due
            .iter()
            .zip(manifests())
            .map(|(case, it)| with(it, json!({"metadata": {"name": format!("fresh-{}", case.name)}})));
        let fresh = ask(member, "create --dry-run=server", renamed);
        let resources = due.iter().zip(manifests()).flat_map(|(case, manifest)| {
            [
                with_spec(fleet.policy(&case.name, &[manifest]), json!({"existing": "Adopt"})),
                rollout_to(&case.name, &["spoke1"]),
            ]
        });
        ask(&fleet.hub, "apply --server-side", resources);
        let statuses = due.iter().map(|case| {
            let revision = step + usize::from(!case.is_adopted);
            eventually(|| {
                let status = fleet.hub.get(&format!("clustergrouprollouts/{}", case.name))["status"].take();
                let has_ended =
                    status["revision"] == revision && (status["phase"] == "Succeeded" || status["phase"] == "Halted");
                if has_ended { Ok(status) } else { Err(format!("{}: {status:#}", case.name)) }
            })
        });
        let (statuses, live): (Vec<_>, _) = (statuses.collect(), ask(member, "get", manifests()));
        for (case, status) in due.iter().zip(statuses) {
            let mut found = Vec::new();
            match status["failures"][0]["message"].as_str() {
                Some(refusal) if FIXED.iter().any(|words| refusal.contains(words)) => {}
                Some(refusal) => found.push(refusal.to_owned()),
                None => {
                    applied += 1;
                    differences("", &essence(&fresh[&case.name]), &essence(&live[&case.name]), &mut found);
                }
            }
            let (kind, how) = (&case.manifests[0]["kind"], if case.is_adopted { "adopted" } else { "made" });
            faults
                .extend(found.into_iter().map(|fault| format!("{} ({kind}, {how}), step {step}: {fault}", case.name)));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(applied > cases.len() * 2, "only {applied} steps were applied");
}
