//! The objects that a HelmRelease refers to.

use serde_json::{Value, json};

use crate::{
    NoteEffect,
    output::Output,
    reader::{Field, InputObject, Result},
};

pub struct References<'a, 'o> {
    pub sources: &'a [InputObject],
    pub output: &'o mut Output,
    /// Where names are looked up.
    pub namespace: &'a str,
}

impl<'a> References<'a, '_> {
    /// One that names no namespace is taken to be in the same, as a kustomization would put it.
    pub fn find(&self, kind: &str, name: &str) -> Option<&'a InputObject> {
        let is_here =
            |it: &InputObject| it.namespace() == self.namespace || it.value["metadata"]["namespace"].is_null();
        let is_kind = |it: &InputObject| it.is("", kind) || it.is("source.toolkit.fluxcd.io", kind);
        self.sources.iter().find(|it| is_kind(it) && it.name() == name && is_here(it))
    }

    /// Copies the object that a field names to the output, since the hub needs it in the fleet's namespace. Returns its name there.
    pub fn keep(&mut self, kind: &str, field: &Field) -> Result<String> {
        let name = field.required_text()?;
        let Some(found) = self.find(kind, name) else {
            field.note(NoteEffect::Changed, format!("the {kind} {name} must be on the hub, in the fleet's namespace"));
            return Ok(name.to_owned());
        };
        let mut copy: Value = found.root().take().clone();
        copy.as_object_mut().map(|fields| fields.remove("status"));
        // Two namespaces may each have one of that name.
        for name in [name.to_owned(), format!("{}-{name}", found.namespace())] {
            copy["metadata"] = json!({"name": name});
            match self.output.referenced.iter().find(|it| it["kind"] == kind && it["metadata"] == copy["metadata"]) {
                None => self.output.referenced.push(copy.clone()),
                Some(same) if *same == copy => {}
                Some(_) => continue,
            }
            return Ok(name);
        }
        Err(field.must_be("the name of one object, and the input has several that differ"))
    }
}
