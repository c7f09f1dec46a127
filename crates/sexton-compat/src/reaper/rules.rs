//! pod-reaper's rules: what each matches, and the words that it logs for that.

use serde_json::{Value, json};
use sexton_core::model::{ContainerRole, Pod};
use sexton_core::text::shorten;
use sexton_core::time::{Duration, Time};

use super::{Environment, OptionsError, duration};
use crate::cel;

const PHASES: [&str; 5] = ["Pending", "Running", "Succeeded", "Failed", "Unknown"];

/// The rules that are set, in pod-reaper's order.
#[derive(Debug, Clone)]
pub struct Rules {
    /// Each with what is logged as it is loaded.
    all: Vec<(Rule, String)>,
    warnings: Vec<String>,
    /// Releases before 2.13 did not.
    pub(crate) sees_init_containers: bool,
}

#[derive(Debug, Clone)]
enum Rule {
    Chaos(f64),
    ContainerStatuses(Vec<String>),
    MaxDuration(Duration),
    MaxUnready(Duration),
    PodStatuses(Vec<String>),
    Phases(Vec<String>),
    StatusDuration(Duration),
}

impl Rules {
    /// The variables that no other program is likely to have.
    pub(crate) const TELLING: [&str; 5] =
        ["CHAOS_CHANCE", "CONTAINER_STATUSES", "MAX_UNREADY", "POD_STATUSES", "POD_STATUS_PHASES"];

    pub(super) fn read(environment: &Environment) -> Result<Self, OptionsError> {
        let mut rules = Self { all: Vec::new(), warnings: Vec::new(), sees_init_containers: true };
        if let Some(text) = environment.get("CHAOS_CHANCE") {
            let chance = text.parse().map_err(|_| {
                OptionsError(format!(
                    "invalid chaos chance {:?}: it is not a number",
                    shorten(text)
                ))
            })?;
            rules.all.push((Rule::Chaos(chance), format!("chaos chance {text}")));
        }
        rules.list(environment, "CONTAINER_STATUSES", "container status", Rule::ContainerStatuses);
        rules.length(
            environment,
            "MAX_DURATION",
            ["max duration", "maximum run duration"],
            Rule::MaxDuration,
        )?;
        rules.length(
            environment,
            "MAX_UNREADY",
            ["max unready duration", "maximum unready"],
            Rule::MaxUnready,
        )?;
        rules.list(environment, "POD_STATUSES", "pod status", Rule::PodStatuses);
        for name in ["POD_STATUS_PHASES", "POD_PHASE_STATUSES"] {
            rules.list(environment, name, "pod status phase", Rule::Phases);
        }
        let is_a_status = |(it, _): &(Rule, _)| {
            matches!(it, Rule::ContainerStatuses(_) | Rule::PodStatuses(_) | Rule::Phases(_))
        };
        let name = "MAX_POD_STATUS_DURATION";
        if environment.contains_key(name) && !rules.all.iter().any(is_a_status) {
            return Err(OptionsError(format!(
                "{name} needs POD_STATUSES, POD_STATUS_PHASES or CONTAINER_STATUSES"
            )));
        }
        rules.length(
            environment,
            name,
            ["max pod status duration", "maximum pod status duration"],
            Rule::StatusDuration,
        )?;
        if rules.all.is_empty() {
            Err(OptionsError("no rules were loaded".into()))
        } else {
            Ok(rules)
        }
    }

    fn list(
        &mut self,
        environment: &Environment,
        name: &str,
        title: &str,
        rule: fn(Vec<String>) -> Rule,
    ) {
        let Some(text) = environment.get(name) else { return };
        let can_match = |word: &&str| match name {
            "CONTAINER_STATUSES" | "POD_STATUSES" => !word.is_empty() && *word == word.trim(),
            _ => PHASES.contains(word),
        };
        let (words, others): (Vec<_>, Vec<_>) = text.split(',').partition(can_match);
        self.warnings.extend(
            others
                .iter()
                .map(|it| format!("{name} has the entry {:?}, which matches no pod", shorten(it))),
        );
        if name == "CONTAINER_STATUSES" && words.contains(&"Completed") {
            self.warnings.push(format!(
                "{name} has Completed, which matches every pod whose init container has finished"
            ));
        }
        self.all.push((
            rule(words.into_iter().map(Into::into).collect()),
            format!("{title} in [{text}]"),
        ));
    }

    fn length(
        &mut self,
        environment: &Environment,
        name: &str,
        [label, title]: [&str; 2],
        rule: fn(Duration) -> Rule,
    ) -> Result<(), OptionsError> {
        let length = duration(environment, name, label)?.zip(environment.get(name));
        self.all.extend(
            length.map(|(length, text)| {
                (rule(length.max(Duration::ZERO)), format!("{title} {text}"))
            }),
        );
        Ok(())
    }

