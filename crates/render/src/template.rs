//! One manifest of a revision, and how it becomes one cluster's object.

use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;
use serde_json::Value;
use tranche_api::{DriftPolicy, Existing, Failure, Listing, ObjectId, Reason, RulesVersion, pointer};

use crate::{
    ManifestError, Object, Target,
    chart::render::ChartObject,
    exported,
    object::identify,
    overrides::{Compiled, Filled, Rule, changed_paths},
    policy::{Kept, ParsedPolicy},
    substitute::{self, Filling, SECRET_VALUES, SubstitutionError},
};

#[derive(Debug)]
pub struct Template {
    pub listed: Arc<Listing>,
    kept: Kept,
    id: ObjectId,
    namespace: String,
    existing: Option<Existing>,
    drift: DriftPolicy,
    rules: RulesVersion,
    /// The paths of what a cluster has allocated to it.
    allocated: Vec<String>,
    /// The retained paths of what a chart has generated.
    generated: Vec<String>,
    has_placeholders: bool,
    /// The overrides that may select it, as indexes, in the order in which they apply.
    pub candidates: Vec<usize>,
    /// Most clusters get the same few variants: each is made once, and shared. By the rules applied.
    variants: Mutex<HashMap<Vec<(usize, usize)>, Made>>,
}

/// An object, with the overrides that apply to it.
#[derive(Clone, Debug)]
pub struct Made {
    pub object: Result<Arc<Object>, Failure>,
    pub overrides: Arc<[Arc<str>]>,
}

/// The overrides of a revision, as they are for one cluster.
pub struct Overrides<'a> {
    pub target: Target<'a>,
    all: &'a [Compiled],
    /// For each override, its rules that target the cluster: their index, and their edits once they are needed.
    rules: Vec<Vec<(usize, &'a Rule, OnceCell<Filled>)>>,
}

impl<'a> Overrides<'a> {
    pub fn new(all: &'a [Compiled], target: Target<'a>) -> Self {
        let rules = |compiled: &'a Compiled| {
            let targeted = compiled.rules.iter().enumerate().filter(|(_, rule)| rule.targets(target.site));
            targeted.map(|(index, rule)| (index, rule, OnceCell::new())).collect()
        };
        Self { target, all, rules: all.iter().map(rules).collect() }
    }
}

/// An object as it is before any override, or after one more.
#[derive(Clone, Debug)]
pub struct Layer {
    /// The override that was applied last; `None` for the first layer.
    pub override_: Option<Arc<str>>,
    /// The paths that it changed.
    pub paths: Vec<String>,
    /// The containers that it names and does not find.
    pub(crate) notes: Vec<String>,
    pub(crate) is_about_images: bool,
    /// The object so far, if it is one.
    pub object: Option<Object>,
}

impl Template {
    /// The template of a manifest. The variables that it uses are added to `variables`.
    pub fn new(
        policy: &ParsedPolicy,
        (kept, allocated): (&Kept, Vec<String>),
        (overrides, rules): (&[Compiled], RulesVersion),
        variables: &mut BTreeSet<String>,
    ) -> Result<Self, ManifestError> {
        let has_placeholders = substitute::scan(&kept.manifest.whole(), variables);
        let mut template = Self { allocated, has_placeholders, ..Self::plain(policy, kept, overrides, rules)? };
        template.candidates = template.selecting(overrides, &template.id, &kept.manifest.outline, false);
        Ok(template)
    }

    /// The template of an object that a chart has rendered. The variables were replaced before that, so whatever looks like a
    /// placeholder now is text.
    pub fn of_chart(
        policy: &ParsedPolicy,
        object: &ChartObject,
        (overrides, rules): (&[Compiled], RulesVersion),
    ) -> Result<Self, ManifestError> {
        let kept = Kept { manifest: object.manifest.clone(), sensitive: object.sensitive, absent: false };
        let generated = object.generated.iter().map(|path| format!("{}{path}", pointer::IF_SET)).collect();
        let mut template = Self { generated, ..Self::plain(policy, &kept, overrides, rules)? };
        template.candidates = template.selecting(overrides, &template.id, &kept.manifest.outline, true);
        Ok(template)
    }

