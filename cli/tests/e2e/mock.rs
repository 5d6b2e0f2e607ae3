//! An HTTP server on loopback that answers as a test says, and remembers what it was asked.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};

use tokio_rustls::rustls::{self, ServerConfig, ServerConnection};

use crate::world::*;

#[derive(Clone, Debug)]
pub(crate) struct Call {
    /// The path and the query.
    pub(crate) target: String,
    pub(crate) headers: BTreeMap<String, String>,
    /// Text, unless it is JSON.
    pub(crate) body: Value,
}

/// A status followed by any header lines, such as `302 Found\r\nLocation: /`, and a body. Text is sent bare.
type Reply = (String, Value);
type Responder = Box<dyn Fn(&Call) -> Reply + Send>;

pub(crate) struct Mock {
    pub(crate) url: String,
    state: Arc<Mutex<(Responder, Vec<Call>)>>,
}

pub(crate) fn ok(body: Value) -> Reply {
    ("200 OK".to_owned(), body)
}

impl Mock {
    pub(crate) fn start(respond: impl Fn(&Call) -> Reply + Send + 'static) -> Self {
        Self::serve(None, respond)
    }

    /// Writes the certificate to trust into a file.
    pub(crate) fn with_tls(certificate: &Path, respond: impl Fn(&Call) -> Reply + Send + 'static) -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        std::fs::write(certificate, identity.cert.pem()).unwrap();
        let key = rustls::pki_types::PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        #[expect(deprecated, reason = "ring is the workspace's provider")]
        let tls = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        Self::serve(Some(tls.with_single_cert(vec![identity.cert.into()], key.into()).unwrap().into()), respond)
    }

    fn serve(tls: Option<Arc<ServerConfig>>, respond: impl Fn(&Call) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new((Box::new(respond) as Responder, Vec::new())));
        let shared = Arc::downgrade(&state);
        std::thread::spawn(move || {
            for (mut stream, state) in
                listener.incoming().flatten().map_while(|stream| Some((stream, shared.upgrade()?)))
            {
                match tls.clone().map(|tls| ServerConnection::new(tls).unwrap()) {
                    Some(mut session) => exchange(rustls::Stream::new(&mut session, &mut stream), &state),
                    None => exchange(&stream, &state),
                }
            }
        });
        Self { url, state }
    }

    pub(crate) fn respond(&self, respond: impl Fn(&Call) -> Reply + Send + 'static) {
        self.state.lock().unwrap().0 = Box::new(respond);
    }

    pub(crate) fn calls(&self) -> Vec<Call> {
        self.state.lock().unwrap().1.clone()
    }

    /// A plugin generator that this serves, and that is not due again for hours.
    pub(crate) fn as_plugin(&self, w: &World, input: Value) -> Value {
        w.control.apply(&secret("plugin", json!({"token": "first"})));
        w.control.apply(
            &object("v1", "ConfigMap", "plugin").with(json!({"data": {"baseUrl": self.url, "token": "$plugin:token"}})),
        );
        json!({"plugin": {"configMapRef": {"name": "plugin"}, "input": {"parameters": input}, "requeueAfterSeconds": 21600}})
    }
}

impl Drop for Mock {
    /// Wakes the thread, which then finds the state gone.
    fn drop(&mut self) {
        self.state = Arc::new(Mutex::new((Box::new(|_| ok(Value::Null)), Vec::new())));
        TcpStream::connect(self.url.split_once("://").unwrap().1).ok();
    }
}

fn exchange(mut stream: impl Read + Write, state: &Mutex<(Responder, Vec<Call>)>) {
    let Some(call) = read(&mut stream) else { return };
    let (respond, calls) = &mut *state.lock().unwrap();
    let (head, body) = respond(&call);
    calls.push(call);
    let body = body.as_str().map_or_else(|| body.to_string(), String::from);
    write!(stream, "HTTP/1.1 {head}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len()).ok();
}

fn read(stream: impl Read) -> Option<Call> {
    let mut reader = BufReader::new(stream);
    let lines: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |line: &String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let headers: BTreeMap<_, _> = lines.iter().skip(1).filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length").map_or(Ok(0), |length| length.parse()).ok()?];
    reader.read_exact(&mut body).ok()?;
    Some(Call {
        target: lines.first()?.split(' ').nth(1)?.to_owned(),
        headers,
        body: serde_json::from_slice(&body).unwrap_or_else(|_| String::from_utf8_lossy(&body).into()),
    })
}
