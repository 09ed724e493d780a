//! Tests of the rules in `rules/`, against the fixtures in `rules/fixtures/`.

use std::{collections::BTreeSet, fs, path::PathBuf, ptr};

use serde::Deserialize;
use serde_json::{Value, json};
use tranche_api::{ObjectId, Readiness, RulesVersion, Verdict, group_of};

use super::line;
use crate::{
    Check,
    catalog::{self, FILES},
    conventions,
    fields::{items, text},
    idle, judge, judge_by, judged_fields, kinds, rule_name,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleFixture {
    case: String,
    verdict: FixtureVerdict,
    /// A part of the message.
    #[serde(default)]
    message: String,
    /// Its `kind` may be a list. Its generation is 2, unless it says otherwise.
    object: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
enum FixtureVerdict {
    Passes,
    /// Ready, but not settled.
    Unsettled,
    Degraded,
    NotReady,
    Failed,
}

impl FixtureVerdict {
    fn of(verdict: &Verdict) -> Self {
        match verdict.readiness {
            _ if verdict.failed => Self::Failed,
            Readiness::Ready if verdict.settled => Self::Passes,
            Readiness::Ready => Self::Unsettled,
            Readiness::Degraded => Self::Degraded,
            Readiness::NotReady | Readiness::Unknown => Self::NotReady,
        }
    }
}

impl RuleFixture {
    fn objects(&self) -> Vec<Value> {
        let kind = &self.object["kind"];
        let kinds = if kind.is_array() { items(kind) } else { std::slice::from_ref(kind) };
        let of_kind = |kind: &Value| {
            let mut object = self.object.clone();
            object["kind"] = kind.clone();
            object["metadata"]["generation"] = object["metadata"]["generation"].as_i64().unwrap_or(2).into();
            object
        };
        kinds.iter().map(of_kind).collect()
    }
}

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("rules")
}

fn fixtures(name: &str) -> Vec<RuleFixture> {
    let path = folder().join(format!("fixtures/{name}.yaml"));
    let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    serde_saphyr::from_str(&text).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn every_object() -> Vec<Value> {
    FILES.iter().flat_map(|file| fixtures(file.name)).flat_map(|fixture| fixture.objects()).collect()
}

fn group_and_kind(object: &Value) -> (&str, &str) {
    (group_of(text(&object["apiVersion"])), text(&object["kind"]))
}

fn verdict_on(object: &Value) -> Verdict {
    let (group, kind) = group_and_kind(object);
    judge(group, kind, object)
}

#[test]
fn every_kind_has_a_passing_and_a_broken_fixture_and_each_gets_its_verdict() {
    let mut faults = Vec::new();
    for file in FILES {
        let (name, entries) = (file.name, file.entries().unwrap_or_else(|error| panic!("{}: {error}", file.name)));
        // The entry, the kind, whether it passes, and whether it stands for a broken object.
        let mut covered = Vec::new();
        for fixture in fixtures(name) {
            for object in fixture.objects() {
                let ((group, kind), verdict) = (group_and_kind(&object), verdict_on(&object));
                let is_right = FixtureVerdict::of(&verdict) == fixture.verdict
                    && verdict.message.contains(&fixture.message)
                    && !verdict.message.contains("cannot be evaluated")
                    && rule_name(group, kind, &object, None) == format!("rules/{name}");
                if !is_right {
                    faults.push(format!("{name}: {kind}, {}: {}", fixture.case, line(&verdict)));
                    continue;
                }
                let entry = entries.iter().find(|entry| entry.selects(kind, &object)).unwrap();
                let is_constant = catalog::find(group, kind, &object).unwrap().entry.is_constant();
                let is_broken = !matches!(fixture.verdict, FixtureVerdict::Passes | FixtureVerdict::Unsettled);
                covered.push((entry, kind.to_owned(), verdict.passes(), is_broken || is_constant));
            }
        }
        for entry in entries {
            assert!([name, "*"].contains(&group_of(&entry.api_version)), "{name} has {}", entry.api_version);
            assert!(entry.ready.is_some() != entry.same_as.is_some(), "{name}: give either ready or sameAs");
            for kind in entry.kind.all() {
                assert!(kinds::rule(name, kind).is_none(), "{name}: {kind} has a rule in Rust");
                let own = || covered.iter().filter(|(by, of, ..)| ptr::eq(*by, entry) && (of == kind || kind == "*"));
                if !own().any(|(.., passes, _)| *passes) || !own().any(|(.., is_broken)| *is_broken) {
                    faults.push(format!("{name}: {kind} needs a fixture that passes and a fixture that is broken"));
                }
            }
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn every_file_is_embedded_and_every_kind_is_in_the_manual() {
    let embedded: BTreeSet<_> = FILES.iter().map(|file| format!("{}.yaml", file.name)).collect();
    for folder in [folder(), folder().join("fixtures")] {
        let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let found: BTreeSet<_> = names.filter(|name| name != "fixtures").collect();
        assert_eq!(found, embedded, "list each file in src/catalog/files.rs");
    }
    let manual = fs::read_to_string(folder().join("../../../docs/health.md")).unwrap();
    for file in FILES {
        let row = manual.lines().find(|row| row.contains(&format!("| `{}` |", file.name))).unwrap_or_default();
        for kind in file.entries().unwrap().iter().flat_map(|entry| entry.kind.all()).filter(|kind| *kind != "*") {
            assert!(row.split([' ', ',']).any(|word| word == kind), "docs/health.md lacks {kind} of {}", file.name);
        }
    }
}

#[test]
fn a_revision_of_the_first_rules_keeps_the_conventions_and_their_wait_for_a_status() {
    for object in every_object() {
        let (group, kind) = group_and_kind(&object);
        let first = judge_by(RulesVersion::FIRST, group, kind, &object).unwrap();
        assert_eq!(first, conventions::judge(&object, RulesVersion::FIRST));
        // The operator takes an object for silent only if both verdicts do.
        assert!(!first.silent || verdict_on(&object).silent, "{object}");
    }
}

#[test]
fn what_an_agent_reports_is_left_to_the_conventions() {
    for mut object in every_object() {
        let whole = object.clone();
        let (group, kind) = group_and_kind(&whole);
        assert!(!judged_fields(group, kind).contains(&"/apiVersion".to_owned()));
        object.as_object_mut().unwrap().remove("apiVersion");
        assert_eq!(rule_name(group, kind, &object, None), "conventions");
    }
}

#[test]
fn a_status_of_the_wrong_shape_does_not_pass_for_a_ready_one() {
    for status in [json!("Ready"), json!({"conditions": "Ready"}), json!({"conditions": [7, null, {"type": []}]})] {
        let issuer = json!({"apiVersion": "cert-manager.io/v1", "kind": "Issuer", "status": status});
        assert_eq!(FixtureVerdict::of(&verdict_on(&issuer)), FixtureVerdict::NotReady, "{status}");
    }
}

#[test]
fn the_largest_route_is_within_the_budget() {
    let parent =
        |index| json!({"group": "gateway.networking.k8s.io", "kind": "Gateway", "name": format!("edge-{index}")});
    let condition = |type_| json!({"type": type_, "status": "True", "reason": type_, "message": "a".repeat(100), "observedGeneration": 1});
    let entry =
        |index| json!({"parentRef": parent(index), "conditions": [condition("Accepted"), condition("ResolvedRefs")]});
    let (parents, entries): (Vec<_>, Vec<_>) = (0..32).map(|index| (parent(index), entry(index))).unzip();
    let route = json!({"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRoute", "metadata": {"generation": 1},
        "spec": {"parentRefs": parents}, "status": {"parents": entries}});
    assert_eq!(line(&verdict_on(&route)), "Ready|");
}

#[test]
fn a_pause_passes_only_if_the_manifest_asks_for_it() {
    let id =
        ObjectId { group: "kafka.strimzi.io".into(), kind: "Kafka".into(), namespace: "a".into(), name: "b".into() };
    let kafka = |paused| json!({"apiVersion": "kafka.strimzi.io/v1", "metadata": {"annotations": {"strimzi.io/pause-reconciliation": paused}}});
    assert_eq!(idle(&id, &kafka("true"), &kafka("true")), Some(Verdict::READY));
    assert_eq!(idle(&id, &kafka("false"), &kafka("true")), None);
    assert_eq!(idle(&id, &kafka("true"), &kafka("false")), None);

    let id = ObjectId { group: "helm.toolkit.fluxcd.io".into(), kind: "HelmRelease".into(), ..id };
    let suspended = json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "spec": {"suspend": true}});
    assert_eq!(idle(&id, &suspended, &suspended), Some(Verdict::READY));
}

#[test]
fn the_first_rule_that_applies_is_named() {
    let name = |api_version: &str, kind, metadata, policy| {
        rule_name(group_of(api_version), kind, &json!({"apiVersion": api_version, "metadata": metadata}), policy)
    };
    let (ignored, deleted) =
        (json!({"annotations": {"tranche.dev/readiness": "ignore"}}), json!({"deletionTimestamp": "now"}));
    assert_eq!(name("cert-manager.io/v1", "Issuer", deleted, Some("tls")), "deletion");
    assert_eq!(name("cert-manager.io/v1", "Issuer", ignored, Some("tls")), "annotation");
    assert_eq!(name("cert-manager.io/v1", "Issuer", json!({}), Some("tls")), "policy/tls");
    assert_eq!(name("cert-manager.io/v1", "Issuer", json!({}), None), "rules/cert-manager.io");
    assert_eq!(name("argoproj.io/v1alpha1", "Application", json!({}), None), "built-in");
    assert_eq!(name("cert-manager.io/v1", "Novelty", json!({}), None), "conventions");

    let issuer = json!({"apiVersion": "cert-manager.io/v1", "kind": "Issuer"});
    assert!(!verdict_on(&issuer).passes() && Check::compile("true", None, None).unwrap().judge(&issuer).passes());
}
