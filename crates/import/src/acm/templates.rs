//! The object templates of ConfigurationPolicies.

use serde_json::{Value, json};
use tranche_api::{ObjectId, marks};
use tranche_render::{Cleaned, read_documents};

use super::status;
use crate::{
    NoteEffect,
    manifest::{Scope, annotate, clean, scope},
    placeholders::{OPENING, escape, from_templates, rewrite},
    reader::{Field, Result},
};

/// The `targetNamespace` for custom kinds that name none. No member has it, so a kind that turns out to need one
/// fails, instead of landing in `default`.
const NOWHERE: &str = "no-namespace-given";
const MAX_HEALTH_CHECKS: usize = 64;
const NO_TEMPLATES: &str = "policy.open-cluster-management.io/disable-templates";
const HAS_TEMPLATE: &str = "left out: it has a template other than the cluster's name or label. Use $(cluster.variables.KEY) or a FleetOverride";

/// What the templates of one remediation want.
#[derive(Default)]
pub struct Templates {
    pub objects: Vec<Cleaned>,
    /// Of the objects, and of those that must be absent.
    pub ids: Vec<ObjectId>,
    enforces: bool,
    absent: Vec<Value>,
    health_checks: Vec<Value>,
    has_unknown_scope: bool,
}

/// What a ConfigurationPolicy says of all its templates.
struct Settings<'a> {
    namespace_selector: Field<'a>,
    prunes: bool,
    text: fn(&str) -> Option<String>,
}

