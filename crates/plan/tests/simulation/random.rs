//! Seeded fleets, put through failures, edits, joins and restarts.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use jiff::SignedDuration;
use serde_json::json;
use tranche_api::{Amount, DeletionPolicy, Phase, PreCache, Reason, RequestAction, digest};

use crate::{fleet::Fleet, gates, journal, member::Member, release::Release};

/// How many seeds run by default. A digest of each one's writes is stored.
const STORED_SEEDS: u64 = 300;

/// `TRANCHE_SEEDS=10000` runs more, and `TRANCHE_SEEDS=17..18` runs one again. `TRANCHE_SEEDS=3..7000/7` runs every seventh, which
/// are those with agents. `TRANCHE_JOURNALS=FOLDER` keeps each seed's writes there, to be compared with those of another commit.
#[test]
fn no_rule_is_broken_and_every_run_ends() {
    let seeds = std::env::var("TRANCHE_SEEDS").unwrap_or(STORED_SEEDS.to_string());
    let (seeds, step) = seeds.split_once('/').map_or((&*seeds, 1), |(seeds, step)| (seeds, step.parse().unwrap()));
    let (first, end) = seeds.split_once("..").unwrap_or(("0", seeds));
    let (next, end) = (AtomicU64::new(first.parse().unwrap()), end.parse().unwrap());
    let (failed, digests) = (Mutex::new(Vec::new()), Mutex::new(BTreeMap::new()));
    let work = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(step, Ordering::Relaxed));
        for seed in seeds.take_while(|seed| *seed < end && failed.lock().unwrap().len() < 10) {
            let outcome =
                std::thread::Builder::new().name(format!("seed {seed}")).spawn(move || run(seed)).unwrap().join();
            let Ok(writes) = outcome else {
                failed.lock().unwrap().push(seed);
                continue;
            };
            if let Some(folder) = std::env::var_os("TRANCHE_JOURNALS") {
                std::fs::write(Path::new(&folder).join(seed.to_string()), &writes).unwrap();
            }
            let line = format!("seed {seed}: {} writes, {}\n", writes.lines().count(), digest(&writes));
            digests.lock().unwrap().insert(seed, line);
        }
    };
    std::thread::scope(|scope| {
        (0..std::thread::available_parallelism().unwrap().get()).for_each(|_| drop(scope.spawn(work)))
    });
    assert_eq!(*failed.lock().unwrap(), [0; 0], "these seeds fail");
    if (first, end, step) == ("0", STORED_SEEDS, 1) {
        journal::compare("seeds.txt", &digests.into_inner().unwrap().into_values().collect::<String>());
    }
}

/// Each of these reaches a corner that the stored seeds do not: a gate that cannot run on a cluster that was behind, a retry of a
/// cluster that had nothing to take back, a webhook whose own change is refused, a rollback before its run has a record, two
/// retries in a row of a change that is held back, a stop just after a turn has begun with a deletion, and a run that ends with pulls
/// queued and none begun.
#[test]
fn rare_corners_break_no_rule() {
    [5623, 1471, 3316, 6273, 1851, 9492, 3167].map(run).iter().for_each(|writes| assert!(!writes.is_empty()));
}

/// Returns the run's writes.
fn run(seed: u64) -> String {
    let mut fleet = some_fleet(seed);
    let mut releases = vec![fleet.release.clone().unwrap()];
    // Most fleets begin with a stable revision, so that there is something to roll back to.
    if !seed.is_multiple_of(4) {
        see_through(&mut fleet);
    }
    for _ in 0..40 {
        disturb(&mut fleet, &mut releases);
        if has_tests(seed) {
            disturb_tests(&mut fleet);
        }
        if fleet.has_agents() {
            disturb_agents(&mut fleet);
        }
        let most = fleet.random.choice([0, 3, 20, 120, 900]).unwrap();
        let pause = SignedDuration::from_millis(fleet.random.i64(0..=most * 1000));
        fleet.run_until(fleet.now + pause);
    }
    mend(&mut fleet, releases.pop().unwrap());
    see_through(&mut fleet);
    assert_eq!(fleet.reason(), "Succeeded", "rule 6: it does not recover: {}", fleet.message());
    let release = fleet.release.clone().unwrap();
    for (name, cluster) in &fleet.clusters {
        let wanted = release.wanted(cluster.labels()).into_iter().flat_map(|policy| policy.objects);
        let mut wanted: Vec<_> = wanted.map(|object| (object.id, object.digest)).collect();
        wanted.sort();
        let held: Vec<_> = fleet.members[name].objects.iter().map(|(id, it)| (id.clone(), it.digest.clone())).collect();
        assert_eq!(held, wanted, "{name} ends with other objects than it should");
        assert!(fleet.members[name].pods_until.is_none(), "{name} is left with pods that pull");
        assert!(fleet.members[name].undo.is_none(), "undo: {name} is left with one");
        assert!(fleet.members[name].edited.is_empty(), "rule 10: {name} is left drifted");
    }

    assert!(!fleet.is_paged(), "notifiers: the last word is of trouble");

    let writes = (fleet.hub_writes, fleet.member_writes());
    fleet.restart();
    fleet.run_for("24h");
    assert_eq!((fleet.hub_writes, fleet.member_writes()), writes, "a settled fleet is written to");
    wind_up(&mut fleet);
    std::mem::take(&mut fleet.journal.lines)
}

