//! What a member's refusal means, and how much of it may be repeated.
//!
//! A server's `Status` goes no further than [`Refusal::new`], which cannot be called without saying what the request was
//! about. For a secret object, the message is then made from a [`Withheld`], which cannot hold the server's words.

use kube::core::{Status, response::StatusCause};
use tranche_api::{Failure, Hindrance, ObjectId, Reason};

use super::withheld::{MALFORMED, Withheld};

/// The hub's resources that hold a Secret's values, or can: a policy or an override may have them inline.
const SECRET_RESOURCES: [&str; 4] = ["secrets", "manifestworks", "fleetpolicies", "fleetoverrides"];

/// Why a call did not do what was asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallError {
    /// The object is no longer as it was seen. Look again.
    Changed,
    /// The member refused, or did not answer.
    Trouble(Failure),
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> Self {
        Self::Trouble(failure)
    }
}

/// What a request is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Subject {
    /// An object that holds secret values, or may. Any kind can come from a Secret, so this is every object on a member
    /// whose manifest is not at hand.
    Secret,
    /// What is known to hold none.
    Plain,
}

impl Subject {
    /// An object whose manifest is at hand, and is `sensitive` or not.
    pub fn object(id: &ObjectId, sensitive: bool) -> Self {
        if sensitive || id.is("", "Secret") { Self::Secret } else { Self::Plain }
    }

    /// What is at this path of the hub's API.
    pub fn at(path: &str) -> Self {
        let segments: Vec<_> = path.split('/').skip(1).collect();
        let (["api", _, scoped @ ..] | ["apis", _, _, scoped @ ..]) = &segments[..] else { return Self::Plain };
        match scoped {
            ["namespaces", _, resource, ..] | [resource, ..] if SECRET_RESOURCES.contains(resource) => Self::Secret,
            _ => Self::Plain,
        }
    }
}

/// A member's refusal.
pub(crate) struct Refusal {
    pub code: u16,
    pub already_exists: bool,
    /// Another object has taken the name of the one that was meant.
    pub other_uid: bool,
    /// It is the kind that is not found, and not an object.
    pub kind_not_served: bool,
    /// What is invalid in the object. Empty if any of it is a change that the object may not undergo.
    pub faults: Vec<FieldFault>,
    pub failure: Failure,
}

impl Refusal {
    pub fn new(status: Status, subject: Subject) -> Self {
        let details = status.details.as_ref();
        let causes = details.iter().flat_map(|details| &details.causes).filter(|cause| !cause.field.is_empty());
        let (reason, lasting) = classify(&status);
        let message = match subject {
            _ if status.code == 401 => "the member does not accept the credentials".into(),
            Subject::Secret => Withheld::new(&status).message("the member"),
            Subject::Plain => quoted(&status),
        };
        let immutable =
            causes.clone().next().is_some() && causes.clone().all(|cause| cause.message.contains("is immutable"));
        Self {
            code: status.code,
            already_exists: status.is_already_exists(),
            other_uid: causes.clone().any(|cause| cause.field == "metadata.uid"),
            kind_not_served: status.code == 404 && details.is_none_or(|details| details.kind.is_empty()),
            faults: faults(&status),
            failure: Failure {
                lasting,
                hindrance: hindrance(&status),
                immutable,
                blameless: matches!(status.code, 401 | 429),
                ..Failure::transient(reason, message)
            },
        }
    }
}

fn says_any(said: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| said.contains(phrase))
}

fn faults(status: &Status) -> Vec<FieldFault> {
    let causes = status.details.iter().flat_map(|details| &details.causes).filter(|_| status.code == 422);
    let fault = |cause: &StatusCause| {
        let is_duplicate = cause.reason == "FieldValueDuplicate";
        let is_clash = says_any(&cause.message, &["may not be specified when", "more than one", "both"]);
        let is_fixed = cause.field.is_empty()
            || says_any(&cause.message, &["immutable", "may not change", "cannot change", "updates "]);
        let is_clash = is_clash || is_duplicate || cause.reason == "FieldValueForbidden";
        (!is_fixed).then(|| FieldFault { field: cause.field.clone(), is_clash, is_duplicate })
    };
    causes.map(fault).collect::<Option<_>>().unwrap_or_default()
}

