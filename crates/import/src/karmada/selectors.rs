//! The resources that a Karmada policy selects.

use tranche_api::{Labels, ResourceSelector};

use super::resources::{GROUP, KarmadaResource};
use crate::{
    reader::{Field, InputObject, Result},
    selector,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SelectorPrecision {
    Kind,
    Labels,
    Name,
}

pub struct Selectors {
    /// The one namespace that the policy reaches; `None` for a cluster-wide policy.
    pub namespace: Option<String>,
    /// With none, an override selects everything.
    pub list: Vec<ResourceSelector>,
}

/// The policies of a kind and of its Cluster- variant, each with its selectors.
pub fn of_kind<'a>(sources: &'a [InputObject], kind: &str) -> Result<Vec<(&'a InputObject, Selectors)>> {
    let (cluster_kind, mut policies) = (format!("Cluster{kind}"), Vec::new());
    for source in sources.iter().filter(|source| source.is(GROUP, kind) || source.is(GROUP, &cluster_kind)) {
        source.root().identity()?;
        let namespace = source.is(GROUP, kind).then(|| source.namespace().to_owned());
        let field = source.root().get("spec")?.get("resourceSelectors")?;
        let list = field.items()?.iter().map(|it| read(it, namespace.as_deref())).collect::<Result<Vec<_>>>()?;
        if list.is_empty() && kind == "PropagationPolicy" {
            return Err(field.must_be("given"));
        }
        policies.push((source, Selectors { namespace, list }));
    }
    Ok(policies)
}

fn read(field: &Field, namespace: Option<&str>) -> Result<ResourceSelector> {
    let own = field.get("namespace")?.text()?;
    if own.zip(namespace).is_some_and(|(own, namespace)| own != namespace) {
        return Err(field.get("namespace")?.must_be("the policy's own metadata.namespace, which is default if absent"));
    }
    let selector = ResourceSelector {
        api_version: field.get("apiVersion")?.required_text()?.into(),
        kind: field.get("kind")?.required_text()?.into(),
        namespace: own.or(namespace).unwrap_or_default().into(),
        name: field.get("name")?.text()?.unwrap_or_default().into(),
        label_selector: selector::read(&field.get("labelSelector")?)?,
    };
    for unknown in field.unread() {
        unknown.leave_out(crate::NoteEffect::Suspended, "no equivalent, and without it more resources may be selected");
    }
    Ok(selector)
}

impl Selectors {
    /// How they select a resource, if they do.
    pub fn precision(&self, resource: &KarmadaResource) -> Option<SelectorPrecision> {
        if self.list.is_empty() {
            return self
                .namespace
                .as_ref()
                .is_none_or(|it| it == resource.namespace)
                .then_some(SelectorPrecision::Kind);
        }
        let value = &resource.source.value;
        let in_scope = self.list.iter().filter(|it| {
            value["apiVersion"] == it.api_version
                && value["kind"] == it.kind
                && (it.namespace.is_empty() || it.namespace == resource.namespace)
        });
        let precision = |selector: &ResourceSelector| match &selector.label_selector {
            _ if !selector.name.is_empty() => {
                (selector.name == resource.source.name()).then_some(SelectorPrecision::Name)
            }
            Some(selector) => {
                let labels = value["metadata"]["labels"].as_object().into_iter().flatten();
                let labels: Labels = labels.filter_map(|(key, it)| Some((key.clone(), it.as_str()?.into()))).collect();
                selector.matches(&labels).then_some(SelectorPrecision::Labels)
            }
            None => Some(SelectorPrecision::Kind),
        };
        in_scope.filter_map(precision).max()
    }
}
