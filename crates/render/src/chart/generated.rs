//! Carrying a cluster's generated values from one render of its chart to the next, so that a repair brings back the same password.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::render::{ChartObject, ChartRender, Keyed, decoded};
use crate::compact::CompactManifest;

/// A shorter value could occur in other text by chance.
const MIN_REPEATED: usize = 8;

/// Gives each generated field that is kept the value that the `earlier` renders have for it. Wherever else the chart has put the
/// same value, such as a new webhook's `caBundle` or a ConfigMap's URL, that gets the kept one too.
pub fn carry_on(objects: &mut [Keyed], earlier: &[Arc<ChartRender>]) {
    let kept_of = |object: &ChartObject| -> Vec<_> {
        let pair = |path: &String| {
            let new = object.manifest.outline.pointer(path)?.as_str()?.to_owned();
            Some((path.clone(), new, earlier_value(object, path, earlier)?))
        };
        object.generated.iter().filter_map(pair).collect()
    };
    let kept: Vec<_> = objects.iter().map(|(_, object)| kept_of(object)).collect();
    let both_forms =
        |(_, new, old): &(String, String, String)| [Some((new.clone(), old.clone())), decoded(new).zip(decoded(old))];
    let mut pairs: Vec<_> = kept.iter().flatten().flat_map(both_forms).flatten().collect();
    pairs.retain(|(new, _)| new.len() >= MIN_REPEATED);
    for (keyed, own) in objects.iter_mut().zip(&kept).filter(|_| kept.iter().any(|own| !own.is_empty())) {
        let (ChartObject { sensitive, generated, .. }, before) = (&*keyed.1, keyed.1.manifest.whole());
        let mut manifest = (*before).clone();
        replace(&mut manifest, &pairs, before["kind"] == "Secret");
        for (path, _, old) in own {
            manifest.pointer_mut(path).into_iter().for_each(|value| *value = old.as_str().into());
        }
        if manifest != *before {
            *keyed = ChartObject {
                manifest: CompactManifest::new(manifest),
                sensitive: *sensitive,
                generated: generated.clone(),
            }
            .keyed();
        }
    }
}

/// The value that was generated for this field; or else the last that it was given, which the member has and would keep.
fn earlier_value(object: &ChartObject, path: &String, earlier: &[Arc<ChartRender>]) -> Option<String> {
    let identity = |object: &ChartObject| {
        ["/kind", "/metadata/namespace", "/metadata/name"].map(|path| object.manifest.outline.pointer(path).cloned())
    };
    let same = earlier
        .iter()
        .flat_map(|render| &render.objects)
        .map(|(_, old)| old)
        .filter(|old| identity(old) == identity(object));
    let values =
        same.filter_map(|old| Some((old.generated.contains(path), old.manifest.outline.pointer(path)?.as_str()?)));
    values.max_by_key(|(was_generated, _)| *was_generated).map(|(_, value)| value.to_owned())
}

fn replace(value: &mut Value, pairs: &[(String, String)], is_secret: bool) {
    let replaced = |text: &str| pairs.iter().fold(text.to_owned(), |text, (new, old)| text.replace(new, old));
    match value {
        Value::String(text) => {
            let plain = if is_secret { decoded(text) } else { None };
            let changed = plain.and_then(|plain| Some(replaced(&plain)).filter(|changed| *changed != plain));
            *text = changed.map_or_else(|| replaced(text), |changed| BASE64_STANDARD.encode(changed));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| replace(item, pairs, is_secret)),
        Value::Object(fields) => fields.values_mut().for_each(|field| replace(field, pairs, is_secret)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
