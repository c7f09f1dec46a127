//! Sexton against a real API server.
//!
//! [`survey`] reads a cluster once, for previews. [`run`] is the controller: `feed`s list and
//! watch into one lean cache, the planner decides, and every removal goes through the one `gate`,
//! which reserves it in the ledger, sends it and has it put on `record`. `nodes` drives
//! drains, whose evictions and hand-overs go through the same gate. `images` fans
//! image policies out as Jobs, whose workers read the cluster through a [`NodeView`].

mod api;
mod clock;
mod connect;
mod controller;
mod election;
mod extenders;
mod feed;
mod freshness;
mod gate;
mod images;
mod ledger_store;
mod mirror;
mod node_view;
mod nodes;
mod paths;
mod pause;
mod peers;
mod record;
mod store;
mod survey;
mod teardown;
mod view;

pub use api::{Api, ApiError};
pub use clock::{Skew, learn_the_time, now, skew};
pub use connect::{ConnectError, Connection};
pub use controller::{Options, Policies, Report, RunError, run};
pub use extenders::{Answers, ExtenderClient, Objects};
pub use feed::BUDGET_CRD;
pub use gate::Reaper;
pub use images::serve_image_lists;
pub use mirror::Mirror;
pub use node_view::NodeView;
pub use pause::{Audience, Leader, Obedience, PauseError, Paused, Resumed, pause, resume};
pub use peers::survey_peers;
pub use record::Metrics;
pub use survey::{SurveyError, survey, survey_providers, survey_records};
pub use teardown::{Leftover, Teardown, TeardownError, teardown};
pub use view::View;
