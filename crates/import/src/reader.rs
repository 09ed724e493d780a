//! Reading an object so that no field can be passed over in silence.

use std::{cell::RefCell, collections::HashSet, fmt::Display, ptr};

use serde_json::Value;
use tranche_api::{Labels, group_of, one_line};

use crate::{Note, NoteEffect, Remarks};

/// An object is malformed. Guessing what was meant could turn a rollout on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(String);

pub type Result<T> = std::result::Result<T, Unreadable>;

/// One object of the input.
pub struct InputObject {
    /// The object, for finding it. Reading it here marks nothing.
    pub value: Value,
    title: String,
    ledger: RefCell<Ledger>,
}

/// Values are known by their address, which holds since a source does not move while it is read.
#[derive(Default)]
struct Ledger {
    /// Maps and lists that were looked into. What they hold is accounted for item by item.
    opened: HashSet<usize>,
    /// Values that are accounted for, with all that they hold.
    taken: HashSet<usize>,
    notes: Vec<Note>,
}

/// A place in a source, which may be empty.
#[derive(Clone)]
pub struct Field<'a> {
    source: &'a InputObject,
    path: String,
    value: &'a Value,
}

fn address(value: &Value) -> usize {
    ptr::from_ref(value).addr()
}

impl InputObject {
    pub fn new(place: String, value: Value) -> Result<Self> {
        let (Some(_), Some(kind)) = (value["apiVersion"].as_str(), value["kind"].as_str()) else {
            return Err(Unreadable(format!(
                "{place}: it is not a Kubernetes object: it needs an apiVersion and a kind"
            )));
        };
        let name = ["namespace", "name"].map(|key| value["metadata"][key].as_str());
        let name = name.into_iter().flatten().collect::<Vec<_>>().join("/");
        let title = format!("{place}: {}", one_line(&format!("{kind} {name}"), 400));
        Ok(Self { value, title, ledger: RefCell::default() })
    }

    pub fn group(&self) -> &str {
        group_of(self.value["apiVersion"].as_str().unwrap_or_default())
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group() == group && self.value["kind"] == kind
    }

    pub fn name(&self) -> &str {
        self.value["metadata"]["name"].as_str().unwrap_or_default()
    }

    /// Its namespace, supposing that its kind has one.
    pub fn namespace(&self) -> &str {
        self.value["metadata"]["namespace"].as_str().filter(|it| !it.is_empty()).unwrap_or("default")
    }

    pub fn root(&self) -> Field<'_> {
        Field { source: self, path: String::new(), value: &self.value }
    }

    /// Whether a note on it suspends the rollouts that it bears on.
    pub fn suspends(&self) -> bool {
        self.ledger.borrow().notes.iter().any(|note| note.effect == NoteEffect::Suspended)
    }

    /// Its notes, with one for whatever was not read.
    pub fn remarks(&self) -> Remarks {
        for field in self.root().unread() {
            if field.path.is_empty() {
                field.note(NoteEffect::Unused, "nothing that was converted selects or names it");
            } else {
                field.note(NoteEffect::Lost, "");
            }
        }
        let mut notes = self.ledger.borrow().notes.clone();
        notes.sort_by_key(|note| note.effect);
        Remarks { object: self.title.clone(), notes }
    }
}

