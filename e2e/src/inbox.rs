//! A server on loopback that keeps the requests which it accepts. A test says how it answers.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::Arc,
    time::Instant,
};

use http::HeaderMap;
use parking_lot::Mutex;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

use crate::eventually;

/// One request.
#[derive(Clone, Debug)]
pub struct Posted {
    /// Its method and its path, as `POST /hook`.
    pub line: String,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body.
    pub bytes: Vec<u8>,
    /// That as JSON, or null.
    pub body: Value,
    /// When it came.
    pub at: Instant,
}

impl Posted {
    /// A header's value; empty if it has none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

/// What the server does with a request.
#[derive(Clone)]
pub enum Reaction {
    /// This status and this body.
    Answer(u16, String),
    /// Status 429, with this `Retry-After`.
    SlowDown(u32),
    /// Nothing, for as long as the client waits.
    Hang,
}

#[derive(Default)]
struct InboxState {
    /// Each with its status; 0 if it got none.
    requests: Vec<(Posted, u16)>,
    outage: Option<Reaction>,
}

/// It serves until the process ends.
pub struct Inbox {
    /// `http://127.0.0.1:PORT`, or `https://`.
    pub url: String,
    state: Arc<Mutex<InboxState>>,
}

impl Inbox {
    /// Starts one that speaks plain HTTP.
    pub fn start(react: impl Fn(&Posted) -> Reaction + Send + Sync + 'static) -> Self {
        Self::start_with(None, react)
    }

    /// The same, with TLS if there are settings for it.
    pub fn start_with(tls: Option<ServerConfig>, react: impl Fn(&Posted) -> Reaction + Send + Sync + 'static) -> Self {
        let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<InboxState>>::default());
        let url = format!("http{}://{}", if tls.is_some() { "s" } else { "" }, listener.local_addr().unwrap());
        let (inbox, react, tls) = (Self { url, state: state.clone() }, Arc::new(react), tls.map(Arc::new));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (state, react, tls) = (state.clone(), react.clone(), tls.clone());
                std::thread::spawn(move || match tls {
                    Some(tls) => serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream), &state, &*react),
                    None => serve(stream, &state, &*react),
                });
            }
        });
        inbox
    }

    /// From now on it does this with every request; with `None`, it is back.
    pub fn set_outage(&self, outage: Option<Reaction>) {
        self.state.lock().outage = outage;
    }

    /// Every request so far, each with the status that it got.
    pub fn requests(&self) -> Vec<(Posted, u16)> {
        self.state.lock().requests.clone()
    }

    /// The requests that it has accepted.
    pub fn accepted(&self) -> Vec<Posted> {
        self.requests().into_iter().filter(|(_, code)| (200..300).contains(code)).map(|(posted, _)| posted).collect()
    }

    /// Waits until it has accepted at least this many, and returns them all.
    #[track_caller]
    pub fn wait_for(&self, count: usize) -> Vec<Posted> {
        let so_far = || self.requests().iter().map(|(it, code)| format!("{code} {} {}\n", it.line, it.body)).collect();
        eventually(|| Some(self.accepted()).filter(|all| all.len() >= count).ok_or_else(so_far))
    }
}

fn serve(stream: impl Read + Write, state: &Mutex<InboxState>, react: &dyn Fn(&Posted) -> Reaction) -> Option<()> {
    let mut stream = BufReader::new(stream);
    let head: Vec<_> = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let fields = head.iter().skip(1).filter_map(|line| line.split_once(": "));
    let headers: HeaderMap = fields.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    let mut bytes = vec![0; headers.get("content-length").map_or(0, |it| it.to_str().unwrap().parse().unwrap())];
    stream.read_exact(&mut bytes).ok()?;
    let (line, body) =
        (head.first()?.rsplit_once(' ')?.0.to_owned(), serde_json::from_slice(&bytes).unwrap_or_default());
    let posted = Posted { line, headers, bytes, body, at: Instant::now() };
    let outage = state.lock().outage.clone();
    let (code, header, body) = match outage.unwrap_or_else(|| react(&posted)) {
        Reaction::Answer(code, body) => (code, String::new(), body),
        Reaction::SlowDown(seconds) => (429, format!("Retry-After: {seconds}\r\n"), String::new()),
        Reaction::Hang => Default::default(),
    };
    state.lock().requests.push((posted, code));
    if code == 0 {
        return stream.read(&mut [0]).ok().map(drop);
    }
    write!(
        stream.get_mut(),
        "HTTP/1.1 {code} \r\n{header}Connection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
    .ok()?;
    stream.get_mut().flush().ok()
}
