//! A seeded, unbalanced cluster, as Kubernetes objects.

use fastrand::Rng;
use serde_json::{Value, json};

pub(super) const NAMESPACE: &str = "default";
pub(super) const NODE_MILLICORES: i64 = 16_000;
pub(super) const HOST: &str = "kubernetes.io/hostname";
pub(super) const ZONE: &str = "topology.kubernetes.io/zone";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wish {
    None,
    /// Required node affinity for the nodes with fast disks.
    FastDisk,
    /// Preferred node affinity for spot nodes, which have too little room for all.
    Spot,
    /// Required anti-affinity by host.
    Apart,
    Zones,
    SoftZones,
}

pub(super) struct Node {
    pub(super) name: String,
    pub(super) zone: usize,
    pub(super) has_a_fast_disk: bool,
    pub(super) is_spot: bool,
    pub(super) is_tainted: bool,
}

pub(super) struct App {
    pub(super) name: String,
    pub(super) wish: Wish,
    pub(super) millicores: i64,
}

/// Each app's pods, as the indexes of their nodes.
pub(super) type Places = Vec<Vec<usize>>;

pub(super) struct Cluster {
    pub(super) nodes: Vec<Node>,
    pub(super) apps: Vec<App>,
    pub(super) places: Places,
}

impl Cluster {
    /// Half of its CPU is requested. Pods crowd the older nodes, whatever they ask for, and the newest fifth are empty.
    pub(super) fn new(seed: u64, nodes: usize, pods: usize) -> Self {
        let mut random = Rng::with_seed(seed);
        let node = |index| Node {
            name: format!("node-{index}"),
            zone: index % 3,
            has_a_fast_disk: random.u8(..2) == 0,
            is_spot: index % 10 == 4,
            is_tainted: index % 15 == 7,
        };
        let mut cluster =
            Self { nodes: (0..nodes).map(node).collect(), apps: Vec::new(), places: Vec::new() };
        let mean = NODE_MILLICORES / 2 / i64::try_from(pods / nodes).unwrap_or(1).max(1);
        let (mut left, mut free, old) = (pods, vec![NODE_MILLICORES; nodes], nodes * 4 / 5);
        while left > 0 {
            let wishes = [Wish::FastDisk, Wish::Spot, Wish::Apart, Wish::Zones, Wish::SoftZones];
            let wish = wishes.get(random.usize(..10)).copied().unwrap_or(Wish::None);
            let (replicas, millicores) =
                (random.usize(2..9).min(left), mean * random.i64(2..19) / 10);
            let place = |_| {
                let mut tries =
                    std::iter::repeat_with(|| random.usize(..old).min(random.usize(..old * 2)))
                        .take(100)
                        .chain(0..nodes);
                let node = tries.find(|it| free[*it] >= millicores).unwrap_or(0);
                free[node] -= millicores;
                node
            };
            cluster.places.push((0..replicas).map(place).collect());
            cluster.apps.push(App { name: format!("app{}", cluster.apps.len()), wish, millicores });
            left -= replicas;
        }
        cluster
    }
}

impl Node {
    /// As a merge patch.
    pub(super) fn object(&self) -> Value {
        let labels = json!({HOST: self.name, ZONE: format!("zone-{}", self.zone), "fast": self.has_a_fast_disk.to_string(), "spot": self.is_spot.to_string()});
        let taints = Vec::from_iter(
            self.is_tainted.then(|| json!({"key": "dedicated", "effect": "NoSchedule"})),
        );
        let room = json!({"cpu": format!("{NODE_MILLICORES}m"), "memory": format!("{}Mi", NODE_MILLICORES * 4), "pods": "110"});
        json!({"metadata": {"name": self.name, "labels": labels}, "spec": {"taints": taints}, "status": {"allocatable": room, "capacity": room}})
    }
}

impl App {
    pub(super) fn template(&self) -> Value {
        let requests = json!({"cpu": format!("{}m", self.millicores), "memory": format!("{}Mi", self.millicores * 3)});
        let mut spec = json!({"containers": [{"name": "app", "image": "app:1", "resources": {"requests": requests}}], "terminationGracePeriodSeconds": 1});
        let selector = json!({"matchLabels": {"app": self.name}});
        let has =
            |key| json!({"matchExpressions": [{"key": key, "operator": "In", "values": ["true"]}]});
        let spread = |when| json!([{"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": when, "labelSelector": selector}]);
        match self.wish {
            Wish::None => {}
            Wish::FastDisk => {
                spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
                    ["nodeSelectorTerms"] = json!([has("fast")])
            }
            Wish::Spot => {
                spec["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] =
                    json!([{"weight": 50, "preference": has("spot")}])
            }
            Wish::Apart => {
                spec["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
                    json!([{"topologyKey": HOST, "labelSelector": selector}])
            }
            Wish::Zones => spec["topologySpreadConstraints"] = spread("DoNotSchedule"),
            Wish::SoftZones => spec["topologySpreadConstraints"] = spread("ScheduleAnyway"),
        }
        json!({"metadata": {"labels": {"app": self.name}}, "spec": spec})
    }

    pub(super) fn pod(&self, number: usize, node: &Node) -> Value {
        let mut pod = self.template();
        (pod["apiVersion"], pod["kind"], pod["spec"]["nodeName"]) =
            ("v1".into(), "Pod".into(), json!(node.name));
        (pod["metadata"]["namespace"], pod["metadata"]["name"]) =
            (NAMESPACE.into(), format!("{}-{number}", self.name).into());
        pod
    }

    pub(super) fn replica_set(&self, replicas: usize) -> Value {
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": self.name}}, "template": self.template()});
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"namespace": NAMESPACE, "name": self.name}, "spec": spec})
    }
}
