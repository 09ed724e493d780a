//! A policy's own rule for an object, in CEL.
//!
//! ```text
//! source ─► compile: parse, check names, insert meters ─► Expression ─► evaluate, within a budget ─► Verdict
//! ```

mod compile;
mod cost;
mod evaluate;

use std::thread;

use serde_json::Value;
use tranche_api::{Verdict, group_of};

pub(crate) use self::{
    compile::Expression,
    evaluate::{CheckInput, Outcome},
};
use crate::{
    argo_cd,
    fields::{is_behind, text},
    freshness,
    metadata::by_metadata,
    verdict::{degraded, failed, outdated, waiting},
};

/// Unoptimised, `cel` takes tens of kilobytes of stack for each level of an expression, so a 2 MiB stack would allow
/// too few levels for everyday checks. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 32 << 20;

/// The expressions of one `healthChecks` entry, compiled.
#[derive(Debug)]
pub struct Check {
    ready: Expression,
    degraded: Option<Expression>,
    failed: Option<Expression>,
}

/// Why a check does not compile, in one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the {expression} expression does not compile: {cause}")]
pub struct CheckError {
    expression: &'static str,
    cause: String,
}

impl Check {
    /// Compiles the expressions, each of which reads the object as `self`.
    pub fn compile(ready: &str, degraded: Option<&str>, failed: Option<&str>) -> Result<Self, CheckError> {
        let compile = |expression, source: &str| {
            let compiled = on_a_deep_stack(|| Expression::compile(source)).and_then(|compiled| compiled);
            let one_line = |cause: String| cause.split_whitespace().collect::<Vec<_>>().join(" ");
            compiled.map_err(|cause| CheckError { expression, cause: one_line(cause) })
        };
        Ok(Self {
            ready: compile("ready", ready)?,
            degraded: degraded.map(|source| compile("degraded", source)).transpose()?,
            failed: failed.map(|source| compile("failed", source)).transpose()?,
        })
    }

    /// The verdict on an object, in place of its kind's rule. The message quotes no value of the object.
    pub fn judge(&self, object: &Value) -> Verdict {
        let (group, kind) = (group_of(text(&object["apiVersion"])), text(&object["kind"]));
        if let Some(verdict) = by_metadata(group, kind, object) {
            return verdict;
        }
        let verdict = on_a_deep_stack(|| self.decide(&CheckInput::new(object)).unwrap_or_else(waiting))
            .unwrap_or_else(|cause| waiting(format!("its health check cannot be evaluated: {cause}")));
        if is_behind(object) || argo_cd::is_behind(object) {
            return outdated(verdict);
        }
        freshness::weigh(group, kind, object, verdict)
    }

    fn decide(&self, subject: &CheckInput) -> Result<Verdict, String> {
        let evaluate = |name: &str, expression: Option<&Expression>| {
            let outcome = expression.map_or(Ok(Outcome::False), |expression| subject.evaluate(expression));
            outcome.map_err(|cause| format!("the {name} expression cannot be evaluated: {cause}"))
        };
        if evaluate("failed", self.failed.as_ref())? == Outcome::True {
            return Ok(failed("the failed expression is true"));
        }
        let unready = match evaluate("ready", Some(&self.ready))? {
            Outcome::True => return Ok(Verdict::READY),
            Outcome::False => "the ready expression is false".to_owned(),
            Outcome::Missing(field) => format!("the ready expression reads {field}, which is not there yet"),
        };
        Ok(match evaluate("degraded", self.degraded.as_ref())? {
            Outcome::True => degraded(format!("the degraded expression is true, and {unready}")),
            _ => waiting(unready),
        })
    }
}

/// Runs `work` to its end on a thread of its own, so that the caller's stack does not matter.
pub(crate) fn on_a_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, String> {
    thread::scope(|scope| {
        let started = thread::Builder::new().name("cel".into()).stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let running = started.map_err(|error| format!("no thread could be started for it: {error}"))?;
        running.join().map_err(|_| "the CEL library failed on it".to_owned())
    })
}
