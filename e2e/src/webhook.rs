//! A real admission webhook, on loopback.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use rustls::{ServerConfig, ServerConnection, StreamOwned, crypto::CryptoProvider, pki_types::PrivateKeyDer};
use serde_json::{Value, json};

use crate::{Cluster, eventually, helm::is_operator, manifests::config_map};

/// What a webhook makes of a request: a JSON Patch, or the words of a refusal.
pub type Review = fn(&Value) -> Result<Value, String>;

/// A mutating webhook for the ConfigMaps, Secrets and Deployments in a scenario's namespace on one member, until dropped.
pub struct Webhook(Cluster);

impl Webhook {
    /// Returns once the member calls it. The namespace must exist.
    pub fn install(member: &Cluster, review: Review) -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
        // The sandbox has chosen the provider.
        let tls = ServerConfig::builder_with_provider(CryptoProvider::get_default().unwrap().clone());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let tls = Arc::new(tls.with_single_cert(vec![identity.cert.der().clone()], key).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hook = json!({
            "name": "test.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "clientConfig": {"url": format!("https://{}", listener.local_addr().unwrap()), "caBundle": BASE64_STANDARD.encode(identity.cert.pem())},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": member.namespace}},
            "rules": [{"apiGroups": ["", "apps"], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["configmaps", "secrets", "deployments"]}],
        });
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let _ = answer(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream), review);
            }
        });
        let metadata = json!({"name": member.namespace});
        member.apply(&[json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": metadata, "webhooks": [hook]})]);
        eventually(|| {
            let tried =
                member.kubectl_with(&["create", "--dry-run=server", "-f", "-"], config_map("probe", "").to_string());
            if tried.stderr.contains("it is called") { Ok(()) } else { Err(format!("{tried:?}")) }
        });
        Self(member.clone())
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        self.0.kubectl_with(&["delete", "mutatingwebhookconfiguration", &self.0.namespace], "");
    }
}

fn answer(stream: StreamOwned<ServerConnection, TcpStream>, review: Review) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    let head: Vec<_> = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    let request = serde_json::from_reader::<_, Value>(stream.by_ref().take(length.unwrap_or(0)))?["request"].take();
    let response = match if request["name"] == "probe" { Err("it is called".into()) } else { review(&request) } {
        Ok(patch) => {
            json!({"uid": request["uid"], "allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string())})
        }
        Err(message) => json!({"uid": request["uid"], "allowed": false, "status": {"code": 403, "message": message}}),
    };
    let body =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}).to_string();
    let stream = stream.get_mut();
    write!(
        stream,
        "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )?;
    stream.flush()
}

/// Refuses what the operator writes, quoting the object as a careless webhook would.
pub fn refuse_the_operator(request: &Value) -> Result<Value, String> {
    match request["userInfo"]["username"].as_str().is_some_and(is_operator) {
        true => Err(format!("changes are frozen: {}", request["object"]["data"])),
        false => Ok(json!([])),
    }
}

/// Points each Deployment's first image at a mirror, and puts a sidecar before it.
pub fn mirror_and_inject(request: &Value) -> Result<Value, String> {
    let Some(containers) = request["object"]["spec"]["template"]["spec"]["containers"].as_array() else {
        return Ok(json!([]));
    };
    let (index, own) = containers.iter().enumerate().find(|(_, it)| it["name"] != "sidecar").unwrap();
    let image =
        format!("mirror.example.com/{}", own["image"].as_str().unwrap().trim_start_matches("mirror.example.com/"));
    let mut patch =
        vec![json!({"op": "replace", "path": format!("/spec/template/spec/containers/{index}/image"), "value": image})];
    if containers.iter().all(|it| it["name"] != "sidecar") {
        patch.push(json!({"op": "add", "path": "/spec/template/spec/containers/0", "value": {"name": "sidecar", "image": "proxy:1"}}));
    }
    Ok(patch.into())
}
