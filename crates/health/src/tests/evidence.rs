//! Which statuses count for and against a change.

use serde_json::{Value, json};
use tranche_api::RulesVersion;

use super::{line, pods};
use crate::{Check, judge, judge_by};

/// An object whose spec and status were last written at these minutes.
fn written(spec: (u32, Value), status: (u32, Value)) -> Value {
    let entry = |minute, fields| json!({"time": format!("2026-01-01T00:{minute:02}:00Z"), "fieldsV1": fields});
    let entries = [
        entry(spec.0, json!({"f:spec": {"f:template": {}}})),
        entry(status.0, json!({"f:status": {}})),
        entry(59, json!({"f:metadata": {"f:annotations": {}}})),
    ];
    json!({"metadata": {"generation": 2, "managedFields": entries}, "spec": spec.1, "status": status.1})
}

#[test]
fn a_deadline_that_was_missed_before_the_template_changed_is_the_last_versions() {
    let fails = |changed_at: u32, missed_at: u32| {
        let mut status = pods(2, 3, 1, 2);
        status["conditions"] = json!([{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded",
            "lastUpdateTime": format!("2026-01-01T00:{missed_at:02}:00Z")}]);
        let spec = json!({"replicas": 2, "progressDeadlineSeconds": 600});
        judge("apps", "Deployment", &written((changed_at, spec), (30, status))).failed
    };
    assert_eq!([fails(0, 10), fails(20, 10), fails(10, 10), fails(10, 11)], [true, false, false, false]);
}

#[test]
fn a_status_with_no_generation_answers_only_a_spec_that_is_older_than_it() {
    let stalled = json!({"conditions": [{"type": "Stalled", "status": "True"}]});
    let check = Check::compile("false", None, Some("true")).unwrap();
    for (spec_at, silent, failed) in [(1, false, true), (2, true, true), (3, true, false)] {
        let mut object = written((spec_at, json!({})), (2, stalled.clone()));
        object["apiVersion"] = json!("example.com/v1");
        for verdict in [judge("example.com", "Queue", &object), check.judge(&object)] {
            assert_eq!((verdict.silent, verdict.failed), (silent, failed), "a spec of minute {spec_at}");
        }
    }
    let is_silent = |group, kind, status| judge(group, kind, &written((3, json!({})), (2, status))).silent;
    assert!(is_silent("operators.coreos.com", "Subscription", json!({"installedCSV": "a.v1", "currentCSV": "a.v1"})));
    assert!(!is_silent("example.com", "Queue", json!({"observedGeneration": 2})));
    assert!(!is_silent("example.com", "Queue", json!({"conditions": [{"type": "A", "observedGeneration": 2}]})));
    assert!(!is_silent("networking.k8s.io", "Ingress", json!({"loadBalancer": {"ingress": [{}]}})));
}

#[test]
fn an_object_that_says_which_version_it_runs_is_held_to_it() {
    let said =
        |wanted, running| super::said("example.com", "Search", json!({"version": wanted}), json!({"version": running}));
    assert!(said("8.15.0", "8.14.3").starts_with("Ready moving|it runs version 8.14.3, and its spec asks for 8.15.0."));
    for (wanted, running) in [("v1.30", "1.30.4-eks.1"), ("1.30.4", "v1.30"), ("latest", "2.1"), ("1.2", "17")] {
        assert_eq!(said(wanted, running), "Ready|", "{wanted} and {running}");
    }
}

#[test]
fn a_routine_reconcile_says_nothing_of_how_a_flux_object_serves() {
    let flux = |generation: i64, status: &str, reason: &str| {
        let conditions = json!([
            {"type": "Reconciling", "status": "True", "reason": "Progressing"},
            {"type": "Ready", "status": status, "reason": reason},
            {"type": "Healthy", "status": "Unknown", "reason": "Progressing"},
        ]);
        let status = json!({"observedGeneration": generation, "conditions": conditions});
        let verdict = judge(
            "kustomize.toolkit.fluxcd.io",
            "Kustomization",
            &json!({"metadata": {"generation": 1}, "status": status}),
        );
        (line(&verdict), verdict.silent)
    };
    assert_eq!(flux(1, "Unknown", "Progressing"), ("Ready moving|Progressing".into(), true));
    assert_eq!(flux(1, "False", "DependencyNotReady"), ("Ready moving|DependencyNotReady".into(), true));
    assert_eq!(flux(1, "False", "HealthCheckFailed"), ("NotReady moving|HealthCheckFailed".into(), false));
    assert!(flux(-1, "Unknown", "Progressing").0.starts_with("NotReady"));
}

