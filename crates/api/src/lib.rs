//! The resource types of tranche (group `tranche.dev`, version `v1alpha1`), their schemas and validation rules, and
//! the formats that it stores on the hub and the members.
//!
//! ```text
//! FleetPolicy + FleetCluster ─► ClusterGroupRollout ─► revision ─► RolloutTarget ─► marked objects on a member
//! ```
//!
//! The doc comments of the fields are the descriptions that `kubectl explain` and the API reference show.

#![allow(clippy::duplicated_attributes, reason = "it takes the printer columns of one type for repeats")]

mod agent;
mod amount;
mod any_value;
mod approval;
mod backup;
mod budget;
mod cluster;
mod compact;
mod compat;
mod condition;
mod crds;
mod digest;
mod display;
mod drift;
mod duration;
mod failure;
mod freeze;
mod gate;
mod gate_objects;
mod health_check;
mod helm;
mod identity;
mod input_status;
mod inventory;
mod json_limit;
mod live;
pub mod marks;
mod message;
pub mod names;
mod notification;
mod notifier;
mod object;
mod object_name;
mod overrides;
mod pin;
pub mod pointer;
mod policy;
mod precache;
mod record;
mod reference;
mod request;
mod revision;
mod rollout;
mod rollout_status;
mod rules_version;
mod selector;
mod source;
mod state;
mod strategy;
mod summary;
mod target;
pub mod tunnel;
mod upgrade;

pub use agent::{AgentInvitation, AgentKey, AgentSpec, AgentStatus, JoinToken, sha256};
pub use amount::Amount;
pub use any_value::AnyValue;
pub use approval::{ApprovalSpec, ApprovalStatus, Bypass, REMOVAL_STAGE, RolloutApproval};
pub use backup::{BackupHead, BackupPolicy};
pub use budget::{BudgetGroup, BudgetSpec, BudgetStatus, Disruption, DisruptionCause, FleetBudget};
pub use cluster::{
    FleetCluster, FleetClusterSpec, FleetClusterStatus, KubeconfigRef, OpenClusterManagement, VariableSource,
};
#[doc(hidden)]
pub use compat::*;
pub use condition::{Condition, ConditionStatus, ConditionType, microseconds, seconds};
pub use crds::crds;
pub use digest::{digest, fingerprint};
pub use drift::{Departure, DriftChange, DriftEntry, DriftMode, DriftOutcome, DriftPolicy, Retain};
pub use duration::Duration;
pub use failure::{Failure, Hindrance};
pub use freeze::{FleetFreeze, FreezeEffect, FreezeException, FreezePhase, FreezeRepairs, FreezeSpec, FreezeStatus};
pub use gate::{
    Gate, GateJob, GateOutcome, GateRecord, GateService, GateStatus, GateTime, GateWebhook, HelmTests, MAX_GATE_MISSES,
};
pub use gate_objects::{GateObject, GateObjects};
pub use health_check::HealthCheck;
pub use helm::{ChartSource, Generated, HelmOverrider, HelmSpec, ValuesSource};
pub use identity::{AwsIdentity, AzureIdentity, GcpIdentity, Identity, MemberServer, OidcIdentity};
pub use input_status::{InputRollout, InputStatus, Matched, ObjectProgress, OverrideStatus};
pub use inventory::{Inventory, InventoryEntry, InventoryError};
pub use json_limit::write_json_within;
pub use live::{LiveObject, Verdict};
pub use message::{count, one_line, sent_bytes, some_names};
pub use notification::{Notification, NotifierEvent, Outbox, OutboxEntry};
pub use notifier::{FleetNotifier, LastSent, LastTest, NotifierSpec, NotifierStatus, NotifierType};
pub use object::{Existing, Hook, ObjectId, Tier, Treatment, group_of};
pub use object_name::can_exist;
pub use overrides::{
    FieldOverrider, FleetOverride, FleetOverrideSpec, ImageMirror, ImageOverrider, ImagePart, ImagePredicate,
    MapOverrider, Operation, OverrideRule, Overriders, PlaintextOverrider, ResourceSelector, SubPatch, TargetCluster,
    WordsOperation, WordsOverrider,
};
pub use pin::{Action, Pin, Snapshot, Undone};
pub use policy::{AbsentObject, FleetPolicy, FleetPolicySpec, Manifest, ManifestSource, Remediation, Reversal};
pub use precache::{PreCache, PreCacheRecord};
pub use record::{
    RecordAction, RecordSpec, RecordStatus, RecordedApproval, RecordedStage, RolloutRecord, VersionChange,
};
pub use reference::{SecretName, SourceRef};
pub use request::{Request, RequestAction, RequestResult};
pub use revision::{
    ChangedValues, ClusterValues, HeldObject, Hold, KeyValues, Listing, Part, PartKind, Past, PolicyDigest,
    RenderSummary, RevisionHead,
};
pub use rollout::{
    ClusterGroupRollout, ClusterLabels, DeletionPolicy, LabelChange, PromoteFrom, RolloutSpec, ServiceAccountRef,
    Window,
};
pub use rollout_status::{
    BatchStatus, ClusterStatus, Columns, FrozenClusters, HeldBy, HistoryEntry, HoldKind, Input, PolicySummary, Queued,
    ReadinessRollup, RevisionCount, Rollback, RolloutStatus, Run,
};
pub use rules_version::RulesVersion;
pub use selector::{Labels, Operator, Requirement, Selector};
pub use source::{FetchedSource, FluxKind, FluxSourceRef, OciSource, Verification};
pub use state::{Phase, PolicyStatus, Readiness, Reason, State, StepStatus};
pub use strategy::{Mode, OnFailure, OnNewRevision, Stage, StageApproval, Strategy};
pub use summary::{FailureGroup, Summary};
pub use target::{PausedObject, RolloutTarget, TargetSpec, TargetStatus, UnreadyObject};
pub use upgrade::{Update, Upgrade};
