//! What Eraser's configuration removes once imported, and its ImageList served as it is.

use fixtures::images::hex;
use fixtures::objects::merge;
use serde_json::{Value, json};

use super::fleet::{Fate, Fleet, OWN};
use super::images_command;
use crate::support::command::{offline, run};
use crate::support::cri::Cri;
use crate::support::import::import;
use crate::support::import::import_nothing;
use crate::support::sandbox::{eventually, until};

const TAGS: [&str; 4] =
    ["r.test/app:1", "r.test/app:2", "r.test/base/os:1", "docker.io/library/alpine:3.7"];
const LIST: &str = "/apis/eraser.sh/v1/imagelists/imagelist";

fn list(images: &[&str]) -> String {
    let list = json!({"apiVersion": "eraser.sh/v1", "kind": "ImageList", "metadata": {"name": "imagelist"}, "spec": {"images": images}});
    format!("---\n{list}\n")
}

fn exclusions(text: &str) -> String {
    let metadata = json!({"name": "kept", "namespace": "eraser-system", "labels": {"eraser.sh/exclude.list": "true"}});
    format!(
        "---\n{}\n",
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a.json": text}})
    )
}

fn excluding(entry: &str) -> String {
    exclusions(&json!({"excluded": [entry]}).to_string())
}

fn config(version: &str, rest: &str) -> String {
    format!("---\n{{apiVersion: eraser.sh/{version}, kind: EraserConfig, {rest}}}\n")
}

fn pruned(input: &str) -> Vec<&'static str> {
    let cri = Cri::with(&TAGS);
    let mut policy = import(input).resources().remove(0);
    // Its node filter would need a cluster.
    merge(&mut policy, json!({"spec": {"dryRun": null, "nodes": null}}));
    run(images_command("prune", &cri.socket, cri.dir()), policy.to_string()).ok();
    TAGS.into_iter().filter(|tag| !cri.tags().iter().any(|it| it == tag)).collect()
}