    /// What follows `loaded rule: ` for each.
    pub fn titles(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(|(_, title)| title.as_str())
    }

    /// What is probably not as it was meant.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Whether it matters since when a pod has had its status.
    pub fn is_timed(&self) -> bool {
        self.all.iter().any(|(it, _)| matches!(it, Rule::StatusDuration(_)))
    }

    /// One rule of a policy, and the clauses of its expression. `None` if no pod can match.
    pub(super) fn translate(&self) -> Option<(Value, Vec<String>)> {
        let (mut rule, mut clauses, mut phases) =
            (json!({"name": "reap"}), Vec::new(), PHASES.to_vec());
        // Only a rule's own fields know since when a state has held.
        let is_timed = self.is_timed();
        for (own, _) in &self.all {
            match own {
                Rule::Chaos(chance) => {
                    rule["chance"] = (*chance > 0.0).then(|| chance.min(1.0))?.into()
                }
                Rule::ContainerStatuses(words) | Rule::PodStatuses(words) if words.is_empty() => {
                    return None;
                }
                Rule::ContainerStatuses(words) => {
                    clauses.push(cel::container_reason(self.sees_init_containers, words));
                    rule["containerReasons"] = json!(is_timed.then_some(words));
                }
                Rule::PodStatuses(words) => {
                    clauses.push(cel::pod_reason(words));
                    rule["statusReasons"] = json!(is_timed.then_some(words));
                }
                Rule::Phases(words) => {
                    phases.retain(|phase| words.iter().any(|it| it == phase));
                    rule["phases"] = json!((!phases.is_empty()).then_some(&phases)?);
                }
                Rule::MaxDuration(age) => rule["sinceStart"] = age.to_string().into(),
                // `unreadyFor` leaves out the pods that have finished.
                Rule::MaxUnready(wait) => {
                    let unready = ["False", "Unknown"]
                        .map(|it| json!({"type": "Ready", "status": it, "for": wait.to_string()}));
                    rule["conditions"] = json!(unready);
                }
                Rule::StatusDuration(wait) => rule["for"] = wait.to_string().into(),
            }
        }
        Some((rule, clauses))
    }

    /// Why a pod that matches them all does so.
    pub fn reasons(&self, pod: &Pod, now: Time) -> Vec<String> {
        let since = |time: Option<Time>| as_in_go(now - time.unwrap_or(pod.created));
        let reasons = self.all.iter().filter_map(|(rule, _)| {
            Some(match rule {
                Rule::Chaos(_) => "was flagged for chaos".into(),
                Rule::ContainerStatuses(words) => words.iter().find_map(|word| {
                    let matching = pod
                        .containers
                        .iter()
                        .filter(|it| it.reason().is_some_and(|it| it == word.as_str()));
                    let is_app = matching.map(|it| it.role == ContainerRole::App).max()?;
                    Some(format!(
                        "has {}container status {word}",
                        if is_app { "" } else { "init " }
                    ))
                })?,
                Rule::MaxDuration(_) => format!("has been running for {}", since(pod.started)),
                Rule::MaxUnready(_) => {
                    format!("has been unready for {}", since(pod.condition("Ready")?.since))
                }
                Rule::PodStatuses(_) => format!("has pod status {}", pod.reason.as_ref()?),
                Rule::Phases(_) => format!("has pod status phase {}", pod.phase.as_str()),
                Rule::StatusDuration(wait) => {
                    format!("has had that status for at least {}", as_in_go(*wait))
                }
            })
        });
        reasons.collect()
    }
}

/// Such as `26h0m1.5s`.
fn as_in_go(length: Duration) -> String {
    let decimal = |nanos: i64, digits: u32| {
        let unit = 10_i64.pow(digits);
        let text = format!("{}.{:0digits$}", nanos / unit, nanos % unit, digits = digits as usize);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let nanos = length.nanos().max(0);
    let (minutes, seconds) = (nanos / 60_000_000_000, decimal(nanos % 60_000_000_000, 9));
    match (minutes, nanos) {
        (60.., _) => format!("{}h{}m{seconds}s", minutes / 60, minutes % 60),
        (1.., _) => format!("{minutes}m{seconds}s"),
        (_, 1..1000) => format!("{nanos}ns"),
        (_, 1000..1_000_000) => format!("{}µs", decimal(nanos, 3)),
        (_, 1_000_000..1_000_000_000) => format!("{}ms", decimal(nanos, 6)),
        _ => format!("{seconds}s"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn durations_are_written_as_go_writes_them() {
        for text in
            ["0s", "999ns", "1.5µs", "20ms", "10s", "1m0s", "2m3.25s", "1h0m0s", "26h4m1.5023s"]
        {
            assert_eq!(text.parse().map(super::as_in_go).as_deref(), Ok(text));
        }
    }
}
