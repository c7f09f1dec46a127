use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashSet;

use super::{ContainerState, Meta, Needs, Node, NodeImage, Owner, OwnerRef, Pod, Termination};
use crate::text::Text;

type Pairs<V> = Arc<[(Text, V)]>;

/// One copy of each value that objects repeat: names of things, label sets, owners, images.
#[derive(Debug, Default)]
pub struct Pool {
    texts: HashSet<Text>,
    labels: HashSet<Pairs<Text>>,
    annotations: HashSet<Pairs<Option<Text>>>,
    owners: HashSet<Arc<OwnerRef>>,
    needs: HashSet<Arc<Needs>>,
    latest_needs: Option<Arc<Needs>>,
    images: HashSet<Arc<NodeImage>>,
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
        if let Some(owner) = &mut pod.owner
            && !reuse(&self.owners, owner)
        {
            let OwnerRef { api_version, kind, .. } = Arc::make_mut(owner);
            share(texts, api_version);
            share(texts, kind);
            self.owners.insert(Arc::clone(owner));
        }
        if let Some(needs) = &mut pod.needs {
            // Replicas come in a row, and these are slow to hash.
            match self.latest_needs.as_ref().filter(|it| *it == needs) {
                Some(latest) => needs.clone_from(latest),
                None => share(&mut self.needs, needs),
            }
            self.latest_needs = Some(Arc::clone(needs));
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
        self.sweep_if_due();
    }

    pub(super) fn share_owner(&mut self, owner: &mut Owner) {
        share(&mut self.texts, &mut owner.namespace);
        if let Some(OwnerRef { api_version, kind, name, uid }) = &mut owner.owner {
            for text in [api_version, kind, name, uid] {
                share(&mut self.texts, text);
            }
        }
        self.sweep_if_due();
    }

    pub fn share_node(&mut self, node: &mut Node) {
        for image in &mut node.images {
            share(&mut self.images, image);
        }
        for condition in &mut node.conditions {
            share(&mut self.texts, &mut condition.kind);
            condition.reason.iter_mut().for_each(|reason| share(&mut self.texts, reason));
        }
        self.share_meta(&mut node.meta);
    }

    pub(super) fn share_meta(&mut self, meta: &mut Meta) {
        for (key, value) in Arc::make_mut(&mut meta.labels.0) {
            share(&mut self.texts, key);
            share(&mut self.texts, value);
        }
        self.sweep_if_due();
    }

    /// Sweeping only after the pool has doubled keeps the cost of one object constant.
    fn sweep_if_due(&mut self) {
        if self.size() > 2 * self.size_after_sweep + 1024 {
            self.sweep();
        }
    }

    fn size(&self) -> usize {
        let of_pods = self.owners.len() + self.needs.len();
        self.texts.len() + self.labels.len() + self.annotations.len() + self.images.len() + of_pods
    }

    fn sweep(&mut self) {
        self.labels.retain(|labels| Arc::strong_count(labels) > 1);
        self.annotations.retain(|annotations| Arc::strong_count(annotations) > 1);
        self.owners.retain(|owner| Arc::strong_count(owner) > 1);
        self.images.retain(|image| Arc::strong_count(image) > 1);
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
