//! Reading a cluster once, with whatever rights there are.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::{join, join3, try_join_all, try_join3};
use serde::de::IgnoredAny;
use sexton_api::report::{Policies, Published, Report};
use sexton_api::resource::image_run;
use sexton_api::snapshot::{DRAINS, LEDGER, NODE_LEDGER, NodeState, Records, Snapshot};
use sexton_api::state::Stored;
use sexton_api::wire::StorageKind;
use sexton_api::{API_VERSION, resource};
use sexton_core::history::History;
use sexton_core::model::marks::LEAVING_TAINT;
use sexton_core::model::{Cluster, Coverage, PodKey, Projection, Resource};
use sexton_core::node::{NodeClocks, NodeLedger, NodePolicy};
use sexton_core::pause::Pause;
use sexton_core::pod::clocks::Clocks;
use sexton_core::pod::ledger::Ledger;

use crate::client::paths::{collection_path, config_map_path};
use crate::gate::Providers;
use crate::metrics_api::read_metrics;
use crate::pause::PauseStore;
use crate::record::report_path;
use crate::state::store::{Store, StoreError};
use crate::watch::{
    BUDGET_CRD, Feed, Keyed, Mirrored, Update, Wanted, fixed, kinds_in, lacks_the_crd,
};
use crate::{Api, ApiError, Mirror, View};

const CLOCKS: &str = "clocks";
const NODE_CLOCKS: &str = "node clocks";

#[derive(Debug, thiserror::Error)]
#[error("cannot read {what}: {cause}")]
pub struct SurveyError {
    pub(crate) what: String,
    pub(crate) cause: ApiError,
}

impl SurveyError {
    pub fn is_forbidden(&self) -> bool {
        self.cause.code() == Some(403)
    }
}

#[derive(Clone, Copy, Default)]
pub struct SurveyOptions<'a> {
    /// It takes what it can from this.
    pub mirror: Option<&'a Mirror>,
    /// Without the right to list pods they are unchecked too, and that is no error.
    pub may_lack_pods: bool,
    /// Where there is no policy, it reads whole nodes with their images.
    pub is_for_a_scan: bool,
}

/// Reads all that the planner needs, and writes nothing. What it may not read is `unchecked`.
pub async fn survey(
    api: &Api,
    view: &View,
    mut filter: Projection,
    SurveyOptions { mirror, may_lack_pods, is_for_a_scan }: SurveyOptions<'_>,
) -> Result<Snapshot, SurveyError> {
    let snapshot = Snapshot { namespace: view.namespace.clone(), ..Snapshot::default() };
    let reader = ClusterReader { api, view, may_lack_pods, snapshot: RefCell::new(snapshot) };

    // Policies come first, because they say which annotations of pods to keep.
    let kinds = kinds_in(view).filter(|it| *it != resource::Kind::Notifier);
    try_join_all(kinds.map(|kind| reader.resources(kind))).await?;
    let reported_pauses = reader.report().await;
    // Only a reply tells whether this machine's clock is right.
    reader.snapshot.borrow_mut().taken = Some(api.clock.now());
    for checked in reader.snapshot.borrow().resources.values() {
        checked.widen(&mut filter);
    }
    if is_for_a_scan && reader.snapshot.borrow().resources.keys().all(|it| !it.kind.is_policy()) {
        filter.want_images();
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
        join3(ledger.load(), clocks.load(), PauseStore::CLUSTER.read(api)).await;
    let (ledger_read, clocks_failed) = (ledger_read.cloned(), has_failed(&clocks_read));
    let wanted = Wanted {
        namespace: view.namespace.clone(),
        projection: filter,
        has_nodes: reads_nodes || reads_own_nodes,
        has_storage: reads_nodes,
    };
    reader.read(&wanted, mirror).await?;
    let mut snapshot = reader.snapshot.into_inner();
    if reads_own_nodes {
        snapshot.set_nodes_aside();
    } else if let Some(nodes) =
        snapshot.nodes.as_mut().filter(|_| wanted.projection.keeps_metrics())
    {
        nodes.fleet.metrics = read_metrics(api, true).await.into();
    }
    let is_unchecked = |it: &ApiError| view.needs_the_clusters_pause() || !it.is_denied_or_absent();
    let unread = of_the_cluster.as_ref().err().filter(|it| is_unchecked(it));
    snapshot.unchecked.extend(unread.map(|_| "pause".into()));
    let pauses =
        ledger.pauses().and(of_the_cluster.unwrap_or_default().all()).and(&reported_pauses);
    (snapshot.clocks, snapshot.pause) =
        (clocks.value().clone(), pauses.at(api.clock.now()).merged());
    match ledger_read {
        Ok(ledger) => snapshot.ledger = Ok(ledger),
        Err(StoreError::Api(error)) if error.is_denied_or_absent() => {
            snapshot.unchecked.push(LEDGER.into())
        }
        Err(error) => snapshot.ledger = Err(error.to_string()),
    }
    snapshot.unchecked.extend(clocks_failed.then(|| CLOCKS.into()));
    // A drain that began while the nodes were read is not in the ledger that came before them.
    if let Some(nodes) = snapshot.nodes.as_mut().filter(|it| has_stray_taints(it)) {
        let mut later = Store::<NodeLedger>::new(api, &view.state_namespace);
        if let Ok(later) = later.load().await {
            nodes.ledger = Ok(later.clone());
        }
    }
    snapshot.unchecked.sort();
    snapshot.nodes.iter_mut().for_each(|nodes| nodes.unchecked.sort());
    Ok(snapshot)
}

/// Whether clocks that a controller goes by could not be read. Damaged ones start afresh there too.
fn has_failed<T>(read: &Result<T, StoreError>) -> bool {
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
        Ok(ledger) => nodes.ledger = Ok(ledger.clone()),
        Err(StoreError::Api(error)) if error.is_denied_or_absent() => {
            nodes.unchecked.push(NODE_LEDGER.into())
        }
        Err(error) => nodes.ledger = Err(error.to_string()),
    }
    nodes.clocks = clocks.value().clone().trusted_at(api.clock.now());
    nodes
}

