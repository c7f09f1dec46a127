//! The dashboard's page, in real Chromium and Firefox.

use fixtures::objects::{ago, pod};
use fixtures::{budget, policy, resource};
use lab::Lab;
use serde_json::{Value, json};

use super::browser::{Browser, ENGINES, ENTER, ESCAPE, Engine, RIGHT, TAB};
use super::dashboard::Dashboard;
use crate::support::sandbox::{Sandbox, until};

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
#[ignore = "needs Chromium and Firefox"]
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
    for browser in ENGINES.into_iter().map(Browser::start) {
        browser.visit(&dashboard.address);
        look_at_a_crowd(&browser);
    }
}

fn look_at_a_crowd(browser: &Browser) {
    browser.wait_for("#source", "15,001 pods");
    // Those that are due, or come due before the window closes on Saturday, go within the day.
    assert_eq!(browser.texts("#counts strong"), ["0", "7,796", "3,480", "1", "0"]);
    assert_eq!((browser.texts(".row").len(), browser.texts("#rolls .row").len()), (13, 1));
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
    browser.wait_for("#held", "Nothing here is held back by InvalidAnnotation");
    browser.click(".chip[aria-pressed=true]");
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
    browser.check_its_log();
}

#[test]
#[ignore = "needs Chromium"]
fn it_updates_itself_through_a_drain_an_image_run_a_removal_and_a_pause() {
    let sandbox = Sandbox::alone(Lab::builder().nodes(2));
    sandbox.install(&["--with-images"]);
    let dashboard = Dashboard::start(sandbox.command(&["dashboard"]));
    let browser = Browser::start(Engine::Chromium);
    browser.visit(&dashboard.address);
    browser.wait_for("#scan", "There is no policy yet");
    browser.wait_for("#scan summary", "2 nodes are empty");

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
    browser.check_its_log();
    drop((controller, dashboard));
    browser.wait_for(".banner", "does not answer");
}

/// Pods that a dry run and a nightly policy both match, 3,000 that only the dry run does, and some that are held.
fn of_two_fates() -> (Dashboard, tempfile::TempDir) {
    let done = |name: String, namespace| pod(&name).in_namespace(namespace).succeeded(ago("2h"));
    let crowd = (0..3000).map(|index| done(format!("job-{index:04}"), "ci"));
    let others =
        [("both-1", "shop"), ("both-2", "shop"), ("slow-1", "weekly"), ("soon-1", "zebra")]
            .map(|(name, namespace)| done(name.into(), namespace));
    let kept = done("kept-with-a-long-name-7d9c5b6f4-x2x7k".into(), "ci")
        .annotated("sexton.dev/keep", "true");
    let named = |name, namespaces, rest| {
        resource(
            "ClusterPodPolicy",
            name,
            &format!(
                "scope: {{namespaces: [{namespaces}]}}, rules: [{{name: done, phases: [Succeeded]}}], {rest}"
            ),
        )
    };
    let resources = named("trial", "shop, ci", "dryRun: true")
        + &named("nightly", "shop", "schedule: '0 2 * * *'")
        + &named("weekly", "weekly", "schedule: '0 2 * * thu'")
        + &named("hourly", "zebra", "schedule: '3 * * * *'")
        + &resource(
            "Budget",
            "no-changes-over-the-holidays",
            "target: Pods, limits: [{max: 0, schedule: '0 0 * * sat,mon', duration: 6h}]",
        );
    of_a_snapshot(
        &resources,
        &crowd.chain(others).chain([kept]).map(Value::from).collect::<Vec<_>>(),
    )
}

#[test]
#[ignore = "needs Chromium and Firefox"]
fn both_fates_show_every_view_has_an_address_and_all_of_it_works_by_keyboard_and_on_a_phone() {
    let (dashboard, _files) = of_two_fates();
    for browser in ENGINES.into_iter().map(Browser::start) {
        browser.visit(&dashboard.address);
        browser.wait_for("#source", "3,005 pods");
        see_both_fates(&browser);
        go_back_and_forth(&browser, &dashboard.address);
        use_the_keyboard(&browser, &dashboard.address);
        browser.check_its_log();
        look_through_a_phone(&browser, &dashboard.address);
    }
}

fn see_both_fates(browser: &Browser) {
    assert_eq!(browser.texts("#counts strong"), ["0", "3,002", "3", "4", "1", "0"]);
    assert_eq!(
        browser.texts("#held .name")[..4],
        ["zebra/soon-1", "shop/both-1", "shop/both-2", "weekly/slow-1"]
    );
    assert_eq!(browser.texts("#held .row:nth-of-type(2) .rule"), ["nightly/done", "trial/done"]);
    browser.click(".chip.Defer");
    browser.wait_until("document.querySelector('#held .count').innerText === '4'");
    browser.click(".chip.Defer");
    browser.type_in("#filter", "dry run shop");
    until("the rows of the dry run", || {
        browser.texts(".row .name") == ["shop/both-1", "shop/both-2"]
    });
    browser.wait_for("#next", "All that matches is held back");
    browser.click("#held .row");
    browser.wait_for("dialog[open] .verdict", "Delete, by nightly/done");
    assert!(browser.texts("dialog .verdict")[1].contains("in a dry run, by trial/done"));
}

