//! What `plan` and `render` warn of.

use tranche_api::{pointer, some_names};

use super::revision::Content;
use crate::{Layer, Target, duplicates, overrides::all_images};

impl Content {
    /// What is odd about a cluster's objects, though they render: a list that server-side apply refuses, an override's
    /// container that is not there, or an image that none of the overrides that change images has changed.
    pub fn notes(&self, target: Target) -> Vec<String> {
        let mut notes = Vec::new();
        let rendered = self.render(target);
        for (_, object) in rendered.policies.iter().filter(|policy| !policy.inform).flat_map(|policy| &policy.objects) {
            let found = duplicates::notes(&object.manifest, object.sensitive);
            notes.extend(found.iter().map(|note| format!("{}: {note}", self.shown(&object.id))));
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
