//! Seeded runs under faults, judged by watches on the members.
//!
//! `TRANCHE_STORMS=0..200` runs more, and `TRANCHE_STORMS=17` runs one again. A seed fixes the strategy, and which fault
//! strikes where and after how many changes; the timing is the machine's.

mod fault;
mod fleet;
mod judge;
mod proxy;
mod status;
mod story;
mod watches;
mod workload;

use std::{ops::Range, thread, time::Instant};

use parking_lot::Mutex;
use tranche_e2e::Turn;

use self::{
    fault::{Fault, Tally},
    fleet::Planes,
};

/// A seed mostly waits, for back-offs and for restarts.
const AT_ONCE: usize = 8;

fn seeds() -> Range<u64> {
    let text = std::env::var("TRANCHE_STORMS").unwrap_or("0..3".into());
    let number = |text: &str| text.parse::<u64>().expect("TRANCHE_STORMS is a seed, or FIRST..END");
    text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(first, end)| number(first)..number(end))
}

#[test]
fn no_fault_breaks_a_rule() {
    let seeds = seeds();
    assert!(!seeds.is_empty(), "TRANCHE_STORMS names no seed");
    let _turn = Turn::wait();
    let (planes, began) = (Planes::start(), Instant::now());
    let (left, failed, tally) = (Mutex::new(seeds.clone()), Mutex::new(Vec::new()), Tally::default());
    let next = || left.lock().next().filter(|_| failed.lock().len() < AT_ONCE);
    thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    let (planes, tally) = (&planes, &tally);
                    let run = thread::Builder::new().name(format!("seed {seed}"));
                    let outcome = run.spawn_scoped(scope, move || story::run(planes, seed, tally)).unwrap().join();
                    println!("Seed {seed} has ended, {:.0?} in.", began.elapsed());
                    failed.lock().extend(outcome.is_err().then_some(seed));
                }
            });
        }
    });
    println!("Seeds {seeds:?} took {:.0?}. The faults that fired:", began.elapsed());
    Fault::ALL.iter().for_each(|fault| println!("{:>6} {fault:?}", tally.count(*fault)));
    assert_eq!(*failed.lock(), [0; 0], "these seeds fail");
    // In one seed alone, a fault may find nothing to strike.
    if seeds.end - seeds.start >= 3 {
        let silent: Vec<_> = seeds.flat_map(Fault::of_seed).filter(|fault| tally.count(*fault) == 0).collect();
        assert_eq!(silent, [], "these faults never fired");
    }
}
