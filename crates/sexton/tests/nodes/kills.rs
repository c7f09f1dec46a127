//! Killing the controller at chosen requests.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::pool::Pool;
use crate::support::proxy::{Fate, Proxy, Request};
use crate::support::sandbox::Controller;

/// A request, as the start of its line and a piece of its body.
pub(super) type Step = (&'static str, &'static str);

/// Each step is the end of two controllers: one whose request is lost, and one whose request lands.
pub(super) struct Kills {
    left: Arc<Mutex<Vec<(Step, bool)>>>,
    is_doomed: Arc<AtomicBool>,
    asked: Receiver<()>,
    confirm: Sender<()>,
    _proxy: Proxy,
}

impl Kills {
    pub(super) fn at(pool: &mut Pool, steps: &[Step]) -> Self {
        let all: Vec<_> = steps.iter().flat_map(|it| [(*it, false), (*it, true)]).collect();
        let (left, is_doomed) = (Arc::new(Mutex::new(all)), Arc::new(AtomicBool::new(true)));
        let ((ask, asked), (confirm, confirmed)) = (mpsc::channel(), mpsc::channel());
        let shared = (Arc::clone(&left), Arc::clone(&is_doomed));
        let proxy = Proxy::interpose(&mut pool.sandbox, move |request: &Request| {
            let mut left = shared.0.lock().unwrap();
            let due = left.iter().position(|((line, piece), _)| {
                request.line.starts_with(line) && request.body.contains(piece)
            });
            let Some(index) = due.filter(|_| !shared.1.swap(true, Ordering::SeqCst)) else {
                return Fate::Pass;
            };
            let (_, lands) = left.remove(index);
            drop(left);
            ask.send(()).unwrap();
            confirmed.recv().unwrap();
            if lands { Fate::Pass } else { Fate::Refuse(503) }
        });
        Self { left, is_doomed, asked, confirm, _proxy: proxy }
    }

    /// Starts one controller after another, and gives the last. Every kill must have come by then.
    pub(super) fn run_until(
        &self,
        pool: &Pool,
        args: &[&str],
        is_done: impl Fn() -> bool,
    ) -> Controller {
        let start = || {
            self.is_doomed.store(false, Ordering::SeqCst);
            pool.spawn_controller(&[args, &["--leader-elect=false"]].concat())
        };
        let (began, mut controller) = (Instant::now(), start());
        while !is_done() {
            assert!(began.elapsed() < Duration::from_mins(12), "{:#?}", pool.retirements());
            if self.asked.recv_timeout(Duration::from_millis(200)).is_ok() {
                controller.signal("STOP");
                self.confirm.send(()).unwrap();
                thread::sleep(Duration::from_millis(200));
                drop(controller);
                controller = start();
            }
        }
        assert_eq!(*self.left.lock().unwrap(), []);
        controller
    }
}
