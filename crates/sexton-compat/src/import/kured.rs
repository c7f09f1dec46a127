//! kured's DaemonSet or Helm values, as a NodePolicy that reboots and a Budget for its reboots.

use serde::Deserialize;
use serde_json::{Value, json};
use sexton_api::manifests::Agent;
use sexton_api::resource::Kind;
use sexton_core::text::shorten;
use sexton_core::time::Duration;

use super::kured_flags::{self, Flags};
use super::kured_window::Window;
use super::workload::{Workload, items, text};
use super::{Document, Importer};
use crate::fields::{Fault, tidy};
use crate::selector::Selector;

const REASONS: [&str; 1] = ["RebootRequired"];
const CONTROL_PLANE: [&str; 2] =
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
const USUAL_COMMANDS: [&str; 3] =
    ["/bin/systemctl reboot", "/usr/bin/systemctl reboot", "systemctl reboot"];
/// Flags that have nothing to stand for, each group with why.
const LEFT_OUT: [(&[&str], &str); 3] = [
    (
        &[
            "notify-url",
            "slack-hook-url",
            "slack-username",
            "slack-channel",
            "message-template-drain",
            "message-template-reboot",
            "message-template-uncordon",
        ],
        "since a Notifier tells of reboots",
    ),
    (
        &["lock-ttl"],
        "since a node that does not come back halts its pool until it does, or until `sexton undrain`",
    ),
    (
        &["force-reboot"],
        "since a drain that fails is undone; drain.force deletes pods at its timeout instead",
    ),
];
/// About kured's own pods, and of no consequence.
const OF_ITS_OWN: [&str; 9] = [
    "annotate-nodes",
    "ds-name",
    "ds-namespace",
    "lock-annotation",
    "log-format",
    "metrics-host",
    "metrics-port",
    "node-id",
    "period",
];

/// The nodes that its pods' selector and affinity allow.
fn nodes_of(pod: &Value) -> Result<Selector, Fault> {
    let terms = &pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        ["nodeSelectorTerms"];
    let term =
        match items(terms).collect::<Vec<_>>()[..] {
            [] => &Value::Null,
            [term] if items(&term["matchFields"]).next().is_none() => term,
            _ => return Err(
                "its node affinity is more than one selector can say; import it once for each term"
                    .into(),
            ),
        };
    let labels = pod["nodeSelector"].as_object().into_iter().flatten().filter(|it| !it.1.is_null());
    let labels: serde_json::Map<_, _> =
        labels.map(|(key, value)| (key.clone(), text(value).into())).collect();
    Selector::deserialize(
        json!({"matchLabels": labels, "matchExpressions": term["matchExpressions"]}),
    )
    .map_err(|error| format!("its node affinity: {error}"))
}

/// Where a path in its container is on the node.
fn on_the_host(path: &str, container: &Value, pod: &Value) -> String {
    let found = items(&container["volumeMounts"]).find_map(|mount| {
        let rest = path.strip_prefix(text(&mount["mountPath"]).trim_end_matches('/'))?;
        let volume = items(&pod["volumes"]).find(|it| it["name"] == mount["name"])?;
        rest.starts_with('/').then_some(format!(
            "{}{rest}",
            volume["hostPath"]["path"].as_str()?.trim_end_matches('/')
        ))
    });
    found.unwrap_or_else(|| path.into())
}

