//! A launch's steps until its provider has taken it.

use super::progress::{Ending, LaunchPlanner, LaunchStep, Next, close, wait};
use super::{Arrival, LaunchStage, Request, Resize};
use crate::amount::count;
use crate::node::plan::context::NodeContext;
use crate::node::{Group, Inventory, NodePolicy};
use crate::text::Text;
use crate::time::{Duration, Time};

impl<'s> LaunchPlanner<'s> {
    pub(super) fn requesting(
        &mut self,
        arrival @ Arrival { launch, .. }: Arrival<'s>,
        policy: &NodePolicy,
    ) -> Next {
        let status = match launch.note.as_str() {
            "" => format!("asking its provider, {}", launch.provider.name()),
            note => format!("its provider is being asked again: {note}"),
        };
        if arrival.node.is_some() && launch.group.is_none() {
            return (LaunchStep::Enter(LaunchStage::Starting), "its node has joined".into());
        }
        let unwanted = if policy.launch.is_none() || policy.suspend || policy.dry_run {
            Some("its policy launches nothing now".to_owned())
        } else if !launch.replaces.is_empty() && self.predecessor(launch).is_none() {
            Some("the node that it was to replace is staying".into())
        } else {
            self.context.pause().map(|pause| pause.to_string())
        };
        if let Some(why) = unwanted.clone().filter(|_| launch.in_doubt.is_none()) {
            return close(Ending::Dropped, why);
        }
        if !launch.retry_at.is_none_or(|at| self.has_come(at)) {
            return wait(status);
        }
        let call = |request| LaunchStep::Call { provider: policy.provider.clone(), request };
        let late = format!("its provider did not accept it in {}: {status}", launch.timeout());
        match (self.has_come(launch.times_out()), &launch.in_doubt) {
            (true, None) => close(Ending::Failed, late),
            (true, Some(_)) => (LaunchStep::GiveUp(late.clone()), late),
            // It may have been accepted, and asking again could start it.
            _ if unwanted.is_some() => (LaunchStep::Enter(LaunchStage::Starting), status),
            (_, Some(request)) => (call(request.clone()), status),
            (_, None) => match launch.group.as_ref().zip(arrival.inventory) {
                None => (call(Request::Start), status),
                Some((path, inventory)) => match self.growth(path, inventory) {
                    Ok(growth) => (call(Request::Resize(growth.into())), status),
                    Err(next) => next,
                },
            },
        }
    }

    /// One write raises a group for all the launches that are ready for it.
    fn growth(&mut self, path: &Text, inventory: &'s Inventory) -> Result<Resize, Next> {
        let group = inventory.group(path).filter(|it| !it.is_paused);
        let most = group.and_then(|it| Some((it, it.growth.as_ref()?.as_ref().ok()?.most)));
        let (group, most) =
            most.ok_or_else(|| close(Ending::Dropped, "its group is no longer on offer"))?;
        let busy = || wait(format!("{} is changing size already", group.name));
        if let Some(planned) = self.resizing.get(path) {
            return planned.clone().ok_or_else(busy);
        }
        // Raised before it has given up a Machine, it would keep that one and make none.
        if count(inventory.members(path)) > group.replicas || self.is_busy(group) {
            return Err(busy());
        }
        // Creation times are in whole seconds, and a new Machine must have a later one.
        let newest = inventory.members(path).filter_map(|it| it.created).max();
        let is_recent = |at: &Time| *at < self.context.now + Duration::seconds(2);
        if newest.filter(is_recent).is_some_and(|at| !self.has_come(at + Duration::seconds(1))) {
            return Err(busy());
        }
        let context = self.context;
        let asking = context.arrivals.iter().map(|it| it.launch).filter(|it| {
            let is_wanted = it.replaces.is_empty() || self.predecessor(it).is_some();
            let is_due =
                it.retry_at.is_none_or(|at| at <= context.now) && it.times_out() > context.now;
            let is_own = self
                .policy_of(it)
                .is_some_and(|it| it.launch.is_some() && !it.suspend && !it.dry_run);
            it.group.as_ref() == Some(path)
                && it.stage == LaunchStage::Requesting
                && is_wanted
                && is_due
                && is_own
        });
        // It is not lowered after a launch that fails, so it may be wanting some already.
        let unmet = context.arrivals.iter().filter(|it| {
            it.launch.group.as_ref() == Some(path)
                && it.launch.stage == LaunchStage::Starting
                && it.machine.is_none()
        });
        let spoken_for = if group.terminates {
            count(inventory.members(path)) + count(unmet)
        } else {
            group.replicas
        };
        let from = group.replicas;
        let to = spoken_for.min(from).saturating_add(count(asking)).max(from);
        if to > most {
            return Err(close(
                Ending::Dropped,
                format!("{} would be above its maximum size", group.name),
            ));
        }
        let (uid, generation) = (group.uid.clone(), group.generation);
        let growth = Resize { path: path.clone(), uid, generation, from, to, newest };
        self.resizing.insert(path.clone(), Some(growth.clone()));
        Ok(growth)
    }

    /// Whether another write to the group may or may not have taken effect.
    pub(super) fn is_busy(&self, group: &Group) -> bool {
        let mut targets = self
            .context
            .leaving()
            .filter_map(|it| it.target.as_ref()?.shrink.as_ref().map(|own| (it, own)));
        contested(self.context, group)
            || targets.any(|(it, own)| {
                own.path == group.path && (it.in_doubt || own.generation >= group.generation)
            })
    }
}

/// Whether a launch has changed a group's size in a way that this view of it may not show.
pub(crate) fn contested(context: &NodeContext<'_>, group: &Group) -> bool {
    let mut launches = context.arrivals.iter().map(|it| it.launch);
    launches.any(|it| {
        let is_unseen = it.growth.as_ref().is_some_and(|it| it.generation >= group.generation);
        it.group.as_ref() == Some(&group.path) && (it.in_doubt.is_some() || is_unseen)
    })
}
