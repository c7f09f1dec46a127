//! What a scrape shows, pinned whole. A metric or a label may be added to it, and none may change.

use std::time::Duration;

use fixtures::objects::{ago, pod};
use fixtures::{budget, yard};
use prometheus_client::encoding::prometheus_text;
use tokio::time::sleep;

use crate::apply;
use crate::pods::with_an_old_replica;

#[tokio::test(start_paused = true)]
async fn metrics_keep_their_names_and_labels() {
    let cluster = with_an_old_replica();
    cluster.server.put(pod("web-1").born(ago("7d1h")));
    cluster.server.put(yard::node("a0"));
    apply(
        &cluster.server,
        &(budget("limits: [{max: 1}]")
            + &yard::policy("a", "expireAfter: 30d, provider: {cordon: {}}")),
    );
    let mut text = String::new();
    let scrape = async {
        sleep(Duration::from_secs(4)).await;
        cluster.metrics.refresh().await;
        prometheus_text::encode(&mut text, &cluster.metrics.registry()).unwrap();
    };
    cluster.run_until(scrape).await;
    let text = text.replace(env!("CARGO_PKG_VERSION"), "VERSION");
    let mut lines: Vec<_> =
        text.lines().filter(|it| !it.starts_with("# HELP") && !it.contains("_sum{")).collect();
    lines.sort_unstable();
    insta::assert_snapshot!("metrics", lines.join("\n"));
}
