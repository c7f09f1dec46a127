//! A mistake in a policy is refused with its place, its cause and what to do.

use fixtures::{budget, policy, resource};

use super::PODS;
use crate::support::command::offline;

#[test]
fn an_error_names_the_file_line_column_cause_and_cure() {
    let text = "apiVersion: sexton.dev/v1alpha1\nkind: ClusterPodPolicy\nmetadata:\n  name: tidy\nspec:\n  \
                scope:\n    namespcaes: [shop]\n  rules:\n    - status: Evicted\n";
    let ran = offline(&["validate", "-f", "-"], text).fails(2, "");
    assert_eq!(ran.stdout, "");
    assert_eq!(
        ran.stderr,
        "standard input:7:5: error: spec.scope.namespcaes: unknown key\n  |     namespcaes: [shop]\n  |     ^\n  \
         help: did you mean `namespaces`?\n\
         standard input:9:15: error: spec.rules[0].status: it must be a list, not text\n  |     - status: Evicted\n  \
         |               ^\n  help: write [\"Evicted\"]\n\
         error: the policies have errors, so nothing was done\n"
    );
}

/// Specs that must never be taken for a wider one, with a part of what is said about each.
pub(crate) const MISTAKES: [(&str, &str); 17] = [
    ("scop: {namespaces: [a]}, rules: [{olderThan: 1h}]", "did you mean `scope`?"),
    ("scope: {namespcaes: [a]}, rules: [{olderThan: 1h}]", "did you mean `namespaces`?"),
    (
        "scope: {selector: {matchLables: {a: b}}}, rules: [{olderThan: 1h}]",
        "did you mean `matchLabels`?",
    ),
    ("rules: [{olderThan: 1h, staus: [Evicted]}]", "did you mean `status`?"),
    ("rules: [{restarts: {atLeast: 1, withn: 1h}}]", "did you mean `within`?"),
    ("rules: [{olderThan: 1h}], dryrun: true", "did you mean `dryRun`?"),
    ("namespaces: [a], rules: [{olderThan: 1h}]", "it belongs under `scope`"),
    ("scope: {}, rules: [{olderThan: 1h}]", "spec.scope: it is empty"),
    ("scope: {namespaces: []}, rules: [{olderThan: 1h}]", "spec.scope.namespaces: it is empty"),
    (
        "scope: {namespaces: null, ownerKinds: [Job]}, rules: [{olderThan: 1h}]",
        "spec.scope.namespaces: it has no value",
    ),
    ("scope: null, rules: [{olderThan: 1h}]", "spec.scope: it has no value"),
    ("rules: [{olderThan: 1h, status: null}]", "spec.rules[0].status: it has no value"),
    ("rules: [{olderThan: 1h, status: ['']}]", "spec.rules[0].status[0]: it is empty"),
    ("rules: [{}]", "spec.rules[0]: it is empty"),
    ("rules: [{name: all}]", "it would match every pod"),
    ("scope: {excludeNamespaces: ['a,b']}, rules: [{olderThan: 1h}]", "one name to an entry"),
    (
        "scope: {excludeOwnerKinds: [Deployments]}, rules: [{olderThan: 1h}]",
        "did you mean `Deployment`?",
    ),
];

#[test]
fn every_kind_of_mistake_is_refused_by_every_command() {
    let others = [
        ("rules: []", "spec.rules: it is empty"),
        ("dryRun: true", "`rules` is missing"),
        ("rules: [{for: 5m, olderThan: 1h}]", "the rule names no state"),
        ("rules: [{olderThan: 1000000000}]", "write 1s if it meant nanoseconds"),
        ("rules: [{olderThan: -1h}]", "is negative"),
        ("rules: [{olderThan: 1 day}]", "unknown unit"),
        ("rules: [{phases: [failed]}]", "did you mean `Failed`?"),
        ("rules: [{conditions: [{type: Ready, status: False}]}]", "put it in quotes"),
        ("rules: [{conditions: [{type: Ready}]}]", "add status or reason"),
        ("rules: [{restarts: {atLeast: 0}}]", "out of range"),
        ("rules: [{chance: 0.5}]", "it needs a schedule"),
        ("rules: [{chance: 30}], schedule: '@daily'", "out of range"),
        ("rules: [{expression: 'pod.stauts.phase == 1'}]", "did you mean `status`?"),
        ("rules: [{name: a, olderThan: 1h}, {name: a, olderThan: 2h}]", "the same name"),
        ("rules: [{olderThan: 1h}], maxPerRun: 5", "it needs a schedule"),
        ("rules: [{olderThan: 1h}], maxUnavailable: '150%'", "not a count or a percentage"),
        ("rules: [{olderThan: 1h}], maxUnavailable: -1", "not a count or a percentage"),
        ("rules: [{olderThan: 1h}], schedule: '0 0 31 2 *'", "never fires"),
        (
            "rules: [{olderThan: 1h}], schedule: '@daily', timeZone: Europe/Berln",
            "such as Europe/Berlin",
        ),
        ("rules: [{olderThan: 1h}], gracePeriod: 0", "it must be above zero"),
        ("rules: [{olderThan: 1h}], force: true", "only pods that a terminatingFor rule matches"),
        ("rules: [{olderThan: 1h}], dryRun: 'true'", "without quotes"),
        ("rules: [{olderThan: 1h}], dryRun: true, dryRun: false", "given twice"),
        (
            "rules: [{olderThan: 1h}], scope: {selector: {matchExpressions: [{key: a, operator: NotIn}]}}",
            "need `values`",
        ),
        ("rules: [{olderThan: {{ .Values.age }} }]", "render the template first"),
    ];
    for (spec, message) in MISTAKES.into_iter().chain(others) {
        offline(&["validate", "-f", "-"], policy(spec))
            .fails(2, message)
            .fails(2, "standard input:5:");
    }
    let (spec, message) = MISTAKES[1];
    for command in [
        &["plan", "--snapshot", PODS][..],
        &["explain", "pod/evicted", "--snapshot", PODS],
        &["run", "--once"],
    ] {
        assert_eq!(
            offline(&[command, &["-f", "-"]].concat(), policy(spec)).fails(2, message).stdout,
            ""
        );
    }
}

