//! Against a real sshd, which runs as this user.

use std::net::TcpStream;
use std::process::Command;
use std::sync::Arc;

use argosy_proto::repo::Credentials;
use argosy_testbed::{Port, Process, wait_for};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

struct Sshd {
    process: Process,
    port: Port,
    folder: TempDir,
}

/// Returns the private key and the public one.
pub(super) fn generate_key(file: &std::path::Path, options: &[&str]) -> [String; 2] {
    assert!(
        Command::new("ssh-keygen").args(["-q", "-N", "", "-f"]).arg(file).args(options).status().unwrap().success()
    );
    [file.to_owned(), file.with_extension("pub")].map(|file| std::fs::read_to_string(file).unwrap())
}

impl Sshd {
    fn start() -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), Port::reserve().unwrap());
        for name in ["host", "user", "stranger"] {
            generate_key(&folder.path().join(name), &["-t", "ed25519"]);
        }
        let (at, path) = (folder.path().display(), std::env::var("PATH").unwrap());
        // It starts itself again for each connection, so it wants to know where it is.
        let program = std::env::split_paths(&path).map(|folder| folder.join("sshd")).find(|file| file.exists());
        let mut command = Command::new(program.expect("sshd is on PATH"));
        command.args(["-D", "-e", "-f", "/dev/null", "-h", &format!("{at}/host")]);
        for option in [
            format!("ListenAddress={port}"),
            format!("AuthorizedKeysFile={at}/user.pub"),
            format!("SetEnv=\"PATH={path}\""),
            "AuthenticationMethods=publickey".into(),
            "DisableForwarding=yes".into(),
            "PidFile=none".into(),
            "StrictModes=no".into(),
        ] {
            command.args(["-o", &option]);
        }
        let process = Process::start(command, folder.path().join("sshd.log")).unwrap();
        let listens = wait_for("sshd listens", PATIENCE, || Ok(TcpStream::connect(port.to_string()).ok()));
        assert!(listens.is_ok(), "{}", process.log_tail());
        Self { process, port, folder }
    }

    fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    fn repository(&self, repo: &Repo, user_key: &str, host_key: &str) -> Repository {
        Repository {
            url: format!("ssh://{}{}", self.port, repo.folder.display()),
            // As an editor on Windows would save it.
            credentials: Some(Credentials {
                ssh_private_key: self.file(user_key).trim().replace('\n', "\r\n"),
                ..<_>::default()
            }),
            known_hosts: format!(
                "# a comment\n[127.0.0.1]:{} {}",
                self.port.number(),
                self.file(&format!("{host_key}.pub"))
            ),
            ..Repository::default()
        }
    }
}

#[tokio::test]
async fn ssh_needs_the_right_key_and_a_known_host() {
    let (bench, sshd) = (Bench::new(files! {"app/a.yaml" => config_map("a")}), Sshd::start());
    let module = bench.server.create("module").unwrap();
    bench.link_submodule("app/module", "../module.git", &module.commit(files! {"b.yaml" => config_map("b")}).unwrap());
    let request = |repository| bench.request_to(repository, json!({"directory": {"recurse": true}}));
    let right = sshd.repository(&bench.repo, "user", "host");
    let impostor = sshd.repository(&bench.repo, "user", "stranger");

    for trusting in [right.clone(), Repository { insecure: true, ..impostor.clone() }] {
        assert_eq!(bench.send(request(trusting)).await.unwrap().names(), "a b", "{}", sshd.process.log_tail());
    }
    for suspicious in [impostor, Repository { known_hosts: String::new(), ..right.clone() }] {
        bench.assert_refused(request(suspicious), &["argocd-ssh-known-hosts-cm"]).await;
    }
    for unwelcome in
        [sshd.repository(&bench.repo, "stranger", "host"), Repository { credentials: None, ..right.clone() }]
    {
        bench.assert_refused(request(unwelcome), &["permission denied"]).await;
    }
    sshd.process.kill();
    assert!(bench.resolve(right, "main", 0).await.unwrap_err().outage);
}

/// Speaks SOCKS5 with a login, or HTTP, and leads only to `target`. Returns its address and all that it was asked.
async fn proxy(target: String) -> (String, Arc<Mutex<Vec<u8>>>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, asked) = (listener.local_addr().unwrap().to_string(), Arc::<Mutex<Vec<u8>>>::default());
    let log = asked.clone();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut message = [0; 1024];
            client.peek(&mut message).await.unwrap();
            let socks: &[&[u8]] = &[b"\x05\x02", b"\x01\0", b"\x05\0\0\x01\0\0\0\0\0\0"];
            let http: &[&[u8]] = &[b"HTTP/1.1 200 OK\r\n\r\n"];
            let mut replies: Vec<_> = if message[0] == 5 { socks } else { http }.iter().map(|it| it.to_vec()).collect();
            // The server's first byte comes in one piece with the proxy's last reply.
            let mut server = tokio::net::TcpStream::connect(&target).await.unwrap();
            replies.last_mut().unwrap().push(server.read_u8().await.unwrap());
            for reply in replies {
                let length = client.read(&mut message).await.unwrap();
                log.lock().extend(&message[..length]);
                client.write_all(&reply).await.unwrap();
            }
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
        }
    });
    (address, asked)
}

#[tokio::test]
async fn ssh_goes_through_a_proxy_and_still_checks_the_host() {
    let (bench, sshd) = (Bench::new(files! {"app/a.yaml" => config_map("a")}), Sshd::start());
    let (address, asked) = proxy(sshd.port.to_string()).await;
    let through = |proxy: String, host_key| Repository { proxy, ..sshd.repository(&bench.repo, "user", host_key) };
    for (scheme, login) in [("socks5", "hunter2"), ("http", "Basic bWU6aHVudGVyMg==")] {
        let proxy = format!("{scheme}://me:hunter2@{address}");
        assert_eq!(bench.send(bench.request_to(through(proxy.clone(), "host"), json!({}))).await.unwrap().names(), "a");
        assert!(String::from_utf8_lossy(&std::mem::take(&mut *asked.lock())).contains(login));
        bench.assert_refused(bench.request_to(through(proxy, "stranger"), json!({})), &["host key"]).await;
    }

    let closed = Port::reserve().unwrap();
    let cut_off = through(format!("socks5://me:hunter2@{closed}"), "host");
    let failure = bench.resolve(cut_off.clone(), "main", 0).await.unwrap_err();
    assert!(failure.outage && failure.message.contains("proxy") && !failure.message.contains("hunter2"), "{failure:?}");
    bench.resolve(Repository { no_proxy: "127.0.0.1".into(), ..cut_off }, "main", 0).await.unwrap();
}
