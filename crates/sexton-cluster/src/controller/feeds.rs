//! The running feeds, and whether each is up.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use sexton_api::resource::Kind;
use sexton_core::model::{Object, Pod, Projection, Resource};
use sexton_core::text::Text;
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;

use super::Controller;
use super::resources::Resources;
use super::topic::Topic;
use crate::watch::{ConfigMapUpdate, Feed, Progress, Update, lacks_the_crd};
use crate::{Api, ApiError, View};

/// Few, because one update can be a page of 500 pods.
const MOST_QUEUED_UPDATES: usize = 64;

enum Health {
    Starting,
    Up,
    Down(ApiError),
}

/// An update, on its way to the part of the controller that takes it in.
pub(super) type Delivery = Box<dyn FnOnce(&mut Controller) + Send>;

struct Running {
    task: AbortHandle,
    health: Health,
    progress: Progress,
    down_since: Option<Instant>,
}

pub(super) struct Feeds {
    pub(super) api: Api,
    pub(super) view: View,
    /// The feed of pods takes up a namespace's keys without starting again.
    pub(super) projection: watch::Sender<Projection>,
    sender: Sender<Delivery>,
    pub(super) updates: Receiver<Delivery>,
    tasks: JoinSet<()>,
    running: BTreeMap<Topic, Running>,
    /// How often this process has stalled, which has each feed catch up.
    stalls: watch::Sender<u64>,
}

impl Feeds {
    pub(super) fn new(api: &Api, view: &View) -> Self {
        let (sender, updates) = mpsc::channel(MOST_QUEUED_UPDATES);
        let (projection, tasks, running, stalls) = Default::default();
        Self {
            api: api.clone(),
            view: view.clone(),
            projection,
            sender,
            updates,
            tasks,
            running,
            stalls,
        }
    }