/// Gives a run only what its status asks for: an approval, or a retry.
fn see_through(fleet: &mut Fleet) {
    for _ in 0..12 {
        fleet.run_for("24h");
        match fleet.status().awaited_approval.clone() {
            Some(stage) => fleet.approve_with(json!({"stage": stage})),
            None if fleet.phase() == Phase::RolledBack => fleet.ask(RequestAction::Retry, None),
            None if fleet
                .status()
                .failures
                .iter()
                .any(|it| it.reason.is_of_a_gate() || it.reason == Reason::CutOff) =>
            {
                fleet.ask(RequestAction::Retry, None)
            }
            None => break,
        }
    }
}

fn some_fleet(seed: u64) -> Fleet {
    let mut random = fastrand::Rng::with_seed(seed);
    let size = random.usize(3..10);
    let mut strategy = json!({
        "canaries": (0..random.usize(0..3)).map(|_| format!("edge-{}", random.usize(1..=size))).collect::<Vec<_>>(),
        "maxConcurrency": some_amount(&mut random),
        "maxFailures": random.choice([json!(0), json!(0), json!(1), json!("30%"), json!("100%")]),
        "settle": random.choice(["0s", "5s"]),
    });
    strategy["batchTimeout"] = json!(random.choice([None, Some("45s"), Some("5m")]).flatten());
    strategy["timeout"] = json!(random.choice([None, None, Some("3m"), Some("1h")]).flatten());
    strategy["mode"] = json!(random.choice(["Batch", "Sliding"]));
    strategy["soak"] = json!(random.choice(["0s", "0s", "20s", "3m"]));
    strategy["maxUnreachable"] = json!(random.choice([json!(0), json!(1), json!("50%")]));
    strategy["onFailure"] = json!(random.choice(["Halt", "Rollback"]));
    strategy["spreadBy"] = json!(random.choice([None, Some("region")]).flatten());
    let mut stage = |name: &str, labels| {
        let mut stage = json!({"name": name, "clusterSelector": {"matchLabels": labels}});
        stage["approval"] = json!(random.choice(["Automatic", "Automatic", "Required"]));
        stage["soak"] = json!(random.choice([None, Some("0s"), Some("1m")]).flatten());
        stage["maxConcurrency"] = json!(random.bool().then(|| some_amount(&mut random)));
        random.bool().then_some(stage)
    };
    let stages = [stage("eu", json!({"region": "eu"})), stage("none", json!({"in": "space"})), stage("all", json!({}))];
    strategy["stages"] = stages.into_iter().flatten().collect();
    let extras = [
        ("windows", json!([{"schedule": "0 * * * *", "duration": "30m"}])),
        ("gates", json!([{"name": "errors", "query": "up", "interval": "45s"}])),
        ("dependsOn", json!(["platform"])),
        ("clusterLabels", json!({"onStart": {"add": {"busy": "yes"}}, "onCompliant": {"remove": ["busy"]}})),
    ];
    let mut fleet = Fleet::new(size, strategy).with(extras.into_iter().filter(|_| random.u8(..3) == 0).collect());
    fleet.release.as_mut().unwrap().0[0].irreversible = random.u8(..4) == 0;
    for number in (1..=size).filter(|_| random.u8(..3) == 0) {
        fleet.cluster(&format!("edge-{number}")).spec.time_zone = Some("Asia/Kolkata".into());
    }
    fleet.spec().revision_history_limit = random.u32(0..4);
    fleet.spec().preflight = random.u8(..4) == 0;
    fleet.spec().strategy.max_removals = if random.u8(..4) == 0 { Amount::Count(0) } else { some_amount(&mut random) };
    fleet.crashes = random.choice([0.0, 0.02, 0.1]).unwrap();
    if seed % 5 == 2 {
        fleet.spec().pre_cache = Some(PreCache { max_concurrency: some_amount(&mut random), ..PreCache::default() });
        fleet.members.values_mut().for_each(|member| member.pull_time = SignedDuration::from_secs(random.i64(0..200)));
    }
    if has_tests(seed) {
        let gates = [gates::job(), gates::webhook()].into_iter().filter(|_| random.u8(..3) > 0);
        fleet.spec().gates.extend(gates.map(|gate| serde_json::from_value(gate).unwrap()));
        fleet.add_notifier();
    }
    if seed % 7 == 3 {
        fleet.spec().strategy.revert_if_cut_off = random.choice(["30s", "5m"]).map(Into::into);
    }
    fleet.random = random;
    fleet
}

