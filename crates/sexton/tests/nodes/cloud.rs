//! The yard's stand-ins for a provider that launches, for Cluster API's controllers and for the scheduler.

use serde_json::{Value, json};
use sexton_api::wire;
use sexton_core::node::{
    Answer, Inventory, Launch, LaunchProgress, LaunchStep, Plan, Request, Target,
};
use sexton_core::text::Text;
use sexton_core::time::{Duration, Time};

use super::Objects;
use super::yard::{Yard, node, pod, unschedulable, with};
use crate::support::objects::{ago, condition};

/// An offering of the pool `a`, with 2 GiB to a core.
pub(super) fn offering(name: &str, cores: u32, price: &str) -> Value {
    let allocatable = json!({"cpu": cores, "memory": format!("{}Gi", 2 * cores)});
    json!({"name": name, "allocatable": allocatable, "labels": {"pool": "a"}, "price": price})
}

/// Replicas that the scheduler has had no node for in a minute.
pub(super) fn pending(app: &str, count: usize, cpu: &str, rest: &Value) -> Vec<Value> {
    let pod = |index| {
        pod(&format!("{app}-{index}"), "", cpu).with(unschedulable(ago("1m"))).with(rest.clone())
    };
    (0..count).map(|index| pod(index).into()).collect()
}

type Answerer = dyn FnMut(&Launch, &Request) -> Answer;

pub(super) struct Cloud {
    /// The webhook's.
    pub(super) offerings: Vec<Value>,
    /// What the provider says. It acts on all but a refusal or a failure.
    pub(super) answer: Box<Answerer>,
    /// What is merged into the nodes of an offering. With null they never join.
    pub(super) quirks: Value,
    /// Cluster API acts on no hand-over unless the test does so for it.
    pub(super) is_idle: bool,
    /// The nodes that will join, and when.
    starting: Vec<(Time, Value)>,
    started: Vec<Text>,
}

impl Default for Cloud {
    fn default() -> Self {
        let (offerings, quirks, starting, started) = Default::default();
        Self {
            offerings,
            answer: Box::new(|_, _| Answer::Taken),
            quirks,
            is_idle: false,
            starting,
            started,
        }
    }
}

impl Cloud {
    pub(super) fn inventory(&self) -> Result<Inventory, Text> {
        let offerings =
            wire::decode_offerings(json!({"offerings": self.offerings}).to_string().as_bytes());
        Ok(Inventory { offerings: offerings.map_err(|it| it.to_string())?, ..Inventory::default() })
    }
}

fn name_in(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}

impl Yard {
    pub(super) fn selling(mut self, offerings: impl IntoIterator<Item = Value>) -> Self {
        self.cloud.offerings.extend(offerings);
        self
    }

    /// The offerings that a plan would launch now for pods, in order.
    pub(super) fn launches(&self) -> Vec<String> {
        let launches = self.plan().demand.launches.into_iter().filter(|it| it.not_before.is_none());
        let mut names: Vec<_> = launches.map(|it| it.launch.offering.to_string()).collect();
        names.sort();
        names
    }

    /// Why the first of the pods that get no node gets none.
    pub(super) fn unplaced(&self) -> String {
        self.plan().demand.unplaced.first().map(|it| it.why.clone()).unwrap_or_default()
    }

    pub(super) fn names(&self, kind: &str) -> Vec<&str> {
        let all = self.objects.iter().filter(|it| it["kind"] == kind);
        all.map(|it| it["metadata"]["name"].as_str().unwrap()).collect()
    }

    pub(super) fn waiting_pods(&self) -> usize {
        self.objects.iter().filter(|it| it["status"]["phase"] == "Pending").count()
    }

    pub(super) fn launch(&mut self, plan: &Plan) {
        let (now, mut answers) = (self.now, Vec::<(&Request, Answer)>::new());
        for LaunchProgress { launch: before, step, message, .. } in &plan.drains.launches {
            self.ledger.record_launch(&before.id, step, now);
            if step.is_final() {
                self.history.push((now, format!("ended {}: {message}", before.offering)));
            }
            let LaunchStep::Call { request, .. } = step else { continue };
            let called =
                self.ledger.launches().iter().find(|it| it.id == before.id).unwrap().clone();
            // Launches share the write that raises their group, and so its answer.
            let shared =
                answers.iter().find(|it| it.0 == request && matches!(request, Request::Resize(_)));
            let answer =
                shared.map_or_else(|| (self.cloud.answer)(&called, request), |it| it.1.clone());
            answers.push((request, answer.clone()));
            if matches!(answer, Answer::Taken | Answer::Unknown(_)) {
                self.carry_out(&called, request);
            }
            self.ledger.answer_launch(&called, &answer, before.in_doubt.is_some(), now);
        }
        for planned in plan.demand.launches.iter().filter(|it| it.launches()) {
            self.ledger.begin_launch(&planned.launch);
        }
    }

