//! What a member's refusal means, and how much of it may be repeated.

use kube::core::Status;
use tranche_api::{Reason, Trouble};

/// Why a call did not do what was asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallError {
    /// The object is no longer as it was seen. Look again.
    Changed,
    /// The member refused, or did not answer.
    Trouble(Trouble),
}

impl From<Trouble> for CallError {
    fn from(trouble: Trouble) -> Self {
        Self::Trouble(trouble)
    }
}

/// How server-side apply begins its answer to an unknown field, a wrong type or a bad quantity, with status 500.
const MALFORMED: [&str; 2] = ["failed to create typed patch object", "failed to convert new object"];

/// The trouble that a refusal stands for. For a `sensitive` object, only words that cannot hold a value are kept.
pub(crate) fn trouble(status: &Status, sensitive: bool) -> Trouble {
    let said = &*status.message;
    let malformed = MALFORMED.iter().any(|start| said.contains(start));
    let lacks_permission = status.code == 403 && said.contains(" is forbidden: User \"") && !said.contains("admission");
    let (reason, lasting) = match status.code {
        401 => return Trouble::lasting(Reason::Forbidden, "the member does not accept the credentials"),
        _ if lacks_permission => (Reason::Forbidden, true),
        // A new Namespace gets its account a moment later.
        403 if said.contains("error looking up service account") => (Reason::Rejected, false),
        408 | 429 | 502..=504 => (Reason::Unreachable, false),
        500.. => (Reason::Rejected, malformed),
        _ => (Reason::Rejected, true),
    };
    let causes = status.details.as_ref().map_or(&[][..], |details| &details.causes);
    let causes: Vec<_> = causes.iter().filter(|cause| !cause.field.is_empty()).collect();
    let lacks_namespace = status.code == 404 && status.details.as_ref().is_some_and(|it| it.kind == "namespaces");

    let message = if sensitive && !lacks_permission && !lacks_namespace {
        let fields: Vec<_> =
            causes.iter().map(|cause| &*cause.field).chain(malformed_field(said).filter(|_| malformed)).collect();
        let what = if fields.is_empty() { "it".to_owned() } else { fields.join(", ") };
        format!(
            "the member refused {what} with status {} (its words are withheld: they may hold secret values)",
            status.code
        )
    } else if !causes.is_empty() {
        causes
            .iter()
            .map(|cause| format!("{}: {}", cause.field, shorten(&cause.message)))
            .collect::<Vec<_>>()
            .join("; ")
    } else if malformed {
        said.split_once("): ").map_or(said, |(_, fault)| fault).to_owned()
    } else if said.is_empty() {
        format!("the member answered with status {}", status.code)
    } else {
        said.to_owned()
    };
    let immutable = !causes.is_empty() && causes.iter().all(|cause| cause.message.contains("is immutable"));
    Trouble { lasting, immutable, ..Trouble::passing(reason, message) }
}

/// The path in `... Kind=Secret): .data.key: expected string, got ...`.
fn malformed_field(said: &str) -> Option<&str> {
    let (_, fault) = said.split_once("): ")?;
    let (path, _) = fault.strip_prefix('.')?.split_once(": ")?;
    // A list's key, in brackets, is a value.
    path.split('[').next()
}

/// An invalid value is quoted whole, before the words that say what is wrong with it.
fn shorten(message: &str) -> String {
    match message.rsplit_once(": ") {
        Some((quoted, fault)) if quoted.len() > 120 && quoted.starts_with("Invalid value") => fault.to_owned(),
        _ => message.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn refused(status: Value, sensitive: bool) -> (Reason, bool, String) {
        let trouble = trouble(&serde_json::from_value(status).unwrap(), sensitive);
        (trouble.reason, trouble.lasting, trouble.message)
    }

    #[test]
    fn a_malformed_object_is_rejected_for_good_though_the_status_is_500() {
        let said = "failed to create typed patch object (a/b; /v1, Kind=Secret): .data.pin: expected string, got 1234";
        let (reason, lasting, message) = refused(json!({"code": 500, "message": said}), false);
        assert_eq!((reason, lasting, &*message), (Reason::Rejected, true, ".data.pin: expected string, got 1234"));
        let (_, _, message) = refused(json!({"code": 500, "message": said}), true);
        assert!(message.contains("data.pin") && !message.contains("1234"), "{message}");
    }

    #[test]
    fn what_a_webhook_says_of_a_secret_is_withheld() {
        for code in [400, 403, 422, 500, 503] {
            let status = json!({"code": code, "message": "admission webhook denied: hunter2 is too short",
                "details": {"causes": [{"field": "data", "message": "hunter2"}]}});
            assert!(!refused(status, true).2.contains("hunter2"));
        }
    }

    #[test]
    fn a_busy_server_is_waited_for_and_a_missing_permission_is_not() {
        assert_eq!(
            refused(json!({"code": 429, "message": "busy"}), false),
            (Reason::Unreachable, false, "busy".into())
        );
        assert!(!refused(json!({"code": 500, "message": "failed calling webhook"}), false).1);
        let said = "secrets \"a\" is forbidden: User \"b\" cannot patch resource \"secrets\"";
        assert_eq!(refused(json!({"code": 403, "message": said}), true), (Reason::Forbidden, true, said.into()));
    }

    #[test]
    fn a_long_invalid_value_does_not_push_out_the_cause() {
        let cause = json!({"field": "spec.selector", "message": format!("Invalid value: {}: field is immutable", "x".repeat(900))});
        assert_eq!(
            refused(json!({"code": 422, "details": {"causes": [cause]}}), false).2,
            "spec.selector: field is immutable"
        );
    }
}
