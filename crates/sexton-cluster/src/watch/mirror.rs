//! Watches for a reader that surveys again and again, so that it lists pods and their owners only once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::identity;

use sexton_core::model::{Object, Projection, Resource};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use super::{Feed, Progress, Table};

struct Followed {
    projection: Projection,
    table: watch::Receiver<Table<Object>>,
    _tasks: JoinSet<()>,
}

/// What surveys of one cluster and view keep between them.
#[derive(Default)]
pub struct Mirror(RefCell<BTreeMap<Resource, Followed>>);

impl Followed {
    fn start(feed: Feed<Object>, projection: Projection) -> Self {
        let ((writer, table), (sender, mut updates)) =
            (watch::channel(Table::default()), mpsc::channel(4));
        let mut tasks = JoinSet::new();
        tasks.spawn(feed.follow(sender, identity, Progress::default()));
        tasks.spawn(async move {
            while let Some(update) = updates.recv().await {
                writer.send_if_modified(|table| table.apply(update));
            }
        });
        Self { projection, table, _tasks: tasks }
    }
}

impl Mirror {
    /// `None` if they cannot be watched just now, and so must be listed.
    pub(crate) async fn objects(
        &self,
        resource: Resource,
        projection: &Projection,
        feed: Feed<Object>,
    ) -> Option<Vec<Object>> {
        let mut table = {
            let mut all = self.0.borrow_mut();
            all.retain(|_, it| it.projection == *projection);
            all.entry(resource)
                .or_insert_with(|| Followed::start(feed, projection.clone()))
                .table
                .clone()
        };
        let table = table
            .wait_for(|it| it.reducer.is_current || it.reducer.failure.is_some())
            .await
            .ok()?;
        table.reducer.is_current.then(|| table.items.values().cloned().collect())
    }
}
