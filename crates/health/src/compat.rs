//! The names that release 0.4.0 exported, for the items that have been renamed since. Programs that use them keep compiling.
//! Nothing in this workspace does, but for the test that shows it.

use std::sync::Arc;

use tranche_api::{HealthCheck, ObjectId};

use crate::{Check, Checks};

#[doc(hidden)]
impl Checks {
    pub fn of(&self, id: &ObjectId) -> Option<&(HealthCheck, Arc<Check>)> {
        self.for_object(id)
    }
}
