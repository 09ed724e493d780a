//! What `plan` and `render` warn of.

use tranche_api::{pointer, some_names};

use super::revision::Content;
use crate::{Layer, Target, duplicates, overrides::all_images, substitute, unknown_fields};

impl Content {
    /// The variables that only a Secret could give if a cluster lacks them: those used with no filter in a Secret, in a chart's
    /// values or in an override.
    pub fn possible_secret_variables(&self) -> std::collections::BTreeSet<String> {
        let kept = self.stored.policies.iter().flat_map(|policy| &policy.objects);
        let secrets =
            kept.filter(|kept| kept.manifest.outline["kind"] == "Secret").map(|kept| serde_json::json!(kept.manifest));
        let values =
            self.stored.policies.iter().flat_map(|policy| &policy.helm).flat_map(|helm| helm.values().map(|it| it.0));
        secrets
            .chain(values)
            .chain([serde_json::json!(self.stored.overrides)])
            .flat_map(|it| substitute::bare_variables(&it))
            .collect()
    }

    /// A warning for each `$(cluster.` in a policy or an override that is no placeholder, and so reaches the members as text.
    pub fn unknown_references(&self) -> Vec<String> {
        let policies = self.stored.policies.iter().map(|policy| {
            let open = policy.objects.iter().map(|kept| (serde_json::json!(kept.manifest), kept.sensitive));
            (format!("policy {}", policy.name), open.chain(policy.helm.iter().flat_map(|helm| helm.values())).collect())
        });
        let overrides = (self.stored.overrides.iter())
            .map(|stored| (format!("override {}", stored.name), vec![(serde_json::json!(stored), false)]));
        let mut notes = Vec::new();
        for (place, values) in policies.chain(overrides) {
            for (value, is_secret) in &values {
                for reference in substitute::unknown(value) {
                    notes.push(format!(
                        "{place}: {} is no placeholder, and stays as text. There are $(cluster.name), $(cluster.labels.KEY) and \
                         $(cluster.variables.KEY)",
                        if *is_secret { "a $(cluster. in a secret value" } else { &reference },
                    ));
                }
            }
        }
        notes
    }

    /// What is odd about a cluster's objects, though they render: a list that server-side apply refuses, an override's
    /// container that is not there, or an image that none of the overrides that change images has changed.
    pub fn notes(&self, target: Target) -> Vec<String> {
        let mut notes = Vec::new();
        let rendered = self.render(target);
        for (_, object) in rendered.policies.iter().filter(|policy| !policy.inform).flat_map(|policy| &policy.objects) {
            let found = duplicates::notes(&object.manifest, object.sensitive);
            notes.extend(found.iter().map(|note| format!("{}: {note}", self.shown(&object.id))));
            let unknown = some_names(unknown_fields::paths(&object.manifest));
            if !unknown.is_empty() {
                let (known, paths) =
                    (unknown_fields::KNOWN_VERSION, if object.sensitive { "that is given" } else { &unknown });
                notes.push(format!("{}: in Kubernetes {known}, its kind has no field {paths}", self.shown(&object.id)));
            }
            let generated = some_names(object.retain.iter().filter_map(|path| path.strip_prefix(pointer::IF_SET)));
            notes.extend((!generated.is_empty()).then(|| {
                format!("{}: the chart generates {generated}, which is kept once it is set", self.shown(&object.id))
            }));
        }
        let looking_up = rendered.policies.iter().filter(|policy| self.uses_lookup(&policy.name));
        notes.extend(
            looking_up.map(|policy| format!("the chart of policy {} calls lookup, which finds nothing", policy.name)),
        );
        for layers in self.explain(target) {
            let Some((first, last)) =
                layers.first().and_then(|it| it.object.as_ref()).zip(layers.last().and_then(|it| it.object.as_ref()))
            else {
                continue;
            };
            let about = |layer: &Layer| {
                format!("override {}: {}", layer.override_.as_deref().unwrap_or_default(), self.shown(&first.id))
            };
            notes.extend(
                layers.iter().flat_map(|layer| layer.notes.iter().map(|note| format!("{}: {note}", about(layer)))),
            );
            if let Some(layer) = layers.iter().rfind(|layer| layer.is_about_images) {
                let before = all_images(&first.manifest);
                let missed = all_images(&last.manifest).into_iter().filter(|image| before.contains(image));
                let shown = |image: String| if first.sensitive { String::new() } else { format!(" {image}") };
                notes.extend(
                    missed.map(|(path, image)| {
                        format!("{}: it misses the image{} at {path}", about(layer), shown(image))
                    }),
                );
            }
        }
        notes
    }
}
