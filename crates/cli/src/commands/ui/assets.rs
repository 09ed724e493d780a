//! The page's files, which are part of the binary.

use axum::{
    http::{StatusCode, Uri, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "banner.js",
    "cluster.js",
    "dom.js",
    "drift.js",
    "feed.js",
    "fleet.js",
    "grid.js",
    "history.js",
    "holds.js",
    "icon.svg",
    "index.html",
    "keys.js",
    "looks.js",
    "main.js",
    "member.js",
    "mosaic.js",
    "page.css",
    "parts.js",
    "rollout.js",
    "route.js",
    "search.js",
    "theme.css",
    "theme.js",
    "timeline.js",
    "versions.js",
    "words.js",
];

pub async fn serve(uri: Uri) -> Response {
    let wanted = uri.path().strip_prefix('/').filter(|name| !name.is_empty()).unwrap_or("index.html");
    let Some((name, text)) = FILES.iter().find(|(name, _)| *name == wanted) else {
        return (StatusCode::NOT_FOUND, "There is no such page.\n").into_response();
    };
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    ([(CONTENT_TYPE, media_type)], *text).into_response()
}
