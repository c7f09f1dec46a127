//! Real Chromium and Firefox, over WebDriver. The few calls that are needed do not warrant a client crate and its runtime.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::http::send;
use crate::support::sandbox::until;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Engine {
    Chromium,
    Firefox,
}

pub(super) const ENGINES: [Engine; 2] = [Engine::Chromium, Engine::Firefox];
pub(super) const TAB: &str = "\u{e004}";
pub(super) const ENTER: &str = "\u{e007}";
pub(super) const ESCAPE: &str = "\u{e00c}";
pub(super) const RIGHT: &str = "\u{e014}";

pub(super) struct Browser {
    engine: Engine,
    driver: Child,
    address: String,
    session: String,
    _profile: tempfile::TempDir,
}

impl Engine {
    /// Its WebDriver server, and the words before the port that this prints.
    fn driver(self, profile: &Path) -> (Command, &'static str) {
        if self == Self::Chromium {
            return (Command::new("chromedriver"), "successfully on port ");
        }
        let mut command = Command::new(lab::geckodriver().unwrap());
        command.args(["--websocket-port=0", "--profile-root"]).arg(profile).env("HOME", profile);
        (command, "Listening on 127.0.0.1:")
    }

    fn capabilities(self, profile: &Path) -> Value {
        if self == Self::Firefox {
            // It has no flags that keep it off the network.
            let prefs = json!({"network.dns.disabled": true, "focusmanager.testmode": true});
            return json!({"moz:firefoxOptions": {"args": ["-headless", "-width=1400", "-height=1000"], "prefs": prefs}});
        }
        let flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync window-size=1400,1000";
        let mut args: Vec<_> = flags.split(' ').map(|it| format!("--{it}")).collect();
        args.push(format!("--user-data-dir={}", profile.display()));
        // Chromium does not start as root otherwise.
        args.extend((profile.metadata().unwrap().uid() == 0).then(|| "--no-sandbox".into()));
        json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "ALL"}})
    }
}

impl Browser {
    pub(super) fn start(engine: Engine) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let (mut command, words) = engine.driver(profile.path());
        let driver = command
            .arg("--port=0")
            .env("TZ", "UTC")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        let mut driver = driver.unwrap_or_else(|error| {
            panic!("this needs {engine:?} and its driver on PATH: {error}")
        });
        let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port = lines
            .find_map(|it| Some(it.split_once(words)?.1.trim_end_matches('.').to_owned()))
            .unwrap();
        // It stops if nobody reads what it prints.
        std::thread::spawn(move || lines.count());
        let wanted = engine.capabilities(profile.path());
        let mut browser = Self {
            engine,
            driver,
            address: format!("127.0.0.1:{port}"),
            session: String::new(),
            _profile: profile,
        };
        let session = browser.post("", &json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session = format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    /// `place` is an address and a path.
    pub(super) fn visit(&self, place: &str) {
        self.post("/url", &json!({"url": format!("http://{place}")}));
    }

    /// Presses a key wherever the focus is.
    pub(super) fn press(&self, key: &str) {
        let actions = ["keyDown", "keyUp"].map(|it| json!({"type": it, "value": key}));
        self.post(
            "/actions",
            &json!({"actions": [{"type": "key", "id": "keys", "actions": actions}]}),
        );
    }

    pub(super) fn wait_until(&self, expression: &str) {
        until(&format!("{expression} in {:?}", self.engine), || self.evaluate(expression) == true);
    }

    fn try_post(&self, path: &str, body: &Value) -> Result<Value, String> {
        let reply = send(
            &self.address,
            &format!("POST /session{}{path}", self.session),
            "",
            &body.to_string(),
        );
        if reply.code == 200 { Ok(reply.json()["value"].take()) } else { Err(reply.body) }
    }

    pub(super) fn post(&self, path: &str, body: &Value) -> Value {
        self.try_post(path, body).unwrap()
    }

    pub(super) fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", &json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Of each element that a CSS selector finds.
    pub(super) fn texts(&self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.evaluate(&format!(
            "[...document.querySelectorAll({})].map(it => it.innerText)",
            json!(selector)
        )))
        .unwrap()
    }

    pub(super) fn wait_for(&self, selector: &str, words: &str) {
        until(&format!("{words:?} in {selector}"), || {
            self.texts(selector).iter().any(|it| it.contains(words))
        });
    }

    /// The page may replace the element between the two calls.
    fn act(&self, selector: &str, action: &str, body: &Value) {
        until(&format!("{action} on {selector}"), || {
            let found =
                self.try_post("/element", &json!({"using": "css selector", "value": selector}));
            let id = found
                .ok()
                .and_then(|it| it.as_object()?.values().next()?.as_str().map(String::from));
            id.is_some_and(|id| self.try_post(&format!("/element/{id}/{action}"), body).is_ok())
        });
    }

    pub(super) fn click(&self, selector: &str) {
        self.act(selector, "click", &json!({}));
    }

    pub(super) fn type_in(&self, selector: &str, text: &str) {
        self.act(selector, "value", &json!({"text": text}));
    }

    /// Chromium also tells of script errors, refused loads and breaches of the page's policy.
    pub(super) fn check_its_log(&self) {
        let foreign = "performance.getEntriesByType('resource').filter(it => !it.name.startsWith(location.origin))";
        assert_eq!(self.evaluate(foreign), json!([]));
        if self.engine == Engine::Chromium {
            assert_eq!(self.post("/se/log", &json!({"type": "browser"})), json!([]));
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        send(&self.address, &format!("DELETE /session{}", self.session), "", "");
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
