//! A NodePool's disruption settings: a NodePolicy, and a Budget for its nodes.

use serde_json::{Value, json};
use sexton_api::resource::Kind;
use sexton_core::text::shorten;
use sexton_core::time::{Duration, Schedule, ScheduleError};

use super::workload::text;
use super::{Importer, cron};
use crate::fields::{Fault, Fields};

const REASONS: [&str; 3] = ["Empty", "Underutilized", "Drifted"];

/// A duration, or `None` for `Never`.
fn wait(spec: &mut Fields, path: &str, default: Duration) -> Result<Option<Duration>, Fault> {
    match spec.take::<String>(path)?.as_deref() {
        None => Ok(Some(default)),
        Some("Never") => Ok(None),
        Some(text) => text.parse().map(Some).map_err(|error| spec.fault(path, error)),
    }
}

/// `None` if it never applies.
fn limit(mut budget: Fields) -> Result<Option<Value>, Fault> {
    let nodes = budget.take("nodes")?.map_or("10%".into(), |it| text(&it));
    let is_whole = |digits: &str| digits.bytes().all(|it| it.is_ascii_digit());
    let max = match nodes.strip_suffix('%').unwrap_or(&nodes) {
        digits if !is_whole(digits) => None,
        digits if nodes.ends_with('%') => {
            digits.parse::<u8>().ok().filter(|it| *it <= 100).map(|it| json!(format!("{it}%")))
        }
        digits => digits.parse::<i32>().ok().map(Value::from),
    };
    let max = max.ok_or_else(|| {
        budget.fault("nodes", format!("{:?} is no count or percentage", shorten(&nodes)))
    })?;
    let reasons: Option<Vec<String>> = budget.take("reasons")?;
    if let Some(other) = reasons.iter().flatten().find(|it| !REASONS.contains(&it.as_str())) {
        return Err(budget.fault("reasons", format!("{:?} is none of Karpenter's", shorten(other))));
    }
    let (schedule, length) = (budget.take::<String>("schedule")?, budget.duration("duration")?);
    if let Some(other) = budget.rest(1).first() {
        return Err(format!("{other}: Karpenter has no such field"));
    }
    let mut limit = json!({"max": max, "reasons": reasons});
    match (schedule, length) {
        (None, None) => {}
        (Some(schedule), Some(length)) => match Schedule::for_window(&schedule, None) {
            _ if schedule.contains('=') || cron::is_sextons_alone(&schedule) => {
                return Err(budget.fault(
                    "schedule",
                    "Karpenter takes no time zone, weekday 7 or range that wraps",
                ));
            }
            // Karpenter takes it for always active.
            Err(ScheduleError::NeverFires(_)) => {}
            Err(error) => return Err(budget.fault("schedule", error)),
            Ok(_) if length == Duration::ZERO => return Ok(None),
            Ok(_) => {
                (limit["schedule"], limit["duration"]) =
                    (schedule.into(), length.to_string().into())
            }
        },
        _ => return Err(budget.fault("schedule", "it and duration go together")),
    }
    Ok(reasons.is_none_or(|it| !it.is_empty()).then_some(limit))
}

