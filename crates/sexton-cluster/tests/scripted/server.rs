//! An API server in memory. It keeps objects and their versions, and answers as a test's script says.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use fixtures::objects::merge;
use futures_util::{StreamExt, stream};
use http::{Request, Response};
use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::Frame;
use kube::client::Body;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

type Reply = Response<UnsyncBoxBody<Bytes, Infallible>>;
/// A plural, a namespace and a name.
type Key = [String; 3];
type Script = Box<dyn FnMut(&Server) -> Answer + Send>;

pub(crate) enum Answer {
    AsUsual,
    After(Duration),
    Status(u16),
}

#[derive(Default)]
struct State {
    objects: BTreeMap<Key, Value>,
    /// Every change. Its version is its place here, from 1.
    events: Vec<(Key, &'static str, Value)>,
    /// No watch can begin before this version.
    compacted: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Server {
    state: watch::Sender<State>,
    scripts: Arc<Mutex<Vec<(&'static str, Script)>>>,
    requests: Arc<Mutex<Vec<(Instant, String)>>>,
}

fn key_of(object: &Value) -> Key {
    let kind = object["kind"].as_str().unwrap().to_lowercase();
    let plural = kind.strip_suffix('y').map_or(format!("{kind}s"), |stem| format!("{stem}ies"));
    let field = |key| object["metadata"][key].as_str().unwrap_or_default().into();
    [plural, field("namespace"), field("name")]
}

fn reply(code: u16, body: impl stream::Stream<Item = Value> + Send + 'static) -> Reply {
    let frames = body.map(|it| Ok(Frame::data(format!("{it}\n").into())));
    Response::builder().status(code).body(StreamBody::new(frames).boxed_unsync()).unwrap()
}

fn failure(code: u16, [plural, _, name]: &Key) -> (u16, Value) {
    (
        code,
        json!({"kind": "Status", "code": code, "message": "scripted", "details": {"kind": plural, "name": name}}),
    )
}

impl Server {
    pub(crate) fn put(&self, object: impl Into<Value>) -> Value {
        let object = object.into();
        self.change(key_of(&object), "MODIFIED", object)
    }

    pub(crate) fn get(&self, plural: &str, namespace: &str, name: &str) -> Option<Value> {
        self.state.borrow().objects.get(&[plural, namespace, name].map(String::from)).cloned()
    }

    /// Ends every watch as too old, and deletes an object without any of them hearing of it.
    pub(crate) fn delete_unseen(&self, object: &Value) {
        self.change(key_of(object), "DELETED", object.clone());
        self.state.send_modify(|state| state.compacted = state.events.len());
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
        let answer = move |request| {
            let server = server.clone();
            async move { Ok::<_, Infallible>(server.answer(request).await) }
        };
        kube::Client::new(tower::service_fn(answer), "default")
    }

    fn change(&self, key: Key, event: &'static str, mut object: Value) -> Value {
        self.state.send_modify(|state| {
            object["metadata"]["resourceVersion"] = (state.events.len() + 1).to_string().into();
            if object["metadata"]["uid"].is_null() {
                object["metadata"]["uid"] = format!("uid-{}", key[2]).into();
            }
            state.objects.remove(&key);
            state.objects.extend((event != "DELETED").then(|| (key.clone(), object.clone())));
            state.events.push((key, event, object.clone()));
        });
        object
    }

    async fn answer(self, request: Request<Body>) -> Reply {
        let (head, body) = request.into_parts();
        let body =
            serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap_or_default();
        let query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let query: BTreeMap<_, _> = query.into_owned().collect();
        let path: Vec<_> = head
            .uri
            .path()
            .split('/')
            .skip(if head.uri.path().starts_with("/apis") { 4 } else { 3 })
            .collect();
        let (namespace, path) = match path.as_slice() {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            path => ("", path),
        };
        let key = [path[0], namespace, path.get(1).unwrap_or(&"")].map(String::from);
        let verb = match head.method.as_str() {
            "GET" if query.contains_key("watch") => "WATCH",
            "GET" if path.len() == 1 => "LIST",
            other => other,
        };
        let name = format!("{verb} {}", path.join("/"));
        self.requests.lock().unwrap().push((Instant::now(), name.clone()));
        let scripted =
            self.scripts.lock().unwrap().iter_mut().find(|it| it.0 == name).map(|it| it.1(&self));
        if let Some(Answer::After(delay)) = scripted {
            sleep(delay).await;
        }
        let (code, body) = match (scripted, verb) {
            (Some(Answer::Status(code)), _) => failure(code, &key),
            (_, "WATCH") => return self.watch(key, query),
            (_, "LIST") => {
                let state = self.state.borrow();
                let items = state.objects.iter().filter(|(own, it)| selects(&key, &query, own, it));
                let items: Vec<_> = items.map(|(_, it)| it).collect();
                (
                    200,
                    json!({"metadata": {"resourceVersion": state.events.len().to_string()}, "items": items}),
                )
            }
            _ => self.of_one(verb, key, body),
        };
        reply(code, stream::iter([body]))
    }

    fn of_one(&self, verb: &str, mut key: Key, body: Value) -> (u16, Value) {
        let is_new = key[2].is_empty();
        if is_new {
            key[2] = body["metadata"]["name"].as_str().unwrap_or_default().into();
        }
        let stored = self.state.borrow().objects.get(&key).cloned();
        let checks =
            [&body["metadata"], &body["preconditions"], &body["deleteOptions"]["preconditions"]];
        let version = checks.into_iter().find_map(|it| it["resourceVersion"].as_str());
        match (verb, stored) {
            ("POST", _) if key[0] == "selfsubjectaccessreviews" => {
                (201, json!({"status": {"allowed": true}}))
            }
            ("POST", None) if is_new => (201, self.change(key, "ADDED", body)),
            (_, None) => failure(404, &key),
            (_, Some(it))
                if is_new
                    || version.is_some_and(|own| it["metadata"]["resourceVersion"] != own) =>
            {
                failure(409, &key)
            }
            ("GET", Some(stored)) => (200, stored),
            ("PUT", _) => (200, self.change(key, "MODIFIED", body)),
            ("PATCH", Some(mut stored)) => {
                merge(&mut stored, body);
                (200, self.change(key, "MODIFIED", stored))
            }
            // A deletion or an eviction.
            (_, Some(stored)) => (200, self.change(key, "DELETED", stored)),
        }
    }

    fn watch(&self, key: Key, query: BTreeMap<String, String>) -> Reply {
        let end = Instant::now() + Duration::from_secs(query["timeoutSeconds"].parse().unwrap());
        let start =
            (self.state.subscribe(), Some(query["resourceVersion"].parse::<usize>().unwrap()));
        let changes = stream::unfold(start, async |(mut changes, seen)| {
            let seen = seen?;
            let state = changes.wait_for(|it| it.events.len() > seen).await.unwrap();
            let event = (seen >= state.compacted).then(|| state.events[seen].clone());
            drop(state);
            let next = event.as_ref().map(|_| seen + 1);
            Some((event, (changes, next)))
        });
        let events = changes.take_until(sleep_until(end)).flat_map(move |event| {
            stream::iter(match event {
                Some((own, kind, it)) => {
                    selects(&key, &query, &own, &it).then(|| json!({"type": kind, "object": it}))
                }
                None => {
                    Some(json!({"type": "ERROR", "object": {"code": 410, "message": "too old"}}))
                }
            })
        });
        reply(200, events)
    }
}

fn selects(collection: &Key, query: &BTreeMap<String, String>, key: &Key, object: &Value) -> bool {
    let field = query.get("fieldSelector").and_then(|it| it.split_once('='));
    let has = |(path, value): (&str, &str)| {
        object.pointer(&format!("/{}", path.replace('.', "/"))).is_some_and(|it| it == value)
    };
    key[0] == collection[0]
        && (collection[1].is_empty() || key[1] == collection[1])
        && field.is_none_or(has)
}
