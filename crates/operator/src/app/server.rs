//! `/metrics`, `/healthz` and `/readyz`.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use tokio::net::TcpListener;

use crate::{hub::client::Hub, metrics::Metrics};

pub async fn serve(listener: TcpListener, metrics: Arc<Metrics>, hubs: Vec<Arc<Hub>>, standing_by: Arc<AtomicBool>) {
    let metrics = move || async move {
        match metrics.render() {
            Ok(text) => Ok(([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text)),
            Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
        }
    };
    let ready = move || async move {
        match standing_by.load(Ordering::Relaxed) || hubs.iter().all(|hub| hub.ready.load(Ordering::Relaxed)) {
            true => (StatusCode::OK, "ok\n"),
            false => (StatusCode::SERVICE_UNAVAILABLE, "still reading the hub\n"),
        }
    };
    let routes =
        Router::new().route("/metrics", get(metrics)).route("/healthz", get("ok\n")).route("/readyz", get(ready));
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!("cannot serve metrics: {error}");
    }
}
