//! The content of a revision, and what it gives each cluster.

use std::sync::Arc;

use tranche_api::{Holding, Labels, PolicyDigest, digest};

use crate::{MOST_BYTES, Object, Policy, PolicyError};

/// The policies of one revision.
#[derive(Debug)]
pub struct Content {
    policies: Vec<Policy>,
    rendered: Vec<Arc<RenderedPolicy>>,
    digests: Vec<PolicyDigest>,
    digest: String,
}

/// One policy's objects for one cluster, in the order in which they are applied.
#[derive(Debug, PartialEq)]
pub struct RenderedPolicy {
    /// The FleetPolicy's name.
    pub name: String,
    /// A digest of the objects.
    pub digest: String,
    /// The objects.
    pub objects: Vec<Object>,
}

impl Content {
    /// Prepares policies for rendering.
    pub fn new(policies: Vec<Policy>) -> Result<Self, PolicyError> {
        let manifests = policies.iter().flat_map(|policy| &policy.objects);
        if manifests.map(|stored| stored.manifest.to_string().len()).sum::<usize>() > MOST_BYTES {
            return Err(PolicyError::TooLarge);
        }
        let rendered = policies.iter().map(|policy| render(policy).map(Arc::new)).collect::<Result<_, _>>()?;
        let digests: Vec<_> =
            policies.iter().map(|policy| PolicyDigest { name: policy.name.clone(), digest: digest(policy) }).collect();
        let mut digest = digest(&digests);
        digest.truncate(12);
        Ok(Self { policies, rendered, digests, digest })
    }

    /// The policies, to be stored.
    pub fn policies(&self) -> &[Policy] {
        &self.policies
    }

    /// A digest of each policy.
    pub fn policy_digests(&self) -> &[PolicyDigest] {
        &self.digests
    }

    /// The digest that a rollout's status shows.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// The objects of a cluster with these labels, policy by policy.
    pub fn render(&self, labels: &Labels) -> Vec<Arc<RenderedPolicy>> {
        let selects =
            |policy: &Policy| policy.cluster_selector.as_ref().is_none_or(|selector| selector.matches(labels));
        let both = self.policies.iter().zip(&self.rendered);
        both.filter(|(policy, _)| selects(policy)).map(|(_, rendered)| rendered.clone()).collect()
    }

    /// The digests of what a cluster with these labels gets.
    pub fn holding(&self, labels: &Labels) -> Holding {
        let policies: Vec<_> = (self.render(labels).iter())
            .map(|policy| PolicyDigest { name: policy.name.clone(), digest: policy.digest.clone() })
            .collect();
        Holding { digest: digest(&policies), policies }
    }
}

fn render(policy: &Policy) -> Result<RenderedPolicy, PolicyError> {
    let mut objects = (policy.objects.iter())
        .map(|stored| Object::new((*stored.manifest).clone(), &policy.target_namespace, stored.sensitive))
        .collect::<Result<Vec<_>, _>>()
        .map_err(|error| PolicyError::Manifest("a stored manifest".into(), error))?;
    // The order in which manifests are listed does not change what a cluster holds.
    let mut digests: Vec<_> = objects.iter().map(|object| &object.digest).collect();
    digests.sort();
    let digest = digest(&digests);
    objects.sort_by_key(|object| object.id.tier());
    Ok(RenderedPolicy { name: policy.name.clone(), digest, objects })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::Sources;

    fn policy(name: &str, selector: Value, kinds: &[(&str, &str)]) -> Policy {
        let manifests: Vec<_> = kinds
            .iter()
            .map(|(version, kind)| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}}))
            .collect();
        let spec = serde_json::from_value(json!({"manifests": manifests, "clusterSelector": selector})).unwrap();
        Policy::resolve(name, &spec, &Sources::new()).unwrap()
    }

    #[test]
    fn objects_come_in_the_order_of_applying() {
        let listed = [
            ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
            ("v1", "Service"),
            ("apps/v1", "Deployment"),
            ("rbac.authorization.k8s.io/v1", "Role"),
            ("v1", "Namespace"),
        ];
        let rendered = Content::new(vec![policy("a", Value::Null, &listed)]).unwrap().render(&Labels::new());
        let kinds: Vec<_> = rendered[0].objects.iter().map(|object| object.id.kind.as_str()).collect();
        assert_eq!(kinds, ["Namespace", "Role", "Service", "Deployment", "ValidatingWebhookConfiguration"]);
    }

    #[test]
    fn a_policy_for_other_clusters_changes_the_revision_but_not_this_cluster() {
        let base = policy("base", Value::Null, &[("v1", "ConfigMap")]);
        let eu = policy("eu", json!({"matchLabels": {"region": "eu"}}), &[("v1", "ConfigMap")]);
        let (one, two) = (Content::new(vec![base.clone()]).unwrap(), Content::new(vec![base, eu]).unwrap());
        assert_ne!(one.digest(), two.digest());
        assert_eq!(one.holding(&Labels::new()), two.holding(&Labels::new()));
        assert_eq!(two.holding(&Labels::from([("region".into(), "eu".into())])).policies.len(), 2);
    }

    // If these change, upgrading the operator rolls everything out again.
    #[test]
    fn digests_are_the_same_in_every_release() {
        let content = Content::new(vec![policy("base", Value::Null, &[("v1", "ConfigMap")])]).unwrap();
        let object = &content.render(&Labels::new())[0].objects[0];
        assert_eq!(
            [content.digest(), &content.holding(&Labels::new()).digest, &object.digest],
            ["d458746437cb", "d441edba7b3ed2567500760a", "e7dbaaf8d511753882fd9b2e"]
        );
    }
}