fn hindrance(status: &Status) -> Option<Hindrance> {
    let says = |phrases: &[&str]| says_any(&status.message, phrases);
    Some(match () {
        () if says(&["failed calling webhook"]) => Hindrance::Admission,
        () if status.message.starts_with("namespaces \"") => return None,
        () if says(&["not found", "does not exist", "no PriorityClass with name"]) => Hindrance::Lack,
        () if says(&["admission webhook", "AdmissionPolicy '", "violates PodSecurity"]) => Hindrance::Admission,
        () if says(&["exceeded quota", "failed quota", "status unknown for quota", " usage per "]) => Hindrance::Limit,
        () if says(&["already allocated"]) => Hindrance::Taken,
        () => return None,
    })
}

fn is_malformed(said: &str) -> bool {
    MALFORMED.iter().any(|start| said.contains(start))
}

/// The reason, and whether it is permanent.
fn classify(status: &Status) -> (Reason, bool) {
    let said = &*status.message;
    match status.code {
        // A token expires, or is rotated, whatever the change is.
        401 => (Reason::Forbidden, false),
        403 if said.contains(" is forbidden: User \"") && !said.contains("admission") => (Reason::Forbidden, true),
        // A new Namespace gets its account a moment later, and a new quota its count.
        403 if says_any(said, &["error looking up service account", "status unknown for quota"]) => {
            (Reason::Rejected, false)
        }
        408 | 429 | 502..=504 => (Reason::Unreachable, false),
        500.. => (Reason::Rejected, is_malformed(said)),
        _ => (Reason::Rejected, true),
    }
}

/// The server's own words.
fn quoted(status: &Status) -> String {
    let said = &*status.message;
    let causes = status.details.iter().flat_map(|details| &details.causes).filter(|cause| !cause.field.is_empty());
    let mut causes: Vec<_> = causes.map(|cause| format!("{}: {}", cause.field, shorten(&cause.message))).collect();
    // The other faults may come only from merging with what cannot change, and a long message is cut.
    causes.sort_by_key(|cause| !cause.contains("is immutable"));
    if !causes.is_empty() {
        causes.join("; ")
    } else if is_malformed(said) {
        said.split_once("): ").map_or(said, |(_, fault)| fault).to_owned()
    } else if said.is_empty() {
        format!("the member answered with status {}", status.code)
    } else {
        said.to_owned()
    }
}

/// An invalid value is quoted whole, before the words that say what is wrong with it.
fn shorten(message: &str) -> String {
    match message.rsplit_once(": ") {
        Some((quoted, fault)) if quoted.len() > 120 && quoted.starts_with("Invalid value") => fault.to_owned(),
        _ => message.to_owned(),
    }
}

/// One cause of a refusal with status 422.
#[derive(Clone, Debug)]
pub struct FieldFault {
    /// As the server gives it, such as `spec.ports[1].name`.
    pub field: String,
    /// Whether it says that two things cannot both be there.
    pub is_clash: bool,
    /// Whether it says that a list has a value twice.
    pub is_duplicate: bool,
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn refused(status: Value, sensitive: bool) -> (Reason, bool, String) {
        let subject = if sensitive { Subject::Secret } else { Subject::Plain };
        let failure = Refusal::new(serde_json::from_value(status).unwrap(), subject).failure;
        (failure.reason, failure.lasting, failure.message)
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
        assert_eq!(refused(json!({"code": 403, "message": said}), false), (Reason::Forbidden, true, said.into()));
        assert!(!refused(json!({"code": 401}), false).1);
    }

    #[test]
    fn a_path_says_whether_it_is_of_a_secret_resource() {
        let work = "/apis/work.open-cluster-management.io/v1/namespaces/a/manifestworks/b";
        for path in ["/api/v1/secrets", "/api/v1/namespaces/a/secrets", "/api/v1/namespaces/a/secrets/b", work] {
            assert_eq!(Subject::at(path), Subject::Secret, "{path}");
        }
        for path in ["/api/v1/namespaces/secrets", "/api/v1/namespaces/secrets/configmaps/secrets", "/version", ""] {
            assert_eq!(Subject::at(path), Subject::Plain, "{path}");
        }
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
