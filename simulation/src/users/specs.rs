//! The policies and budgets that users write.

use fixtures::server::Key;
use fixtures::yard::with;
use serde_json::{Value, json};

use crate::cluster::POOL;
use crate::dice::Dice;
use crate::scenario::Provider;
use crate::tally::Count;
use crate::time::{MINUTE, Millis, SECOND, timestamp};
use crate::world::World;

/// Each resource that there can be: the chance in percent that there is, its kind and its name.
const RESOURCES: [(i64, &str, &str); 11] = [
    (90, "ClusterPodPolicy", "dead"),
    (80, "ClusterPodPolicy", "old"),
    (50, "ClusterPodPolicy", "unready"),
    (80, "ClusterPodPolicy", "spread"),
    (30, "PodPolicy", "tenant"),
    (85, "NodePolicy", "pool"),
    (15, "Maintenance", "work"),
    (90, "ImagePolicy", "images"),
    (70, "Budget", "pods"),
    (60, "Budget", "nodes"),
    (30, "Budget", "workers"),
];

fn length(millis: Millis) -> String {
    format!("{}s", (millis / SECOND).max(1))
}

fn every(minutes: i64) -> String {
    format!("*/{minutes} * * * *")
}

/// Sets a field in this share of cases.
fn maybe(
    dice: &mut Dice,
    chance: i64,
    spec: &mut Value,
    field: &str,
    value: impl FnOnce(&mut Dice) -> Value,
) {
    if dice.percent(chance) {
        spec[field] = value(dice);
    }
}

fn scope(dice: &mut Dice) -> Value {
    let namespace = dice.one_of(["shop", "batch"]);
    dice.one_of([
        json!({"namespaces": [namespace]}),
        json!({"selector": {"matchLabels": {"app": "web"}}}),
    ])
}

/// What stops a policy, now and then.
fn slip(dice: &mut Dice, mut spec: Value) -> Value {
    maybe(dice, 6, &mut spec, "dryRun", |_| true.into());
    maybe(dice, 3, &mut spec, "suspend", |_| true.into());
    maybe(dice, 3, &mut spec, "dryrun", |_| true.into());
    spec
}

fn pod_policy(dice: &mut Dice, rule: Value) -> Value {
    let mut spec = json!({"rules": [with(rule, json!({"name": "rule"}))]});
    maybe(dice, 30, &mut spec, "scope", scope);
    maybe(dice, 4, &mut spec, "scope", |it| {
        it.one_of([json!({"namespace": "shop"}), json!({"namespaces": []})])
    });
    maybe(dice, 30, &mut spec, "maxUnavailable", |it| it.one_of([json!(2), json!("50%")]));
    maybe(dice, 15, &mut spec, "allow", |it| {
        json!([it.one_of([
            "LastReplica",
            "NoRoom",
            "ActiveJob",
            "LocalData",
            "DaemonSet",
            "SystemCritical"
        ])])
    });
    if dice.percent(15) {
        (spec["schedule"], spec["maxPerRun"]) =
            (every(dice.one_of([10, 30])).into(), dice.within(1..=3).into());
    }
    slip(dice, spec)
}

fn budget(dice: &mut Dice, target: &str, lifetime: Millis) -> Value {
    let mut limits =
        vec![json!({"max": dice.one_of([json!(1), json!(2), json!(2), json!("40%")])})];
    if dice.percent(35) {
        let per = length(dice.about(lifetime.min(60 * MINUTE) / 2));
        limits.push(json!({"max": dice.within(1..=3), "per": per}));
    }
    if dice.percent(20) {
        limits.push(json!({"max": 0, "schedule": every(dice.one_of([4, 20])), "duration": "1m"}));
    }
    let mut spec = json!({"target": target, "limits": limits});
    maybe(dice, 15, &mut spec, "onlyDuring", |it| {
        let (minutes, open) = it.one_of([(5, "4m"), (30, "20m")]);
        json!([{"schedule": every(minutes), "duration": open}])
    });
    maybe(dice, 3, &mut spec, "onlyduring", |_| true.into());
    if target == "Pods" {
        maybe(dice, 25, &mut spec, "scope", scope);
        maybe(dice, 30, &mut spec, "groupBy", |it| it.one_of(["Workload", "Namespace"]).into());
        maybe(dice, 20, &mut spec, "slotTimeout", |_| "2m".into());
    }
    spec
}

impl World {
    pub(crate) fn write_the_first_resources(&mut self) {
        for resource in RESOURCES {
            self.redraw(resource);
        }
    }

    pub(super) fn change_a_resource(&mut self) {
        let resource = self.dice.one_of(RESOURCES);
        self.redraw(resource);
        self.tally.count(Count::ResourcesChanged);
    }

    /// The freezes and the tenant's invalid policy must not keep dead pods from going.
    pub(crate) fn leave_only_dead_pods(&mut self) {
        for (_, kind, name) in RESOURCES {
            self.server.remove(&Key::of(&resource(kind, name, &Value::Null)));
        }
        let rules = json!([{"name": "rule", "phases": ["Failed", "Succeeded"]}]);
        self.apply_a_resource("ClusterPodPolicy", "dead", &json!({"rules": rules}));
        self.apply_a_resource("PodPolicy", "tenant", &json!({"rule": rules}));
        self.apply_a_resource("Budget", "pods", &json!({"target": "Pods", "limits": [{"max": 0}]}));
        self.catch_up();
    }