    fn plain(
        policy: &ParsedPolicy,
        kept: &Kept,
        overrides: &[Compiled],
        rules: RulesVersion,
    ) -> Result<Self, ManifestError> {
        let (id, _) = identify(&kept.manifest.outline, &policy.target_namespace, false)?;
        Ok(Self {
            listed: Arc::new(Listing { policy: policy.name.clone(), id: id.clone() }),
            kept: kept.clone(),
            id,
            namespace: policy.target_namespace.clone(),
            existing: (!kept.absent).then_some(policy.existing),
            drift: policy.drift.clone(),
            rules,
            allocated: Vec::new(),
            generated: Vec::new(),
            has_placeholders: false,
            candidates: (0..overrides.len()).filter(|_| !kept.absent).collect(),
            variants: Mutex::default(),
        })
    }

    /// Whether its manifest says nothing but which object it is.
    pub fn is_bare(&self) -> bool {
        let fields = |value: &Value| value.as_object().map_or(0, |fields| fields.len());
        !self.kept.absent
            && fields(&self.kept.manifest.outline) == 3
            && fields(&self.kept.manifest.outline["metadata"]) == 1
    }

    fn selecting(&self, overrides: &[Compiled], id: &ObjectId, manifest: &Value, filled: bool) -> Vec<usize> {
        let precision =
            |&index: &usize| Some((overrides[index].precision(&self.listed.policy, id, manifest, filled)?, index));
        let mut selecting: Vec<_> = self.candidates.iter().filter_map(precision).collect();
        // The overrides are in order of name, which settles ties.
        selecting.sort_unstable();
        selecting.into_iter().map(|(_, index)| index).collect()
    }

    pub fn make(&self, overrides: &Overrides) -> Made {
        let rules = || self.candidates.iter().flat_map(|&at| overrides.rules[at].iter().map(move |rule| (at, rule)));
        if self.has_placeholders || !rules().all(|(_, (_, rule, _))| rule.is_fixed()) {
            return self.build(overrides, &mut |_, _, _| {});
        }
        let key = rules().map(|(at, (index, ..))| (at, *index)).collect();
        self.variants.lock().entry(key).or_insert_with(|| self.build(overrides, &mut |_, _, _| {})).clone()
    }

    /// The object before any override, and after each. It is for explaining, and is not quick.
    pub fn layers(&self, overrides: &Overrides) -> Vec<Layer> {
        let (mut layers, mut last) = (Vec::new(), Value::Null);
        self.build(overrides, &mut |applied, manifest, notes| {
            layers.push(Layer {
                override_: applied.map(|at| overrides.all[at].name.clone()),
                paths: applied.map(|_| changed_paths(&last, manifest)).unwrap_or_default(),
                notes,
                is_about_images: applied
                    .is_some_and(|at| overrides.rules[at].iter().any(|(_, rule, _)| rule.is_about_images())),
                object: self.finish(manifest.clone()).ok(),
            });
            last = manifest.clone();
        });
        layers
    }

