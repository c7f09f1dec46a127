//! Auto Scaling groups. AWS has no preconditions, so each change follows a fresh read of its group.

use std::sync::Arc;

use sexton_api::wire::aws::{AutoScalingGroup, Instance, NodeNames};
use sexton_core::node::{Answer, Aws, Request, Resize, Target};

use super::{Call, LaunchOrder, Order, Provider, either};
use crate::aws::{AwsError, Client, Service, pair};

pub(super) struct Groups(Arc<Client>);

#[expect(clippy::needless_pass_by_value, reason = "it is for map_err")]
fn failed(error: AwsError) -> Answer {
    Answer::Failed(error.to_string())
}

impl Groups {
    pub(super) async fn open(aws: &Aws) -> Result<Self, AwsError> {
        Client::of(aws.region.as_ref()).await.map(Self)
    }

    /// The instance and its group, if it has yet to be taken.
    async fn untaken(
        &self,
        call: &Call,
        target: &Target,
    ) -> Result<(Instance, AutoScalingGroup), Answer> {
        let group =
            self.0.group(target.group.as_ref().ok_or(Answer::Changed)?).await.map_err(failed)?;
        let instance = group
            .iter()
            .flat_map(AutoScalingGroup::instances)
            .find(|it| it.id == target.uid)
            .cloned();
        match instance.zip(group) {
            Some((instance, _)) if instance.is_leaving() => Err(Answer::Taken),
            Some(found) => Ok(found),
            // If nothing was sent for it, it may only have been detached.
            None => Err(if call.was_in_doubt { Answer::Taken } else { Answer::Changed }),
        }
    }

    /// This takes calls of its own, so the group is read again after it.
    async fn check_that_it_is_at_rest(&self, group: &AutoScalingGroup) -> Result<(), Answer> {
        let busy = self.0.details(group).await.map_err(failed)?.busy();
        busy.map_or(Ok(()), |why| Err(Answer::Failed(format!("{} {why}", group.name))))
    }

    async fn change(
        &self,
        call: &Call,
        action: &str,
        parameters: &[(String, String)],
    ) -> Result<Answer, Answer> {
        let request =
            self.0.request(Service::AutoScaling, action, parameters).await.map_err(failed)?;
        call.check()?;
        self.0.send(request).await.map(|_| Answer::Taken).map_err(|error| match &error {
            AwsError::Fault { fault, .. } if fault.code == "ScalingActivityInProgress" => {
                Answer::Changed
            }
            AwsError::Fault { fault, .. }
                if error.is_throttling()
                    || fault.code == "ResourceContention"
                    || fault.code.contains("Expired") =>
            {
                failed(error)
            }
            AwsError::Fault { status: 400..=499, .. } => Answer::Refused(error.to_string()),
            AwsError::NoCredentials(_) | AwsError::Unsent(_) => failed(error),
            _ => Answer::Unknown(error.to_string()),
        })
    }

    /// An instance is terminated only once, so its group cannot be lowered twice for it.
    async fn terminate(&self, call: &Call, target: &Target) -> Result<Answer, Answer> {
        self.check_that_it_is_at_rest(&self.untaken(call, target).await?.1).await?;
        let (instance, group) = self.untaken(call, target).await?;
        let is_as_judged = target.shrink.as_ref().is_none_or(|it| {
            it.uid == group.arn
                && it.replicas + 1 == group.desired_capacity
                && it.replicas >= group.min_size
        });
        if !is_as_judged || !instance.is_counted() {
            return Err(Answer::Changed);
        }
        let parameters = [
            pair("InstanceId", &instance.id),
            pair("ShouldDecrementDesiredCapacity", &target.shrink.is_some()),
        ];
        self.change(call, "TerminateInstanceInAutoScalingGroup", &parameters).await
    }

    /// The group, if it has yet to be raised and is as it was judged.
    async fn unraised(
        &self,
        call: &Call,
        Resize { path, uid, from, to, .. }: &Resize,
    ) -> Result<AutoScalingGroup, Answer> {
        let group = self
            .0
            .group(path)
            .await
            .map_err(failed)?
            .filter(|it| it.arn == *uid && to >= from)
            .ok_or(Answer::Changed)?;
        match group.desired_capacity {
            size if size >= *to && (call.was_in_doubt || from == to) => Err(Answer::Taken),
            size if size != *from || *to > group.max_size => Err(Answer::Changed),
            _ => Ok(group),
        }
    }

    /// The size is absolute, and is set only from the one that was judged.
    async fn raise(&self, call: &Call, resize: &Resize) -> Result<Answer, Answer> {
        self.check_that_it_is_at_rest(&self.unraised(call, resize).await?).await?;
        let group = self.unraised(call, resize).await?;
        self.change(
            call,
            "SetDesiredCapacity",
            &[pair("AutoScalingGroupName", &group.name), pair("DesiredCapacity", &resize.to)],
        )
        .await
    }

    pub(super) async fn launch(
        &self,
        LaunchOrder { request, call, .. }: &LaunchOrder,
        nodes: &NodeNames,
    ) -> Answer {
        either(match request {
            Request::Resize(resize) => self.raise(call, resize).await,
            // It has joined after all, and may have pods.
            Request::Discard(target) if nodes.contains_key(&target.uid) => Err(Answer::Changed),
            Request::Discard(target) => self.terminate(call, target).await,
            Request::Start | Request::Stop => Err(Answer::Changed),
        })
    }
}

impl Provider for Groups {
    async fn release(&self, order: &Order) -> Answer {
        match &order.retirement.target {
            Some(target) => either(self.terminate(&order.call, target).await),
            None => Answer::Changed,
        }
    }

    async fn withdraw(&self, order: &Order) -> Answer {
        match &order.retirement.target {
            Some(target) => {
                either(self.untaken(&order.call, target).await.map(|_| Answer::Withdrawn))
            }
            None => Answer::Withdrawn,
        }
    }
}
