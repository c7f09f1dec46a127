//! Where credentials come from, and the IAM policy that they need.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;
use sexton_core::time::Duration;

use super::account::{Group, parameters};
use super::{EMPTY, PROVIDER, plan, pool_with};
use crate::support::command::offline;
use crate::support::server::Server;

#[test]
fn irsa_and_pod_identity_give_credentials_that_are_renewed_before_they_expire() {
    let (mut pool, account) = pool_with([(Group::named("g"), 1)]);
    let token = pool.file("the-token");
    // Those of Pod Identity are about to expire, and those of IRSA are not.
    let issuer = Server::start(None, |request| {
        assert!(format!("{}{}", request.head, request.body).contains("the-token"));
        let expiry = |minutes| (crate::support::now() + Duration::minutes(minutes)).whole_seconds();
        if request.line.contains("/credentials") {
            return (200, json!({"AccessKeyId": "POD", "SecretAccessKey": "s", "Token": "session", "Expiration": expiry(1)}).to_string());
        }
        let credentials = format!(
            "<AccessKeyId>IRSA</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>session</SessionToken><Expiration>{}</Expiration>",
            expiry(60)
        );
        (
            200,
            format!(
                "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>{credentials}</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
            ),
        )
    });
    let irsa = vec![
        ("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/sexton".into()),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", token.clone()),
        ("AWS_ENDPOINT_URL_STS", issuer.url.clone()),
    ];
    let pod_identity = vec![
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("{}/credentials", issuer.url)),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", token),
    ];
    let file = pool.file("[default]\naws_access_key_id = FILE\naws_secret_access_key = s\naws_session_token = session\n");
    for (key, variables, fetches) in [
        ("IRSA", irsa, 1..2),
        ("POD", pod_identity, 2..99),
        ("FILE", vec![("AWS_SHARED_CREDENTIALS_FILE", file.clone())], 0..1),
    ] {
        pool.sandbox.variables =
            [variables, vec![("AWS_ENDPOINT_URL", account.server.url.clone())]].concat();
        assert!(plan(&pool, EMPTY).values().all(|it| it.starts_with("Remove")));
        let calls = std::mem::take(&mut *account.server.requests.lock().unwrap());
        assert!(
            calls.len() > 1
                && calls.iter().all(|it| it.head.contains(&format!("Credential={key}/"))
                    && it.head.contains("x-amz-security-token: session")),
            "{key}"
        );
        assert!(fetches.contains(&issuer.requests.lock().unwrap().drain(..).count()), "{key}");
    }

    fs::write(file, "").unwrap();
    let planned = pool
        .with_policies(&["plan"], &pool.resources(&format!("{EMPTY}, {PROVIDER}"), 1))
        .ok()
        .json();
    assert!(
        planned["unchecked"].to_string().contains("autoscalinggroups")
            && account.server.requests.lock().unwrap().is_empty(),
        "{planned}"
    );
}

#[test]
fn the_iam_policy_has_each_read_that_is_made_and_no_other() {
    let group = Group { managed: Some("ACTIVE"), ..Group::named("g") }
        .tagged("eks:cluster-name", "lab")
        .tagged("eks:nodegroup-name", "g");
    let (pool, account) = pool_with([(group.with("<WarmPoolConfiguration/>"), 1)]);
    account.state().group("g").desired = 2;
    plan(&pool, EMPTY);
    let requests = account.server.requests.lock().unwrap();
    let made: BTreeSet<_> = requests
        .iter()
        .map(|it| parameters(it).remove("Action").unwrap_or("DescribeNodegroup".into()))
        .collect();

    let policy = offline(&["manifests", "--only", "iam", "--cluster-name", "lab"], "").ok().json();
    let (writes, reads): (Vec<_>, Vec<_>) = policy["Statement"]
        .as_array()
        .unwrap()
        .iter()
        .partition(|it| it["Condition"].to_string().contains("kubernetes.io/cluster/lab"));
    let actions = |all: Vec<&serde_json::Value>| -> BTreeSet<_> {
        all.into_iter()
            .flat_map(|it| it["Action"].as_array().unwrap())
            .map(|it| it.as_str().unwrap().split_once(':').unwrap().1.to_owned())
            .collect()
    };
    assert_eq!(actions(reads), made);
    assert_eq!(
        Vec::from_iter(actions(writes)),
        ["SetDesiredCapacity", "TerminateInstanceInAutoScalingGroup"]
    );
    offline(&["manifests", "--only", "iam", "--cluster-name", "*"], "").fails(2, "only letters");
}

#[test]
fn a_region_cannot_name_a_host() {
    for region in ["example.test/", "eu-west-1.example.test#", "eu-west-1a", "eu-1", ""] {
        let policy = fixtures::resource(
            "NodePolicy",
            "p",
            &format!("{EMPTY}, provider: {{aws: {{region: '{region}'}}}}"),
        );
        offline(&["validate", "-f", "-"], policy).fails(2, "region");
    }
}
