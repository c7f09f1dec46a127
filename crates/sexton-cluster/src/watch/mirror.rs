//! Watches for a reader that surveys again and again, so that it lists what is large only once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::identity;
use std::sync::Arc;

use sexton_api::wire::StorageKind;
use sexton_core::fit::{Part, Storage, StorageObject};
use sexton_core::model::{Cluster, Coverage, Node, Object, Projection, Resource};
use sexton_core::text::Text;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use super::{Feed, Keyed, Progress, Reducer, Table, Update, fixed};
use crate::Api;

/// What a survey is to read.
#[derive(Clone, PartialEq)]
pub(crate) struct Wanted {
    pub(crate) namespace: Option<String>,
    pub(crate) projection: Projection,
    pub(crate) has_nodes: bool,
    pub(crate) has_storage: bool,
}

/// As much of that as is being watched just now. It shares its objects with the mirror.
#[derive(Default)]
pub(crate) struct Mirrored {
    /// It has only the resources whose coverage is current.
    pub(crate) cluster: Cluster,
    pub(crate) nodes: Option<BTreeMap<Text, Arc<Node>>>,
    pub(crate) storage: Option<Arc<Storage>>,
}

#[derive(Default)]
struct State {
    cluster: Cluster,
    of_objects: BTreeMap<Resource, Reducer<Object>>,
    nodes: Table<Arc<Node>>,
    storage: Arc<Storage>,
    of_storage: BTreeMap<Part, Reducer<StorageObject>>,
}

struct Followed {
    wanted: Wanted,
    state: watch::Sender<State>,
    tasks: JoinSet<()>,
}

/// What surveys of one cluster keep between them.
#[derive(Default)]
pub struct Mirror(RefCell<Option<Followed>>);

impl Followed {
    fn start(api: &Api, wanted: Wanted) -> Self {
        let (projection, namespace) = (fixed(&wanted.projection), wanted.namespace.clone());
        let mut own = Self { wanted, state: watch::Sender::default(), tasks: JoinSet::new() };
        for resource in Resource::all() {
            own.state.send_modify(|it| drop(it.of_objects.insert(resource, Reducer::default())));
            own.follow(
                Feed::objects(api, namespace.as_deref(), resource, projection.clone()),
                move |state, update| {
                    let (cluster, reducer) =
                        (&mut state.cluster, state.of_objects.entry(resource).or_default());
                    for (key, object) in reducer
                        .reduce(update, || cluster.objects(resource).map(|it| it.key()).collect())
                    {
                        match object {
                            Some(object) => cluster.insert(object),
                            None => cluster.remove(resource, &key.namespace, &key.name),
                        };
                    }
                },
            );
        }
        if own.wanted.has_nodes {
            own.follow(Feed::nodes(api, projection), |state, update| {
                state.nodes.apply(update);
            });
        }
        let has_storage = own.wanted.has_storage;
        for kind in StorageKind::ALL.into_iter().filter(|_| has_storage) {
            own.state.send_modify(|it| drop(it.of_storage.insert(kind.part(), Reducer::default())));
            own.follow(Feed::storage(api, kind), move |state, update| {
                state.of_storage.entry(kind.part()).or_default().apply_to_storage(
                    update,
                    kind.part(),
                    &mut state.storage,
                );
            });
        }
        own
    }

    fn follow<T: Send + Sync + 'static>(
        &mut self,
        feed: Feed<T>,
        apply: impl Fn(&mut State, Update<T>) + Send + 'static,
    ) {
        let (state, (sender, mut updates)) = (self.state.clone(), mpsc::channel(4));
        self.tasks.spawn(feed.follow(sender, identity, Progress::default()));
        self.tasks.spawn(async move {
            while let Some(update) = updates.recv().await {
                state.send_modify(|state| apply(state, update));
            }
        });
    }
}

fn has_answered<T: Keyed>(reducer: &Reducer<T>) -> bool {
    reducer.is_current || reducer.failure.is_some()
}

impl Mirror {
    /// Waits for each list to end or to fail.
    pub(crate) async fn read(&self, api: &Api, wanted: &Wanted) -> Mirrored {
        let mut state = {
            let mut followed = self.0.borrow_mut();
            followed.take_if(|it| it.wanted != *wanted);
            followed.get_or_insert_with(|| Followed::start(api, wanted.clone())).state.subscribe()
        };
        let has_all = |it: &State| {
            it.of_objects.values().all(has_answered)
                && it.of_storage.values().all(has_answered)
                && (!wanted.has_nodes || has_answered(&it.nodes.reducer))
        };
        let Ok(state) = state.wait_for(has_all).await else { return Mirrored::default() };
        let mut cluster = state.cluster.clone();
        for (resource, reducer) in &state.of_objects {
            if reducer.is_current {
                cluster.set_coverage(*resource, Coverage::Current);
            } else {
                for key in state.cluster.objects(*resource).map(|it| it.key()) {
                    cluster.remove(*resource, &key.namespace, &key.name);
                }
            }
        }
        let has_storage = wanted.has_storage && state.of_storage.values().all(|it| it.is_current);
        Mirrored {
            cluster,
            nodes: state.nodes.reducer.is_current.then(|| state.nodes.items.clone()),
            storage: has_storage.then(|| Arc::clone(&state.storage)),
        }
    }
}
