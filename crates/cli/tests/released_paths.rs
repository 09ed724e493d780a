//! Every path that release 0.4.0 exported still compiles, and each method that has been renamed still answers.

#![allow(unused_imports, reason = "that they resolve is the test")]
#![allow(clippy::unwrap_used, reason = "a failure here is a failed test")]

mod api {
    use tranche_api::{
        AbsentObject, Action, Amount, AnyValue, ApprovalSpec, ApprovalStatus, BackupHead, BackupPolicy, BatchStatus,
        Bypass, ClusterGroupRollout, ClusterLabels, ClusterStatus, Columns, Condition, ConditionStatus, ConditionType,
        DeletionPolicy, Departure, DriftChange, DriftEntry, DriftMode, DriftOutcome, DriftPolicy, Duration, Existing,
        FailureGroup, FieldOverrider, FleetCluster, FleetClusterSpec, FleetClusterStatus, FleetOverride,
        FleetOverrideSpec, FleetPolicy, FleetPolicySpec, Gate, HealthCheck, HeldObject, HistoryEntry, Holding,
        ImageMirror, ImageOverrider, ImagePart, ImagePredicate, Input, InputRollout, InputStatus, Inventory,
        InventoryEntry, InventoryError, KubeconfigRef, LabelChange, Labels, Listing, LiveObject, Manifest,
        ManifestSource, MapOverrider, Matched, Mode, ObjectId, ObjectProgress, OnFailure, OpenClusterManagement,
        Operation, Operator, OverrideRule, OverrideStatus, Overriders, Part, PartKind, Past, PausedObject, Phase, Pin,
        PlaintextOverrider, PolicyDigest, PolicyStatus, PolicySummary, PreCache, PreCacheRecord, REMOVAL_STAGE,
        Readiness, ReadinessRollup, Reason, Remediation, Request, RequestAction, RequestResult, Requirement,
        ResourceSelector, Retain, Reversal, RevisionHead, Rollback, RolloutApproval, RolloutSpec, RolloutStatus,
        RolloutTarget, Run, SecretName, Selector, ServiceAccountRef, Site, Snapshot, SourceRef, Stage, StageApproval,
        State, StepStatus, Strategy, SubPatch, Summary, TargetCluster, TargetSpec, TargetStatus, Tier, Treatment,
        Trouble, TroubledObject, Undone, Update, Upgrade, VariableSource, Verdict, Window, WordsOperation,
        WordsOverrider, count, crds, digest, fingerprint, group_of, marks, microseconds, names, one_line, pointer,
        seconds, sent_bytes, some_names,
    };
}

mod api_marks {
    use tranche_api::marks::{
        APPROVE_CSV, BACKUP, CLUSTER, CREATED, DIGEST, FIELD_MANAGER, FINALIZER, INVENTORY_MANAGER, MANAGED, OBJECTS,
        ORIGIN, OWNER, OWNERSHIP, PAUSE_REPAIR, POLICY, PRE_CACHE, PRUNE, READINESS, REPLACE, REQUEST, REVISION,
        ROLLOUT, SOURCE, WAVE, is_kubectl,
    };
}

mod api_names {
    use tranche_api::names::{
        backup_prefix, is_valid, kubeconfig, part, revision_part, revision_prefix, target, target_prefix,
        variables_prefix,
    };
}

mod api_pointer {
    use tranche_api::pointer::{escape, unescape};
}

mod delivery_fence {
    use tranche_delivery::fence::{Deadline, allow_until, closed, is_open};
}

mod delivery {
    use tranche_delivery::{
        Backoff, CallError, Desired, Inspect, Inspector, Judge, KubeconfigError, Listed, Peer, Resource, Retain,
        Session, Sighting, Watch, Writer, client, client_of, fence, is_newer, requests, root_cause, trusted_config,
        work,
    };
}

mod delivery_work {
    use tranche_delivery::work::{Edit, Fields, Sender, Shown, Work, name_of};
}

mod health {
    use tranche_health::{Check, CheckError, Checks, difference, drift, judge, judged_fields, pod_cause, retain};
}

mod import {
    use tranche_import::{Conversion, Effect, Note, Policy, Remarks, Unreadable, convert};
}

mod operator {
    use tranche_operator::{
        Backup, BackupError, ClusterSet, Installation, LeaseName, Options, Revision, RevisionError, Source, StartError,
        kubeconfig_in, read_backup, read_revision, run, run_in,
    };
}

mod plan_input {
    use tranche_plan::input::{Progress, events, status};
}