#[test]
fn a_mistake_in_a_budget_is_refused_and_one_that_is_mostly_open_gets_a_warning() {
    for (spec, message) in [
        ("scope: {namespaces: [a]}", "it limits nothing"),
        ("limits: [{per: 1h}]", "`max` is missing"),
        ("limits: [{max: 1, per: 0}]", "above zero"),
        ("limits: [{max: 0, schedule: '@daily'}]", "it needs a duration"),
        ("limits: [{max: 5, duration: 1h}]", "for a rate, use per"),
        (
            "limits: [{max: 0, schedule: '@every 1h', duration: 1m}]",
            "a window opens on a whole minute",
        ),
        ("limits: [{max: 0, from: 2026-11-27}]", "is not a timestamp"),
        (
            "limits: [{max: 0, from: '2027-01-02T00:00:00Z', until: '2027-01-01T00:00:00Z'}]",
            "would never apply",
        ),
        ("limits: [{max: 1}], groupBy: Zone", "or {label: KEY}"),
        ("limits: [{max: 1}], groupBy: {label: zone, lable: x}", "or {label: KEY}"),
        ("limits: [{max: 1}], oneGroupAtATime: true", "add groupBy"),
    ] {
        offline(&["validate", "-f", "-"], budget(spec)).fails(2, message);
    }
    let mondays = budget("limits: [{max: '35%', schedule: '0 1 * * mon', duration: 4h}]");
    assert!(
        offline(&["validate", "-f", "-"], mondays)
            .ok()
            .stderr
            .contains("outside them this budget allows everything")
    );
}

#[test]
fn a_document_that_is_nearly_a_policy_is_refused_and_not_skipped() {
    let good = policy("rules: [{olderThan: 1h}]");
    for (text, message) in [
        (
            good.replace("ClusterPodPolicy", "ClusterPodPolicies"),
            "did you mean `ClusterPodPolicy`?",
        ),
        (good.replace("v1alpha1", "v2"), "write sexton.dev/v1alpha1"),
        (good.replace("kind: ", "knd: "), "it has no `kind`"),
        (good.clone() + "dryRun: true\n", "it belongs under `spec`"),
        (good.replace("name: p", "name: p, dryRun: true"), "it belongs under `spec`"),
        (good.replace("name: p", "name: Tidy Up"), "is not a name"),
        (good.replace("name: p", "name: a..b"), "is not a name"),
        (good.replace("name: p", "name: a.-b"), "is not a name"),
        (good.replace("name: p", "name: "), "metadata.name: it has no value"),
        (
            good.replace("name: p", "name:\u{a0}p"),
            "standard input:4:17: warning: this is a no-break space",
        ),
        (good.replace("name: p", "name: p, namespace: shop"), "use spec.scope.namespaces"),
        (good.repeat(2), "is also defined at standard input:2"),
        (good.replace("---\n", "").repeat(2), "put --- between resources"),
        (good.clone() + "status:\n\tphase: x\n", "indent with spaces"),
        ("# nothing\n---\n".into(), "there is no policy in standard input"),
    ] {
        offline(&["validate", "-f", "-"], text).fails(2, message);
    }
    let homeless = resource("PodPolicy", "p", "rules: [{olderThan: 1h}]");
    offline(&["plan", "--snapshot", PODS, "-f", "-"], homeless).fails(2, "add it, or pass -n");
}

