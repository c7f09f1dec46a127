//! Clusters that each strain one part of Sexton. Every node has 30 pods, and a workload has 10 unless a shape says.

use fixtures::machines::{group, on_offer};
use fixtures::objects::{ago, controller, deployment, merge, object, pdb};
use fixtures::rebalancing::{HOST, ZONE, apart, spread};
use fixtures::resource;
use fixtures::yard::{node, pod, policy, unschedulable, with};
use serde_json::{Value, json};

const OLD: &str = "rules: [{olderThan: 1d}]";
const EXPIRED: &str = "expireAfter: 30d";
const UNDERUSED: &str = "underutilized: {after: 0s}";
const PODS_PER_NODE: usize = 30;

pub(super) struct Shape {
    pub(super) command: &'static [&'static str],
    pub(super) policies: String,
    pub(super) objects: Vec<Value>,
}

/// From a number of nodes.
type Maker = fn(usize) -> Shape;

pub(super) const SHAPES: [(&str, Maker); 18] = [
    ("old-pods", |nodes| Cluster::roomy(nodes).recycled("")),
    ("pdbs", |nodes| {
        Cluster { has_pdbs: true, namespaces: 1, ..Cluster::roomy(nodes) }.recycled("")
    }),
    ("team-budgets", |nodes| {
        let mut shape = Cluster { namespaces: nodes / 4, ..Cluster::roomy(nodes) }.recycled("");
        let spec = |team| {
            format!(
                "target: Pods, scope: {{namespaces: [n{team}]}}, limits: [{{max: 10%}}, {{max: 50, per: 1h}}]"
            )
        };
        shape
            .policies
            .extend((0..nodes / 4).map(|it| resource("Budget", &format!("n{it}"), &spec(it))));
        shape
    }),
    ("restart", |nodes| {
        Cluster { replicas: nodes * PODS_PER_NODE, ..Cluster::roomy(nodes) }
            .recycled(", action: Restart")
    }),
    ("expired", |nodes| Cluster::roomy(nodes).retired(EXPIRED)),
    ("node-pdbs", |nodes| {
        Cluster { has_pdbs: true, namespaces: 1, ..Cluster::roomy(nodes) }.retired(EXPIRED)
    }),
    ("underused", |nodes| Cluster::roomy(nodes).retired(UNDERUSED)),
    ("full", |nodes| Cluster::full(nodes).retired(UNDERUSED)),
    ("anti-affinity", |nodes| {
        Cluster { spec: |app| apart(app, HOST), ..Cluster::roomy(nodes) }.retired(UNDERUSED)
    }),
    ("spread-by-zone", |nodes| {
        Cluster { spec: |app| spread_by(app, ZONE), ..Cluster::roomy(nodes) }.retired(UNDERUSED)
    }),
    ("spread-by-host", |nodes| {
        Cluster { spec: |app| spread_by(app, HOST), ..Cluster::roomy(nodes) }.retired(UNDERUSED)
    }),
    ("successors", |nodes| Cluster::full(nodes).launching(&format!("{EXPIRED}, "))),
    ("swaps", |nodes| Cluster::full(nodes).launching(&format!("{UNDERUSED}, "))),
    ("pending", |nodes| {
        let mut shape = Cluster::full(nodes).launching("");
        let waiting = |it| {
            pod(&format!("new{}-{it}", it / 10), "", "900m").with(unschedulable(ago("1h"))).into()
        };
        shape.objects.extend((0..nodes).map(waiting).collect::<Vec<Value>>());
        shape
    }),
    ("maintenance", |nodes| {
        Cluster::roomy(nodes).planned(resource(
            "Maintenance",
            "zone",
            &format!("selector: {{matchLabels: {{{ZONE}: z0}}}}"),
        ))
    }),
    ("rebalancing", |nodes| {
        let mut shape = Cluster::roomy(nodes).planned(resource(
            "ClusterPodPolicy",
            "hot",
            "rules: [{nodeUsage: {above: {cpu: 30%}}}]",
        ));
        shape.objects.extend((nodes..nodes * 5 / 4).map(labelled_node));
        shape
    }),
    ("scan", |nodes| Shape {
        command: &["scan"],
        ..Cluster { has_pdbs: true, ..Cluster::roomy(nodes) }.planned(String::new())
    }),
    ("forecast", |nodes| Shape {
        command: &["forecast"],
        ..Cluster::roomy(nodes).retired(EXPIRED)
    }),
];

