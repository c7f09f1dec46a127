//! What other programs answer, and what the scheduler asks.

use std::collections::BTreeSet;

use serde_json::Value;
use sexton_api::resource::Checked;
use sexton_api::wire;
use sexton_api::wire::autoscaler::Status;
use sexton_api::wire::aws::{self, Page};
use sexton_core::image::ScannerKind;
use sexton_core::node::{self, Autoscaler, Outlook};
use sexton_core::time::Duration;
use sexton_web::extender::Verb;

use crate::planning::{CLUSTER, load, now};

fn json(input: &[u8]) -> Value {
    serde_json::from_slice(input).unwrap_or_default()
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// No alert is dropped, and an answer that may lack some is refused.
pub(crate) fn alerts(input: &[u8]) {
    let answer = json(input);
    if let Ok(alerts) = wire::decode_alertmanager_alerts(input) {
        assert!(alerts.len() >= each(&answer).count());
    }
    if let Ok(series) = wire::decode_prometheus_series(input) {
        assert!(series.len() >= each(&answer["data"]["result"]).count());
        assert_eq!(each(&answer["warnings"]).count(), 0);
    }
    if let Some((start, text)) =
        wire::decode_alertmanager_start(input).ok().zip(answer["uptime"].as_str())
    {
        assert_eq!(text.parse(), Ok(start));
    }
}

/// None is dropped, and each has a name of its own and room for a pod.
pub(crate) fn offerings(input: &[u8]) {
    let Ok(offerings) = wire::decode_offerings(input) else { return };
    let names: BTreeSet<_> = offerings.iter().map(|it| &it.name).collect();
    assert!(
        names.len() == offerings.len() && names.len() >= each(&json(input)["offerings"]).count()
    );
    for it in &offerings {
        assert!(["cpu", "memory"].iter().all(|name| it.shape.allocatable.get(name) > 0), "{it:?}");
        assert!(it.price.is_none_or(|it| f64::from(it) >= 0.0), "{it:?}");
    }
}

/// No finding is dropped, and a report that is cut short is refused.
pub(crate) fn scan(input: &[u8]) {
    let report = json(input);
    let counts = [
        (
            ScannerKind::Trivy,
            each(&report["Results"]).flat_map(|it| each(&it["Vulnerabilities"])).count(),
        ),
        (ScannerKind::Grype, each(&report["matches"]).count()),
        (ScannerKind::Command, each(&report["findings"]).count()),
    ];
    for (kind, count) in counts {
        if let Ok((scan, _)) = sexton_images::read_scan(kind, input) {
            assert!(scan.findings.len() >= count);
            let whole = input.trim_ascii_end();
            assert!(sexton_images::read_scan(kind, &whole[..whole.len() - 1]).is_err());
        }
    }
}

/// An answer that is cut short is refused or reads the same, and each instance becomes one machine.
pub(crate) fn aws(input: &[u8]) {
    fn items<P: Page>(input: &[u8]) -> Vec<P::Item> {
        let Ok((items, next)) = aws::decode_page::<P>(input) else { return Vec::new() };
        if let Ok((fewer, token)) = aws::decode_page::<P>(&input[..input.len() * 2 / 3]) {
            assert_eq!((fewer.len(), token), (items.len(), next));
        }
        items
    }
    items::<aws::Refreshes>(input);
    items::<aws::Activities>(input);
    items::<aws::Instances>(input);
    let _ = aws::Fault::read(input);
    // The answers to several calls, with an empty line between them.
    let mut readings = aws::Readings::default();
    let mut details = aws::Details::default();
    let (mut versions, text) = (Vec::new(), String::from_utf8_lossy(input));
    for part in text.split("\n\n").map(str::as_bytes) {
        readings.groups.extend(items::<aws::Groups>(part));
        readings
            .types
            .extend(items::<aws::InstanceTypes>(part).into_iter().map(|it| (it.name.clone(), it)));
        versions.extend(items::<aws::TemplateVersions>(part));
        details.warm.extend(items::<aws::WarmPool>(part));
        details.nodegroup = aws::Nodegroup::read(part).ok().or(details.nodegroup);
    }
    for group in &readings.groups {
        readings.templates.extend(group.templates().cloned().zip(versions.iter().cloned()));
        readings.details.insert(group.name.clone(), details.clone());
    }
    let inventory = readings.inventory(&aws::NodeNames::new(), 1);
    assert_eq!(inventory.groups.len(), readings.groups.len());
    for instance in readings.groups.iter().flat_map(aws::AutoScalingGroup::instances) {
        assert!(inventory.machines.iter().any(|it| it.uid == instance.id));
    }
}

/// No node is in two groups, and no group seems to have more nodes than were found.
pub(crate) fn autoscaler(input: &[u8]) {
    let Ok(status) = Status::decode(&String::from_utf8_lossy(input)) else { return };
    assert!(status.written().is_none_or(|it| it.to_string().parse() == Ok(it)));
    let settings = Autoscaler {
        namespace: "a".into(),
        config_map: "a".into(),
        group_label: None,
        utilization_threshold: 50,
    };
    let inventory = CLUSTER.with(|it| {
        let nodes = it.nodes.iter().flat_map(|it| it.fleet.nodes.values());
        status.inventory(&settings, nodes.map(|it| &**it))
    });
    let nodes: BTreeSet<_> = inventory.machines.iter().map(|it| &it.name).collect();
    assert_eq!(nodes.len(), inventory.machines.len());
    assert!(inventory.groups.iter().map(|it| it.replicas as usize).sum::<usize>() <= nodes.len());
}

/// The example cluster's nodes have all expired.
fn outlook() -> Outlook {
    let loaded =
        load("NodePolicy", &serde_json::json!({"expireAfter": "1s", "provider": {"cordon": {}}}));
    let policies: Vec<_> =
        loaded.resources.iter().filter_map(Checked::node_policy_or_claim).collect();
    let outlook = CLUSTER.with(|it| {
        Some(node::outlook(it.nodes.as_ref()?.inputs(
            it.inputs(&[], &[], now(), true),
            &policies,
            true,
        )))
    });
    let Some(outlook) = outlook.filter(|it| it.leaving() > 0) else {
        unreachable!("the examples have nodes")
    };
    outlook
}

/// `filter` passes some of the nodes that were offered and no other, and `prioritize` scores each.
pub(crate) fn extender(input: &[u8]) {
    thread_local! {
        static OUTLOOK: Outlook = outlook();
    }
    let [filtered, scored, preempted] =
        [Verb::Filter, Verb::Prioritize, Verb::Preempt].map(|verb| {
            OUTLOOK
                .with(|it| verb.answer(input, it, Duration::hours(1), now()))
                .ok()
                .map(|it| json(&it.0))
        });
    let request = json(input);
    assert_eq!(filtered.is_some(), scored.is_some());
    if let Some((filtered, scored)) = filtered.zip(scored) {
        let offered: Vec<_> = each(&scored).map(|it| &it["Host"]).collect();
        assert!(each(&scored).all(|it| it["Score"].as_u64().is_some_and(|it| it <= 10)));
        assert!(
            request["NodeNames"].as_array().is_none_or(|it| it.iter().eq(offered.iter().copied()))
        );
        if let Some(passed) = filtered["NodeNames"].as_array() {
            assert!(
                passed.iter().all(|it| offered.contains(&it))
                    && passed.is_empty() == offered.is_empty()
            );
        }
    }
    let victims = |it: &Value| it["NodeNameToMetaVictims"].as_object().map(serde_json::Map::len);
    if let Some((left, offered)) = preempted.as_ref().and_then(victims).zip(victims(&request)) {
        assert!(left <= offered && (left == 0) == (offered == 0));
    }
}
