//! The nodes, and the workers on them, as their feeds report.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use sexton_core::image::{Ending, PodState, Report, Worker};
use sexton_core::model::Node;
use sexton_core::text::Text;

use crate::ApiError;
use crate::watch::{Change, FleetItem, Item, Part, Update};

/// A replica that stands by has no rounds to take them.
const MOST_LAST_WORDS: usize = 2000;

#[derive(Default)]
struct Table {
    items: BTreeMap<Text, FleetItem>,
    is_current: bool,
    failure: Option<ApiError>,
}

#[derive(Default)]
pub(crate) struct Fleet {
    tables: [Table; 3],
    /// The reports of pods that have been deleted since the last round, by Job.
    last_words: HashMap<Text, Report>,
}

impl Fleet {
    fn table(&self, part: Part) -> &Table {
        &self.tables[part as usize]
    }

    /// Returns whether anything changed.
    pub(super) fn apply(&mut self, part: Part, update: Update) -> bool {
        let table = &mut self.tables[part as usize];
        let named =
            |item| if let Item::Fleet(name, item) = item { Some((name, *item)) } else { None };
        match update {
            Update::Listing => (table.is_current, table.items) = Default::default(),
            Update::Page(items) => table.items.extend(items.into_iter().filter_map(named)),
            Update::Listed { .. } => (table.is_current, table.failure) = (true, None),
            Update::Lost(error) => (table.is_current, table.failure) = (false, Some(error)),
            Update::Changed { change: Change::Stored(item), .. } => {
                let new = named(item).filter(|(name, item)| table.items.get(name) != Some(item));
                let Some((name, item)) = new else { return false };
                table.items.insert(name, item);
            }
            Update::Changed { change: Change::Deleted(item), .. } => {
                let Some((name, item)) = named(item) else { return false };
                table.items.remove(&name);
                if let FleetItem::Pod(job, PodState::Ended(Ending::Reported(report))) = item {
                    if self.last_words.len() >= MOST_LAST_WORDS {
                        self.last_words.clear();
                    }
                    self.last_words.insert(job, report);
                }
            }
        }
        true
    }

    pub(super) fn take_last_words(&mut self) -> HashMap<Text, Report> {
        std::mem::take(&mut self.last_words)
    }

    pub(super) fn is_current(&self) -> bool {
        self.tables.iter().all(|table| table.is_current)
    }

    pub(super) fn is_denied(&self) -> bool {
        self.tables.iter().flat_map(|table| &table.failure).any(ApiError::is_denied_or_absent)
    }

    pub(super) fn problem(&self) -> Option<String> {
        Part::ALL.into_iter().find_map(|part| {
            let failure = self.table(part).failure.as_ref().filter(|it| it.code() != Some(410))?;
            Some(format!("cannot read {part}: {failure}{}", super::hint(failure)))
        })
    }

    pub(super) fn nodes(&self) -> BTreeMap<Text, Arc<Node>> {
        let nodes = self.table(Part::Nodes).items.iter().filter_map(|(name, item)| match item {
            FleetItem::Node(node) => Some((name.clone(), Arc::clone(node))),
            _ => None,
        });
        nodes.collect()
    }

    /// Each Job with its pod, by the Job's name.
    pub(super) fn workers(&self) -> HashMap<Text, Worker> {
        let mut workers: HashMap<Text, Worker> = HashMap::new();
        for (name, item) in [Part::Jobs, Part::Pods].iter().flat_map(|it| &self.table(*it).items) {
            match item {
                FleetItem::Job(job) => {
                    workers.entry(name.clone()).or_default().job = Some(job.clone())
                }
                FleetItem::Pod(job, pod) => {
                    let worker = workers.entry(job.clone()).or_default();
                    // Should a Job ever have two, the one that may still be at work counts.
                    if worker.pod.is_none() || worker.has_ended() {
                        (worker.pod, worker.pod_name) = (Some(pod.clone()), name.clone());
                    }
                }
                FleetItem::Node(_) => {}
            }
        }
        workers
    }
}
