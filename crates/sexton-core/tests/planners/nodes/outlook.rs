//! Where Sexton's extender lets a new pod go, in process.

use fixtures::objects::{ago, later, noon};
use fixtures::yard::{Yard, at_once, node, policy, with};
use serde_json::{Value, json};
use sexton_api::wire::decode_newcomer;
use sexton_core::node;
use sexton_core::time::Duration;

/// Under `expireAfter: 30d`, by name: when each leaves. `a-kept` is overdue and kept, and `z` is in no pool.
fn yard(rest: &str) -> Yard {
    let leaving_in = |name: &str, left: &str| {
        let created = ago("30d") + left.parse::<Duration>().unwrap();
        with(node(name), json!({"metadata": {"creationTimestamp": created}}))
    };
    let kept =
        with(node("a-kept"), json!({"metadata": {"annotations": {"sexton.dev/keep": "true"}}}));
    let nodes = [
        node("a-going"),
        node("a-now"),
        leaving_in("a-30m", "30m"),
        leaving_in("a-5h", "5h"),
        leaving_in("a-9d", "9d"),
        kept,
        node("z"),
    ];
    let mut yard =
        Yard::new(&(policy("a", &format!("expireAfter: 30d{rest}")) + &at_once("1")), nodes);
    yard.round();
    yard
}

fn advice(yard: &Yard, pod: &Value, nodes: &str) -> (String, Vec<i64>) {
    let outlook = yard.with_inputs(&yard.snapshot(), node::outlook);
    let pod = with(json!({"metadata": {"creationTimestamp": noon()}}), pod.clone());
    let stay = decode_newcomer(&pod.to_string()).unwrap().stay(Duration::hours(1), yard.now);
    let passed = nodes.split(' ').zip(outlook.filter(stay, nodes.split(' '))).filter(|it| it.1);
    (passed.map(|it| it.0).collect::<Vec<_>>().join(" "), outlook.scores(stay, nodes.split(' ')))
}

#[test]
fn a_pod_avoids_the_nodes_that_would_go_before_it_and_is_never_left_with_none() {
    let (yard, plain) = (yard(""), json!({}));
    let annotated = |key: &str, value: &str| json!({"metadata": {"annotations": {key: value}}});
    let (keep, deadline) = (
        |value| annotated("sexton.dev/keep", value),
        |seconds| json!({"spec": {"activeDeadlineSeconds": seconds}}),
    );
    let (all, until) = ("a-going a-now a-30m a-5h a-9d a-kept z", later("1d").to_string());
    for (pod, offered, passed) in [
        (&plain, all, "a-5h a-9d a-kept z"),
        (&deadline(600), all, "a-30m a-5h a-9d a-kept z"),
        (&deadline(6 * 3600), all, "a-9d a-kept z"),
        (&keep("6h"), all, "a-9d a-kept z"),
        (&keep("1m"), all, "a-5h a-9d a-kept z"),
        (&keep(&until), all, "a-9d a-kept z"),
        (&keep("false"), all, "a-5h a-9d a-kept z"),
        (&keep("true"), all, "a-kept z"),
        (&keep("for a while"), all, "a-kept z"),
        (&annotated("karpenter.sh/do-not-disrupt", "10d"), all, "a-kept z"),
        (&with(keep("true"), deadline(600)), all, "a-30m a-5h a-9d a-kept z"),
        (&keep("true"), "a-now a-30m a-5h a-9d", "a-5h a-9d"),
        (&plain, "a-going a-now a-30m", "a-30m"),
        (&plain, "a-going a-now", "a-now"),
        (&plain, "a-going", "a-going"),
        (&plain, "a-now unheard-of", "unheard-of"),
    ] {
        assert_eq!(advice(&yard, pod, offered).0, passed, "{pod} on {offered}");
    }
    assert_eq!(advice(&yard, &plain, all).1, [0, 0, 4, 10, 10, 10, 10]);
    assert_eq!(advice(&yard, &keep("true"), "a-5h a-9d z").1, [0, 9, 10]);
}

#[test]
fn a_policy_that_removes_nothing_steers_nothing() {
    for rest in [", dryRun: true", ", suspend: true"] {
        assert_eq!(advice(&yard(rest), &json!({}), "a-now z"), ("a-now z".into(), vec![10, 10]));
    }
}
