//! A stand-in for an account's Auto Scaling groups. It notes each thing that would have lost a node's pods.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::json;
use sexton_core::time::Time;

use super::super::pool::{Maker, Pool, is_cordoned, node_path};
use super::answers::{answer, fault};
use crate::support::proxy::Request;
use crate::support::server::Server;

pub(super) type Parameters = BTreeMap<String, String>;

#[derive(Clone, Default)]
pub(super) struct Instance {
    pub(super) id: String,
    pub(super) zone: &'static str,
    pub(super) state: &'static str,
    pub(super) kind: &'static str,
    pub(super) template: (&'static str, u32),
    pub(super) is_protected: bool,
    pub(super) launched: Option<Time>,
    pub(super) node: Option<String>,
}

/// What becomes of a group's next instances.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Supply {
    #[default]
    Joins,
    NeverJoins,
    SoldOut,
}

#[derive(Clone, Default)]
pub(super) struct Group {
    pub(super) name: &'static str,
    pub(super) least: usize,
    pub(super) desired: usize,
    pub(super) zones: Vec<&'static str>,
    pub(super) tags: Vec<(String, String)>,
    /// Its launch template, and whatever else its description has, in XML.
    pub(super) settings: String,
    pub(super) instances: Vec<Instance>,
    pub(super) refresh: Option<&'static str>,
    /// The status of its node group, if EKS manages it.
    pub(super) managed: Option<&'static str>,
    pub(super) supply: Supply,
    pub(super) failed: Option<Time>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) groups: Vec<Group>,
    /// The latest version of each launch template. Its default is the first.
    pub(super) latest: u32,
    /// How many of the next calls are throttled.
    pub(super) throttled: usize,
    /// It answers 500, and terminates nothing.
    pub(super) fails_to_terminate: bool,
    /// Each change that was made, in order.
    pub(super) changes: Vec<String>,
    pub(super) faults: Vec<String>,
    serial: usize,
}

pub(super) struct Account {
    pub(super) server: Server,
    state: Arc<Mutex<State>>,
    maker: Maker,
}

pub(super) fn template(id: &str, version: &str) -> String {
    format!(
        "<LaunchTemplateId>{id}</LaunchTemplateId><LaunchTemplateName>of-{id}</LaunchTemplateName><Version>{version}</Version>"
    )
}

pub(super) fn parameters(request: &Request) -> Parameters {
    form_urlencoded::parse(request.body.as_bytes()).into_owned().collect()
}

impl Group {
    pub(super) fn named(name: &'static str) -> Self {
        let settings =
            format!("<LaunchTemplate>{}</LaunchTemplate>", template("lt-main", "$Latest"));
        Self { name, zones: vec!["a"], settings, ..Self::default() }
            .tagged("kubernetes.io/cluster/lab", "owned")
    }

    pub(super) fn tagged(mut self, key: &str, value: &str) -> Self {
        self.tags.push((key.into(), value.into()));
        self
    }

    pub(super) fn with(self, settings: &str) -> Self {
        Self { settings: self.settings + settings, ..self }
    }

    fn counted(&self) -> impl Iterator<Item = &Instance> {
        self.instances.iter().filter(|it| it.state == "InService")
    }

    fn in_zone(&self, zone: &str) -> usize {
        self.counted().filter(|it| it.zone == zone).count()
    }
}

impl State {
    pub(super) fn group(&mut self, name: &str) -> &mut Group {
        self.groups.iter_mut().find(|it| it.name == name).unwrap()
    }

    pub(super) fn instance(&mut self, node: &str) -> &mut Instance {
        self.groups
            .iter_mut()
            .flat_map(|it| &mut it.instances)
            .find(|it| it.node.as_deref() == Some(node))
            .unwrap()
    }

    /// Each group launches what it lacks, in its emptiest zone.
    fn fill(&mut self, maker: &Maker, launched: Time) {
        for group in &mut self.groups {
            while group.counted().count() < group.desired {
                if group.supply == Supply::SoldOut {
                    group.failed = Some(launched);
                    break;
                }
                self.serial += 1;
                let id = format!("i-{}-{}", maker.pool, self.serial);
                let zone = *group.zones.iter().min_by_key(|it| group.in_zone(it)).unwrap();
                let own = json!({"metadata": {"labels": {"group": group.name}}, "spec": {"providerID": format!("aws:///{zone}/{id}")}});
                let node = (group.supply == Supply::Joins).then(|| maker.node_with("any", own));
                let template = ("lt-main", self.latest);
                group.instances.push(Instance {
                    id,
                    zone,
                    state: "InService",
                    kind: "m5.xlarge",
                    template,
                    is_protected: false,
                    launched: Some(launched),
                    node,
                });
            }
        }
    }

