//! Headless Chromium, driven over WebDriver.

use std::{env, process::Command, time::Duration};

use anyhow::{Context, ensure};
use http::Request;
use serde_json::{Value, json};

use crate::{Port, Process, Scratch};

const TIMEOUT: Duration = Duration::from_secs(180);
const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1440,900",
];

pub struct Browser {
    /// The browser is in its process group, and so ends with it.
    _driver: Process,
    port: Port,
    session: String,
    _profile: Scratch,
}

impl Browser {
    pub const TAB: &str = "\u{e004}";
    pub const ENTER: &str = "\u{e007}";
    pub const ESCAPE: &str = "\u{e00c}";
    pub const END: &str = "\u{e010}";

    /// Takes `chromium` and `chromedriver` from `PATH`.
    pub fn start() -> anyhow::Result<Self> {
        let path = env::var_os("PATH").unwrap_or_default();
        let chromium = env::split_paths(&path).map(|folder| folder.join("chromium")).find(|file| file.is_file());
        let chromium = chromium.context("`chromium` was not found: put it and `chromedriver` on PATH")?;

        let (port, profile) = (Port::reserve()?, Scratch::new()?);
        let mut command = Command::new("chromedriver");
        command.arg(format!("--port={}", port.number())).env("TMPDIR", profile.path());
        let driver = Process::start(command, profile.path().join("chromedriver.log"))?;
        driver.wait_until(|| {
            Request::get("/status").body(String::new()).is_ok_and(|it| port.send(it, TIMEOUT).is_ok())
        })?;

        let mut flags = FLAGS.to_vec();
        // Chromium's sandbox refuses to run as root.
        flags.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let wanted = json!({
            "goog:chromeOptions": {"binary": chromium, "args": flags},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        });
        let created = post(&port, "/session", &json!({"capabilities": {"alwaysMatch": wanted}}))?;
        let session = created["sessionId"].as_str().context("chromedriver names no session")?.to_owned();
        Ok(Self { _driver: driver, port, session, _profile: profile })
    }

    pub fn visit(&self, url: &str) -> anyhow::Result<()> {
        self.command("url", json!({"url": url})).map(drop)
    }

    /// The value of a JavaScript expression in the page.
    pub fn evaluate(&self, expression: &str) -> anyhow::Result<Value> {
        self.command("execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Presses and releases one key for each character.
    pub fn press(&self, keys: &str) -> anyhow::Result<()> {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Value>()});
        self.command("actions", json!({"actions": [keyboard]})).map(drop)
    }

    /// The console's errors since the last call: exceptions, breaches of the page's policy and failed requests.
    pub fn errors(&self) -> anyhow::Result<Vec<String>> {
        let entries = self.command("se/log", json!({"type": "browser"}))?;
        Ok(entries.as_array().into_iter().flatten().map(|entry| entry["message"].to_string()).collect())
    }

    fn command(&self, name: &str, parameters: Value) -> anyhow::Result<Value> {
        post(&self.port, &format!("/session/{}/{name}", self.session), &parameters)
    }
}

fn post(port: &Port, path: &str, body: &Value) -> anyhow::Result<Value> {
    let response = port.send(Request::post(path).body(body.to_string())?, TIMEOUT)?;
    let value = serde_json::from_str::<Value>(response.body())?["value"].take();
    ensure!(response.status().is_success(), "chromedriver answers {path} with: {}", value["message"]);
    Ok(value)
}
