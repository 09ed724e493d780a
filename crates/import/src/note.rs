//! What is said about the input.

use std::fmt;

use tranche_api::one_line;

/// What became of a field or an object, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NoteEffect {
    /// The rollouts that it bears on are suspended until someone has looked.
    Suspended,
    /// Nothing in the output stands for it.
    Lost,
    /// It is converted, and means something else now.
    Changed,
    /// Nothing in the input calls for this object.
    Unused,
}

/// One thing that did not carry over as it was.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// What became of it.
    pub effect: NoteEffect,
    /// The paths of the fields; none for the whole object.
    pub fields: Vec<String>,
    /// Why, and what to do. It may be empty.
    pub text: String,
}

/// The notes on one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remarks {
    /// Where it was read, its kind and its name.
    pub object: String,
    /// The notes, the gravest first.
    pub notes: Vec<Note>,
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let effect = match self.effect {
            NoteEffect::Suspended => "suspended",
            NoteEffect::Lost => "no equivalent",
            NoteEffect::Changed => "changed",
            NoteEffect::Unused => "unused",
        };
        let fields = self.fields.join(", ");
        let parts: Vec<&str> = [effect, &fields, &self.text].into_iter().filter(|part| !part.is_empty()).collect();
        f.write_str(&one_line(&parts.join(": "), usize::MAX))
    }
}

impl fmt::Display for Remarks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.object)?;
        self.notes.iter().try_for_each(|note| write!(f, "\n  {note}"))
    }
}
