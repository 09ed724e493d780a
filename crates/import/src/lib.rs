//! Converts TALM, ACM, Karmada and Flux resources to tranche's, and says what did not carry over.
//!
//! ```text
//! ClusterGroupUpgrade + Policy + Placement ───────┬─► policies, overrides, rollouts + notes
//! PropagationPolicy + OverridePolicy + resources ─┤
//! HelmRelease + its source ───────────────────────┘
//! ```
//!
//! Every field is read through a reader that marks it, so whatever is left over is listed, known or not. Where the
//! result could do more than the original, or do half of it, its rollout is suspended. No note or error quotes a value
//! of a manifest.

mod acm;
mod compat;
mod flux;
mod karmada;
mod manifest;
mod note;
mod output;
mod placeholders;
mod precache;
mod reader;
mod selector;
mod talm;

use serde_json::Value;

use crate::{output::Output, reader::InputObject};
#[doc(hidden)]
pub use compat::*;
pub use note::{Note, NoteEffect, Remarks};
pub use output::Policy;
pub use reader::Unreadable;

#[cfg(test)]
mod tests;

/// What some objects became. None of it names a namespace on the hub.
#[derive(Debug)]
pub struct Conversion {
    /// The FleetPolicies, still to be packed.
    pub policies: Vec<Policy>,
    /// What the policies refer to, the FleetOverrides, and then the ClusterGroupRollouts.
    pub resources: Vec<Value>,
    /// What is to be said of the objects, in their order.
    pub remarks: Vec<Remarks>,
}

/// Converts objects, each given with the place where it was read.
pub fn convert(objects: impl IntoIterator<Item = (String, Value)>) -> Result<Conversion, Unreadable> {
    let sources =
        objects.into_iter().map(|(place, value)| InputObject::new(place, value)).collect::<Result<Vec<_>, _>>()?;
    let mut output = Output::default();
    let policies = acm::convert(&sources, &talm::managed_policies(&sources), &mut output)?;
    talm::convert(&sources, &policies, &mut output)?;
    karmada::convert(&sources, &mut output)?;
    flux::convert(&sources, &mut output)?;
    Ok(Conversion {
        policies: output.policies,
        resources: [output.referenced, output.overrides, output.rollouts].concat(),
        remarks: sources.iter().map(InputObject::remarks).filter(|it| !it.notes.is_empty()).collect(),
    })
}
