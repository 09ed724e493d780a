//! What a render writes to a cluster, and what becomes of an object that leaves it.

use std::{collections::BTreeMap, sync::Arc};

use tranche_api::{ObjectId, Treatment, marks};
use tranche_render::{Content, Object, RenderedPolicy};

/// The objects that are written, by their identity as it is shown.
pub fn written<'a>(
    content: &Content,
    policies: impl IntoIterator<Item = &'a RenderedPolicy>,
) -> BTreeMap<ObjectId, Arc<Object>> {
    let objects = policies.into_iter().filter(|policy| !policy.inform).flat_map(|policy| &policy.objects);
    objects.map(|(_, object)| (content.shown(&object.id), object.clone())).collect()
}

/// Whether an object that tranche has made is deleted once it is no longer wanted, going by its last manifest.
pub fn is_pruned(id: &ObjectId, last: Option<&Object>) -> bool {
    let Some(last) = last else { return !id.holds_data() };
    let metadata = &last.manifest["metadata"];
    let asked = metadata["annotations"][marks::PRUNE].as_str().map(|value| value == "true");
    last.treatment != Treatment::Patch && asked.unwrap_or(!id.holds_data() && !marks::is_kept(metadata))
}
