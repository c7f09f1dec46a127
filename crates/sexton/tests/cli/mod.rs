pub(crate) mod bad_policies;
mod cases;
mod files;
mod output;
mod pinned;

const PODS: &str = "examples/snapshots/pods.json";
const TIDY: &str = "examples/policies/tidy.yaml";
const AT: &str = "2026-12-25T10:07:00Z";
