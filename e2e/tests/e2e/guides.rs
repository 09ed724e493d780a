//! The tutorial and the guides, run as a reader would: on `tranche sandbox`, in one shell, with `examples/fleet`.

use std::{
    collections::BTreeSet,
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::symlink,
    process::{Child, Command, Stdio},
};

use tranche_e2e::{Ran, Turn, binary, repository};

struct Sandbox(Child);

impl Drop for Sandbox {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A `sh` block whole, or one command of a `console` block with the lines that the page shows under it.
struct Step {
    command: String,
    shown: Vec<String>,
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::<Step>::new();
    for (language, block) in page.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        match language {
            "sh" => steps.push(Step { command: block.to_owned(), shown: Vec::new() }),
            "console" => block.lines().for_each(|line| match line.strip_prefix("$ ") {
                Some(command) => steps.push(Step { command: command.to_owned(), shown: Vec::new() }),
                None => steps.last_mut().unwrap().shown.push(line.to_owned()),
            }),
            _ => {}
        }
    }
    steps
}

/// Without what differs from run to run: widths, times, digests and generated names. A version stays.
fn steady(text: &str) -> String {
    let word = |word: &str| {
        let is_version = word.split('.').count() == 3;
        let is_name = word.trim_matches(|c: char| !c.is_alphanumeric()).strip_prefix("edge-").is_some();
        if word.contains(|c: char| c.is_ascii_digit()) && !is_version && !is_name { "#" } else { word }.to_owned()
    };
    text.split_whitespace().map(word).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_command_of_the_tutorial_and_the_guides_works_and_prints_what_is_shown() {
    let _turn = Turn::wait();
    let tutorial = fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let start = tutorial.lines().find_map(|line| line.strip_prefix("cargo run -- ")).unwrap();
    let mut sandbox = Sandbox(Command::new(binary()).args(start.split(' ')).stdout(Stdio::piped()).spawn().unwrap());
    let said = BufReader::new(sandbox.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let said: Vec<_> = said.take_while(|line| !line.starts_with("The operator's log")).collect();
    let exports: Vec<_> = said.into_iter().filter(|line| line.starts_with("  export ")).collect();

    let linked: Vec<_> = tutorial.split("](guides/").skip(1).filter_map(|rest| rest.split(')').next()).collect();
    let files = fs::read_dir(repository().join("docs/guides"))
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap());
    assert_eq!(BTreeSet::from_iter(files), BTreeSet::from_iter(linked.iter().map(|name| (*name).to_owned())));
    let guides = linked.iter().map(|name| fs::read_to_string(repository().join("docs/guides").join(name)).unwrap());
    let steps: Vec<_> = [tutorial.clone()].into_iter().chain(guides).flat_map(|page| steps(&page)).collect();

    let home = tempfile::tempdir().unwrap();
    symlink(repository().join("examples"), home.path().join("examples")).unwrap();
    let run = |(index, Step { command, .. }): (usize, &Step)| {
        let check = if command.ends_with("# exits 1") { "&& exit 1 || [ $? = 1 ]" } else { "" };
        format!("{{ {command}\n}} >\"$HOME/{index}.out\" 2>&1 {check}")
    };
    let script = exports.into_iter().chain(steps.iter().enumerate().map(run)).collect::<Vec<_>>().join("\n");
    let mut shell = Command::new("timeout");
    shell.args(["400", "bash", "-eo", "pipefail", "-c", &script]).current_dir(home.path()).env("HOME", home.path());
    let cache =
        std::env::var_os("XDG_CACHE_HOME").unwrap_or_else(|| std::env::home_dir().unwrap().join(".cache").into());
    let ran = Ran::from(shell.env("XDG_CACHE_HOME", cache), b"");

    let (mut log, mut missing) = (String::new(), Vec::new());
    for (index, Step { command, shown }) in steps.iter().enumerate() {
        let Ok(printed) = fs::read_to_string(home.path().join(format!("{index}.out"))) else { break };
        // A page cuts a long line, or leaves lines out, with three dots.
        let mut parts = shown.iter().flat_map(|line| line.split("...")).map(steady);
        missing.extend(parts.find(|part| !steady(&printed).contains(part)).map(|part| format!("{command}: {part}")));
        log += &format!("$ {command}\n{printed}");
    }
    println!("{log}");
    assert!(ran.code == Some(0) && missing.is_empty(), "{ran:?}\n{missing:#?}");
}
