//! Most reason codes are the names of variants, so a variant that is renamed would change one.

use sexton_core::node::HoldReason;
use sexton_core::pod::plan::{Blocker, Deferral};
use strum::VariantNames;

#[test]
fn reasons_keep_their_names() {
    insta::assert_snapshot!(
        "reasons",
        [Blocker::VARIANTS, Deferral::VARIANTS, HoldReason::VARIANTS]
            .map(|it| it.join(" "))
            .join("\n")
    );
}