/// Whether a seed's fleet has a notifier, and may have a Job and a webhook as gates.
fn has_tests(seed: u64) -> bool {
    seed % 3 == 1
}

fn disturb_tests(fleet: &mut Fleet) {
    let Some(name) = fleet.random.choice(fleet.clusters.keys()).cloned() else { return };
    let (which, often, time) = (fleet.random.u8(..10), fleet.random.u8(..4) > 0, fleet.random.i64(0..200));
    let member = fleet.member(&name);
    match which {
        0 => member.cannot_test = !often,
        1 => member.lacks_ticket ^= true,
        2 | 3 => member.test_time = SignedDuration::from_secs(time),
        4 => member.test_fails = if often { member.gate_fails.clone() } else { BTreeSet::new() },
        5 if !often => member.test_fails.extend(member.objects.values().map(|object| object.digest.clone())),
        _ => {}
    }
}

fn disturb_agents(fleet: &mut Fleet) {
    let Some(name) = fleet.random.choice(fleet.clusters.keys()).cloned() else { return };
    let wanted = fleet.release.iter().flat_map(|release| release.wanted(fleet.clusters[&name].labels()));
    let version = fleet.random.choice(Vec::from_iter(wanted)).map(|policy| policy.digest);
    match fleet.random.u8(..8) {
        0..=2 => fleet.member(&name).severs.extend(version),
        3 | 4 => fleet.member(&name).severs.clear(),
        5 => (fleet.member(&name).offline, fleet.member(&name).awaits_credential) = (true, true),
        _ => {}
    }
}

fn some_amount(random: &mut fastrand::Rng) -> Amount {
    if random.bool() { Amount::Count(random.i64(1..4)) } else { Amount::Share(format!("{}%", random.u8(1..=100))) }
}

