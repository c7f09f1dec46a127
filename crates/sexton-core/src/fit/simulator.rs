//! A cluster in which pods can be moved, and the moves taken back.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::neighbours::{Cohort, Neighbours};
use super::storage::Mount;
use super::{LEAVING_TAINT, Needs, NoRoom, Obstacle, Resources, Storage, Tenant};
use crate::model::{Effect, Labels, Node, PodKey, Taint, Toleration};
use crate::text::Text;

static PODS: Text = arcstr::literal!("pods");
const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";

/// Where one pod would go.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    /// The pod.
    pub pod: PodKey,
    /// A node that it fits on, or why there is none.
    pub to: Result<Text, NoRoom>,
}

/// Why a node cannot be emptied.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    /// The simulator was not given it.
    UnknownNode,
    /// Pods of a node that was emptied earlier are counting on it.
    IsDestination,
    /// Some of its pods fit nowhere. Here is each pod, whether it fits or not.
    Stranded(Vec<Move>),
}

/// A node, with what is on it.
#[derive(Debug, Clone)]
pub(super) struct Site<'a> {
    pub(super) node: &'a Node,
    pub(super) is_leaving: bool,
    free: Resources,
    residents: Vec<usize>,
    /// How many of those were moved here.
    arrivals: usize,
}

