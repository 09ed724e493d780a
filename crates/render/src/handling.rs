//! The annotations by which a manifest says how it is to be handled.

use serde_json::Value;
use tranche_api::marks;

use crate::{ManifestError, substitute::is_template};

const HOOK: &str = "helm.sh/hook";
const HOOK_WEIGHT: &str = "helm.sh/hook-weight";

/// When an object is applied within its policy: its wave; before, with or after that wave as a Helm hook; and the
/// hook's weight. Each is ready before the next is applied.
pub type Order = (i64, i8, i64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Handling {
    /// `None` if the manifest does not say.
    pub order: Option<Order>,
    /// Where it goes at an install and at an upgrade, if it is a Helm hook for that.
    pub hook_orders: [Option<Order>; 2],
    pub replace: bool,
    pub patch: bool,
}

fn annotation<'a>(manifest: &'a Value, key: &str) -> Option<&'a str> {
    manifest["metadata"]["annotations"][key].as_str().map(str::trim)
}

fn hooks(manifest: &Value) -> impl Iterator<Item = &str> {
    annotation(manifest, HOOK).into_iter().flat_map(|hooks| hooks.split(',')).map(str::trim)
}

/// Where its Helm hooks put it: -1 before, 1 after, 0 with the others; `None` if they are for something else.
fn hook_side(manifest: &Value) -> Option<i8> {
    if annotation(manifest, HOOK).is_none() {
        return Some(0);
    }
    let sides = hooks(manifest).filter_map(|hook| match hook {
        "pre-install" | "pre-upgrade" => Some(-1),
        "post-install" | "post-upgrade" => Some(1),
        "crd-install" => Some(0),
        _ => None,
    });
    sides.min()
}

/// Whether it is a Helm hook for deleting, rolling back or testing. Applying one would run it at the wrong time.
pub fn is_left_out(manifest: &Value) -> bool {
    hook_side(manifest).is_none()
}

/// Whether it is there for `helm test` alone.
pub fn is_test(manifest: &Value) -> bool {
    is_left_out(manifest) && hooks(manifest).any(|hook| matches!(hook, "test" | "test-success"))
}

/// A hook's weight. Helm takes one that is no number for 0.
pub fn weight(manifest: &Value) -> i64 {
    annotation(manifest, HOOK_WEIGHT).and_then(|weight| weight.parse().ok()).unwrap_or(0)
}

impl Handling {
    /// A value that is still a placeholder passes, and is judged once it is filled.
    pub fn new(manifest: &Value, filled: bool) -> Result<Self, ManifestError> {
        let given = |key| annotation(manifest, key).filter(|value| filled || !is_template(value));
        let one_of = |key, allowed: &[&str], wording| match given(key) {
            Some(value) if !allowed.contains(&value) => Err(ManifestError::Annotation(key, wording)),
            value => Ok(value == allowed.first().copied()),
        };
        one_of(marks::PRUNE, &["true", "false"], "\"true\" or \"false\"")?;
        one_of(marks::READINESS, &["ignore"], "ignore")?;
        let wave = given(marks::WAVE).map(str::parse::<i64>).transpose();
        let wave = wave.map_err(|_| ManifestError::Annotation(marks::WAVE, "a whole number, in quotes"))?;
        let side = hook_side(manifest).unwrap_or(0);
        let weight = if side == 0 { 0 } else { weight(manifest) };
        let order_at = |occasion: &str| {
            let has = |when| hooks(manifest).any(|hook| hook.split_once('-') == Some((when, occasion)));
            [("pre", -1), ("post", 1)]
                .into_iter()
                .find(|(when, _)| has(*when))
                .map(|(_, side)| (wave.unwrap_or(0), side, weight))
        };
        Ok(Self {
            hook_orders: ["install", "upgrade"].map(order_at),
            order: (wave.is_some() || side != 0).then_some((wave.unwrap_or(0), side, weight)),
            replace: one_of(marks::REPLACE, &["true", "false"], "\"true\" or \"false\"")?,
            patch: one_of(marks::OWNERSHIP, &["patch"], "patch")?,
        })
    }
}
