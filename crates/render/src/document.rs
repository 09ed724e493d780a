//! One object read from a file of manifests, the limits on such a file, and why one could not be read. Both the YAML and the
//! JSON reader give these.

use serde_json::Value;

/// The most bytes of manifests in one input, and in one revision.
pub const MAX_BYTES: usize = 32 << 20;
/// The deepest nesting. The largest CRDs in use reach about 45. A stored revision wraps each manifest in a few more
/// levels, and must stay inside the 128 that the JSON reader takes.
pub(crate) const MAX_DEPTH: usize = 100;

/// One object of an input.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    /// The line at which it, or the `List` that holds it, begins.
    pub line: u64,
    /// The object.
    pub value: Value,
}

/// Why an input could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    /// It is over [`MAX_BYTES`].
    #[error("it is larger than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    /// It begins like gzip and does not unpack.
    #[error("its gzip data is damaged")]
    Gzip,
    /// It is not text.
    #[error("line {0}: it is not UTF-8 text")]
    Encoding(u64),
    /// It is not YAML.
    #[error("line {line}: {problem}")]
    Syntax {
        /// Where.
        line: u64,
        /// What is wrong, without any of the input's text.
        problem: String,
    },
}

pub(crate) fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
