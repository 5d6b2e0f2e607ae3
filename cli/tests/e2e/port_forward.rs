//! Commands that find the coordinator by themselves: through the real API server and a stand-in for the kubelet.

use std::{
    io::{Read, Write},
    process::Command,
    sync::Arc,
};

use argosy_testbed::{Port, Process, Scratch};
use futures::{SinkExt, StreamExt};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    runtime::Runtime,
};
use tokio_rustls::{TlsAcceptor, rustls};
use tokio_tungstenite::tungstenite::{
    Message,
    handshake::server::{Request, Response},
};

use crate::world::*;

/// The port that the Pods declare.
const API_PORT: u16 = 7000;

/// A Node whose kubelet leads [`API_PORT`] of the Pod `up` to a loopback port. In other Pods nothing listens.
struct Node {
    name: String,
    _runtime: Runtime,
}

impl Node {
    fn start(w: &World, target: u16) -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = rustls::pki_types::PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        #[expect(deprecated, reason = "ring is the workspace's provider")]
        let tls = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let tls = TlsAcceptor::from(Arc::new(tls.with_single_cert(vec![identity.cert.into()], key.into()).unwrap()));

        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let node = w.cluster.apply(&object("v1", "Node", &w.id)).unwrap();
        let status = json!({
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": listener.local_addr().unwrap().port()}},
        });
        w.cluster.patch_status(&node, &status).unwrap();
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(forward(tls.clone(), stream, target));
            }
        });
        Self { name: w.id.clone(), _runtime: runtime }
    }

    fn run(&self, w: &World, name: &str, ready: &str) -> Value {
        let ports = json!([{"name": "grpc", "containerPort": 1}, {"name": "api", "containerPort": API_PORT}]);
        let labels = json!({"app.kubernetes.io/name": "argosy", "app.kubernetes.io/component": "coordinator"});
        let spec = json!({"nodeName": self.name, "containers": [{"name": "main", "image": "none", "ports": ports}]});
        let pod = object("v1", "Pod", name).with(json!({"metadata": {"labels": labels}, "spec": spec}));
        w.control.apply(&pod);
        w.control.report(&pod, json!({"conditions": [{"type": "Ready", "status": ready}]}));
        pod
    }
}

async fn forward(tls: TlsAcceptor, stream: TcpStream, target: u16) -> anyhow::Result<()> {
    let mut asked = String::new();
    let agree = |request: &Request, mut response: Response| {
        asked = request.uri().to_string();
        response.headers_mut().insert("sec-websocket-protocol", "v4.channel.k8s.io".parse().unwrap());
        Ok(response)
    };
    let mut socket = tokio_tungstenite::accept_hdr_async(tls.accept(stream).await?, agree).await?;
    let on = |channel: u8, bytes: &[u8]| Message::binary([&[channel], bytes].concat());
    for channel in [0, 1] {
        socket.send(on(channel, &API_PORT.to_le_bytes())).await?;
    }
    if !asked.ends_with(&format!("/up?port={API_PORT}")) {
        socket.send(on(1, b"connection refused")).await?;
        while socket.next().await.is_some() {}
        return Ok(());
    }
    let (mut pod, mut chunk) = (TcpStream::connect(("127.0.0.1", target)).await?, [0; 1000]);
    loop {
        tokio::select! {
            message = socket.next() => match message {
                Some(Ok(Message::Binary(message))) => pod.write_all(&message[1..]).await?,
                _ => return Ok(()),
            },
            count = pod.read(&mut chunk) => match count? {
                0 => return Ok(socket.close(None).await?),
                count => socket.send(on(0, &chunk[..count])).await?,
            },
        }
    }
}

/// Its last resort is a port of this test, not one that something else on the machine may have.
fn command(w: &World, local: &Port, subcommand: &str, arguments: &[&str]) -> Command {
    let mut command = w.fleet.control_command(subcommand, arguments);
    command.env("ARGOSY_API_LISTEN", local.to_string()).env_remove("ARGOSY_SERVER");
    command
}

fn shards(w: &World, local: &Port) -> Printed {
    Printed::by(&mut command(w, local, "shards", &[]))
}

#[test]
fn a_ready_pod_is_found_and_each_obstacle_is_named() {
    let (mut w, silent) = (World::new(), Port::reserve().unwrap());
    w.start();
    let node = Node::start(&w, w.fleet.coordinators()[0].api.as_ref().unwrap().number());
    let fails = |w: &World, words: &str| {
        let printed = shards(w, &silent);
        assert!(
            printed.code == 2 && printed.stderr.contains(words) && printed.stderr.contains("--server"),
            "{printed:?}"
        );
    };
    fails(&w, "has no coordinator's Pod");
    let starting = node.run(&w, "starting", "False");
    fails(&w, "is ready");
    node.run(&w, "starting", "True");
    fails(&w, "the kubelet says: connection refused");

    w.control.delete(&starting);
    node.run(&w, "up", "True");
    until("the shard is listed", || shards(&w, &silent).stdout.contains("shard-0"));

    let rbac = "rbac.authorization.k8s.io";
    let rules = json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]});
    w.control.apply(&object(&format!("{rbac}/v1"), "Role", "reader").with(rules));
    w.control.apply(&object(&format!("{rbac}/v1"), "RoleBinding", "reader").with(json!({
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "reader"},
        "subjects": [{"apiGroup": rbac, "kind": "User", "name": w.tenant().to_string()}],
    })));
    w.fleet.kubeconfig = w.cluster.kubeconfig(w.tenant()).unwrap();
    until("the missing right is named", || shards(&w, &silent).stderr.contains("`create` on pods/portforward"));
}

#[test]
fn the_dashboard_is_forwarded_until_ctrl_c() {
    let (w, [silent, port], logs) = (World::new(), [(); 2].map(|()| Port::reserve().unwrap()), Scratch::new().unwrap());
    w.start();
    let node = Node::start(&w, w.fleet.coordinators()[0].api.as_ref().unwrap().number());
    node.run(&w, "up", "True");
    let dashboard = command(&w, &silent, "dashboard", &["web", "--no-browser", &format!("--port={}", port.number())]);
    let dashboard = Process::start(dashboard, logs.path().join("dashboard.log")).unwrap();
    dashboard.wait_until(|| dashboard.log().contains(&format!("http://{port}/#app={}/web", w.control.name))).unwrap();

    // A browser holds connections open, which must not keep others waiting.
    let [_idle, mut browser] = [(); 2].map(|()| std::net::TcpStream::connect(port.to_string()).unwrap());
    write!(browser, "GET / HTTP/1.1\r\nHost: {port}\r\nConnection: close\r\n\r\n").unwrap();
    let mut page = String::new();
    browser.read_to_string(&mut page).unwrap();
    assert!(page.starts_with("HTTP/1.1 200") && page.contains("</html>"), "{page}");
    assert_eq!(dashboard.terminate().unwrap().code(), Some(0));
}

#[test]
fn with_no_pod_a_fleet_on_this_machine_answers() {
    let (mut w, local, logs) = (World::new(), Port::reserve().unwrap(), Scratch::new().unwrap());
    let up = Process::start(command(&w, &local, "up", &[]), logs.path().join("up.log")).unwrap();
    up.wait_until(|| shards(&w, &local).stdout.contains("local-0")).unwrap();
    w.fleet.kubeconfig = logs.path().join("absent");
    let printed = shards(&w, &local);
    assert!(printed.stdout.contains("local-0") && printed.stderr.contains("on this machine"), "{printed:?}");
    up.terminate().unwrap();
}
