//! `tranche demo`.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use tranche_e2e::{Turn, binary};

#[test]
fn the_demo_shows_its_acts_and_keeps_the_fleet_until_it_is_interrupted() {
    let _turn = Turn::wait();
    let mut demo =
        Command::new(binary()).args(["demo", "--keep"]).stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(demo.stdout.take().unwrap()).lines().map(Result::unwrap);
    let shown: Vec<_> = lines.by_ref().take_while(|line| !line.starts_with("The operator's log")).collect();
    let kubeconfig = shown.iter().find_map(|line| line.trim().strip_prefix("export KUBECONFIG=")).unwrap_or_default();
    let status = Command::new(binary()).args(["--kubeconfig", kubeconfig, "status", "web"]).output().unwrap();
    Command::new("sh").args(["-c", "kill -INT $0", &demo.id().to_string()]).status().unwrap();
    assert_eq!(demo.wait().unwrap().code(), Some(0), "{shown:#?}");

    for words in [
        "Revision 1 is on 6 of 6",
        "Rolled back from revision 2 to 1: the canary edge-1 failed",
        "ImagePullBackOff",
        "Revision 3 is on 6 of 6",
        "edge-2, edge-4, edge-6 serve mirror",
    ] {
        assert!(shown.iter().any(|line| line.contains(words)), "no {words:?} in {shown:#?}");
    }
    assert!(String::from_utf8_lossy(&status.stdout).contains("Succeeded, revision 4"), "{status:?}");
    assert!(!std::path::Path::new(kubeconfig).exists());
}
