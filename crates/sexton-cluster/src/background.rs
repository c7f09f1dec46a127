//! Where long plans are made, so that no deadline, watch or Lease waits for them.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::sleep;

/// By default that is another thread.
#[derive(Clone, Default)]
pub struct Background {
    delay: Option<Arc<dyn Fn() -> Duration + Send + Sync>>,
}

impl Background {
    /// Works on the runtime's own thread, and delivers each result after a `delay`. On paused time
    /// the order of events then depends on no thread's timing.
    pub fn in_place(delay: impl Fn() -> Duration + Send + Sync + 'static) -> Self {
        Self { delay: Some(Arc::new(delay)) }
    }

    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        tasks: &mut JoinSet<T>,
        work: impl FnOnce() -> T + Send + 'static,
    ) {
        match self.delay.as_ref().map(|it| it()) {
            None => tasks.spawn_blocking(work),
            Some(delay) => tasks.spawn(async move {
                sleep(delay).await;
                work()
            }),
        };
    }
}
