//! The providers that act on the Node itself.

use http::Method;
use serde_json::{Value, json};
use sexton_core::model::marks::{self, Marks};
use sexton_core::node::Answer;

use super::{Order, Provider, delete_options, either, living};
use crate::Api;
use crate::client::paths::node_path;
use crate::gate::marking::{MarkedNode, is_retired, marking_patch};

pub(super) struct DeleteNode<'a>(pub(super) &'a Api);

pub(super) struct Cordon<'a>(pub(super) &'a Api);

/// The Node, if it has yet to be taken.
async fn untaken(
    api: &Api,
    order: &Order,
    is_taken: fn(&MarkedNode) -> bool,
) -> Result<MarkedNode, Answer> {
    let node = living(api, &node_path(&order.node.meta.name), &order.node.uid).await?;
    node.filter(|node| !is_taken(node)).ok_or(Answer::Taken)
}

impl Provider for DeleteNode<'_> {
    async fn release(&self, order: &Order) -> Answer {
        let node = &order.node;
        let options = delete_options(&node.uid, &node.resource_version);
        match order.call.write(self.0, Method::DELETE, &node_path(&node.meta.name), &options).await
        {
            Ok(()) => Answer::Taken,
            Err(Answer::Changed | Answer::Refused(_)) if order.call.was_in_doubt => {
                self.withdraw(order).await
            }
            Err(answer) => answer,
        }
    }

    async fn withdraw(&self, order: &Order) -> Answer {
        either(untaken(self.0, order, |_| false).await.map(|_| Answer::Withdrawn))
    }
}

impl Provider for Cordon<'_> {
    /// It leaves a plain cordon, so that `kubectl uncordon` is all that it takes to have the node back.
    async fn release(&self, order: &Order) -> Answer {
        let release = async {
            let node = untaken(self.0, order, is_retired).await?;
            let mut patch = marking_patch(&node, Marks::None, order.retirement.reason);
            patch["metadata"]["resourceVersion"] = json!(order.node.resource_version);
            let annotations = &mut patch["metadata"]["annotations"];
            annotations[marks::RETIRED] = json!(order.retirement.reason);
            annotations[marks::RETIRED_AT] = json!(self.0.clock.now().whole_seconds());
            annotations[marks::CORDONED] = Value::Null;
            patch["spec"]["unschedulable"] = true.into();
            order
                .call
                .write(self.0, Method::PATCH, &node_path(&order.node.meta.name), &patch)
                .await?;
            Ok(Answer::Taken)
        };
        either(release.await)
    }

    async fn withdraw(&self, order: &Order) -> Answer {
        either(untaken(self.0, order, is_retired).await.map(|_| Answer::Withdrawn))
    }
}
