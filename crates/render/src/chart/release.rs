//! A policy's `helm` as a revision stores it, and the job that it makes for one cluster.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tranche_api::{Failure, Generated, HelmSpec, Reason, RulesVersion};

use super::{decoy, job::ChartJob};
use crate::{
    ArtifactRequest, Artifacts, SecretVariables, SourceKind, Sources, Target,
    overrides::ChartRule,
    policy_error::PolicyError,
    sources::{keys_of, values_sources},
    substitute::{self, Filling},
    values,
};

/// Helm's limit.
const MAX_RELEASE_NAME: usize = 53;

/// Its JSON is both the stored format and what is digested.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    pub request: ArtifactRequest,
    /// The digest of the chart's files.
    chart: String,
    pub name: String,
    namespace: String,
    /// In the order in which they are merged.
    values: Vec<ValuesFile>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kube_version: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    api_versions: Vec<String>,
    generated: Generated,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct ValuesFile {
    values: Value,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    secret: bool,
}

/// A rule that targets the cluster, after its override's name.
pub type Applied<'a> = (&'a Arc<str>, &'a ChartRule);

impl Release {
    pub fn resolve(
        policy: &str,
        namespace: &str,
        helm: &HelmSpec,
        (sources, artifacts): (&Sources, &Artifacts),
    ) -> Result<Self, PolicyError> {
        let invalid = |message: &str| PolicyError::Helm(message.to_owned());
        let request = ArtifactRequest::of_chart(&helm.chart)
            .ok_or_else(|| invalid("helm.chart needs a repository, a configMapRef or a sourceRef"))?;
        let artifact =
            artifacts.get(&request.key()).ok_or_else(|| PolicyError::NotFetched(request.location.to_string()))?;
        let name = helm.release_name.as_deref().unwrap_or(policy);
        if name.len() > MAX_RELEASE_NAME || !tranche_api::names::is_valid(name) {
            return Err(invalid(
                "a release's name has at most 53 lower-case letters, digits, '-' and '.'. Set helm.releaseName",
            ));
        }
        let mut files = Vec::new();
        for (kind, source) in values_sources(helm) {
            for (key, bytes) in keys_of(kind, source, sources)? {
                let fault = |error| invalid(&format!("{kind} {}, key {key}: {error}", source.name));
                let (values, secret) = (values::read(bytes).map_err(fault)?, kind == SourceKind::Secret);
                // Any YAML will do as values, so whoever can write a policy could have a chart print these.
                if secret
                    && (source.name.starts_with("tranche.")
                        || (values["clusters"].is_array() && values["contexts"].is_array()))
                {
                    return Err(fault("a kubeconfig, or what tranche stores, cannot be used as values".into()));
                }
                files.push(ValuesFile { values, secret });
            }
        }
        files.push(ValuesFile {
            values: values::inline(helm.values.as_ref()).map_err(PolicyError::Helm)?,
            secret: false,
        });
        Ok(Self {
            chart: artifact.files_digest.clone(),
            request,
            name: name.to_owned(),
            namespace: namespace.to_owned(),
            values: files,
            kube_version: helm.kube_version.clone(),
            api_versions: helm.api_versions.clone(),
            generated: helm.generated,
        })
    }

    /// Each of its values files, and whether that is secret.
    pub fn values(&self) -> impl Iterator<Item = (Value, bool)> {
        self.values.iter().map(|file| (file.values.clone(), file.secret))
    }

    /// Adds the variables that its values use.
    pub fn scan(&self, variables: &mut BTreeSet<String>) {
        self.values.iter().for_each(|file| _ = substitute::scan(&file.values, variables));
    }

    /// What helm is to be asked for this cluster, with these rules of overrides.
    pub fn job(
        &self,
        policy: &str,
        target: Target,
        rules: &[Applied],
        artifacts: &Artifacts,
    ) -> Result<ChartJob, Failure> {
        let mut request = self.request.clone();
        for (name, version) in rules.iter().filter_map(|(name, rule)| Some((name, rule.version.as_ref()?))) {
            let fault = || failure("helm.version needs a chart from a repository").by_override(name);
            request = self.request.at_version(version).ok_or_else(fault)?;
        }
        let artifact = artifacts.get(&request.key()).ok_or_else(|| failure("the revision lacks its chart"))?;
        let (values, has_secrets) = self.merged(target, rules, Value::clone)?;
        let decoy = has_secrets.then(|| {
            let stand_in = |(key, bytes): (&String, &Vec<u8>)| {
                (key.clone(), decoy::of_text(&String::from_utf8_lossy(bytes)).into())
            };
            let secrets = target.secrets.map(|secrets| SecretVariables(secrets.0.iter().map(stand_in).collect()));
            let merged = self.merged(Target { secrets: secrets.as_ref(), ..target }, rules, decoy::of_value);
            merged.map_or(Value::Null, |(values, _)| values)
        });
        Ok(ChartJob {
            policy: policy.to_owned(),
            artifact: artifact.clone(),
            release: self.name.clone(),
            namespace: self.namespace.clone(),
            values,
            decoy,
            kube_version: self.kube_version.clone(),
            api_versions: self.api_versions.clone(),
            cluster: (self.generated == Generated::PerCluster).then(|| target.site.name.to_owned()),
            is_probe: false,
        })
    }

    /// The values, and whether any is secret. `of_secret` is given each file from a Secret.
    fn merged(
        &self,
        target: Target,
        rules: &[Applied],
        of_secret: fn(&Value) -> Value,
    ) -> Result<(Value, bool), Failure> {
        let (mut merged, mut has_secrets, mut filling) = (json!({}), false, Filling::new(RulesVersion::CURRENT));
        let mut add = |mut values: Value, is_secret: bool| {
            let used = substitute::substitute(&mut values, target, &mut filling);
            has_secrets |= used.map_err(|error| failure(&format!("helm.values: {error}")))?.is_some() || is_secret;
            values::merge(&mut merged, if is_secret { of_secret(&values) } else { values });
            Ok::<_, Failure>(())
        };
        self.values.iter().try_for_each(|file| add(file.values.clone(), file.secret))?;
        for (name, rule) in rules {
            let values = rule.values.clone().map_err(|fault| failure(&fault));
            values.and_then(|values| add(values, false)).map_err(|failure| failure.by_override(name))?;
        }
        Ok((merged, has_secrets))
    }
}

pub fn failure(message: &str) -> Failure {
    Failure::permanent(Reason::RenderFailed, message)
}
