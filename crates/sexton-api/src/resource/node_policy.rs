//! A node policy, from what users write to what the planner takes.

use serde::Deserialize;
use serde_json::{Value, json};
use sexton_core::amount::Amount;
use sexton_core::expression::Expression;
use sexton_core::model::ConditionStatus;
use sexton_core::node::{
    Drain, Drift, NodePolicy, Platform, Provider, Reason, Repair, Symptom, Underutilized,
};
use sexton_core::pod::policy::Protection;
use sexton_core::text::Text;

use super::launch::{check_fit, launching};
use super::names::{Name, warn_of_slips};
use super::node_spec::{self as spec, DrainProtection, NodePolicySpec};
use super::problem::Problems;
use super::provider::provider;
use super::scope::selector;
use super::slips::Known;
use super::values::{amount, duration, positive_duration, revision};
use super::{Kind, returning, structure};
use crate::input::Path;

/// The kubelet's own conditions, each with the status that a sound node has.
const SOUND: [(&str, ConditionStatus); 5] = [
    ("Ready", ConditionStatus::True),
    ("DiskPressure", ConditionStatus::False),
    ("MemoryPressure", ConditionStatus::False),
    ("NetworkUnavailable", ConditionStatus::False),
    ("PIDPressure", ConditionStatus::False),
];

/// Checks a well-formed spec. The result means nothing if any error was added to `problems`.
pub(super) fn check(
    name: Text,
    value: &Value,
    path: &Path,
    problems: &mut Problems,
) -> Option<NodePolicy> {
    let spec = problems.check(path, NodePolicySpec::deserialize(value))?;
    let before = problems.errors();
    let provider = spec
        .provider
        .map_or(Some(Provider::None), |it| provider(it, &path.to("provider"), problems));
    let policy = NodePolicy {
        name,
        revision: revision(value),
        selector: selector(spec.selector, &path.to("selector"), problems),
        control_plane: spec.control_plane.unwrap_or(false),
        // With zero, each successor would be due as it was born.
        expire_after: positive_duration(
            spec.expire_after.as_ref(),
            &path.to("expireAfter"),
            problems,
        ),
        empty_after: duration(
            spec.empty.map(|it| it.after).as_ref(),
            &path.to("empty").to("after"),
            problems,
        ),
        underutilized: spec
            .underutilized
            .and_then(|it| underutilized(&it, &path.to("underutilized"), problems)),
        drift: spec.drift.map(|it| drift(it, &value["drift"], &path.to("drift"), problems)),
        repair: spec.repair.map(|it| repair(it, &path.to("repair"), problems)),
        reboot: spec
            .reboot
            .map(|it| returning::reboot_of_a_policy(it, &path.to("reboot"), problems))
            .unwrap_or_default(),
        interruption: spec
            .interruption
            .map(|it| returning::interruption(it, &path.to("interruption"), problems)),
        maintenance: None,
        is_anothers: false,
        only: None,
        min_nodes: spec.min_nodes.unwrap_or(0),
        drain: Drain {
            heeds_skip: matches!(provider, Some(Provider::Machines(Platform::ClusterApi { .. }))),
            ..drain(spec.drain.unwrap_or_default(), &path.to("drain"), problems)
        },
        steer: spec.steer.unwrap_or(false),
        allows_other_autoscaler: (spec.launch.iter().flat_map(|it| it.allow.iter().flatten()))
            .any(|it| *it == spec::LaunchProtection::OtherAutoscaler),
        launch: spec.launch.map(|it| launching(it, &path.to("launch"), problems)),
        remove_first: spec.remove_first.unwrap_or(false),
        dry_run: spec.dry_run.unwrap_or(false),
        suspend: spec.suspend.unwrap_or(false),
        is_invalid: false,
        provider: provider?,
    };
    let gives_up = Reason::ALL.into_iter().any(|it| !it.returns() && policy.asks_for(it));
    if policy.provider == Provider::None
        && (gives_up || policy.launch.is_some() || policy.remove_first)
    {
        problems.error(
            path,
            "`provider` is missing",
            "add it: only reboot and interruption need none",
        );
        return Some(policy);
    }
    check_fit(&policy, path, problems);
    let has_work = policy.launch.is_some() && !policy.provider.is_karpenter()
        || Reason::ALL.into_iter().any(|it| policy.asks_for(it));
    if problems.errors() == before && !has_work {
        let help = "add expireAfter, empty, underutilized, drift, repair, reboot or interruption";
        problems.error(path, "it gives no reason to retire a node", help);
    }
    Some(policy)
}

/// What an invalid policy still claims: the nodes of its selector, if that can be read.
pub(super) fn salvage(name: Text, spec: &Value) -> Option<NodePolicy> {
    let (path, mut problems) = (Path::default(), Problems::default());
    let claim =
        json!({"selector": spec["selector"], "expireAfter": "1s", "provider": {"cordon": {}}});
    structure::check(&claim, Kind::NodePolicy.spec_schema(), &path, &mut problems);
    let policy = check(name, &claim, &path, &mut problems).filter(|_| problems.errors() == 0)?;
    let suspend = spec["suspend"] == true;
    Some(NodePolicy { expire_after: None, dry_run: true, is_invalid: true, suspend, ..policy })
}

