//! Calls that a provider has accepted, made again as after a lost reply.

use sexton_core::node::{Answer, Provider, Request};
use sexton_core::webhook::Webhook;

use super::{Call, LaunchOrder, Order, Providers};
use crate::state::ledger_store::Permit;

pub(crate) enum Accepted {
    Release(Box<Order>),
    Launch(Box<LaunchOrder>),
}

/// A change to a repeat that only a webhook can be tried with. Neither asks for anything new.
#[derive(Clone, Copy)]
pub(crate) enum Variation {
    WithoutTheToken,
    /// The cancelling of a launch that there never was.
    OfAnUnknownLaunch,
}

impl Accepted {
    /// A size holds only until its group next changes, so it is not set again after that.
    pub(crate) fn holds_for_good(&self) -> bool {
        !matches!(self, Self::Launch(it) if it.request != Request::Start)
    }
}

impl Providers {
    fn call_in_doubt(&self) -> Call {
        Call { was_in_doubt: true, permit: Permit::for_a_repeat(&self.api) }
    }

    pub(crate) async fn repeat(&self, accepted: &Accepted) -> Answer {
        let call = self.call_in_doubt();
        match accepted {
            Accepted::Release(it) => self.call(&Order { call, ..Order::clone(it) }).await,
            Accepted::Launch(it) => {
                self.launch(&LaunchOrder { call, ..LaunchOrder::clone(it) }).await
            }
        }
    }

    /// `None` if the variation does not apply to this call.
    pub(crate) async fn vary(&self, accepted: &Accepted, variation: Variation) -> Option<Answer> {
        let call = self.call_in_doubt();
        match (accepted, variation) {
            (Accepted::Release(it), Variation::WithoutTheToken) => {
                let Provider::Webhook(webhook @ Webhook { token: Some(_), .. }) = &it.provider
                else {
                    return None;
                };
                let provider = Provider::Webhook(Webhook { token: None, ..webhook.clone() });
                Some(self.call(&Order { provider, call, ..Order::clone(it) }).await)
            }
            (Accepted::Launch(it), Variation::OfAnUnknownLaunch)
                if matches!(it.provider, Provider::Webhook(_)) =>
            {
                let mut order =
                    LaunchOrder { call, request: Request::Stop, ..LaunchOrder::clone(it) };
                order.launches.first_mut()?.id = format!("{:016x}", fastrand::u64(..)).into();
                Some(self.launch(&order).await)
            }
            _ => None,
        }
    }
}
