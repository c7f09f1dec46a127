//! Reading a cluster once, with whatever rights there are.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::{join, join3, try_join_all};
use sexton_api::resource::image_run;
use sexton_api::snapshot::{DRAINS, NodeState, Records, Snapshot};
use sexton_api::state::Stored;
use sexton_api::{API_VERSION, resource};
use sexton_core::history::History;
use sexton_core::model::marks::LEAVING_TAINT;
use sexton_core::model::{Coverage, Projection, Resource};
use sexton_core::node::{NodeClocks, NodeLedger, NodePolicy};
use sexton_core::pod::clocks::Clocks;
use sexton_core::pod::ledger::Ledger;

use crate::client::paths::{collection_path, config_map_path};
use crate::gate::Providers;
use crate::pause::Shelf;
use crate::reconcile::nodes::{self, WHOLE_NODES};
use crate::state::store::{Store, StoreError};
use crate::watch::{BUDGET_CRD, Feed, Item, Topic, lacks_the_crd};
use crate::{Api, ApiError, Mirror, View};

const CLOCKS: &str = "clocks";
const NODE_CLOCKS: &str = "node clocks";

/// Why a cluster could not be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {what}: {cause}")]
pub struct SurveyError {
    pub(crate) what: String,
    pub(crate) cause: ApiError,
}

impl SurveyError {
    /// Whether the credentials lack the right.
    pub fn is_forbidden(&self) -> bool {
        self.cause.code() == Some(403)
    }
}

/// Reads all that the planner needs, and writes nothing. What it may not read is `unchecked`.
/// It takes what it can from a mirror.
pub async fn survey(
    api: &Api,
    view: &View,
    mut filter: Projection,
    mirror: Option<&Mirror>,
) -> Result<Snapshot, SurveyError> {
    let snapshot = Snapshot { namespace: view.namespace.clone(), ..Snapshot::default() };
    let reader = ClusterReader { api, view, mirror, snapshot: RefCell::new(snapshot) };

    // Policies come first, because they say which annotations of pods to keep.
    let nothing = Arc::default();
    let own = Topic::own(view).filter(|it| *it != Topic::Own(resource::Kind::ImagePolicy));
    try_join_all(own.map(|topic| reader.read(topic, &nothing))).await?;
    // Only a reply tells whether this machine's clock is right.
    reader.snapshot.borrow_mut().taken = Some(crate::now());
    for checked in reader.snapshot.borrow().resources.values() {
        checked.widen(&mut filter);
    }
    let nodes = if view.namespace_only { None } else { Some(node_records(api, view).await) };
    // A drain is shown even if its policy is gone.
    let is_draining = nodes.as_ref().is_some_and(NodeState::is_draining);
    let reads_nodes = view.namespace.is_none() && (is_draining || filter.keeps_placement());
    if reads_nodes {
        filter.want_placement();
    } else if is_draining {
        reader.snapshot.borrow_mut().unchecked.push(DRAINS.into());
    }
    // One namespace's pods tell nothing of room, but their own nodes say whether they could come back.
    let reads_own_nodes = !reads_nodes && filter.keeps_placement();
    let nodes = nodes.filter(|_| reads_nodes).or_else(|| reads_own_nodes.then(NodeState::default));
    reader.snapshot.borrow_mut().nodes = nodes;
    // The ledger comes before the pods, so that no slot in it is newer than they are.
    let mut ledger = Store::<Ledger>::new(api, &view.state_namespace);
    let mut clocks = Store::<Clocks>::new(api, &view.state_namespace);
    let (ledger_read, clocks_read, of_the_cluster) =
        join3(ledger.load(), clocks.load(), Shelf::CLUSTER.read(api)).await;
    let filter = Arc::new(filter);
    let of_nodes = nodes::topics().map(|(_, topic)| topic);
    let of_nodes = of_nodes.filter(|topic| reads_nodes || reads_own_nodes && *topic == WHOLE_NODES);
    let topics = Resource::all().map(Topic::Objects).chain(of_nodes);
    try_join_all(topics.map(|topic| reader.read(topic, &filter))).await?;

    let mut snapshot = reader.snapshot.into_inner();
    if reads_own_nodes {
        snapshot.set_nodes_aside();
    }
    let is_unchecked = |it: &ApiError| view.needs_the_clusters_pause() || !it.is_denied_or_absent();
    let unread = of_the_cluster.as_ref().err().filter(|it| is_unchecked(it));
    snapshot.unchecked.extend(unread.map(|_| Topic::ClusterPause.to_string()));
    let pauses = ledger.pauses().and(of_the_cluster.unwrap_or_default().all());
    (snapshot.clocks, snapshot.pause) = (clocks.value().clone(), pauses.at(crate::now()).merged());
    match ledger_read {
        Ok(()) => snapshot.ledger = Ok(ledger.value().clone()),
        Err(StoreError::Api(error)) if error.is_denied_or_absent() => {
            snapshot.unchecked.push(Topic::Ledger.to_string())
        }
        Err(error) => snapshot.ledger = Err(error.to_string()),
    }
    snapshot.unchecked.extend(has_failed(&clocks_read).then(|| CLOCKS.into()));
    // A drain that began while the nodes were read is not in the ledger that came before them.
    if let Some(nodes) = snapshot.nodes.as_mut().filter(|it| has_stray_taints(it)) {
        let mut later = Store::<NodeLedger>::new(api, &view.state_namespace);
        if later.load().await.is_ok() {
            nodes.ledger = Ok(later.value().clone());
        }
    }
    snapshot.unchecked.sort();
    snapshot.nodes.iter_mut().for_each(|nodes| nodes.unchecked.sort());
    Ok(snapshot)
}

