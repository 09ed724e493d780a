//! The record of every write that a run makes, to the hub or to a member, in order.
//!
//! It is compared with a stored one, so that a change of behaviour shows as a diff. `UPDATE_GENERATED=1` stores it anew.

use std::{
    fmt::{Display, Write},
    path::Path,
};

use jiff::Timestamp;

#[derive(Default)]
pub struct Journal {
    /// A line for each write: the time, and what is written, as JSON where it is stored as that.
    pub lines: String,
}

impl Journal {
    pub fn note(&mut self, now: Timestamp, write: impl Display) {
        writeln!(self.lines, "{now} {write}").unwrap();
    }
}

/// The text of a file in `tests/simulation/stored`.
fn stored(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/simulation/stored").join(name))
        .unwrap_or_default()
}

/// Stores this text if that has been asked for. Otherwise checks that it is what is stored.
#[track_caller]
pub fn compare(name: &str, text: &str) {
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        return std::fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/simulation/stored").join(name), text)
            .unwrap();
    }
    let stored = stored(name);
    let diff = similar::TextDiff::from_lines(&*stored, text).unified_diff().context_radius(2).to_string();
    assert!(diff.is_empty(), "{name} differs. If that is meant, run the test again with UPDATE_GENERATED=1\n{diff}");
}

impl Drop for Journal {
    /// A run that has broken a rule shows how it got there.
    fn drop(&mut self) {
        let lines: Vec<_> = self.lines.lines().collect();
        if std::thread::panicking() {
            eprintln!("The last writes:\n{}", lines[lines.len().saturating_sub(200)..].join("\n"));
        }
    }
}
