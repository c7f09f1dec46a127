//! The kubelets, and what Kubernetes does about the pods of a node that is silent or gone.

use serde_json::json;

use super::{Pass, condition, finished};
use crate::objects::{Health, Phase, Pod};
use crate::time::{MINUTE, SECOND, timestamp};

/// More dead pods than this are collected, as by `--terminated-pod-gc-threshold`.
const MOST_DEAD_PODS: usize = 10;

impl Pass<'_> {
    pub(super) fn run_pods(&mut self) {
        let view = self.view;
        for pod in view.pods.all().filter(|it| !it.node.is_empty()) {
            match view.nodes.get(&pod.node).map(|it| it.health) {
                None if self.after("collect", &pod.uid, 5 * SECOND..=40 * SECOND) => {
                    self.server.remove(&pod.key);
                }
                Some(Health::Ready) => self.run(pod),
                Some(_) if pod.is_ready && self.after("miss", &pod.uid, 0..=5 * SECOND) => {
                    self.set_condition(&pod.key, "Ready", "False");
                }
                _ => {}
            }
        }
        let dead = view.pods.all().filter(|it| it.is_dead() && !it.is_a_worker());
        if dead.clone().count() > MOST_DEAD_PODS {
            dead.min_by_key(|it| it.finished).map(|it| self.server.remove(&it.key));
        }
    }

    fn run(&mut self, pod: &Pod) {
        let (key, uid, now) = (&pod.key, &pod.uid, self.now);
        let is_well = !self.cluster.unwell.contains(uid);
        if pod.deadline.is_some() {
            if self.after("stop", uid, SECOND..=30 * SECOND) {
                self.server.remove(key);
            }
        } else if pod.phase == Phase::Pending {
            // A few are slow to start, and keep their workloads short for minutes.
            let longest = if pod.created % 7 == 0 { 4 * MINUTE } else { 20 * SECOND };
            if self.after("start", uid, SECOND..=longest) {
                let state = json!({"running": {"startedAt": timestamp(now)}});
                self.server.patch(
                    key,
                    json!({"status": {
                        "phase": "Running",
                        "startTime": timestamp(now),
                        "conditions": [condition("Ready", "True", now)],
                        "containerStatuses": [{"name": "app", "restartCount": 0, "state": state}],
                    }}),
                );
            }
        } else if pod.phase == Phase::Running && pod.is_a_worker() {
            if self.after("work", uid, 2 * SECOND..=MINUTE) {
                let mut end =
                    finished(self.cluster.dice.weighted(&[(9, "Succeeded"), (1, "Failed")]), now);
                let is_reported = end["status"]["phase"] == "Succeeded";
                let container = &mut end["status"]["containerStatuses"][0];
                container["name"] = "worker".into();
                container["state"]["terminated"]["message"] =
                    json!(is_reported.then_some(r#"{"version":1}"#));
                self.server.patch(key, end);
            }
        } else if pod.phase == Phase::Running && pod.runs_once {
            if self.after("finish", uid, 20 * SECOND..=6 * MINUTE) {
                self.server
                    .patch(key, finished(self.cluster.dice.one_of(["Succeeded", "Failed"]), now));
            }
        } else if pod.phase == Phase::Running
            && pod.is_ready != is_well
            && self.after("probe", uid, 0..=3 * SECOND)
        {
            self.set_condition(key, "Ready", if is_well { "True" } else { "False" });
        }
    }
}
