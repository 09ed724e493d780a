//! The paths that are served.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Path, State},
    middleware,
    response::IntoResponse,
    routing::get,
};

use super::{assets, feed::feed, fleet_views, guard::guard, mirror::Mirror, views};

type Shared = State<Arc<Mirror>>;

pub fn routes(mirror: Mirror) -> Router {
    Router::new()
        .route("/live", get(fleet))
        // No namespace's name begins with `_`.
        .route("/live/_versions", get(async |State(mirror): Shared| feed(mirror, fleet_views::versions)))
        .route("/live/_history", get(async |State(mirror): Shared| feed(mirror, fleet_views::history)))
        .route("/live/_cluster/{namespace}/{cluster}", get(member))
        .route("/live/{namespace}/{rollout}", get(rollout))
        .route("/live/{namespace}/{rollout}/{cluster}", get(cluster))
        .fallback(assets::serve)
        .layer(middleware::from_fn(guard))
        .with_state(Arc::new(mirror))
}

async fn fleet(State(mirror): Shared) -> impl IntoResponse {
    feed(mirror, fleet_views::rollouts)
}

async fn rollout(State(mirror): Shared, Path((namespace, name)): Path<(String, String)>) -> impl IntoResponse {
    feed(mirror, move |mirror, view| views::rollout(mirror, &namespace, &name, view))
}

async fn member(State(mirror): Shared, Path((namespace, name)): Path<(String, String)>) -> impl IntoResponse {
    feed(mirror, move |mirror, view| fleet_views::member(mirror, &namespace, &name, view))
}

/// The rollout too, since a browser opens only six connections to a server.
async fn cluster(State(mirror): Shared, Path(names): Path<(String, String, String)>) -> impl IntoResponse {
    let (namespace, rollout, name) = names;
    feed(mirror, move |mirror, view| {
        views::rollout(mirror, &namespace, &rollout, view)?;
        views::cluster(mirror, &namespace, &rollout, &name, view)
    })
}