/// The cluster as it would be after the moves made so far.
#[derive(Debug, Clone)]
pub struct Simulator<'a> {
    /// By name.
    pub(super) sites: Vec<Site<'a>>,
    pub(super) namespaces: &'a HashMap<Text, Labels>,
    storage: &'a Storage,
    /// Each pod, with the site that it is on.
    tenants: Vec<(&'a Tenant, Option<usize>)>,
    cohorts: BTreeMap<&'a Text, Vec<Cohort<'a>>>,
    /// The cohorts that have anti-affinity, as places in `cohorts`.
    repellent: Vec<(&'a Text, usize)>,
    claimants: HashMap<&'a PodKey, Vec<usize>>,
}

fn hard_taint(key: &str) -> Taint {
    Taint { key: key.into(), value: String::new(), effect: Effect::NoSchedule }
}

impl Site<'_> {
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
        if self.is_leaving || node.is_deleted {
            Some(Obstacle::Leaving)
        } else if !node.is_ready {
            Some(Obstacle::NotReady)
        } else if is_cordoned(&needs.tolerations) {
            Some(Obstacle::Cordoned)
        } else if let Some(taint) =
            node.taints.iter().find(|it| !it.is_tolerated_by(&needs.tolerations))
        {
            Some(Obstacle::Taint(taint.key.as_str().into()))
        } else if !needs.allows(&node.meta) {
            Some(Obstacle::NodeAffinity)
        } else {
            let short = wanted.find(|(name, amount)| *amount > 0 && *amount > free.get(name));
            short.map(|(name, _)| Obstacle::Insufficient(name.clone()))
        }
    }

    /// The thousandths of its CPU and of its memory that are free, as the scheduler scores by default.
    fn slack(&self) -> i128 {
        let share = |name| {
            i128::from(self.free.get(name)) * 1000
                / i128::from(self.node.allocatable.get(name).max(1))
        };
        share("cpu") + share("memory")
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
        let site = |node: &'a Node| Site {
            node,
            is_leaving: node.taints.iter().any(|taint| taint.key == LEAVING_TAINT),
            free: node.allocatable.clone(),
            residents: Vec::new(),
            arrivals: 0,
        };
        let mut sites: Vec<_> = nodes.into_iter().map(site).collect();
        sites.sort_by_key(|site| &site.node.meta.name);
        let (cohorts, repellent, claimants) = Default::default();
        let mut simulator =
            Self { sites, namespaces, storage, tenants: Vec::new(), cohorts, repellent, claimants };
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
                simulator.repellent.extend(
                    (!tenant.needs.anti_affinity.is_empty()).then_some((namespace, cohort)),
                );
            }
            cohorts[cohort].members.push(index);
            for mount in storage.mounts(tenant).flatten() {
                simulator.claimants.entry(mount.key).or_default().push(index);
            }
            simulator.tenants.push((tenant, None));
            simulator.put(index, tenant.node.as_ref().and_then(|node| simulator.site_of(node)));
        }
        simulator
    }

    fn site_of(&self, node: &str) -> Option<usize> {
        self.sites.binary_search_by_key(&node, |site| &site.node.meta.name).ok()
    }

    /// Takes a pod off its site, if it is on one, and puts it on this.
    fn put(&mut self, index: usize, to: Option<usize>) {
        let (tenant, from) = self.tenants[index];
        self.tenants[index].1 = to;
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
        }
    }

    /// Every cohort, or only those with anti-affinity.
    pub(super) fn cohorts(&self, all: bool) -> Vec<&Cohort<'a>> {
        if all {
            return self.cohorts.values().flatten().collect();
        }
        self.repellent
            .iter()
            .filter_map(|(namespace, it)| self.cohorts.get(namespace)?.get(*it))
            .collect()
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
        let mut sites = self.sites_for(tenant)?;
        sites.sort_by_cached_key(|site| Reverse(self.sites[*site].slack()));
        Ok(sites.into_iter().map(|site| &self.sites[site].node.meta.name).collect())
    }

    fn sites_for(&self, tenant: &'a Tenant) -> Result<Vec<usize>, NoRoom> {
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
        let (first, last) = (first?, last?);
        let (mut fitting, mut obstacles) = (Vec::new(), BTreeMap::<_, usize>::new());
        for (index, site) in self.sites.iter().enumerate() {
            let obstacle = (site.obstacle(&tenant.needs))
                .or_else(|| self.port_obstacle(&tenant.needs, site))
                .or_else(|| self.volume_obstacle(&mounts, index))
                .or_else(|| first.obstacle(site.node).or_else(|| last.obstacle(site.node)));
            match obstacle {
                None => fitting.push(index),
                Some(Obstacle::Leaving) => {}
                Some(obstacle) => *obstacles.entry(obstacle).or_default() += 1,
            }
        }
        let mut obstacles: Vec<_> = obstacles.into_iter().collect();
        obstacles.sort_by_key(|(_, nodes)| Reverse(*nodes));
        if fitting.is_empty() { Err(NoRoom::Everywhere(obstacles)) } else { Ok(fitting) }
    }

    fn residents(&self, site: &Site<'a>) -> impl Iterator<Item = &'a Tenant> {
        site.residents.iter().map(|index| self.tenants[*index].0)
    }

    fn port_obstacle(&self, needs: &Needs, site: &Site<'a>) -> Option<Obstacle> {
        let taken = || self.residents(site).flat_map(|pod| &pod.needs.host_ports);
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

    /// Marks a node as leaving and moves its pods. If any has nowhere to go, nothing is changed.
    ///
    /// What they take stays taken, so emptying several nodes never counts the same room twice.
    pub fn vacate(&mut self, node: &str) -> Result<Vec<Move>, Refusal> {
        let from = self.site_of(node).ok_or(Refusal::UnknownNode)?;
        if self.sites[from].arrivals > 0 {
            return Err(Refusal::IsDestination);
        }
        let was_leaving = std::mem::replace(&mut self.sites[from].is_leaving, true);
        let mut pods = self.sites[from].residents.clone();
        pods.retain(|it| !self.tenants[*it].0.is_fixture && !self.tenants[*it].0.is_terminating);
        pods.sort_by_key(|it| {
            let Tenant { key, needs, .. } = self.tenants[*it].0;
            (Reverse((needs.requests.get("cpu"), needs.requests.get("memory"))), key)
        });
        let mut results: Vec<_> = pods.iter().map(|it| self.relocate(*it)).collect();
        // A pod that must be near another can follow only once that has moved.
        let mut has_moved = results.iter().any(Result::is_ok);
        while std::mem::take(&mut has_moved) {
            for (pod, result) in pods.iter().zip(&mut results).filter(|(_, it)| it.is_err()) {
                *result = self.relocate(*pod);
                has_moved |= result.is_ok();
            }
        }
        let moves = pods
            .iter()
            .zip(results)
            .map(|(it, to)| Move { pod: self.tenants[*it].0.key.clone(), to });
        let moves: Vec<_> = moves.collect();
        if moves.iter().all(|it| it.to.is_ok()) {
            return Ok(moves);
        }
        self.sites[from].is_leaving = was_leaving;
        for pod in pods {
            self.put(pod, Some(from));
        }
        Err(Refusal::Stranded(moves))
    }

    /// Moves a pod to the emptiest node that it fits on, or else leaves it where it is.
    fn relocate(&mut self, index: usize) -> Result<Text, NoRoom> {
        let (tenant, from) = self.tenants[index];
        self.put(index, None);
        let sites = self.sites_for(tenant);
        let best =
            sites.iter().flatten().copied().min_by_key(|site| Reverse(self.sites[*site].slack()));
        self.put(index, best.or(from));
        sites?;
        best.map(|site| self.sites[site].node.meta.name.clone())
            .ok_or(NoRoom::Everywhere(Vec::new()))
    }
}
