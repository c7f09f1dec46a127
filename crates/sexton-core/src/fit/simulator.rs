//! A cluster in which pods can be moved, and what stops a pod from going to a node.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::neighbours::{Cohort, Neighbours};
use super::storage::Mount;
use super::{
    HostPort, LEAVING_TAINT, Needs, NoRoom, Obstacle, Opinion, Resources, Spread, Storage, Tenant,
};
use crate::model::{Effect, Labels, Node, PodKey, Taint, Toleration};
use crate::text::Text;

pub(super) static PODS: Text = arcstr::literal!("pods");
/// The scheduler makes ten points of each of an extender's, and a point is twenty of `appeal`.
const APPEAL_PER_SCORE: i64 = 200;
const LAST_CHOICE: i64 = i64::MIN / 2;
/// What a node has of a resource that only an extender counts.
pub(crate) const UNCOUNTED: i64 = i64::MAX / 2;
const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";

/// The sites that have each value of one label.
pub(super) type Domains<'a> = BTreeMap<&'a Text, Vec<usize>>;

/// A node, with what is on it.
#[derive(Debug, Clone)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate fact")]
pub(super) struct Site<'a> {
    pub(super) node: &'a Node,
    pub(super) is_leaving: bool,
    pub(super) free: Resources,
    /// Those that are taken without a tenant.
    pub(super) ports: &'a [HostPort],
    pub(super) residents: Vec<usize>,
    /// How many of those were moved here.
    pub(super) arrivals: usize,
    /// It is itself due to leave, so pods go there only if nothing else will have them.
    pub(super) is_due: bool,
    /// It is due to be replaced.
    pub(super) is_doomed: bool,
    /// It does not exist yet, or has only just come.
    pub(super) is_new: bool,
    /// No more pods may be put here.
    pub(super) is_shut: bool,
    pub(super) appeal: i64,
}

/// The cluster as it would be after the moves made so far.
#[derive(Debug, Clone)]
pub struct Simulator<'a> {
    /// The nodes that exist, by name, and then those that do not.
    pub(super) sites: Vec<Site<'a>>,
    /// How many exist.
    pub(super) real: usize,
    /// No pod may go to a node that is due to be replaced.
    pub(crate) avoids_the_doomed: bool,
    /// New nodes are chosen quickly, since all that is asked is whether there are any.
    pub(crate) is_sketching: bool,
    opinions: HashMap<&'a PodKey, &'a Opinion>,
    /// The resources that the scheduler leaves to extenders.
    ignored: &'a [Text],
    pub(super) namespaces: &'a HashMap<Text, Labels>,
    pub(super) storage: &'a Storage,
    /// Each pod, with the site that it is on.
    pub(super) tenants: Vec<(&'a Tenant, Option<usize>)>,
    /// The moved pods whose places depend on where other pods are.
    pub(super) dependants: BTreeSet<usize>,
    /// While those are moved again: the successors that are shut to all but them.
    pub(super) berths: HashMap<usize, usize>,
    /// One of each run of alike pods that are waiting for a node and fit on none.
    pub(super) unseated: Vec<usize>,
    cohorts: BTreeMap<&'a Text, Vec<Cohort<'a>>>,
    /// The cohorts that have anti-affinity, as places in `cohorts`, by the namespace that it is
    /// aimed at. `None` is any.
    repellent: HashMap<Option<&'a Text>, BTreeSet<(&'a Text, usize)>>,
    /// By label.
    pub(super) domains: HashMap<&'a Text, Domains<'a>>,
    claimants: HashMap<&'a PodKey, Vec<usize>>,
}

fn domains_of<'a>(sites: &[Site<'a>], key: &str) -> Domains<'a> {
    let mut domains = Domains::new();
    for (index, site) in sites.iter().enumerate() {
        if let Some(value) = site.node.meta.labels.get(key) {
            domains.entry(value).or_default().push(index);
        }
    }
    domains
}

pub(super) fn hard_taint(key: &str) -> Taint {
    Taint { key: key.into(), value: String::new(), effect: Effect::NoSchedule }
}

