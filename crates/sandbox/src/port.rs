//! Finding a loopback port for a program that cannot be handed a socket.

use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;

use crate::error::{Error, cannot};

/// Below the range that kernels give to outgoing connections, one of which could otherwise take the port of a stopped
/// API server before it restarts.
const PORTS: Range<u16> = 20_000..30_000;
const RACES: usize = 5;

/// Calls `start` with a free port, and again with another if some other program took that one first.
pub(crate) fn on_free_port<T>(mut start: impl FnMut(u16) -> Result<T, Error>) -> Result<T, Error> {
    for _ in 1..RACES {
        match start(free_port()?) {
            Err(Error::Died { log, .. }) if log.contains("address already in use") => {}
            outcome => return outcome,
        }
    }
    start(free_port()?)
}

fn free_port() -> Result<u16, Error> {
    let try_one = || {
        let port = fastrand::u16(PORTS);
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map(|_| port)
    };
    (0..100).find_map(|_| try_one().ok()).map_or_else(try_one, Ok).map_err(cannot("find a free port on 127.0.0.1"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tries_until_giving_up(log: &str) -> usize {
        let mut tries = 0;
        let outcome: Result<(), _> = on_free_port(|_| {
            tries += 1;
            Err(Error::Died { program: "etcd".into(), status: Default::default(), log: log.into() })
        });
        assert!(outcome.is_err());
        tries
    }

    #[test]
    fn only_a_lost_race_is_tried_again() {
        assert_eq!(tries_until_giving_up("listen tcp 127.0.0.1:20000: bind: address already in use"), RACES);
        assert_eq!(tries_until_giving_up("unknown flag"), 1);
    }
}
