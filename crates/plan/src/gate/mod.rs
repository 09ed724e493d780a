//! One question to one gate: what is sent or created, and what the answer means. `rollout` decides when it is asked.

mod job;
mod objects;
#[cfg(test)]
mod tests;
mod webhook;

pub use self::{
    job::{JobFollower, JobSighting},
    objects::{job_manifest, prepare},
    webhook::{webhook_answer, webhook_request},
};
