//! Progress on stderr: a bar on a terminal, and one plain line anywhere else.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Announces `task` and returns a bar that counts to `bytes`. The bar goes away when it is dropped.
pub(super) fn start(task: &str, bytes: Option<u64>) -> ProgressBar {
    eprintln!("{task}");
    let (bar, template) = match bytes {
        Some(bytes) => (ProgressBar::new(bytes), "  [{bar:40}] {percent:>3}%  {elapsed}"),
        None => (ProgressBar::no_length(), "  {spinner} {bytes}  {elapsed}"),
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style.progress_chars("=> ")).with_finish(ProgressFinish::AndClear)
}
