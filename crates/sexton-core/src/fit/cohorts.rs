//! The simulator's pods, in groups that selectors cannot tell apart.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};

use super::PodInfo;
use crate::model::{Labels, Selector, SelectorIndex};
use crate::text::Text;

/// Pods that every selector takes alike and that repel the same pods, as replicas do.
#[derive(Debug, Clone)]
pub(super) struct Cohort<'a> {
    pub(super) example: &'a PodInfo,
    pub(super) members: Vec<usize>,
}

#[derive(Debug, Clone, Default)]
struct Namespace {
    cohorts: Vec<usize>,
    /// By key, and then by value.
    by_label: OnceCell<HashMap<Text, HashMap<Text, Vec<usize>>>>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Cohorts<'a> {
    all: Vec<Cohort<'a>>,
    namespaces: BTreeMap<&'a Text, Namespace>,
    /// Those that have anti-affinity, by the namespace that it is aimed at. `None` is any.
    repellent: HashMap<Option<&'a Text>, SelectorIndex<usize>>,
}

impl<'a> Cohorts<'a> {
    pub(super) fn of(pods: impl Iterator<Item = &'a PodInfo>) -> Self {
        let (mut cohorts, mut known) = (Self::default(), HashMap::<(&Text, &Labels), usize>::new());
        for (index, pod) in pods.enumerate() {
            let likeness = (&pod.key.namespace, &pod.labels);
            let is_alike = |it: &usize| {
                cohorts.all[*it].example.needs.anti_affinity == pod.needs.anti_affinity
            };
            if let Some(cohort) = known.get(&likeness).copied().filter(is_alike) {
                cohorts.all[cohort].members.push(index);
            } else {
                known.insert(likeness, cohorts.all.len());
                cohorts.add(Cohort { example: pod, members: vec![index] });
            }
        }
        cohorts
    }

    fn add(&mut self, cohort: Cohort<'a>) {
        let (pod, index) = (cohort.example, self.all.len());
        self.all.push(cohort);
        self.namespaces.entry(&pod.key.namespace).or_default().cohorts.push(index);
        for term in &pod.needs.anti_affinity {
            let Some(selector) = &term.selector else { continue };
            let any = term.namespace_selector.is_some().then_some(None);
            for aim in term.namespaces.iter().map(Some).chain(any) {
                self.repellent.entry(aim).or_default().insert(index, selector);
            }
        }
    }

    /// Adds those of one namespace that a selector matches.
    fn select(&self, namespace: &Namespace, selector: &Selector, found: &mut Vec<usize>) {
        let labels = |cohort: &usize| &self.all[*cohort].example.labels;
        let by_label = namespace.by_label.get_or_init(|| {
            let mut by_label = HashMap::<_, HashMap<_, Vec<_>>>::new();
            for cohort in &namespace.cohorts {
                for (key, value) in labels(cohort).iter() {
                    by_label
                        .entry(key.clone())
                        .or_default()
                        .entry(value.clone())
                        .or_default()
                        .push(*cohort);
                }
            }
            by_label
        });
        let having = |key: &Text, value: &Text| {
            by_label.get(key).and_then(|it| it.get(value)).map_or(&[][..], Vec::as_slice)
        };
        let matches = |it: &&usize| selector.matches(labels(it));
        match selector.rarest(|key, value| having(key, value).len()) {
            Some((key, values)) => {
                found.extend(values.iter().flat_map(|it| having(key, it)).filter(matches))
            }
            None => found.extend(namespace.cohorts.iter().filter(matches)),
        }
    }

    fn each_once(&self, mut found: Vec<usize>) -> impl Iterator<Item = &Cohort<'a>> {
        found.sort_unstable();
        found.dedup();
        found.into_iter().map(|it| &self.all[it])
    }

    pub(super) fn matching(
        &self,
        namespace: &Text,
        selector: &Selector,
    ) -> impl Iterator<Item = &Cohort<'a>> {
        let mut found = Vec::new();
        if let Some(namespace) = self.namespaces.get(namespace) {
            self.select(namespace, selector, &mut found);
        }
        self.each_once(found)
    }

    /// Those that a pod's affinities could name, and those whose anti-affinity could name it.
    pub(super) fn around(&self, pod: &'a PodInfo) -> impl Iterator<Item = &Cohort<'a>> {
        let aimed =
            [None, Some(&pod.key.namespace)].into_iter().filter_map(|it| self.repellent.get(&it));
        let mut found: Vec<_> = aimed.flat_map(|it| it.candidates(&pod.labels)).copied().collect();
        for term in pod.needs.affinity.iter().chain(&pod.needs.anti_affinity) {
            let Some(selector) = &term.selector else { continue };
            let any = self.namespaces.values().take_while(|_| term.namespace_selector.is_some());
            for namespace in
                term.namespaces.iter().filter_map(|it| self.namespaces.get(it)).chain(any)
            {
                self.select(namespace, selector, &mut found);
            }
        }
        self.each_once(found)
    }
}
