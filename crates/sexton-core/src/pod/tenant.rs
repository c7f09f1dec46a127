//! What the PodPolicies of one namespace may cost, so that no namespace holds up the others.
//!
//! The cost is counted from the policies and the pods alone, before any policy runs. One that does
//! not fit is set aside whole: a part of a policy, without its `keepNewest`, could remove more.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use crate::model::{Cluster, Pod};
use crate::pod::policy::{PodPolicy, PolicyId};
use crate::pod::rule::Rule;
use crate::select::Scope;
use crate::text::Text;
use crate::work::{Bound, Extent};

const MOST_POLICIES: usize = 100;
const MOST_ANNOTATIONS: usize = 32;
/// For one policy, on a pod as it is assumed to be.
const MOST_STEPS_FOR_A_POD: u64 = 1_000_000;
/// A namespace's policies share this many steps for a plan, and more for each of its pods.
const STEPS_OF_A_NAMESPACE: u128 = 2_000_000;
const STEPS_OF_A_POD: u128 = 3_000;
/// For a pod that matches: its protections, its budgets and its place in the order.
const STEPS_TO_DECIDE: u64 = 100;
/// For finding a rule's next tick.
const STEPS_TO_SCHEDULE: u64 = 30;

/// Why a PodPolicy is refused when it is read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Excess {
    #[error("it reads {0} annotations, and the limit for a PodPolicy is {MOST_ANNOTATIONS}")]
    Annotations(usize),
    #[error(
        "it could take {0} steps for one pod, and the limit for a PodPolicy is {MOST_STEPS_FOR_A_POD}"
    )]
    Steps(u64),
}

/// Refuses a namespaced policy that is too costly whatever its pods are.
pub fn check(policy: &PodPolicy) -> Result<(), Excess> {
    let cost = Cost::of(policy);
    match (cost.keys.len(), (cost.selecting + cost.judging).steps_at(Extent::ASSUMED)) {
        (keys, _) if keys > MOST_ANNOTATIONS => Err(Excess::Annotations(keys)),
        (_, steps) if steps > MOST_STEPS_FOR_A_POD => Err(Excess::Steps(steps)),
        _ => Ok(()),
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SetAside {
    pub policy: PolicyId,
    pub overrun: Overrun,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overrun {
    Policies,
    Steps { needed: u128, left: u128 },
}

impl fmt::Display for Overrun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Policies => write!(
                f,
                "its namespace has {MOST_POLICIES} older policies, which is the limit; merge or delete some"
            ),
            Self::Steps { needed, left } => write!(
                f,
                "judging its pods could take {needed} steps, and its namespace has {left} left; \
                 simplify its expressions and patterns, or narrow scope.selector"
            ),
        }
    }
}

#[derive(Debug)]
struct Cost {
    selecting: Bound,
    judging: Bound,
    keys: Vec<Text>,
}

impl Cost {
    fn of(policy: &PodPolicy) -> Self {
        let ticks = if policy.runs.is_some() { policy.rules.len() as u64 } else { 0 };
        let rest = Bound::steps(STEPS_TO_DECIDE + ticks * STEPS_TO_SCHEDULE);
        Self {
            selecting: policy.scope.work(),
            judging: policy.rules.iter().map(Rule::work).sum::<Bound>() + rest,
            keys: policy.annotation_keys().collect::<BTreeSet<_>>().into_iter().collect(),
        }
    }
}

/// One policy, and what it costs for the pods of its namespace.
#[derive(Debug)]
struct Meter {
    policy: Arc<PodPolicy>,
    cost: Cost,
    /// Whether it is worth running its selector to see if a pod costs anything more.
    goes_by_selector: bool,
    steps: u128,
    overrun: Option<Overrun>,
}

impl Meter {
    fn new(policy: &Arc<PodPolicy>, pods: &[(&Arc<Pod>, Extent)]) -> Self {
        let cost = Cost::of(policy);
        let goes_by_selector =
            policy.scope.selector.work().steps_at(Extent::ASSUMED) <= STEPS_TO_DECIDE;
        let mut meter =
            Self { policy: Arc::clone(policy), cost, goes_by_selector, steps: 0, overrun: None };
        // Patterns are compiled and held only for a policy that runs, so this bounds their memory too.
        let compiling = policy.rules.iter().map(Rule::pattern_bytes).sum::<usize>() / 2;
        let judging = pods.iter().map(|(pod, extent)| meter.steps_for(pod, *extent));
        meter.steps = judging.sum::<u128>() + compiling as u128;
        meter
    }

    fn steps_for(&self, pod: &Pod, extent: Extent) -> u128 {
        if self.goes_by_selector && !self.policy.scope.selector.matches(&pod.labels) {
            // Annotations are matched only after the selector.
            return self.cost.selecting.steps_at(extent).into();
        }
        let extent = extent.reading(&self.cost.keys, &pod.annotations);
        [&self.cost.selecting, &self.cost.judging]
            .iter()
            .map(|it| u128::from(it.steps_at(extent)))
            .sum()
    }

    /// What stands in for it while it is set aside. It judges nothing, but clocks are still kept,
    /// since without them a pod's state can look older than it is.
    fn stand_in(&self) -> Arc<PodPolicy> {
        Arc::new(PodPolicy {
            suspend: true,
            scope: Scope::default(),
            ..PodPolicy::clone(&self.policy)
        })
    }
}

#[derive(Debug, Default)]
struct Tenant {
    pods: u128,
    meters: BTreeMap<Text, Meter>,
    /// The policies past the limit on their number.
    surplus: BTreeSet<Text>,
}