impl Importer<'_> {
    pub(super) fn kured_daemon_set(&mut self) -> Result<(), Fault> {
        let name = Some(self.current.name()).filter(|it| !it.is_empty()).unwrap_or("kured");
        Workload::of(self.current).map_or(Ok(()), |workload| self.kured(name, workload))
    }

    pub(super) fn kured_values(&mut self) -> Result<(), Fault> {
        let values = &self.current.value;
        let configuration = &values["configuration"];
        if !text(&configuration["rebootSentinelCommand"]).is_empty()
            && configuration["useRebootSentinelHostPath"] != false
        {
            self.note("the chart drops rebootSentinelCommand unless useRebootSentinelHostPath is false, so kured goes by the sentinel file");
        }
        let mut selector = json!({"kubernetes.io/os": "linux"});
        for (key, value) in values["nodeSelector"].as_object().into_iter().flatten() {
            selector[key] = value.clone();
        }
        let usual = || CONTROL_PLANE.map(|key| json!({"key": key})).into();
        let tolerations = items(&values["tolerations"])
            .next()
            .map_or_else(usual, |_| values["tolerations"].clone());
        let mut container = kured_flags::container_of(values);
        container["image"] = "kured".into();
        let pod = json!({"containers": [container], "nodeSelector": selector, "affinity": values["affinity"], "tolerations": tolerations});
        let made = Document::new(String::new(), json!({"kind": "Pod", "spec": pod}));
        Workload::of(&made).map_or(Ok(()), |workload| self.kured("kured", workload))
    }

    fn kured(&mut self, name: &str, workload: Workload<'_>) -> Result<(), Fault> {
        let Some(container) = workload.containers().find(|it| kured_flags::is_one(it)) else {
            return Ok(());
        };
        // The remarks name both the tool and the policy.
        let name = &format!("{name}-reboots");
        let environment = workload.environment(container, kured_flags::is_decisive, self.all)?;
        let (mut flags, nodes) = (Flags::of(container, &environment)?, nodes_of(workload.pod)?);
        let blocking = flags.all("blocking-pod-selector").unwrap_or_default();
        let blocking =
            blocking.iter().map(|it| Selector::parse(it)).collect::<Result<Vec<_>, _>>()?;
        let windows = self.kured_windows(&mut flags)?;
        let is_idle =
            windows.as_ref().is_some_and(Vec::is_empty) || blocking.iter().any(Selector::is_empty);
        if is_idle {
            self.warn(format!("{name} is suspended: its window or its --blocking-pod-selector lets kured reboot nothing"));
        }
        let timeout = flags.duration("drain-timeout")?;
        if timeout.is_none() {
            self.note("a drain is undone after an hour, where kured waits for ever; drain.timeout changes that");
        }
        let has_a_command = self.kured_sentinel(&mut flags, container, workload.pod);
        let policy = json!({
            "selector": nodes,
            "controlPlane": self.kured_tolerations(workload.pod).then_some(true),
            "reboot": {
                "sentinel": true,
                "blockingPods": blocking.iter().filter(|it| !it.is_empty()).collect::<Vec<_>>(),
                "pause": flags.duration("lock-release-delay")?.map(|it| it.to_string()),
            },
            "drain": {"timeout": timeout.map(|it| it.to_string())},
            "steer": flags.last("prefer-no-schedule-taint").map(|_| true),
            "suspend": (is_idle || has_a_command).then_some(true),
        });
        let concurrency = flags.last("concurrency").map_or(Ok(1), |it| it.parse::<i32>());
        let concurrency = concurrency.map_err(|_| "--concurrency is not a number")?.max(1);
        if concurrency > 1 {
            self.note(format!("a tenth of the pool is the limit too, until a Budget has one without `reasons`; to have {concurrency} in any case, take that key off the limit"));
        }
        let budget = json!({
            "target": "Nodes",
            "scope": {"selector": nodes},
            "limits": [{"max": concurrency, "reasons": REASONS}],
            "onlyDuring": windows,
            "closedWhile": self.kured_alerts(&mut flags)?,
        });
        self.name_kureds_rest(flags);
        self.warn(format!("{name} leaves a node with a pod that has no owner (Ownerless), or that has room on no other node (NoRoom)"));
        self.emit(Kind::NodePolicy, name, policy)?;
        self.emit(Kind::Budget, name, budget)
    }

    /// Whether kured runs on the control plane.
    fn kured_tolerations(&mut self, pod: &Value) -> bool {
        let tolerations = || {
            items(&pod["tolerations"])
                .filter(|it| matches!(text(&it["effect"]).as_str(), "" | "NoSchedule"))
        };
        let takes_all =
            tolerations().any(|it| text(&it["key"]).is_empty() && it["operator"] == "Exists");
        if !takes_all {
            self.warn("kured does not run on a node whose taint it does not tolerate, and a selector cannot tell those; if you have any, leave them out by a label");
        }
        takes_all || tolerations().any(|it| CONTROL_PLANE.iter().any(|key| it["key"] == *key))
    }

    /// Says how to install the agent. Returns whether a command, and not a file, tells kured to reboot.
    fn kured_sentinel(&mut self, flags: &mut Flags, container: &Value, pod: &Value) -> bool {
        let path = flags.last("reboot-sentinel").map(|it| on_the_host(&it, container, pod));
        let flag = path
            .filter(|it| it != Agent::DEFAULT_SENTINEL)
            .map(|it| format!(" --sentinel {}", shorten(&it)));
        self.note(format!("reboots need the agent: `sexton manifests --with-nodes --with-reboots{}`, or the chart's reboots.enabled", flag.unwrap_or_default()));
        let (signals, command, signal) = (
            flags.last("reboot-method").is_some_and(|it| it == "signal"),
            flags.last("reboot-command"),
            flags.last("reboot-signal"),
        );
        if let Some(signal) = signal.filter(|it| signals && it != "39") {
            self.warn(format!(
                "--reboot-signal is a setting of the agent: give the chart reboots.signal: {}",
                shorten(&signal)
            ));
        } else if command.is_some_and(|it| !signals && !USUAL_COMMANDS.contains(&it.as_str())) {
            self.warn("--reboot-command is not carried over: the agent runs no command, and signals the init system as `systemctl reboot` does");
        }
        let has_a_command = flags.last("reboot-sentinel-command").is_some();
        if has_a_command {
            self.warn("the policy is suspended, since --reboot-sentinel-command is not carried over: the agent runs no command. Have a timer on each node run it and make the sentinel file");
        }
        has_a_command
    }

    /// `None` if it is always open.
    fn kured_windows(&mut self, flags: &mut Flags) -> Result<Option<Vec<Value>>, Fault> {
        let (days, start, end) =
            (flags.all("reboot-days"), flags.last("start-time"), flags.last("end-time"));
        let window = Window::new(days.as_deref(), start.as_deref(), end.as_deref())?;
        // Its image has no zone of its own.
        let zone = flags.last("time-zone").filter(|it| !["UTC", "Local"].contains(&it.as_str()));
        let Some(openings) = window.openings() else { return Ok(None) };
        self.note("kured looks at its window only as a reboot begins, and counts the last second in. Sexton undoes a drain that has not ordered its reboot when the window closes");
        if window.is_split() {
            self.warn("kured reads a window over midnight as the start and the end of each listed day, not as that night, and so does this budget");
        }
        if window.has_seconds() {
            self.warn("the window is narrowed to whole minutes");
        }
        if zone.is_some() {
            self.note("on a day when the clocks change inside it, the window keeps its length, and so ends an hour from kured's");
        }
        let entry = |(schedule, length): (String, Duration)| json!({"schedule": schedule, "duration": length.to_string(), "timeZone": zone, "reasons": REASONS});
        Ok(Some(openings.into_iter().map(entry).collect()))
    }

    fn kured_alerts(&mut self, flags: &mut Flags) -> Result<Vec<Value>, Fault> {
        let (is_inverted, only_firing) =
            (flags.is_on("alert-filter-match-only")?, flags.is_on("alert-firing-only")?);
        let filter = flags.last("alert-filter-regexp");
        let Some(url) = flags.last("prometheus-url") else { return Ok(Vec::new()) };
        if filter.is_none() {
            self.warn("every alert holds reboots, as with kured, even one that always fires, such as Watchdog");
        }
        let key = if is_inverted { "matchNames" } else { "ignoreNames" };
        let alerts =
            json!({"url": url, key: filter, "includePending": (!only_firing).then_some(true)});
        Ok(vec![json!({"alerts": tidy(alerts), "reasons": REASONS})])
    }

    fn name_kureds_rest(&mut self, mut flags: Flags) {
        flags.names_of(Some(&OF_ITS_OWN));
        for (names, why) in LEFT_OUT {
            self.name_the_rest(&flags.names_of(Some(names)), why);
        }
        self.name_the_rest(&flags.names_of(None), "since Sexton has no such setting");
    }
}
