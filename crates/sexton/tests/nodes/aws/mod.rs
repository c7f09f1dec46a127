//! The provider `aws` on a real control plane, with a stand-in for AWS whose instances are the lab's nodes.

mod account;
mod answers;
mod changes;
mod credentials;
mod plans;

use self::account::{Account, Group};
use super::pool::Pool;

const PROVIDER: &str = "provider: {aws: {region: eu-west-1}}";
const DRIFT: &str = "drift: {provider: true}";
const EMPTY: &str = "empty: {after: 0s}";

/// A pool whose Sexton calls a new account.
fn pool_with(groups: impl IntoIterator<Item = (Group, usize)>) -> (Pool, Account) {
    let mut pool = Pool::new();
    let account = Account::open(&pool, groups);
    pool.sandbox.variables = vec![
        ("AWS_ENDPOINT_URL", account.server.url.clone()),
        ("AWS_ACCESS_KEY_ID", "STATIC".into()),
        ("AWS_SECRET_ACCESS_KEY", "secret".into()),
    ];
    (pool, account)
}

/// `verdict reason: message` for each node that has a decision, by the node's name.
fn plan(pool: &Pool, spec: &str) -> std::collections::BTreeMap<String, String> {
    let planned = pool
        .with_policies(&["plan"], &pool.resources(&format!("{spec}, {PROVIDER}"), 9))
        .ok()
        .json();
    let text = |it: &serde_json::Value| it.as_str().unwrap().to_owned();
    let decisions = planned["decisions"].as_array().unwrap().iter();
    decisions
        .map(|it| {
            (
                text(&it["name"]),
                format!(
                    "{} {}: {}",
                    text(&it["verdict"]),
                    text(&it["reason"]),
                    text(&it["message"])
                ),
            )
        })
        .collect()
}
