//! Where Redis is: at an address, or wherever its Sentinels say.

use anyhow::{anyhow, ensure};
use futures::future::select_ok;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, TlsCertificates};

pub(crate) struct Endpoint {
    /// With Sentinels, its host is the master's name.
    server: ConnectionInfo,
    sentinels: Vec<ConnectionInfo>,
    authorities: Option<Vec<u8>>,
}

impl Endpoint {
    /// A URL is `redis://` or `rediss://`, and may hold a user, a password and a database.
    pub(crate) fn new(url: &str, sentinels: &[String], authorities: Option<Vec<u8>>) -> anyhow::Result<Self> {
        // The cause could quote the password.
        let parse = |url: &str| {
            (url.trim().into_connection_info())
                .map_err(|_| anyhow!("a Redis URL is not of the form redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/DB]"))
        };
        let sentinels = sentinels.iter().map(|url| parse(url)).collect::<Result<_, _>>()?;
        let endpoint = Self { server: parse(url)?, sentinels, authorities };
        let uses_tls = is_tls(&endpoint.server) || endpoint.sentinels.iter().any(is_tls);
        ensure!(endpoint.authorities.is_none() || uses_tls, "--redis-ca needs a rediss:// URL");
        Ok(endpoint)
    }

    pub(super) async fn connect(&self) -> anyhow::Result<MultiplexedConnection> {
        if self.sentinels.is_empty() {
            return self.open(self.server.clone()).await;
        }
        // All at once, since one may hang or be out of date.
        Ok(select_ok(self.sentinels.iter().map(|sentinel| Box::pin(self.open_master(sentinel)))).await?.0)
    }

    async fn open_master(&self, sentinel: &ConnectionInfo) -> anyhow::Result<MultiplexedConnection> {
        let mut address = self.server.addr().clone();
        let (ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. }) = &mut address else {
            anyhow::bail!("the Redis URL names no master");
        };
        let mut question = redis::cmd("SENTINEL");
        question.arg("GET-MASTER-ADDR-BY-NAME").arg(&*host);
        let master: Option<_> = question.query_async(&mut self.open(sentinel.clone()).await?).await?;
        (*host, *port) = master.ok_or_else(|| anyhow!("the Sentinel knows no master called {host}"))?;
        let mut connection = self.open(self.server.clone().set_addr(address)).await?;
        let role = redis::cmd("ROLE").query_async(&mut connection).await?;
        ensure!(matches!(role, redis::Role::Primary { .. }), "the Sentinel names a server that is not the master");
        Ok(connection)
    }

    async fn open(&self, server: ConnectionInfo) -> anyhow::Result<MultiplexedConnection> {
        let client = match self.authorities.clone().filter(|_| is_tls(&server)) {
            None => Client::open(server)?,
            root_cert => Client::build_with_tls(server, TlsCertificates { client_tls: None, root_cert })?,
        };
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let mut connection = client.get_multiplexed_async_connection_with_config(&config).await?;
        // Shows a missing password, which connecting does not.
        redis::cmd("PING").exec_async(&mut connection).await?;
        Ok(connection)
    }
}

fn is_tls(server: &ConnectionInfo) -> bool {
    matches!(server.addr(), ConnectionAddr::TcpTls { .. })
}
