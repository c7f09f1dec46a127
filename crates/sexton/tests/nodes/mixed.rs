//! A pool with all that real clusters hold is rolled by default settings, under an observer of its own.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use fixtures::objects::custom;
use fixtures::resource;
use fixtures::yard::with;
use lab::Api;
use serde_json::{Value, json};

use super::observer::observe;
use super::pool::{Pool, node_path};
use super::webhook::Service;
use crate::support::admission::review_evictions;
use crate::support::sandbox::{is_ready, until};

/// The labels that each Service would select by.
const SERVICES: [(&str, &str); 4] =
    [("app", "solo"), ("app", "pair"), ("app", "vm"), ("role", "primary")];

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn near(node: &str) -> Value {
    let term =
        json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
    json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]}})
}

/// Stands in for the operators of custom resources, which own pods directly.
#[derive(Clone)]
struct Operator {
    api: Api,
    namespace: String,
    serial: Arc<AtomicUsize>,
}

impl Operator {
    fn path(&self, rest: &str) -> String {
        format!("/api/v1/namespaces/{}/pods{rest}", self.namespace)
    }

    fn start(&self, app: &str, role: &str, spec: Value) -> String {
        let name = format!("{app}-{}", self.serial.fetch_add(1, Ordering::Relaxed));
        let metadata = json!({"name": name, "labels": {"app": app, "role": role}, "ownerReferences": [custom(app)]});
        let usual = json!({"nodeSelector": {"pool": self.namespace}, "containers": [{"name": "app", "image": "app:1"}]});
        self.api
            .post(&self.path(""), &json!({"metadata": metadata, "spec": with(usual, spec)}))
            .unwrap();
        name
    }

    /// Keeps two instances, and switches over only when the primary's node is cordoned.
    fn tend_the_database(&self) -> Option<()> {
        let list = self.api.get(&self.path("?labelSelector=app%3Ddb")).ok()?;
        let pods = list["items"].as_array()?;
        if pods.len() < 2 {
            self.start("db", "standby", json!({}));
        }
        let of_role =
            |role| pods.iter().find(|it| it["metadata"]["labels"]["role"] == role && is_ready(it));
        let is_cordoned = |pod: &Value| {
            Some(
                self.api.get(&node_path(text(&pod["spec"]["nodeName"]))).ok()?["spec"]["unschedulable"]
                    == true,
            )
        };
        let (primary, standby) = (of_role("primary")?, of_role("standby")?);
        if is_cordoned(primary)? && !is_cordoned(standby)? {
            for (pod, role) in [(standby, "primary"), (primary, "standby")] {
                let path = self.path(&format!("/{}", text(&pod["metadata"]["name"])));
                self.api
                    .merge_patch(&path, &json!({"metadata": {"labels": {"role": role}}}))
                    .ok()?;
            }
        }
        Some(())
    }

    fn run_the_database(self, while_alive: Weak<()>) {
        thread::spawn(move || {
            while while_alive.strong_count() > 0 {
                self.tend_the_database();
                thread::sleep(Duration::from_millis(200));
            }
        });
    }

    /// Starts another machine, and stops this one once that is up.
    fn migrate(self, machine: String) {
        thread::spawn(move || {
            let target = self.path(&format!("/{}", self.start("vm", "guest", json!({}))));
            until("the new machine", || is_ready(&self.api.get(&target).unwrap()));
            self.api.delete(&self.path(&format!("/{machine}"))).unwrap();
        });
    }
}

fn add_a_local_volume(pool: &Pool, node: &str) {
    let affinity = json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}]});
    let (modes, size) = (json!(["ReadWriteOnce"]), json!({"storage": "1Gi"}));
    let spec = json!({"accessModes": modes, "capacity": size, "local": {"path": "/mnt/disk"}, "nodeAffinity": {"required": affinity}});
    pool.lab
        .api()
        .post("/api/v1/persistentvolumes", &json!({"metadata": {"name": "disk"}, "spec": spec}))
        .unwrap();
    let spec = json!({"accessModes": modes, "resources": {"requests": size}, "volumeName": "disk"});
    pool.create("v1", "PersistentVolumeClaim", "data-ledger-0", json!({"spec": spec}));
    pool.workload("StatefulSet", "ledger", Some(0), json!({}));
    until("the claim to be bound", || {
        pool.list("api/v1", "persistentvolumeclaims")[0]["status"]["phase"] == "Bound"
    });
}

/// Notes each moment at which a Service has no Ready pod, or the step is stopped before its end.
fn watch_for_losses(pool: &Pool) -> Arc<Mutex<Vec<String>>> {
    let losses = Arc::<Mutex<Vec<String>>>::default();
    let seen = Arc::clone(&losses);
    observe(pool, pool.path("api/v1", "pods"), move |pods| {
        let has = |key: &str, value: &str, is: fn(&Value) -> bool| {
            pods.values().any(|it| it["metadata"]["labels"][key] == value && is(it))
        };
        let down = SERVICES.iter().filter(|(key, value)| !has(key, value, is_ready));
        seen.lock().unwrap().extend(down.map(|(_, value)| format!("{value} is down")));
        let is_cut_short = |it: &Value| {
            it["metadata"]["deletionTimestamp"].is_string() && it["status"]["phase"] != "Succeeded"
        };
        seen.lock()
            .unwrap()
            .extend(has("app", "step", is_cut_short).then(|| "the step was stopped".into()));
    });
    losses
}

