//! ACM's Policy becomes a FleetPolicy; and a rollout, if it is placed and no ClusterGroupUpgrade lists it.

mod placement;
mod status;
mod templates;

use serde_json::json;
use tranche_api::{ObjectId, Selector};

use self::{placement::GROUP, templates::Templates};
use crate::{
    NoteEffect,
    output::{Output, POLICY, ROLLOUT, all_at_once},
    reader::{Field, InputObject, Result},
};

/// What a Policy became.
pub struct Converted<'a> {
    pub source: &'a InputObject,
    /// Its FleetPolicies: one that enforces, one that informs, both or neither.
    pub names: Vec<String>,
    pub objects: Vec<ObjectId>,
    /// The clusters that it is bound to, if the input says.
    pub selector: Option<Selector>,
    /// Whether a rollout of it must be suspended.
    pub suspends: bool,
}

/// `managed` names the Policies that ClusterGroupUpgrades enforce.
pub fn convert<'a>(sources: &'a [InputObject], managed: &[&str], output: &mut Output) -> Result<Vec<Converted<'a>>> {
    let policies = sources.iter().filter(|source| source.is(GROUP, "Policy"));
    policies.map(|source| policy(source, sources, managed.contains(&source.name()), output)).collect()
}

fn policy<'a>(
    source: &'a InputObject,
    sources: &[InputObject],
    is_managed: bool,
    output: &mut Output,
) -> Result<Converted<'a>> {
    let root = source.root();
    let (name, spec) = (root.identity()?, root.get("spec")?);
    let (disabled, action) = (spec.get("disabled")?, spec.get("remediationAction")?);
    let is_disabled = disabled.flag()? == Some(true);
    if is_disabled {
        disabled.note(NoteEffect::Suspended, "it is disabled, so it only informs");
    }
    let own_action = action.word(&["inform", "enforce"])?;
    if is_managed && own_action == Some("enforce") {
        action
            .note(NoteEffect::Changed, "ACM enforced it on every bound cluster. Now only its rollout does, in batches");
    }
    suspend_for_waits(&spec.get("dependencies")?)?;

    let (mut enforced, mut informed) = (Templates::new(true), Templates::new(false));
    let mut repairs = true;
    for template in spec.get("policy-templates")?.items()? {
        suspend_for_waits(&template.get("extraDependencies")?)?;
        let definition = template.get("objectDefinition")?;
        if definition.peek()["kind"] != "ConfigurationPolicy" {
            definition.leave_out(NoteEffect::Suspended, "left out: only a ConfigurationPolicy has an equivalent");
            continue;
        }
        let inner = definition.get("spec")?.get("remediationAction")?.word(&["inform", "informOnly", "enforce"])?;
        let always = own_action.or(inner) == Some("enforce");
        if is_disabled || inner == Some("informOnly") || !(always || is_managed) {
            informed.read(&definition)?;
        } else {
            // TALM enforces until a cluster complies, and then the Policy informs again.
            repairs &= always && definition.peek()["spec"]["evaluationInterval"]["compliant"] != "never";
            enforced.read(&definition)?;
        }
    }

    let placed = placement::read(source, sources)?;
    let (mut names, mut objects, writes) = (Vec::new(), Vec::new(), !enforced.is_empty());
    for wanted in [enforced, informed].into_iter().filter(|wanted| !wanted.is_empty()) {
        let name = if names.is_empty() { name.to_owned() } else { format!("{name}-inform") };
        let name = output.name(POLICY, &name, &root);
        if !names.is_empty() {
            root.note(
                NoteEffect::Changed,
                format!("the templates that only inform are in a second FleetPolicy, {name}"),
            );
        }
        let mut spec = wanted.spec(repairs);
        spec["clusterSelector"] = json!(placed.selector);
        objects.extend(wanted.ids);
        output.add_policy(&name, wanted.objects, spec);
        names.push(name);
    }
    let suspends = source.suspends() || placed.suspends;
    match &placed.selector {
        _ if names.is_empty() => {
            root.note(NoteEffect::Lost, "it has no object that converts, so it has no FleetPolicy")
        }
        None if is_managed => {
            root.note(NoteEffect::Changed, "the input does not place it, so every cluster of its rollout gets it")
        }
        None => {
            root.note(NoteEffect::Changed, "the input does not place it, so it does nothing until a rollout lists it")
        }
        Some(_) if is_managed => {
            root.note(NoteEffect::Changed, "bound clusters outside its rollout are no longer checked")
        }
        Some(selector) => {
            if writes {
                root.note(NoteEffect::Changed, "its rollout changes one cluster at a time, and halts at a failure");
            }
            let strategy = (!writes).then(all_at_once);
            let name = output.name(ROLLOUT, name, &root);
            output.add_rollout(
                &name,
                json!({"clusterSelector": selector, "policies": names, "suspend": suspends, "strategy": strategy}),
            );
        }
    }
    Ok(Converted { source, suspends: suspends || names.is_empty(), names, objects, selector: placed.selector })
}

fn suspend_for_waits(dependencies: &Field) -> Result<()> {
    if !dependencies.items()?.is_empty() {
        dependencies
            .leave_out(NoteEffect::Suspended, "it no longer waits. Order the rollout's policies, or use dependsOn");
    }
    Ok(())
}
