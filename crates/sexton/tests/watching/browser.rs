//! Real Chromium, over WebDriver. The few calls that are needed do not warrant a client crate and its runtime.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::http::send;
use crate::support::sandbox::until;

pub(super) struct Browser {
    driver: Child,
    address: String,
    session: String,
    _profile: tempfile::TempDir,
}

impl Browser {
    pub(super) fn open(address: &str) -> Self {
        let mut command = Command::new("chromedriver");
        let driver = command
            .arg("--port=0")
            .env("TZ", "UTC")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        let mut driver = driver.unwrap_or_else(|error| {
            panic!("this needs chromedriver and Chromium on PATH: {error}")
        });
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines
            .find_map(|it| {
                Some(it.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned())
            })
            .unwrap();
        let profile = tempfile::tempdir().unwrap();
        let flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync window-size=1400,1000";
        let mut args: Vec<_> = flags.split(' ').map(|it| format!("--{it}")).collect();
        args.push(format!("--user-data-dir={}", profile.path().display()));
        // Chromium does not start as root otherwise.
        args.extend(
            (std::os::unix::fs::MetadataExt::uid(&profile.path().metadata().unwrap()) == 0)
                .then(|| "--no-sandbox".into()),
        );

        let mut browser = Self {
            driver,
            address: format!("127.0.0.1:{port}"),
            session: String::new(),
            _profile: profile,
        };
        let wanted =
            json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "ALL"}});
        browser.session = format!(
            "/{}",
            browser.post("", &json!({"capabilities": {"alwaysMatch": wanted}}))["sessionId"]
                .as_str()
                .unwrap()
        );
        browser.post("/url", &json!({"url": format!("http://{address}/")}));
        browser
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

    /// Script errors, refused loads and breaches of the page's policy.
    pub(super) fn complaints(&self) -> Value {
        self.post("/se/log", &json!({"type": "browser"}))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        send(&self.address, &format!("DELETE /session{}", self.session), "", "");
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
