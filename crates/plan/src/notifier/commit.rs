//! Which commit a message is about, and where a Git host takes its status.

use tranche_api::{Notification, NotifierEvent, NotifierType};

/// The hash in a `tranche.dev/source` such as `4f2a…`, `main@sha1:4f2a…` or a commit's address: its longest word of hex digits.
pub fn sha(notification: &Notification) -> Option<&str> {
    let words = notification.source.as_ref()?.split(|c: char| !c.is_ascii_alphanumeric());
    let hashes = words.filter(|word| (7..=64).contains(&word.len()) && word.chars().all(|c| c.is_ascii_hexdigit()));
    hashes.max_by_key(|word| word.len())
}

/// GitHub's word for the state, and GitLab's. Drift says nothing of a commit.
pub fn state(event: NotifierEvent) -> Option<[&'static str; 2]> {
    match event {
        NotifierEvent::Drifted => None,
        NotifierEvent::Succeeded | NotifierEvent::Recovered => Some(["success"; 2]),
        NotifierEvent::Started | NotifierEvent::StageCompleted | NotifierEvent::WaitingForApproval => {
            Some(["pending", "running"])
        }
        NotifierEvent::Halted | NotifierEvent::TimedOut | NotifierEvent::RolledBack | NotifierEvent::Unhealthy => {
            Some(["failure", "failed"])
        }
    }
}

/// A repository's address in its host's API, given that address or the one that a browser shows.
pub fn repository(type_: NotifierType, url: &str) -> Option<String> {
    // GitLab's pages of a project follow a `/-/`.
    let url = url.split("/-/").next()?.trim_end_matches('/').trim_end_matches(".git");
    let (scheme, rest) = url.split_once("://").filter(|_| !url.contains(['?', '#']))?;
    let (host, path) = rest.split_once('/')?;
    match (type_ == NotifierType::GitHub, &path.split('/').collect::<Vec<_>>()[..]) {
        (true, [.., "repos", _, _]) | (false, [.., "api", "v4", "projects", _]) => Some(url.to_owned()),
        (_, ["api", ..] | [_]) => None,
        (true, [_, _]) if host == "github.com" || host.ends_with(".ghe.com") => {
            Some(format!("{scheme}://api.{host}/repos/{path}"))
        }
        (true, [_, _]) => Some(format!("{scheme}://{host}/api/v3/repos/{path}")),
        (true, _) => None,
        (false, steps) => Some(format!("{scheme}://{host}/api/v4/projects/{}", steps.join("%2F"))),
    }
}
