//! The policies that `scan --policies` prints. They are text, since their comments are half of their use.

use sexton_api::API_VERSION;
use sexton_api::resource::{Identity, Kind, is_namespace};
use sexton_api::snapshot::Snapshot;
use sexton_core::scan::{Finding, STUCK_REASONS, Type, UNDERUSED_BELOW};
use sexton_core::time::Duration;

use super::scan::ScanView;

/// How long a dead pod may be left for its logs, the longest first.
const WAITS: [Duration; 3] = [Duration::hours(24), Duration::hours(1), Duration::minutes(10)];

struct Suggestion {
    comment: String,
    kind: Kind,
    name: &'static str,
    spec: String,
}

impl Suggestion {
    fn new(comment: String, kind: Kind, name: &'static str, spec: impl Into<String>) -> Self {
        Self { comment, kind, name, spec: spec.into() }
    }

    /// Applying it must change nothing that is in force.
    fn text(&self, namespace: Option<&str>, snapshot: &Snapshot) -> String {
        let Self { kind, name, spec, .. } = self;
        let name = namespace.map_or_else(|| (*name).to_owned(), |it| format!("{it}-{name}"));
        // A node with two policies is held, even if one of them is a dry run.
        let clashes =
            |it: &Identity| it.kind == *kind && (it.name == *name || *kind == Kind::NodePolicy);
        let kind = kind.as_str();
        if snapshot.resources.keys().any(clashes) {
            return format!(
                "\n# The {kind} {name} is left out, since it would clash with one that the cluster has.\n"
            );
        }
        let comment = self.comment.replace('\n', "\n# ");
        format!(
            "---\n# {comment}\napiVersion: {API_VERSION}\nkind: {kind}\nmetadata:\n  name: {name}\nspec:\n{spec}"
        )
    }
}

fn found(finding: Option<&Finding>) -> String {
    finding.map(|it| format!("{}. ", it.message)).unwrap_or_default()
}

pub(crate) fn text(scan: &ScanView, snapshot: &Snapshot) -> String {
    let namespace = snapshot.namespace.as_deref().filter(|it| is_namespace(it));
    let flags = namespace.map(|it| format!(" -n {it}")).unwrap_or_default();
    // Whoever has only one namespace cannot keep a ledger in another.
    let own = namespace.map(|it| format!(" -n {it} --state-namespace {it}")).unwrap_or_default();
    let steps = format!(
        "\
# Policies for this cluster, as it was at {}. Each is a dry run, and removes nothing.
#
# 1. Save them:         sexton scan{flags} --policies > policies.yaml
# 2. See what matches:  sexton plan{own} -f policies.yaml
# 3. Delete the dryRun line of each policy that you agree with.
# 4. Remove that once:  sexton run{own} -f policies.yaml --once
# 5. See what went:     sexton history{own}
#
# To keep them in force, install the controller (`sexton manifests --help`), and apply this file with kubectl.
",
        scan.at.whole_seconds()
    );
    let scope =
        namespace.map(|it| format!("  scope:\n    namespaces: [\"{it}\"]\n")).unwrap_or_default();
    let nodes = nodes(scan);
    let has_node_policies = snapshot.resources.keys().any(|it| it.kind == Kind::NodePolicy);
    let budgets = [
        Some(pod_budget(snapshot, &scope)),
        nodes.as_ref().filter(|_| !has_node_policies).map(|_| node_budget(snapshot)),
    ];
    let policies = [Some(dead_pods(scan, &scope)), stuck_pods(scan, &scope), nodes, images(scan)];
    policies
        .into_iter()
        .chain(budgets)
        .flatten()
        .fold(steps, |all, it| all + &it.text(namespace, snapshot))
}

/// With the longest wait that half of the dead pods are past already.
fn dead_pods(scan: &ScanView, scope: &str) -> Suggestion {
    let finding = scan.find(Type::DeadPods);
    let dead = finding.map_or(&[][..], |it| &it.objects);
    let suits = |wait: &Duration| {
        2 * dead.iter().filter(|it| it.since.is_some_and(|it| it + *wait <= scan.at)).count()
            >= dead.len()
    };
    let wait = WAITS.into_iter().find(suits).map_or_else(
        || {
            "      # Most have only just died. To have time to read their logs, add for: 1h.\n"
                .into()
        },
        |wait| format!("      # Their logs can be read for this long.\n      for: {wait}\n"),
    );
    let comment = format!(
        "{}A dead pod has Succeeded or Failed, and only its logs go with it.",
        found(finding)
    );
    let spec = format!(
        "  dryRun: true\n{scope}  rules:\n    - name: finished\n      phases: [Succeeded, Failed]\n{wait}"
    );
    Suggestion::new(comment, Kind::ClusterPodPolicy, "dead-pods", spec)
}

