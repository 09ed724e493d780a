//! Listens for agents. Anyone may connect here, so what a connection can cost before it is admitted is bounded in time and in number.

use std::{
    collections::BTreeMap,
    io,
    net::SocketAddr,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    task::{AbortHandle, JoinSet},
    time::{Instant, sleep, timeout},
};
use tokio_rustls::LazyConfigAcceptor;
use tracing::Instrument;
use tranche_api::{names, tunnel::DialPurpose};
use tranche_delivery::{fenced, until_silent};

use super::{
    authority::read_certificate,
    connection::{Admitted, AgentConnection},
    registry::Agents,
};
use crate::hub::client::Hub;

/// How long a connection has to be admitted or to join.
const ADMISSION_DEADLINE: Duration = Duration::from_secs(20);
/// The connections that may be on their way in. For one more, the oldest is closed, so connections that hang keep no agent out.
const MAX_PENDING: usize = 512;
/// No connection is closed for another before this. When a whole fleet dials at once, the rest wait in the kernel's queue.
const MIN_PENDING_TIME: Duration = Duration::from_secs(3);

/// The connections that have not been admitted, oldest first, each with when it was accepted.
type PendingConnections = Mutex<BTreeMap<u64, (Instant, AbortHandle)>>;

async fn make_room(pending: &PendingConnections) {
    while pending.lock().len() >= MAX_PENDING {
        let is_old = |(since, _): &(Instant, AbortHandle)| since.elapsed() >= MIN_PENDING_TIME;
        let oldest = pending.lock().first_entry().filter(|oldest| is_old(oldest.get())).map(|oldest| oldest.remove());
        match oldest {
            Some((_, connection)) => connection.abort(),
            None => sleep(Duration::from_millis(10)).await,
        }
    }
}

fn bind(addr: SocketAddr) -> io::Result<TcpListener> {
    let socket = if addr.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(addr)?;
    // A whole fleet comes back after a failover.
    socket.listen(4096)
}

/// Accepts agents until it is dropped, which closes their connections. If `may_wait`, a former leader may still hold the address.
pub async fn run(agents: Arc<Agents>, hubs: Vec<Arc<Hub>>, may_wait: bool) -> (SocketAddr, io::Error) {
    let Some(addr) = agents.service.as_ref().map(|service| service.addr) else { return std::future::pending().await };
    // With half-filled stores, it would take clusters for deleted.
    while !hubs.iter().all(|hub| hub.ready.load(Relaxed)) {
        sleep(Duration::from_millis(20)).await;
    }
    let listener = loop {
        match bind(addr) {
            Ok(listener) => break listener,
            Err(error) if may_wait && error.kind() == io::ErrorKind::AddrInUse => {
                tracing::warn!("cannot listen for agents on {addr} yet: {error}");
            }
            Err(error) => return (addr, error),
        }
        sleep(Duration::from_secs(1)).await;
    };
    agents.listening_since.get_or_init(Instant::now);
    tracing::info!(agent_addr = %listener.local_addr().unwrap_or(addr), "accepting agents");
    let (hubs, pending) = (Arc::new(hubs), Arc::<PendingConnections>::default());
    let (mut connections, mut number) = (JoinSet::new(), 0);
    loop {
        let (socket, peer) = tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::warn!("cannot accept an agent's connection: {error}");
                    sleep(Duration::from_millis(100)).await;
                    continue;
                }
            },
            Some(_) = connections.join_next() => continue,
        };
        make_room(&pending).await;
        number += 1;
        let (agents, hubs, others) = (agents.clone(), hubs.clone(), pending.clone());
        let connection = async move {
            let admitted = timeout(ADMISSION_DEADLINE, Box::pin(admit(agents, &hubs, socket))).await;
            others.lock().remove(&number);
            match admitted {
                Ok(Some(admitted)) => admitted.hold().await,
                Ok(None) => {}
                Err(_) => tracing::debug!("a connection has not joined in time, and is closed"),
            }
        };
        let mut pending = pending.lock();
        let task = connections.spawn(connection.instrument(tracing::info_span!("agent", %peer)));
        pending.insert(number, (Instant::now(), task));
    }
}

async fn admit(agents: Arc<Agents>, hubs: &[Arc<Hub>], socket: TcpStream) -> Option<Admitted> {
    socket.set_nodelay(true).ok()?;
    // A load balancer's checks and a scanner's tries end here, and are not logged.
    let start = LazyConfigAcceptor::new(Default::default(), fenced(until_silent(socket))).await.ok()?;
    let (purpose, fleet) =
        start.client_hello().alpn()?.find_map(DialPurpose::parse).filter(|(_, it)| names::is_valid(it))?;
    let fleet = fleet.to_owned();
    let hub = hubs.iter().find(|hub| hub.namespace.as_ref().is_none_or(|watched| *watched == fleet));
    let refuse = |why: &dyn std::fmt::Display| agents.log_refusal(&fleet, None, why);
    let Some(hub) = hub else {
        refuse(&"this operator does not watch its fleet");
        return None;
    };
    let authority = agents.authority(hub, &fleet, false).await.inspect_err(|fault| refuse(fault)).ok()?;
    let Some(authority) = authority else {
        refuse(&format_args!("its fleet has no Secret {}", names::AGENT_AUTHORITY));
        return None;
    };
    let socket = start.into_stream(authority.tls.clone()).await;
    let socket = socket.inspect_err(|error| match error.kind() {
        io::ErrorKind::InvalidData => {
            refuse(&format_args!("its certificate is not this fleet's, or has expired ({error})"))
        }
        _ => tracing::debug!("a handshake has failed: {error}"),
    });
    let socket = socket.ok().filter(|_| purpose == DialPurpose::Tunnel)?;
    let certificate = socket.get_ref().1.peer_certificates().and_then(|chain| read_certificate(chain.first()?));
    AgentConnection { agents, hub: hub.clone(), fleet, authority }.greet(socket, certificate).await
}