/// Whether clocks that a controller goes by could not be read. Damaged ones start afresh there too.
fn has_failed(read: &Result<(), StoreError>) -> bool {
    matches!(read, Err(StoreError::Api(error)) if !error.is_denied_or_absent())
}

fn has_stray_taints(NodeState { ledger, fleet, .. }: &NodeState) -> bool {
    let mut leaving = fleet.nodes.values().filter(|node| node.has_taint(LEAVING_TAINT));
    ledger.as_ref().is_ok_and(|ledger| {
        leaving.any(|node| ledger.retirements().iter().all(|it| it.uid != node.uid))
    })
}

async fn node_records(api: &Api, view: &View) -> NodeState {
    let mut ledger = Store::<NodeLedger>::new(api, &view.state_namespace);
    let mut clocks = Store::<NodeClocks>::new(api, &view.state_namespace);
    let mut nodes = NodeState::default();
    let (ledger_read, clocks_read) = join(ledger.load(), clocks.load()).await;
    nodes.unchecked.extend(has_failed(&clocks_read).then(|| NODE_CLOCKS.into()));
    match ledger_read {
        Ok(()) => nodes.ledger = Ok(ledger.value().clone()),
        Err(StoreError::Api(error)) if error.is_denied_or_absent() => {
            nodes.unchecked.push(Topic::NodeLedger.to_string())
        }
        Err(error) => nodes.ledger = Err(error.to_string()),
    }
    nodes.clocks = clocks.value().clone().trusted_at(crate::now());
    nodes
}

/// Reads what the providers of these policies have. One that may not be read goes unchecked.
pub async fn survey_providers(
    api: &Api,
    view: &View,
    policies: &[Arc<NodePolicy>],
    nodes: &mut NodeState,
) {
    let providers = Providers { api: api.clone(), namespace: view.state_namespace.as_str().into() };
    let sources: BTreeSet<_> = policies.iter().filter_map(|it| it.source()).collect();
    for source in sources {
        match providers.inventory(&source).await {
            Err(error) if error.code() == Some(403) => {}
            read => {
                drop(nodes.inventories.insert(source, read.map_err(|it| it.to_string().into())))
            }
        }
    }
}

/// Adds the history, and the image policies and their runs. What cannot be read is named among the gaps.
pub async fn survey_records(api: &Api, view: &View, snapshot: &mut Snapshot) {
    let Snapshot { records, resources, .. } = snapshot;
    let mut failures = Vec::new();
    let history = api.get(&config_map_path(&view.state_namespace, History::NAME)).await;
    failures.push((Records::HISTORY, history.map(|it| records.take_history(&it))));
    if let Some(namespace) = &view.namespace {
        records.history.confine(namespace);
    } else {
        let (kind, path) =
            (resource::Kind::ImagePolicy, |plural| collection_path(API_VERSION, None, plural));
        let take = |object| {
            let checked = resource::Checked::from_cluster(kind, object);
            resources.insert(checked.identity.clone(), checked);
        };
        failures.push((Records::IMAGE_POLICIES, api.list(&path(kind.plural()), take).await));
        // Without a policy there may be no right to them either.
        let has_policies = resources.keys().any(|it| it.kind == kind);
        let runs = api.list(&path(image_run::PLURAL), |it| records.take_run(&it)).await;
        failures.extend(has_policies.then_some(("image runs", runs)));
    }
    for (what, result) in failures {
        if let Some(error) = result.err().filter(|it| it.code() != Some(404)) {
            records.add_gap(what, error);
        }
    }
}

struct ClusterReader<'a> {
    api: &'a Api,
    view: &'a View,
    mirror: Option<&'a Mirror>,
    snapshot: RefCell<Snapshot>,
}

impl ClusterReader<'_> {
    async fn read(&self, topic: Topic, filter: &Arc<Projection>) -> Result<(), SurveyError> {
        let mirrored = match (self.mirror, topic) {
            (Some(mirror), Topic::Objects(resource)) => {
                mirror.objects(self.api, self.view, resource, filter).await
            }
            _ => None,
        };
        let items = match mirrored {
            Some(items) => Ok(items),
            None => Feed::new(self.api, self.view, topic, filter).glance().await,
        };
        let snapshot = &mut *self.snapshot.borrow_mut();
        let listed = items.map(|all| all.into_iter().for_each(|item| store(snapshot, item)));
        match (listed, topic) {
            (Ok(()), Topic::Objects(resource)) => {
                snapshot.cluster.set_coverage(resource, Coverage::Current)
            }
            (Ok(()), _) => {}
            (Err(error), _) if lacks_the_crd(&error) => snapshot.unchecked.push(BUDGET_CRD.into()),
            // Without the CRD there is nothing of that kind to miss.
            (Err(error), Topic::Own(_)) if error.code() == Some(404) => {}
            (Err(error), Topic::Storage(_)) if error.is_denied_or_absent() => {
                snapshot.nodes.iter_mut().for_each(|it| it.unchecked.push(topic.to_string()));
            }
            // Their metadata is denied with them, and is listed as unchecked.
            (Err(error), WHOLE_NODES) if error.is_denied_or_absent() => {}
            (Err(error), _)
                if error.is_denied_or_absent() && topic != Topic::Objects(Resource::Pods) =>
            {
                snapshot.unchecked.push(topic.to_string());
            }
            (Err(cause), _) => return Err(SurveyError { what: topic.to_string(), cause }),
        }
        Ok(())
    }
}

fn store(snapshot: &mut Snapshot, item: Item) {
    match item {
        Item::Object(object) => drop(snapshot.cluster.insert(object)),
        Item::Own(checked) => drop(snapshot.resources.insert(checked.identity.clone(), *checked)),
        item => snapshot.nodes.iter_mut().for_each(|it| nodes::store(&mut it.fleet, &item)),
    }
}