#[test]
fn an_import_removes_the_images_that_eraser_would() {
    let [one, two, base, alpine] = TAGS;
    let collector = "components: {collector: {enabled: true}, scanner: {enabled: false}}";
    for (input, expected) in [
        (list(&[one, alpine]), vec![one, alpine]),
        // Eraser compares whole names, so a short one and a wildcard match nothing.
        (list(&[one, "alpine:3.7", "r.test/app:*", "r.test/app"]), vec![one]),
        (list(&[&format!("sha256:{}", hex(two))]), vec![two]),
        (list(&["*"]), TAGS.to_vec()),
        (list(&["*"]) + &excluding("r.test/base/*"), vec![one, two, alpine]),
        (list(&["*"]) + &excluding("r.test/*").replace("ConfigMap", "Configmap"), vec![alpine]),
        (list(&[one, two, base]) + &excluding("r.test/app:*"), vec![base]),
        (config("v1alpha1", collector) + &excluding(two), vec![one, base, alpine]),
        (config("v1alpha2", collector).replace("kind: EraserConfig,", ""), TAGS.to_vec()),
        (list(&["*"]) + &exclusions(r#"{"EXCLUDED": ["r.test/*"]}"#), vec![alpine]),
        (config("v1alpha3", collector) + &excluding("r.test/*"), vec![alpine]),
    ] {
        assert_eq!(pruned(&input), expected, "{input}");
    }
    import_nothing(&list(&["alpine:3.7"])).says(r#""alpine:3.7" is left out"#);
    offline(&["import", "-"], list(&["*"]) + &exclusions("{")).fails(2, "kept cannot be read");
}

#[test]
fn its_scanner_schedule_and_node_filter_are_carried_over_in_each_version_and_from_helm() {
    let scanner =
        "vulnerabilities: {severities: [CRITICAL], ignoreUnfixed: true}\ndeleteEOLImages: false";
    let parts = |scanner: &str| {
        format!(
            "manager: {{scheduling: {{repeatInterval: 12h}}, imageJob: {{successRatio: 0.8}}, nodeFilter: {{type: include, selectors: [pool=a]}}}}, \
             components: {{collector: {{enabled: true}}, scanner: {{enabled: true, config: {}}}}}",
            json!(scanner)
        )
    };
    let versions = ["v1alpha1", "v1alpha2", "v1alpha3"].map(|it| config(it, &parts(scanner)));
    for input in versions.into_iter().chain([format!("runtimeConfig: {{{}}}", parts(scanner))]) {
        let spec =
            import(&input).says("deleteFailedImages is not carried over").resources()[0]["spec"]
                .take();
        let vulnerable = json!({"scanner": "Trivy", "severities": ["CRITICAL"], "ignoreUnfixed": true, "endOfLife": false});
        assert_eq!(spec["rules"], json!([{"name": "vulnerable", "vulnerable": vulnerable}]));
        assert_eq!(json!([spec["schedule"], spec["successRatio"]]), json!(["@every 12h", 0.8]));
        assert_eq!(spec["nodes"]["include"][0], json!({"matchLabels": {"pool": "a"}}));
    }
    for (tag, expected) in [
        ("", json!([4, true, true])),
        ("v1.0.0", json!([1, true, false])),
        ("v1.4.1", json!([4, null, true])),
    ] {
        let values =
            format!("runtimeConfig: {{components: {{scanner: {{image: {{tag: '{tag}'}}}}}}}}");
        let scan = import(&values).resources()[0]["spec"]["rules"][0]["vulnerable"].take();
        assert_eq!(
            json!([
                scan["severities"].as_array().unwrap().len(),
                scan["ignoreUnfixed"],
                scan["endOfLife"]
            ]),
            expected,
            "{tag}"
        );
    }
    for (rest, words) in [
        (parts("vulnerabilities: {types: [os]}"), "cannot narrow a scan"),
        (
            parts("").replace("config:", "image: {repo: r.test/own}, config:"),
            "what the scanner r.test/own condemns",
        ),
        ("components: {collector: {enabled: false}}".into(), "its collector is off"),
    ] {
        import_nothing(&config("v1alpha3", &rest)).says(words);
    }
}

#[test]
fn an_image_list_is_served_with_its_counts_its_filter_label_and_its_exclusions() {
    let fleet = Fleet::of(4);
    fleet.sandbox.install(&["--with-images", "--with-eraser"]);
    fleet.patch_node("node-3", &json!({"metadata": {"labels": {"eraser.sh/cleanup.filter": ""}}}));
    fleet.apply(&(exclusions("{") + &list(&[TAGS[0]])));
    let controller = fleet.controller(&["--with-eraser"]);
    controller.wait_for_line(&json!({"message": "cannot serve the ImageList"}));
    let policies = || fleet.items(&format!("{OWN}/imagepolicies"));
    assert_eq!(policies(), [] as [Value; 0], "nothing goes while the exclusions cannot be read");

    fleet.apply(&excluding("r.test/base/*"));
    let finish = |failing: &str, counts: [u8; 3]| {
        until("the list's counts", || {
            std::thread::sleep(std::time::Duration::from_millis(200));
            fleet.play(|node| {
                if node == failing { Fate::fails("RemovalFailed") } else { Fate::succeeds() }
            });
            let status = fleet.get(LIST)["status"].take();
            json!([status["success"], status["failed"], status["skipped"]]) == json!(counts)
                && status["timestamp"].is_string()
        });
    };
    finish("node-1", [2, 1, 1]);
    let first = policies().remove(0);
    assert_eq!(
        json!([first["spec"]["rules"][0]["names"], first["spec"]["keep"]]),
        json!([[TAGS[0]], ["r.test/base/*"]])
    );
    assert!(!fleet.seen().visits.contains_key("node-3"));

    fleet.apply(&list(&["*"]));
    finish("", [3, 0, 1]);
    let only = eventually("the first policy to go", || <[Value; 1]>::try_from(policies()).ok());
    assert_eq!(only[0]["spec"]["rules"][0]["unused"], true);

    // An exclusion that is added while a run is open counts at once.
    fleet.apply(&list(&["*", TAGS[0]]));
    until("a worker", || !fleet.at_work().is_empty());
    fleet.apply(&excluding("r.test/app:2"));
    until("the new exclusion", || {
        policies().iter().any(|it| it["spec"]["keep"] == json!(["r.test/app:2"]))
    });
    // With no sign of Eraser in the namespace, its exclusions may be in another.
    fleet.sandbox.kubectl(&["delete", "configmap", "kept", "-n", "eraser-system"], "").ok();
    until("the run to be given up", || policies().is_empty());
    until("the cause to be logged", || {
        let lines = controller.lines(&json!({"message": "cannot serve the ImageList"}));
        lines.iter().any(|it| it["error"].to_string().contains("check --eraser-namespace"))
    });
    fleet.apply(&exclusions(r#"{"excluded": []}"#));
    until("the list to be served again", || policies().len() == 1);
    fleet.sandbox.lab.api().delete(LIST).unwrap();
    until("its policy to go with it", || policies().is_empty());
    controller.stop();
}