    pub(super) fn apply_a_resource(&self, kind: &str, name: &str, spec: &Value) -> Key {
        let object = resource(kind, name, spec);
        let key = Key::of(&object);
        self.server
            .edit(&key, |it| it["spec"] = spec.clone())
            .unwrap_or_else(|| self.server.create(object));
        key
    }

    fn redraw(&mut self, (chance, kind, name): (i64, &str, &str)) {
        match self.dice.percent(chance).then(|| self.draw(name)).flatten() {
            Some(spec) => drop(self.apply_a_resource(kind, name, &spec)),
            None => drop(self.server.remove(&Key::of(&resource(kind, name, &Value::Null)))),
        }
    }

    fn draw(&mut self, name: &str) -> Option<Value> {
        let (dice, scenario) = (&mut self.dice, &self.scenario);
        let (lifetime, soon) = (scenario.lifetime, length(dice.about(scenario.users_every / 2)));
        let age = length(dice.within(lifetime / 4..=lifetime));
        Some(match name {
            "dead" => pod_policy(dice, json!({"phases": ["Failed", "Succeeded"], "for": soon})),
            "unready" => pod_policy(dice, json!({"unreadyFor": soon})),
            "old" => {
                let mut spec = pod_policy(dice, json!({"olderThan": age}));
                maybe(dice, 25, &mut spec, "action", |it| it.one_of(["Delete", "Restart"]).into());
                spec
            }
            "spread" if scenario.rebalances => {
                pod_policy(dice, json!({"misplaced": ["Duplicates"]}))
            }
            "tenant" => slip(dice, json!({"rules": [{"name": "rule", "olderThan": age}]})),
            "pool" => self.node_policy(),
            "work" => {
                let until = timestamp(self.now() + self.dice.about(lifetime.min(20 * MINUTE)));
                let mut spec = json!({"nodes": [self.pick_a_node()?.name()], "until": until});
                if self.scenario.has_agents {
                    maybe(&mut self.dice, 50, &mut spec, "action", |_| "Reboot".into());
                }
                spec
            }
            "images" if scenario.cleans_images => {
                let schedule = every(if lifetime < 60 * MINUTE { 3 } else { 30 });
                json!({"schedule": schedule, "rules": [{"name": "rule", "unused": true}]})
            }
            "pods" => budget(dice, "Pods", lifetime),
            "nodes" => budget(dice, "Nodes", lifetime),
            "workers" if scenario.cleans_images => budget(dice, "ImageRuns", lifetime),
            _ => return None,
        })
    }

    fn node_policy(&mut self) -> Value {
        let (dice, scenario) = (&mut self.dice, &self.scenario);
        let lifetime = scenario.lifetime;
        let provider =
            if scenario.provider == Provider::ClusterApi { "clusterAPI" } else { "deleteNode" };
        let mut spec = json!({
            "selector": {"matchLabels": {"pool": POOL}},
            "expireAfter": length(dice.within(lifetime..=3 * lifetime)),
            "provider": {provider: {}},
        });
        let after = |dice: &mut Dice| json!({"after": length(dice.about(lifetime / 4))});
        maybe(dice, 30, &mut spec, "empty", after);
        maybe(dice, 25, &mut spec, "underutilized", after);
        maybe(dice, 50, &mut spec, "repair", |dice| {
            let after = length(dice.about(scenario.users_every));
            let conditions =
                ["False", "Unknown"].map(|it| json!({"type": "Ready", "status": it, "for": after}));
            json!({"conditions": conditions})
        });
        maybe(dice, 40, &mut spec, "minNodes", |it| it.within(1..=3).into());
        maybe(dice, 20, &mut spec, "drift", |_| {
            self.cluster.release += 1;
            json!({"kubeletVersion": format!("v1.34.{}", self.cluster.release)})
        });
        if scenario.has_agents {
            spec["reboot"] = json!({"sentinel": true});
        }
        if scenario.provider == Provider::ClusterApi {
            maybe(
                dice,
                60,
                &mut spec,
                "launch",
                |it| json!({"limits": {"cpu": it.one_of([24, 32])}}),
            );
        }
        let mut drain = json!({"timeout": dice.one_of(["2m", "5m", "15m"])});
        maybe(dice, 20, &mut drain, "surge", |_| false.into());
        maybe(dice, 20, &mut drain, "maxUnavailable", |_| 2.into());
        maybe(dice, 20, &mut drain, "allow", |it| {
            json!([it.one_of(["ActiveJob", "LocalData", "Ownerless"])])
        });
        spec["drain"] = drain;
        slip(dice, spec)
    }
}

fn resource(kind: &str, name: &str, spec: &Value) -> Value {
    let mut metadata = json!({"name": name});
    if kind == "PodPolicy" {
        metadata["namespace"] = "batch".into();
    }
    json!({"apiVersion": "sexton.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
}
