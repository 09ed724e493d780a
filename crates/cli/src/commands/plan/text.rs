//! A plan, for a terminal.

use console::style;

use super::report::{Planned, Report, WEAKENED};
use crate::diff::coloured;

pub fn lines(report: &Report) -> Vec<String> {
    let mut rollouts = Vec::from_iter(&report.rollouts);
    rollouts.sort_by_key(|planned| planned.weakened.is_empty());
    let mut lines: Vec<_> = rollouts.into_iter().flat_map(of_rollout).collect();
    lines.extend(report.warnings.iter().map(|warning| format!("{} {warning}", style("Warning:").yellow())));
    lines.extend(report.conclusion().map(str::to_owned));
    lines
}

fn of_rollout(planned: &Planned) -> Vec<String> {
    let headline = if planned.halts.is_some() { style(planned.headline()).red() } else { style(planned.headline()) };
    let mut lines = vec![format!("{} {headline}", style(format!("Rollout {}", planned.name)).bold())];
    let indented = |lines: Vec<String>| lines.into_iter().map(|line| format!("  {line}"));
    lines.extend(indented(planned.schedule()));
    for (title, items) in planned.sections() {
        let styled = style(format!("{title}:"));
        lines.extend([String::new(), if title == WEAKENED { styled.red() } else { styled.yellow() }.to_string()]);
        lines.extend(indented(items));
    }
    let (diffs, more) = planned.shown_diffs();
    for (title, diff) in diffs {
        lines.extend([String::new(), style(format!("{title}:")).bold().to_string()]);
        lines.extend(diff.lines().map(coloured));
    }
    lines.extend(indented(Vec::from_iter(more)).chain([String::new()]));
    lines
}
