//! All of a policy's health checks.

use std::sync::Arc;

use tranche_api::{HealthCheck, ObjectId};

use crate::Check;

/// A policy's health checks, compiled.
#[derive(Clone, Debug, Default)]
pub struct Checks(Vec<(HealthCheck, Arc<Check>)>);

impl Checks {
    /// Compiles them, or says which does not compile and why.
    pub fn compile(checks: &[HealthCheck]) -> Result<Self, String> {
        let compile = |(index, it): (usize, &HealthCheck)| {
            let check = Check::compile(&it.ready, it.degraded.as_deref(), it.failed.as_deref());
            Ok((
                it.clone(),
                Arc::new(check.map_err(|error| format!("healthChecks[{index}], for {}: {error}", it.kind))?),
            ))
        };
        checks.iter().enumerate().map(compile).collect::<Result<_, _>>().map(Self)
    }

    /// The first that selects an object, as written and as compiled.
    pub fn for_object(&self, id: &ObjectId) -> Option<&(HealthCheck, Arc<Check>)> {
        self.0.iter().find(|(check, _)| check.selects(id))
    }
}

impl PartialEq for Checks {
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().map(|(written, _)| written).eq(other.0.iter().map(|(written, _)| written))
    }
}
