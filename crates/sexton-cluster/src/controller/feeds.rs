//! The running feeds, and whether each is up.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use sexton_api::resource::Kind;
use sexton_core::model::{Pod, Projection, Resource};
use sexton_core::text::Text;
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use super::resources::Resources;
use crate::reconcile::nodes::WHOLE_NODES;
use crate::watch::{Feed, Progress, Topic, Update, lacks_the_crd};
use crate::{Api, ApiError, View};

/// Few, because one update can be a page of 500 pods.
const MOST_QUEUED_UPDATES: usize = 64;

enum Health {
    Starting,
    Up,
    Down(ApiError),
}

pub(super) struct Feeds {
    api: Api,
    view: View,
    filter: Arc<Projection>,
    /// The same for the feed of pods, which takes up a namespace's keys without starting again.
    filter_of_pods: watch::Sender<Arc<Projection>>,
    sender: Sender<(Topic, Update)>,
    pub(super) updates: Receiver<(Topic, Update)>,
    tasks: JoinSet<()>,
    running: BTreeMap<Topic, (AbortHandle, Health)>,
    /// How often this process has stalled, which has each feed catch up.
    stalls: watch::Sender<u64>,
    progress: BTreeMap<Topic, Progress>,
    /// Since when each that is not up has not been.
    down_since: BTreeMap<Topic, Instant>,
}

impl Feeds {
    pub(super) fn new(api: &Api, view: &View) -> Self {
        let (sender, updates) = mpsc::channel(MOST_QUEUED_UPDATES);
        let (api, view) = (api.clone(), view.clone());
        Self {
            api,
            view,
            filter: Arc::default(),
            filter_of_pods: watch::Sender::default(),
            sender,
            updates,
            tasks: JoinSet::new(),
            running: BTreeMap::new(),
            stalls: watch::channel(0).0,
            progress: BTreeMap::new(),
            down_since: BTreeMap::new(),
        }
    }

    /// Starts a feed, in the place of any that is running.
    pub(super) fn start(&mut self, topic: Topic) {
        let mut feed = Feed::new(&self.api, &self.view, topic, &self.filter);
        if topic == Topic::Objects(Resource::Pods) {
            self.filter_of_pods.send_replace(Arc::clone(&self.filter));
            feed.filter_by(self.filter_of_pods.subscribe());
        }
        let progress = Progress::new(self.stalls.subscribe());
        let task = self.tasks.spawn(feed.follow_with(self.sender.clone(), progress.clone()));
        self.progress.insert(topic, progress);
        if let Some((replaced, _)) = self.running.insert(topic, (task, Health::Starting)) {
            replaced.abort();
        }
        self.down_since.entry(topic).or_insert_with(Instant::now);
        while self.tasks.try_join_next().is_some() {}
    }

    /// Whether every feed has queued all that happened up to the end of this stall. If not, they see to it.
    pub(super) fn have_caught_up(&self, stalls: u64) -> bool {
        self.stalls.send_if_modified(|known| std::mem::replace(known, stalls) != stalls);
        self.progress.values().all(|it| it.has_caught_up(stalls))
    }

    /// Reads pods or nodes again, if policies and budgets now need something of them that was not kept.
    pub(super) fn serve(&mut self, resources: &Resources) {
        let filter = Arc::make_mut(&mut self.filter);
        let (pods, nodes) = (
            filter.want(resources.annotation_keys()),
            resources.reads_readiness() && filter.want_readiness(),
        );
        self.restart_if([
            (Topic::Objects(Resource::Pods), pods),
            (Topic::Objects(Resource::Nodes), nodes),
        ]);
    }

    /// The same for node policies, which need more of pods and read the annotations of nodes.
    pub(super) fn serve_placement(&mut self, keys: impl Iterator<Item = Text>) {
        let filter = Arc::make_mut(&mut self.filter);
        let (pods, nodes) = (filter.want_placement(), filter.want(keys));
        self.restart_if([(Topic::Objects(Resource::Pods), pods), (WHOLE_NODES, nodes)]);
    }

    /// From now on keeps these annotations of each namespace's pods.
    pub(super) fn serve_tenants(&mut self, keys: impl Iterator<Item = (Text, BTreeSet<Text>)>) {
        for (namespace, keys) in keys {
            Arc::make_mut(&mut self.filter).want_in(namespace, keys);
        }
        self.filter_of_pods.send_replace(Arc::clone(&self.filter));
    }

