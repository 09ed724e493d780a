//! Writing a YAML alias out as the value that it stands for, so that the value under its anchor can change alone.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

/// What aliases may add to a text. The reader has bounded their number, and not the length of what they repeat.
const MAX_ADDED_BYTES: usize = 1 << 20;

/// The aliases of a text's first document.
pub struct Aliases {
    /// Where each is, and its anchor.
    uses: Vec<(Range<usize>, usize)>,
    /// Each anchored value in flow style, with its plain scalars spelled as they were.
    values: HashMap<usize, String>,
}

/// A list or a map that is being read: its anchor, whether it is a map, and its items so far.
type Open = (usize, bool, Vec<String>);

impl Aliases {
    pub fn new(text: &str) -> Option<Self> {
        let (mut uses, mut values, mut open) = (Vec::new(), HashMap::new(), Vec::<Open>::new());
        let mut added = 0;
        for event in Parser::new_from_str(text) {
            let (event, span) = event.ok()?;
            let (anchor, flow) = match event {
                Event::DocumentEnd { .. } => break,
                Event::MappingStart { anchor_id, .. } | Event::SequenceStart { anchor_id, .. } => {
                    open.push((anchor_id, matches!(event, Event::MappingStart { .. }), Vec::new()));
                    continue;
                }
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => match open.pop()? {
                    (anchor, true, items) => (
                        anchor,
                        format!("{{{}}}", items.chunks(2).map(|pair| pair.join(": ")).collect::<Vec<_>>().join(", ")),
                    ),
                    (anchor, false, items) => (anchor, format!("[{}]", items.join(", "))),
                },
                Event::Scalar { value, style, anchor_id, tag, .. } => {
                    (anchor_id, scalar(&value, matches!(style, ScalarStyle::Plain { .. }) && tag.is_none()))
                }
                Event::Alias { anchor_id, .. } => {
                    uses.push((span.byte_range()?, anchor_id));
                    let value: &String = values.get(&anchor_id)?;
                    added = Some(added + value.len()).filter(|added| *added <= MAX_ADDED_BYTES)?;
                    (0, value.clone())
                }
                _ => continue,
            };
            values.extend((anchor != 0).then(|| (anchor, flow.clone())));
            open.last_mut().into_iter().for_each(|(.., items)| items.push(flow.clone()));
        }
        Some(Self { uses, values })
    }

    /// The anchors that have an alias.
    pub fn anchors(&self) -> BTreeSet<usize> {
        self.uses.iter().map(|(_, anchor)| *anchor).collect()
    }

    /// The text, with the aliases of these anchors written out.
    pub fn written_out(&self, text: &str, anchors: &BTreeSet<usize>) -> Option<String> {
        let (mut written, mut done) = (String::new(), 0);
        for (range, anchor) in self.uses.iter().filter(|(_, anchor)| anchors.contains(anchor)) {
            written.extend([text.get(done..range.start)?, self.values.get(anchor)?]);
            done = range.end;
        }
        Some(written + text.get(done..)?)
    }
}

/// A plain scalar with any of these characters can only be text, and may not stand unquoted in flow style.
fn scalar(value: &str, is_plain: bool) -> String {
    match value {
        "" if is_plain => "null".into(),
        _ if is_plain && !value.contains([',', '[', ']', '{', '}', '?', '\n']) => value.into(),
        _ => Value::from(value).to_string(),
    }
}
