//! An HTTP server on loopback that answers as a test says, and remembers what it was asked.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::world::*;

#[derive(Clone, Debug)]
pub(super) struct Call {
    /// The path and the query.
    pub(super) target: String,
    pub(super) headers: BTreeMap<String, String>,
    pub(super) body: Value,
}

/// A status followed by any header lines, such as `302 Found\r\nLocation: /`, and a body.
type Reply = (String, Value);
type Responder = Box<dyn Fn(&Call) -> Reply + Send>;

pub(super) struct Mock {
    pub(super) url: String,
    state: Arc<Mutex<(Responder, Vec<Call>)>>,
}

pub(super) fn ok(body: Value) -> Reply {
    ("200 OK".to_owned(), body)
}

impl Mock {
    pub(super) fn start(respond: impl Fn(&Call) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new((Box::new(respond) as Responder, Vec::new())));
        let shared = Arc::downgrade(&state);
        std::thread::spawn(move || {
            for (mut stream, state) in
                listener.incoming().flatten().map_while(|stream| Some((stream, shared.upgrade()?)))
            {
                let Some(call) = read(&stream) else { continue };
                let (respond, calls) = &mut *state.lock().unwrap();
                let (head, body) = respond(&call);
                calls.push(call);
                write!(stream, "HTTP/1.1 {head}\r\nConnection: close\r\n\r\n{body}").ok();
            }
        });
        Self { url, state }
    }

    pub(super) fn respond(&self, respond: impl Fn(&Call) -> Reply + Send + 'static) {
        self.state.lock().unwrap().0 = Box::new(respond);
    }

    pub(super) fn calls(&self) -> Vec<Call> {
        self.state.lock().unwrap().1.clone()
    }

    /// A plugin generator that this serves, and that is not due again for hours.
    pub(super) fn as_plugin(&self, w: &World, input: Value) -> Value {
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
        TcpStream::connect(self.url.trim_start_matches("http://")).ok();
    }
}

fn read(stream: &TcpStream) -> Option<Call> {
    let mut reader = BufReader::new(stream);
    let lines: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |line: &String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let headers: BTreeMap<_, _> = lines.iter().skip(1).filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length").map_or(Ok(0), |length| length.parse()).ok()?];
    reader.read_exact(&mut body).ok()?;
    Some(Call {
        target: lines.first()?.split(' ').nth(1)?.to_owned(),
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
    })
}
