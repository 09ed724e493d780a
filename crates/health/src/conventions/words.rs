//! What a condition's type, a reason or a phase means, from the English words in it.

/// What a name says of an object when it applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sense {
    Good,
    /// On its way.
    Busy,
    /// Serving, below strength.
    Impaired,
    Bad,
    Neutral,
}

const GOOD: &str = "accepted active admitted applied approved attached available bootstrapped bound complete completed \
    compliant configured connected created deployed done established exists finished found green healthy initialized \
    installed issued launched live met ok online operational passed programmed propagated provisioned reachable ready \
    reconciled registered released resolved running satisfied scheduled serving stable succeeded success successful \
    successfully sync synced synchronized up uptodate valid validated verified";

const BUSY: &str = "applying awaiting binding bootstrapping building cloning configuring connecting creating deleting \
    deploying downloading draining expanding finalising finalizing importing init initialising initializing inprogress \
    installing issuing launching loading migrating modifying new pending preparing processing progress progressing \
    promoting provisioning queued rebalancing reconciling recovering requested resizing restarting restoring resuming \
    retrying rolling scaling scheduling setting starting stopping submitted syncing terminating updating upgrading \
    wait waiting";

const IMPAIRED: &str = "degraded fallback partial partially warn warning yellow";

const BAD: &str = "abort aborted backoff blocked broken canceled cancelled cannot conflict conflicted crash crashed \
    crashing critical dangling dead denied disconnected err error errored errors exceeded exception expired fail \
    failed failing failure failures fatal fault faulted faulty forbidden inconsistent insufficient invalid irrecoverable \
    lost misconfigured mismatch missing noncompliant offline orphan orphaned outofsync red refused rejected stalled \
    stuck terminal timedout timeout unable unauthorized unavailable unhealthy unreachable unready unrecoverable \
    unresolved unschedulable unsuccessful unsupported unsynced";

const NEGATIONS: &str = "no non not out without";

/// The words of `NotReady`, `HEALTH_WARN`, `DNSReady` or `Setting up`, in lower case.
pub fn split(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for run in name.split(|c: char| !c.is_ascii_alphabetic()).filter(|run| !run.is_empty()) {
        let is_lower = |index: usize| run.as_bytes().get(index).is_some_and(u8::is_ascii_lowercase);
        let mut start = 0;
        for index in (1..run.len()).filter(|&index| !is_lower(index) && (is_lower(index - 1) || is_lower(index + 1))) {
            words.push(run[start..index].to_ascii_lowercase());
            start = index;
        }
        words.push(run[start..].to_ascii_lowercase());
    }
    words
}

/// Whether `word` is among the words of `list`.
pub fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The sense of a phase or a reason. Its worst word decides: `UpgradeFailed` is bad, and `WaitingForReady` is busy.
pub fn sense(name: &str) -> Sense {
    let words = split(name);
    let has = |list| words.iter().any(|word| is_in(list, word));
    let (negated, whole) = (has(NEGATIONS), words.concat());
    match () {
        () if is_in(BAD, &whole) || whole == "down" || whole.strip_prefix("not").is_some_and(|it| is_in(GOOD, it)) => {
            Sense::Bad
        }
        () if has(BAD) && is_in("no not without", &words[0]) => Sense::Good,
        () if has(BAD) => Sense::Bad,
        () if has(IMPAIRED) && !negated => Sense::Impaired,
        // `RollingUpdateCompleted` is over.
        () if !negated
            && words.last().is_some_and(|last| is_in("complete completed done finished succeeded", last)) =>
        {
            Sense::Good
        }
        () if has(BUSY) && !is_in("no not", &words[0]) => Sense::Busy,
        () if has(GOOD) && negated => Sense::Bad,
        () if has(GOOD) => Sense::Good,
        () => Sense::Neutral,
    }
}

/// The sense of a condition's type. It names a subject and then says something of it, so `ScalingReady` is good and
/// `ScalingLimited` is not busy.
pub fn polarity(type_: &str) -> Sense {
    let words = split(type_);
    let Some(last) = words.last() else { return Sense::Neutral };
    match sense(type_) {
        // Whether a newer version is on offer, or whether there is work to do just now, is not health.
        Sense::Good if is_in("active running", last) || is_offer(&words) => Sense::Neutral,
        Sense::Busy if is_in(BUSY, last) => Sense::Busy,
        Sense::Busy if is_in(GOOD, last) && last != "active" && last != "up" => Sense::Good,
        Sense::Busy if words.len() > 2 || !is_in("up down", last) => Sense::Neutral,
        // A warning is advice, such as of a deprecated field.
        Sense::Impaired if last == "warning" => Sense::Neutral,
        sense => sense,
    }
}

fn is_offer(words: &[String]) -> bool {
    matches!(words, [.., subject, last] if last == "available" && is_in("update updates upgrade upgrades", subject))
}