    fn terminate(&mut self, maker: &Maker, id: &str, lowers: bool) -> Result<(), (u16, String)> {
        let group = self.groups.iter_mut().find(|it| it.counted().any(|it| it.id == id));
        let group = group
            .filter(|it| !lowers || it.desired > it.least)
            .ok_or_else(|| fault(400, "ValidationError"))?;
        let Instance { node, .. } =
            group.instances.extract_if(.., |it| it.id == id).last().unwrap();
        group.desired -= usize::from(lowers);
        self.changes.push(format!(
            "{} {}",
            if lowers { "shrink" } else { "replace" },
            node.as_deref().unwrap_or("(no node)")
        ));
        let counts = || group.zones.iter().map(|it| group.in_zone(it));
        if lowers
            && counts().max() > counts().min().map(|it| it + 1)
            && !group.settings.contains("AZRebalance")
        {
            self.faults.push(format!("{} is uneven", group.name));
        }
        if let Some(node) = node {
            let is_drained = is_cordoned(&maker.lab.api().get(&node_path(&node)).unwrap())
                && maker.pods_on(&node).is_empty();
            self.faults.extend((!is_drained).then(|| format!("{node} was not drained")));
            maker.lab.api().delete(&node_path(&node)).unwrap();
        }
        Ok(())
    }

    fn change(&mut self, maker: &Maker, asked: &Parameters) -> Result<(), (u16, String)> {
        match asked.get("Action").map(String::as_str) {
            Some("TerminateInstanceInAutoScalingGroup") if self.fails_to_terminate => {
                return Err(fault(500, "InternalFailure"));
            }
            Some("TerminateInstanceInAutoScalingGroup") => self.terminate(
                maker,
                &asked["InstanceId"],
                asked["ShouldDecrementDesiredCapacity"] == "true",
            )?,
            Some("SetDesiredCapacity") => {
                let (name, size) =
                    (&asked["AutoScalingGroupName"], asked["DesiredCapacity"].parse().unwrap());
                let before = std::mem::replace(&mut self.group(name).desired, size);
                self.faults
                    .extend((size < before).then(|| format!("{name} got to pick what goes")));
                self.changes.push(format!("set {name} to {size}"));
            }
            _ => return Ok(()),
        }
        self.fill(maker, crate::support::now());
        Ok(())
    }
}

impl Account {
    /// Each group comes with its size.
    pub(super) fn open(pool: &Pool, groups: impl IntoIterator<Item = (Group, usize)>) -> Self {
        let groups =
            groups.into_iter().map(|(group, desired)| Group { desired, ..group }).collect();
        let mut state = State { groups, latest: 1, ..State::default() };
        state.fill(&pool.maker, crate::support::now() - sexton_core::time::Duration::hours(1));
        let state = Arc::new(Mutex::new(state));
        // The server's thread never ends, and must not keep the lab.
        let (shared, maker) = (Arc::downgrade(&state), pool.maker.downgrade());
        let server = Server::start(None, move |request| {
            let Some((state, maker)) = shared.upgrade().zip(maker()) else {
                return fault(503, "ServiceUnavailable");
            };
            let (mut state, asked) = (state.lock().unwrap(), parameters(request));
            if let Some(left) = state.throttled.checked_sub(1) {
                state.throttled = left;
                return fault(400, "Throttling");
            }
            state
                .change(&maker, &asked)
                .map_or_else(|it| it, |()| answer(&mut state, request, &asked))
        });
        Self { server, state, maker: pool.maker.clone() }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(super) fn nodes(&self, group: &str) -> Vec<String> {
        self.state().group(group).instances.iter().filter_map(|it| it.node.clone()).collect()
    }

    /// Does as a health check would: the instance goes with its node, and the group makes another.
    pub(super) fn lose(&self, node: &str) {
        let mut state = self.state();
        state
            .groups
            .iter_mut()
            .for_each(|it| it.instances.retain(|it| it.node.as_deref() != Some(node)));
        self.maker.lab.api().delete(&node_path(node)).unwrap();
        state.fill(&self.maker, crate::support::now());
    }

    pub(super) fn calls(&self, action: &str) -> usize {
        self.server
            .requests
            .lock()
            .unwrap()
            .iter()
            .filter(|it| parameters(it).get("Action").is_some_and(|it| it == action))
            .count()
    }

    /// The changes so far, none of which may have been a fault.
    #[track_caller]
    pub(super) fn changes(&self) -> Vec<String> {
        let state = self.state();
        assert_eq!(state.faults, [] as [String; 0], "{:?}", state.changes);
        state.changes.clone()
    }
}