/// Reads what the providers of these policies have. One that may not be read goes unchecked.
pub async fn survey_providers(
    api: &Api,
    view: &View,
    policies: &[Arc<NodePolicy>],
    nodes: &mut NodeState,
) {
    let mut providers = Providers::new(api, &view.state_namespace);
    providers.follow(&nodes.fleet, policies);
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

/// Adds the history, the Notifiers and the image runs. What cannot be read is named among the gaps.
pub async fn survey_records(api: &Api, view: &View, snapshot: &mut Snapshot) {
    let Snapshot { records, resources, .. } = snapshot;
    survey_history(api, view, records).await;
    if view.namespace.is_some() {
        return;
    }
    let notifiers = Feed::resources(api, None, resource::Kind::Notifier).read_all().await;
    resources.extend(notifiers.into_iter().flatten().map(|it| (it.identity.clone(), it)));
    let runs = api
        .list(&collection_path(API_VERSION, None, image_run::PLURAL), |it| records.take_run(&it))
        .await;
    // Without a policy there may be no right to them either.
    let has_policies = resources.keys().any(|it| it.kind == resource::Kind::ImagePolicy);
    if let Some(error) = runs.err().filter(|it| has_policies && it.code() != Some(404)) {
        records.add_gap("image runs", error);
    }
}

/// Reads the cluster's history and, for one namespace, its own, which may go further back.
pub async fn survey_history(api: &Api, view: &View, records: &mut Records) {
    let whole = api.get(&config_map_path(&view.state_namespace, <History as Stored>::NAME)).await;
    let mut failure =
        whole.map(|it| records.take_history(&it)).err().filter(|it| it.code() != Some(404));
    if let Some(namespace) = &view.namespace {
        records.history.confine(namespace);
        match api
            .find(&report_path::<History>(namespace))
            .await
            .map(|it| it.map(|it| History::from_object(&it)))
        {
            Ok(Some(Ok(own))) => {
                records.history.add(own.removals().rev().cloned());
                failure = None;
            }
            Ok(Some(Err(error))) => records.add_gap(Records::HISTORY, error),
            // A controller that tells the namespace of its policies would have told of a removal.
            Ok(None) if failure.is_some() => {
                let policies = api.get::<IgnoredAny>(&report_path::<Policies>(namespace)).await;
                failure = failure.filter(|_| policies.is_err());
            }
            _ => {}
        }
    }
    if let Some(error) = failure {
        records.add_gap(Records::HISTORY, error);
    }
}

struct ClusterReader<'a> {
    api: &'a Api,
    view: &'a View,
    may_lack_pods: bool,
    snapshot: RefCell<Snapshot>,
}

/// `None` if there is no right to them, or no such resource.
fn if_allowed<T>(what: &str, listed: Result<T, ApiError>) -> Result<Option<T>, SurveyError> {
    match listed {
        Err(error) if error.is_denied_or_absent() => Ok(None),
        listed => listed.map(Some).map_err(|cause| SurveyError { what: what.into(), cause }),
    }
}

