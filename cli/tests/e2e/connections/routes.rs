use std::sync::Arc;

use argosy_kubernetes::ErrorKind;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{TlsAcceptor, rustls};

use super::*;

/// A name that only the proxies below know, so that no request can get past them.
const BEHIND_PROXY: &str = "kubernetes.default.svc";

trait Io: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Io for T {}

/// Admits `user:p@ss`.
async fn http_handshake(client: &mut impl Io) -> std::io::Result<bool> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(client.read_u8().await?.into());
    }
    let admitted = head.starts_with(&format!("CONNECT {BEHIND_PROXY}:443 "))
        && head.contains(&format!("Basic {}", BASE64_STANDARD.encode("user:p@ss")));
    client.write_all(if admitted { b"HTTP/1.1 200 OK\r\n\r\n" } else { b"HTTP/1.1 407 No\r\n\r\n" }).await?;
    Ok(admitted)
}

/// Admits `user:p@ss`, by RFC 1928 and 1929.
async fn socks_handshake(client: &mut impl Io) -> std::io::Result<bool> {
    let connect = [&[5, 1, 0, 3, BEHIND_PROXY.len() as u8], BEHIND_PROXY.as_bytes(), &443u16.to_be_bytes()].concat();
    let steps: [(&[u8], &[u8]); 3] =
        [(&[5, 1, 2], &[5, 2]), (b"\x01\x04user\x04p@ss", &[1, 0]), (&connect, &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])];
    for (expected, answer) in steps {
        let mut message = vec![0; expected.len()];
        client.read_exact(&mut message).await?;
        if message != expected {
            return Ok(false);
        }
        client.write_all(answer).await?;
    }
    Ok(true)
}

/// Returns the proxy's port. It leads to `target` alone, and ends with the test's runtime.
async fn start_proxy(scheme: &'static str, tls: TlsAcceptor, target: u16) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let tls = tls.clone();
            tokio::spawn(async move {
                let mut client: Box<dyn Io> =
                    if scheme == "https" { Box::new(tls.accept(client).await?) } else { Box::new(client) };
                let admitted = if scheme == "socks5" {
                    socks_handshake(&mut client).await?
                } else {
                    http_handshake(&mut client).await?
                };
                if admitted {
                    copy_bidirectional(&mut client, &mut TcpStream::connect(("127.0.0.1", target)).await?).await?;
                }
                std::io::Result::Ok(())
            });
        }
    });
    port
}

#[tokio::test(flavor = "multi_thread")]
async fn proxies_with_passwords() {
    let w = World::new();
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    #[expect(deprecated, reason = "ring is the workspace's provider")]
    let tls = rustls::ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], identity.signing_key.serialize_der().try_into().unwrap());
    let tls = TlsAcceptor::from(Arc::new(tls.unwrap()));
    let mut connection = Connection { server: format!("https://{BEHIND_PROXY}"), ..by_token(&w, &w.cluster) };
    connection.tls.ca_data.extend(identity.cert.pem().bytes());

    for scheme in ["http", "https", "socks5"] {
        let port = start_proxy(scheme, tls.clone(), w.cluster.port()).await;
        let with = |password| {
            let proxy_url = format!("{scheme}://user:{password}@127.0.0.1:{port}");
            Client::for_cluster(&Connection { proxy_url, ..connection.clone() }).unwrap()
        };
        assert_eq!(who(&with("p%40ss")).await, Ok(w.user.to_string()), "{scheme}");
        let error = who(&with("hunter2")).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unreachable);
        assert!(error.to_string().contains("proxy") && !error.to_string().contains("hunter2"), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_servers_certificate_is_checked_unless_told_otherwise() {
    let w = World::new();
    let own = by_token(&w, &w.cluster).tls;
    let foreign = rcgen::generate_simple_self_signed(["other".to_owned()]).unwrap().cert.pem().into_bytes();
    for (tls, objection) in [
        (Tls { server_name: "localhost".into(), ..own.clone() }, None),
        (Tls { server_name: "other.example.com".into(), ..own }, Some("other.example.com")),
        (Tls { ca_data: foreign, ..Tls::default() }, Some("unknown authority")),
        (Tls::default(), Some("certificate")),
        (Tls { insecure: true, ..Tls::default() }, None),
    ] {
        let client = Client::for_cluster(&Connection { tls, ..by_token(&w, &w.cluster) }).unwrap();
        match (who(&client).await, objection) {
            (Ok(_), None) => {}
            (Err(error), Some(text)) if error.kind() == ErrorKind::Unreachable && error.to_string().contains(text) => {}
            other => panic!("{other:?}"),
        }
    }
}