    pub(super) fn follow<T: Send + 'static>(
        &mut self,
        topic: Topic,
        feed: Feed<T>,
        take: impl Fn(&mut Controller, Update<T>) + Copy + Send + Sync + 'static,
    ) {
        let wrap = move |update: Update<T>| -> Delivery {
            Box::new(move |controller| {
                match &update {
                    Update::Listed(..) => controller.note_health(topic, None),
                    Update::Lost(error) => controller.note_health(topic, Some(error)),
                    _ => {}
                }
                take(controller, update);
            })
        };
        let progress = Progress::new(self.stalls.subscribe());
        let task = self.tasks.spawn(feed.follow(self.sender.clone(), wrap, progress.clone()));
        let replaced = self.running.remove(&topic).inspect(|it| it.task.abort());
        let down_since = replaced.and_then(|it| it.down_since).or(Some(Instant::now()));
        self.running
            .insert(topic, Running { task, health: Health::Starting, progress, down_since });
        while self.tasks.try_join_next().is_some() {}
    }

    pub(super) fn follow_one(
        &mut self,
        topic: Topic,
        feed: Feed<ConfigMap>,
        take: fn(&mut Controller, ConfigMapUpdate),
    ) {
        self.follow(topic, feed, move |it, update| {
            update.of_one().map_or((), |update| take(it, update))
        });
    }

    /// Whether every feed has queued all that happened up to the end of this stall. If not, they see to it.
    pub(super) fn have_caught_up(&self, stalls: u64) -> bool {
        self.stalls.send_if_modified(|known| std::mem::replace(known, stalls) != stalls);
        self.running.values().all(|it| it.progress.has_caught_up(stalls))
    }

    /// Reads pods or nodes again, if policies and budgets now need something of them that was not kept.
    pub(super) fn serve(&mut self, resources: &Resources) {
        self.widen(Topic::Objects(Resource::Pods), |it| it.want(resources.annotation_keys()));
        self.widen(Topic::Objects(Resource::Nodes), |it| {
            resources.reads_readiness() && it.want_readiness()
        });
    }

    /// The same for node policies, which need more of pods and read the annotations of nodes.
    pub(super) fn serve_placement(&mut self, keys: impl Iterator<Item = Text>) {
        self.widen(Topic::Objects(Resource::Pods), Projection::want_placement);
        self.widen(Topic::WholeNodes, |it| it.want(keys));
    }

    /// The scheduler prefers a node that has a pod's images.
    pub(super) fn serve_image_scores(&mut self) {
        self.widen(Topic::WholeNodes, Projection::want_images);
    }

    fn widen(&mut self, topic: Topic, want: impl FnOnce(&mut Projection) -> bool) {
        if self.projection.send_if_modified(want) && self.running.contains_key(&topic) {
            self.start(topic);
        }
    }

    /// From now on keeps these annotations of a namespace's pods.
    pub(super) fn serve_tenant(&mut self, namespace: Text, keys: BTreeSet<Text>) {
        self.projection.send_modify(|it| it.want_in(namespace, keys));
    }

    /// Whether the pod was read without an annotation that its namespace now needs.
    pub(super) fn read_too_little_of(&self, pod: &Pod) -> bool {
        self.projection.borrow().wanted_in(&pod.namespace).is_some_and(|keys| {
            pod.annotations.iter().any(|(key, value)| value.is_none() && keys.contains(key))
        })
    }

    /// One for reading the pods of one namespace again.
    pub(super) fn of_pods_in(&self, namespace: &str) -> Feed<Object> {
        Feed::objects(&self.api, Some(namespace), Resource::Pods, self.projection.subscribe())
    }

    /// Follows each feed's health, and logs when it changes.
    pub(super) fn note(&mut self, topic: Topic, failure: Option<&ApiError>) {
        let Some(Running { health, down_since, .. }) = self.running.get_mut(&topic) else { return };
        match (failure, &*health) {
            (None, Health::Down(_)) => tracing::info!(%topic, "watching again"),
            (None, _) | (Some(_), Health::Down(_)) => {}
            // Files work without the CRDs.
            (Some(error), _) if error.code() == Some(404) => {
                tracing::debug!(%topic, "not installed")
            }
            (Some(error), _)
                if topic == Topic::Own(Kind::Budget) && does_without(&self.view, topic, error) =>
            {
                tracing::warn!(%topic, %error, "not watching; the cluster's budgets do not limit this controller");
            }
            // An expired watch is routine.
            (Some(error), _)
                if error.code() == Some(410) || does_without(&self.view, topic, error) =>
            {
                tracing::info!(%topic, %error, "not watching")
            }
            (Some(error), _) => {
                tracing::warn!(%topic, %error, "not watching; what depends on it is held back")
            }
        }
        *health = failure.cloned().map_or(Health::Up, Health::Down);
        *down_since = failure.map(|_| down_since.unwrap_or_else(Instant::now));
    }

    /// Whether every feed has had an answer that asking again would not change.
    pub(super) fn have_settled(&self) -> bool {
        self.running.values().all(|it| match &it.health {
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
        let needed = self.running.iter().filter(move |(topic, it)| !is_spared(**topic, &it.health));
        needed.map(|(topic, it)| (*topic, it.down_since.map(|since| since.elapsed())))
    }

    pub(super) fn failures(&self) -> impl Iterator<Item = (Topic, &ApiError)> {
        self.running.iter().filter_map(|(topic, it)| match &it.health {
            Health::Down(error) => Some((*topic, error)),
            Health::Starting | Health::Up => None,
        })
    }
}

/// Whether a topic that it has no right to holds nothing back.
pub(super) fn does_without(view: &View, topic: Topic, error: &ApiError) -> bool {
    error.is_denied_or_absent()
        && match topic {
            Topic::ClusterPause => !view.needs_the_clusters_pause(),
            Topic::Own(Kind::Notifier) => true,
            Topic::Own(Kind::Budget)
            | Topic::Objects(Resource::Nodes | Resource::Namespaces)
            | Topic::WholeNodes => view.stands_alone,
            _ => false,
        }
}
