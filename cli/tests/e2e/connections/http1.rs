//! Through `kubectl proxy`, which speaks plain HTTP/1.1.

use std::{
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use argosy_kubernetes::{ErrorKind, Lookup, discover};
use argosy_testbed::{Port, Process};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::*;

struct Front {
    _kubectl: Process,
    port: Port,
    _folder: tempfile::TempDir,
}

impl Front {
    fn start(w: &World) -> Self {
        let (port, folder) = (Port::reserve().unwrap(), tempfile::tempdir().unwrap());
        let mut kubectl = Command::new("kubectl");
        kubectl.arg("--kubeconfig").arg(w.cluster.kubeconfig(w.user).unwrap());
        kubectl.args(["proxy", "--api-prefix=/k8s/one/", &format!("--port={}", port.number())]);
        let kubectl = Process::start(kubectl, folder.path().join("kubectl.log")).unwrap();
        until("kubectl listens", || std::net::TcpStream::connect(port.to_string()).is_ok());
        Self { _kubectl: kubectl, port, _folder: folder }
    }

    /// A client whose requests pass `meddle`, which gives the text to send on, or a reply of its own.
    async fn meddled(&self, meddle: impl Fn(&str) -> Result<String, &'static str> + Clone + Send + 'static) -> Client {
        let (listener, target) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), self.port.number());
        let client = client_at(listener.local_addr().unwrap().port());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(relay(stream, target, meddle.clone()));
            }
        });
        client
    }
}

async fn relay(
    mut client: TcpStream,
    target: u16,
    meddle: impl Fn(&str) -> Result<String, &'static str>,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", target)).await?;
    let (mut request, mut reply) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    loop {
        tokio::select! {
            Ok(size @ 1..) = client.read(&mut request) => match meddle(&String::from_utf8_lossy(&request[..size])) {
                Ok(request) => server.write_all(request.as_bytes()).await?,
                Err(reply) => client.write_all(reply.as_bytes()).await?,
            },
            Ok(size @ 1..) = server.read(&mut reply) => client.write_all(&reply[..size]).await?,
            else => return Ok(()),
        }
    }
}

fn client_at(port: u16) -> Client {
    Client::for_cluster(&Connection { server: format!("http://127.0.0.1:{port}/k8s/one/"), ..<_>::default() }).unwrap()
}

/// Without pings the server's timeout is short, so this also sees a watch renew itself.
#[tokio::test(flavor = "multi_thread")]
async fn requests_and_watches_under_a_path_prefix() {
    let w = World::new();
    let front = Front::start(&w);
    let client = client_at(front.port.number());

    let mut watch = watch_from_now(&client, &config_maps(), &w.work).await;
    for outcome in futures::future::join_all((0..10).map(|_| who(&client))).await {
        assert_eq!(outcome, Ok(w.user.to_string()));
    }
    w.work.apply(&config_map("a", "before"));
    assert_eq!(next_applied(&mut watch).await["data"]["key"], "before");

    let next = tokio::spawn(async move { next_applied(&mut watch).await });
    until("the watch is renewed", || w.requests(w.started).iter().filter(|each| each.verb == "watch").count() == 2);
    w.work.apply(&config_map("a", "after"));
    assert_eq!(next.await.unwrap()["data"]["key"], "after");
}

#[tokio::test(flavor = "multi_thread")]
async fn throttling_is_ridden_out_a_few_times() {
    let w = World::new();
    let front = Front::start(&w);
    let refusals = Arc::new(AtomicU32::new(7));
    let left = refusals.clone();
    let throttle = move |request: &str| {
        let refuse = request.starts_with("POST")
            && left.try_update(Ordering::SeqCst, Ordering::SeqCst, |n| n.checked_sub(1)).is_ok();
        if refuse {
            Err("HTTP/1.1 429 Busy\r\nRetry-After: 0\r\nContent-Length: 0\r\n\r\n")
        } else {
            Ok(request.into())
        }
    };
    let client = front.meddled(throttle).await;
    let error = who(&client).await.unwrap_err();
    assert_eq!((error.kind(), error.code(), refusals.load(Ordering::SeqCst)), (ErrorKind::Unreachable, Some(429), 2));
    assert_eq!(who(&client).await, Ok(w.user.to_string()));
}

#[tokio::test(flavor = "multi_thread")]
async fn discovery_group_by_group() {
    let w = World::new();
    let front = Front::start(&w);
    let old_server = |request: &str| match request {
        _ if request.contains("/apis/batch/v1 ") => Err("HTTP/1.1 503 Down\r\nContent-Length: 0\r\n\r\n"),
        _ => Ok(request.replace("apidiscovery.k8s.io", "unknown.example.com")),
    };
    let client = front.meddled(old_server).await;
    let (listed, aggregated) = (discover(&client, None).await.unwrap(), discover(&connect(&w), None).await.unwrap());
    for (group, kind) in [("", "Pod"), ("", "Node"), ("autoscaling", "HorizontalPodAutoscaler"), ("apps", "Scale")] {
        assert_eq!(listed.preferred(group, kind), aggregated.preferred(group, kind));
    }
    assert_eq!(listed.preferred("batch", "Job"), Lookup::Unknown);
    let remembered = discover(&client, Some(&aggregated)).await.unwrap();
    assert!(matches!(remembered.preferred("batch", "Job"), Lookup::Served(_)));
}
