//! A turn that begins while the last is removing an object, told to the target planner one look at a time.

use std::collections::HashMap;

use jiff::Timestamp;
use tranche_api::{Failure, Inventory, InventoryEntry, Labels, Pin, Reason, Snapshot, TargetStatus};
use tranche_plan::target::{self, Earlier, Memory, ObjectState, Others, Step, TargetFacts, WantedPolicy};

use crate::{
    loops::OWNER,
    member::{Member, Object},
    release::{Policy, Release},
};

/// What the memory goes through while the ConfigMap is still there, given a way to show it that.
type Before = fn(&mut Memory, &dyn Fn(&mut Memory));

fn web(version: u32) -> WantedPolicy {
    Release(vec![Policy { version, ..Policy::first("web") }]).wanted(&Labels::new()).remove(0)
}

/// Whether revision 1's own ConfigMap is put back by a turn of revision 3 that may not write.
fn is_put_back(earlier: &[u64], wanted: Result<&[WantedPolicy], &Failure>, before: Before) -> bool {
    let (now, first, mut memory) = (Timestamp::UNIX_EPOCH, web(1), Memory::default());
    let (object, mut member) = (&first.objects[0], Member::default());
    let live = Object { digest: object.digest.clone(), owner: Some(OWNER.into()), revision: 1, ready_at: now };
    member.objects.insert(object.id.clone(), live);
    let present = HashMap::from([(object.id.clone(), ObjectState::Present(member.live(&object.id, now).unwrap()))]);
    before(&mut memory, &|memory| memory.observe(OWNER, &mut present.clone()));

    let (labels, variables) = Default::default();
    let blank =
        Snapshot { revision: 3, digest: String::new(), labels, variables, secret_variables: None, policies: vec![] };
    let earlier = earlier.iter().map(|&revision| Snapshot { revision, ..blank.clone() }).collect();
    let (id, version, policy) = (object.id.clone(), "v1".into(), "web".into());
    let entry = InventoryEntry { id, version, policy, wave: 0, informed: false, finished: None, failure: None };
    let plan = target::next(&TargetFacts {
        now,
        owner: OWNER,
        pin: &Pin { hold: true, earlier, ..Pin::new(3, blank, (now, Timestamp::MAX)) },
        status: &TargetStatus::default(),
        suspended: false,
        freeze: &Default::default(),
        wanted,
        earlier: &[Earlier { policy: first.clone(), passed: true }],
        memory: &memory,
        inventory: &Inventory(vec![entry]),
        member: Ok(&HashMap::from([(object.id.clone(), ObjectState::Absent)])),
        refusal: None,
        earlier_refusals: &[],
        others: &Others::default(),
        backups: None,
        undo: None,
        pod_causes: &HashMap::new(),
    });
    matches!(plan.step, Step::Repair(_))
}

#[test]
fn what_an_unreported_turn_may_have_removed_is_no_drift() {
    let (third, lost) = ([web(3)], Failure::permanent(Reason::RenderFailed, "its revision is lost"));
    assert!(!is_put_back(&[2, 1], Ok(&third), |_, _| {}));
    assert!(!is_put_back(&[1], Err(&lost), |_, _| {}));
    let with_the_reply_lost: Before = |memory, look| {
        look(memory);
        memory.forget(&web(1).objects[0].id);
        look(memory);
    };
    assert!(!is_put_back(&[2, 1], Ok(&third), with_the_reply_lost));
}

#[test]
fn what_someone_else_removed_is() {
    assert!(is_put_back(&[1], Ok(&[web(3)]), |_, _| {}));
    assert!(is_put_back(&[2, 1], Ok(&[web(3)]), |memory, look| look(memory)));
}
