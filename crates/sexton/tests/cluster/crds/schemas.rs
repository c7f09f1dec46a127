//! What the API server itself takes and refuses, on the oldest Kubernetes and on the usual one.

use std::fs;

use fixtures::resource;
use fixtures::world::source;
use lab::Lab;
use serde_json::{Value, json};
use sexton_api::{input, resource};

use crate::support::command::offline;
use crate::support::repository;
use crate::support::sandbox::Sandbox;

#[test]
fn the_oldest_kubernetes_that_the_chart_allows_takes_the_examples_and_refuses_mistakes() {
    let sandbox = Sandbox::alone(Lab::builder().controllers(false).nodes(0).oldest(true));
    let minor = sandbox.lab.api().get("/version").unwrap()["minor"].take();
    let stated = format!("kubeVersion: \">=1.{}.0-0\"", minor.as_str().unwrap());
    let chart = fs::read_to_string(repository().join("charts/sexton/Chart.yaml")).unwrap();
    assert!(chart.contains(&stated), "the lab's oldest is 1.{minor}, and the chart's is another");
    takes_the_examples_and_refuses_mistakes(&sandbox);

    // A new key adds to its rule's cost, so there must be room to spare.
    let crds = offline(&["manifests", "--only", "crds"], "").ok().stdout;
    for (_, mut crd) in input::documents(&source(&crds)[0]).unwrap() {
        double_rules(&mut crd);
        sandbox.kubectl(&["apply", "--dry-run=server", "-f", "-"], &crd.to_string()).ok();
    }
}

fn double_rules(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            if let Some(Value::String(rule)) = fields.get_mut("rule") {
                *rule = format!("({rule}) && ({rule})");
            }
            fields.values_mut().for_each(double_rules);
        }
        Value::Array(items) => items.iter_mut().for_each(double_rules),
        _ => {}
    }
}

#[test]
fn the_usual_kubernetes_takes_the_examples_and_refuses_mistakes() {
    let sandbox = Sandbox::alone(Lab::builder().controllers(false).nodes(0));
    takes_the_examples_and_refuses_mistakes(&sandbox);
}

/// Keys that CEL spells in another way, and objects that may be empty.
const RARE: [(&str, &str); 3] = [
    (
        "ClusterPodPolicy",
        "scope: {annotations: {a: b, c: [d]}}, rules: [{for: 1m, conditions: [{type: A, reason: B, for: 1m}]}]",
    ),
    ("NodePolicy", "launch: {}, provider: {clusterAPI: {namespace: a}}"),
    (
        "ImagePolicy",
        "rules: [{unused: true}], worker: {resources: {limits: {ephemeral-storage: 1Gi}}}",
    ),
];

const NODE_MISTAKES: [(&str, &str); 6] = [
    ("expireAfter: 1d, provider: {cordon: {}, deleteNode: {}}", "exactly one provider"),
    ("expireAfter: 1d, provider: {}", "spec.provider"),
    ("expireAfter: 1d, provider: {cordon: null}", "a key with no value"),
    ("expireAfter: 1d", "needs a provider"),
    ("launch: {batch: {idle: 1m, max: 59s}}, provider: {clusterAPI: {}}", "above max"),
    ("launch: {batch: {idle: 11s}}, provider: {clusterAPI: {}}", "above max"),
];

fn takes_the_examples_and_refuses_mistakes(sandbox: &Sandbox) {
    sandbox.install(&["--with-nodes", "--with-images"]);
    let send = |object: &Value| {
        let mut object = object.clone();
        let kind = object["kind"].as_str().unwrap().to_lowercase();
        let mut path = format!("{kind}s?dryRun=All").replace("policys", "policies");
        if kind == "podpolicy" {
            object["metadata"]["namespace"] = "default".into();
            path = format!("namespaces/default/{path}");
        }
        let sent = sandbox.lab.api().post(&format!("/apis/sexton.dev/v1alpha1/{path}"), &object);
        sent.map(drop).map_err(|error| error.to_string())
    };
    let written = |kind, spec: &str| -> Value {
        serde_saphyr::from_str(&resource(kind, "it", spec)).unwrap()
    };

    let examples = examples();
    assert!(examples.len() >= 20, "only {} examples were found", examples.len());
    for example in examples.into_iter().chain(RARE.map(|(kind, spec)| written(kind, spec))) {
        assert_eq!(send(&example), Ok(()), "{example}");
        for place in objects(&example["spec"], "/spec").into_iter().chain([String::new()]) {
            let mut mistake = example.clone();
            mistake.pointer_mut(&place).unwrap()["tpyo"] = json!("x");
            let refusal = send(&mistake).err().unwrap_or_default();
            assert!(refusal.contains("has an unknown key"), "{place} of {example}: {refusal}");
        }
    }

    for (spec, message) in NODE_MISTAKES {
        let refusal = send(&written("NodePolicy", spec)).err().unwrap_or_default();
        assert!(refusal.contains(message), "{spec}: {refusal}");
        offline(&["validate", "-f", "-"], resource("NodePolicy", "it", spec)).fails(2, "spec");
    }
    for batch in
        ["idle: 10s", "idle: 1m, max: 1m0s", "max: 1s", "idle: 0, max: 0", "idle: 1h, max: 1d"]
    {
        let spec = format!("launch: {{batch: {{{batch}}}}}, provider: {{clusterAPI: {{}}}}");
        assert_eq!(send(&written("NodePolicy", &spec)), Ok(()), "{batch}");
        offline(&["validate", "-f", "-"], resource("NodePolicy", "it", &spec)).ok();
    }
}

/// Each of Sexton's resources under `examples`.
fn examples() -> Vec<Value> {
    let folders = [".", "images", "nodes", "policies", "provider"];
    let files = folders
        .into_iter()
        .flat_map(|folder| fs::read_dir(repository().join("examples").join(folder)).unwrap())
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == "yaml"));
    let read = |path| resource::load(&source(&fs::read_to_string(path).unwrap()), Some("default"));
    files.flat_map(|path| read(path).resources).map(|checked| checked.object).collect()
}

/// The JSON pointer of each object whose keys are Sexton's, and not the user's to choose.
fn objects(value: &Value, here: &str) -> Vec<String> {
    let is_a_map = ["/matchLabels", "/labels", "/annotations", "/launch/limits", "/groupBy"]
        .iter()
        .any(|end| here.ends_with(end));
    match value {
        Value::Object(fields) if !is_a_map => {
            let inner = fields.iter().flat_map(|(key, it)| objects(it, &format!("{here}/{key}")));
            inner.chain([here.to_owned()]).collect()
        }
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(i, it)| objects(it, &format!("{here}/{i}")))
            .collect(),
        _ => Vec::new(),
    }
}