impl Tenant {
    /// Gives out the steps, to the cheapest first. Returns whether other policies now run.
    fn share(&mut self) -> bool {
        let mut left = STEPS_OF_A_NAMESPACE + STEPS_OF_A_POD * self.pods;
        let mut meters: Vec<_> = self.meters.values_mut().collect();
        meters.sort_by_key(|it| (it.policy.suspend, it.policy.dry_run, it.steps));
        let mut changed = false;
        for meter in meters {
            let needed = meter.steps;
            let overrun = (needed > left).then_some(Overrun::Steps { needed, left });
            changed |=
                std::mem::replace(&mut meter.overrun, overrun).is_some() != overrun.is_some();
            left = left.checked_sub(needed).unwrap_or(left);
        }
        changed
    }
}

/// What each namespace's policies cost. It can be kept up to date, or made afresh, to the same end.
#[derive(Debug, Default)]
pub struct Tenants {
    all: BTreeMap<Text, Tenant>,
    /// The namespaces whose pods have changed since their steps were given out.
    touched: BTreeSet<Text>,
}

impl Tenants {
    /// For these policies, of which those with no namespace are passed over.
    pub fn new(policies: &[Arc<PodPolicy>], cluster: &Cluster) -> Self {
        let mut tenants = Self::default();
        tenants.follow(policies, cluster);
        tenants
    }

    /// Takes the policies as they now are, and gives the namespaces where that changes what runs.
    pub fn follow(&mut self, policies: &[Arc<PodPolicy>], cluster: &Cluster) -> BTreeSet<Text> {
        let mut grouped = BTreeMap::<_, Vec<_>>::new();
        for policy in policies {
            if let Some(namespace) = &policy.id.namespace {
                grouped.entry(namespace).or_default().push(policy);
            }
        }
        let gone = self.all.extract_if(.., |namespace, _| !grouped.contains_key(namespace));
        let mut changed: BTreeSet<_> = gone.map(|(namespace, _)| namespace).collect();
        for (namespace, mut policies) in grouped {
            policies.sort_by_key(|it| (it.suspend, it.created.is_none(), it.created, &it.id.name));
            let (first, surplus) = policies.split_at(policies.len().min(MOST_POLICIES));
            let tenant = self.all.entry(namespace.clone()).or_default();
            let surplus = surplus.iter().filter(|it| !it.suspend);
            tenant.surplus = surplus.map(|it| it.id.name.clone()).collect();
            let before = tenant.meters.len();
            tenant.meters.retain(|_, meter| first.iter().any(|it| Arc::ptr_eq(it, &meter.policy)));
            if tenant.meters.len() == before && before == first.len() {
                continue;
            }
            let pods: Vec<_> = cluster.pods_in(namespace).map(|it| (it, Extent::of(it))).collect();
            tenant.pods = pods.len() as u128;
            for policy in first {
                let name = policy.id.name.clone();
                tenant.meters.entry(name).or_insert_with(|| Meter::new(policy, &pods));
            }
            tenant.share();
            changed.insert(namespace.clone());
        }
        changed
    }

    /// Takes note of a change to a pod, which must be in the cluster that `follow` is given.
    pub fn observe(&mut self, before: Option<&Pod>, after: Option<&Pod>) {
        for (pod, comes) in [(before, false), (after, true)] {
            let Some(pod) = pod else { continue };
            let Some(tenant) = self.all.get_mut(&pod.namespace) else { return };
            let count = if comes { u128::saturating_add } else { u128::saturating_sub };
            let extent = Extent::of(pod);
            tenant.pods = count(tenant.pods, 1);
            for meter in tenant.meters.values_mut() {
                meter.steps = count(meter.steps, meter.steps_for(pod, extent));
            }
            self.touched.insert(pod.namespace.clone());
        }
    }

    /// Gives the namespaces in which what was observed changes what runs.
    pub fn settle(&mut self) -> BTreeSet<Text> {
        let mut touched = std::mem::take(&mut self.touched);
        touched.retain(|namespace| self.all.get_mut(namespace).is_some_and(Tenant::share));
        touched
    }

    /// What a controller goes by, of the policies that `follow` was given.
    pub fn admit(&self, policies: &[Arc<PodPolicy>]) -> Vec<Arc<PodPolicy>> {
        let admitted = policies.iter().filter_map(|policy| {
            let Some(namespace) = &policy.id.namespace else { return Some(Arc::clone(policy)) };
            let meter = self.all.get(namespace)?.meters.get(&policy.id.name)?;
            Some(if meter.overrun.is_some() { meter.stand_in() } else { Arc::clone(policy) })
        });
        admitted.collect()
    }

    /// Why a policy is set aside, if it is. One that is suspended never is.
    pub fn overrun(&self, policy: &PolicyId) -> Option<Overrun> {
        let tenant = self.all.get(policy.namespace.as_ref()?)?;
        match tenant.meters.get(&policy.name) {
            Some(meter) => meter.overrun.filter(|_| !meter.policy.suspend),
            None => tenant.surplus.contains(&policy.name).then_some(Overrun::Policies),
        }
    }

    pub fn set_aside(&self, policies: &[Arc<PodPolicy>]) -> Vec<SetAside> {
        let entry =
            |id: &PolicyId| Some(SetAside { overrun: self.overrun(id)?, policy: id.clone() });
        policies.iter().filter_map(|it| entry(&it.id)).collect()
    }

    /// The annotations that a namespace's policies read.
    pub fn annotation_keys(&self, namespace: &str) -> BTreeSet<Text> {
        let meters = self.all.get(namespace).into_iter().flat_map(|it| it.meters.values());
        meters.flat_map(|it| it.cost.keys.clone()).collect()
    }
}
