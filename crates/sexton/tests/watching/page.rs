//! The dashboard's page, in real Chromium.

use fixtures::objects::{ago, pod};
use fixtures::{budget, policy, resource};
use lab::Lab;
use serde_json::{Value, json};

use super::browser::Browser;
use super::dashboard::Dashboard;
use crate::support::sandbox::{Sandbox, until};

const ESCAPE: &str = "\u{e00c}";

fn of_a_snapshot(resources: &str, objects: &[Value]) -> (Dashboard, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let [policies, snapshot] = ["policies.yaml", "snapshot.json"]
        .map(|it| folder.path().join(it).to_str().unwrap().to_owned());
    std::fs::write(&policies, resources).unwrap();
    std::fs::write(&snapshot, json!({"kind": "List", "items": objects}).to_string()).unwrap();
    (
        Dashboard::offline(&[
            "-f",
            &policies,
            "--snapshot",
            &snapshot,
            "--at",
            "2026-12-25T12:00:00Z",
        ]),
        folder,
    )
}

#[test]
#[ignore = "needs Chromium"]
fn at_15000_pods_it_holds_a_few_rows_and_filters_explains_and_changes_its_theme() {
    let markup = "<img src=x onerror=alert(1)>\u{202e}";
    let crowd = (0..15_000).map(|index| {
        pod(&format!("web-{index}"))
            .of(&format!("app{}", index / 10))
            .born(ago(&format!("{}m", index % 4000)))
    });
    let odd = pod(markup)
        .owned_by(markup, markup)
        .annotated("sexton.dev/keep", markup)
        .failed(markup, ago("1h"));
    let resources = policy("rules: [{name: old, olderThan: 2d}]")
        + &budget("onlyDuring: [{schedule: '0 0 * * sat,mon', duration: 6h}]")
        + &resource(
            "Budget",
            "never",
            "target: Nodes, onlyDuring: [{schedule: '0 0 1 6 *', duration: 1h}]",
        );
    let (dashboard, _files) =
        of_a_snapshot(&resources, &crowd.chain([odd]).map(Value::from).collect::<Vec<_>>());
    let browser = Browser::open(&dashboard.address);
    browser.wait_for("#source", "15,001 pods");
    // Those that come due before the window closes on Saturday go within the day.
    assert_eq!(browser.texts("#counts strong"), ["0", "4,316", "3,480", "1", "0"]);
    assert_eq!(browser.texts(".row").len(), 12);
    assert_eq!(
        browser.evaluate(
            "[...document.querySelectorAll('.track .window')].map(it => [it.title, it.style.left])"
        ),
        json!([
            ["open from Sat 26 Dec, 00:00 until Sat 26 Dec, 06:00", "7.14%"],
            ["open from Mon 28 Dec, 00:00 until Mon 28 Dec, 06:00", "35.71%"]
        ])
    );
    browser.wait_for(".lane", "closed all week");
    browser.click("#next .more");
    until("more rows", || browser.texts("#next .row").len() == 24);

    browser.click(".chip.Block");
    browser.wait_for("#held .name", r"<img src=x onerror=alert(1)>\u{202e}");
    browser.click("#held .row");
    browser.wait_for("dialog[open] .verdict", "InvalidAnnotation");
    browser.wait_for("dialog[open] dd", "<img src=x");
    assert_eq!(browser.texts("img").len(), 1, "only the logo");
    browser.type_in("dialog[open] button", ESCAPE);

    browser.type_in("#filter", "SHOP/web-3999");
    until("one row", || browser.texts(".row .name") == ["shop/web-3999"]);
    browser.click("#held .row");
    browser.wait_for("dialog[open]", "Budget b");
    browser.wait_for("dialog[open] dd", "until Sat 26 Dec, 00:00");
    browser.click("dialog[open] button");

    let background = || browser.evaluate("getComputedStyle(document.body).backgroundColor");
    let first = background();
    browser.click("#theme");
    let second = background();
    assert_ne!(first, second);
    browser.post("/refresh", &json!({}));
    until("the filter and the theme to come back", || {
        browser.texts(".row .name") == ["shop/web-3999"] && background() == second
    });
    let foreign = browser.evaluate("performance.getEntriesByType('resource').filter(it => !it.name.startsWith(location.origin))");
    assert_eq!((foreign, browser.complaints()), (json!([]), json!([])));
}

#[test]
#[ignore = "needs Chromium"]
fn it_updates_itself_through_a_drain_an_image_run_a_removal_and_a_pause() {
    let sandbox = Sandbox::alone(Lab::builder().nodes(2));
    sandbox.install(&["--with-images"]);
    let dashboard = Dashboard::start(sandbox.command(&["dashboard"]));
    let browser = Browser::open(&dashboard.address);
    browser.wait_for("#next", "There is no policy");

    // Its finalizer keeps the drain in progress.
    let web = sandbox.deployment("web", 1, &json!({})).remove(0);
    sandbox.patch_pod(&web, &json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    let node = sandbox.pods()[0]["spec"]["nodeName"].as_str().unwrap().to_owned();
    let resources = policy("rules: [{name: evicted, status: [Evicted]}]")
        + &resource(
            "NodePolicy",
            "a",
            &format!(
                "selector: {{matchLabels: {{kubernetes.io/hostname: {node}}}}}, drift: {{labels: {{image: new}}}}, provider: {{deleteNode: {{}}}}"
            ),
        )
        + &resource("ImagePolicy", "images", "rules: [{unused: true}]");
    sandbox.kubectl(&["apply", "-f", "-"], &resources).ok();
    sandbox.dead_pod("dead");
    browser.wait_for("#next .name", "/dead");
    browser.wait_for("#next .name", &format!("node/{node}"));

    let controller = sandbox.controller(&["--worker-image=lab.test/sexton:1"]);
    browser.wait_for("#history .name", "/dead");
    browser.wait_for("#progress .row", "Evicting");
    browser.wait_for("#progress .row", "imagerun/images-1");
    for (row, words) in [
        ("#progress .row", "NodePolicy a"),
        ("#progress .row:last-child", "kubectl get imagerun images-1"),
        ("#history .row:last-of-type", "p/evicted (Delete)"),
    ] {
        browser.click(row);
        browser.wait_for("dialog[open]", words);
        browser.click("dialog[open] button");
    }
    sandbox.patch_pod(&web, &json!({"metadata": {"finalizers": null}}));
    browser.wait_for("#history .name", &format!("node/{node}"));
    sandbox.sexton(&["pause", "--reason", "<b>incident</b>"]).ok();
    browser.wait_for(".banner", "<b>incident</b>");
    assert_eq!(browser.complaints(), json!([]));
    drop((controller, dashboard));
    browser.wait_for(".banner", "does not answer");
}
