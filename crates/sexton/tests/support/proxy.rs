//! The lab's proxy between a sandbox's Sexton and its API server, with a record of each request.

use std::sync::{Arc, Mutex};

pub(crate) use lab::{Fate, Request};

use super::sandbox::Sandbox;

pub(crate) struct Proxy {
    _running: lab::Proxy,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Proxy {
    /// From now on the sandbox's Sexton goes through `judge`.
    pub(crate) fn interpose(
        sandbox: &mut Sandbox,
        mut judge: impl FnMut(&Request) -> Fate + Send + 'static,
    ) -> Self {
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let seen = Arc::clone(&requests);
        let running = lab::Proxy::start(&sandbox.lab, sandbox.lab.kubeconfig(), move |request| {
            seen.lock().unwrap().push(request.clone());
            judge(request)
        });
        let running = running.unwrap();
        sandbox.kubeconfig = running.kubeconfig().into();
        Self { _running: running, requests }
    }

    pub(crate) fn requests(&self, wanted: impl Fn(&Request) -> bool) -> Vec<Request> {
        self.requests.lock().unwrap().iter().filter(|request| wanted(request)).cloned().collect()
    }
}
