use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

use super::{ContainerState, Needs, OwnerRef, Pod, Termination};
use crate::text::Text;

type Pairs<V> = Arc<[(Text, V)]>;

/// One copy of each value that pods repeat: names of things, label sets, owners.
#[derive(Debug, Default)]
pub(super) struct Pool {
    texts: HashSet<Text>,
    labels: HashSet<Pairs<Text>>,
    annotations: HashSet<Pairs<Option<Text>>>,
    owners: HashSet<Arc<OwnerRef>>,
    needs: HashSet<Arc<Needs>>,
    size_after_sweep: usize,
}

/// It only saves memory, so a copy of a cluster starts without it.
impl Clone for Pool {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Pool {
    pub(super) fn share(&mut self, pod: &mut Pod) {
        let texts = &mut self.texts;
        if !reuse(&self.labels, &mut pod.labels.0) {
            for (key, value) in Arc::make_mut(&mut pod.labels.0) {
                share(texts, key);
                share(texts, value);
            }
            self.labels.insert(Arc::clone(&pod.labels.0));
        }
        if !reuse(&self.annotations, &mut pod.annotations.0) {
            for (key, _) in Arc::make_mut(&mut pod.annotations.0) {
                share(texts, key);
            }
            self.annotations.insert(Arc::clone(&pod.annotations.0));
        }
        if let Some(owner) = &mut pod.owner {
            share(&mut self.owners, owner);
        }
        if let Some(needs) = &mut pod.needs {
            share(&mut self.needs, needs);
        }
        share(texts, &mut pod.namespace);
        for text in [&mut pod.node, &mut pod.priority_class, &mut pod.reason].into_iter().flatten()
        {
            share(texts, text);
        }
        for volume in &mut pod.local_volumes {
            share(texts, &mut volume.name);
            share(texts, &mut volume.path);
        }
        for condition in &mut pod.conditions {
            share(texts, &mut condition.kind);
            condition.reason.iter_mut().for_each(|reason| share(texts, reason));
        }
        for container in &mut pod.containers {
            share(texts, &mut container.name);
            share(texts, &mut container.image);
            if let ContainerState::Waiting { reason: Some(reason) }
            | ContainerState::Terminated(Termination { reason: Some(reason), .. }) =
                &mut container.state
            {
                share(texts, reason);
            }
        }
        // Sweeping only after the pool has doubled keeps the cost of one pod constant.
        if self.size() > 2 * self.size_after_sweep + 1024 {
            self.sweep();
        }
    }

    fn size(&self) -> usize {
        let of_pods = self.owners.len() + self.needs.len();
        self.texts.len() + self.labels.len() + self.annotations.len() + of_pods
    }

    fn sweep(&mut self) {
        self.labels.retain(|labels| Arc::strong_count(labels) > 1);
        self.annotations.retain(|annotations| Arc::strong_count(annotations) > 1);
        self.owners.retain(|owner| Arc::strong_count(owner) > 1);
        self.needs.retain(|needs| Arc::strong_count(needs) > 1);
        self.texts.retain(|text| Text::strong_count(text) != Some(1));
        self.size_after_sweep = self.size();
    }
}

fn reuse<T: Hash + Eq + Clone>(pool: &HashSet<T>, value: &mut T) -> bool {
    pool.get(value).map(|shared| *value = shared.clone()).is_some()
}

fn share<T: Hash + Eq + Clone>(pool: &mut HashSet<T>, value: &mut T) {
    if !reuse(pool, value) {
        pool.insert(value.clone());
    }
}
