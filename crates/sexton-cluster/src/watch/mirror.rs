//! Watches for a reader that surveys again and again, so that it lists pods and their owners only once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use sexton_core::model::{Object, Projection, Resource};
use sexton_core::text::Text;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use super::{Change, Feed, Item, Topic, Update};
use crate::{Api, View};

type Objects = BTreeMap<(Resource, Text, Text), Object>;

enum State {
    Starting,
    Current(Objects),
    Lost,
}

struct Followed {
    filter: Arc<Projection>,
    state: watch::Receiver<State>,
    _tasks: JoinSet<()>,
}

/// What surveys of one cluster and view keep between them.
#[derive(Default)]
pub struct Mirror(RefCell<BTreeMap<Resource, Followed>>);

impl Mirror {
    /// `None` if they cannot be watched just now, and so must be listed.
    pub(crate) async fn objects(
        &self,
        api: &Api,
        view: &View,
        resource: Resource,
        filter: &Arc<Projection>,
    ) -> Option<Vec<Item>> {
        let known = self
            .0
            .borrow()
            .get(&resource)
            .filter(|it| it.filter == *filter)
            .map(|it| it.state.clone());
        let mut state = known.unwrap_or_else(|| {
            let ((sender, state), (feed, updates)) =
                (watch::channel(State::Starting), mpsc::channel(4));
            let mut tasks = JoinSet::new();
            tasks.spawn(Feed::new(api, view, Topic::Objects(resource), filter).follow(feed));
            tasks.spawn(reflect(updates, sender));
            self.0.borrow_mut().insert(
                resource,
                Followed { filter: Arc::clone(filter), state: state.clone(), _tasks: tasks },
            );
            state
        });
        match &*state.wait_for(|it| !matches!(it, State::Starting)).await.ok()? {
            State::Current(objects) => Some(objects.values().cloned().map(Item::Object).collect()),
            State::Starting | State::Lost => None,
        }
    }
}

async fn reflect(mut updates: mpsc::Receiver<(Topic, Update)>, state: watch::Sender<State>) {
    let keyed = |item| if let Item::Object(it) = item { Some((it.address(), it)) } else { None };
    let mut listed = Objects::new();
    while let Some((_, update)) = updates.recv().await {
        state.send_modify(|state| match (update, &mut *state) {
            (Update::Listing, _) => listed.clear(),
            (Update::Page(items), _) => listed.extend(items.into_iter().filter_map(keyed)),
            (Update::Listed { .. }, _) => *state = State::Current(std::mem::take(&mut listed)),
            (Update::Lost(_), _) => *state = State::Lost,
            (Update::Changed { change: Change::Stored(item), .. }, State::Current(objects)) => {
                objects.extend(keyed(item))
            }
            (Update::Changed { change: Change::Deleted(item), .. }, State::Current(objects)) => {
                keyed(item).and_then(|(key, _)| objects.remove(&key));
            }
            (Update::Changed { .. }, _) => {}
        });
    }
}
