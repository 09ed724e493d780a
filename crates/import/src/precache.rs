//! A ClusterGroupUpgrade's `preCaching`, with its PreCachingConfig, becomes `preCache`.

use serde_json::{Value, json};

use crate::{
    NoteEffect,
    reader::{Field, InputObject, Result},
};

/// The most images that the hub takes in a list.
const MAX_IMAGES: usize = 2000;

/// `spec` is the upgrade's, and `sources` are the whole input.
pub fn convert(upgrade: &InputObject, spec: &Field, sources: &[InputObject]) -> Result<Option<Value>> {
    let (wanted, reference) = (spec.get("preCaching")?, spec.get("preCachingConfigRef")?);
    let name = reference.get("name")?.text()?;
    let namespace = reference.get("namespace")?.text()?.unwrap_or(upgrade.namespace());
    if wanted.flag()? != Some(true) {
        return Ok(None);
    }
    wanted.note(
        NoteEffect::Changed,
        "TALM works out every image of a release and of its operators. preCache pulls those of pod templates, and the \
         one that a ClusterVersion names: list the rest in preCache.additionalImages. A suspended rollout pulls \
         nothing, so to pull ahead give it a window or an approval",
    );
    let Some(name) = name else { return Ok(Some(json!({}))) };
    let is_it = |it: &&InputObject| {
        it.is("ran.openshift.io", "PreCachingConfig") && it.name() == name && it.namespace() == namespace
    };
    let Some(config) = sources.iter().find(is_it).map(InputObject::root) else {
        reference.note(NoteEffect::Lost, "that PreCachingConfig is not in the input. Import them together");
        return Ok(Some(json!({})));
    };
    config.identity()?;
    let listed = config.get("spec")?.get("additionalImages")?;
    let images = listed.names()?;
    if images.len() > MAX_IMAGES {
        return Err(listed.must_be(&format!("at most {MAX_IMAGES} images")));
    }
    Ok(Some(json!({"additionalImages": (!images.is_empty()).then_some(images)})))
}
