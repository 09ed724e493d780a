//! The names that release 0.4.0 exported, for the items that have been renamed since. Programs that use them keep compiling.
//! Nothing in this workspace does, but for the test that shows it.

pub mod input {
    pub use crate::input::InputProgress as Progress;
}

#[doc(hidden)]
pub mod pull {
    pub use crate::precache::PullAccess as Access;
    pub use crate::precache::PullCredentials as Credentials;
    pub use crate::precache::RenderedManifest as Manifest;
    pub use crate::precache::*;
}

pub mod rollout {
    pub use crate::rollout::DryRunResult as Verdict;
    pub use crate::rollout::DryRuns as Trials;
    pub use crate::rollout::EmptyMemory as Unknowns;
    pub use crate::rollout::FailingCluster as Failing;
    pub use crate::rollout::FailureReport as Troubles;
    pub use crate::rollout::GateQuery as Ask;
    pub use crate::rollout::GateResult as Answer;
    pub use crate::rollout::PeerRollout as Peer;
    pub use crate::rollout::PreCacheAction as Task;
    pub use crate::rollout::PreCacheEvent as News;
    pub use crate::rollout::PreCacheLog as PullLog;
    pub use crate::rollout::PreCacheTask as Errand;
    pub use crate::rollout::RevisionRef as Revision;
    pub use crate::rollout::RolloutFacts as Facts;
    pub use crate::rollout::RolloutPlan as Plan;
    pub use crate::rollout::SpecError as Problem;
    pub use crate::rollout::TaskSubject as About;
    pub use crate::rollout::failure_report as troubles;
}

#[doc(hidden)]
pub mod sources {
    pub use crate::cluster_import::ClusterAccess as Access;
    pub use crate::cluster_import::ClusterChange as Change;
    pub use crate::cluster_import::ClusterEntry as Entry;
    pub use crate::cluster_import::ImportFacts as Facts;
    pub use crate::cluster_import::ImportPlan as Plan;
    pub use crate::cluster_import::*;
}

pub mod target {
    pub use crate::target::DriftNews as News;
    pub use crate::target::MAX_DRIFT_ENTRIES as MOST_DRIFT_ENTRIES;
    pub use crate::target::ObjectState as Sight;
    pub use crate::target::TargetFacts as Facts;
    pub use crate::target::TargetPlan as Plan;

    #[doc(hidden)]
    pub mod trial {
        pub use crate::target::dry_run::DryRunChoice as Trial;
        pub use crate::target::dry_run::choose as trial;
        pub use crate::target::dry_run::counts;
    }
}