    /// Whether the pod was read without an annotation that its namespace now needs.
    pub(super) fn read_too_little_of(&self, pod: &Pod) -> bool {
        self.filter.wanted_in(&pod.namespace).is_some_and(|keys| {
            pod.annotations.iter().any(|(key, value)| value.is_none() && keys.contains(key))
        })
    }

    /// One for reading the pods of one namespace again.
    pub(super) fn of_pods_in(&self, namespace: &str) -> Feed {
        let view = View { namespace: Some(namespace.into()), ..self.view.clone() };
        Feed::new(&self.api, &view, Topic::Objects(Resource::Pods), &self.filter)
    }

    fn restart_if(&mut self, topics: [(Topic, bool); 2]) {
        for (topic, is_new) in topics {
            if is_new && self.running.contains_key(&topic) {
                self.start(topic);
            }
        }
    }

    /// Follows each feed's health, and logs when it changes.
    pub(super) fn note(&mut self, topic: Topic, update: &Update) {
        let Some((_, health)) = self.running.get_mut(&topic) else { return };
        match (update, &*health) {
            (Update::Listed { .. }, Health::Down(_)) => tracing::info!(%topic, "watching again"),
            (Update::Listed { .. }, _) | (Update::Lost(_), Health::Down(_)) => {}
            // Files work without the CRDs.
            (Update::Lost(error), _) if error.code() == Some(404) => {
                tracing::debug!(%topic, "not installed")
            }
            (Update::Lost(error), _)
                if self.view.stands_alone
                    && topic == Topic::Own(Kind::Budget)
                    && error.is_denied_or_absent() =>
            {
                tracing::warn!(%topic, %error, "not watching; the cluster's budgets do not limit this controller");
            }
            // An expired watch is routine.
            (Update::Lost(error), _)
                if error.code() == Some(410) || does_without(&self.view, topic, error) =>
            {
                tracing::info!(%topic, %error, "not watching");
            }
            (Update::Lost(error), _) => {
                tracing::warn!(%topic, %error, "not watching; what depends on it is held back")
            }
            _ => return,
        }
        *health =
            if let Update::Lost(error) = update { Health::Down(error.clone()) } else { Health::Up };
        if matches!(health, Health::Up) {
            self.down_since.remove(&topic);
        } else {
            self.down_since.entry(topic).or_insert_with(Instant::now);
        }
    }

    /// Whether every feed has had an answer that asking again would not change.
    pub(super) fn have_settled(&self) -> bool {
        self.running.values().all(|(_, health)| match health {
            Health::Starting => false,
            Health::Up => true,
            Health::Down(error) => error.is_denied_or_absent() || lacks_the_crd(error),
        })
    }

    /// Each feed that it cannot do without, and how long that has been down, if it is.
    pub(super) fn outages(&self) -> impl Iterator<Item = (Topic, Option<Duration>)> {
        let is_spared = |topic: Topic, health: &Health| {
            let Health::Down(error) = health else { return false };
            matches!(topic, Topic::Own(_)) && error.code() == Some(404)
                || does_without(&self.view, topic, error)
        };
        let needed =
            self.running.iter().filter(move |(topic, (_, health))| !is_spared(**topic, health));
        needed.map(|(topic, _)| (*topic, self.down_since.get(topic).map(Instant::elapsed)))
    }

    /// The feeds that are down, and why.
    pub(super) fn failures(&self) -> impl Iterator<Item = (Topic, &ApiError)> {
        self.running.iter().filter_map(|(topic, (_, health))| match health {
            Health::Down(error) => Some((*topic, error)),
            Health::Starting | Health::Up => None,
        })
    }
}

/// Whether a topic that it has no right to holds nothing back.
fn does_without(view: &View, topic: Topic, error: &ApiError) -> bool {
    error.is_denied_or_absent()
        && match topic {
            Topic::ClusterPause => !view.needs_the_clusters_pause(),
            Topic::Own(Kind::Budget)
            | Topic::Objects(Resource::Nodes | Resource::Namespaces)
            | WHOLE_NODES => view.stands_alone,
            _ => false,
        }
}
