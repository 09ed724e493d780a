//! A stand-in for the network between a hub and a member: a relay on loopback that delays, throttles, stalls, cuts and counts.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::future::BoxFuture;
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::{Mutex, mpsc, watch},
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};

/// A relay to one server. It closes when it is dropped.
pub struct Link {
    address: SocketAddr,
    kubeconfig: Value,
    shared: Arc<Shared>,
    _listener: JoinSet<()>,
}

/// Whether a new connection is let through now.
type Firewall = Arc<dyn Fn() -> BoxFuture<'static, bool> + Send + Sync>;

#[derive(Default)]
struct Shared {
    round_trip: parking_lot::Mutex<Duration>,
    /// Each way; 0 for no limit.
    bits_a_second: AtomicU64,
    bytes: AtomicU64,
    /// Each way carries one piece at a time, whichever connection it is of.
    ways: [Mutex<()>; 2],
    /// Each connection has the value that these had when it was made, and is cut or stalled once that has changed.
    cuts: watch::Sender<u64>,
    stalls: AtomicU64,
    firewall: parking_lot::Mutex<Option<Firewall>>,
}

impl Link {
    /// Starts one on the present runtime, to the server of this kubeconfig.
    pub async fn start(mut kubeconfig: Value) -> Self {
        let server = &mut kubeconfig["clusters"][0]["cluster"]["server"];
        let link = Self::to(server.as_str().unwrap().trim_start_matches("https://").parse().unwrap()).await;
        *server = link.url().into();
        Self { kubeconfig, ..link }
    }

    /// The same, to any server. It has that server's IP address, so the server's certificate is good for it.
    pub async fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind((server.ip(), 0)).await.unwrap();
        let (address, shared, mut task) = (listener.local_addr().unwrap(), Arc::<Shared>::default(), JoinSet::new());
        task.spawn(listen(listener, server, shared.clone()));
        Self { address, kubeconfig: Value::Null, shared, _listener: task }
    }

    /// Its own address.
    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    /// Closes the connections that it has now.
    pub fn cut(&self) {
        self.shared.cuts.send_modify(|cuts| *cuts += 1);
    }

    /// Has the connections that it has now carry nothing more, and tells neither end, as a NAT that has forgotten them.
    pub fn stall(&self) {
        self.shared.stalls.fetch_add(1, Relaxed);
    }

    /// From now on, a new connection is closed at once unless `allows` says yes. Those that it has go on.
    pub fn firewall(&self, allows: impl Fn() -> BoxFuture<'static, bool> + Send + Sync + 'static) {
        *self.shared.firewall.lock() = Some(Arc::new(allows));
    }

    /// The same kubeconfig, through this link.
    pub fn kubeconfig(&self) -> &Value {
        &self.kubeconfig
    }

    /// From now on, a round trip takes this much longer.
    pub fn delay(&self, round_trip: Duration) {
        *self.shared.round_trip.lock() = round_trip;
    }

    /// From now on, each way carries at most this much.
    pub fn throttle(&self, bits_a_second: u64) {
        self.shared.bits_a_second.store(bits_a_second, Relaxed);
    }

    /// The bytes of TLS that have crossed it so far, both ways together.
    pub fn bytes(&self) -> u64 {
        self.shared.bytes.load(Relaxed)
    }
}

async fn listen(listener: TcpListener, server: SocketAddr, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        let (near, shared) = (listener.accept().await.unwrap().0, shared.clone());
        connections.spawn(async move {
            let firewall = shared.firewall.lock().clone();
            if let Some(allows) = firewall {
                allows().await.then_some(())?;
            }
            let (far, mut cuts) = (TcpStream::connect(server).await.ok()?, shared.cuts.subscribe());
            near.set_nodelay(true).and(far.set_nodelay(true)).ok()?;
            let (near, far) = (near.into_split(), far.into_split());
            tokio::select! {
                ended = carry(near.0, far.1, 0, &shared) => ended,
                ended = carry(far.0, near.1, 1, &shared) => ended,
                _ = cuts.changed() => None,
            }
        });
    }
}

/// Returns when either end has closed.
async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, way: usize, shared: &Shared) -> Option<()> {
    let (sent, mut arriving) = mpsc::unbounded_channel();
    let stalls = shared.stalls.load(Relaxed);
    let sending = async move {
        loop {
            let mut piece = Vec::with_capacity(4 << 10);
            let read = from.read_buf(&mut piece).await;
            if shared.stalls.load(Relaxed) != stalls {
                return std::future::pending().await;
            }
            let bytes = read.ok().filter(|bytes| *bytes > 0)? as u64;
            shared.bytes.fetch_add(bytes, Relaxed);
            if let Some(micros) = (bytes * 8_000_000).checked_div(shared.bits_a_second.load(Relaxed)) {
                let _way = shared.ways[way].lock().await;
                sleep(Duration::from_micros(micros)).await;
            }
            sent.send((Instant::now() + *shared.round_trip.lock() / 2, piece)).ok()?;
        }
    };
    let delivering = async move {
        while let Some((due, piece)) = arriving.recv().await {
            if due > Instant::now() {
                sleep_until(due).await;
            }
            to.write_all(&piece).await.ok()?;
        }
        Some(())
    };
    let (_, delivered): (Option<()>, _) = tokio::join!(sending, delivering);
    delivered
}
