//! `imageOverrider` and `imageMirror`.

use serde_json::Value;
use tranche_api::{ImageMirror, ImageOverrider, ImagePart, Operation};

use super::{
    pointer::string_at,
    reference::{Reference, is_digest, is_tag},
    workload::containers,
};

pub fn apply(object: &mut Value, overrider: &ImageOverrider, sensitive: bool) -> Result<(), String> {
    let edit =
        |path: &str, image: &mut String| rewrite(path, image, sensitive, |reference| change(reference, overrider));
    if let Some(predicate) = &overrider.predicate {
        return edit(&predicate.path, string_at(object, &predicate.path)?);
    }
    containers(object, "containers").try_for_each(|(path, container)| match container.get_mut("image") {
        Some(Value::String(image)) => edit(&format!("{path}/image"), image),
        _ => Err(format!("it has no {path}/image")),
    })
}

fn rewrite(
    path: &str,
    image: &mut String,
    sensitive: bool,
    change: impl FnOnce(Reference) -> Result<Reference, String>,
) -> Result<(), String> {
    let shown = |image: &str| if sensitive { "the value".to_owned() } else { format!("{image:?}") };
    let before =
        Reference::parse(image).ok_or_else(|| format!("{path}: {} is not an image reference", shown(image)))?;
    let after = change(before).map_err(|fault| format!("{path}: {fault}"))?.to_string();
    Reference::parse(&after)
        .ok_or_else(|| format!("{path}: the result, {}, is not an image reference", shown(&after)))?;
    *image = after;
    Ok(())
}

fn change(
    mut image: Reference,
    ImageOverrider { component, operator, value, .. }: &ImageOverrider,
) -> Result<Reference, String> {
    let changed = |part: &str| match operator {
        Operation::Add => format!("{part}{value}"),
        Operation::Replace => value.clone(),
        Operation::Remove => String::new(),
    };
    match component {
        ImagePart::Registry => image.registry = changed(&image.registry),
        ImagePart::Repository => image.repository = changed(&image.repository),
        ImagePart::Tag if *operator == Operation::Remove => (image.tag, image.digest) = Default::default(),
        ImagePart::Tag if *operator == Operation::Add && image.tag.is_empty() && !image.digest.is_empty() => {
            return Err(format!("the image has only a digest, so there is no tag to add {value:?} to"));
        }
        // The old digest is the old tag's, and would win over the new one.
        ImagePart::Tag => {
            let version = changed(&image.tag);
            (image.tag, image.digest) = match version.split_once('@') {
                Some((tag, digest)) if (tag.is_empty() || is_tag(tag)) && is_digest(digest) => {
                    (tag.into(), digest.into())
                }
                None if is_digest(&version) => (String::new(), version),
                None if is_tag(&version) => (version, String::new()),
                _ => return Err(format!("with {value:?}, it is not a valid tag or digest")),
            };
        }
    }
    Ok(image)
}

pub fn mirror(object: &mut Value, mirrors: &[ImageMirror], sensitive: bool) -> Result<(), String> {
    let mut outcome = Ok(());
    each_image(object, &mut String::new(), &mut |path, image| {
        let Some(name) = Reference::parse(image).map(|reference| reference.full_name()) else { return };
        let rests = mirrors.iter().filter_map(|mirror| {
            let rest = name.strip_prefix(mirror.from.trim_end_matches('/'))?;
            (rest.is_empty() || rest.starts_with('/')).then_some((rest, mirror.to.trim_end_matches('/')))
        });
        if let Some((rest, to)) = rests.min_by_key(|(rest, _)| rest.len()).filter(|_| outcome.is_ok()) {
            let moved = |before| Ok(Reference { registry: String::new(), repository: format!("{to}{rest}"), ..before });
            outcome = rewrite(path, image, sensitive, moved);
        }
    });
    outcome
}

/// The image of every container, wherever in the object its pod template is, with its path.
pub fn all_images(object: &Value) -> Vec<(String, String)> {
    let mut images = Vec::new();
    each_image(&mut object.clone(), &mut String::new(), &mut |path, image| {
        images.push((path.to_owned(), image.clone()))
    });
    images
}

fn each_image(value: &mut Value, path: &mut String, visit: &mut impl FnMut(&str, &mut String)) {
    let (length, holds_containers) = (path.len(), path.ends_with("/containers") || path.ends_with("Containers"));
    match value {
        Value::Object(fields) => {
            for (key, field) in fields.iter_mut().filter(|(_, field)| field.is_object() || field.is_array()) {
                path.extend(["/", key]);
                each_image(field, path, visit);
                path.truncate(length);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate().filter(|(_, item)| item.is_object()) {
                path.extend(["/", &index.to_string()]);
                match item.get_mut("image") {
                    Some(Value::String(image)) if holds_containers => visit(&format!("{path}/image"), image),
                    _ => each_image(item, path, visit),
                }
                path.truncate(length);
            }
        }
        _ => {}
    }
}
