//! The examples in `--help`, and the name that the program goes by.

use std::path::Path;

use clap::Command;

const EXAMPLES: &[(&str, &[&str])] = &[
    ("approve", &["tranche approve web", "tranche approve web --emergency --reason CVE-2026-1234"]),
    (
        "completions",
        &["source <(tranche completions bash)", "tranche completions fish > ~/.config/fish/completions/tranche.fish"],
    ),
    ("crds", &["tranche crds | kubectl apply -f -"]),
    ("demo", &["tranche demo --keep"]),
    ("describe", &["tranche describe cluster/edge-2", "tranche describe policy/web -o yaml"]),
    ("drift", &["tranche drift web --cluster edge-2"]),
    (
        "freeze",
        &[
            "tranche freeze incident --reason INC-4711",
            "tranche freeze eu -l region=eu --for 2h --reason outage",
            "tranche freeze refit --cluster edge-2 --skip --reason refit",
        ],
    ),
    ("unfreeze", &["tranche unfreeze incident"]),
    ("supersede", &["tranche supersede web"]),
    ("health", &["kubectl get deployments -o yaml | tranche health -f -"]),
    ("diff", &["tranche diff web", "tranche diff web 3 5"]),
    (
        "history",
        &[
            "tranche history --since 7d",
            "tranche history --since 2026-12-22 --until 2026-12-23",
            "tranche history web --revision 3",
        ],
    ),
    ("version", &["tranche version --client"]),
    ("versions", &["tranche versions", "tranche versions --policy web -l region=eu -o csv"]),
    ("agent", &["tranche agent -n tranche-agent-production"]),
    (
        "join",
        &[
            "tranche -n production join edge-1 --member-kubeconfig edge-1.yaml --label region=eu",
            "tranche -n production join shop --member-kubeconfig eks.yaml --identity deployer,roleARN=arn:aws:iam::111122223333:role/tranche",
            "tranche -n production join store-17 --agent > agent.yaml",
        ],
    ),
    (
        "operator",
        &[
            "tranche operator --log-format text",
            "tranche operator --lease tranche-system/tranche --clusters-from argocd:argocd=production",
        ],
    ),
    (
        "pack",
        &[
            "helm template web ./chart -n web --include-crds | tranche pack web --target-namespace web -f - | kubectl apply -f -",
        ],
    ),
    ("notify", &["tranche notify slack --test"]),
    ("pause", &["tranche pause web"]),
    (
        "plan",
        &[
            "tranche plan -f fleet/",
            "tranche plan --delete override/eu-mirror",
            "tranche plan --base main/fleet -R -f fleet/ -o markdown --fail-on removal,warning",
        ],
    ),
    ("render", &["tranche render -f fleet/ --cluster edge-1"]),
    (
        "restore",
        &[
            "tranche restore web --list",
            "tranche restore web --cluster edge-2",
            "tranche restore web --cluster edge-2 --resume",
        ],
    ),
    ("resume", &["tranche resume web"]),
    ("retry", &["tranche retry web"]),
    ("rollback", &["tranche rollback web --dry-run", "tranche rollback web --wait", "tranche rollback web --to 3"]),
    ("sandbox", &["tranche sandbox --members 5"]),
    ("status", &["tranche status -A", "tranche status web --watch --timeout 30m", "tranche status web --all -o json"]),
    ("unjoin", &["tranche unjoin edge-1"]),
];

/// Adds the examples. Run as kubectl's plugin, the usage says `kubectl tranche`.
pub fn complete(mut program: Command) -> Command {
    for (name, examples) in EXAMPLES {
        program = program.mut_subcommand(name, |it| it.after_help(format!("Examples:\n  {}", examples.join("\n  "))));
    }
    let called = std::env::args_os().next().unwrap_or_default();
    match Path::new(&called).file_stem().is_some_and(|name| name == "kubectl-tranche") {
        true => program.bin_name("kubectl tranche"),
        false => program,
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_has_examples_that_parse() {
        let program = super::complete(crate::Arguments::command());
        for command in program.get_subcommands() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let calls = help.lines().flat_map(|line| line.split(['|', '>', '(', ')', '#'])).map(str::trim);
            let calls: Vec<_> = calls.filter(|call| call.starts_with("tranche ")).collect();
            assert!(!calls.is_empty(), "{} has no example", command.get_name());
            for call in calls {
                program.clone().try_get_matches_from(call.split_whitespace()).unwrap();
            }
        }
    }
}
