//! Being asked to stop.

use tokio::signal::unix::{SignalKind, signal};

/// Takes SIGINT and SIGTERM over from now on, and returns a future that ends at the first of them.
pub fn stop() -> std::io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