fn disturb(fleet: &mut Fleet, releases: &mut Vec<Release>) {
    let Some(name) = fleet.random.choice(fleet.clusters.keys()).cloned() else { return drop(fleet.join()) };
    let often = fleet.random.u8(..4) > 0;
    match fleet.random.u8(..34) {
        0..=3 if fleet.release.is_some() => {
            let policy = fleet.random.choice(["base", "web", "gdpr"]).unwrap();
            let version = fleet.edit_webhook(policy, !often);
            releases.extend(fleet.release.clone());
            let (breaks, refused) = fleet.random.choice([(0.0, 0.0), (0.0, 0.0), (0.3, 0.1), (1.0, 0.0)]).unwrap();
            for member in fleet.members.values_mut() {
                member.breaks.extend((fleet.random.f32() < breaks).then(|| version.clone()));
                member.refuses.extend((fleet.random.f32() < refused).then(|| version.clone()));
                member.cuts_off.extend((fleet.random.f32() < refused).then(|| version.clone()));
                member.gate_fails.extend((fleet.random.f32() < 0.1).then(|| version.clone()));
            }
        }
        0..=4 => {
            // A revert, a policy that goes missing, or a chart that takes long to render.
            let release = fleet.random.choice(releases.iter()).cloned().filter(|_| often);
            if release != fleet.release {
                fleet.is_rendering = fleet.random.clone().bool();
                fleet.set_release(release);
            }
        }
        5 => drop(fleet.join()),
        6 if !fleet.rollout.spec.strategy.canaries.contains(&name) && !often => fleet.leave(&name),
        6 => fleet.label(&name, "in", if fleet.random.clone().bool() { "yes" } else { "no" }),
        7 => fleet.label(&name, "region", if fleet.clusters[&name].labels()["region"] == "eu" { "us" } else { "eu" }),
        8 => fleet.cluster(&name).spec.suspend ^= true,
        9 => fleet.member(&name).offline ^= true,
        10 => fleet.member(&name).sick ^= true,
        11 => fleet.member(&name).delay = SignedDuration::from_secs(fleet.random.i64(0..90)),
        12 => fleet.spec().suspend = !often,
        13 => fleet.spec().strategy.max_concurrency = some_amount(&mut fleet.random),
        14 => heal(fleet, &name),
        15 => fleet.approve(),
        16 => fleet
            .clusters
            .keys()
            .cloned()
            .collect::<Vec<_>>()
            .iter()
            .rev()
            .take(3)
            .for_each(|name| fleet.label(name, "in", if often { "no" } else { "yes" })),
        17 => fleet.ask(RequestAction::Retry, None),
        18 => {
            let to = (!often).then(|| fleet.random.u64(1..4));
            fleet.ask(RequestAction::Rollback, to);
        }
        19 | 20 => {
            let awaited = fleet.rollout.status.as_ref().and_then(|status| status.awaited_approval.clone());
            fleet.approve_with(json!({"stage": awaited.unwrap_or("eu".into())}));
        }
        21 if !often => fleet.approve_with(json!({"bypass": ["Window", "Soak", "Dependency"], "reason": "an outage"})),
        21 => fleet.member(&name).degraded ^= true,
        22 => fleet.member(&name).unscraped = !often,
        23 => fleet.set_platform(if often { "Succeeded" } else { "Halted" }),
        24 => heal(fleet, &name),
        25 | 26 => {
            let Some(id) = fleet.random.choice(fleet.members[&name].objects.keys()).cloned() else { return };
            let member = fleet.member(&name);
            member.edited.retain(|other| *other != id);
            if often {
                member.edited.insert(id);
            } else {
                member.objects.remove(&id);
            }
        }
        27 => (fleet.member(&name).offline, fleet.member(&name).signed_out) = (true, often),
        28 => fleet
            .clusters
            .keys()
            .cloned()
            .collect::<Vec<_>>()
            .iter()
            .for_each(|name| fleet.member(name).offline = false),
        29 => {
            let policy = fleet.random.choice(["base", "web", "gdpr"]).unwrap();
            fleet.member(&name).paused = BTreeSet::from_iter(often.then(|| policy.to_owned()));
        }
        30 => {
            // It will not take back a version that it has had.
            let given = fleet.random.choice(&fleet.members[&name].given).map(|(_, version)| version.clone());
            fleet.member(&name).refuses.extend(given);
        }
        31 => {
            let to = fleet.random.u64(1..=fleet.current().max(1));
            fleet.force(to);
        }
        32 => fleet.ask(RequestAction::Rollback, None),
        _ => fleet.restart(),
    }
}

fn heal(fleet: &mut Fleet, name: &str) {
    let member = fleet.member(name);
    let Member { objects, writes, edited, given, jobs, undo, .. } = std::mem::take(member);
    *member = Member { objects, writes, edited, given, jobs, undo, ..Member::default() };
    fleet.cluster(name).spec.suspend = false;
    fleet.label(name, "in", "yes");
}

/// Fixes the world, and edits no policy that is there: the run must find its own way on.
fn mend(fleet: &mut Fleet, release: Release) {
    fleet.join();
    fleet.set_platform("Succeeded");
    for name in fleet.clusters.keys().cloned().collect::<Vec<_>>() {
        heal(fleet, &name);
    }
    if fleet.release.is_none() {
        fleet.set_release(Some(release));
    }
    (fleet.spec().suspend, fleet.spec().strategy.timeout) = (false, None);
}

fn wind_up(fleet: &mut Fleet) {
    let delete = fleet.random.bool();
    fleet.spec().deletion_policy = if delete { DeletionPolicy::Delete } else { DeletionPolicy::Orphan };
    let counts =
        |fleet: &Fleet| fleet.clusters.keys().map(|name| fleet.members[name].objects.len()).collect::<Vec<_>>();
    let before = counts(fleet);
    fleet.delete_rollout();
    fleet.run_for("1h");
    assert!(fleet.finalized && fleet.targets.is_empty() && fleet.revisions.is_empty(), "the deletion does not finish");
    assert!(fleet.clusters.keys().all(|name| fleet.members[name].jobs.is_empty()), "gates: a Job outlives its rollout");
    assert_eq!(counts(fleet), if delete { vec![0; before.len()] } else { before });
    assert!(fleet.clusters.keys().flat_map(|name| fleet.members[name].objects.values()).all(|it| it.owner.is_none()));
}
