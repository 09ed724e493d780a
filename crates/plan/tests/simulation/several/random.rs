//! Seeded fleets of two to five rollouts, with freezes, budgets, dependencies and promotion drawn at random.

use std::sync::atomic::{AtomicU64, Ordering};

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::world::World;
use crate::{fleet::duration, member::Member};

const NAMES: [&str; 5] = ["api", "dns", "logs", "mesh", "web"];

/// `TRANCHE_SEEDS=10000` runs more, and `TRANCHE_SEEDS=17..18` runs one again.
#[test]
fn no_rule_across_rollouts_is_broken_and_none_starves() {
    let seeds = std::env::var("TRANCHE_SEEDS").unwrap_or("100".into());
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    let (next, end) = (AtomicU64::new(first.parse().unwrap()), end.parse().unwrap());
    let work = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|seed| *seed < end);
        let fails = |&seed: &u64| {
            std::thread::Builder::new().name(format!("seed {seed}")).spawn(move || run(seed)).unwrap().join().is_err()
        };
        Vec::from_iter(seeds.filter(fails).take(2))
    };
    let failed: Vec<_> = std::thread::scope(|scope| {
        let workers =
            Vec::from_iter((0..std::thread::available_parallelism().unwrap().get()).map(|_| scope.spawn(work)));
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert_eq!(failed, [0; 0], "these seeds fail");
}

/// An unhealthy cluster, which a dependency had skipped under a freeze, fills the budget that this dependency waits for.
#[test]
fn a_cluster_that_was_skipped_under_a_freeze_deadlocks_nothing() {
    run(2653);
}

fn pick(world: &mut World, choices: Value) -> Value {
    world.random.choice(choices.as_array().unwrap()).unwrap().clone()
}

fn without_nulls(mut fields: Value) -> Value {
    fields.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    fields
}

fn some_clusters(world: &mut World) -> Value {
    pick(world, json!([{}, {}, {"matchLabels": {"region": "eu"}}, {"matchLabels": {"env": "production"}}]))
}

fn some_rollouts(world: &mut World) -> Value {
    let some =
        |operator| json!({"matchExpressions": [{"key": "app", "operator": operator, "values": ["api", "logs"]}]});
    pick(world, json!([null, null, some("In"), some("NotIn")]))
}

fn some_world(seed: u64) -> World {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut world = World::new(random.usize(3..=6));
    world.random = random;
    for (index, name) in NAMES.into_iter().enumerate().take(world.random.usize(2..=5)) {
        let stage = json!({"name": "production", "clusterSelector": {"matchLabels": {"env": "production"}}, "approval": "Required"});
        let strategy = json!({
            "maxConcurrency": pick(&mut world, json!([1, 2, "100%"])),
            "mode": pick(&mut world, json!(["Batch", "Batch", "Sliding"])),
            "canaries": pick(&mut world, json!([[], ["edge-1"]])),
            "soak": pick(&mut world, json!(["0s", "20s"])),
            "settle": pick(&mut world, json!(["0s", "3s"])),
            "maxFailures": pick(&mut world, json!([0, 0, 1])),
            "onFailure": pick(&mut world, json!(["Halt", "Rollback"])),
            "onNewRevision": pick(&mut world, json!(["Restart", "Finish"])),
            "stages": pick(&mut world, json!([[], [], [stage]])),
        });
        let mut fields = json!({"strategy": strategy});
        match (world.random.choice(&NAMES[..index]), world.random.u8(..4)) {
            (Some(earlier), 0) => fields["dependsOn"] = json!([earlier]),
            (Some(earlier), 1) => fields["promoteFrom"] = json!({"rollout": earlier}),
            _ => {}
        }
        world.add(name, fields);
    }
    for _ in 0..world.random.usize(..=2) {
        let spec = json!({
            "clusterSelector": some_clusters(&mut world),
            "rolloutSelector": some_rollouts(&mut world),
            "per": pick(&mut world, json!([null, "region", "env"])),
            "maxDisrupted": pick(&mut world, json!([1, 1, 2, "50%", null])),
            "maxRolloutsPerCluster": pick(&mut world, json!([1, 1, 2, null])),
        });
        world.budget(without_nulls(spec));
    }
    world
}

fn run(seed: u64) {
    let mut world = some_world(seed);
    if !seed.is_multiple_of(4) {
        see_through(&mut world);
    }
    world.crashes = [0.0, 0.002, 0.01][world.random.usize(..3)];
    for _ in 0..25 {
        disturb(&mut world);
        let pause = pick(&mut world, json!(["0s", "2s", "7s", "30s", "2m"]));
        world.run_for(pause.as_str().unwrap());
    }

    // The freezes end and the clusters heal. The budgets stay.
    world.crashes = 0.0;
    ["a", "b"].iter().for_each(|name| world.freeze(name, None));
    for name in Vec::from_iter(world.apps.keys().copied()) {
        for cluster in world.clusters.clone() {
            let member = world.member(name, cluster.name());
            *member =
                Member { objects: std::mem::take(&mut member.objects), delay: duration("5s"), ..Member::default() };
        }
        world.edit(name);
    }
    see_through(&mut world);

    Vec::from_iter(world.apps.keys().copied()).into_iter().for_each(|name| world.delete(name));
    world.run_for("1h");
    assert!(
        world.apps.values().all(|app| app.is_gone) && world.process.ledger.is_empty(),
        "a deletion does not finish"
    );
}

/// Approves what is asked for, and nothing else. Each rollout must get its inputs onto every cluster.
fn see_through(world: &mut World) {
    let names = Vec::from_iter(world.apps.keys().copied());
    for _ in 0..20 {
        world.run_for("2h");
        let asks = |name: &&&str| {
            let status = world.status(name);
            let advice = format!("tranche approve {name} --stage production");
            status.awaited_approval.is_some() || status.conditions.iter().any(|it| it.message.contains(&advice))
        };
        let waiting = Vec::from_iter(names.iter().filter(asks));
        if waiting.is_empty() {
            break;
        }
        waiting.into_iter().for_each(|name| world.approve(name, json!({"stage": "production"})));
    }
    for name in names {
        let wanted = world.inputs(name).map(|release| vec![release.0[0].version; world.clusters.len()]);
        assert_eq!((world.reason(name), Some(world.versions(name))), ("Succeeded".into(), wanted), "{name} starves");
    }
}

fn disturb(world: &mut World) {
    let name = *world.random.choice(world.apps.keys()).unwrap();
    let cluster = world.random.choice(&world.clusters).unwrap().name().to_owned();
    let (freeze, often) = (world.random.choice(["a", "b"]).unwrap(), world.random.u8(..3) > 0);
    match world.random.u8(..18) {
        0..=2 => drop(world.edit(name)),
        3 | 4 => Vec::from_iter(world.apps.keys().copied()).into_iter().for_each(|name| drop(world.edit(name))),
        5 => {
            let broken = world.edit(name);
            for name in Vec::from_iter(world.apps.keys().copied()) {
                world.member(name, &cluster).breaks.insert(broken.clone());
            }
        }
        6 => world.member(name, &cluster).sick = often,
        7 => world.member(name, &cluster).offline = often,
        8..=10 => {
            let from = world.now + SignedDuration::from_secs(world.random.i64(0..90));
            let (until, digest) =
                (from + SignedDuration::from_secs(world.random.i64(1..200)), world.status(name).digest);
            let spec = json!({
                "clusterSelector": if often { some_clusters(world) } else { Value::Null },
                "clusters": [cluster],
                "rolloutSelector": some_rollouts(world),
                "from": pick(world, json!([null, null, from])),
                "until": pick(world, json!([null, until])),
                "effect": pick(world, json!(["Wait", "Skip"])),
                "repairs": pick(world, json!(["Continue", "Stop"])),
                "except": pick(world, json!([[], [], [{"rollout": name}], [{"rollout": name, "digest": digest}]])),
            });
            // It arrives in the middle of whatever the rollouts are doing.
            world.edit(name);
            (0..world.random.usize(..12)).for_each(|_| world.rollout_step(name));
            world.freeze(freeze, Some(without_nulls(spec)));
        }
        11 | 12 => world.freeze(freeze, None),
        13 | 14 => world.approve(name, json!({"stage": "production"})),
        15 => {
            let action = world.random.choice(["Retry", "Rollback", "Supersede"]).unwrap();
            world.ask(name, action);
        }
        16 if often => {
            let member = world.member(name, &cluster);
            member.edited.extend(member.objects.keys().next().cloned());
        }
        16 => world.approve(name, json!({"bypass": ["Budget"]})),
        _ => world.restart(),
    }
}
