//! Keeps a process that no longer leads from sending anything.
//!
//! A process that was frozen wakes with requests half sent, and long before its own loops can notice. So each client's
//! sockets check the time before every write. The fence is open until a deadline is first set.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
    time::{Duration, Instant, SystemTime},
};

use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::{Connected, Connection};
use parking_lot::RwLock;

static DEADLINE: RwLock<Option<Deadline>> = RwLock::new(None);

/// A time on both clocks: the steady one stands still while a machine is suspended, and the other can be set back.
#[derive(Clone, Copy)]
pub struct Deadline(Instant, SystemTime);

impl Deadline {
    /// This long from now.
    pub fn after(wait: Duration) -> Self {
        Self(Instant::now() + wait, SystemTime::now() + wait)
    }

    fn left(self) -> Duration {
        let on_the_wall = self.1.duration_since(SystemTime::now()).unwrap_or_default();
        self.0.saturating_duration_since(Instant::now()).min(on_the_wall)
    }
}

/// Lets this process send until then.
pub fn allow_until(deadline: Deadline) {
    *DEADLINE.write() = Some(deadline);
}

/// Whether this process may send.
pub fn is_open() -> bool {
    DEADLINE.read().is_none_or(|deadline| !deadline.left().is_zero())
}

/// Returns once it may not.
pub async fn closed() {
    while is_open() {
        let left = DEADLINE.read().map_or(Duration::MAX, Deadline::left);
        tokio::time::sleep(left.min(Duration::from_secs(1))).await;
    }
}

fn check() -> io::Result<()> {
    if is_open() { Ok(()) } else { Err(io::Error::other("this operator no longer leads")) }
}

/// A socket behind the fence.
pub(crate) struct Fenced<T>(pub T);

impl<T: Connection> Connection for Fenced<T> {
    fn connected(&self) -> Connected {
        self.0.connected()
    }
}

impl<T: Read + Unpin> Read for Fenced<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl<T: Write + Unpin> Write for Fenced<T> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        check()?;
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        check()?;
        Pin::new(&mut self.0).poll_write_vectored(context, slices)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