pub(super) fn no_room(obstacles: impl Iterator<Item = Obstacle>) -> NoRoom {
    let mut counts = BTreeMap::<_, usize>::new();
    for obstacle in obstacles.filter(|it| *it != Obstacle::Leaving) {
        *counts.entry(obstacle).or_default() += 1;
    }
    let mut obstacles: Vec<_> = counts.into_iter().collect();
    obstacles.sort_by_key(|(_, nodes)| Reverse(*nodes));
    NoRoom::Everywhere(obstacles)
}

impl<'a> Site<'a> {
    pub(super) fn of(node: &'a Node) -> Self {
        let mut site = Self {
            node,
            is_leaving: node.has_taint(LEAVING_TAINT),
            free: node.allocatable.clone(),
            ports: &[],
            residents: Vec::new(),
            arrivals: 0,
            is_due: false,
            is_doomed: false,
            is_new: false,
            is_shut: false,
            appeal: 0,
        };
        site.rate();
        site
    }

    /// Whether the scheduler takes its taints for tolerated, which a passing toleration is enough for.
    pub(super) fn is_tolerated_for_now(&self, needs: &Needs) -> bool {
        let leaving = self.is_leaving.then(|| hard_taint(LEAVING_TAINT));
        let mut taints = self.node.taints.iter().chain(&leaving);
        taints.all(|it| {
            it.is_tolerated_by(&needs.tolerations) || it.is_tolerated_by(&needs.passing_tolerations)
        })
    }

    fn obstacle(&self, needs: &Needs) -> Option<Obstacle> {
        let Self { node, free, .. } = self;
        let is_cordoned =
            |it: &[Toleration]| node.is_cordoned && !hard_taint(CORDON_TAINT).is_tolerated_by(it);
        let mut wanted = needs.requests.iter().chain([(&PODS, 1)]);
        if self.is_leaving || self.is_shut || node.is_deleted {
            Some(Obstacle::Leaving)
        } else if !node.is_ready {
            Some(Obstacle::NotReady)
        } else if is_cordoned(&needs.tolerations) {
            Some(Obstacle::Cordoned)
        } else if let Some(taint) = node
            .taints
            .iter()
            .find(|it| !it.is_tolerated_by(&needs.tolerations) && it.key != LEAVING_TAINT)
        {
            Some(Obstacle::Taint(taint.key.as_str().into()))
        } else if !needs.allows(&node.meta) {
            Some(Obstacle::NodeAffinity)
        } else {
            let short = wanted.find(|(name, amount)| *amount > 0 && *amount > free.get(name));
            short.map(|(name, _)| Obstacle::Insufficient(name.clone()))
        }
    }

    /// Goes by the thousandths of its CPU and memory that are free, as the scheduler does by default.
    pub(super) fn rate(&mut self) {
        let share = |name| {
            i128::from(self.free.get(name)) * 1000
                / i128::from(self.node.allocatable.get(name).max(1))
        };
        let slack = (share("cpu") + share("memory")).clamp(0, 2000);
        self.appeal = i64::try_from(slack).unwrap_or(0) + if self.is_due { LAST_CHOICE } else { 0 };
    }
}