fn go_back_and_forth(browser: &Browser, address: &str) {
    let link = browser.evaluate("location.hash");
    browser.post("/back", &json!({}));
    browser.wait_until("!document.querySelector('dialog').open && document.querySelector('#filter').value === 'dry run shop'");
    browser.post("/back", &json!({}));
    browser.wait_until("document.querySelector('#filter').value === '' && document.querySelectorAll('#next .row').length === 6");
    browser.visit(&format!("{address}/#q=soon-1"));
    until("the one row", || browser.texts(".row .name") == ["zebra/soon-1"]);
    browser.visit(&format!("{address}/?afresh{}", link.as_str().unwrap()));
    browser.wait_for("dialog[open] h2", "shop/both-1");
}

fn use_the_keyboard(browser: &Browser, address: &str) {
    let focused =
        || browser.evaluate("document.activeElement.querySelector('.name')?.innerText ?? null");
    browser.visit(address);
    browser.wait_for("#next .more", "2,994 more");
    for shown in [6, 24, 96, 384, 1536] {
        browser.type_in("#next .more", ENTER);
        until("the first new row", || focused() == format!("ci/job-{shown:04}"));
        browser.wait_until("(({top, bottom}) => bottom > 0 && top < innerHeight)(document.activeElement.getBoundingClientRect())");
    }
    assert_eq!(browser.evaluate("[document.querySelectorAll('#next .row').length, document.querySelector('#next .more')]"), json!([3000, null]));

    browser.visit(&format!("{address}/?afresh"));
    browser.wait_for(".lane", "no-changes-over-the-holidays");
    browser.evaluate("[...document.querySelectorAll('.load')].at(-1).focus()");
    browser.press(TAB);
    browser.wait_for(".caption", "frozen from Sat 26 Dec, 00:00 until Sat 26 Dec, 06:00");
    browser.press(RIGHT);
    browser.wait_for(".caption", "frozen from Mon 28 Dec");
    browser.click(".track .window");
    browser.wait_for(".caption", "frozen from Sat 26 Dec");
}

/// No window can be made as narrow as a phone, so the page is, with the rules for narrow screens switched on.
fn look_through_a_phone(browser: &Browser, address: &str) {
    let rules = "[...document.styleSheets[0].cssRules].filter(it => it.media)";
    browser.visit(address);
    browser.wait_for("#held .name", "kept-with");
    browser.evaluate(&format!("{rules}.forEach(it => it.media.mediaText = 'all'), document.documentElement.style.width = '320px'"));
    let too_narrow =
        "[...document.querySelectorAll('.what')].filter(it => it.clientWidth < 240).length";
    let cut = "[...document.querySelectorAll('html, .label *, .row')].filter(it => it.scrollWidth > it.clientWidth).map(it => it.innerText)";
    assert_eq!(browser.evaluate(&format!("[{too_narrow}, {cut}]")), json!([0, []]));
}

#[test]
#[ignore = "needs Chromium and Firefox"]
fn a_refresh_keeps_the_focus_and_the_selection() {
    let sandbox = Sandbox::new();
    sandbox.dead_pod("dead");
    let file = sandbox.file(&policy("rules: [{status: [Evicted], for: 30m}]"));
    let dashboard = Dashboard::start(sandbox.command(&["dashboard", "-f", &file]));
    for browser in ENGINES.into_iter().map(Browser::start) {
        let wait_for_a_refresh = |selector| {
            let before = browser.texts(selector);
            until("a refresh", || browser.texts(selector) != before);
        };
        browser.visit(&dashboard.address);
        browser.type_in("#next .row", ENTER);
        browser.wait_for("dialog[open] .verdict", "in this state for");
        browser.evaluate("getSelection().selectAllChildren(document.querySelector('dialog h2'))");
        wait_for_a_refresh("dialog .verdict");
        assert_eq!(
            browser.evaluate("String(getSelection())"),
            format!("{}/dead", sandbox.namespace)
        );
        browser.press(ESCAPE);
        browser.wait_until("document.activeElement.matches('#next .row') && location.hash === ''");
        wait_for_a_refresh("#next .why");
        assert_eq!(browser.evaluate("document.activeElement.matches('#next .row')"), true);
    }
}
