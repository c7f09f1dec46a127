//! What must hold of each parser on any input. A check panics if it does not.

mod documents;
mod protobuf;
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
pub const TARGETS: [Target; 8] = [
    Target { name: "duration", check: words::duration, examples: &[] },
    Target { name: "schedule", check: words::schedule, examples: &[] },
    Target { name: "quantity", check: words::quantity, examples: &[] },
    Target { name: "glob", check: words::glob, examples: &[] },
    Target { name: "protobuf", check: protobuf::reply, examples: &[] },
    Target { name: "import", check: documents::import, examples: &["import"] },
    Target { name: "policy", check: documents::policy, examples: &["policies", "nodes", "images"] },
    Target { name: "snapshot", check: documents::snapshot, examples: &["snapshots"] },
];

impl Target {
    /// The folders of inputs to start from.
    pub fn seeds(&self) -> impl Iterator<Item = PathBuf> {
        let here = Path::new(env!("CARGO_MANIFEST_DIR"));
        let examples = self.examples.iter().map(|it| here.join("../examples").join(it));
        examples.chain([here.join("cases").join(self.name)]).filter(|it| it.is_dir())
    }
}
