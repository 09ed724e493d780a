//! Small charts for the tests.

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::manifests::resource;

const DEPLOYMENT: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
        - name: web
          image: registry.example.com/web:{{ .Values.tag | default .Chart.Version }}
"#;
const SETTINGS: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  settings: {{ toJson .Values.settings | quote }}
  kubernetes: {{ .Capabilities.KubeVersion.Minor | quote }}
"#;
const SCHEMA: &str = r#"{"properties": {"replicas": {"type": "integer", "minimum": 1}}}"#;

/// A gzipped tar archive of these files.
pub fn archive(files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.as_ref().len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, path.as_ref(), bytes.as_ref()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

/// The files of the chart `web` under this folder: a Deployment whose image tag is its version, a ConfigMap, and these templates.
pub fn web_files(folder: &str, version: &str, more: &[(&str, &str)]) -> Vec<(String, String)> {
    let metadata = format!("{{apiVersion: v2, name: web, version: {version}}}");
    let own = [
        ("Chart.yaml", &*metadata),
        ("values.yaml", "replicas: 1\nsettings: {colour: blue, size: small}\n"),
        ("values.schema.json", SCHEMA),
        ("templates/deployment.yaml", DEPLOYMENT),
        ("templates/settings.yaml", SETTINGS),
    ];
    let own = own.iter().map(|(path, text)| (format!("{folder}/{path}"), (*text).to_owned()));
    own.chain(more.iter().map(|(name, text)| (format!("{folder}/templates/{name}"), (*text).to_owned()))).collect()
}

/// That chart, packaged.
pub fn web(version: &str) -> Vec<u8> {
    web_with(version, &[])
}

/// The same, with these further templates.
pub fn web_with(version: &str, templates: &[(&str, &str)]) -> Vec<u8> {
    archive(&web_files("web", version, templates))
}

/// `sha256:HEX` of some bytes.
pub fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

/// A ConfigMap that holds a packaged chart.
pub fn in_config_map(name: &str, chart: &[u8]) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "binaryData": {"chart.tgz": BASE64_STANDARD.encode(chart)}})
}

/// A FleetPolicy with this `helm`, which makes its namespace.
pub fn policy(name: &str, namespace: &str, helm: Value) -> Value {
    resource("FleetPolicy", name, json!({"targetNamespace": namespace, "createNamespace": true, "helm": helm}))
}

/// A FleetOverride of the charts on these clusters.
pub fn override_on(name: &str, clusters: &[&str], helm: Value) -> Value {
    resource("FleetOverride", name, json!({"targetCluster": {"clusterNames": clusters}, "overriders": {"helm": helm}}))
}