impl Importer<'_> {
    pub(super) fn node_pool(&mut self) -> Result<(), Fault> {
        let (document, name) = (self.current, shorten(self.current.name()));
        let is_beta = match document.value["apiVersion"].as_str() {
            Some("karpenter.sh/v1") => false,
            Some("karpenter.sh/v1beta1") => true,
            _ => return Err("apiVersion: only karpenter.sh/v1 and v1beta1 are read".into()),
        };
        if name.is_empty() {
            return Err("metadata.name is missing".into());
        }
        let mut spec = Fields::new(document.value["spec"].clone(), "spec");
        let path = if is_beta { "disruption.expireAfter" } else { "template.spec.expireAfter" };
        let expiry = wait(&mut spec, path, Duration::hours(720))?
            .map(|it| it.max(Duration::seconds(1)).to_string());
        let is_of_fixed_size = spec.take::<u32>("replicas")?.is_some();
        let after = wait(&mut spec, "disruption.consolidateAfter", Duration::ZERO)?
            .filter(|_| !is_of_fixed_size);
        let quiet = after.map(|it| json!({"after": it.to_string()}));
        let takes_the_underused =
            match spec.take::<String>("disruption.consolidationPolicy")?.as_deref() {
                None | Some("WhenEmptyOrUnderutilized" | "WhenUnderutilized") => true,
                Some("WhenEmpty") => false,
                Some("Balanced") => {
                    self.warn(format!(
                        "{name}: consolidationPolicy Balanced is carried over only for empty nodes"
                    ));
                    false
                }
                Some(other) => {
                    return Err(spec.fault(
                        "disruption.consolidationPolicy",
                        format!("{:?} is none of Karpenter's", shorten(other)),
                    ));
                }
            };
        let mut budgets = spec.take("disruption.budgets")?.unwrap_or(vec![json!({})]);
        for budget in budgets.iter_mut().filter_map(Value::as_object_mut).filter(|_| is_beta) {
            if budget.shift_remove("reasons").is_some() {
                self.warn(format!(
                    "{name}: v1beta1 has no `reasons`, so that budget holds for every reason"
                ));
            }
        }
        let limits = self.limits(budgets);
        // A misspelt key may have been meant to hold removals back.
        if let Some(other) = spec.part("disruption")?.rest(1).first() {
            return Err(format!("{other}: this version of NodePool has no such field"));
        }
        let mut rest = spec.part("template.spec")?.rest(1);
        rest.extend(spec.rest(2));
        self.name_the_rest(&rest, "since Karpenter goes on launching the pool's nodes");
        if is_beta {
            self.warn(format!("{name}: with v1beta1 no successor is launched first"));
        }
        if limits.contains(&json!({"max": 0, "reasons": null})) {
            self.warn(format!("{name}: a budget allows no node to go, ever. If that is only to stop Karpenter, change the Budget"));
        }

        let selector = json!({"matchLabels": {"karpenter.sh/nodepool": document.name(), "karpenter.sh/initialized": "true"}});
        let policy = json!({
            "selector": selector,
            "expireAfter": expiry,
            "empty": quiet,
            "underutilized": quiet.as_ref().filter(|_| takes_the_underused),
            "drift": {"provider": true},
            "launch": (!is_beta && !is_of_fixed_size).then_some(json!({})),
            // From v1 on, Karpenter waits for no successor of a node that has expired.
            "removeFirst": (expiry.is_some() && !is_beta).then_some(true),
            "drain": {"allow": ["Ownerless"]},
            "provider": {"karpenter": {}},
        });
        let name = format!("karpenter-{name}");
        self.emit(Kind::NodePolicy, &name, policy)?;
        self.emit(
            Kind::Budget,
            &name,
            json!({"target": "Nodes", "scope": {"selector": selector}, "limits": limits}),
        )
    }

    fn limits(&mut self, budgets: Vec<Value>) -> Vec<Value> {
        let each = budgets.into_iter().enumerate().map(|(index, it)| {
            limit(Fields::new(it, &format!("spec.disruption.budgets[{index}]")))
        });
        let mut limits: Vec<_> =
            each.filter_map(Result::transpose).collect::<Result<_, _>>().unwrap_or_else(|why| {
                self.warn(format!(
                    "{why}. Karpenter then allows no node of the pool to go, and so does the Budget"
                ));
                vec![json!({"max": 0})]
            });
        // Without one that always holds, Sexton would add its own 10%.
        if limits.iter().all(|it| !(it["reasons"].is_null() && it["schedule"].is_null())) {
            self.note("it has no budget that always holds for every reason, so the Budget has 100% for that. Consider less");
            limits.push(json!({"max": "100%"}));
        }
        limits
    }
}
