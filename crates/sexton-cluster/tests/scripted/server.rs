//! The API server in memory, answering as a test's script says.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fixtures::server::{self, Key, Reply, Request, Response, Verb};
use futures_util::stream;
use serde_json::Value;
use sexton_core::time::Time;
use tokio::time::{Instant, sleep};

type Script = Box<dyn FnMut(&Server) -> Answer + Send>;

pub(crate) enum Answer {
    AsUsual,
    After(Duration),
    Status(u16),
    /// A watch opens, and tells nothing.
    Silence,
}

#[derive(Clone, Default)]
pub(crate) struct Server {
    real: server::Server,
    scripts: Arc<Mutex<Vec<(&'static str, Script)>>>,
    requests: Arc<Mutex<Vec<(Instant, String)>>>,
}

impl Server {
    pub(crate) fn now(&self) -> Time {
        self.real.now()
    }

    pub(crate) fn put(&self, object: impl Into<Value>) -> Value {
        Value::clone(&self.real.put(object.into()))
    }

    pub(crate) fn get(&self, plural: &str, namespace: &str, name: &str) -> Option<Value> {
        self.real.get(&Key::new(plural, namespace, name)).map(|it| Value::clone(&it))
    }

    /// Deletes an object, and ends as too old each watch that would have heard of it.
    pub(crate) fn delete_unseen(&self, object: &Value) {
        self.real.remove(&Key::of(object));
        self.real.compact();
    }

    /// `script` answers each request that is named so, as `POST pods/web-0/eviction` or `LIST pods` are.
    pub(crate) fn on(
        &self,
        request: &'static str,
        script: impl FnMut(&Self) -> Answer + Send + 'static,
    ) {
        self.scripts.lock().unwrap().push((request, Box::new(script)));
    }

    /// The requests whose names start with any of these, with when each came.
    pub(crate) fn requests(&self, starts: &[&str]) -> Vec<(Instant, String)> {
        let all = self.requests.lock().unwrap();
        all.iter()
            .filter(|(_, name)| starts.iter().any(|it| name.starts_with(it)))
            .cloned()
            .collect()
    }

    pub(crate) fn client(&self) -> kube::Client {
        let server = self.clone();
        server::client(move |request| {
            let server = server.clone();
            async move { Ok(server.answer(request).await) }
        })
    }

    async fn answer(&self, request: Request) -> Response {
        let name = request.to_string();
        self.requests.lock().unwrap().push((Instant::now(), name.clone()));
        let scripted =
            self.scripts.lock().unwrap().iter_mut().find(|it| it.0 == name).map(|it| it.1(self));
        if let Some(Answer::After(delay)) = scripted {
            sleep(delay).await;
        }
        match (scripted, request.verb) {
            (Some(Answer::Status(code)), _) => {
                self.real.respond(Reply::failure(code, &request.key, "scripted"))
            }
            (Some(Answer::Silence), _) => self.real.stream(stream::pending()),
            (_, Verb::Watch) => {
                let watch = self.real.watch(request.into());
                let lines = stream::unfold(watch, async |mut watch| {
                    Some((Ok(watch.next().await?.line()), watch))
                });
                self.real.stream(lines)
            }
            _ => self.real.respond(self.real.answer(&request)),
        }
    }
}