fn underutilized(
    spec: &spec::Underutilized,
    path: &Path,
    problems: &mut Problems,
) -> Option<Underutilized> {
    let below = spec.below.as_ref().and_then(|it| {
        if let Amount::Percent(percent @ 1..) = amount(it, &path.to("below"), problems)? {
            return Some(percent);
        }
        problems.error(
            &path.to("below"),
            "it must be a percentage above zero",
            "write it like \"50%\"",
        );
        None
    });
    Some(Underutilized { after: duration(Some(&spec.after), &path.to("after"), problems)?, below })
}

fn drift(spec: spec::Drift, value: &Value, path: &Path, problems: &mut Problems) -> Drift {
    let labels = spec.labels.into_iter().flatten().map(|(key, value)| {
        let path = path.to("labels").to(key.as_str());
        Name::LabelKey.check(&key, &path, problems);
        Known::Label.check(&key, &path, problems);
        Name::LabelValue.check(&value, &path, problems);
        (key.into(), value.into())
    });
    Drift {
        revision: revision(value),
        labels: labels.collect(),
        provider: spec.provider.unwrap_or(false),
        kubelet_version: spec
            .kubelet_version
            .and_then(|it| problems.check(&path.to("kubeletVersion"), it.parse())),
        // A block scalar ends in a line break, with which every node would have drifted.
        os_image: spec.os_image.map(|it| it.trim().into()),
        expression: (spec.expression)
            .and_then(|it| problems.check(&path.to("expression"), Expression::about_a_node(&it))),
    }
}

pub(super) fn symptoms(
    all: impl IntoIterator<Item = spec::Trigger>,
    path: &Path,
    problems: &mut Problems,
) -> Vec<Symptom> {
    let symptoms = all.into_iter().enumerate().map(|(index, spec)| {
        let (path, status) =
            (path.to("conditions").to(index), spec.status.unwrap_or(ConditionStatus::True));
        let known = SOUND.into_iter().find(|(kind, _)| kind.eq_ignore_ascii_case(&spec.r#type));
        Name::Word.check(&spec.r#type, &path.to("type"), problems);
        warn_of_slips(
            std::slice::from_ref(&spec.r#type),
            &SOUND.map(|it| it.0),
            &path.to("type"),
            problems,
        );
        if known.is_some_and(|(_, sound)| sound == status) {
            problems.error(
                &path.to("status"),
                "every sound node has that status",
                "name the status that means trouble",
            );
        }
        let wait = duration(spec.r#for.as_ref(), &path.to("for"), problems).unwrap_or_default();
        Symptom { kind: known.map_or(spec.r#type.as_str(), |it| it.0).into(), status, wait }
    });
    symptoms.collect()
}

pub(super) fn max_unhealthy(
    spec: Option<&super::spec::Amount>,
    path: &Path,
    problems: &mut Problems,
) -> Amount {
    spec.and_then(|it| amount(it, &path.to("maxUnhealthy"), problems))
        .unwrap_or(Amount::Percent(20))
}

fn repair(spec: spec::Repair, path: &Path, problems: &mut Problems) -> Repair {
    let conditions = spec.conditions.into_iter().map(|it| spec::Trigger {
        r#type: it.r#type,
        status: Some(it.status),
        r#for: Some(it.r#for),
    });
    Repair {
        conditions: symptoms(conditions, path, problems),
        max_unhealthy: max_unhealthy(spec.max_unhealthy.as_ref(), path, problems),
    }
}

impl DrainProtection {
    pub const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;

    pub fn lift(self, drain: &mut Drain) {
        let of_pods = match self {
            Self::Ownerless => Protection::Ownerless,
            Self::ActiveJob => Protection::ActiveJob,
            Self::LocalData => Protection::LocalData,
            Self::Pinned => Protection::Pinned,
            Self::NoRoom => Protection::NoRoom,
            Self::Tolerating => return drain.allows_tolerating = true,
            Self::Quorum => return drain.allows_no_quorum = true,
        };
        drain.allow.insert(of_pods);
    }
}

pub(super) fn drain(spec: spec::Drain, path: &Path, problems: &mut Problems) -> Drain {
    let mut default = Drain::default();
    spec.allow.into_iter().flatten().for_each(|it| it.lift(&mut default));
    let limit = path.to("maxUnavailable");
    let max_unavailable = spec.max_unavailable.and_then(|it| amount(&it, &limit, problems));
    if max_unavailable.is_some_and(|it| it.of(1) == 0) {
        problems.error(
            &limit,
            "with zero no Ready pod could ever move",
            "use 1 or more, or suspend the policy",
        );
    }
    Drain {
        timeout: positive_duration(spec.timeout.as_ref(), &path.to("timeout"), problems)
            .unwrap_or(default.timeout),
        volume_timeout: duration(spec.volume_timeout.as_ref(), &path.to("volumeTimeout"), problems)
            .unwrap_or(default.volume_timeout),

        max_unavailable,
        surge: spec.surge.unwrap_or(default.surge),
        force: spec.force.unwrap_or(false),
        ..default
    }
}