fn application(health: &str, sync: &str, operation: &str) -> Value {
    let spec = json!({"source": {"repoURL": "r", "targetRevision": "1.10", "helm": {}}, "destination": {"name": "a"}});
    let compared =
        json!({"source": {"repoURL": "r", "targetRevision": "1.10"}, "destination": {"name": "a", "server": "s"}});
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"generation": 9}, "spec": spec, "status": {
        "health": {"status": health}, "sync": {"status": sync, "comparedTo": compared}, "operationState": {"phase": operation},
    }})
}

#[test]
fn an_application_is_judged_by_its_health_and_whether_it_is_in_sync() {
    for (health, sync, operation, wanted) in [
        ("Healthy", "Synced", "Succeeded", "Ready|"),
        ("Healthy", "Synced", "Failed", "Ready|"),
        ("Healthy", "Synced", "Running", "Ready moving|it is being synced"),
        ("Healthy", "OutOfSync", "Failed", "Degraded moving|it is OutOfSync, and its sync failed"),
        ("Healthy", "Unknown", "Succeeded", "Ready moving|it is not known whether it is in sync"),
        ("Progressing", "Synced", "Succeeded", "Ready moving|its health is Progressing"),
        ("Degraded", "Synced", "Succeeded", "Degraded|its health is Degraded"),
        ("Missing", "OutOfSync", "", "NotReady moving|it is OutOfSync"),
        ("", "", "", "NotReady moving|its controller has not seen the change yet"),
    ] {
        assert_eq!(line(&judge("argoproj.io", "Application", &application(health, sync, operation))), wanted);
    }
}

#[test]
fn an_application_passes_only_with_the_source_and_destination_that_it_was_compared_to() {
    let check = Check::compile("self.status.health.status == 'Healthy'", None, None).unwrap();
    for (path, value) in [
        ("/spec/source/targetRevision", json!("1.1")),
        ("/spec/source/helm", json!({"values": "replicas: 2"})),
        ("/spec/source", json!({"repoURL": "r"})),
        ("/spec/destination/name", json!("b")),
        ("/spec", json!({"sources": [{"repoURL": "r", "targetRevision": "1.10"}], "destination": {"name": "a"}})),
    ] {
        let mut changed = application("Healthy", "Synced", "Succeeded");
        *changed.pointer_mut(path).unwrap() = value;
        for verdict in [judge("argoproj.io", "Application", &changed), check.judge(&changed)] {
            assert_eq!(line(&verdict), "Ready moving|its controller has not seen the change yet", "{path}");
        }
    }
}

#[test]
fn the_first_rules_go_on_holding_a_failed_operation_against_an_application() {
    let held = |rules| judge_by(rules, "argoproj.io", "Application", &application("Healthy", "Synced", "Failed"));
    assert_eq!(line(&held(RulesVersion::FIRST).unwrap()), "NotReady moving|its operationState.phase is Failed");
    assert_eq!(held(RulesVersion::CURRENT), None);
}

#[test]
fn the_first_rules_neither_gain_nor_lose_a_finding() {
    let ready = |status, reason| json!({"conditions": [{"type": "Ready", "status": status, "reason": reason}]});
    for (kind, object, then) in [
        ("Application", json!({"spec": {"source": {}, "project": "a"}}), "Ready"),
        ("Database", json!({"spec": {"version": "8.0"}, "status": {"version": "1.15.0"}}), "Ready"),
        ("Kustomization", json!({"status": ready("False", "DependencyNotReady")}), "NotReady"),
    ] {
        let (first, now) =
            (judge_by(RulesVersion::FIRST, "argoproj.io", kind, &object), judge("argoproj.io", kind, &object));
        let first = first.unwrap();
        assert_eq!((&*first.readiness.to_string(), first.passes()), (then, then == "Ready"), "{kind}");
        assert_ne!((first.readiness, first.passes()), (now.readiness, now.passes()), "{kind}");
    }
}