#[test]
fn a_mixed_pool_is_rolled_with_nothing_lost_across_kills() {
    let pool = Pool::alone(14);
    let [work, disk, primary, guest, solo, pair, foreign] =
        [(); 7].map(|()| pool.maker.node("old"));
    let operator = Operator {
        api: pool.lab.api().clone(),
        namespace: pool.namespace.clone(),
        serial: Arc::default(),
    };
    let step = operator.start("step", "step", json!({"nodeName": work, "restartPolicy": "Never"}));
    add_a_local_volume(&pool, &disk);
    operator.start("db", "primary", json!({"nodeName": primary}));
    operator.start("db", "standby", json!({"nodeName": disk}));
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"role": "primary"}}});
    pool.create("policy/v1", "PodDisruptionBudget", "primary", json!({"spec": spec}));
    let machine = operator.start("vm", "guest", json!({"nodeName": guest}));
    let slow = json!({"annotations": {"lab.sexton.dev/ready-after": "1"}});
    for (app, count, node) in [("solo", 1, &solo), ("pair", 2, &pair)] {
        pool.replicas(
            app,
            count,
            "100m",
            json!({"metadata": slow, "spec": {"affinity": near(node)}}),
        );
        assert_eq!(pool.places(app, count), vec![node.clone(); count]);
    }
    pool.wait_for_ready_pods(7);
    pool.kubectl(&["cordon", &foreign], "").ok();

    let alive = Arc::new(());
    operator.clone().run_the_database(Arc::downgrade(&alive));
    let (migrated, migrator) = (Arc::<Mutex<BTreeSet<String>>>::default(), operator.clone());
    let asked = Arc::clone(&migrated);
    review_evictions(&pool, &machine, move |pod, is_dry| {
        if pod.starts_with("vm-") && !is_dry && asked.lock().unwrap().insert(pod.into()) {
            migrator.clone().migrate(pod.into());
        }
        pod.starts_with("vm-").then_some(429)
    });
    let (maker, taken) = (pool.maker.clone(), Mutex::new(BTreeSet::new()));
    let service = Service::start(move |body| {
        let name = text(&body["node"]["name"]);
        if taken.lock().unwrap().insert(name.to_owned()) {
            maker.lab.api().delete(&node_path(name)).unwrap();
            maker.node("new");
        }
        202
    });
    let losses = watch_for_losses(&pool);

    // A node's age cannot be set, so the selector is what keeps the successors from expiring.
    let spec = format!(
        "selector: {{matchLabels: {{image: old}}}}, expireAfter: 1s, {}",
        service.provider("")
    );
    let file = pool.file(&resource("NodePolicy", "pool", &spec));
    let start = || pool.controller(&["-f", &file, "--leader-elect=false"]);
    let reason_of = |node: &str| {
        let all =
            pool.sexton(&["plan", "-f", &file, "-o", "json"]).ok().decisions(&["name", "reason"]);
        all.iter().find_map(|it| it.strip_prefix(&format!("{node} "))).unwrap().to_owned()
    };
    let mut controller = Some(start());
    until("the nodes to be held", || {
        controller
            .iter()
            .any(|it| !it.lines(&json!({"message": "held back", "node": solo})).is_empty())
    });
    assert_eq!(
        [&work, &disk, &foreign, &solo].map(|it| reason_of(it)),
        ["ActiveJob", "LocalData", "OtherTool", "Budget"]
    );
    assert!(pool.retirements().is_empty() && pool.node(&foreign)["spec"]["unschedulable"] == true);

    pool.kubectl(&["uncordon", &foreign], "").ok();
    let old = || -> BTreeSet<_> {
        let old = pool.nodes().into_iter().filter(|it| it["metadata"]["labels"]["image"] == "old");
        old.map(|it| text(&it["metadata"]["name"]).to_owned()).collect()
    };
    let mut kills = BTreeSet::new();
    for left in (2..7).rev() {
        until("the next node to go", || {
            let stages = pool
                .retirements()
                .into_iter()
                .map(|it| (it["node"].to_string(), it["stage"].to_string()));
            if stages.filter(|it| kills.insert(it.clone())).count() > 0 {
                drop(controller.take());
                controller = Some(start());
            }
            old().len() <= left
        });
    }
    assert_eq!(old(), BTreeSet::from([work.clone(), disk.clone()]));

    pool.patch_pod(
        &step,
        &json!({"metadata": {"annotations": {"lab.sexton.dev/behaviour": "succeed"}}}),
    );
    until("the step's node to go", || {
        pool.find_node(&work).is_none() && pool.retirements().is_empty()
    });
    assert_eq!((old(), reason_of(&disk)), (BTreeSet::from([disk]), "LocalData".into()));
    assert_eq!(*losses.lock().unwrap(), [] as [String; 0]);
    assert!(migrated.lock().unwrap().contains(&machine) && kills.len() >= 5, "{kills:?}");
}
