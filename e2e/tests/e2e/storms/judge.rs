//! The rules, checked against what the members went through. Nothing here is the operator's account.

use std::collections::BTreeSet;

use super::workload::{APP, BYSTANDER, KEPT, ONLY, SHARED};

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    /// A change to the object of this name, on the member with this index.
    Member(usize, String, Change),
    /// The policy is about to be given this version.
    Edit(u64),
    /// A rollback to this version is about to be asked for.
    Rollback(u64),
    /// The rollout is about to be deleted.
    Delete,
    /// Until the next rest, a fault may make this member `failed`. It then holds no place, whatever it is doing.
    MayFail(usize),
    /// The run is said to have ended on this version, or on none once the rollout is gone.
    Rest(Option<u64>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Written,
    /// The Workload has this version, and works, has failed or is starting.
    Runs(u64, Option<bool>),
    Deleted,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Breach {
    TooManyAtOnce,
    NotOrdered,
    BeforeTheCanary,
    AheadOfItsBatch,
    BystanderChanged,
    WronglyDeleted,
    Leaked,
    WrongEnd,
}

#[derive(Clone, Copy, Debug)]
pub struct Strategy {
    pub members: usize,
    pub canary: usize,
    pub max_concurrency: usize,
    pub sliding: bool,
}

#[derive(Clone, Default)]
struct Member {
    objects: BTreeSet<String>,
    app: Option<(u64, Option<bool>)>,
    /// The versions that it has had a write of, and those that have worked on it.
    begun: BTreeSet<u64>,
    passed: BTreeSet<u64>,
    may_fail: bool,
}

struct Judge {
    strategy: Strategy,
    members: Vec<Member>,
    /// What has been ordered since the last rest.
    inputs: Vec<Entry>,
}

/// The first breach, with its place in the history. The strategy has `maxFailures: 0`.
pub fn judge(strategy: Strategy, history: &[Entry]) -> Result<(), (usize, Breach)> {
    let mut judge = Judge { strategy, members: vec![Member::default(); strategy.members], inputs: Vec::new() };
    history.iter().enumerate().try_for_each(|(place, entry)| judge.take(entry).map_err(|breach| (place, breach)))
}

fn require(holds: bool, breach: Breach) -> Result<(), Breach> {
    if holds { Ok(()) } else { Err(breach) }
}

fn version_in(name: &str) -> Option<u64> {
    name.strip_prefix(ONLY)?.parse().ok()
}

impl Judge {
    fn take(&mut self, entry: &Entry) -> Result<(), Breach> {
        match entry {
            Entry::Member(_, name, _) if name == BYSTANDER => return Err(Breach::BystanderChanged),
            Entry::Member(_, _, _) if self.inputs.is_empty() => return Err(Breach::NotOrdered),
            Entry::Member(index, name, Change::Deleted) => return self.deleted(*index, name),
            Entry::Member(index, name, change) => return self.written(*index, name, *change),
            Entry::Rest(version) => return self.rest(*version),
            Entry::MayFail(index) => self.members[*index].may_fail = true,
            order => self.inputs.push(order.clone()),
        }
        Ok(())
    }

    fn written(&mut self, index: usize, name: &str, change: Change) -> Result<(), Breach> {
        let runs = if let Change::Runs(version, works) = change { Some((version, works)) } else { None };
        if let Some(version) = runs.map(|(version, _)| version).or(version_in(name)) {
            self.given(index, version)?;
        }
        let member = &mut self.members[index];
        member.objects.extend((name != SHARED).then(|| name.to_owned()));
        member.app = runs.or(member.app);
        member.passed.extend(runs.filter(|(_, works)| *works == Some(true)).map(|(version, _)| version));
        let starting = self.members.iter().filter(|it| matches!(it.app, Some((_, None))) && !it.may_fail);
        require(starting.count() <= self.strategy.max_concurrency, Breach::TooManyAtOnce)
    }

    /// Rules 2, 4, 5 and 7: a member gets a version only in its turn.
    fn given(&mut self, index: usize, version: u64) -> Result<(), Breach> {
        if self.inputs.contains(&Entry::Rollback(version)) {
            return Ok(());
        }
        let member = &self.members[index];
        let goes_back = member.app.is_some_and(|(held, _)| held > version);
        require(self.inputs.contains(&Entry::Edit(version)) && !goes_back, Breach::NotOrdered)?;
        let Strategy { canary, max_concurrency, sliding, .. } = self.strategy;
        if index != canary && !member.begun.contains(&version) {
            require(self.members[canary].passed.contains(&version), Breach::BeforeTheCanary)?;
            // Without the canary. One that has failed never passes, so a halt is judged here too.
            let before = self.members.iter().filter(|it| it.begun.contains(&version)).count() - 1;
            let passed = self.members.iter().filter(|it| it.passed.contains(&version)).count() - 1;
            let alongside = if sliding { max_concurrency - 1 } else { before % max_concurrency };
            require(before - passed <= alongside, Breach::AheadOfItsBatch)?;
        }
        self.members[index].begun.insert(version);
        Ok(())
    }

    /// Rule 8: a version's object goes once another version works, and the rest only with the rollout.
    fn deleted(&mut self, index: usize, name: &str) -> Result<(), Breach> {
        let member = &mut self.members[index];
        let is_replaced =
            version_in(name).is_some_and(|own| matches!(member.app, Some((other, Some(true))) if other != own));
        require(name != SHARED && (is_replaced || self.inputs.contains(&Entry::Delete)), Breach::WronglyDeleted)?;
        member.objects.remove(name);
        member.app.take_if(|_| name == APP);
        Ok(())
    }

    fn rest(&mut self, version: Option<u64>) -> Result<(), Breach> {
        let wanted = version.into_iter().flat_map(|version| [APP.into(), KEPT.into(), format!("{ONLY}{version}")]);
        let wanted: BTreeSet<String> = wanted.collect();
        for member in &mut self.members {
            let runs = member.app == version.map(|version| (version, Some(true)));
            require(runs && member.objects.is_superset(&wanted), Breach::WrongEnd)?;
            require(member.objects == wanted, Breach::Leaked)?;
            member.may_fail = false;
        }
        self.inputs.clear();
        Ok(())
    }
}

mod tests {
    use super::{Breach::*, Change::*, Entry::*, *};

    const BATCHES: Strategy = Strategy { members: 4, canary: 0, max_concurrency: 2, sliding: false };

    fn on(member: usize, name: &str, change: Change) -> Vec<Entry> {
        vec![Member(member, name.into(), change)]
    }

    fn begins(member: usize, version: u64) -> Vec<Entry> {
        [
            on(member, KEPT, Written),
            on(member, &format!("only-{version}"), Written),
            on(member, APP, Runs(version, None)),
        ]
        .concat()
    }

    fn passes(member: usize, version: u64) -> Vec<Entry> {
        [begins(member, version), on(member, APP, Runs(version, Some(true)))].concat()
    }

    fn all_pass(version: u64) -> Vec<Entry> {
        (0..4).flat_map(|member| passes(member, version)).collect()
    }

    fn all_lose(name: &str) -> Vec<Entry> {
        (0..4).flat_map(|member| on(member, name, Deleted)).collect()
    }

    /// The verdict on these entries, after version 1 has been rolled out and version 2 ordered.
    fn verdict(strategy: Strategy, parts: &[Vec<Entry>]) -> Option<Breach> {
        let history = [vec![Edit(1)], all_pass(1), vec![Rest(Some(1)), Edit(2)], parts.concat()].concat();
        judge(strategy, &history).err().map(|(_, breach)| breach)
    }

    #[test]
    fn a_run_a_rollback_and_a_deletion_that_keep_the_rules_pass() {
        let run = [all_pass(2), all_lose("only-1"), vec![Rest(Some(2))]].concat();
        let back = [vec![Rollback(1)], all_pass(1), all_lose("only-2"), vec![Rest(Some(1))]].concat();
        let end = [vec![Delete], [APP, KEPT, "only-1"].map(all_lose).concat(), vec![Rest(None)]].concat();
        assert_eq!(verdict(BATCHES, &[run, back, end]), None);
    }

    #[test]
    fn too_many_at_once_are_caught_unless_one_may_have_failed_since_the_last_rest() {
        let three = [vec![Rollback(1)], begins(0, 1), begins(1, 1), begins(2, 1)].concat();
        assert_eq!(verdict(BATCHES, &[all_pass(2), three.clone()]), Some(TooManyAtOnce));
        assert_eq!(verdict(BATCHES, &[all_pass(2), vec![MayFail(1)], three.clone()]), None);
        assert_eq!(verdict(BATCHES, &[vec![MayFail(1), Rest(Some(1))], three]), Some(TooManyAtOnce));
    }

    #[test]
    fn a_change_that_nobody_ordered_is_caught() {
        assert_eq!(verdict(BATCHES, &[begins(0, 3)]), Some(NotOrdered));
        assert_eq!(verdict(BATCHES, &[vec![Edit(3)], passes(0, 3), begins(0, 2)]), Some(NotOrdered));
        assert_eq!(verdict(BATCHES, &[vec![Rest(Some(1))], on(0, KEPT, Written)]), Some(NotOrdered));
    }

    #[test]
    fn a_member_that_does_not_wait_for_the_canary_is_caught() {
        assert_eq!(verdict(BATCHES, &[begins(0, 2), begins(1, 2)]), Some(BeforeTheCanary));
    }

    #[test]
    fn a_member_that_does_not_wait_for_a_batch_or_a_failure_is_caught() {
        let sliding = Strategy { sliding: true, ..BATCHES };
        let early = [passes(0, 2), begins(1, 2), passes(2, 2), begins(3, 2)];
        assert_eq!((verdict(BATCHES, &early), verdict(sliding, &early)), (Some(AheadOfItsBatch), None));
        let past_a_failure = [passes(0, 2), begins(1, 2), on(1, APP, Runs(2, Some(false))), begins(2, 2)];
        assert_eq!(verdict(Strategy { max_concurrency: 1, ..sliding }, &past_a_failure), Some(AheadOfItsBatch));
    }

    #[test]
    fn a_wrong_deletion_is_caught() {
        assert_eq!(verdict(BATCHES, &[begins(0, 2), on(0, "only-1", Deleted)]), Some(WronglyDeleted));
        for name in ["only-2", KEPT, APP] {
            assert_eq!(verdict(BATCHES, &[passes(0, 2), on(0, name, Deleted)]), Some(WronglyDeleted));
        }
        assert_eq!(verdict(BATCHES, &[vec![Delete], on(0, SHARED, Deleted)]), Some(WronglyDeleted));
        assert_eq!(verdict(BATCHES, &[vec![Delete], on(0, BYSTANDER, Written)]), Some(BystanderChanged));
    }

    #[test]
    fn a_leak_and_a_wrong_end_are_caught() {
        assert_eq!(verdict(BATCHES, &[all_pass(2), vec![Rest(Some(2))]]), Some(Leaked));
        assert_eq!(verdict(BATCHES, &[vec![Delete], all_lose(APP), vec![Rest(None)]]), Some(Leaked));
        assert_eq!(verdict(BATCHES, &[passes(0, 2), on(0, "only-1", Deleted), vec![Rest(Some(2))]]), Some(WrongEnd));
    }
}
