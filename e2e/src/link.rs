//! A stand-in for the network to a member: a relay on loopback that delays, throttles and counts what crosses it.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::{Mutex, mpsc},
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};

/// A relay to one API server. It closes when it is dropped.
pub struct Link {
    kubeconfig: Value,
    shared: Arc<Shared>,
    _listener: JoinSet<()>,
}

#[derive(Default)]
struct Shared {
    round_trip: parking_lot::Mutex<Duration>,
    /// Each way; 0 for no limit.
    bits_a_second: AtomicU64,
    bytes: AtomicU64,
    /// Each way carries one piece at a time, whichever connection it is of.
    ways: [Mutex<()>; 2],
}

impl Link {
    /// Starts one on the present runtime, to the server of this kubeconfig.
    pub async fn start(mut kubeconfig: Value) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let own = format!("https://{}", listener.local_addr().unwrap());
        let server = std::mem::replace(&mut kubeconfig["clusters"][0]["cluster"]["server"], own.into());
        let server: SocketAddr = server.as_str().unwrap().trim_start_matches("https://").parse().unwrap();
        let (shared, mut task) = (Arc::<Shared>::default(), JoinSet::new());
        task.spawn(listen(listener, server, shared.clone()));
        Self { kubeconfig, shared, _listener: task }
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
            let far = TcpStream::connect(server).await.ok()?;
            near.set_nodelay(true).and(far.set_nodelay(true)).ok()?;
            let (near, far) = (near.into_split(), far.into_split());
            tokio::select! {
                ended = carry(near.0, far.1, 0, &shared) => ended,
                ended = carry(far.0, near.1, 1, &shared) => ended,
            }
        });
    }
}

/// Returns when either end has closed.
async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, way: usize, shared: &Shared) -> Option<()> {
    let (sent, mut arriving) = mpsc::unbounded_channel();
    let sending = async move {
        loop {
            let mut piece = Vec::with_capacity(4 << 10);
            let bytes = from.read_buf(&mut piece).await.ok().filter(|bytes| *bytes > 0)? as u64;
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
