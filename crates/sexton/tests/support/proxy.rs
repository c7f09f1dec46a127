//! The lab's proxy between a sandbox's Sexton and its API server, with a record of each request.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) use lab::{Fate, Request};

use super::sandbox::Sandbox;

pub(crate) struct Proxy {
    running: lab::Proxy,
    requests: Arc<Mutex<Vec<Request>>>,
}

/// One request that the proxy keeps waiting, and with it all later ones, until this is dropped.
pub(crate) struct Hold {
    arrived: Receiver<()>,
    _release: Sender<()>,
}

impl Hold {
    pub(crate) fn wait(&self) {
        self.arrived.recv_timeout(Duration::from_mins(2)).unwrap();
    }
}

impl Proxy {
    /// Holds the first request that `is_moment` accepts.
    pub(crate) fn holding(sandbox: &mut Sandbox, is_moment: fn(&Request) -> bool) -> (Self, Hold) {
        let ((arrive, arrived), (release, released)) = (mpsc::channel(), mpsc::channel());
        let proxy = Self::interpose(sandbox, move |request| {
            if is_moment(request) && arrive.send(()).is_ok() {
                let _ = released.recv();
            }
            Fate::Pass
        });
        (proxy, Hold { arrived, _release: release })
    }

    /// The watches that are open bring no more news.
    pub(crate) fn hang_watches(&self) {
        self.running.hang_watches(|| true);
    }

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
        Self { running, requests }
    }

    pub(crate) fn requests(&self, wanted: impl Fn(&Request) -> bool) -> Vec<Request> {
        self.requests.lock().unwrap().iter().filter(|request| wanted(request)).cloned().collect()
    }
}