impl<'a> Field<'a> {
    /// Its value, without accounting for it.
    pub fn peek(&self) -> &'a Value {
        self.value
    }

    pub fn is_given(&self) -> bool {
        !self.value.is_null()
    }

    /// Its value, all of which the caller accounts for.
    pub fn take(&self) -> &'a Value {
        self.source.ledger.borrow_mut().taken.insert(address(self.value));
        self.value
    }

    fn child(&self, key: &str) -> Self {
        let path = if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) };
        Self { source: self.source, path, value: &self.value[key] }
    }

    fn children(&self) -> Vec<Self> {
        let item = |(index, value)| Self { source: self.source, path: format!("{}[{index}]", self.path), value };
        match self.value {
            Value::Object(fields) => fields.keys().map(|key| self.child(key)).collect(),
            Value::Array(items) => items.iter().enumerate().map(item).collect(),
            _ => Vec::new(),
        }
    }

    fn open(&self, fits: bool, wanted: &str) -> Result<()> {
        if self.is_given() && !fits {
            return Err(self.must_be(wanted));
        }
        self.source.ledger.borrow_mut().opened.insert(address(self.value));
        Ok(())
    }

    pub fn get(&self, key: &str) -> Result<Self> {
        self.open(self.value.is_object(), "a map").map(|()| self.child(key))
    }

    pub fn items(&self) -> Result<Vec<Self>> {
        self.open(self.value.is_array(), "a list").map(|()| self.children())
    }

    fn scalar<T>(&self, read: impl Fn(&'a Value) -> Option<T>, wanted: &str) -> Result<Option<T>> {
        self.is_given().then(|| read(self.take()).ok_or_else(|| self.must_be(wanted))).transpose()
    }

    /// An empty string is none, as in Go.
    pub fn text(&self) -> Result<Option<&'a str>> {
        Ok(self.scalar(Value::as_str, "a string: put it in quotes")?.filter(|text| !text.is_empty()))
    }

    pub fn required_text(&self) -> Result<&'a str> {
        self.text()?.ok_or_else(|| self.must_be("given"))
    }

    pub fn flag(&self) -> Result<Option<bool>> {
        self.scalar(Value::as_bool, "true or false, without quotes")
    }

    pub fn number(&self) -> Result<Option<i64>> {
        self.scalar(Value::as_i64, "a whole number, without quotes")
    }

    /// One of these words, in any case.
    pub fn word(&self, words: &[&'static str]) -> Result<Option<&'static str>> {
        let known = |text: &str| words.iter().copied().find(|word| word.eq_ignore_ascii_case(text));
        let unknown = || self.must_be(&format!("one of {}", words.join(", ")));
        self.text()?.map(|text| known(text).ok_or_else(unknown)).transpose()
    }

    /// A list of names, each once.
    pub fn names(&self) -> Result<Vec<&'a str>> {
        let (mut names, mut seen) =
            (self.items()?.iter().map(Self::required_text).collect::<Result<Vec<_>>>()?, HashSet::new());
        names.retain(|name| seen.insert(*name));
        Ok(names)
    }

    pub fn labels(&self) -> Result<Labels> {
        let read = |value: &Value| serde_json::from_value(value.clone()).ok();
        Ok(self.scalar(read, "a map of strings: put the values in quotes")?.unwrap_or_default())
    }

    /// Accounts for the parts of it that are in `kept`, and for the empty ones, which a serializer leaves out.
    pub fn take_as(&self, kept: &Value) {
        let is_empty =
            |it: &Value| it == "" || it.as_array().is_some_and(Vec::is_empty) || *it == serde_json::json!({});
        if self.value == kept || is_empty(self.value) {
            self.take();
        } else if !kept.is_null() {
            self.source.ledger.borrow_mut().opened.insert(address(self.value));
            match self.value {
                Value::Object(fields) => fields.keys().for_each(|key| self.child(key).take_as(&kept[key])),
                _ => self.children().iter().enumerate().for_each(|(index, item)| item.take_as(&kept[index])),
            }
        }
    }

    /// Reads documents that were parsed out of this string as if they were its items.
    pub fn within(&self, documents: Value, read: impl FnOnce(Field) -> Result<()>) -> Result<()> {
        let inner = InputObject { value: documents, title: self.source.title.clone(), ledger: RefCell::default() };
        let root = Field { source: &inner, path: self.path.clone(), value: &inner.value };
        read(root.clone())?;
        root.unread().iter().for_each(|field| field.note(NoteEffect::Lost, ""));
        self.source.ledger.borrow_mut().notes.extend(inner.ledger.take().notes);
        Ok(())
    }

    /// The outermost parts of it that nothing has accounted for.
    pub fn unread(&self) -> Vec<Self> {
        let (ledger, at) = (self.source.ledger.borrow(), address(self.value));
        if !self.is_given() || ledger.taken.contains(&at) {
            Vec::new()
        } else if ledger.opened.contains(&at) {
            self.children().iter().flat_map(Self::unread).collect()
        } else {
            vec![self.clone()]
        }
    }

    /// For fields that choose clusters, where one that is not understood may have chosen fewer.
    pub fn suspend_for_unread(&self) {
        for field in self.unread() {
            field.leave_out(NoteEffect::Suspended, "no equivalent, and without it more may be selected");
        }
    }

    /// Says something of it, together with the other fields of which the same is said.
    pub fn note(&self, effect: NoteEffect, text: impl Display) {
        let (notes, text) = (&mut self.source.ledger.borrow_mut().notes, text.to_string());
        let path = Some(self.path.clone()).filter(|path| !path.is_empty());
        match notes.iter_mut().find(|note| note.effect == effect && note.text == text) {
            Some(note) => note.fields.extend(path.filter(|path| !note.fields.contains(path))),
            None => notes.push(Note { effect, fields: path.into_iter().collect(), text }),
        }
    }

    /// Accounts for all of it with a note, if it is there.
    pub fn leave_out(&self, effect: NoteEffect, text: impl Display) {
        if !self.take().is_null() {
            self.note(effect, text);
        }
    }

    pub fn must_be(&self, wanted: &str) -> Unreadable {
        let path = if self.path.is_empty() { "it" } else { &self.path };
        Unreadable(format!("{}: {}", self.source.title, one_line(&format!("{path} must be {wanted}"), 1000)))
    }

    /// Accounts for what identifies a resource, and returns its name.
    pub fn identity(&self) -> Result<&'a str> {
        self.get("apiVersion")?.take();
        self.get("kind")?.take();
        let metadata = self.get("metadata")?;
        metadata.get("namespace")?.text()?;
        metadata.get("name")?.required_text()
    }
}
