//! Images: which of a node's go, and how a run visits every node.
//!
//! On a node, [`plan`] takes the runtime's [`Inventory`], the node's [`History`] and the [`Scans`],
//! and gives a [`Decision`] for each image that a rule matches. The worker sums up in a [`Report`].
//!
//! In the controller, a [`Run`] follows its [`Worker`]s, and [`Waves`] starts as many more as the
//! budgets allow. [`Sightings`] is what it has seen of image use between runs.

mod decision;
mod history;
mod inventory;
mod ledger;
mod listed;
mod name;
mod pattern;
mod planner;
mod policy;
mod record;
mod report;
mod run;
mod scan;
mod settings;
mod sightings;
mod visit;
mod waves;
mod worker;

pub use decision::{Decision, Judgement, Protection, Verdict};
pub use history::{History, Idle, IdleSource};
pub use inventory::{Image, Inventory, User};
pub use ledger::{ImageLedger, WorkerSlot};
pub use listed::unused;
pub use name::Key;
pub(crate) use name::Parts;
pub use pattern::{Pattern, PatternError};
pub use planner::{Inputs, ScanRequest, judge, plan, scans_needed};
pub use policy::{Cleanup, Criteria, ImagePolicy, NodeFilter, Rule, Skip, WorkerSettings};
pub use record::{Counts, ImageRecord, Phase, RunSpec, RunStatus};
pub use report::{Entry, EntryKind, Fault, Report};
pub use run::{Run, RunContext, Standing};
pub use scan::{Finding, Scan, Scans, Severity, Status};
pub use settings::{ImageSource, KNOWN_SOCKETS, Scanner, ScannerKind, WorkerConfig};
pub use sightings::{Departures, Sightings};
pub use visit::{Visit, VisitOutcome};
pub use waves::{Held, Until, Waves, balances, closing};
pub(crate) use worker::WATCH_LAG;
pub use worker::{Ending, JobState, PodState, Worker};
