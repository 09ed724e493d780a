//! Stand-ins for a SOCKS5, an HTTP and an HTTPS proxy, on loopback. Each leads to one API server and nowhere else.

use std::io;

use base64::{Engine, prelude::BASE64_STANDARD};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;
use tranche_e2e::Cluster;

/// The API server's name, which only a proxy knows.
pub const HOST: &str = "member.invalid";
/// The login `ann` with the password `p@ss`, as a URL has it.
pub const LOGIN: &str = "ann:p%40ss";

#[derive(Clone)]
pub enum Protocol {
    Socks5,
    Socks5WithLogin,
    HttpWithLogin,
    HttpsWithLogin(TlsAcceptor),
}

pub struct Tunnel {
    pub address: String,
    _listener: JoinSet<()>,
}

impl Tunnel {
    pub fn start(to: &Cluster, protocol: Protocol) -> Self {
        let _runtime = Cluster::runtime().enter();
        let socket = Cluster::runtime().block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, server) =
            (socket.local_addr().unwrap().to_string(), to.plane.url().trim_start_matches("https://"));
        let mut listener = JoinSet::new();
        listener.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let (stream, protocol) = (socket.accept().await.unwrap().0, protocol.clone());
                connections.spawn(async move {
                    match protocol {
                        Protocol::Socks5 => socks5(stream, false, server).await,
                        Protocol::Socks5WithLogin => socks5(stream, true, server).await,
                        Protocol::HttpWithLogin => connect(stream, server).await,
                        Protocol::HttpsWithLogin(tls) => connect(tls.accept(stream).await?, server).await,
                    }
                });
            }
        });
        Self { address, _listener: listener }
    }
}

fn require(condition: bool) -> io::Result<()> {
    if condition { Ok(()) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}

/// Passes over this many bytes, and reads a field that begins with its length.
async fn field(client: &mut TcpStream, skipped: usize) -> io::Result<Vec<u8>> {
    client.read_exact(&mut vec![0; skipped]).await?;
    let mut field = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut field).await?;
    Ok(field)
}

async fn socks5(mut client: TcpStream, needs_login: bool, server: &str) -> io::Result<()> {
    let method = if needs_login { 2 } else { 0 };
    require(field(&mut client, 1).await?.contains(&method))?;
    client.write_all(&[5, method]).await?;
    if needs_login {
        require(field(&mut client, 1).await? == b"ann" && field(&mut client, 0).await? == b"p@ss")?;
        client.write_all(&[1, 0]).await?;
    }
    require(field(&mut client, 4).await? == HOST.as_bytes() && client.read_u16().await? == 443)?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await.map(drop)
}

async fn connect(mut client: impl AsyncRead + AsyncWrite + Unpin, server: &str) -> io::Result<()> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(client.read_u8().await?.into());
    }
    require(head.starts_with(&format!("CONNECT {HOST}:443 ")) && head.contains(&BASE64_STANDARD.encode("ann:p@ss")))?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await.map(drop)
}
