//! Headless Chromium, through the few WebDriver calls that the tests need.

use std::{env, os::unix::fs::MetadataExt, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;
use tranche_e2e::eventually;

use super::server::{Listener, agent};

pub const TAB: char = '\u{E004}';
pub const ENTER: char = '\u{E007}';
pub const ESCAPE: char = '\u{E00C}';
pub const RIGHT: char = '\u{E014}';
pub const DOWN: char = '\u{E015}';

/// The key under which WebDriver gives an element's id.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --window-size=1400,1000";

pub struct Browser {
    session: String,
    _driver: Listener,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let path = env::var_os("PATH").unwrap_or_default();
        let mut places = env::split_paths(&path)
            .flat_map(|folder| ["chromium", "chromium-browser", "google-chrome"].map(|name| folder.join(name)));
        let chromium = places.find(|place| place.is_file()).expect("chromium is not in PATH");
        let _profile = TempDir::new().unwrap();
        let mut flags: Vec<_> = FLAGS.split_whitespace().map(str::to_owned).collect();
        flags.push(format!("--user-data-dir={}", _profile.path().display()));
        // Chromium does not start as root with its sandbox.
        flags.extend((_profile.path().metadata().unwrap().uid() == 0).then(|| "--no-sandbox".into()));

        let (_driver, port) = Listener::start(Command::new("chromedriver").arg("--port=0"), "successfully on port ");
        let sessions = format!("http://127.0.0.1:{}/session", port.trim_end_matches('.'));
        let options = json!({"goog:chromeOptions": {"binary": chromium, "args": flags}});
        let started = post(&sessions, json!({"capabilities": {"alwaysMatch": options}})).unwrap();
        Self { session: format!("{sessions}/{}", started["sessionId"].as_str().unwrap()), _driver, _profile }
    }

    fn call(&self, command: &str, body: Value) -> Result<Value, String> {
        post(&format!("{}/{command}", self.session), body)
    }

    pub fn open(&self, url: &str) {
        self.call("url", json!({"url": url})).unwrap();
    }

    /// Runs the body of a function in the page.
    pub fn run(&self, script: &str) -> Value {
        self.call("execute/sync", json!({"script": script, "args": []})).unwrap()
    }

    /// Waits for an element, and clicks it.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        eventually(|| {
            let found = self.call("element", json!({"using": "css selector", "value": selector}))?;
            self.call(&format!("element/{}/click", found[ELEMENT].as_str().unwrap()), json!({}))
        });
    }

    /// Presses each key in turn, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|way| json!({"type": way, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        self.call("actions", json!({"actions": [keyboard]})).unwrap();
    }

    /// Makes the page as wide as a phone's.
    pub fn narrow(&self, width: u32) {
        let params = json!({"width": width, "height": 700, "deviceScaleFactor": 1, "mobile": true});
        self.call("goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": params})).unwrap();
    }

    /// Opens a `window` or a `tab`, and goes on in that. Returns the handle of the one before.
    pub fn another(&self, kind: &str) -> Value {
        let before = agent().get(format!("{}/window", self.session)).call().unwrap().into_body();
        self.switch_to(&self.call("window/new", json!({"type": kind})).unwrap()["handle"]);
        serde_json::from_reader::<_, Value>(before.into_reader()).unwrap()["value"].take()
    }

    pub fn switch_to(&self, handle: &Value) {
        self.call("window", json!({"handle": handle})).unwrap();
    }

    /// Waits until an expression is true in the page.
    #[track_caller]
    pub fn holds(&self, expression: &str) {
        eventually(|| {
            if self.run(&format!("return {expression}")) == true { Ok(()) } else { Err(format!("not {expression}")) }
        });
    }

    pub fn prefer_dark(&self) {
        let params = json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]});
        self.call("goog/cdp/execute", json!({"cmd": "Emulation.setEmulatedMedia", "params": params})).unwrap();
    }

    /// Waits until the visible elements that match have exactly these texts.
    #[track_caller]
    pub fn sees(&self, selector: &str, texts: &[&str]) {
        self.wait_for(selector, |found| found == texts);
    }

    /// Waits until one of them has these words.
    #[track_caller]
    pub fn reads(&self, selector: &str, words: &str) {
        self.wait_for(selector, |found| found.iter().any(|text| text.contains(words)));
    }

    #[track_caller]
    fn wait_for(&self, selector: &str, check: impl Fn(&[String]) -> bool) {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let script = format!("return {all}.filter((it) => it.checkVisibility()).map((it) => it.innerText)");
        eventually(|| {
            let found: Vec<String> = serde_json::from_value(self.run(&script)).unwrap();
            let page = || self.run("return document.body.innerText");
            if check(&found) { Ok(()) } else { Err(format!("{selector} is {found:?}, in {}", page())) }
        });
    }

    /// The errors in the console: exceptions, files that are missing, and what the Content-Security-Policy has refused.
    pub fn errors(&self) -> Vec<String> {
        let log = self.call("se/log", json!({"type": "browser"})).unwrap();
        log.as_array().unwrap().iter().filter(|line| line["level"] == "SEVERE").map(Value::to_string).collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = agent().delete(&self.session).call();
    }
}

fn post(url: &str, body: Value) -> Result<Value, String> {
    let answer = agent().post(url).content_type("application/json").send(body.to_string()).unwrap();
    let is_success = answer.status().is_success();
    let value = serde_json::from_reader::<_, Value>(answer.into_body().into_reader()).unwrap()["value"].take();
    if is_success { Ok(value) } else { Err(value["message"].to_string()) }
}
