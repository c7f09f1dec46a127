//! The node ledger at its fullest.

use fixtures::agents::{Fault, metal};
use fixtures::cloud::offering;
use fixtures::machines::{group, on_offer};
use fixtures::resource;
use fixtures::yard::{Yard, node, pod, with};
use serde_json::{Value, json};
use sexton_api::state::Stored;
use sexton_core::node::Answer;

const CONFIG_MAP: usize = 1 << 20;

fn longest(stem: &str, index: usize) -> String {
    format!("{stem}{index:x>240}")
}

/// Every name is as long as it can be, every node is due and steered, and every call fails at length.
fn fullest(provider: &str, objects: Vec<Value>) -> usize {
    let spec = format!(
        "expireAfter: 1d, steer: true, launch: {{}}, empty: {{after: 1w}}, provider: {provider}"
    );
    let budgets = (0..3).map(|it| {
        resource(
            "Budget",
            &longest("b", it),
            "target: Nodes, groupBy: {label: rack}, limits: [{max: '100%'}, {max: 5000, per: 1w}]",
        )
    });
    let resources = resource("NodePolicy", &longest("p", 0), &spec) + &budgets.collect::<String>();
    let labels: Value =
        (0..8).map(|it| (format!("{it:x>200}.test/key"), json!("v".repeat(63)))).collect();
    let mut yard = Yard::new(&resources, objects)
        .selling([with(offering("large", 4, "1"), json!({"labels": labels}))]);
    let mut pods = Vec::new();
    for (index, node) in yard.objects.iter_mut().filter(|it| it["kind"] == "Node").enumerate() {
        node["metadata"]["labels"]["rack"] = format!("{index:x>63}").into();
        // Half are empty, and half need a successor.
        let name = node["metadata"]["name"].as_str().unwrap();
        let own = json!({"spec": {"nodeSelector": {"pool": "a"}}});
        pods.extend((index % 2 == 0).then(|| pod(&format!("w{index}-0"), name, "3").with(own)));
    }
    let mut yard = yard.and(pods);
    let failure = || Answer::Unknown("\"é".repeat(500));
    yard.provider = Box::new(move |_| failure());
    yard.cloud.answer = Box::new(move |_, _| failure());
    let mut most = 0;
    for _ in 0..14 {
        yard.run(1).skip("5s");
        most = most.max(yard.ledger.to_config_map("").data.unwrap()["ledger.json"].len());
    }
    assert!(yard.verdicts().iter().any(|it| it.ends_with("LedgerFull")));
    most
}

#[test]
fn the_fullest_ledger_fits_its_config_map() {
    let names: Vec<_> = (0..400).map(|it| longest("a", it)).collect();
    let of_machines = group(
        &"g".repeat(59),
        &on_offer(0, 999, "1"),
        &names.iter().map(String::as_str).collect::<Vec<_>>(),
    );
    for (provider, objects) in [
        ("{webhook: {url: 'http://localhost'}}", names.iter().map(|it| node(it)).collect()),
        ("{clusterAPI: {}}", of_machines),
    ] {
        let most = fullest(provider, objects);
        assert!((CONFIG_MAP / 3..CONFIG_MAP).contains(&most), "{provider}: {most}");
    }
}

#[test]
fn so_does_the_fullest_ledger_of_reboots() {
    let names: Vec<_> = (0..300).map(|it| longest("a", it)).collect();
    let spec = format!(
        "selector: {{matchLabels: {{pool: a}}}}, action: Reboot, reboot: {{atOnce: 300}}, reason: '{}'",
        "\"".repeat(200)
    );
    let budgets = (0..3).map(|it| {
        resource(
            "Budget",
            &longest("b", it),
            "target: Nodes, limits: [{max: '100%'}, {max: 5000, per: 1w}]",
        )
    });
    let resources = resource("Maintenance", &longest("m", 0), &spec) + &budgets.collect::<String>();
    let mut yard = Yard::new(&resources, names.iter().map(|it| metal(it, None)));
    yard.agents.faults = names.into_iter().map(|it| (it, Fault::Lost)).collect();
    yard.run(8).skip("1h");
    let size = yard.run(2).ledger.to_config_map("").data.unwrap()["ledger.json"].len();
    assert!(yard.stages().len() > 100 && size < CONFIG_MAP, "{} in {size}", yard.stages().len());
}
