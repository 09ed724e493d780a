//! Decides which cluster holds which revision. [`next`] takes the facts of one rollout, and returns a plan. [`carry_out`] does
//! what the plan says, in a safe order.
//!
//! A folder uses only the folders above it in this table.
//!
//! | Folder | Its job |
//! |---|---|
//! | `model` | The inputs and outputs of a pass, as plain types |
//! | `spec` | The selection and the strategy, with their defaults, validated |
//! | `clusters` | One row for each cluster, and the batches and health that follow from the rows |
//! | `revision` | Which revision is current, and when a new one is made |
//! | `checks` | A file for each reason to wait. Each returns a report |
//! | `assess` | One `Assessment` of the run |
//! | `act` | `admit`, through which every turn starts; the other decisions; and the order of effects |
//! | `report` | The status, the conditions, the Events and all their words |
//! | `queries` | Questions from the command line and the metrics |
//! | `pass.rs` | The steps of one pass. Start reading here |

mod act;
mod assess;
mod checks;
mod clusters;
mod model;
mod pass;
pub(crate) mod queries;
pub(crate) mod report;
mod revision;
mod spec;

pub use self::{
    act::effects::{Executor, carry_out},
    model::{
        facts::{
            DryRunResult, EmptyMemory, Inputs, Masked, PeerRollout, Render, RevisionRef, RolloutFacts, Settling,
            newest_pinned,
        },
        gate_log::{GateLog, GateQuery, GateResult},
        plan::{DryRuns, GateSweep, RolloutPlan},
        precache_log::{PreCacheAction, PreCacheEvent, PreCacheLog, PreCacheTask, TaskSubject},
        spec_error::{SourceFault, SpecError},
    },
    pass::next,
    queries::{
        failures::{FailingCluster, FailureReport, failure_report},
        forecast::{every_cluster, needs_approval, next_revision},
        listing::{amend, listing},
        preview::{Preview, preview},
        progress::progress,
        record::{RecordUpdate, last_record, records},
        record_status::worked_and_waited,
        safeguards::{changed_fields, stage_of, weakened_safeguards},
        versions::{PolicyVersions, Straggler, VersionGroup, versions},
    },
    report::plan::approval_status,
    revision::withheld::masked,
    spec::selection::{is_canary, selects, sort_by_name},
};
#[doc(hidden)]
pub use crate::compat::rollout::*;
pub use crate::event::Event;
