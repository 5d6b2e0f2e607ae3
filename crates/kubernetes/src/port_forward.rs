//! A TCP connection to a port of a Pod, through the API server and the kubelet.
//!
//! It is a WebSocket whose messages each start with a channel's number. A channel's first two bytes name the port.

use futures::{SinkExt, StreamExt};
use http::{HeaderValue, header};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Message, handshake::client::generate_key, protocol::Role},
};

use crate::{Client, Error, Resource, client::Request};

const PROTOCOL: &str = "v4.channel.k8s.io";
const DATA: u8 = 0;
const ERRORS: u8 = 1;
const PORT_BYTES: usize = 2;
const CHUNK: usize = 32 << 10;

pub struct PortForward(WebSocketStream<TokioIo<Upgraded>>);

impl Client {
    /// Whether anything listens on the port shows only in [`PortForward::carry`].
    pub async fn port_forward(&self, namespace: &str, pod: &str, port: u16) -> Result<PortForward, Error> {
        let pods = Resource::new("", "v1", "Pod", "pods", true);
        let target = pods.object(Some(namespace), pod)?.segment("portforward")?.with("ports", &*port.to_string());
        let request = Request::get(target)
            .with(header::CONNECTION, HeaderValue::from_static("Upgrade"))
            .with(header::UPGRADE, HeaderValue::from_static("websocket"))
            .with(header::SEC_WEBSOCKET_VERSION, HeaderValue::from_static("13"))
            .with(header::SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(PROTOCOL))
            .with(header::SEC_WEBSOCKET_KEY, generate_key().try_into().expect("base64 fits a header"));
        Ok(PortForward(WebSocketStream::from_raw_socket(self.upgrade(&request).await?, Role::Client, None).await))
    }
}

impl PortForward {
    /// Copies both ways until either end closes: the protocol cannot close one direction alone.
    pub async fn carry(self, local: impl AsyncRead + AsyncWrite) -> Result<(), Error> {
        let ((mut to_pod, mut from_pod), (mut reader, mut writer)) = (self.0.split(), tokio::io::split(local));
        let up = async {
            let mut message = vec![DATA; 1 + CHUNK];
            while let Ok(count @ 1..) = reader.read(&mut message[1..]).await {
                if to_pod.send(Message::binary(message[..=count].to_vec())).await.is_err() {
                    // What has arrived is still to be read, and may say why.
                    std::future::pending::<()>().await;
                }
            }
        };
        let down = async {
            let mut channels = Channels::default();
            while let Some(Ok(message)) = from_pod.next().await {
                if let Message::Binary(message) = message
                    && writer.write_all(channels.data_of(&message)?).await.is_err()
                {
                    break;
                }
            }
            Ok(())
        };
        let outcome = tokio::select! {
            () = up => Ok(()),
            outcome = down => outcome,
        };
        to_pod.close().await.ok();
        outcome
    }
}

/// Whether each channel has named its port.
#[derive(Default)]
struct Channels([bool; 2]);

impl Channels {
    fn data_of<'a>(&mut self, message: &'a [u8]) -> Result<&'a [u8], Error> {
        let Some((&channel @ (DATA | ERRORS), mut payload)) = message.split_first() else { return Ok(&[]) };
        if !payload.is_empty() && !std::mem::replace(&mut self.0[usize::from(channel)], true) {
            payload = payload.get(PORT_BYTES..).unwrap_or_default();
        }
        if channel == ERRORS && !payload.is_empty() {
            return Err(Error::unreachable(format!("the kubelet says: {}", String::from_utf8_lossy(payload).trim())));
        }
        Ok(payload)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_channels_first_bytes_are_its_port() {
        let mut channels = Channels::default();
        for (message, data) in [
            (&b""[..], &b""[..]),
            (b"\0", b""),
            (b"\0PPa", b"a"),
            (b"\x01PP", b""),
            (b"\0bcd", b"bcd"),
            (b"\x07e", b""),
        ] {
            assert_eq!(channels.data_of(message).unwrap(), data);
        }
        assert_eq!(channels.data_of(b"\x01refused\n").unwrap_err().to_string(), "the kubelet says: refused");
    }
}