    fn carry_out(&mut self, launch: &Launch, request: &Request) {
        match request {
            Request::Start if self.cloud.started.contains(&launch.id) => {}
            Request::Start => {
                let offering =
                    self.cloud.offerings.iter().find(|it| it["name"] == *launch.offering).unwrap();
                let own =
                    json!({"sexton.dev/launch": launch.id, "sexton.dev/offering": launch.offering});
                let node = json!({
                    "metadata": {"labels": with(offering["labels"].clone(), own)},
                    "spec": {"taints": offering["taints"]},
                    "status": {"allocatable": offering["allocatable"].as_object().unwrap().iter().map(|(name, it)| (name.clone(), it.as_str().map_or(it.to_string(), Into::into))).collect::<Value>()},
                });
                self.start(launch.id.clone(), &launch.offering, node);
            }
            Request::Stop => {
                for id in self.cloud.started.iter_mut().filter(|id| **id == launch.id) {
                    *id = Text::new();
                    self.history.push((self.now, format!("stopped {}", launch.offering)));
                }
            }
            Request::Discard(target) if !self.names("Machine").contains(&name_in(&target.path)) => {
            }
            Request::Resize(resize) => self.resize(&resize.path, resize.generation, resize.to),
            Request::Discard(target) => {
                self.history.push((self.now, format!("discarded {}", name_in(&target.path))));
                self.discard(target);
            }
        }
    }

    /// Its node joins in 20 seconds. Gives its name.
    fn start(&mut self, id: Text, offering: &str, shape: Value) -> String {
        let name = format!("a-{offering}-{}", self.cloud.started.len());
        self.cloud.started.push(id);
        self.history.push((self.now, format!("started {offering}")));
        let joins = self.now + Duration::seconds(20);
        let born = json!({"metadata": {"creationTimestamp": joins, "labels": {"kubernetes.io/hostname": name}}, "status": {"nodeInfo": {"osImage": "Lab OS 2"}}});
        let quirk = self.cloud.quirks.get(offering).cloned().unwrap_or(json!({}));
        if !quirk.is_null() {
            self.cloud.starting.push((joins, with(with(with(node(&name), shape), born), quirk)));
        }
        name
    }

    fn resize(&mut self, path: &str, generation: i64, replicas: u32) {
        let (name, now) = (name_in(path), self.now);
        let group = self.get(name);
        if group["metadata"]["generation"] != generation {
            return;
        }
        let (before, is_stalled) =
            (group["spec"]["replicas"].as_u64().unwrap(), group["status"]["phase"] == "Stalled");
        self.patch(
            name,
            json!({"metadata": {"generation": generation + 1}, "spec": {"replicas": replicas}}),
        );
        self.history.push((now, format!("resized {name} to {replicas}")));
        for _ in (before..replicas.into()).filter(|_| !is_stalled) {
            let node = self.start(Text::new(), name, json!({}));
            let machine = super::growing::machine(name, &node);
            self.objects.push(with(
                machine,
                json!({"metadata": {"creationTimestamp": now}, "status": null}),
            ));
        }
    }

    pub(super) fn discard(&mut self, Target { path, shrink, .. }: &Target) {
        self.delete(name_in(path));
        if let Some(shrink) = shrink {
            self.resize(&shrink.path, shrink.generation, shrink.replicas);
        }
    }

    /// Nodes join, and waiting pods go to the emptiest node that they fit on, as with the scheduler.
    pub(super) fn tend_the_cloud(&mut self) {
        let now = self.now;
        for (_, node) in self.cloud.starting.extract_if(.., |(joins, _)| *joins <= now) {
            self.history
                .push((now, format!("joined {}", node["metadata"]["name"].as_str().unwrap())));
            self.objects.push(node);
        }
        let (mut hopeless, mut placed) = (Vec::new(), None);
        for index in 0..self.objects.len() {
            let pod = &self.objects[index];
            let is_waiting = pod["status"]["conditions"][0]["reason"] == "Unschedulable";
            if !is_waiting || hopeless.contains(&pod["spec"]) {
                continue;
            }
            let is_placed =
                |it: &&Value| it["kind"] == "Node" || it["spec"]["nodeName"].is_string();
            let placed =
                placed.get_or_insert_with(|| Objects::read(self.objects.iter().filter(is_placed)));
            let (ground, waiting) = (placed.ground(), Objects::read([pod]).ground());
            let Ok(nodes) = ground.simulator(&placed.fleet).candidates(&waiting.pod_infos[0])
            else {
                hopeless.push(pod["spec"].clone());
                continue;
            };
            let status =
                json!({"phase": "Running", "conditions": [condition("Ready", "True", now)]});
            self.objects[index] =
                with(pod.clone(), json!({"spec": {"nodeName": nodes[0]}, "status": status}));
            placed.add(&self.objects[index]);
        }
    }
}