mod plan {
    use tranche_plan::{input, pull, rollout, sources, target};
}

mod plan_pull {
    use tranche_plan::pull::{Access, Account, Credentials, Manifest, Next, Puller, Want, home, namespaces, wants};
}

mod plan_rollout {
    use tranche_plan::rollout::{
        About, Answer, Ask, Errand, Event, Facts, Failing, GateLog, Inputs, News, Peer, Plan, Problem, PullLog, Render,
        Revision, Settling, Task, Trials, Troubles, Unknowns, Verdict, amend, approval_status, every_cluster,
        is_canary, listing, needs_approval, newest_pinned, next, next_revision, progress, selects, sort_by_name,
        troubles,
    };
}

mod plan_sources_argocd {
    use tranche_plan::sources::argocd::{SELECTOR, entry};
}

mod plan_sources_cluster_api {
    use tranche_plan::sources::cluster_api::{GROUP, SELECTOR, SUFFIX, entry, is_initialized};
}

mod plan_sources {
    use tranche_plan::sources::{
        Access, Change, Entry, Facts, Plan, argocd, cluster_api, next, open_cluster_management,
    };
}

mod plan_sources_open_cluster_management {
    use tranche_plan::sources::open_cluster_management::{GROUP, entry, is_in, reach};
}

mod plan_target {
    use tranche_plan::target::{
        Approval, Backups, Earlier, Facts, Held, MOST_DRIFT_ENTRIES, Memory, News, Others, Plan, Repair, Sight, Step,
        Wanted, WantedPolicy, Write, backups_kept, next, overdue, repaired, trial,
    };
}

mod plan_target_trial {
    use tranche_plan::target::trial::{Trial, counts, trial};
}

mod render {
    use tranche_render::{
        Cleaned, Content, ContentError, Document, Holdings, Layer, MOST_BYTES, ManifestError, Object, PART_SUFFIX,
        ReadError, Rendered, RenderedPolicy, SecretVariables, SourceKind, Sources, Stored, Target, as_kubectl_applies,
        beyond_agent, config_map_data, escape, fill_query, has_no_namespace, is_left_out, read_documents, secret_data,
        sources_of,
    };
}

mod sandbox {
    use tranche_sandbox::{ControlPlane, Error, InstallError, Options, Process, Programs, Prometheus, Sandbox, Write};
}

#[test]
fn the_old_methods_give_what_the_new_ones_do() {
    use serde_json::{from_value, json};
    use tranche_api::{
        BackupHead, Failure, FleetCluster, FleetOverride, FleetPolicy, Pin, Reason, RolloutTarget, Snapshot,
        TargetSpec, Trouble,
    };
    use tranche_render::{Content, Holdings, SecretVariables, Sources, Target};

    assert_eq!(Trouble::passing(Reason::NotReady, "a"), Failure::transient(Reason::NotReady, "a"));
    assert!(Trouble::lasting(Reason::Rejected, "a").lasting);
    assert_eq!(BackupHead::of(&Default::default()), None);

    let spec = json!({"variablesFrom": [{"secretRef": {"name": "site"}}]});
    let cluster: FleetCluster =
        from_value(json!({"metadata": {"name": "edge-1", "labels": {"a": "b"}}, "spec": spec})).unwrap();
    let data = [("token".to_owned(), b"1".to_vec())].into();
    assert_eq!(SecretVariables::of(&cluster, &["token".into()].into(), |_| Some(&data)).0, data);

    let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
    let checks = json!([{"apiVersion": "v1", "kind": "ConfigMap", "ready": "true"}]);
    let policy = FleetPolicy::new("web", from_value(json!({"manifests": [manifest], "healthChecks": checks})).unwrap());
    let content = Content::of(&[policy], &[] as &[FleetOverride], &Sources::new()).unwrap();
    let target = Target { site: cluster.site(None), secrets: None };
    let snapshot = Snapshot::of(1, target.site, &Holdings::default().of(&content, target));
    assert_eq!(snapshot.policies, ["web"]);
    let rendered = &content.render(target).policies[0];
    assert!(rendered.checks.of(&rendered.objects[0].1.id).is_some());

    let pin = Pin::new(1, snapshot.clone(), Default::default());
    let stored = RolloutTarget::new(
        "web.edge-1",
        TargetSpec { rollout: "web".into(), cluster: "edge-1".into(), pin, inventory: String::new() },
    );
    assert!(snapshot.site("edge-1") == target.site && stored.site() == target.site);
}