fn stuck_pods(scan: &ScanView, scope: &str) -> Option<Suggestion> {
    let comment = format!(
        "{}A new pod may fare better on another node.\nIf it does not, Sexton backs off and leaves its workload alone.",
        found(Some(scan.find(Type::StuckPods)?))
    );
    let scope =
        if scope.is_empty() { "  scope:\n    excludeNamespaces: [kube-system]\n" } else { scope };
    let reasons = STUCK_REASONS.join("\n        - ");
    let spec = format!(
        "  dryRun: true\n{scope}  rules:\n    - name: stuck\n      for: 1h\n      containerReasons:\n        - {reasons}\n"
    );
    Some(Suggestion::new(comment, Kind::ClusterPodPolicy, "stuck-pods", spec))
}

fn nodes(scan: &ScanView) -> Option<Suggestion> {
    let findings = [Type::EmptyNodes, Type::UnderusedNodes].map(|it| scan.find(it));
    findings.iter().flatten().next()?;
    let runs = |tool: &str| {
        scan.findings.iter().any(|it| it.r#type == Type::OtherTool && it.message.starts_with(tool))
    };
    let provider = if runs("Karpenter") {
        "    # Karpenter consolidates too, until its NodePools' budgets are 0.\n    karpenter: {}\n"
    } else if runs("Cluster API") {
        "    clusterAPI: {}\n"
    } else {
        "    # This drains a node and leaves it cordoned. Another provider would also take the machine away.\n    cordon: {}\n"
    };
    let comment = format!(
        "{}\nA node is drained only if all its pods fit elsewhere.",
        findings.map(found).concat().trim_end()
    );
    let spec = format!(
        "  dryRun: true\n  empty:\n    after: 10m\n  underutilized:\n    after: 30m\n    below: \"{UNDERUSED_BELOW}%\"\n  minNodes: 1\n  provider:\n{provider}"
    );
    Some(Suggestion::new(comment, Kind::NodePolicy, "spare-nodes", spec))
}

fn images(scan: &ScanView) -> Option<Suggestion> {
    let comment = format!(
        "{}Only images that can be pulled again go.",
        found(Some(scan.find(Type::UnusedImages)?))
    );
    let spec = "  dryRun: true\n  # It needs workers on the nodes: see `sexton manifests --with-images`. Delete the next line once they are set up.\n  suspend: true\n  schedule: \"0 3 * * *\"\n  rules:\n    - name: unused\n      unusedFor: 7d\n";
    Some(Suggestion::new(comment, Kind::ImagePolicy, "unused-images", spec))
}

fn pod_budget(snapshot: &Snapshot, scope: &str) -> Suggestion {
    let live = snapshot.cluster.pods().filter(|it| it.is_active()).count();
    let (at_once, hourly) = ((live / 20).clamp(1, 50), (live / 4).max(5));
    let comment = format!(
        "Every policy shares this. It is sized for {live} live pods, and dead ones do not count."
    );
    let spec = format!(
        "  target: Pods\n{scope}  limits:\n    - max: {at_once}\n    - max: {hourly}\n      per: 1h\n"
    );
    Suggestion::new(comment, Kind::Budget, "live-pods", spec)
}

/// It is a rate, since a limit at once would replace each pool's default, which may be lower.
fn node_budget(snapshot: &Snapshot) -> Suggestion {
    let nodes = snapshot.cluster.nodes().count();
    let spec =
        format!("  target: Nodes\n  limits:\n    - max: {}\n      per: 1h\n", (nodes / 10).max(1));
    let comment = format!(
        "How many of the {nodes} nodes may go in an hour. Each pool also keeps to 10% at once."
    );
    Suggestion::new(comment, Kind::Budget, "nodes", spec)
}
