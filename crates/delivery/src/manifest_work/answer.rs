//! Reading what the agent says in a work's status.

use kube::core::Status;
use serde_json::{Value, json};
use tranche_api::Failure;

use super::{BORN, Feedback, RECORD, Record, Work, WorkStage, feedback};
use crate::{
    error::refusal::{Refusal, Subject},
    object::live::{self, Judge},
};

/// How an API server says that a field cannot be changed.
const FIXED: [&str; 4] =
    ["is immutable", "cannot change roleRef", "may not change once set", "updates to statefulset spec"];

impl Work {
    /// `None` if it is not one of tranche's, or is of a newer release.
    pub fn read(work: &Value, judge: Judge) -> Option<Self> {
        let metadata = &work["metadata"];
        let record: Record = serde_json::from_str(metadata["annotations"][RECORD].as_str()?).ok()?;
        let entry = &work["status"]["resourceStatus"]["manifests"][0];
        let answered = condition(&work["status"], "Applied")["observedGeneration"] == metadata["generation"];
        let (applied, available) = (condition(entry, "Applied"), condition(entry, "Available"));
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        // The values outlast the object.
        let found = match (available["status"].as_str(), entry["statusFeedback"]["values"].as_array()) {
            (Some("True"), Some(values)) => {
                let (object, is_fresh) = feedback::object(values, record.serial);
                let mut live = live::reduce(&record.resource(&record.plural, true), &object, judge);
                live.created |= record.stage == WorkStage::Creating && object["metadata"]["labels"][BORN] == "true";
                live.created &= record.born.as_ref().is_none_or(|uid| *uid == live.uid);
                live.labelled = record.stage != WorkStage::Looking;
                Feedback::Object(Box::new(live), is_fresh)
            }
            (Some("False"), _) => Feedback::Nothing,
            _ if available["reason"] == "FetchingResourceFailed" => {
                Feedback::Unreadable(failure(available, Subject::Secret))
            }
            _ => Feedback::NotYet,
        };
        // At the other stages the work has no manifest, and may never have had one.
        let is_plain = !record.sensitive && matches!(record.stage, WorkStage::Creating | WorkStage::Holding);
        let subject = if is_plain { Subject::Plain } else { Subject::Secret };
        Some(Self {
            terminating: !metadata["deletionTimestamp"].is_null(),
            answered,
            refusal: (answered && applied["status"] == "False").then(|| failure(applied, subject)),
            served: (text(&entry["resourceMeta"]["resource"]), !text(&entry["resourceMeta"]["namespace"]).is_empty()),
            found,
            record,
        })
    }
}

pub(super) fn condition<'a>(of: &'a Value, type_: &str) -> &'a Value {
    of["conditions"].as_array().into_iter().flatten().find(|it| it["type"] == type_).unwrap_or(&Value::Null)
}

/// The agent passes on only the member's words, so the rest of the refusal is worked out from them.
pub(super) fn failure(condition: &Value, subject: Subject) -> Failure {
    let said = condition["message"].as_str().unwrap_or_default();
    let said = said.strip_prefix("Failed to ").and_then(|rest| rest.split_once(": ")).map_or(said, |(_, words)| words);
    let invalid = said.split_once(" is invalid: ").and_then(|(_, cause)| cause.split_once(": "));
    let (code, details) = match invalid {
        Some((field, message)) => {
            (422, json!({"causes": [{"field": field.trim_start_matches('['), "message": message}]}))
        }
        None if said.contains(" is forbidden: ") => (403, Value::Null),
        None if said.starts_with("namespaces \"") => (404, json!({"kind": "namespaces"})),
        None if said.contains("denied the request") || said.contains("denied request") => (400, Value::Null),
        None => (500, Value::Null),
    };
    let status: Status =
        serde_json::from_value(json!({"code": code, "message": said, "details": details})).unwrap_or_default();
    // No dry run can tell whether it would do as a new object. Several faults come in brackets, and one may be another.
    let is_change = |(field, words): (&str, &str)| !field.starts_with('[') && FIXED.iter().any(|it| words.contains(it));
    Failure { immutable: invalid.is_some_and(is_change), ..Refusal::new(status, subject).failure }
}

#[cfg(test)]
mod tests {
    use tranche_api::Reason;

    use super::*;

    fn refused(words: &str, sensitive: bool) -> Failure {
        let subject = if sensitive { Subject::Secret } else { Subject::Plain };
        failure(&json!({"message": format!("Failed to apply manifest: {words}")}), subject)
    }

    #[test]
    fn the_members_words_say_whether_waiting_helps_and_keep_a_secret() {
        let immutable =
            refused(r#"Deployment.apps "a" is invalid: spec.selector: Invalid value: {}: field is immutable"#, false);
        assert!(immutable.immutable && immutable.lasting && immutable.message.starts_with("spec.selector: "));
        assert_eq!(refused(r#"pods "a" is forbidden: User "b" cannot patch"#, false).reason, Reason::Forbidden);
        let also_invalid =
            r#"Deployment.apps "a" is invalid: [spec.replicas: Invalid value: -1, spec.selector: field is immutable]"#;
        assert!(!refused(also_invalid, false).immutable);
        assert!(
            refused(r#"RoleBinding "a" is invalid: roleRef: Invalid value: {}: cannot change roleRef"#, false)
                .immutable
        );
        assert!(!refused("dial tcp: connection refused", false).lasting);
        for words in [
            r#"Secret "a" is invalid: data[k]: Invalid value: "hunter2""#,
            "webhook denied the request: hunter2",
            r#"admission webhook "w" denied the request: Secret "a" is invalid: hunter2: too short"#,
            r#"secrets "a" is forbidden: ValidatingAdmissionPolicy 'p' denied: a is forbidden: User "hunter2""#,
            "hunter2",
        ] {
            assert!(!refused(words, true).message.contains("hunter2"), "{words}");
        }
    }
}