#[test]
fn a_likely_slip_that_could_be_meant_gets_a_warning() {
    let spec = "scope: {ownerKinds: [Deamonset, TFJob]}, rules: [{status: [Evicetd, OutOfmemory]}]";
    let ran = offline(&["validate", "-f", "-"], policy(spec)).ok();
    assert_eq!(ran.stderr.matches("warning").count(), 2, "{}", ran.stderr);
    assert!(
        ran.stderr.contains("did you mean `DaemonSet`?")
            && ran.stderr.contains("did you mean `Evicted`?")
    );
}

#[test]
fn a_near_miss_that_would_lift_a_protection_is_refused() {
    let scoped = |scope: &str| policy(&format!("scope: {{{scope}}}, rules: [{{olderThan: 1h}}]"));
    let limited = |spec: &str| budget(&format!("{spec}, limits: [{{max: 1}}]"));
    let unless = |key: &str, value: &str| {
        format!("{{matchExpressions: [{{key: {key}, operator: NotIn, values: [{value}]}}]}}")
    };
    let pool = |spec: &str| {
        resource("NodePolicy", "n", &format!("{spec}, provider: {{clusterAPI: {{}}}}"))
    };
    let images =
        |spec: &str| resource("ImagePolicy", "i", &format!("{spec}, rules: [{{unused: true}}]"));
    let of_nodes = |reason: &str| {
        resource(
            "Budget",
            "b",
            &format!("target: Nodes, limits: [{{max: 0, reasons: [{reason}]}}]"),
        )
    };
    let beside = |rule: &str, reasons: &str| {
        policy(&format!("rules: [{{name: {rule}, olderThan: 1h}}]"))
            + &budget(&format!("limits: [{{max: 0, reasons: [{reasons}]}}]"))
    };
    let by_name = "kubernetes.io/metadata.name";
    for (text, meant) in [
        (scoped("excludeOwnerKinds: [Deamonset]"), "DaemonSet"),
        (scoped("excludeOwnerKinds: [Job, sts]"), "StatefulSet"),
        (scoped("excludeNamespaces: [kube-sytem]"), "kube-system"),
        (scoped(&format!("namespaceSelector: {}", unless(by_name, "kubesystem"))), "kube-system"),
        (
            scoped(&format!("selector: {}", unless("app.kubernetes.io/Name", "db"))),
            "app.kubernetes.io/name",
        ),
        (limited("scope: {ownerKinds: [StatefulSets]}"), "StatefulSet"),
        (limited("scope: {namespaces: [defualt]}"), "default"),
        (limited("groupBy: {label: topology.kubernetes.io/zones}"), "topology.kubernetes.io/zone"),
        (of_nodes("Drifed"), "Drifted"),
        (beside("recycle", "recylce"), "recycle"),
        (pool("launch: {limits: {nvidia.com/gpus: 8}}"), "nvidia.com/gpu"),
        (pool("drift: {labels: {kubernetes.io/arc: arm64}}"), "kubernetes.io/arch"),
        (images("nodes: {exclude: [{matchLabels: {kubernets.io/os: a}}]}"), "kubernetes.io/os"),
        (images("keep: ['registry.k8.io/*']"), "registry.k8s.io"),
    ] {
        offline(&["validate", "-f", "-"], text).fails(2, &format!("did you mean `{meant}`?"));
    }
    for text in [
        scoped("excludeOwnerKinds: [TFJob, CloneSet, daemonset, XStatefulSet, StatefulSet]"),
        scoped("excludeNamespaces: [kuma-system, tekton-system, 'kube-system*', 'default?']"),
        scoped(&format!("selector: {}", unless("node-role.kubernetes.io/controlplane", "a"))),
        of_nodes("drifted"),
        beside("tier-1", "tier-2, other"),
        beside("leaky", "leaks, leaky"),
        images("keep: ['gcr.io/*', 'nvcr.io/*', 'quay.io*', alpine]"),
    ] {
        assert_eq!(offline(&["validate", "-f", "-"], &text).ok().stderr, "", "{text}");
    }
}

#[test]
fn bad_usage_exits_with_2() {
    for (args, message) in [
        (&["plan", "--at", "tomorrow"][..], "not a timestamp"),
        (&["plan", "-n", "../secrets"], "lower-case letters"),
        (&["plan", "--namespace-only"], "needs -n"),
        (&["plan", "-f", "no-such-file"], "cannot read no-such-file"),
        (&["plan", "-f", "-", "--snapshot", "-"], "only once"),
        (&["plan"], "cannot use the kubeconfig"),
        (&["run", "--qps", "-1"], "or 0 for no limit"),
        (&["explain", "deployment/web"], "write pod/NAME"),
    ] {
        offline(args, "").fails(2, message);
    }
}
