//! The loop's side of probes and gauges.

use std::collections::HashMap;

use sexton_api::resource::{Checked, Kind};
use sexton_core::node::Author;
use sexton_core::time::Time;

use super::Controller;
use super::topic::Topic;
use crate::record::Gauge;

impl Controller {
    /// What keeps it from removing pods. What nodes and images lack shows in their policies' states.
    pub(super) fn lack(&self) -> Option<String> {
        let is_for_pods = |topic| match topic {
            Topic::Own(kind) => kind.is_pod_policy() || kind == Kind::Budget,
            _ => matches!(topic, Topic::Objects(_) | Topic::Ledger | Topic::ClusterPause),
        };
        let stale =
            self.feeds.outages().find(|(topic, outage)| outage.is_some() && is_for_pods(*topic));
        let stale = stale.map(|(topic, _)| format!("it is not watching {topic}"));
        let unread = || {
            (self.resources.budgets().is_none() && self.resources.alerts.has_read_all())
                .then(|| "it is not watching budgets".into())
        };
        stale
            .or_else(unread)
            .or_else(|| self.api.clock.skew().map(|skew| skew.to_string()))
            .or_else(|| {
                let pod_ledger = &self.gate.pod_ledger;
                Some(format!(
                    "it cannot use the ledger: {}",
                    pod_ledger.ledger().err().or(pod_ledger.pause().err())?
                ))
            })
    }

    /// A feed goes on after the last policy that needed it has gone.
    fn needs(&self, topic: Topic) -> bool {
        let has = |kind| self.resources.in_force().any(|it| it.identity.kind == kind);
        let of_nodes = has(Kind::NodePolicy)
            || has(Kind::Maintenance)
            || !self.nodes.plan.drains.progress.is_empty();
        match topic {
            Topic::NodeLedger | Topic::Storage(_) => of_nodes,
            Topic::WholeNodes if of_nodes => true,
            Topic::WholeNodes | Topic::WorkerJobs | Topic::WorkerPods => has(Kind::ImagePolicy),
            _ => true,
        }
    }

    pub(super) fn measure(&self) {
        let (now, gauges) = (self.now(), &self.recorder.metrics.gauges);
        gauges.clear();
        gauges.add(Gauge::Leader, &[&self.view.state_namespace], u8::from(self.led));
        let is_paused =
            self.gate.pod_ledger.pause().ok().flatten().is_some_and(|it| it.holds_at(now));
        gauges.add(Gauge::Paused, &[], u8::from(is_paused));
        let mut outages = HashMap::<_, u64>::new();
        for (topic, outage) in self.feeds.outages().filter(|(topic, _)| self.needs(*topic)) {
            // Nodes can have two watches.
            let longest = outages.entry(topic.to_string()).or_default();
            *longest = outage.map_or(0, |it| it.as_secs().max(1)).max(*longest);
        }
        for (topic, seconds) in outages {
            gauges.add(Gauge::CacheStale, &[&topic], seconds);
        }
        // A replica that stands by has decided nothing.
        if self.led {
            self.measure_verdicts();
            self.resources.in_force().for_each(|checked| self.measure_resource(checked, now));
        }
        self.recorder.metrics.answer();
    }

    fn measure_verdicts(&self) {
        let (gauges, plan) = (&self.recorder.metrics.gauges, &self.nodes.plan);
        let pods = self.work_queue.verdicts().map(|(origin, verdict, reason)| {
            ("Pod", origin.id().name.as_str(), origin.is_dry_run(), verdict, reason)
        });
        let nodes = plan.decisions.iter().map(|it| &it.judgement);
        let nodes = nodes.map(|it| {
            ("Node", Author::of(&it.policy).1, it.dry_run, it.verdict.kind(), it.verdict.reason())
        });
        let mut counts = HashMap::<_, u32>::new();
        pods.chain(nodes).for_each(|key| *counts.entry(key).or_default() += 1);
        for ((kind, policy, is_dry, verdict, reason), count) in counts {
            let labels = [
                kind,
                policy,
                if is_dry || self.dry_run { "true" } else { "false" },
                verdict.into(),
                reason,
            ];
            gauges.add(Gauge::Matched, &labels, count);
            if verdict.holds_back() {
                gauges.add(Gauge::HeldBack, &labels, count);
            }
        }
        for retirement in plan.drains.progress.iter().map(|it| &it.retirement) {
            gauges.add(
                Gauge::Drains,
                &[Author::of(&retirement.policy).1, &retirement.stage.to_string()],
                1,
            );
        }
    }

    /// From the status that it should have, so that metrics and kubectl agree.
    fn measure_resource(&self, checked: &Checked, now: Time) {
        let Some((status, _)) = self.status(checked, now) else { return };
        let (gauges, identity, ready) =
            (&self.recorder.metrics.gauges, &checked.identity, &status["conditions"][0]);
        let (name, namespace) =
            (identity.name.as_str(), identity.namespace.as_deref().unwrap_or_default());
        let labels =
            [identity.kind.as_str(), namespace, name, ready["reason"].as_str().unwrap_or_default()];
        gauges.add(Gauge::ResourceReady, &labels, u8::from(ready["status"] == "True"));
        if identity.kind != Kind::Budget {
            return;
        }
        let copy = |gauge, labels: &[&str], number: &serde_json::Value| {
            number.as_u64().inspect(|it| gauges.add(gauge, labels, *it));
        };
        copy(Gauge::BudgetInUse, &[name], &status["inUse"]);
        copy(Gauge::BudgetAvailable, &[name], &status["available"]);
        for limit in status["groups"][0]["limits"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|it| it["active"] == true)
        {
            let labels = [name, limit["limit"].as_str().unwrap_or_default()];
            copy(Gauge::LimitUsed, &labels, &limit["used"]);
            copy(Gauge::LimitAllowed, &labels, &limit["allowed"]);
        }
    }
}
