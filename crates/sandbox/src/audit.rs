//! The writes that an API server has answered, from its audit log.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::Path,
};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use crate::error::{Error, cannot};

pub(crate) const POLICY_FILE: &str = "audit-policy.json";
pub(crate) const LOG_FILE: &str = "audit.log";

/// One request to change something, whether or not it succeeded. A string is empty where the request had no such part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuditedWrite {
    /// Who asked: `admin`, `tranche`, `node-simulator`, a service account, or a `system:` user.
    pub user: String,
    /// `create`, `update`, `patch`, `delete` or `deletecollection`. A server-side apply is a `patch`.
    pub verb: String,
    /// The plural name, such as `deployments`.
    pub resource: String,
    /// Such as `status`.
    pub subresource: String,
    /// The object's namespace.
    pub namespace: String,
    /// The object's name.
    pub name: String,
    /// The HTTP status of the answer.
    pub code: u16,
    /// Whether the request was a dry run, and so stored nothing.
    pub dry_run: bool,
    /// When the request arrived.
    pub received: Timestamp,
    /// When the answer was complete.
    pub completed: Timestamp,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AuditEvent {
    verb: String,
    #[serde(rename = "requestURI")]
    request_uri: String,
    user: UserInfo,
    #[serde(default)]
    object_ref: ObjectRef,
    #[serde(default)]
    response_status: ResponseStatus,
    request_received_timestamp: Timestamp,
    stage_timestamp: Timestamp,
}

#[derive(Deserialize)]
struct UserInfo {
    #[serde(default)]
    username: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ObjectRef {
    resource: String,
    subresource: String,
    namespace: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseStatus {
    code: u16,
}

pub(crate) fn write_policy(dir: &Path) -> Result<(), Error> {
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived", "ResponseStarted"],
        "rules": [{"level": "Metadata", "verbs": ["create", "update", "patch", "delete", "deletecollection"]}],
    });
    let path = dir.join(POLICY_FILE);
    std::fs::write(&path, policy.to_string()).map_err(cannot(format_args!("write {}", path.display())))
}

/// An audit log, as far as it has been read. Tests poll it, so each line is parsed only once.
#[derive(Default)]
pub(crate) struct AuditLog {
    bytes_read: u64,
    writes: Vec<AuditedWrite>,
}

impl AuditLog {
    pub fn read(&mut self, dir: &Path) -> Result<Vec<AuditedWrite>, Error> {
        let (path, mut added) = (dir.join(LOG_FILE), Vec::new());
        let read = File::open(&path).and_then(|mut file| {
            file.seek(SeekFrom::Start(self.bytes_read))?;
            file.read_to_end(&mut added)
        });
        read.map_err(cannot(format_args!("read {}", path.display())))?;
        self.writes.extend(parse(&added).map_err(cannot(format_args!("parse {}", path.display())))?);
        self.bytes_read += added.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last as u64 + 1);
        Ok(self.writes.clone())
    }
}

fn parse(log: &[u8]) -> serde_json::Result<Vec<AuditedWrite>> {
    log.split_inclusive(|&byte| byte == b'\n')
        // The server may be halfway through the last line.
        .filter(|line| line.ends_with(b"\n"))
        .map(|line| serde_json::from_slice(line).map(AuditEvent::into_write))
        .collect()
}

impl AuditEvent {
    fn into_write(self) -> AuditedWrite {
        let ObjectRef { resource, subresource, namespace, name } = self.object_ref;
        AuditedWrite {
            user: self.user.username,
            verb: self.verb,
            resource,
            subresource,
            namespace,
            name,
            code: self.response_status.code,
            dry_run: self.request_uri.split(['?', '&']).any(|part| part == "dryRun=All"),
            received: self.request_received_timestamp,
            completed: self.stage_timestamp,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absent_parts_are_empty_and_an_unfinished_line_is_left_for_later() {
        let event = json!({
            "verb": "create",
            "requestURI": "/api/v1/namespaces?dryRun=All&fieldManager=kubectl",
            "user": {"username": "admin"},
            "objectRef": {"resource": "namespaces", "name": "demo"},
            "responseStatus": {"code": 201},
            "requestReceivedTimestamp": "2026-01-01T00:00:00.000100Z",
            "stageTimestamp": "2026-01-01T00:00:00.002100Z",
        });
        let writes = parse(format!("{event}\n{{\"verb\":\"pat").as_bytes()).unwrap();
        let [write] = &writes[..] else { panic!("{writes:?}") };
        assert_eq!((&*write.name, &*write.namespace, &*write.subresource), ("demo", "", ""));
        assert_eq!((write.code, write.dry_run), (201, true));
        assert_eq!(write.completed.duration_since(write.received).as_millis(), 2);
    }
}
