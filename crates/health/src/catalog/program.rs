//! A rule's expressions, compiled, and the verdict that follows from them. The caller provides a deep stack.

use serde_json::Value;
use tranche_api::Verdict;

use crate::{
    check::{CheckInput, Expression, Outcome},
    fields::{explain, is_behind, is_blank, items, number},
    verdict::{degraded, failed, outdated, undecided, waiting},
};

/// In one message. A Gateway may repeat one fault for dozens of listeners.
const MAX_CAUSES: usize = 3;

pub struct RuleSources<'a> {
    pub ready: &'a str,
    pub degraded: Option<&'a str>,
    pub failed: Option<&'a str>,
    pub progressing: Option<&'a str>,
    pub stale: Option<&'a str>,
    pub message: Option<&'a str>,
}

pub struct RuleProgram {
    ready: Expression,
    degraded: Option<Expression>,
    failed: Option<Expression>,
    progressing: Option<Expression>,
    stale: Option<Expression>,
    message: Option<Expression>,
}

impl RuleProgram {
    pub fn compile(sources: RuleSources) -> Result<Self, String> {
        let compile = |name, source| Expression::compile(source).map_err(|cause| format!("{name}: {cause}"));
        let optional = |name, source: Option<_>| source.map(|source| compile(name, source)).transpose();
        Ok(Self {
            ready: compile("ready", sources.ready)?,
            degraded: optional("degraded", sources.degraded)?,
            failed: optional("failed", sources.failed)?,
            progressing: optional("progressing", sources.progressing)?,
            stale: optional("stale", sources.stale)?,
            message: optional("message", sources.message)?,
        })
    }

    pub fn decide(&self, object: &Value) -> Result<Verdict, String> {
        let input = CheckInput::new(object);
        let holds = |expression: Option<&Expression>| {
            expression.map_or(Ok(false), |expression| input.evaluate(expression).map(|found| found == Outcome::True))
        };
        let verdict = if holds(self.failed.as_ref())? {
            failed(self.explain(&input, object))
        } else if holds(Some(&self.ready))? {
            Verdict::READY
        } else if holds(self.progressing.as_ref())? {
            undecided(self.explain(&input, object))
        } else if holds(self.degraded.as_ref())? {
            degraded(self.explain(&input, object))
        } else {
            waiting(self.explain(&input, object))
        };
        let is_stale = match &self.stale {
            Some(stale) => holds(Some(stale))?,
            None => is_behind(object) || ready_condition(object).is_some_and(|ready| is_old(ready, object)),
        };
        Ok(if is_stale { outdated(verdict) } else { verdict })
    }

    /// Why an object does not pass, in its controller's words if it has any.
    fn explain(&self, input: &CheckInput, object: &Value) -> String {
        let mut causes = Vec::new();
        if let Some(found) = self.message.as_ref().and_then(|message| input.read(message)) {
            gather(&found, &mut causes);
        }
        if causes.is_empty() {
            causes.extend(ready_condition(object).filter(|ready| ready["status"] != "True").map(explain));
        }
        match causes.as_slice() {
            [] if is_blank(&object["status"]) => "its controller has not reported on it yet".into(),
            [] => "its controller has not reported it as ready yet".into(),
            _ => causes.join("; "),
        }
    }
}

/// Adds the texts and conditions in `found`, however its lists are nested.
fn gather(found: &Value, causes: &mut Vec<String>) {
    let cause = match found {
        Value::Array(items) => return items.iter().for_each(|item| gather(item, causes)),
        Value::String(text) => text.clone(),
        Value::Object(_) => explain(found),
        Value::Null | Value::Bool(_) | Value::Number(_) => return,
    };
    if !cause.is_empty() && causes.len() < MAX_CAUSES && !causes.contains(&cause) {
        causes.push(cause);
    }
}

fn ready_condition(object: &Value) -> Option<&Value> {
    items(&object["status"]["conditions"]).iter().find(|condition| condition["type"] == "Ready")
}

/// Zero is how Go writes a generation that was never set.
fn is_old(condition: &Value, object: &Value) -> bool {
    (1..number(&object["metadata"]["generation"])).contains(&number(&condition["observedGeneration"]))
}
