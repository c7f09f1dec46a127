use fixtures::objects::*;
use fixtures::world::verdicts;
use serde_json::json;
use sexton_core::expression::Expression;

fn judge(expression: &str, pod: Pod) -> Option<String> {
    verdicts(&format!("rules: [{{expression: {}}}]", json!(expression)), [pod]).pop()
}

fn subject() -> Pod {
    pod("web-1").annotated("example.com/team", "blue").failed("Evicted", ago("1h"))
}

#[test]
fn every_field_and_function_that_passes_the_check_also_runs() {
    for expression in [
        "pod.metadata.name == 'web-1' && pod.metadata.namespace == 'shop' && pod.metadata.uid != ''",
        "pod.metadata.labels.app == 'web' && 'app' in pod.metadata.labels && !has(pod.metadata.labels.tier)",
        "pod.metadata.labels.exists(key, key.startsWith('pod-')) && size(pod.metadata.labels) == 2",
        "pod.metadata.annotations['example.com/team'] in ['red', 'blue']",
        "!('absent' in pod.metadata.annotations) && pod.metadata.annotations[?'absent'].orValue('x') == 'x'",
        "pod.metadata.ownerReferences.exists_one(o, o.kind == 'ReplicaSet' && o.name.endsWith('abc') && o.apiVersion.contains('/'))",
        "pod.spec.nodeName.matches('^node-[0-9]+$') && !matches(pod.spec.nodeName, '^x')",
        "pod.spec.priority + 1 > 0.5 && !has(pod.spec.priorityClassName) && !pod.spec.?priorityClassName.hasValue()",
        "(pod.spec.containers + pod.spec.initContainers).all(c, c.name + '=' + c.image == 'app=app:1')",
        "pod.status.phase.lowerAscii() == 'failed' && pod.status.?reason.orValue('').upperAscii().trim() == 'EVICTED'",
        "pod.status.conditions.filter(c, c.type == 'Ready' && c.status == 'False' && !has(c.reason)).size() == 1",
        "pod.status.containerStatuses.exists(c, !c.ready && c.restartCount == 0 && c.state.terminated.exitCode == 137)",
        "!has(pod.status.containerStatuses[0].lastState.terminated) && pod.status.initContainerStatuses == []",
        "pod.status.containerStatuses[0].state.?waiting.reason.orValue('none') == 'none'",
        "int(pod.metadata.name.substring(pod.metadata.name.indexOf('-') + 1)) == 1 ? string(1) == '1' : false",
    ] {
        assert_eq!(judge(expression, subject()).as_deref(), Some("web-1 Remove"), "{expression}");
        assert_eq!(judge(&format!("!({expression})"), subject()), None, "{expression}");
    }
}

#[test]
fn a_mistake_is_refused_when_it_is_loaded() {
    let nested = "pod.spec.containers.all(a, pod.spec.containers.all(b, pod.spec.containers.all(c, a == b || b == c)))";
    for (expression, message) in [
        ("pod.status.phase ==", "at character"),
        ("!has(pod.metadata.lables.keep)", "did you mean `labels`?"),
        ("pod.spec.containers.exists(c, has(c.env))", "it can see: name, image"),
        ("object.status.phase == 'Failed'", "there is no variable `object`"),
        ("pod.status.phase", "gives a string, not true or false"),
        ("pod.metadata.labels.replicas != 3", "`!=` does not work on a string and a number"),
        ("pod.status.reason != null", "has()"),
        ("pod.metadata.name.startWith('a')", "did you mean `startsWith`?"),
        ("pod.metadata.name.matches('(')", "not a usable pattern"),
        ("pod.metadata.name.matches('(.{1000}){1000}')", "not a usable pattern"),
        ("pod.metadata.annotations.exists(k, k == 'a')", "by a constant key"),
        ("size(pod.metadata.annotations) == 0", "by a constant key"),
        ("[pod.metadata.name + pod.metadata.name].exists(x, x == '')", "only constants and fields"),
        (nested, "the limit is 100000"),
        (&"true && ".repeat(400), "the limit is 2048"),
        (&format!("{}true{}", "[".repeat(900), "]".repeat(900)), "at character"),
        (&format!("{}1 > 0", "1+".repeat(900)), ""),
    ] {
        let error = Expression::new(expression).unwrap_err().to_string();
        assert!(error.contains(message), "{expression}: {error}");
    }
}

#[test]
fn an_error_at_run_time_holds_the_pod_back() {
    assert_eq!(
        judge("pod.metadata.labels.tier != 'db'", subject()).unwrap(),
        "web-1 Block ExpressionError"
    );
    let crowded = (0..1000).fold(subject(), |pod, index| pod.label(&format!("l{index}"), "x"));
    let pairs = "pod.metadata.labels.all(a, pod.metadata.labels.all(b, a != '' && b != ''))";
    assert_eq!(judge(pairs, subject()).unwrap(), "web-1 Remove");
    assert_eq!(judge(pairs, crowded).unwrap(), "web-1 Block ExpressionError");
}
