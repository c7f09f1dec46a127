//! An entry of a Budget's `closedWhile`, from what users write to what the planner takes.

use sexton_core::budget::{AlertCheck, AlertReading, AlertSource};
use sexton_core::model::{Requirement, Selector};
use sexton_core::time::Duration;

use super::budget_spec::{Alerts, Closure};
use super::names::Name;
use super::problem::Problems;
use super::values::duration;
use super::{node_spec, provider, scope};
use crate::input::Path;

const LONGEST_TIMEOUT: Duration = Duration::seconds(30);
/// Prometheus sends each alert again every minute.
const WARM_UP: Duration = Duration::minutes(2);

pub(super) fn check(spec: Closure, path: &Path, problems: &mut Problems) -> AlertCheck {
    AlertCheck {
        source: source(spec.alerts, &path.to("alerts"), problems).into(),
        reasons: scope::texts(Name::Rule.list(spec.reasons, &path.to("reasons"), problems)),
        reading: AlertReading::unreadable("they have not been read yet"),
    }
}

fn source(spec: Alerts, path: &Path, problems: &mut Problems) -> AlertSource {
    let Alerts { url, http_timeout, ca_bundle, token_secret_ref, .. } = spec;
    if url.contains(['?', '#'])
        || ["/api/v1", "/api/v2"].iter().any(|it| url.contains(it) && url.contains("/alerts"))
    {
        problems.error(
            &path.to("url"),
            "it is more than the server's address",
            "write it like http://prometheus.monitoring:9090",
        );
    }
    let endpoint = provider::webhook(
        node_spec::Webhook { url, http_timeout, ca_bundle, token_secret_ref },
        path,
        problems,
    );
    if endpoint.timeout > LONGEST_TIMEOUT {
        problems.error(
            &path.to("httpTimeout"),
            format!("the limit is {LONGEST_TIMEOUT}"),
            "a slower answer would be out of date",
        );
    }
    // An alert's labels may be any text, unlike an object's.
    let labels = spec
        .match_labels
        .into_iter()
        .flatten()
        .map(|(key, value)| (key.into(), Requirement::In(vec![value.into()])));
    let expressions =
        spec.match_expressions.into_iter().flatten().enumerate().map(|(index, it)| {
            let values = scope::texts(it.values.unwrap_or_default());
            (
                it.key.into(),
                scope::requirement(
                    it.operator,
                    values,
                    &path.to("matchExpressions").to(index),
                    problems,
                ),
            )
        });
    let selector = Selector(labels.chain(expressions).collect());
    let mut pattern =
        |text: Option<&String>, key: &str| problems.check(&path.to(key), text?.parse());
    let only_names = pattern(spec.match_names.as_ref(), "matchNames");
    let ignored_names = pattern(spec.ignore_names.as_ref(), "ignoreNames");
    if selector.0.is_empty() && spec.match_names.is_none() && spec.ignore_names.is_none() {
        let message = "every alert closes the budget, even one that always fires, such as Watchdog";
        problems.warn(path, message, "add matchLabels, such as {severity: critical}");
    }
    AlertSource {
        endpoint,
        selector,
        only_names,
        ignored_names,
        includes_pending: spec.include_pending.unwrap_or(false),
        warm_up: duration(spec.warm_up.as_ref(), &path.to("warmUp"), problems).unwrap_or(WARM_UP),
    }
}