impl Templates {
    pub fn new(enforces: bool) -> Self {
        Self { enforces, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    /// The FleetPolicy's spec, less its manifests.
    pub fn spec(&self, repairs: bool) -> Value {
        json!({
            "remediation": if self.enforces { "Enforce" } else { "Inform" },
            "existing": "Share",
            "absent": self.absent,
            "healthChecks": self.health_checks,
            "targetNamespace": self.has_unknown_scope.then_some(NOWHERE),
            "rollback": self.ids.iter().any(ObjectId::is_cluster_version).then_some("Never"),
            "drift": (self.enforces && !repairs).then(|| json!({"mode": "Report"})),
        })
    }

    /// Adds a ConfigurationPolicy.
    pub fn read(&mut self, definition: &Field) -> Result<()> {
        definition.identity()?;
        let spec = definition.get("spec")?;
        let prune = spec.get("pruneObjectBehavior")?;
        let prunes = prune.word(&["None", "DeleteIfCreated", "DeleteAll"])?.is_some_and(|word| word != "None");
        if prunes {
            prune.note(
                NoteEffect::Changed,
                "only what tranche creates is deleted, when it leaves the policy. See deletionPolicy",
            );
        }
        let is_literal = definition.get("metadata")?.get("annotations")?.get(NO_TEMPLATES)?.text()?;
        let is_literal = is_literal.is_some_and(|text| ["true", "t", "1"].contains(&&*text.to_lowercase()));
        let text: fn(&str) -> Option<String> = if is_literal { |text| Some(escape(text)) } else { from_templates };
        let settings = Settings { namespace_selector: spec.get("namespaceSelector")?, prunes, text };
        self.add_all(&spec.get("object-templates")?, &settings)?;

        let raw = spec.get("object-templates-raw")?;
        let Some(yaml) = raw.text()? else { return Ok(()) };
        let Some(yaml) = text(yaml) else {
            raw.note(NoteEffect::Suspended, HAS_TEMPLATE);
            return Ok(());
        };
        let documents = read_documents(yaml.as_bytes()).map_err(|error| raw.must_be(&format!("YAML: {error}")))?;
        let settings = Settings { text: |text| Some(text.to_owned()), ..settings };
        raw.within(documents.into_iter().map(|it| it.value).collect(), |templates| self.add_all(&templates, &settings))
    }

    fn add_all(&mut self, templates: &Field, settings: &Settings) -> Result<()> {
        templates.items()?.iter().try_for_each(|template| self.add(template, settings))
    }

    fn add(&mut self, template: &Field, settings: &Settings) -> Result<()> {
        let (compliance, definition) = (template.get("complianceType")?, template.get("objectDefinition")?);
        let word = compliance.word(&["musthave", "mustonlyhave", "mustnothave"])?;
        let word = word.ok_or_else(|| compliance.must_be("given"))?;
        let given = definition.take();
        let Some(mut manifest) = rewrite(given, &settings.text).filter(|it| !has_template_in_key(it)) else {
            template.leave_out(NoteEffect::Suspended, HAS_TEMPLATE);
            return Ok(());
        };
        if manifest["metadata"]["name"].as_str().is_none_or(str::is_empty) {
            template
                .leave_out(NoteEffect::Suspended, "left out: it names no object, and a policy cannot search for them");
            return Ok(());
        }
        if word == "mustnothave" && !is_bare(&manifest, "") {
            let text = "left out: it forbids the object only with these fields, and `absent` would delete it with any";
            template.leave_out(NoteEffect::Suspended, text);
            return Ok(());
        }
        if word == "mustonlyhave" {
            compliance.note(NoteEffect::Changed, "taken as musthave: fields that the manifest lacks are left alone");
        }
        if manifest.to_string().contains("$(cluster.labels.") && given != &manifest {
            definition.note(NoteEffect::Changed, "a cluster that lacks a label that it uses now fails");
        }
        for namespace in self.namespaces(&manifest, &definition, &settings.namespace_selector)? {
            manifest["metadata"]["namespace"] = json!(namespace);
            let Some(mut object) = clean(manifest.clone(), "", &definition)? else { continue };
            if word != "mustnothave" && object.id.is_cluster_version() && object.id.name != "version" {
                definition.note(
                    NoteEffect::Changed,
                    format!(
                        "ClusterVersion {} is renamed to version, the only one that OpenShift reads",
                        object.id.name
                    ),
                );
                object.id.name = "version".into();
                object.manifest["metadata"]["name"] = json!("version");
            }
            if self.ids.contains(&object.id) {
                definition
                    .note(NoteEffect::Suspended, format!("left out: {} is listed already. Merge the two", object.id));
                continue;
            }
            self.ids.push(object.id.clone());
            if word == "mustnothave" {
                let ObjectId { kind, name, .. } = &object.id;
                self.absent.push(
                    json!({"apiVersion": manifest["apiVersion"], "kind": kind, "namespace": namespace, "name": name}),
                );
                continue;
            }
            self.check_status(&object, &manifest["status"], &definition);
            // Under Inform these annotations would be compared with the live object.
            if self.enforces {
                restrain(&mut object, &manifest, &definition, settings.prunes);
            }
            if let Some(list) = first_list(&object.manifest).filter(|_| word == "musthave") {
                definition.note(if self.enforces { NoteEffect::Suspended } else { NoteEffect::Changed }, format!("{}: a list with no merge key, as {list} may be, now stands for the whole list, and not for some of its items", object.id));
            }
            self.objects.push(object);
        }
        Ok(())
    }

    /// The namespace of each copy of an object.
    fn namespaces(&mut self, manifest: &Value, definition: &Field, selector: &Field) -> Result<Vec<Option<String>>> {
        let (own, scope) = (definition.peek()["metadata"]["namespace"].clone(), scope(manifest));
        match own {
            _ if scope == Scope::Cluster => return Ok(vec![None]),
            Value::String(own) if !own.is_empty() => {
                return Ok(vec![manifest["metadata"]["namespace"].as_str().map(str::to_owned)]);
            }
            Value::Null | Value::String(_) => {}
            _ => return Err(definition.must_be("a manifest, but its metadata.namespace must be a string")),
        }
        let (include, exclude) = (selector.get("include")?.names()?, selector.get("exclude")?.names()?);
        let is_plain = |name: &str| !name.contains(['*', '?', '[', '\\', '{']);
        let is_named = !include.is_empty()
            && include.iter().all(|name| is_plain(name))
            && exclude.iter().all(|name| is_plain(name.trim_end_matches('*')))
            && selector.unread().is_empty();
        if is_named {
            selector.note(NoteEffect::Changed, "each namespace gets its own copy of the objects, and must exist");
            let excludes =
                |name: &str, it: &str| it == name || (it.ends_with('*') && name.starts_with(it.trim_end_matches('*')));
            let included = include.into_iter().filter(|name| !exclude.iter().any(|it| excludes(name, it)));
            Ok(included.map(|name| Some(name.to_owned())).collect())
        } else if scope == Scope::Unknown && include.iter().all(|name| *name == "*") && selector.unread().is_empty() {
            self.has_unknown_scope = true;
            definition.note(
                NoteEffect::Changed,
                "it names no namespace, so it is taken to be cluster-scoped. If it is not, give it one",
            );
            Ok(vec![None])
        } else {
            definition.note(
                NoteEffect::Suspended,
                "left out: its namespaces are not named, and a policy cannot search for them",
            );
            Ok(Vec::new())
        }
    }

    fn check_status(&mut self, object: &Cleaned, status: &Value, definition: &Field) {
        if status.is_null() || *status == json!({}) {
            return;
        }
        let id = &object.id;
        let fits = self.health_checks.len() < MAX_HEALTH_CHECKS && !format!("{id}{status}").contains(OPENING);
        let Some(ready) = status::ready_when(status).filter(|_| fits) else {
            definition
                .note(NoteEffect::Suspended, format!("the status of {id} is left out: a health check cannot hold it"));
            return;
        };
        definition.note(
            NoteEffect::Changed,
            format!("the status of {id} is now a health check, in place of the built-in rule"),
        );
        self.health_checks.push(json!({
            "apiVersion": object.manifest["apiVersion"],
            "kind": id.kind,
            "namespace": object.manifest["metadata"]["namespace"],
            "name": id.name,
            "ready": ready,
        }));
    }
}

/// Keeps tranche from creating or deleting what the Policy would not.
fn restrain(object: &mut Cleaned, given: &Value, definition: &Field, prunes: bool) {
    let only_waits = given["status"].is_object() && is_bare(given, "status") && !object.id.is("", "Namespace");
    if object.id.is_cluster_version() || only_waits {
        annotate(object, marks::OWNERSHIP, "patch");
        definition.note(NoteEffect::Changed, format!("{} is waited for, and never created", object.id));
    } else if !prunes {
        annotate(object, marks::PRUNE, "false");
    }
    if object.id.is_cluster_version() && given["spec"]["clusterID"].is_string() {
        definition.note(NoteEffect::Suspended, "it would give every cluster the same clusterID. Remove that field");
    }
    if object.id.is_subscription() && given["spec"]["installPlanApproval"] == "Manual" {
        let (id, key) = (object.id.clone(), marks::APPROVE_CSV);
        let named = [&given["status"]["installedCSV"], &given["status"]["currentCSV"], &given["spec"]["startingCSV"]];
        match named.into_iter().find_map(Value::as_str) {
            Some(csv) => {
                annotate(object, key, csv);
                definition
                    .note(NoteEffect::Changed, format!("of the InstallPlans of {id}, only that of {csv} is approved"));
            }
            None => {
                let text = format!("TALM approves any InstallPlan of {id}. Name the version in its annotation {key}");
                definition.note(NoteEffect::Lost, text);
            }
        }
    }
}

/// Whether a manifest has nothing but its identity, and perhaps the field `besides`.
fn is_bare(manifest: &Value, besides: &str) -> bool {
    let has_only = |value: &Value, keys: &[&str]| {
        value.as_object().into_iter().flatten().all(|(key, it)| it.is_null() || keys.contains(&key.as_str()))
    };
    has_only(manifest, &["apiVersion", "kind", "metadata", besides])
        && has_only(&manifest["metadata"], &["name", "namespace"])
}

fn has_template_in_key(value: &Value) -> bool {
    match value {
        Value::Object(fields) => {
            fields.iter().any(|(key, it)| key.contains("{{") || key.contains(OPENING) || has_template_in_key(it))
        }
        Value::Array(items) => items.iter().any(has_template_in_key),
        _ => false,
    }
}

fn first_list(value: &Value) -> Option<String> {
    value.as_object()?.iter().find_map(|(key, it)| {
        if it.is_array() { Some(key.clone()) } else { first_list(it).map(|path| format!("{key}.{path}")) }
    })
}
