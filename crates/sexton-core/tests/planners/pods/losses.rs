//! The work and the data that pod policies hold back, and what still goes.

use fixtures::objects::{Pod, ago, ended, noon, object, pod, running, waiting};
use fixtures::policy;
use fixtures::world::{World, verdicts};
use serde_json::{Value, json};

const OLD: &str = "rules: [{name: old, olderThan: 1d}], maxUnavailable: 9";
const SAFE: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";

/// Its reason code beside these others, which are too young to go, with `LastReplica` lifted.
fn reason(pod: Pod, others: impl IntoIterator<Item = Pod>, allow: &str) -> String {
    let others = others.into_iter().map(|it| it.born(ago("1m")));
    let all = verdicts(&format!("{OLD}, allow: [LastReplica, {allow}]"), others.chain([pod]));
    all.iter().find_map(|it| it.strip_prefix("it ")).unwrap().into()
}

fn initializing(restarts: u32, state: &Value, before: &Value) -> Pod {
    let status =
        json!({"name": "migrate", "restartCount": restarts, "state": state, "lastState": before});
    pod("it").unready(ago("3d")).with(json!({
        "spec": {"initContainers": [{"name": "migrate"}]},
        "status": {"phase": "Pending", "initContainerStatuses": [status]},
    }))
}

