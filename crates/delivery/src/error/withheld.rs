//! A refusal of a secret object, without the server's words.
//!
//! An admission policy, a webhook or a validator may quote the object that it refuses. [`Withheld`] has no field that can
//! hold a sentence: it keeps the kind of cause, and the names that the API server itself puts at the start of its message.
//! A webhook's or a policy's own words always come after those, so they cannot pass for them.

use std::fmt;

use kube::core::Status;
use serde_json::json;

/// The reasons that kube and the command line act on. A webhook can send any text as its reason.
const REASONS: [&str; 8] =
    ["AlreadyExists", "Conflict", "Expired", "Forbidden", "Invalid", "NotFound", "TooManyRequests", "Unauthorized"];

/// How server-side apply begins its answer to an unknown field, a wrong type or a bad quantity, with status 500.
pub(super) const MALFORMED: [&str; 2] = ["failed to create typed patch object", "failed to convert new object"];

/// The name of a user, a resource, a policy or a field: one word.
struct Name(String);

impl Name {
    fn new(text: &str) -> Option<Self> {
        let is_word = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@#[]".contains(c));
        (is_word && (1..=512).contains(&text.len())).then(|| Self(text.to_owned()))
    }

    /// The name that lies between `before`, with which `text` must begin, and `after`; and the rest of the text.
    fn take<'a>(text: &'a str, before: &str, after: &str) -> Option<(Self, &'a str)> {
        let (name, rest) = text.strip_prefix(before)?.split_once(after)?;
        Some((Self::new(name)?, rest))
    }

    /// A field's path, as far as the first brackets that hold anything but an index: a list's key is a value.
    fn field(path: &str) -> Option<Self> {
        let is_index = |rest: &str| rest.split_once(']').is_some_and(|(index, _)| index.parse::<u16>().is_ok());
        let end = path.match_indices('[').map(|(at, _)| at).find(|at| !is_index(&path[at + 1..]));
        Self::new(&path[..end.unwrap_or(path.len())])
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

enum RefusalCause {
    Permission {
        user: Option<Name>,
        verb: Name,
        resource: Name,
        namespace: Option<Name>,
    },
    Quota(Name),
    Policy(Name),
    Webhook(Name),
    WebhookFailed(Name),
    NoNamespace(Name),
    NamespaceTerminating(Name),
    Fields(Vec<Name>),
    /// One that has no name in it.
    Known(&'static str),
    Unknown,
}

/// All that may be repeated of a refusal of a secret object.
pub(crate) struct Withheld {
    code: u16,
    reason: &'static str,
    /// Whether it is about an object. A 404 that is not is about a kind that is not served.
    names_kind: bool,
    cause: RefusalCause,
}

impl Withheld {
    pub fn new(status: &Status) -> Self {
        Self {
            code: status.code,
            reason: REASONS.into_iter().find(|reason| *reason == status.reason).unwrap_or_default(),
            names_kind: status.details.as_ref().is_some_and(|details| !details.kind.is_empty()),
            cause: cause(status).unwrap_or(RefusalCause::Unknown),
        }
    }

    /// The refusal in our own words. `server` is what to call whoever refused.
    pub fn message(&self, server: &str) -> String {
        const WITHHELD: &str = "(its words are withheld: they may hold secret values)";
        let code = self.code;
        match &self.cause {
            RefusalCause::Permission { user, verb, resource, namespace } => {
                let user = user.as_ref().map_or("the user".into(), |user| format!("User \"{user}\""));
                let scope = namespace
                    .as_ref()
                    .map_or("at the cluster scope".into(), |namespace| format!("in the namespace \"{namespace}\""));
                format!("it is forbidden: {user} cannot {verb} resource \"{resource}\" {scope}")
            }
            RefusalCause::Quota(name) => format!("the ResourceQuota {name} does not allow it"),
            RefusalCause::Policy(name) => format!("the ValidatingAdmissionPolicy {name} denied it {WITHHELD}"),
            RefusalCause::Webhook(name) => format!("the admission webhook {name} denied it {WITHHELD}"),
            RefusalCause::WebhookFailed(name) => format!("{server} cannot call the admission webhook {name}"),
            RefusalCause::NoNamespace(name) => format!("namespaces \"{name}\" not found"),
            RefusalCause::NamespaceTerminating(name) => format!("the namespace {name} is being deleted"),
            RefusalCause::Fields(fields) => {
                let fields: Vec<_> = fields.iter().map(Name::to_string).collect();
                format!("{server} refused {} with status {code} {WITHHELD}", fields.join(", "))
            }
            RefusalCause::Known(words) => (*words).to_owned(),
            RefusalCause::Unknown => match (code, self.reason) {
                (401, _) => format!("{server} does not accept the credentials"),
                (404, _) => "it is not found".into(),
                (409, "AlreadyExists") => "it already exists".into(),
                (409, _) => "it has changed meanwhile".into(),
                (413, _) => "it is too large".into(),
                (429, _) => format!("{server} is busy (status 429)"),
                _ => format!("{server} refused it with status {code} {WITHHELD}"),
            },
        }
    }

    /// What kube is given in place of the server's answer.
    pub fn into_status(self) -> Status {
        let details = self.names_kind.then(|| serde_json::from_value(json!({"kind": "withheld"})).ok()).flatten();
        Status { details, ..Status::failure(&self.message("the server"), self.reason).with_code(self.code) }
    }
}

fn cause(status: &Status) -> Option<RefusalCause> {
    let said = &*status.message;
    if let Some((webhook, _)) = Name::take(said, "admission webhook \"", "\" denied") {
        return Some(RefusalCause::Webhook(webhook));
    }
    if let Some((webhook, _)) = Name::take(said, "Internal error occurred: failed calling webhook \"", "\"") {
        return Some(RefusalCause::WebhookFailed(webhook));
    }
    if let Some((namespace, "")) = Name::take(said, "namespaces \"", "\" not found") {
        return Some(RefusalCause::NoNamespace(namespace));
    }
    if said.starts_with("conversion webhook for ") {
        return Some(RefusalCause::Known("the conversion webhook of its kind fails"));
    }
    if MALFORMED.iter().any(|start| said.starts_with(start)) {
        // `... Kind=Secret): .data.key: expected string, got ...`
        let (path, _) = said.split_once("): ")?.1.strip_prefix('.')?.split_once(": ")?;
        return Some(RefusalCause::Fields(vec![Name::field(path)?]));
    }
    if after_object(said, " is invalid: ").is_some() {
        let fields: Vec<_> =
            status.details.as_ref()?.causes.iter().filter_map(|cause| Name::field(&cause.field)).collect();
        return (!fields.is_empty()).then_some(RefusalCause::Fields(fields));
    }
    forbidden(after_object(said, " is forbidden: ")?)
}

/// What follows `secrets "login"` or `secrets`, and then `verdict`, at the very start of a message.
fn after_object<'a>(said: &'a str, verdict: &str) -> Option<&'a str> {
    let (object, rest) = said.split_once(verdict)?;
    let (kind, name) = object.split_once(" \"").unwrap_or((object, "\""));
    (Name::new(kind).is_some() && !name.strip_suffix('"')?.contains('"')).then_some(rest)
}

