//! A plan, as a comment on a pull request. Whatever the files or a member supply stays text.

use super::report::{Planned, Report};

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_BYTES: usize = 60_000;

pub fn page(report: &Report) -> String {
    let verdict = match report.conclusion() {
        Some(conclusion) => conclusion,
        None if report.ok => "Clusters would change.",
        None => "**A rollout would halt, or a cluster would fail.**",
    };
    let mut blocks = vec!["## tranche plan".to_owned(), verdict.to_owned()];
    if !report.warnings.is_empty() {
        blocks.extend(["**Warnings**".into(), list(&report.warnings)]);
    }
    let mut rollouts = Vec::from_iter(&report.rollouts);
    rollouts.sort_by_key(|planned| planned.weakened.is_empty());
    let summaries: Vec<_> = rollouts.iter().map(|planned| summary(planned)).collect();
    // Each rollout's summary comes before any diff has a claim to the room.
    let mut room = MAX_BYTES.saturating_sub(blocks.iter().chain(&summaries).map(|block| block.len() + 2).sum());
    for (planned, summary) in rollouts.into_iter().zip(summaries) {
        blocks.push(summary);
        let ((diffs, more), mut left_out) = (planned.shown_diffs(), 0);
        for block in diffs.into_iter().map(|(title, diff)| folded(&title, diff)) {
            match room.checked_sub(block.len() + 2) {
                Some(left) => {
                    room = left;
                    blocks.push(block);
                }
                None => left_out += 1,
            }
        }
        blocks.extend(
            (left_out > 0).then(|| format!("Too large for a comment: {}.", tranche_api::count(left_out, "diff"))),
        );
        blocks.extend(more.map(|more| text(&more)));
    }
    let mut page = blocks.join("\n\n");
    if let Some(start) = page.get(..page.floor_char_boundary(MAX_BYTES + 4000)).filter(|start| start.len() < page.len())
    {
        page = format!(
            "{}\n\nThe rest is too large for a comment.",
            start.rsplit_once('\n').map_or(start, |(whole, _)| whole)
        );
    }
    page
}

fn summary(planned: &Planned) -> String {
    let mut blocks = vec![format!("### Rollout {}", text(&planned.name)), format!("It {}.", text(&planned.headline()))];
    blocks.extend(Some(list(&planned.schedule())).filter(|list| !list.is_empty()));
    blocks.extend(planned.sections().into_iter().flat_map(|(title, items)| [format!("**{title}**"), list(&items)]));
    blocks.join("\n\n")
}

fn list(items: &[String]) -> String {
    items.iter().map(|item| format!("- {}", text(item))).collect::<Vec<_>>().join("\n")
}

/// The title is clusters' names, which hold no markup.
fn folded(title: &str, diff: &str) -> String {
    let longest_run = diff.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, title) = ("`".repeat(longest_run.max(2) + 1), title.replace('&', "&amp;").replace('<', "&lt;"));
    format!("<details><summary>{title}</summary>\n\n{fence}diff\n{}\n{fence}\n\n</details>", diff.trim_end())
}

/// One line with no markup. A zero-width space keeps an `@` from calling anyone.
fn text(words: &str) -> String {
    let escaped = |c| match c {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '#' | '|' | '~' | '$' | '!' => format!("\\{c}"),
        '@' => "@\u{200b}".into(),
        c => c.into(),
    };
    tranche_api::one_line(words, 2000).chars().map(escaped).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diff::Diff;

    #[test]
    fn a_manifest_cannot_leave_its_fence_and_a_large_diff_gives_way() {
        let diff = |diff: String| Diff { clusters: vec!["edge-1".into()], diff };
        let diffs = vec![diff("+a".repeat(MAX_BYTES)), diff("+a: |\n ````\n+ <img>".into())];
        let planned =
            Planned { name: "web".into(), weakened: vec!["<b>@all\n# x".into()], diffs, ..Planned::default() };
        let page = page(&Report { rollouts: vec![planned], ..Report::default() });
        for words in ["`````diff\n+a: |", "- \\<b\\>@\u{200b}all \\# x", "Too large for a comment: 1 diff."] {
            assert!(page.contains(words) && page.len() < 1000, "{page}");
        }
    }
}
