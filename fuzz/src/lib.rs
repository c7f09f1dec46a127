//! What must hold of each parser on any input. A check panics if it does not.

mod answers;
mod documents;
mod expressions;
mod imports;
mod planning;
mod protobuf;
mod replies;
mod stored;
mod words;

use std::path::{Path, PathBuf};

/// One parser.
pub struct Target {
    /// Also its folder under `cases`, which has its seeds and each input that has ever failed.
    pub name: &'static str,
    /// What must hold.
    pub check: fn(&[u8]),
    /// The folders under `examples` that are seeds too.
    examples: &'static [&'static str],
}

/// All of them.
pub const TARGETS: [Target; 32] = [
    Target { name: "duration", check: words::duration, examples: &[] },
    Target { name: "schedule", check: words::schedule, examples: &[] },
    Target { name: "quantity", check: words::quantity, examples: &[] },
    Target { name: "amount", check: words::amount, examples: &[] },
    Target { name: "glob", check: words::glob, examples: &[] },
    Target { name: "wildcard", check: words::wildcard, examples: &[] },
    Target { name: "selector", check: words::selector, examples: &[] },
    Target { name: "name", check: words::name, examples: &[] },
    Target { name: "keep", check: words::keep, examples: &[] },
    Target { name: "expression", check: expressions::expression, examples: &[] },
    Target { name: "pattern", check: expressions::pattern, examples: &[] },
    Target { name: "yaml", check: documents::yaml, examples: &["tutorial"] },
    Target {
        name: "policy",
        check: documents::policy,
        examples: &["policies", "nodes", "images", "rebalancing"],
    },
    Target { name: "snapshot", check: documents::snapshot, examples: &["snapshots"] },
    Target { name: "test", check: documents::policy_test, examples: &["tests"] },
    Target { name: "scheduler", check: documents::scheduler, examples: &[] },
    Target { name: "protobuf", check: protobuf::reply, examples: &[] },
    Target { name: "object", check: stored::object, examples: &[] },
    Target { name: "state", check: stored::state, examples: &[] },
    Target { name: "pause", check: stored::pause, examples: &[] },
    Target { name: "worker", check: stored::worker, examples: &[] },
    Target { name: "alerts", check: answers::alerts, examples: &[] },
    Target { name: "offerings", check: answers::offerings, examples: &[] },
    Target { name: "aws", check: answers::aws, examples: &[] },
    Target { name: "autoscaler", check: answers::autoscaler, examples: &[] },
    Target { name: "scan", check: answers::scan, examples: &[] },
    Target { name: "extender", check: answers::extender, examples: &[] },
    Target { name: "watch", check: replies::watch, examples: &[] },
    Target { name: "reply", check: replies::extender, examples: &[] },
    Target { name: "import", check: imports::import, examples: &["import"] },
    Target { name: "kured", check: imports::kured, examples: &[] },
    Target { name: "reaper", check: imports::reaper, examples: &[] },
];

impl Target {
    /// The folders of inputs to start from.
    pub fn seeds(&self) -> impl Iterator<Item = PathBuf> {
        let here = Path::new(env!("CARGO_MANIFEST_DIR"));
        let examples = self.examples.iter().map(|it| here.join("../examples").join(it));
        examples.chain([here.join("cases").join(self.name)]).filter(|it| it.is_dir())
    }
}