    /// `watch` sees the manifest once it is filled, and after each override.
    fn build(&self, overrides: &Overrides, watch: &mut impl FnMut(Option<usize>, &Value, Vec<String>)) -> Made {
        let fault = |id: &ObjectId, message: String| {
            let shown = if self.listed.id.namespace.is_empty() { &self.listed.id } else { id };
            Failure::permanent(Reason::RenderFailed, message).about(shown).in_policy(&self.listed.policy)
        };
        let (mut manifest, id, mut held) = match self.fill(overrides.target) {
            Ok(filled) => filled,
            Err(message) => return Made { object: Err(fault(&self.id, message)), overrides: Arc::default() },
        };
        let mut selecting = match self.has_placeholders {
            true => self.selecting(overrides.all, &id, &manifest, true),
            false => self.candidates.clone(),
        };
        selecting.retain(|&at| !overrides.rules[at].is_empty());
        watch(None, &manifest, Vec::new());

        let apply = |&at: &usize| {
            let mut notes = Vec::new();
            let mut edits = overrides.rules[at]
                .iter()
                .map(|(_, rule, filled)| filled.get_or_init(|| rule.fill(overrides.target, self.rules)));
            (edits.try_for_each(|filled| {
                filled.apply(&mut manifest, (self.kept.sensitive, self.rules), &mut held, &mut notes)
            }))
            .map_err(|message| fault(&id, message).by_override(&overrides.all[at].name))?;
            watch(Some(at), &manifest, notes);
            Ok(())
        };
        let object = selecting.iter().try_for_each(apply).and_then(|()| {
            self.finish(manifest).map(|object| Arc::new(object.compact(&self.kept.manifest))).map_err(|error| {
                let failure = fault(&id, error.to_string());
                self.spoiler(overrides, &selecting).map_or(failure.clone(), |name| failure.by_override(&name))
            })
        });
        Made { object, overrides: selecting.iter().map(|&at| overrides.all[at].name.clone()).collect() }
    }

    /// The override after which the manifest was last an object, if it ever was.
    fn spoiler(&self, overrides: &Overrides, selecting: &[usize]) -> Option<Arc<str>> {
        let (mut manifest, mut spoiler) = (self.fill(overrides.target).ok()?.0, None);
        for &at in selecting {
            if self.finish(manifest.clone()).is_ok() {
                spoiler = Some(overrides.all[at].name.clone());
            }
            for filled in overrides.rules[at].iter().filter_map(|(_, _, filled)| filled.get()) {
                filled.apply(&mut manifest, (true, self.rules), &mut None, &mut Vec::new()).ok()?;
            }
        }
        spoiler
    }

    /// The manifest with its placeholders filled, its identity, and a secret variable that it now holds.
    fn fill(&self, target: Target) -> Result<(Value, ObjectId, Option<String>), String> {
        let mut manifest = Arc::unwrap_or_clone(self.kept.manifest.whole());
        if !self.has_placeholders {
            return Ok((manifest, self.id.clone(), None));
        }
        let (mut held, mut filling) = (None, Filling::new(self.rules));
        for (field, value) in manifest.as_object_mut().into_iter().flatten() {
            let secret = substitute::substitute(value, target, &mut filling).map_err(|error| error.to_string())?;
            let Some(key) = secret else { continue };
            if !self.id.is("", "Secret") || !SECRET_VALUES.contains(&field.as_str()) {
                return Err(SubstitutionError::Secret(key).to_string());
            }
            held = Some(key);
        }
        let (id, _) = identify(&manifest, &self.namespace, true).map_err(|error| error.to_string())?;
        Ok((manifest, id, held))
    }

    fn finish(&self, mut manifest: Value) -> Result<Object, ManifestError> {
        // What a variable or an override has changed was chosen.
        for path in &self.allocated {
            if manifest.pointer(path) == self.kept.manifest.outline.pointer(path) {
                exported::remove(&mut manifest, path);
            }
        }
        let mut object = Object::new(manifest, &self.namespace, self.kept.sensitive, self.existing)?;
        if self.rules.is_first() {
            object.hook_orders = [None; 2];
        }
        let as_applied = |path: String| match path.strip_prefix("/stringData").filter(|_| object.id.is("", "Secret")) {
            Some(key) => format!("/data{key}"),
            None => path,
        };
        let retained = self.drift.retained(&object.id).into_iter().map(as_applied);
        // A value that an override has set was chosen, and is not the chart's to keep.
        let is_untouched = |path: &&String| {
            let path = path.trim_start_matches(pointer::IF_SET);
            object.manifest.pointer(path) == self.kept.manifest.outline.pointer(path)
        };
        let retain = retained.chain(self.generated.iter().filter(is_untouched).cloned()).collect();
        Ok(Object { retain, ..object })
    }
}
