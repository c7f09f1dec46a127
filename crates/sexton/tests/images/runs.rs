//! The largest run, on a real API server.

use fixtures::images::{Simulation, UNUSED, largest_report, policy};
use serde_json::json;
use sexton_api::resource::image_run;
use sexton_core::image::{Ending, Fault, ImageLedger, PodState, Run};

use crate::support::sandbox::Sandbox;

#[test]
fn the_api_server_takes_the_worst_run_of_5000_nodes_and_its_fullest_ledger() {
    let names = (0..5000).map(|index| format!("{}.{index}", "n".repeat(245)));
    let mut simulation = Simulation::new(names, &policy(UNUSED));
    let mut ledger = ImageLedger::default();
    while simulation.step(|slot| match slot.attempt {
        1 => PodState::Ended(Ending::Broke(Fault::new("OutOfcpu", ""))),
        _ => PodState::Ended(Ending::Reported(largest_report(&slot.node))),
    }) {
        if simulation.ledger.slots().len() > ledger.slots().len() {
            ledger = simulation.ledger.clone();
        }
    }
    let run = simulation.runs.remove(0).0;
    assert_eq!((run.status.counts.failed, ledger.slots().len()), (5000, 1000));

    let sandbox = Sandbox::alone(lab::Lab::builder().nodes(0).controllers(false));
    sandbox.install(&["--only", "crds"]);
    let api = sandbox.lab.api();
    api.create(&json!(sexton_api::state::Stored::to_config_map(&ledger, &sandbox.namespace)))
        .unwrap();
    let made = api.create(&image_run::create(&run.spec, None)).unwrap();
    let run = Run { status: run.status, ..image_run::decode(&made).unwrap() };
    let body = image_run::encode(&run, made["metadata"]["resourceVersion"].as_str().unwrap());
    let stored = api.put("/apis/sexton.dev/v1alpha1/imageruns/p-1/status", &body).unwrap();
    println!("the run takes {} bytes", stored.to_string().len());
    assert!(image_run::decode(&stored).unwrap() == run);
}
