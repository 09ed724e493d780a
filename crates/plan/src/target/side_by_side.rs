//! Which of a step's writes may be in flight together. Over a slow link, a round trip for each object is most of a turn.
//!
//! Objects may overlap only where none can need another: built-in kinds of one wave, tier and rank. What a custom resource
//! needs is not known, and a webhook's configuration decides about the next write, so those go one by one.

use std::collections::HashMap;

use tranche_api::{ObjectId, Tier};

use super::{objects::WantedPolicy, step::Write};

/// The writes in groups. A group may start once the one before has been taken whole.
pub fn side_by_side<'a>(writes: &'a [Write], wanted: &[WantedPolicy]) -> Vec<&'a [Write]> {
    let objects = wanted.iter().flat_map(|policy| policy.objects.iter().map(move |object| (policy, object)));
    let waves: HashMap<_, _> =
        objects.map(|(policy, object)| (&object.id, (&policy.name, object.wave, object.install_wave))).collect();
    let place = |write: &Write| match write {
        Write::Apply(id, _) if is_built_in(id) && id.tier() != Tier::Extensions => {
            Some((waves.get(id)?, id.tier(), id.rank()))
        }
        Write::Apply(..) | Write::Delete(..) | Write::Release(..) | Write::Approve(..) => None,
    };
    writes.chunk_by(|first, second| place(first).is_some() && place(first) == place(second)).collect()
}

/// Not every group that ends in `k8s.io` is: the Gateway API's and volume snapshots' are custom.
fn is_built_in(id: &ObjectId) -> bool {
    const PREFIXES: [&str; 6] = ["apiextensions", "networking", "node", "rbac.authorization", "scheduling", "storage"];
    ["", "apps", "autoscaling", "batch", "policy"].contains(&id.group.as_str())
        || id.group.strip_suffix(".k8s.io").is_some_and(|prefix| PREFIXES.contains(&prefix))
}

#[cfg(test)]
mod tests {
    use tranche_api::{DriftMode, Existing, Treatment};

    use super::{super::objects::Wanted, *};

    /// The sizes of the groups of these objects, each given as its group, its kind and its wave.
    fn sizes(objects: &[(&str, &str, u32)]) -> Vec<usize> {
        let wanted = |(index, &(group, kind, wave)): (usize, &(&str, &str, u32))| Wanted {
            id: ObjectId { group: group.into(), kind: kind.into(), namespace: "shop".into(), name: index.to_string() },
            version: "v1".into(),
            digest: String::new(),
            treatment: Treatment::Own(Existing::Share),
            wave,
            install_wave: wave,
            hook: None,
            idle: false,
            fails_open: false,
            replace: false,
            expires: false,
            resolved: true,
            release: None,
            helm_release: None,
        };
        let objects: Vec<_> = objects.iter().enumerate().map(wanted).collect();
        let writes: Vec<_> = objects.iter().map(|object| Write::Apply(object.id.clone(), None)).collect();
        let policy = WantedPolicy {
            version: None,
            name: "web".into(),
            digest: String::new(),
            inform: false,
            drift: DriftMode::Correct,
            objects,
        };
        side_by_side(&writes, &[policy]).iter().map(|group| group.len()).collect()
    }

    #[test]
    fn only_built_in_objects_that_cannot_need_each_other_overlap() {
        const RBAC: &str = "rbac.authorization.k8s.io";
        assert_eq!(sizes(&[("", "ConfigMap", 0), ("", "Secret", 0), (RBAC, "RoleBinding", 0)]), [3]);
        assert_eq!(sizes(&[("", "ConfigMap", 0), ("", "ConfigMap", 1), ("", "ConfigMap", 1)]), [1, 2]);
        assert_eq!(
            sizes(&[("", "Namespace", 0), (RBAC, "Role", 0), (RBAC, "RoleBinding", 0), ("apps", "Deployment", 0)]),
            [1; 4]
        );
        assert_eq!(sizes(&[("example.com", "Widget", 0); 2]), [1; 2]);
        assert_eq!(sizes(&[("gateway.networking.k8s.io", "HTTPRoute", 0); 2]), [1; 2]);
        assert_eq!(sizes(&[("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", 0); 2]), [1; 2]);
    }
}
