//! One seed: a first run, an edit that another may overtake, a bad version, its rollback, a fix, and the rollout's deletion.

use std::sync::Arc;

use serde_json::{Value, json};
use tranche_e2e::{eventually, manifests::rollout};

use super::{
    fault::{Fault, Tally},
    fleet::{Fleet, MEMBERS, Planes, apply},
    judge::{Entry, Strategy, judge},
    status::Status,
    watches::{Luck, call},
    workload,
};

const ROLLOUT: &str = "clustergrouprollouts/web";
const GOOD: u64 = 3;
const BAD: u64 = 4;
const FIX: u64 = 5;

struct Story<'a> {
    fleet: Fleet<'a>,
    status: Status,
    strategy: Strategy,
    random: fastrand::Rng,
    /// The faults to come, the next last.
    faults: Vec<Fault>,
    struck: Vec<Fault>,
}

pub fn run(planes: &Planes, seed: u64, tally: &Tally) {
    let mut random = fastrand::Rng::with_seed(seed);
    let members = MEMBERS.len();
    let (canary, victim) = (random.usize(..members), random.usize(..members));
    let strategy = Strategy { members, canary, max_concurrency: random.usize(1..=2), sliding: random.bool() };
    let mut faults = Fault::of_seed(seed);
    // Any other fault may be followed by a new operator, which remembers nothing.
    faults.push(Fault::OperatorKilled);
    random.shuffle(&mut faults);
    let fleet = Fleet::begin(planes, Luck { seed, fails: (victim, BAD) }, tally);
    Story { status: Status::follow(&fleet.hub, &fleet.name), fleet, strategy, random, faults, struck: Vec::new() }
        .tell();
}

/// Whether a status is about this version of the policy, and has this phase.
fn is(status: &Value, version: u64, phase: &str) -> bool {
    status["inputs"][0]["generation"] == version && status["phase"] == phase
}

fn has_ended(status: &Value, version: u64, phase: &str) -> bool {
    let is_calm = ["inProgress", "failed"].iter().all(|state| status["summary"][state] == 0);
    is(status, version, phase) && is_calm && status["readiness"]["state"] == "Ready"
}

impl Story<'_> {
    fn tell(mut self) {
        let Strategy { canary, max_concurrency, sliding, .. } = self.strategy;
        let mode = if sliding { "Sliding" } else { "Batch" };
        let strategy = json!({"canaries": [MEMBERS[canary]], "maxConcurrency": max_concurrency, "mode": mode});
        self.edit(1);
        let spec = json!({"strategy": strategy, "deletionPolicy": "Delete"});
        apply(&self.fleet.hub, "clustergrouprollouts", &rollout("web", spec));
        self.succeed(1, 0);

        self.edit(2);
        if self.random.bool() {
            self.succeed(2, 2);
        } else {
            self.weather(2, |status| has_ended(status, 2, "Succeeded"));
        }
        self.edit(GOOD);
        self.succeed(GOOD, 2);

        self.edit(BAD);
        let has_failed =
            |status: &Value| is(status, BAD, "Halted") && status["failures"].to_string().contains("NotReady");
        self.weather(2, has_failed);
        let halted = self.wait(has_failed);
        // With the stable revision gone there is no way back, and the fix must get out all the same.
        if !self.has_lost_stable(&halted) {
            self.roll_back(&halted);
        }

        self.edit(FIX);
        self.succeed(FIX, self.faults.len());

        self.fleet.note(Entry::Delete);
        eventually(|| self.fleet.hub.try_call("DELETE", ROLLOUT, &Value::Null));
        self.wait(Value::is_null);
        self.fleet.rest(None);
        self.judge(&self.fleet.watches.whole(&self.fleet.members));
        for kind in ["rollouttargets", "secrets"] {
            let left = call(&self.fleet.hub, "GET", &format!("{kind}?labelSelector=tranche.dev/rollout"), &Value::Null);
            assert_eq!(left["items"], json!([]), "{kind} are left on the hub");
        }
    }

    fn edit(&self, version: u64) {
        self.fleet.note(Entry::Edit(version));
        apply(&self.fleet.hub, "fleetpolicies", &workload::policy(&self.fleet.name, version));
    }

    fn succeed(&mut self, version: u64, faults: usize) {
        let has_succeeded = |status: &Value| has_ended(status, version, "Succeeded");
        self.weather(faults, has_succeeded);
        self.wait(has_succeeded);
        self.fleet.rest(Some(version));
    }

    fn roll_back(&mut self, halted: &Value) {
        self.fleet.note(Entry::Rollback(GOOD));
        let request = json!({"id": "back", "action": "Rollback", "revision": halted["revision"]}).to_string();
        call(
            &self.fleet.hub,
            "MERGE",
            ROLLOUT,
            &json!({"metadata": {"annotations": {"tranche.dev/request": request}}}),
        );
        let is_back = |status: &Value| has_ended(status, BAD, "RolledBack");
        self.weather(3, is_back);
        if !self.has_lost_stable(halted) {
            self.wait(is_back);
            self.fleet.rest(Some(GOOD));
        }
    }

    fn has_lost_stable(&self, status: &Value) -> bool {
        let stable = status["stableRevision"].as_u64().unwrap();
        let path = format!("secrets/tranche.web.r{stable}");
        self.fleet.lost.contains(&stable)
            && eventually(|| self.fleet.hub.try_call("GET", &path, &Value::Null)).is_null()
    }

    /// Strikes with the next faults, each after a few more changes on the members, or at once if no more will come.
    fn weather(&mut self, faults: usize, is_over: impl Fn(&Value) -> bool) {
        for _ in 0..faults {
            let due = self.fleet.watches.count() + self.random.usize(..6);
            self.wait_until(|story, status| {
                story.fleet.watches.count() >= due || is_over(status) || story.is_stranded(status)
            });
            let fault = self.faults.pop().unwrap();
            self.struck.push(fault);
            self.fleet.strike(fault, &mut self.random);
        }
    }

    fn is_stranded(&self, status: &Value) -> bool {
        status["inputs"][0]["generation"] == BAD && self.has_lost_stable(status)
    }

    #[track_caller]
    fn wait(&mut self, check: impl Fn(&Value) -> bool) -> Arc<Value> {
        self.wait_until(|_, status| check(status))
    }

    /// Waits for the rollout's status to pass a check. It is null once the rollout is gone.
    #[track_caller]
    fn wait_until(&mut self, check: impl Fn(&Self, &Value) -> bool) -> Arc<Value> {
        eventually(|| {
            self.fleet.renew_credentials();
            let status = self.status.get();
            let message = crate::message(&status).as_str().unwrap_or_default();
            if check(self, &status) { Ok(status) } else { Err(format!("after {:?}: {message}", self.struck)) }
        })
    }

    fn judge(&self, history: &[Entry]) {
        let verdict = judge(self.strategy, history).map_err(|(place, breach)| {
            let lines: String = history[..=place].iter().map(|entry| format!("{entry:?}\n")).collect();
            format!("{lines}{breach:?} at the last of these, with {:?} and {:?}", self.strategy, self.struck)
        });
        assert!(verdict.is_ok(), "{}", verdict.unwrap_err());
    }
}
