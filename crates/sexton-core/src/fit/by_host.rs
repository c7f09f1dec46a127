//! Answers for each host that many pods share, since they rest on the node and on little of the pod.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;

/// A cluster has few different questions, but for those of pods and volumes that name one node each.
pub(super) const MOST_QUESTIONS: usize = 128;

/// By the question.
#[derive(Debug, Clone)]
pub(super) struct ByHost<Q, A> {
    /// How many hosts exist. Those after them come and go, so nothing is kept of them.
    hosts: usize,
    known: RefCell<HashMap<Q, Answers<A>>>,
}

/// Those to one question, each worked out when it is first needed.
#[derive(Debug, Clone)]
pub(super) struct Answers<A>(Rc<[OnceCell<A>]>);

impl<Q: Hash + Eq, A: Clone> ByHost<Q, A> {
    pub(super) fn new(hosts: usize) -> Self {
        Self { hosts, known: RefCell::default() }
    }

    pub(super) fn answers(&self, question: Q) -> Answers<A> {
        let mut known = self.known.borrow_mut();
        let blank = |hosts| Answers(std::iter::repeat_n(OnceCell::new(), hosts).collect());
        if known.len() < MOST_QUESTIONS {
            known.entry(question).or_insert_with(|| blank(self.hosts)).clone()
        } else {
            known.get(&question).cloned().unwrap_or_else(|| blank(0))
        }
    }
}

impl<A: Clone> Answers<A> {
    pub(super) fn of(&self, host: usize, work_out: impl Fn() -> A) -> A {
        self.0.get(host).map_or_else(&work_out, |it| it.get_or_init(&work_out).clone())
    }
}
