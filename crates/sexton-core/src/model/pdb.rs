use std::collections::{BTreeMap, BTreeSet};

use super::{Pod, Requirement, Selector};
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

/// The PDBs of one namespace, with each filed under a label that its pods must have.
#[derive(Debug, Clone, Default)]
pub(super) struct Pdbs {
    by_name: BTreeMap<Text, Pdb>,
    by_label: BTreeMap<Text, BTreeMap<Text, BTreeSet<Text>>>,
    /// Those that ask for no label by value.
    others: BTreeSet<Text>,
}

/// The labels of which a pod must have one, for each requirement that says so.
fn wanted(pdb: &Pdb) -> impl Iterator<Item = (&Text, &Vec<Text>)> {
    let requirements = pdb.selector.iter().flat_map(|it| &it.0);
    requirements.filter_map(|(key, it)| {
        if let Requirement::In(values) = it { Some((key, values)) } else { None }
    })
}

impl Pdbs {
    /// None of that name may be there.
    pub(super) fn insert(&mut self, pdb: Pdb) {
        let filed = |key, value| {
            self.by_label.get(key).and_then(|it| it.get(value)).map_or(0, BTreeSet::len)
        };
        let rarest = wanted(&pdb)
            .min_by_key(|(key, values)| values.iter().map(|it| filed(*key, it)).sum::<usize>());
        self.others.extend(rarest.is_none().then(|| pdb.name.clone()));
        for (key, value) in
            rarest.into_iter().flat_map(|(key, values)| values.iter().map(move |it| (key, it)))
        {
            self.by_label
                .entry(key.clone())
                .or_default()
                .entry(value.clone())
                .or_default()
                .insert(pdb.name.clone());
        }
        self.by_name.insert(pdb.name.clone(), pdb);
    }

    pub(super) fn remove(&mut self, name: &str) -> Option<Pdb> {
        let pdb = self.by_name.remove(name)?;
        self.others.remove(name);
        for (key, values) in wanted(&pdb) {
            let Some(by_value) = self.by_label.get_mut(key) else { continue };
            for value in values {
                if by_value.get_mut(value).is_some_and(|it| it.remove(name) && it.is_empty()) {
                    by_value.remove(value);
                }
            }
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
        let filed = pod.labels.iter().filter_map(|(key, value)| self.by_label.get(key)?.get(value));
        let names = filed.flatten().chain(&self.others);
        let mut all: Vec<_> =
            names.filter_map(|it| self.by_name.get(it)).filter(|it| it.selects(pod)).collect();
        all.sort_by_key(|it| &it.name);
        all
    }
}
