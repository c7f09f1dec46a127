//! What a pod asks of a node, as the least spec that `needs` reads back the same.

use std::cmp::Ordering;

use serde_json::{Value, json};
use sexton_core::model::{
    Needs, NodeTerm, NodeTest, PodTerm, Requirement, Resources, Spread, Toleration,
};

use super::UNMODELLED;
use super::selector::{encode_requirement, encode_selector};

const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

pub(super) fn add_to_spec(needs: &Needs, spec: &mut Value) {
    let lasting = needs.tolerations.iter().map(|it| toleration(it, None));
    let passing = needs.passing_tolerations.iter().map(|it| toleration(it, Some(0)));
    let labels = needs.node_selector.0.iter().filter_map(|(key, requirement)| match requirement {
        Requirement::In(values) => Some((key.as_str(), values.first()?.as_str())),
        _ => None,
    });
    let both = |required: Option<Value>, preferred: Vec<Value>| {
        let preferred = (!preferred.is_empty()).then_some(preferred);
        (required.is_some() || preferred.is_some())
            .then(|| json!({REQUIRED: required, PREFERRED: preferred}))
    };
    let pods = |terms: &[PodTerm], sign: i64| {
        let preferred = needs.preferences.pods.iter().filter(|it| it.0.signum() == sign);
        both(
(!terms.is_empty()).then(|| terms.iter().map(pod_term).collect()),
preferred.map(|(weight, term)| json!({"weight": weight.abs(), "podAffinityTerm": pod_term(term)})).collect(),
)
    };
    let preferred = needs
        .preferences
        .nodes
        .iter()
        .map(|(weight, term)| json!({"weight": weight, "preference": node_term(term)}));
    let nodes = both(needs.node_affinity.as_deref().map(encode_terms), preferred.collect());
    let (near, apart) = (pods(&needs.affinity, 1), pods(&needs.anti_affinity, -1));
    let has_affinity = nodes.is_some() || near.is_some() || apart.is_some();

    spec["resources"] = json!({"requests": encode_resources(&needs.requests)});
    spec["tolerations"] = lasting.chain(passing).collect();
    spec["nodeSelector"] =
        json!((!needs.node_selector.0.is_empty()).then(|| labels.collect::<Value>()));
    spec["affinity"] = json!(
        has_affinity
            .then(|| json!({"nodeAffinity": nodes, "podAffinity": near, "podAntiAffinity": apart}))
    );
    spec["topologySpreadConstraints"] = (needs.spread.iter().map(|it| spread(it, None)))
        .chain(needs.preferences.spread.iter().map(|it| spread(it, Some("ScheduleAnyway"))))
        .collect();
    spec["sexton.dev/unrequested"] = json!(Some(needs.unrequested).filter(|it| *it != [0, 0]));
    spec["preemptionPolicy"] = json!(needs.never_preempts.then_some("Never"));
    spec[UNMODELLED] = json!(needs.unmodelled);
    if let Some(volumes) = spec["volumes"].as_array_mut() {
        volumes.extend(
            needs.claims.iter().map(|name| json!({"persistentVolumeClaim": {"claimName": name}})),
        );
    }
    if let Some(container) = spec["containers"].get_mut(0) {
        let ports = needs.host_ports.iter().map(|it| {
            json!({"hostPort": it.port, "hostIP": it.address.map(|ip| ip.to_string()), "protocol": it.protocol})
        });
        container["ports"] = ports.collect();
    }
}

pub(super) fn encode_resources(resources: &Resources) -> Value {
    let unit = |name: &str| if name == "cpu" { "m" } else { "" };
    resources
        .iter()
        .map(|(name, amount)| (name.as_str(), format!("{amount}{}", unit(name))))
        .collect()
}

fn toleration(Toleration { key, value, effect }: &Toleration, seconds: Option<u32>) -> Value {
    let operator = value.is_none().then_some("Exists");
    json!({"key": key, "operator": operator, "value": value, "effect": effect, "tolerationSeconds": seconds})
}

pub(super) fn encode_terms(terms: &[NodeTerm]) -> Value {
    json!({"nodeSelectorTerms": terms.iter().map(node_term).collect::<Value>()})
}

fn node_term(NodeTerm(tests): &NodeTerm) -> Value {
    let (mut labels, mut fields) = (Vec::new(), Vec::new());
    for test in tests {
        match test {
            NodeTest::Label(key, it) => labels.push(encode_requirement(key, it)),
            NodeTest::Name(it) => fields.push(encode_requirement("metadata.name", it)),
            NodeTest::Compare(key, order, bound) => {
                let operator = if *order == Ordering::Greater { "Gt" } else { "Lt" };
                let values = Vec::from_iter(bound.map(|bound| bound.to_string()));
                labels.push(json!({"key": key, "operator": operator, "values": values}));
            }
        }
    }
    json!({"matchExpressions": labels, "matchFields": fields})
}

fn pod_term(term: &PodTerm) -> Value {
    json!({
        "labelSelector": term.selector.as_ref().map(encode_selector),
        "namespaces": term.namespaces,
        "namespaceSelector": term.namespace_selector.as_ref().map(encode_selector),
        "topologyKey": term.topology_key,
    })
}

fn spread(spread: &Spread, when: Option<&str>) -> Value {
    json!({
        "whenUnsatisfiable": when,
        "labelSelector": spread.selector.as_ref().map(encode_selector),
        "topologyKey": spread.topology_key,
        "maxSkew": spread.max_skew,
        "minDomains": spread.min_domains,
        "nodeAffinityPolicy": (!spread.honours_affinity).then_some("Ignore"),
        "nodeTaintsPolicy": spread.honours_taints.then_some("Honor"),
    })
}
