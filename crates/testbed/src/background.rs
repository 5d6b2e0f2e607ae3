//! The runtime behind the blocking API. It belongs to no test, so connections and servers can be shared between them.

use std::{
    future::Future,
    sync::{LazyLock, mpsc},
};

use tokio::{
    net::TcpListener,
    runtime::{Builder, Runtime},
};
use tokio_util::task::AbortOnDropHandle;

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().enable_all().build().expect("the system can start threads"));

/// Runs until it is dropped.
pub(crate) type Task = AbortOnDropHandle<()>;

pub(crate) fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Task {
    AbortOnDropHandle::new(RUNTIME.spawn(work))
}

/// Unlike `Runtime::block_on`, this may be called from inside another runtime.
pub(crate) fn block_on<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let (sender, receiver) = mpsc::channel();
    RUNTIME.spawn(async move { sender.send(work.await).ok() });
    receiver.recv().expect("the background task does not panic")
}

/// A listener on a free loopback port, and that port.
pub(crate) fn listen() -> anyhow::Result<(TcpListener, u16)> {
    let listener = block_on(TcpListener::bind("127.0.0.1:0"))?;
    let port = listener.local_addr()?.port();
    Ok((listener, port))
}
