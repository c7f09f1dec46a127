//! The simulator beside the real kube-scheduler, on the same objects as the API server holds them.

use std::collections::BTreeMap;

use fixtures::placement::Objects;
use fixtures::random::Case;
use lab::{Api, Lab};
use serde_json::{Value, json};
use sexton_core::fit::NoRoom;

use crate::support::sandbox::{eventually, until};

/// How many clusters to try. A few are enough for every commit.
const CASES_VARIABLE: &str = "SEXTON_FIT_CASES";
const AT_ONCE: u64 = 150;

fn list(api: &Api, kind: &str, path: &str) -> Vec<Value> {
    let mut items: Vec<Value> =
        serde_json::from_value(api.get(path).unwrap()["items"].take()).unwrap();
    for item in &mut items {
        item["kind"] = kind.into();
    }
    items
}

fn in_parallel(cases: &[Case], work: impl Fn(&Case) + Sync) {
    std::thread::scope(|scope| {
        for share in cases.chunks(cases.len().div_ceil(6)) {
            scope.spawn(|| share.iter().for_each(&work));
        }
    });
}

/// Makes the clusters, and gives all that the API server then has.
fn set_up(api: &Api, cases: &[Case]) -> Vec<Value> {
    let class = json!({"metadata": {"name": "heavy"}, "handler": "heavy", "overhead": {"podFixed": {"cpu": "250m", "memory": "100Mi"}}});
    api.post("/apis/node.k8s.io/v1/runtimeclasses", &class).unwrap();
    in_parallel(cases, |case| {
        for object in &case.objects {
            let made = api.create(object).unwrap();
            // With no kubelet, it stays on its way out.
            if object["metadata"]["name"] == "p3" {
                api.delete(&format!(
                    "/api/v1/namespaces/{}/pods/p3",
                    made["metadata"]["namespace"].as_str().unwrap()
                ))
                .unwrap();
            }
        }
    });
    let claims = || list(api, "PersistentVolumeClaim", "/api/v1/persistentvolumeclaims");
    until("every claim to be bound", || claims().iter().all(|it| it["status"]["phase"] == "Bound"));
    let others = [
        ("Namespace", "/api/v1/namespaces"),
        ("Node", "/api/v1/nodes"),
        ("Pod", "/api/v1/pods"),
        ("PersistentVolume", "/api/v1/persistentvolumes"),
        ("CSINode", "/apis/storage.k8s.io/v1/csinodes"),
    ];
    others.into_iter().flat_map(|(kind, path)| list(api, kind, path)).chain(claims()).collect()
}

#[test]
fn it_never_says_fits_where_the_real_scheduler_leaves_the_pod_pending() {
    let count = std::env::var(CASES_VARIABLE).map_or(AT_ONCE, |it| it.parse().unwrap());
    let mut tally = BTreeMap::<String, usize>::new();
    for first in (0..count).step_by(AT_ONCE.try_into().unwrap()) {
        let cases: Vec<_> = (first..count.min(first + AT_ONCE)).map(Case::new).collect();
        let lab = Lab::builder().nodes(0).start().unwrap();
        let (api, before) = (lab.api(), set_up(lab.api(), &cases));
        in_parallel(&cases, |case| drop(api.create(&case.probe).unwrap()));
        let probes = || list(api, "Pod", "/api/v1/pods?fieldSelector=metadata.name%3Dprobe");
        let (cluster, waiting) = (Objects::read(&before), Objects::read(&probes()).ground());
        let ground = cluster.ground();
        let simulator = ground.simulator(&cluster.fleet);
        for pod_info in &waiting.pod_infos {
            let (namespace, verdict) = (&pod_info.key.namespace, simulator.candidates(pod_info));
            // The scheduler tries again as it catches up, so only a pod that fits is waited for.
            let placed = eventually(
                &format!("the scheduler to agree on {namespace} with {verdict:?}"),
                || {
                    let pod =
                        api.get(&format!("/api/v1/namespaces/{namespace}/pods/probe")).unwrap();
                    let node = pod["spec"]["nodeName"].as_str().map(str::to_owned);
                    let is_refused = pod["status"]["conditions"][0]["reason"] == "Unschedulable";
                    (node.is_some() || is_refused && verdict.is_err()).then_some(node)
                },
            );
            let outcome = match (verdict, placed) {
                (Ok(nodes), Some(node)) if nodes.iter().any(|it| **it == node) => "fits".into(),
                (Ok(_), _) => "fits, and the scheduler chose a node that it had ruled out".into(),
                (Err(NoRoom::Everywhere(obstacles)), placed) => {
                    // The other clusters' nodes all have a taint.
                    let mut own = obstacles
                        .iter()
                        .rev()
                        .map(|(it, _)| format!("{it:?}"))
                        .filter(|it| it != "Taint(\"case\")");
                    match placed {
                        Some(_) if own.any(|it| it.starts_with("ClaimInUse")) => {
                            "too cautious: a claim is on another node".into()
                        }
                        Some(_) => "too cautious".into(),
                        None => format!(
                            "fits nowhere: {}",
                            own.next().unwrap().split('(').next().unwrap()
                        ),
                    }
                }
                (Err(unknown), _) => panic!("{namespace}: {unknown}"),
            };
            *tally.entry(outcome).or_default() += 1;
        }
    }
    println!("{tally:#?}");
    let total = |start: &str| {
        tally.iter().filter(|(it, _)| it.starts_with(start)).map(|(_, it)| it).sum::<usize>()
    };
    assert_eq!(total(""), usize::try_from(count).unwrap());
    // Or a simulator that always said no would pass.
    assert!(tally["fits"] * 3 > total("") && total("fits nowhere") * 5 > total(""));
    assert!(total("too cautious") * 10 < total(""));
    assert!(total("fits, and the scheduler chose") * 50 < total(""));
}