impl<'a> Simulator<'a> {
    /// Starts from where the pods are. A node that has Sexton's taint is leaving already.
    pub fn new(
        nodes: impl IntoIterator<Item = &'a Node>,
        tenants: impl IntoIterator<Item = &'a Tenant>,
        storage: &'a Storage,
        namespaces: &'a HashMap<Text, Labels>,
    ) -> Self {
        let mut sites: Vec<_> = nodes.into_iter().map(Site::of).collect();
        sites.sort_by_key(|site| &site.node.meta.name);
        let (cohorts, repellent, domains, claimants, dependants, unseated) = Default::default();
        let mut simulator = Self {
            real: sites.len(),
            avoids_the_doomed: false,
            is_sketching: false,
            opinions: HashMap::new(),
            ignored: &[],
            sites,
            namespaces,
            storage,
            tenants: Vec::new(),
            dependants,
            berths: HashMap::new(),
            unseated,
            cohorts,
            repellent,
            domains,
            claimants,
        };
        let mut known: HashMap<(&Text, &Labels), usize> = HashMap::new();
        for (index, tenant) in tenants.into_iter().enumerate() {
            let namespace = &tenant.key.namespace;
            let cohorts = simulator.cohorts.entry(namespace).or_default();
            let is_alike =
                |it: &usize| cohorts[*it].example.needs.anti_affinity == tenant.needs.anti_affinity;
            let cohort = known
                .get(&(namespace, &tenant.labels))
                .copied()
                .filter(is_alike)
                .unwrap_or(cohorts.len());
            if cohort == cohorts.len() {
                cohorts.push(Cohort { example: tenant, members: Vec::new() });
                known.insert((namespace, &tenant.labels), cohort);
                for term in &tenant.needs.anti_affinity {
                    let any = term.namespace_selector.is_some().then_some(None);
                    for aim in term.namespaces.iter().map(Some).chain(any) {
                        simulator.repellent.entry(aim).or_default().insert((namespace, cohort));
                    }
                }
            }
            cohorts[cohort].members.push(index);
            for mount in storage.mounts(tenant).flatten() {
                simulator.claimants.entry(mount.key).or_default().push(index);
            }
            for Spread { topology_key, .. } in &tenant.needs.spread {
                simulator
                    .domains
                    .entry(topology_key)
                    .or_insert_with(|| domains_of(&simulator.sites, topology_key));
            }
            simulator.tenants.push((tenant, None));
            simulator.put(index, tenant.node.as_ref().and_then(|node| simulator.site_of(node)));
        }
        simulator
    }

    /// Holds pods to what extenders have said of them. Of the `ignored` resources, a kubelet still
    /// counts those that its node lists.
    pub(crate) fn heed(&mut self, opinions: HashMap<&'a PodKey, &'a Opinion>, ignored: &'a [Text]) {
        (self.opinions, self.ignored) = (opinions, ignored);
        for site in &mut self.sites {
            for name in ignored.iter().filter(|it| site.node.allocatable.get(it) == 0) {
                site.free.set(name, UNCOUNTED);
            }
        }
    }