fn forbidden(why: &str) -> Option<RefusalCause> {
    if let Some((user, rest)) = why.strip_prefix("User \"").and_then(|rest| rest.split_once("\" cannot ")) {
        let (verb, rest) = Name::take(rest, "", " resource ")?;
        let (resource, rest) = Name::take(rest, "\"", "\" in API group \"")?;
        let namespace = Name::take(rest.split_once('"')?.1, " in the namespace \"", "\"").map(|(name, _)| name);
        return Some(RefusalCause::Permission { user: Name::new(user), verb, resource, namespace });
    }
    let name = |before, after| Name::take(why, before, after).map(|(name, _)| name);
    (name("ValidatingAdmissionPolicy '", "'").map(RefusalCause::Policy))
        .or_else(|| name("exceeded quota: ", ",").or_else(|| name("failed quota: ", ": ")).map(RefusalCause::Quota))
        .or_else(|| {
            name("unable to create new content in namespace ", " because").map(RefusalCause::NamespaceTerminating)
        })
        .or_else(|| {
            let escalates = why.starts_with("user \"") && why.contains("is attempting to grant RBAC permissions");
            escalates.then_some(RefusalCause::Known("it grants permissions that the user does not have"))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each place that a webhook can write to has a value in it.
    fn rebuilt(code: u16, said: &str) -> Status {
        let details =
            json!({"kind": "hunter2", "name": "hunter2", "causes": [{"field": "hunter2", "message": "hunter2"}]});
        let status = json!({"code": code, "reason": "hunter2", "message": said, "details": details});
        Withheld::new(&serde_json::from_value(status).unwrap()).into_status()
    }

    #[test]
    fn the_cause_is_said_in_our_own_words() {
        for (said, ours) in [
            (
                r#"secrets "a" is forbidden: User "b" cannot patch resource "secrets" in API group "" in the namespace "c": hunter2"#,
                r#"User "b" cannot patch resource "secrets" in the namespace "c""#,
            ),
            (
                r#"secrets is forbidden: User "Ann Lee" cannot list resource "secrets" in API group "" at the cluster scope"#,
                r#"the user cannot list resource "secrets" at the cluster scope"#,
            ),
            (r#"secrets "a" is forbidden: exceeded quota: few, requested: secrets=1"#, "the ResourceQuota few"),
            (
                r#"secrets "a" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: hunter2"#,
                "the ValidatingAdmissionPolicy p denied it",
            ),
            (
                r#"Internal error occurred: failed calling webhook "w.io": hunter2"#,
                "cannot call the admission webhook w.io",
            ),
            (r#"namespaces "c" not found"#, r#"namespaces "c" not found"#),
            (
                r#"failed to create typed patch object (a/b; Kind=Pod): .spec.env[name="hunter2"].a: bad"#,
                "refused spec.env with",
            ),
        ] {
            let message = rebuilt(403, said).message;
            assert!(message.contains(ours) && !message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn a_webhook_or_a_policy_cannot_pass_its_words_off_as_the_servers() {
        let starts = [
            r#"admission webhook "w.io" denied the request: "#,
            r#"admission webhook "a name that cannot be" denied the request: "#,
            r#"secrets "a" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: "#,
            "Internal error occurred: ",
        ];
        let imitations = [
            r#"secrets "a" is forbidden: User "hunter2" cannot patch resource "hunter2" in API group "" at the cluster scope"#,
            r#"secrets "a" is forbidden: exceeded quota: hunter2, requested"#,
            r#"Secret "a" is invalid: hunter2: Required value"#,
            r#"namespaces "hunter2" not found"#,
            "failed to create typed patch object (a): .hunter2: bad",
        ];
        for said in starts.iter().flat_map(|start| imitations.map(|imitation| format!("{start}{imitation}"))) {
            for code in [400, 403, 404, 409, 422, 429, 500] {
                assert!(!json!(rebuilt(code, &said)).to_string().contains("hunter2"), "{code} {said}");
            }
        }
    }
}
