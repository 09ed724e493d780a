//! `tranche ui`: a live, read-only page of the fleet.
//!
//! ```text
//! watches on the hub ─► mirror ─► views ─► feed (what changed, as server-sent events) ─► page/
//! ```

mod assets;
mod feed;
mod fleet_views;
mod guard;
mod mirror;
mod server;
mod views;

use std::{net::Ipv4Addr, process::ExitCode};

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use self::mirror::Mirror;
use crate::{
    connection::{self, Connection},
    output::say,
    signals,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tranche ui                 # The fleet in the context's namespace
  tranche ui -n edge         # The fleet in the namespace edge
  tranche ui -A --port 0     # Every fleet, on any free port")]
pub struct UiArguments {
    /// The port to listen on, at 127.0.0.1. With 0, any free one
    #[arg(long, default_value_t = 8642)]
    port: u16,
    /// Show the fleets of all namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,
}

pub async fn run(UiArguments { port, all_namespaces }: UiArguments, connection: &Connection) -> Result<ExitCode> {
    let config = connection.config().await?;
    let host = config.cluster_url.host().unwrap_or_default().to_owned();
    let namespace = (!all_namespaces).then(|| config.default_namespace.clone());
    let hub = connection::client(config)?;
    let listener = (TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await)
        .with_context(|| format!("cannot listen on port {port} (--port 0 takes any free one)"))?;
    let stop = signals::stop()?;
    let mirror = Mirror::watch(&hub, host, namespace);
    say(format_args!("http://{}/", listener.local_addr()?))?;
    eprintln!("The page is there until Ctrl-C. It only reads.");
    tokio::select! {
        ended = axum::serve(listener, server::routes(mirror)) => ended.context("cannot serve the page")?,
        () = stop => {}
    }
    Ok(ExitCode::SUCCESS)
}