    pub(crate) fn tenant(&self, index: usize) -> &'a Tenant {
        self.tenants[index].0
    }

    pub(super) fn site_of(&self, node: &str) -> Option<usize> {
        self.sites[..self.real].binary_search_by_key(&node, |site| &site.node.meta.name).ok()
    }

    /// Takes a pod off its site, if it is on one, and puts it on this.
    pub(super) fn put(&mut self, index: usize, to: Option<usize>) {
        let (tenant, from) = self.tenants[index];
        self.tenants[index].1 = to;
        let is_away =
            to.is_some_and(|to| tenant.node.as_ref() != Some(&self.sites[to].node.meta.name));
        if is_away && !(tenant.needs.affinity.is_empty() && tenant.needs.spread.is_empty()) {
            self.dependants.insert(index);
        } else {
            self.dependants.remove(&index);
        }
        for (site, arrives) in [(from, false), (to, true)] {
            let Some(site) = site.map(|site| &mut self.sites[site]) else { continue };
            let is_visitor = usize::from(tenant.node.as_ref() != Some(&site.node.meta.name));
            site.free.set(&PODS, site.free.get(&PODS) + if arrives { -1 } else { 1 });
            if arrives {
                site.free.subtract(&tenant.needs.requests);
                site.residents.push(index);
                site.arrivals += is_visitor;
            } else {
                site.free.add(&tenant.needs.requests);
                site.residents.retain(|other| *other != index);
                site.arrivals -= is_visitor;
            }
            site.rate();
        }
    }

    /// The cohorts that a pod's affinities could name, and those whose anti-affinity could name it.
    pub(super) fn cohorts_around(&self, tenant: &'a Tenant) -> Vec<&Cohort<'a>> {
        let terms = || tenant.needs.affinity.iter().chain(&tenant.needs.anti_affinity);
        if terms().any(|term| term.namespace_selector.is_some()) {
            return self.cohorts.values().flatten().collect();
        }
        let named: BTreeSet<_> = terms().flat_map(|term| &term.namespaces).collect();
        let aimed = [None, Some(&tenant.key.namespace)]
            .into_iter()
            .filter_map(|it| self.repellent.get(&it));
        let others = aimed.flatten().filter(|(namespace, _)| !named.contains(namespace));
        let others = others.filter_map(|(namespace, it)| self.cohorts.get(namespace)?.get(*it));
        named.iter().flat_map(|namespace| self.cohorts_in(namespace)).chain(others).collect()
    }

    /// Each value of a label that some pod spreads by, with the sites that have it.
    pub(super) fn sites_by(&self, key: &Text) -> Option<&Domains<'a>> {
        self.domains.get(key)
    }

    pub(super) fn cohorts_in(&self, namespace: &Text) -> impl Iterator<Item = &Cohort<'a>> {
        self.cohorts.get(namespace).into_iter().flatten()
    }

    /// A cohort's pods that are on a node, each with that node.
    pub(super) fn placed(
        &self,
        cohort: &Cohort<'a>,
        with_doomed: bool,
    ) -> impl Iterator<Item = (&'a Tenant, &Site<'a>)> {
        let placed = cohort
            .members
            .iter()
            .filter_map(|it| Some((self.tenants[*it].0, &self.sites[self.tenants[*it].1?])));
        placed.filter(move |(pod, site)| with_doomed || !site.is_leaving || pod.is_fixture)
    }

    /// The nodes that a pod which is on none would fit on, the emptiest first.
    pub fn candidates(&self, tenant: &'a Tenant) -> Result<Vec<&'a Text>, NoRoom> {
        let test = self.test_for(tenant)?;
        let mut sites: Vec<_> = (0..self.sites.len()).filter(|it| test(*it).is_none()).collect();
        if sites.is_empty() {
            return Err(no_room((0..self.sites.len()).filter_map(test)));
        }
        sites.sort_by_key(|site| Reverse(self.sites[*site].appeal));
        Ok(sites.into_iter().map(|site| &self.sites[site].node.meta.name).collect())
    }

    /// The first of those. Only a node that would beat the best so far is tested.
    pub(super) fn best_site(&self, tenant: &'a Tenant, explains: bool) -> Result<usize, NoRoom> {
        let test = self.test_for(tenant)?;
        let mut best: Option<(usize, i64)> = None;
        let scores = self.opinions.get(&tenant.key).map(|it| &it.scores);
        for (index, Site { node, appeal, .. }) in self.sites.iter().enumerate() {
            let score = scores.and_then(|it| it.get(&node.meta.name)).copied().unwrap_or(0);
            let appeal = appeal.saturating_add(score.saturating_mul(APPEAL_PER_SCORE));
            if best.is_none_or(|(_, most)| appeal > most) && test(index).is_none() {
                best = Some((index, appeal));
            }
        }
        let no_room = || no_room((0..self.sites.len()).take_while(|_| explains).filter_map(test));
        best.map(|(index, _)| index).ok_or_else(no_room)
    }

    pub(super) fn fits_on(&self, tenant: &'a Tenant, site: usize) -> bool {
        self.sites[site].obstacle(&tenant.needs).is_none()
            && self.test_for(tenant).is_ok_and(|test| test(site).is_none())
    }

    /// What says of each site why a pod cannot go there.
    pub(super) fn test_for(
        &self,
        tenant: &'a Tenant,
    ) -> Result<impl Fn(usize) -> Option<Obstacle>, NoRoom> {
        let refuse =
            |what: &Option<Text>| what.clone().map_or(Ok(()), |it| Err(NoRoom::Unknown(it)));
        refuse(&tenant.needs.unmodelled)?;
        let mounts: Vec<_> =
            self.storage.mounts(tenant).collect::<Result<_, _>>().map_err(NoRoom::Unknown)?;
        mounts.iter().try_for_each(|mount| refuse(&mount.volume.unmodelled))?;
        // A drain takes pods in no set order, so each must fit both first and last.
        let [first, last] = [true, false].map(|with_doomed| {
            let neighbours = Neighbours::of(tenant, self, with_doomed);
            neighbours.map_err(|it| {
                NoRoom::Unknown(format!("the Namespace {it}, which has not been read").into())
            })
        });
        let (first, last, opinion) = (first?, last?, self.opinions.get(&tenant.key));
        Ok(move |index: usize| {
            let site = &self.sites[index];
            (self.avoids_the_doomed && site.is_doomed)
                .then_some(Obstacle::Leaving)
                .or_else(|| site.obstacle(&tenant.needs))
                .or_else(|| self.port_obstacle(&tenant.needs, site))
                .or_else(|| self.volume_obstacle(&mounts, index))
                .or_else(|| first.obstacle(site.node).or_else(|| last.obstacle(site.node)))
                .or_else(|| self.uncounted_obstacle(&tenant.needs, site))
                .or_else(|| opinion?.obstacle(&site.node.meta.name, site.is_new))
        })
    }

    fn residents(&self, site: &Site<'a>) -> impl Iterator<Item = &'a Tenant> {
        site.residents.iter().map(|index| self.tenants[*index].0)
    }

    /// An extender answers for a pod as things stand, so its word is good for one pod to a node.
    fn uncounted_obstacle(&self, needs: &Needs, site: &Site<'a>) -> Option<Obstacle> {
        let is_promised = |name: &&Text| {
            let is_moved = |it: &&Tenant| it.node.as_ref() != Some(&site.node.meta.name);
            needs.requests.get(name) > 0
                && [0, UNCOUNTED].contains(&site.node.allocatable.get(name))
                && self.residents(site).filter(is_moved).any(|it| it.needs.requests.get(name) > 0)
        };
        let name = self.ignored.iter().find(is_promised)?;
        Some(Obstacle::Extender(
            format!("only an extender counts {name}, and another pod takes some").into(),
        ))
    }

    fn port_obstacle(&self, needs: &Needs, site: &Site<'a>) -> Option<Obstacle> {
        let taken = || self.residents(site).flat_map(|pod| &pod.needs.host_ports).chain(site.ports);
        let clash =
            needs.host_ports.iter().find(|own| taken().any(|other| own.clashes_with(other)));
        clash.map(|it| Obstacle::HostPort(it.port))
    }

    fn volume_obstacle(&self, mounts: &[Mount<'a>], index: usize) -> Option<Obstacle> {
        let site = &self.sites[index];
        mounts.iter().find_map(|Mount { key, claim, volume, .. }| {
            let users = self.claimants.get(key).into_iter().flatten();
            let mut elsewhere = users.filter_map(|it| self.tenants[*it].1);
            if !volume.reaches(&site.node.meta) {
                return Some(Obstacle::VolumeTopology(key.name.clone()));
            }
            // The scheduler does not mind the second, and the pod would then never start.
            if elsewhere
                .any(|other| claim.is_for_one_pod || claim.is_for_one_node && other != index)
            {
                return Some(Obstacle::ClaimInUse(key.name.clone()));
            }
            let place = (site.node.meta.name.clone(), volume.driver.clone()?);
            let limit = self.storage.limits.get(&place)?;
            let theirs: Vec<_> =
                self.residents(site).flat_map(|pod| self.storage.mounts(pod).flatten()).collect();
            let of_driver =
                theirs.iter().chain(mounts).filter(|it| it.volume.driver == volume.driver);
            let attached = self.storage.attached.get(&place).into_iter().flatten();
            let all: BTreeSet<_> = of_driver.map(|it| it.name).chain(attached).collect();
            (all.len() > *limit).then_some(Obstacle::AttachLimit(place.1))
        })
    }
}