impl ClusterReader<'_> {
    async fn resources(&self, kind: resource::Kind) -> Result<(), SurveyError> {
        let listed =
            Feed::resources(self.api, self.view.namespace.as_deref(), kind).read_all().await;
        let Snapshot { resources, unchecked, .. } = &mut *self.snapshot.borrow_mut();
        match listed {
            Err(error) if lacks_the_crd(&error) => unchecked.push(BUDGET_CRD.into()),
            // Without the CRD there is nothing of that kind to miss.
            Err(error) if error.code() == Some(404) => {}
            listed => match if_allowed(kind.plural(), listed)? {
                Some(all) => resources.extend(all.into_iter().map(|it| (it.identity.clone(), it))),
                None => unchecked.push(kind.plural().into()),
            },
        }
        Ok(())
    }

    /// Puts what the controller has told the namespace in the place of what may not be read, and gives its pauses.
    async fn report(&self) -> Vec<Pause> {
        let kinds = [resource::Kind::ClusterPodPolicy, resource::Kind::Budget];
        let is_unread = |kind: &resource::Kind| {
            self.snapshot.borrow().unchecked.iter().any(|it| it == kind.plural())
        };
        let unread: Vec<_> = kinds.into_iter().filter(is_unread).collect();
        let namespace = self
            .view
            .namespace
            .as_ref()
            .filter(|_| !unread.is_empty() && !self.view.namespace_only);
        let Some(namespace) = namespace else { return Vec::new() };
        let object = self.api.get(&report_path::<Policies>(namespace)).await.ok();
        let Some(report) = object
            .and_then(|it| Policies::from_object(&it).ok())
            .filter(|it| it.is_current(self.api.clock.now()))
        else {
            return Vec::new();
        };
        let Snapshot { resources, unchecked, records, .. } = &mut *self.snapshot.borrow_mut();
        let published = report
            .resources
            .into_iter()
            .filter_map(Published::checked)
            .filter(|it| unread.contains(&it.identity.kind));
        resources.extend(published.map(|it| (it.identity.clone(), it)));
        unchecked.retain(|name| unread.iter().all(|it| it.plural() != name));
        (records.drains, records.reported) = (report.drains, Some(report.at));
        report.pauses
    }

    /// Lists what a mirror does not have.
    async fn read(&self, wanted: &Wanted, mirror: Option<&Mirror>) -> Result<(), SurveyError> {
        let Mirrored { cluster, nodes, storage } = match mirror {
            Some(mirror) => mirror.read(self.api, wanted).await,
            None => Mirrored::default(),
        };
        let objects = Resource::all().filter(|it| cluster.coverage(*it) != Coverage::Current);
        let objects: Vec<_> =
            objects.map(|resource| self.objects(resource, &wanted.projection)).collect();
        let whole_nodes =
            (wanted.has_nodes && nodes.is_none()).then(|| self.nodes(&wanted.projection));
        let kinds =
            StorageKind::ALL.into_iter().filter(|_| wanted.has_storage && storage.is_none());
        let kinds: Vec<_> = kinds.map(|kind| self.storage(kind)).collect();
        {
            let snapshot = &mut *self.snapshot.borrow_mut();
            snapshot.cluster = cluster;
            if let Some(NodeState { fleet, .. }) = &mut snapshot.nodes {
                (fleet.nodes, fleet.storage) =
                    (nodes.unwrap_or_default(), storage.unwrap_or_default());
            }
        }
        try_join3(try_join_all(objects), try_join_all(whole_nodes), try_join_all(kinds))
            .await
            .map(drop)
    }

    async fn objects(&self, resource: Resource, filter: &Projection) -> Result<(), SurveyError> {
        let forget = |cluster: &mut Cluster| {
            for PodKey { namespace, name } in
                cluster.objects(resource).map(|it| it.key()).collect::<Vec<_>>()
            {
                cluster.remove(resource, &namespace, &name);
            }
        };
        // The cluster shares what objects have in common, which halves the memory that they take.
        let store = |update| {
            let cluster = &mut self.snapshot.borrow_mut().cluster;
            match update {
                Update::Page(objects) => cluster.extend(objects),
                _ => forget(cluster),
            }
            std::future::ready(())
        };
        let feed = Feed::objects(self.api, self.view.namespace.as_deref(), resource, fixed(filter));
        let listed = feed.list_cached(store).await;
        if let Some(cause) =
            listed.as_ref().err().filter(|_| resource == Resource::Pods && !self.may_lack_pods)
        {
            return Err(SurveyError { what: resource.plural().into(), cause: cause.clone() });
        }
        let Snapshot { cluster, unchecked, .. } = &mut *self.snapshot.borrow_mut();
        if if_allowed(resource.plural(), listed)?.is_some() {
            cluster.set_coverage(resource, Coverage::Current);
        } else {
            forget(cluster);
            unchecked.push(resource.plural().into());
        }
        Ok(())
    }

    /// If they are denied, so is their metadata, which is listed as unchecked.
    async fn nodes(&self, filter: &Projection) -> Result<(), SurveyError> {
        let listed = if_allowed(
            "the nodes' status",
            Feed::nodes(self.api, fixed(filter)).read_cached().await,
        )?;
        if let Some(state) = &mut self.snapshot.borrow_mut().nodes {
            state
                .fleet
                .nodes
                .extend(listed.into_iter().flatten().map(|it| (it.meta.name.clone(), it)));
        }
        Ok(())
    }

    async fn storage(&self, kind: StorageKind) -> Result<(), SurveyError> {
        let plural = kind.part().plural();
        let listed = if_allowed(plural, Feed::storage(self.api, kind).read_cached().await)?;
        if let Some(state) = &mut self.snapshot.borrow_mut().nodes {
            state.unchecked.extend(listed.is_none().then(|| plural.into()));
            let storage = Arc::make_mut(&mut state.fleet.storage);
            listed.into_iter().flatten().for_each(|object| storage.insert(object));
        }
        Ok(())
    }
}
