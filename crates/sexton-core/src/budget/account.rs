//! Where a removal is counted, as the ledgers store it.

use serde::{Deserialize, Serialize};

use crate::text::Text;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Account {
    pub budget: Text,
    /// The group's name, which is empty without `groupBy`.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub group: Text,
}

impl Account {
    pub(crate) fn whole_budget(&self) -> Self {
        Self { budget: self.budget.clone(), group: Text::new() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Charge {
    #[serde(flatten)]
    pub account: Account,
    /// The group's size as the removal began, if the budget has percentages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) size: Option<u32>,
    /// How long it counts toward the budget's rates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) remember_seconds: Option<i64>,
}

impl Charge {
    /// About as many bytes as it takes when stored, or as it leaves in the histories.
    pub(crate) fn weight(&self) -> usize {
        120 + self.account.budget.len() + self.account.group.len()
    }
}
