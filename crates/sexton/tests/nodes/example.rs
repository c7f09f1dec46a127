//! The example provider and its policy, on a real control plane.

#[path = "../../../../examples/provider/main.rs"]
#[expect(dead_code, reason = "its main is for the command line")]
mod provider;

use std::sync::Arc;

use serde_json::json;

use super::pool::Pool;
use crate::support::repository;
use crate::support::sandbox::until;

#[test]
fn the_example_provider_launches_a_node_and_takes_it_back() {
    let pool = Pool::new();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let (address, lab) = (listener.local_addr().unwrap().to_string(), Arc::downgrade(&pool.lab));
    let kubectl = Arc::new(move || lab.upgrade().unwrap().kubectl());
    std::thread::spawn(move || runtime.block_on(provider::serve(listener, kubectl)));
    let policy =
        std::fs::read_to_string(repository().join("examples/provider/policy.yaml")).unwrap();
    let _controller =
        pool.controller(&["-f", &pool.file(&policy.replace("127.0.0.1:8080", &address))]);
    // Its nodes have no kubelet to wait for.
    let spec = json!({"nodeSelector": {"pool": "example"}, "terminationGracePeriodSeconds": 0});
    pool.replicas("web", 1, "7", json!({"spec": spec}));
    let node = pool.places("web", 1).remove(0);
    assert_eq!(pool.node(&node)["metadata"]["labels"]["sexton.dev/offering"], "medium");
    pool.scale("web", 0);
    until("the node to go", || pool.find_node(&node).is_none());
}
