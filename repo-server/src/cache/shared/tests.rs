//! Against the real `redis-server`, from `PATH`.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use redis::{Cmd, FromRedisValue};
use tokio::time::Instant;

use super::link::PAUSE;
use super::*;

const SECRET: &str = "a secret of a fair length";
const KEY: [u8; 32] = [1; 32];
const OTHER_KEY: [u8; 32] = [2; 32];
const VALUE: Bytes = Bytes::from_static(b"{\"password\":\"hunter2\"}\n");

const AMPLE: Duration = Duration::from_secs(60);

struct Redis {
    process: Child,
    port: u16,
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Redis {
    fn start(port: u16, options: &[&str]) -> Self {
        Self::start_with(&[], port, options)
    }

    fn start_with(first: &[&str], port: u16, options: &[&str]) -> Self {
        let process = Command::new("redis-server")
            .args(first)
            .args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()])
            .args(options)
            .stdout(Stdio::null())
            .spawn()
            .expect("redis-server is on PATH");
        let mut redis = Self { process, port };
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(redis.process.try_wait().unwrap().is_none(), "redis-server has exited");
            std::thread::sleep(Duration::from_millis(10));
        }
        redis
    }

    fn run<T: FromRedisValue>(&self, command: &mut Cmd) -> T {
        command.query(&mut redis::Client::open(("127.0.0.1", self.port)).unwrap()).unwrap()
    }

    fn run_as<T: FromRedisValue>(&self, password: &str, command: &mut Cmd) -> T {
        command
            .query(&mut redis::Client::open(format!("redis://:{password}@127.0.0.1:{}", self.port)).unwrap())
            .unwrap()
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

fn replica(port: u16, secret: &str) -> SharedCache {
    SharedCache::connect(Endpoint::new(&format!("redis://127.0.0.1:{port}"), &[], None).unwrap(), secret).unwrap()
}

/// Waits until the write has ended, one way or the other.
async fn put(cache: &SharedCache, key: [u8; 32]) {
    cache.put(key, VALUE);
    drop(cache.write_budget.acquire_many(WRITE_BUDGET as u32).await);
}

async fn skip_the_pause() {
    tokio::time::pause();
    tokio::time::advance(PAUSE).await;
    tokio::time::resume();
}

#[tokio::test]
async fn replicas_with_one_secret_share_entries_that_expire_and_show_nothing() {
    let redis = Redis::start(free_port(), &[]);
    put(&replica(redis.port, SECRET), KEY).await;
    let reader = replica(redis.port, SECRET);
    assert_eq!((reader.get(&KEY).await, reader.get(&OTHER_KEY).await), (Some(VALUE), None));
    assert_eq!(replica(redis.port, "another secret, just as long").get(&KEY).await, None);

    let names: Vec<String> = redis.run(redis::cmd("KEYS").arg("argosy:render:v1:*"));
    assert!((1..=LIFETIME.as_secs()).contains(&redis.run(redis::cmd("TTL").arg(&names[0]))));
    assert!(!String::from_utf8_lossy(&redis.run::<Vec<u8>>(redis::cmd("GET").arg(&names[0]))).contains("hunter2"));
    assert!(REQUESTS.with_label_values(&["get", "hit"]).get() > 0);
}

#[tokio::test]
async fn an_entry_that_was_tampered_with_is_a_miss_and_is_replaced() {
    let redis = Redis::start(free_port(), &[]);
    let cache = replica(redis.port, SECRET);
    let (name, other) = (cache.keys.name(&KEY), cache.keys.name(&OTHER_KEY));
    put(&cache, OTHER_KEY).await;
    let edits: [&[&[&str]]; 6] = [
        &[&["COPY", &other, &name, "REPLACE"]],
        &[&["SETRANGE", &name, "14", "changed"]],
        &[&["APPEND", &name, "more"]],
        &[&["SET", &name, "short"]],
        &[&["DEL", &name], &["LPUSH", &name, "a list"]],
        &[&["FLUSHALL"]],
    ];
    for edit in edits {
        put(&cache, KEY).await;
        assert_eq!(cache.get(&KEY).await, Some(VALUE));
        edit.iter().for_each(|words| redis.run::<()>(Cmd::new().arg(words)));
        assert_eq!(cache.get(&KEY).await, None, "{edit:?}");
    }
}

#[tokio::test]
async fn redis_may_come_late_and_restart() {
    let port = free_port();
    let cache = replica(port, SECRET);
    for _ in 0..2 {
        put(&cache, KEY).await;
        assert_eq!(cache.get(&KEY).await, None);
        let _redis = Redis::start(port, &[]);
        skip_the_pause().await;
        put(&cache, KEY).await;
        assert_eq!(cache.get(&KEY).await, Some(VALUE));
    }
}

#[tokio::test]
async fn a_redis_that_hangs_is_waited_for_once_and_holds_a_bounded_backlog() {
    let redis = Redis::start(free_port(), &[]);
    let cache = replica(redis.port, SECRET);
    put(&cache, KEY).await;
    redis.run::<()>(redis::cmd("CLIENT").arg(&["PAUSE", "600000"]));

    tokio::time::pause();
    let start = Instant::now();
    for _ in 0..100 {
        assert_eq!(cache.get(&KEY).await, None);
    }
    assert!((READ_DEADLINE..READ_DEADLINE * 2).contains(&start.elapsed()));
    (0..10_000).for_each(|_| cache.put(KEY, VALUE));
    assert_eq!(Arc::strong_count(&cache.link), 1 + WRITE_BUDGET / MIN_WRITE_COST);
}

#[tokio::test]
async fn a_password_is_sent_and_tls_is_verified() {
    let folder = tempfile::tempdir().unwrap();
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let save = |name: &str, pem: String| {
        std::fs::write(folder.path().join(name), pem).unwrap();
        folder.path().join(name).display().to_string()
    };
    let (certificate, key) =
        (save("tls.crt", identity.cert.pem()), save("tls.key", identity.signing_key.serialize_pem()));
    let port = free_port();
    let tls = ["--port", "0", "--tls-port", &port.to_string(), "--tls-cert-file", &certificate, "--tls-key-file", &key];
    let _redis = Redis::start(port, &[&tls[..], &["--tls-auth-clients", "no", "--requirepass", "p@ss"]].concat());

    let url = |password| format!("rediss://:{password}@127.0.0.1:{port}/3");
    let connect = |password, ca| SharedCache::connect(Endpoint::new(&url(password), &[], ca).unwrap(), SECRET).unwrap();
    let trusting = |password| connect(password, Some(identity.cert.pem().into()));
    let cache = trusting("p%40ss");
    put(&cache, KEY).await;
    assert_eq!(cache.get(&KEY).await, Some(VALUE));
    assert_eq!(trusting("wrong").get(&KEY).await, None);
    assert_eq!(connect("p%40ss", None).get(&KEY).await, None);
}

#[tokio::test]
async fn sentinels_lead_to_the_master_and_to_its_successor() {
    let folder = tempfile::tempdir().unwrap();
    let shared = ["--dir", folder.path().to_str().unwrap(), "--repl-diskless-sync-delay", "0", "--masterauth", "word"];
    let start = |options: &[&str]| Redis::start(free_port(), &[&shared, options].concat());
    let first = start(&["--requirepass", "word"]);
    let second = start(&["--replicaof", "127.0.0.1", &first.port.to_string()]);
    second.run::<()>(redis::cmd("ACL").arg(&["SETUSER", "default", ">word"]));
    let config = folder.path().join("sentinel.conf");
    let settings = format!(
        "sentinel monitor Cache 127.0.0.1 {} 1\nsentinel auth-pass Cache word\nrequirepass other\n\
         sentinel down-after-milliseconds Cache 500\nsentinel failover-timeout Cache 2000\n",
        first.port
    );
    std::fs::write(&config, settings).unwrap();
    let replication = || second.run_as::<String>("word", redis::cmd("INFO").arg("replication"));
    argosy_testbed::wait_for("the replica follows", AMPLE, || Ok(replication().contains("status:up").then_some(())))
        .unwrap();
    let sentinel = Redis::start_with(&[config.to_str().unwrap(), "--sentinel"], free_port(), &[]);
    // It takes connections, and never answers.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let sentinels =
        [silent.local_addr().unwrap().port(), sentinel.port].map(|p| format!("redis://:other@127.0.0.1:{p}"));
    let cache = SharedCache::connect(Endpoint::new("redis://:word@Cache", &sentinels, None).unwrap(), SECRET).unwrap();
    let until_stored = async |key| {
        while cache.get(&key).await.is_none() {
            tokio::time::sleep(Duration::from_millis(100)).await;
            put(&cache, key).await;
        }
    };

    tokio::time::timeout(AMPLE, until_stored(KEY)).await.unwrap();
    let replicas = || sentinel.run_as::<Vec<redis::Value>>("other", redis::cmd("SENTINEL").arg(&["REPLICAS", "Cache"]));
    argosy_testbed::wait_for("the sentinel knows the replica", AMPLE, || Ok(replicas().pop())).unwrap();
    drop(first);
    tokio::time::timeout(AMPLE, until_stored(OTHER_KEY)).await.unwrap();
    assert!(replication().contains("role:master"));
}

#[test]
fn bad_settings_are_refused_and_not_quoted() {
    for (url, secret, cause) in
        [("http://:hunter2@redis", SECRET, "Redis URL"), ("redis://redis", "hunter2", "at least")]
    {
        let message = format!(
            "{:#}",
            Endpoint::new(url, &[], None).and_then(|it| SharedCache::connect(it, secret)).err().unwrap()
        );
        assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
    }
}
