//! The flags that all services share.

use std::net::{Ipv4Addr, SocketAddr};

use crate::{LogOptions, TlsOptions, TraceOptions};

/// Which service a process is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    RepoServer,
    Coordinator,
    Controller,
}

impl Role {
    /// Its subcommand.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::RepoServer => "repo-server",
            Self::Coordinator => "coordinator",
            Self::Controller => "controller",
        }
    }

    /// Where gRPC is served without `--listen`.
    pub fn default_listen(self) -> SocketAddr {
        let port = match self {
            Self::RepoServer => 7410,
            Self::Coordinator => 7420,
            Self::Controller => 7430,
        };
        (Ipv4Addr::LOCALHOST, port).into()
    }

    pub(crate) fn default_http_listen(self) -> SocketAddr {
        let grpc = self.default_listen();
        (grpc.ip(), grpc.port() + 1).into()
    }
}

#[derive(clap::Args, Clone, Debug, Default)]
pub struct ServiceOptions {
    /// Address for gRPC [default: 127.0.0.1, port 7410 for a repo-server, 7420 for a coordinator, 7430 for a controller]
    #[arg(long, env = "ARGOSY_LISTEN", value_name = "ADDR")]
    pub listen: Option<SocketAddr>,

    /// Address for /healthz, /readyz and /metrics [default: 127.0.0.1, port 7411, 7421 or 7431]
    #[arg(long, env = "ARGOSY_HTTP_LISTEN", value_name = "ADDR")]
    pub http_listen: Option<SocketAddr>,

    /// Address at which peers reach this process's gRPC [default: the address it listens on]
    #[arg(long, env = "ARGOSY_ADVERTISE", value_name = "HOST:PORT")]
    pub advertise: Option<String>,

    #[command(flatten)]
    pub tls: TlsOptions,

    /// Serve gRPC beyond loopback without TLS
    #[arg(long, env = "ARGOSY_INSECURE", value_parser = clap::builder::BoolishValueParser::new())]
    pub insecure: bool,

    #[command(flatten)]
    pub log: LogOptions,

    #[command(flatten)]
    pub traces: TraceOptions,
}
