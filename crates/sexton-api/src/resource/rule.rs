//! A pod rule, from what users write to what the planner takes.

use std::num::NonZeroU32;

use sexton_core::expression::Expression;
use sexton_core::model::annotation;
use sexton_core::pod::rule::{Chance, ConditionTest, Rule, RuleError, StateTest, Test, Ttl};

use super::names::{Name, warn_of_slips};
use super::problem::Problems;
use super::scope::texts;
use super::spec;
use super::values::{duration, positive_duration};
use crate::input::Path;

const COMMON_WORDS: [&str; 26] = [
    "Completed",
    "ContainerCreating",
    "ContainerStatusUnknown",
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "DeadlineExceeded",
    "ErrImageNeverPull",
    "ErrImagePull",
    "Error",
    "Evicted",
    "Failed",
    "ImagePullBackOff",
    "InvalidImageName",
    "NodeAffinity",
    "NodeShutdown",
    "OOMKilled",
    "OutOfcpu",
    "OutOfmemory",
    "OutOfpods",
    "Pending",
    "Running",
    "SchedulingGated",
    "Succeeded",
    "Terminated",
    "Terminating",
    "Unknown",
];

pub(super) fn rule(
    mut spec: spec::Rule,
    index: usize,
    pattern_room: &mut usize,
    path: &Path,
    problems: &mut Problems,
) -> Option<Rule> {
    let errors_before = problems.errors();
    let name = spec.name.take().unwrap_or_else(|| format!("rule-{}", index + 1));
    Name::Rule.check(&name, &path.to("name"), problems);
    let wait = duration(spec.r#for.as_ref(), &path.to("for"), problems);
    let tests = tests(&spec, pattern_room, path, problems);
    let placement = super::placement::placement(&mut spec, path, problems);
    let states = states(spec, path, problems);
    // A field that failed is left out above, and a rule without it would match more.
    if problems.errors() > errors_before {
        return None;
    }
    let rule = Rule::new(name.into(), states, wait, tests, placement);
    match rule {
        Err(error @ RuleError::Empty) => {
            problems.error(path, error, "add a field such as status or olderThan");
        }
        Err(error @ RuleError::WaitWithoutState) => {
            problems.key_error(&path.to("for"), error, "add status, or use olderThan for age");
        }
        Ok(_) => {}
    }
    rule.ok()
}

fn states(spec: spec::Rule, path: &Path, problems: &mut Problems) -> Vec<StateTest> {
    let mut words = |list: Option<Vec<String>>, key: &str| {
        let words = Name::Word.list(Some(list?), &path.to(key), problems);
        warn_of_slips(&words, &COMMON_WORDS, &path.to(key), problems);
        Some(texts(words))
    };
    let states = [
        words(spec.status, "status").map(StateTest::Status),
        words(spec.status_reasons, "statusReasons").map(StateTest::StatusReasons),
        words(spec.container_reasons, "containerReasons").map(StateTest::ContainerReasons),
        spec.phases.map(StateTest::Phases),
        spec.exit_codes.map(StateTest::ExitCodes),
        spec.conditions.map(|conditions| {
            let path = path.to("conditions");
            let tests = conditions.into_iter().enumerate();
            StateTest::Conditions(
                tests.map(|(i, it)| condition(it, &path.to(i), problems)).collect(),
            )
        }),
    ];
    states.into_iter().flatten().collect()
}

fn tests(
    spec: &spec::Rule,
    pattern_room: &mut usize,
    path: &Path,
    problems: &mut Problems,
) -> Vec<Test> {
    let mut length = |spec: &Option<_>, key: &str| duration(spec.as_ref(), &path.to(key), problems);
    let tests = [
        length(&spec.older_than, "olderThan").map(Test::OlderThan),
        length(&spec.since_start, "sinceStart").map(Test::SinceStart),
        length(&spec.unready_for, "unreadyFor").map(Test::UnreadyFor),
        length(&spec.terminating_for, "terminatingFor").map(Test::TerminatingFor),
        spec.restarts.as_ref().and_then(|restarts| {
            let path = path.to("restarts");
            let within = positive_duration(restarts.within.as_ref(), &path.to("within"), problems);
            let at_least =
                problems.check(&path.to("atLeast"), NonZeroU32::try_from(restarts.at_least))?;
            let Some(containers) = restarts.sum_of else {
                return Some(Test::Restarts { at_least, within });
            };
            if restarts.within.is_some() {
                problems.key_error(
                    &path.to("within"),
                    "a sum is over the pod's whole life",
                    "leave out within or sumOf",
                );
            }
            Some(Test::TotalRestarts {
                at_least,
                with_init: containers == spec::Containers::AllContainers,
            })
        }),
        spec.ttl.as_ref().and_then(|spec| ttl(spec, &path.to("ttl"), problems)).map(Test::Ttl),
        spec.chance.and_then(|chance| {
            let chance = Chance::new(chance).ok_or("it must be above 0, or no pod is ever drawn");
            problems.check(&path.to("chance"), chance).map(Test::Chance)
        }),
        (spec.expression.as_deref())
            .and_then(|source| {
                problems.check(&path.to("expression"), Expression::within(source, pattern_room))
            })
            .map(Test::Expression),
    ];
    tests.into_iter().flatten().collect()
}

fn ttl(spec: &spec::Ttl, path: &Path, problems: &mut Problems) -> Option<Ttl> {
    let annotation = spec.annotation.as_deref().unwrap_or(annotation::TTL);
    Name::LabelKey.check(&annotation.to_lowercase(), &path.to("annotation"), problems);
    let default = duration(spec.default.as_ref(), &path.to("default"), problems);
    let max = positive_duration(Some(&spec.max), &path.to("max"), problems)?;
    if default.is_some_and(|default| default > max) {
        problems.error(&path.to("default"), format!("it is above the max of {max}"), "raise max");
    }
    Some(Ttl { annotation: annotation.into(), default, max })
}

fn condition(spec: spec::Condition, path: &Path, problems: &mut Problems) -> ConditionTest {
    if spec.r#type.is_none() && spec.reason.is_none() {
        problems.error(
            path,
            "without a type or a reason it matches nearly every pod",
            "add type or reason",
        );
    } else if spec.status.is_none() && spec.reason.is_none() {
        let message = "a type alone matches every pod that has the condition, true or false";
        problems.error(path, message, "add status or reason");
    }
    ConditionTest {
        wait: duration(spec.r#for.as_ref(), &path.to("for"), problems).unwrap_or_default(),
        kind: spec.r#type.map(Into::into),
        status: spec.status,
        reason: spec.reason.map(Into::into),
    }
}
