//! A scanner that follows the documented contract, and one that breaks it in every way.

use fixtures::images::hex;
use serde_json::json;

use super::images;
use crate::support::command::Ran;
use crate::support::cri::{Container, Cri, image};
use crate::support::sandbox::until;

const CRITICAL: &str =
    r#"{"findings": [{"id": "X-1", "severity": "CRITICAL", "package": "p", "status": "fixed"}]}"#;

fn prune(cri: &Cri, script: &str, criteria: &str, rest: &str) -> Ran {
    let config = format!(
        "scanners: {{Own: {}}}",
        json!({"command": ["sh", "-c", script, "own"], "env": {"WORD": "set"}})
    );
    let spec =
        format!("rules: [{{names: ['r.test/*'], vulnerable: {{scanner: Own{criteria}}}}}]{rest}");
    images("prune", &cri.socket, cri.dir(), &config, &spec)
}

#[test]
fn a_command_gets_the_image_and_its_findings_are_named() {
    let cri = Cri::with(&["r.test/bad:1", "r.test/bad-running:1", "r.test/good:1"]);
    cri.state().containers.push(Container {
        id: "1".into(),
        image: "r.test/bad-running:1".into(),
        ..Container::default()
    });
    let script = format!(
        r#"echo "$1|$SEXTON_IMAGE_ID|$SEXTON_IMAGE_NAMES|$SEXTON_RUNTIME|$SEXTON_RUNTIME_ENDPOINT|$WORD" >>"$SEXTON_CACHE_DIR/calls"
        case $1 in *bad*) echo '{CRITICAL}';; *) echo '{{"findings": []}}';; esac"#
    );
    let pruned = prune(&cri, &script, "", "").ok();
    assert_eq!(
        pruned.images(&["reason", "outcome"]),
        ["bad-running:1 InUse", "bad:1 Matched Removed"]
    );
    for name in ["r.test/bad:1", "r.test/bad-running:1"] {
        assert_eq!(
            pruned.image(name)["findings"],
            serde_json::from_str::<serde_json::Value>(CRITICAL).unwrap()["findings"]
        );
    }
    let calls = std::fs::read_to_string(cri.dir().join("state/scanners/own/calls")).unwrap();
    let (digest, id) = (image("r.test/bad:1").digests.remove(0), hex("r.test/bad:1"));
    let first =
        format!("{digest}|{id}|r.test/bad:1 {digest}|cri-o|unix://{}|set", cri.socket.display());
    assert_eq!((calls.lines().next(), calls.lines().count()), (Some(first.as_str()), 3));
}

#[test]
fn when_every_scan_fails_nothing_goes_and_the_error_is_the_scanners() {
    let tags: Vec<_> = (0..10).map(|index| format!("r.test/app:{index}")).collect();
    let cri = Cri::with(&tags.iter().map(String::as_str).collect::<Vec<_>>());
    let script = format!("echo '{CRITICAL}'; echo 'cannot fetch the database' >&2; exit 1");
    let pruned = prune(&cri, &script, "", "").fails(1, "10 scans failed");
    assert_eq!(pruned.decisions(&["verdict", "reason"]), ["Block ScanFailed"; 10]);
    assert!(
        pruned.json()["errors"][0]["message"]
            .as_str()
            .unwrap()
            .ends_with("cannot fetch the database")
    );
    assert_eq!(cri.tags(), tags);
    // `keep` is the way out for an image that can never be scanned.
    prune(&cri, &script, "", ", keep: [r.test/app]").ok();
}

#[test]
fn a_report_that_breaks_the_contract_is_a_failed_scan() {
    let other = CRITICAL.replacen('{', &format!(r#"{{"imageId": "{}","#, hex("other")), 1);
    for (output, words) in [
        ("", "cannot be read"),
        ("{}", "missing field `findings`"),
        (&CRITICAL[..40], "cannot be read"),
        (&CRITICAL.replace("status", "state"), "unknown field `state`"),
        (&CRITICAL.replace("CRITICAL", "BAD"), "unknown variant `BAD`"),
        (&other, "which is another image"),
    ] {
        let cri = Cri::with(&["r.test/app:1"]);
        prune(&cri, &format!("echo '{output}'"), "", "").fails(1, words);
        assert_eq!(cri.tags().len(), 1);
    }
    let cri = Cri::with(&["r.test/app:1"]);
    prune(&cri, "cat /dev/zero", "", "").fails(1, "its report is above 128 MiB");
    let spec = "rules: [{vulnerable: {scanner: Own}}]";
    images("prune", &cri.socket, cri.dir(), "scanners: {Own: {command: [no-such-scanner]}}", spec)
        .fails(1, "cannot run no-such-scanner");
    cri.images("prune", spec).fails(2, "there is no scanner named Own");
}

#[test]
fn a_scan_that_takes_too_long_is_ended_with_all_that_it_started() {
    let cri = Cri::with(&["r.test/app:1"]);
    prune(
        &cri,
        "touch $TMPDIR/layer; echo $TMPDIR >scratch; sleep 600 & echo $! >child; wait",
        ", timeout: 10s",
        "",
    )
    .fails(1, "it took more than 10s");
    let [child, scratch] = ["child", "scratch"]
        .map(|it| std::fs::read_to_string(cri.dir().join("state/scanners/own").join(it)).unwrap());
    assert!(scratch.starts_with('/') && !std::path::Path::new(scratch.trim()).exists());
    until("the scanner's child to end", || {
        let mut status = std::process::Command::new("ps");
        let state = status.args(["-o", "stat=", "-p", child.trim()]).output().unwrap().stdout;
        state.trim_ascii().first().is_none_or(|state| *state == b'Z')
    });
    assert_eq!(cri.tags().len(), 1);
}
