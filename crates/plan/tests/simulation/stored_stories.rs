//! Stories that are kept whole, as a user would watch them: each write, and each change of what the status says. Read their
//! files in `stored` to see what the planner does, and their diffs to see what a change to it does.

use serde_json::{Value, json};
use tranche_api::RequestAction;

use crate::{fleet::Fleet, journal, stories::release_that_breaks_on};

/// Three clusters that have succeeded with revision 1, and whose Deployments take 10 s.
fn three(strategy: Value) -> Fleet {
    let mut fleet = Fleet::new(3, json!({})).settled().with(json!({"strategy": strategy}));
    fleet.members.values_mut().for_each(|member| member.delay = jiff::SignedDuration::from_secs(10));
    fleet.journal.lines.clear();
    fleet
}

/// A write of JSON is cut down to the fields that tell the story.
fn shorten(line: &str) -> String {
    if let Some((start, _)) = line.split_once(" inventory ") {
        return format!("{start} inventory");
    }
    let Some((start, document)) = line.find(" {\"").map(|at| line.split_at(at)) else { return line.into() };
    let document: Value = serde_json::from_str(document).unwrap();
    let fields = ["/number", "/cause", "/action", "/revision", "/batch", "/phase", "/state", "/reason", "/message"];
    let fields = fields.into_iter().chain(["/conditions/0/reason", "/conditions/0/message"]);
    let shown = fields
        .filter_map(|field| Some((field.rsplit('/').next()?, document.pointer(field).filter(|it| !it.is_object())?)));
    shown.fold(start.into(), |line, (name, value)| format!("{line} {name}={value}"))
}

#[track_caller]
fn compare(name: &str, fleet: &Fleet) {
    let mut lines: Vec<_> = fleet.journal.lines.lines().map(shorten).collect();
    lines.dedup();
    journal::compare(name, &(lines.join("\n") + "\n"));
}

#[test]
fn a_canary_soaks_and_a_stage_waits_for_its_approval() {
    let stages = json!([{"name": "production", "clusterSelector": {}, "approval": "Required"}]);
    let mut fleet = three(json!({"canaries": ["edge-1"], "soak": "5m", "maxConcurrency": 2, "stages": stages}));
    fleet.edit("web");
    fleet.run_for("1h");
    fleet.approve_with(json!({"stage": "production"}));
    compare("approval.txt", &fleet.settled());
}

#[test]
fn a_failure_is_rolled_back_and_then_retried() {
    let mut fleet = three(json!({"onFailure": "Rollback", "batchTimeout": "2m"}));
    release_that_breaks_on(&mut fleet, &["edge-2"]);
    fleet.member("edge-2").breaks.clear();
    fleet.ask(RequestAction::Retry, None);
    compare("rollback.txt", &fleet.settled());
}

#[test]
fn an_offline_cluster_is_skipped_and_catches_up() {
    let mut fleet = three(json!({"maxUnreachable": 1}));
    fleet.member("edge-2").offline = true;
    fleet.edit("web");
    fleet.run_for("1h");
    fleet.member("edge-2").offline = false;
    compare("offline.txt", &fleet.settled());
}
