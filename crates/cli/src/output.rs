//! Printing. Unlike `println!`, nothing here panics when the reader has gone.

use std::io::{self, Write};

use anyhow::Result;
use console::{Alignment, measure_text_width, pad_str, style};
use serde::Serialize;
use serde_json::{Value, json};

/// What `-o` takes.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum OutputFlag {
    Json,
    Yaml,
    /// More columns, and whole lists
    Wide,
    /// For `versions`
    Csv,
    /// For `plan`, as a comment on a pull request
    Markdown,
}

/// A format for programs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    Yaml,
}

impl OutputFlag {
    /// The format, for a command that has none of its own. `None` stands for text.
    pub fn format(self) -> Result<Option<Format>, &'static str> {
        match self {
            Self::Json => Ok(Some(Format::Json)),
            Self::Yaml => Ok(Some(Format::Yaml)),
            Self::Wide => Ok(None),
            Self::Csv => Err("only versions has -o csv. This command has json, yaml and wide"),
            Self::Markdown => Err("only plan has -o markdown. This command has json, yaml and wide"),
        }
    }
}

/// Prints text and a line break.
pub fn say(text: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
}

/// Prints a line on standard error, if anyone is there to read it.
pub fn remark(text: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// Asks whoever is at the terminal.
pub fn agrees(question: &str) -> Result<bool> {
    remark(format_args!("{question} [y/N]"));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Prints one value. In YAML it is a document of its own, so that several can follow each other.
pub fn print(value: &impl Serialize, format: Format) -> Result<()> {
    match format {
        Format::Json => say(serde_json::to_string_pretty(value)?),
        Format::Yaml => Ok(write!(io::stdout(), "---\n{}", serde_saphyr::to_string(value)?)?),
    }
}

/// Prints objects for `kubectl apply -f -`: as YAML documents, or as a JSON `List`.
pub fn print_objects(objects: &[Value], format: Option<Format>) -> Result<()> {
    match format {
        Some(Format::Json) => print(&json!({"apiVersion": "v1", "kind": "List", "items": objects}), Format::Json),
        _ => objects.iter().try_for_each(|object| print(object, Format::Yaml)),
    }
}

/// Lines up rows of cells, which may be coloured, under their titles.
pub fn titled_table(titles: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Vec<String> {
    let titles = titles.iter().map(|title| style(title).dim().to_string()).collect();
    let rows: Vec<Vec<String>> = std::iter::once(titles).chain(rows).collect();
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| measure_text_width(cell)).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| pad_str(cell, *width, Alignment::Left, None));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
