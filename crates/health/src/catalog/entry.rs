//! One entry of a rule file: which objects it selects, and its expressions as written.

use std::{collections::BTreeMap, slice, sync::OnceLock};

use serde::Deserialize;
use serde_json::Value;
use tranche_api::Verdict;

use super::program::{RuleProgram, RuleSources};
use crate::{check::on_a_deep_stack, fields::is_blank, verdict::waiting};

/// Stands for any kind, and for any value of a field.
const ANY: &str = "*";

/// A policy's `healthChecks` entry, with more fields. docs/health.md describes them.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CatalogEntry {
    /// As in a policy, its version selects nothing. The file's name gives the group, and a test compares the two.
    #[cfg_attr(not(test), expect(dead_code))]
    pub api_version: String,
    pub kind: KindNames,
    when: Option<FieldValues>,
    /// `GROUP/KIND`.
    pub same_as: Option<String>,
    paused_by: Option<FieldValues>,
    pub ready: Option<String>,
    degraded: Option<String>,
    failed: Option<String>,
    progressing: Option<String>,
    stale: Option<String>,
    message: Option<String>,
    #[serde(skip)]
    program: OnceLock<Result<RuleProgram, String>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum KindNames {
    One(String),
    Several(Vec<String>),
}

impl KindNames {
    pub fn all(&self) -> &[String] {
        match self {
            Self::One(kind) => slice::from_ref(kind),
            Self::Several(kinds) => kinds,
        }
    }
}

/// Values by JSON Pointer. They are not CEL, because they are tried on objects that have no rule.
#[derive(Deserialize)]
struct FieldValues(BTreeMap<String, String>);

impl FieldValues {
    fn any_in(&self, object: &Value) -> bool {
        self.0.iter().any(|(path, wanted)| object.pointer(path).is_some_and(|found| wanted == ANY || found == wanted))
    }
}

impl CatalogEntry {
    pub fn selects(&self, kind: &str, object: &Value) -> bool {
        self.kind.all().iter().any(|listed| listed == kind || listed == ANY)
            && self.when.as_ref().is_none_or(|fields| fields.any_in(object))
    }

    /// Whether an object or a manifest tells its controller to leave it alone.
    pub fn is_paused(&self, object: &Value) -> bool {
        self.paused_by.as_ref().is_some_and(|fields| fields.any_in(object))
    }

    /// Whether every object passes.
    pub fn is_constant(&self) -> bool {
        self.ready.as_deref() == Some("true")
    }

    pub fn judge(&self, object: &Value) -> Verdict {
        let decide = || self.program.get_or_init(|| self.compile()).as_ref().map_err(String::clone)?.decide(object);
        let decided = if self.is_constant() { Ok(Verdict::READY) } else { on_a_deep_stack(decide).flatten() };
        let verdict = decided.unwrap_or_else(|cause| {
            waiting(format!("the rule for its kind cannot be evaluated: {cause}. Give it a health check"))
        });
        Verdict { silent: verdict.silent || is_blank(&object["status"]), ..verdict }
    }

    fn compile(&self) -> Result<RuleProgram, String> {
        RuleProgram::compile(RuleSources {
            ready: self.ready.as_deref().ok_or("it has no ready expression")?,
            degraded: self.degraded.as_deref(),
            failed: self.failed.as_deref(),
            progressing: self.progressing.as_deref(),
            stale: self.stale.as_deref(),
            message: self.message.as_deref(),
        })
    }
}
