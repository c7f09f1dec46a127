//! A pod policy, from what users write to what the planner takes.

use std::num::NonZeroU32;

use sexton_core::amount::Amount;
use sexton_core::expression::PATTERN_BYTES;
use sexton_core::pod::policy::{Action, Order, PodPolicy, PolicyId, Runs};
use sexton_core::pod::rule::Rule;
use sexton_core::pod::tenant;
use sexton_core::time::{Duration, Schedule, Time};

use super::problem::Problems;
use super::spec::{self, PodPolicySpec};
use super::values::{amount, positive_duration, sample_time, zone};
use super::{placement, rule, scope};
use crate::input::Path;

/// The result means nothing if any error was added to `problems`.
pub(super) fn pod_policy(
    id: PolicyId,
    created: Option<Time>,
    spec: PodPolicySpec,
    path: &Path,
    problems: &mut Problems,
) -> PodPolicy {
    let runs = runs(&spec, path, problems);
    let rule_count = spec.rules.len();
    let rules = rules(spec.rules, &id, &path.to("rules"), problems);
    let force = spec.force.unwrap_or(false);
    if force && rules.len() == rule_count && !rules.iter().any(Rule::asks_for_terminating) {
        let message = "only pods that a terminatingFor rule matches are ever forced";
        problems.key_error(&path.to("force"), message, "add such a rule, or leave force out");
    }
    let max_unavailable =
        spec.max_unavailable.and_then(|it| amount(&it, &path.to("maxUnavailable"), problems));
    let policy = PodPolicy {
        id,
        created,
        scope: scope::scope(spec.scope, scope::Of::Policy, &path.to("scope"), problems),
        rules,
        order: orders(spec.order.unwrap_or_default()),
        keep_newest: spec.keep_newest.unwrap_or(0),
        action: match spec.action {
            None | Some(spec::Action::Evict) => Action::Evict,
            Some(spec::Action::Delete) => Action::Delete,
            Some(spec::Action::Restart) => Action::Restart,
        },
        max_unavailable: max_unavailable.unwrap_or(Amount::Count(1)),
        allow: spec.allow.into_iter().flatten().collect(),
        runs,
        // Zero would be a force delete under another name.
        grace_period: positive_duration(
            spec.grace_period.as_ref(),
            &path.to("gracePeriod"),
            problems,
        ),
        notify_before: positive_duration(
            spec.notify_before.as_ref(),
            &path.to("notifyBefore"),
            problems,
        ),
        force,
        dry_run: spec.dry_run.unwrap_or(false),
        suspend: spec.suspend.unwrap_or(false),
        denied: Vec::new(),
        cannot_restart: None,
    };
    check_lifetimes(&policy, &path.to("rules"), problems);
    placement::check(&policy, path, problems);
    if policy.id.namespace.is_some() {
        problems.check(path, tenant::check(&policy));
    }
    policy
}

fn rules(specs: Vec<spec::Rule>, id: &PolicyId, path: &Path, problems: &mut Problems) -> Vec<Rule> {
    let mut rules: Vec<Rule> = Vec::new();
    let mut pattern_room = PATTERN_BYTES;
    for (index, spec) in specs.into_iter().enumerate() {
        let path = path.to(index);
        if id.namespace.is_none() {
            pattern_room = PATTERN_BYTES;
        }
        let Some(rule) = rule::rule(spec, index, &mut pattern_room, &path, problems) else {
            // Each further expression would only be refused for the same cause.
            if pattern_room == 0 && id.namespace.is_some() {
                break;
            }
            continue;
        };
        if rules.iter().any(|earlier| earlier.name() == rule.name()) {
            problems.error(&path.to("name"), "an earlier rule has the same name", "rename one");
        }
        rules.push(rule);
    }
    rules
}

fn runs(spec: &PodPolicySpec, path: &Path, problems: &mut Problems) -> Option<Runs> {
    let zone = zone(spec.time_zone.as_deref(), &path.to("timeZone"), problems);
    let Some(schedule) = &spec.schedule else {
        let chances = spec.rules.iter().enumerate().filter(|(_, rule)| rule.chance.is_some());
        let needy = (chances.map(|(index, _)| path.to("rules").to(index).to("chance")))
            .chain(spec.max_per_run.map(|_| path.to("maxPerRun")))
            .chain(spec.time_zone.as_ref().map(|_| path.to("timeZone")));
        for path in needy {
            problems.key_error(
                &path,
                "it needs a schedule",
                "add one, such as schedule: \"@hourly\"",
            );
        }
        return None;
    };
    let schedule = problems.check(&path.to("schedule"), Schedule::for_policy(schedule, zone))?;
    Some(Runs { schedule, max_per_run: spec.max_per_run.and_then(NonZeroU32::new) })
}

/// A replacement is born just after a tick, and so is just short of one whole gap at the next.
fn check_lifetimes(policy: &PodPolicy, path: &Path, problems: &mut Problems) {
    let Some(Runs { schedule, .. }) = &policy.runs else { return };
    let ticks = std::iter::successors(Some(sample_time()), |it| Some(schedule.next_after(*it)));
    let ticks: Vec<_> = ticks.skip(1).take(8).collect();
    let gap = ticks.windows(2).map(|it| it[1] - it[0]).min();
    let Some(gap) = gap.filter(|it| *it >= Duration::hours(1)) else { return };
    for (index, rule) in policy.rules.iter().enumerate() {
        if let Some((field, _)) = rule.lifetime().filter(|it| it.1 == gap) {
            let minutes = gap.seconds_rounded_up() / 60;
            let shorter = Duration::minutes(minutes - if minutes >= 120 { 60 } else { 10 });
            let message = format!(
                "a pod that is replaced at one run is not quite {gap} old at the next, so it goes at every second run"
            );
            problems.warn(
                &path.to(index).to(field),
                message,
                format!("for every run, write {shorter}"),
            );
        }
    }
}

/// A key that comes again breaks no tie, and is left out.
fn orders(specs: Vec<Order>) -> Vec<Order> {
    let mut orders = Vec::new();
    for key in specs {
        if !orders.contains(&key) {
            orders.push(key);
        }
    }
    orders
}
