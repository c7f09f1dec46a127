//! Sexton against a real API server.
//!
//! [`survey`] reads a cluster once, for previews. [`run`] is the controller: the feeds of `watch` list and
//! watch into one lean cache, the planner decides, and every removal goes through the one `gate`,
//! which reserves it in the ledger, sends it and has it put on `record`. `reconcile::nodes` drives
//! drains, whose evictions and hand-overs go through the same gate. `reconcile::images` fans
//! image policies out as Jobs, whose workers read the cluster through a [`NodeView`].

mod agent;
mod alerts;
mod aws;
mod background;
mod client;
mod controller;
mod election;
mod extenders;
mod gate;
mod metrics_api;
mod node_view;
mod pace;
mod pause;
mod peers;
mod reconcile;
mod record;
mod state;
mod survey;
mod teardown;
mod undrain;
mod view;
mod watch;

pub use agent::{Host, run_agent};
pub use alerts::read_alerts;
pub use background::Background;
pub use client::clock::Skew;
pub use client::connect::{ConnectError, Connection};
pub use client::{Api, ApiError, Clock};
pub use controller::{
    CheckResult, Ending, News, Options, Policies, ProviderCheck, Report, RunError, check_provider,
    run, run_command,
};
pub use election::survey_leaders;
pub use extenders::{Answers, ExtenderClient, Objects};
pub use gate::Reaper;
pub use node_view::NodeView;
pub use pause::{Audience, Leader, Obedience, PauseError, Paused, Resumed, pause, resume};
pub use peers::survey_peers;
pub use reconcile::images::serve_image_lists;
pub use record::Metrics;
pub use survey::{
    SurveyError, SurveyOptions, survey, survey_history, survey_providers, survey_records,
};
pub use teardown::{Leftover, Teardown, TeardownError, teardown};
pub use undrain::{UndrainError, Undrained, list_nodes, undrain};
pub use view::View;
pub use watch::{BUDGET_CRD, Mirror};