#[test]
fn work_is_judged_by_the_pods_shape_whatever_owns_it() {
    let (it, step) = (|| pod("it"), || pod("it").of_an_operator("run").running_once());
    let sibling = || vec![pod("other").of_an_operator("run").running_once()];
    let crash = ended("Error", 1, ago("2h"), ago("1h"));
    let sidecar =
        json!({"spec": {"initContainers": [{"name": "migrate", "restartPolicy": "Always"}]}});
    let of_volcano = json!({"metadata": {"ownerReferences": [{"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "name": "run", "controller": true}]}});
    let table = [
        (step(), vec![], true),
        (step().with(json!({"spec": {"restartPolicy": "OnFailure"}})), vec![], true),
        (step().annotated(SAFE, "true"), vec![], true),
        (step().unscheduled("Unschedulable"), vec![], true),
        (
            it().of_an_operator("run").with(json!({"spec": {"restartPolicy": "Always"}})),
            vec![],
            false,
        ),
        (step().succeeded(ago("2d")), sibling(), true),
        (step().failed("Evicted", ago("2d")), sibling(), true),
        (
            step().succeeded(ago("2d")).with(of_volcano.clone()),
            vec![pod("other").with(of_volcano)],
            true,
        ),
        (step().succeeded(ago("2d")), vec![], false),
        (step().owned_by("Pod", "driver").succeeded(ago("2d")), vec![pod("driver")], true),
        (step().owned_by("Pod", "driver").succeeded(ago("2d")), vec![], false),
        (
            it().of_an_operator("run")
                .succeeded(ago("2d"))
                .with(json!({"status": {"reason": "Terminated"}})),
            sibling(),
            false,
        ),
        (step().succeeded(ago("2d")), vec![pod("other").of_an_operator("another")], false),
        (it().of_an_operator("run").failed("Evicted", ago("2d")), sibling(), false),
        (
            it().owned_by("Job", "j").succeeded(ago("2d")),
            vec![pod("other").owned_by("Job", "j")],
            false,
        ),
        (initializing(0, &running(ago("1h")), &Value::Null), vec![], true),
        (initializing(1, &running(ago("1h")), &crash), vec![], false),
        (initializing(4, &waiting("CrashLoopBackOff"), &crash), vec![], false),
        (initializing(0, &waiting("ImagePullBackOff"), &Value::Null), vec![], false),
        (initializing(0, &running(ago("1h")), &Value::Null).with(sidecar), vec![], false),
    ];
    for (row, (pod, others, is_held)) in table.into_iter().enumerate() {
        let expected = if is_held { "Block ActiveJob" } else { "Remove" };
        assert_eq!(reason(pod.clone(), others.clone(), "LocalData"), expected, "row {row}");
        assert_eq!(reason(pod, others, "ActiveJob"), "Remove", "row {row}");
    }
}

#[test]
fn an_empty_dir_is_data_only_outside_the_places_for_scratch() {
    let data = [
        "/data",
        "/var/lib/mysql",
        "/prometheus",
        "/tmpl",
        "/tmp/../data",
        "/cache-keys",
        "/var/lib/queue/log",
        "/data/logs",
        r"C:\data",
    ];
    let scratch = [
        "/tmp",
        "/tmp/",
        "/var/tmp/x",
        "/run/app",
        "/var/run",
        "/dev/shm",
        "/var/cache/nginx",
        "/home/a/.cache",
        "/app/tmp",
        "/var/log/app",
        "/app/logs",
        "/scratch",
        "/tmp-dir",
        "/nginx-cache",
        r"C:\Temp",
    ];
    for (paths, expected) in [(&data[..], "Block LocalData"), (&scratch[..], "Remove")] {
        for path in paths {
            assert_eq!(
                reason(pod("it").mounting(path, json!({"emptyDir": {}})), [], "ActiveJob"),
                expected,
                "{path}"
            );
        }
    }
}

#[test]
fn a_host_path_is_data_unless_it_is_the_nodes_own() {
    let table = [
        ("/data/uploads", "", true),
        ("/var/lib/app", "DirectoryOrCreate", true),
        ("/mnt/disk", "Directory", true),
        ("/etcd-data", "", true),
        ("/home/app/db.sqlite", "File", true),
        ("/var/lib/docker/volumes/db", "", true),
        ("/tmp/../data", "", true),
        ("/usr/share/nginx/html", "", true),
        ("/usr/share/zoneinfo", "", false),
        ("/var/lib/store/engine-binaries", "", false),
        ("/", "", false),
        ("/etc/localtime", "", false),
        ("/var/log", "", false),
        ("/dev/fuse", "", false),
        ("/sys/fs/cgroup", "", false),
        ("/var/lib/kubelet/plugins", "", false),
        ("/opt/agent/agent.sock", "", false),
        ("/opt/agent/pipe", "Socket", false),
        ("/srv/disk", "BlockDevice", false),
    ];
    for (path, kind, is_held) in table {
        let it = pod("it").mounting("/x", json!({"hostPath": {"path": path, "type": kind}}));
        assert_eq!(
            reason(it, [pod("other")], "ActiveJob"),
            if is_held { "Block LocalData" } else { "Remove" },
            "{path}"
        );
    }
}

#[test]
fn files_hold_a_pod_only_where_they_may_be_the_only_copy() {
    let disk = || pod("it").mounting("/data", json!({"emptyDir": {}}));
    let host = || pod("it").mounting("/data", json!({"hostPath": {"path": "/srv/data"}}));
    let member = |pod: Pod| pod.owned_by("StatefulSet", "db");
    let claim = |read_only| json!({"spec": {"volumes": [{"name": "v", "emptyDir": {}}, {"name": "c", "persistentVolumeClaim": {"claimName": "c", "readOnly": read_only}}]}});
    let mount = json!([{"name": "v", "mountPath": "/data"}]);
    let second = |name: &str| json!({"spec": {"containers": [{"name": "app"}, {"name": name, "volumeMounts": mount}]}});
    let read_only = json!({"spec": {"containers": [{"name": "app", "volumeMounts": [{"name": "v", "mountPath": "/data", "readOnly": true}]}]}});
    let default = "kubectl.kubernetes.io/default-container";
    let table = [
        (disk(), vec![], true),
        (disk(), vec![pod("other")], false),
        (member(disk()), vec![member(pod("other"))], true),
        (member(disk()).with(claim(false)), vec![], false),
        (member(disk()).with(claim(true)), vec![], true),
        (disk().with(claim(false)), vec![], true),
        (disk().unready(ago("2d")), vec![], true),
        (disk().unscheduled("Unschedulable"), vec![], false),
        (disk().failed("Evicted", ago("2d")), vec![], false),
        (pod("it").mounting("/data", json!({"emptyDir": {"medium": "Memory"}})), vec![], false),
        (disk().with(read_only.clone()), vec![], false),
        (disk().with(second("linkerd-proxy")), vec![], false),
        (disk().with(second("database")), vec![], true),
        (disk().with(second("log-shipper")), vec![], false),
(disk().with(second("database")).annotated(default, "app"), vec![], true),
(pod("it").mounting("/data", json!({"hostPath": {"path": "/"}})).with(json!({"spec": {"containers": [{"name": "app", "volumeMounts": [{"name": "v", "mountPath": "/data", "subPath": "srv/db"}]}]}})), vec![], true),
        (disk().with(second("auth-proxy")).annotated(default, "auth-proxy"), vec![], true),
        (disk().annotated(SAFE, "true"), vec![], false),
        (disk().annotated(SAFE_VOLUMES, "cache, v"), vec![], false),
        (disk().annotated(SAFE_VOLUMES, "cache,vv"), vec![], true),
        (host().with(read_only), vec![], false),
        (host().annotated(SAFE_VOLUMES, "v"), vec![], false),
        (
            host().with(json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "node-0"}}})),
            vec![],
            false,
        ),
    ];
    for (row, (pod, others, is_held)) in table.into_iter().enumerate() {
        let expected = if is_held { "Block LocalData" } else { "Remove" };
        assert_eq!(reason(pod.clone(), others.clone(), "ActiveJob"), expected, "row {row}");
        assert_eq!(reason(pod, others, "LocalData"), "Remove", "row {row}");
    }
}

#[test]
fn a_hold_says_what_would_be_lost_and_the_narrowest_way_to_lift_it() {
    let world = World::new(&policy(OLD), [pod("it").mounting("/data", json!({"emptyDir": {}}))]);
    assert_eq!(
        world.plan(noon()).decisions[0].judgement.message(noon()),
        format!(
            "its files in the emptyDir v, at /data, would be lost; the annotation {SAFE_VOLUMES}: v lifts this, as does allow: [LocalData]"
        )
    );
}

#[test]
fn a_bare_pod_goes_if_it_says_that_it_is_safe_to_evict() {
    let pods = [pod("a").ownerless().annotated(SAFE, "true"), pod("b").ownerless()];
    assert_eq!(verdicts(OLD, pods), ["a Remove", "b Block Ownerless"]);
}

#[test]
fn a_restart_loses_no_siblings_files() {
    let host = |name| pod(name).mounting("/data", json!({"hostPath": {"path": "/srv/data"}}));
    let pods = [host("a").annotated(SAFE, "true"), host("b").born(ago("1m"))];
    let web = object("Deployment", "web", json!({"spec": {"replicas": 2}}));
    let world = World::new(&policy(&format!("{OLD}, action: Restart")), pods).with([web]);
    assert!(
        world.verdicts(noon()).contains(&"a Block CannotRestart".into()),
        "{:?}",
        world.verdicts(noon())
    );
}