fn spread_by(app: &str, key: &str) -> Value {
    let mut spec = spread(app, &[key], "DoNotSchedule");
    merge(
        &mut spec["topologySpreadConstraints"][0],
        json!({"maxSkew": 2, "nodeTaintsPolicy": "Honor"}),
    );
    spec
}

fn labelled_node(index: usize) -> Value {
    let name = format!("a{index}");
    with(
        node(&name),
        json!({"metadata": {"labels": {HOST: name, ZONE: format!("z{}", index % 3)}}}),
    )
}

struct Cluster {
    nodes: usize,
    namespaces: usize,
    replicas: usize,
    /// What each pod requests, of a node's four cores.
    cpu: &'static str,
    has_pdbs: bool,
    /// What is added to the spec of a workload's pods.
    spec: fn(&str) -> Value,
}

impl Cluster {
    fn roomy(nodes: usize) -> Self {
        Self {
            nodes,
            namespaces: 50,
            replicas: 10,
            cpu: "50m",
            has_pdbs: false,
            spec: |_| json!({}),
        }
    }

    fn full(nodes: usize) -> Self {
        Self { cpu: "132m", ..Self::roomy(nodes) }
    }

    fn workload(&self, index: usize) -> Vec<Value> {
        let (app, size) = (format!("w{index}"), self.replicas);
        let status = json!({"replicas": size, "updatedReplicas": size, "readyReplicas": size, "availableReplicas": size});
        let own = json!({"metadata": {"uid": format!("uid-{app}")}, "spec": {"replicas": size}, "status": status});
        let metadata = json!({"uid": format!("uid-{app}-abc"), "ownerReferences": [controller("Deployment", &app)]});
        let set = object(
            "ReplicaSet",
            &format!("{app}-abc"),
            json!({"metadata": metadata, "spec": {"replicas": size}}),
        );
        let pods = (index * size..(index + 1) * size).map(|it| {
            pod(&format!("{app}-{it}"), &format!("a{}", it % self.nodes), self.cpu)
                .with(json!({"spec": (self.spec)(&app)}))
                .into()
        });
        let all = [with(deployment(&app, 0), own), set]
            .into_iter()
            .chain(self.has_pdbs.then(|| pdb(&app, &app, 1)))
            .chain(pods);
        all.map(|it| {
            with(it, json!({"metadata": {"namespace": format!("n{}", index % self.namespaces)}}))
        })
        .collect()
    }

    fn planned(&self, policies: String) -> Shape {
        let namespaces = (0..self.namespaces)
            .map(|it| json!({"kind": "Namespace", "metadata": {"name": format!("n{it}")}}));
        let workloads =
            (0..self.nodes * PODS_PER_NODE / self.replicas).flat_map(|it| self.workload(it));
        let objects =
            namespaces.chain((0..self.nodes).map(labelled_node)).chain(workloads).collect();
        Shape { command: &["plan"], policies, objects }
    }

    fn recycled(&self, rest: &str) -> Shape {
        self.planned(resource("ClusterPodPolicy", "old", &format!("{OLD}{rest}")))
    }

    fn retired(&self, reasons: &str) -> Shape {
        self.planned(policy("a", reasons))
    }

    /// Under Cluster API, with a cheaper group on offer.
    fn launching(&self, reasons: &str) -> Shape {
        let mut shape =
            self.retired(&format!("{reasons}launch: {{}}, provider: {{clusterAPI: {{}}}}"));
        let names: Vec<_> = (0..self.nodes).map(|it| format!("a{it}")).collect();
        let own = group(
            "own",
            &on_offer(0, 10_000, "0.20"),
            &names.iter().map(String::as_str).collect::<Vec<_>>(),
        );
        shape.objects.extend(own.into_iter().filter(|it| it["kind"] != "Node"));
        shape.objects.extend(group("cheap", &on_offer(0, 10_000, "0.10"), &[]));
        shape
    }
}
