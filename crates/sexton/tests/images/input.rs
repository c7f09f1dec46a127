//! Mistakes in a policy, a WorkerConfig or the flags. Each is refused, and nothing is removed.

use super::{UNUSED, images, images_command, policy};
use crate::support::command::{offline, run};
use crate::support::cri::Cri;

#[test]
fn a_mistake_in_a_policy_is_an_error_that_names_it() {
    let cri = Cri::with(&["r.test/app:1"]);
    let keep = |entry: &str| format!("{UNUSED}, keep: ['{entry}']");
    let with = |rest: &str| format!("{UNUSED}, {rest}");
    let many: Vec<_> = (0..900).map(|index| format!("r.test/{}:{index}", "a".repeat(80))).collect();
    for (spec, words) in [
        ("rules: [{name: all}]".into(), "would match every image"),
        ("rules: [{unused: false}]".into(), "in use is never removed"),
        ("rules: [{names: []}]".into(), "it is empty"),
        ("rules: [{names: ['']}]".into(), "it is empty"),
        ("rules: [{name: a, unused: true}, {name: a, unused: true}]".into(), "same name"),
        ("rules: [{unused: true, nmaes: [a:1]}]".into(), "did you mean `names`"),
        ("rules: [{unusedFor: 24}]".into(), "has no unit"),
        ("rules: [{unusedFor: -1h}]".into(), "negative"),
        ("rules: [{vulnerable: {}}]".into(), "it is empty"),
        ("rules: [{vulnerable: {severities: [critical]}}]".into(), "did you mean `CRITICAL`"),
        ("rules: [{vulnerable: {ignoreStatuses: [wont_fix]}}]".into(), "is not one of its values"),
        ("rules: [{unused: true, keep: [a]}]".into(), "unknown key"),
        (keep("Alpine:3"), "in lower case"),
        (keep("a:1, b:1"), "is not an image's name"),
        (keep(" alpine"), "is not an image's name"),
        (keep("alpine:"), "a tag has"),
        (keep("r.test/"), "end it with /*"),
        (keep("https://r.test/app"), "leave out the scheme"),
        (keep("r.test/(a|b)"), "only wildcards"),
        (keep("sha256:abc"), "an id has 12 to 64"),
        (keep("app@sha256:abc"), "a digest is"),
        (with(&format!("keep: {many:?}")), "the limit is 65536"),
        (
            "rules: [{vulnerable: {scanner: grype, ignoreStatuses: [fix_deferred]}}]".into(),
            "Grype has no such status",
        ),
        (with("nodes: {include: [{matchLabels: {pool: gpu}}]}"), "say which this is with --node"),
        (with("successRatio: 80"), "out of range"),
        (with("timeZone: UTC"), "needs a schedule"),
        (with("nodes: {exclude: [{}]}"), "it is empty"),
        (with("worker: {image: other}"), "unknown key"),
        (with("worker: {timeout: 0}"), "above zero"),
        (with("worker: {resources: {limits: {memory: 64MB}}}"), "is not a quantity"),
        (with("worker: {tolerations: [{value: a}]}"), "`key` is missing"),
    ] {
        cri.images("prune", &spec).fails(2, words);
    }
    assert_eq!(cri.tags().len(), 1);
    let warned = cri.images("plan", "rules: [{names: [r.test/app]}]").ok();
    assert!(warned.stderr.contains("it means only latest") && warned.images(&[]).is_empty());
    let policy =
        fixtures::resource("ImagePolicy", "p", "rules: [{vulnerable: {severities: [NEGLIGIBLE]}}]");
    let warned = crate::support::command::offline(&["validate", "-f", "-"], &policy).ok();
    assert!((warned.stderr + &warned.stdout).contains("Trivy has no such severity"));
}

#[test]
fn a_mistake_in_a_worker_config_or_the_flags_is_an_error_that_names_it() {
    let cri = Cri::with(&["r.test/app:1"]);
    for (config, words) in [
        ("sandboxImage: [a]", "workers.yaml:1:55: error: sandboxImage: unknown key"),
        ("sockets: [{path: run/a.sock}]", "not an absolute path"),
        ("scanners: {trivy: {offline: true}}", "write Trivy"),
        ("scanners: {Own: {env: {A: b}}}", "`command` is missing"),
        ("scanners: {Grype: {javaDatabase: a}}", "no such setting"),
    ] {
        images("prune", &cri.socket, cri.dir(), config, UNUSED).fails(2, words);
    }
    for (flags, words) in [
        (["-n", "shop"], "-n cannot narrow"),
        (["--context", "prod"], "with --node"),
        (["--node", "a&b"], "a node's name"),
        (["--runtime-timeout", "0"], "above zero"),
    ] {
        let mut command = images_command("prune", &cri.socket, cri.dir());
        command.args(flags);
        run(command, policy(UNUSED)).fails(2, words);
    }
    let pods = fixtures::policy("rules: [{olderThan: 0}]");
    run(images_command("prune", &cri.socket, cri.dir()), pods).fails(2, "no ImagePolicy");
    offline(&["images", "plan", "-f", "-", "--runtime-endpoint", "tcp://localhost:1"], "")
        .fails(2, "write unix:///PATH");
    assert_eq!(cri.tags().len(), 1);
}

#[test]
fn what_a_runtime_says_cannot_steer_a_terminal() {
    let cri = Cri::with(&["r.test/a\u{1b}[2Jb:1"]);
    let socket = format!("--runtime-endpoint={}", cri.socket.display());
    let state = format!("--state-dir={}", cri.dir().display());
    let ran = offline(&["images", "prune", "-f", "-", &socket, &state], policy(UNUSED)).ok();
    assert!(
        ran.stdout.contains("r.test/a\\u{1b}[2Jb:1")
            && ran.stderr.contains("1 of 2 images removed, 1.0 MB")
    );
    assert!(!(ran.stdout + &ran.stderr).contains('\u{1b}'));
}

#[test]
fn the_examples_are_valid() {
    assert_eq!(offline(&["validate", "-f", "examples/images"], "").ok().stderr, "");
}
