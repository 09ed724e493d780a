//! A stand-in for a server of files, over plain HTTP on loopback: a Helm repository, the storage of Flux's source-controller, or a
//! registry that misbehaves.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
};

use parking_lot::Mutex;
use serde_json::json;

use crate::charts::sha256;

/// What a path answers.
#[derive(Clone)]
pub enum Served {
    /// These bytes.
    File(Vec<u8>),
    /// This status, with these lines of headers.
    Status(u16, String),
    /// The first if the request has this `Authorization`, and the second if not.
    Guarded(String, Box<[Served; 2]>),
    /// Nothing, for as long as the client waits.
    Silence,
    /// Bytes without end.
    Flood,
}

#[derive(Default)]
struct Shared {
    paths: HashMap<String, Served>,
    requests: Vec<(String, Option<String>)>,
    is_down: bool,
}

/// It serves until the process ends.
pub struct FileServer {
    /// `http://127.0.0.1:PORT`.
    pub url: String,
    shared: Arc<Mutex<Shared>>,
}

impl FileServer {
    /// Starts one with no files.
    pub fn start() -> Self {
        let (listener, shared) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Shared>>::default());
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), shared: shared.clone() };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || answer(stream, &shared));
            }
        });
        server
    }

    /// From now on, this path answers so.
    pub fn put(&self, path: &str, served: Served) {
        self.shared.lock().paths.insert(path.to_owned(), served);
    }

    /// Makes it a Helm repository with these versions of the chart `web`.
    pub fn publish(&self, charts: &[(&str, Vec<u8>)]) {
        let entry = |(version, chart): &(&str, Vec<u8>)| {
            self.put(&format!("/web-{version}.tgz"), Served::File(chart.clone()));
            json!({"version": version, "urls": [format!("web-{version}.tgz")], "digest": sha256(chart)["sha256:".len()..]})
        };
        let index = json!({"apiVersion": "v1", "entries": {"web": Vec::from_iter(charts.iter().map(entry))}});
        self.put("/index.yaml", Served::File(serde_saphyr::to_string(&index).unwrap().into()));
    }

    /// Whether it closes each connection without an answer.
    pub fn set_down(&self, is_down: bool) {
        self.shared.lock().is_down = is_down;
    }

    /// Each request's path, with its `Authorization`.
    pub fn requests(&self) -> Vec<(String, Option<String>)> {
        self.shared.lock().requests.clone()
    }
}

fn answer(mut stream: TcpStream, shared: &Mutex<Shared>) -> Option<()> {
    let mut lines = BufReader::new(stream.try_clone().ok()?).lines().map_while(Result::ok);
    let head: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
    let path = head.first()?.split([' ', '?']).nth(1)?.to_owned();
    let given = head
        .iter()
        .filter_map(|line| line.split_once(": "))
        .find(|(name, _)| name.eq_ignore_ascii_case("authorization"));
    let given = given.map(|(_, value)| value.to_owned());
    let mut served = {
        let mut shared = shared.lock();
        shared.requests.push((path.clone(), given.clone()));
        (!shared.is_down).then(|| shared.paths.get(&path).cloned().unwrap_or(Served::Status(404, String::new())))?
    };
    let mut send = |bytes: &[u8]| stream.write_all(bytes).ok();
    loop {
        served = match served {
            Served::Guarded(wanted, both) => both[usize::from(given.as_ref() != Some(&wanted))].clone(),
            Served::File(bytes) => {
                send(
                    format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", bytes.len())
                        .as_bytes(),
                )?;
                return send(&bytes);
            }
            Served::Status(code, headers) => {
                let headers: String = headers.lines().map(|line| format!("{line}\r\n")).collect();
                return send(
                    format!("HTTP/1.1 {code} No\r\n{headers}Connection: close\r\nContent-Length: 0\r\n\r\n").as_bytes(),
                );
            }
            Served::Silence => return lines.next().map(drop),
            Served::Flood => {
                send(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")?;
                loop {
                    send(&[b' '; 1 << 16])?;
                }
            }
        };
    }
}
