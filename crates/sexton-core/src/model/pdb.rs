use std::collections::BTreeMap;

use super::{Pod, Selector, SelectorIndex};
use crate::text::Text;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pdb {
    pub namespace: Text,
    pub name: Text,
    /// Without one it selects nothing; an empty one selects the whole namespace.
    pub selector: Option<Selector>,
    pub disruptions_allowed: u32,
    pub current_healthy: u32,
    pub desired_healthy: u32,
    pub expected_pods: u32,
    /// Its status has not caught up with its spec, so the API server refuses to spend it.
    pub outdated: bool,
    pub always_evicts_unhealthy: bool,
}

impl Pdb {
    pub(crate) fn selects(&self, pod: &Pod) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
    }

    /// Whether evicting this running pod draws on the allowance, by the API server's rule.
    pub(crate) fn charges_for(&self, pod: &Pod) -> bool {
        let healthy_enough =
            self.desired_healthy > 0 && self.current_healthy >= self.desired_healthy;
        pod.is_ready() || !(self.always_evicts_unhealthy || healthy_enough)
    }
}

/// The PDBs of one namespace.
#[derive(Debug, Clone, Default)]
pub(super) struct Pdbs {
    by_name: BTreeMap<Text, Pdb>,
    index: SelectorIndex<Text>,
}

impl Pdbs {
    /// None of that name may be there.
    pub(super) fn insert(&mut self, pdb: Pdb) {
        if let Some(selector) = &pdb.selector {
            self.index.insert(pdb.name.clone(), selector);
        }
        self.by_name.insert(pdb.name.clone(), pdb);
    }

    pub(super) fn remove(&mut self, name: &str) -> Option<Pdb> {
        let pdb = self.by_name.remove(name)?;
        if let Some(selector) = &pdb.selector {
            self.index.remove(&pdb.name, selector);
        }
        Some(pdb)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &Pdb> {
        self.by_name.values()
    }

    /// By name.
    pub(super) fn selecting(&self, pod: &Pod) -> Vec<&Pdb> {
        let names = self.index.candidates(&pod.labels);
        let mut all: Vec<_> =
            names.filter_map(|it| self.by_name.get(it)).filter(|it| it.selects(pod)).collect();
        all.sort_by_key(|it| &it.name);
        all
    }
}
