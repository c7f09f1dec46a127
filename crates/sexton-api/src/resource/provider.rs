//! A node policy's provider, from what users write to what the planner takes.

use std::net::IpAddr;

use http::Uri;
use sexton_core::node::{Autoscaler, Aws, Platform, Provider};
use sexton_core::text::Text;
use sexton_core::time::Duration;
use sexton_core::webhook::{SecretKey, Webhook};

use super::names::Name;
use super::node_spec as spec;
use super::problem::Problems;
use super::values::{percentage, positive_duration};
use crate::input::Path;

const LONGEST_TIMEOUT: Duration = Duration::minutes(5);

pub(super) fn provider(
    spec: spec::Provider,
    path: &Path,
    problems: &mut Problems,
) -> Option<Provider> {
    let named = [
        spec.cluster_api
            .map(|it| Provider::Machines(cluster_api(it, &path.to("clusterAPI"), problems))),
        spec.webhook.map(|it| Provider::Webhook(webhook(it, &path.to("webhook"), problems))),
        spec.aws.map(|it| Provider::Machines(aws(it, &path.to("aws"), problems))),
        spec.cluster_autoscaler
            .map(|it| Provider::Machines(autoscaler(it, &path.to("clusterAutoscaler"), problems))),
        spec.karpenter.map(|_| Provider::Machines(Platform::Karpenter)),
        spec.delete_node.map(|_| Provider::DeleteNode),
        spec.cordon.map(|_| Provider::Cordon),
    ];
    let mut named: Vec<_> = named.into_iter().flatten().collect();
    if named.len() > 1 {
        let names: Vec<_> = named.iter().map(Provider::name).collect();
        problems.error(path, format!("it names {}", names.join(" and ")), "keep one");
    }
    named.pop()
}

fn cluster_api(spec: spec::ClusterApi, path: &Path, problems: &mut Problems) -> Platform {
    if let Some(namespace) = &spec.namespace {
        Name::Namespace.check(namespace, &path.to("namespace"), problems);
    }
    let kubeconfig = spec.kubeconfig_secret_ref;
    Platform::ClusterApi {
        namespace: spec.namespace.map(Into::into),
        kubeconfig: kubeconfig
            .map(|it| secret(it, "value", &path.to("kubeconfigSecretRef"), problems)),
    }
}

fn aws(spec: spec::Aws, path: &Path, problems: &mut Problems) -> Platform {
    // It becomes part of the host that signed requests go to.
    if spec.region.as_deref().is_some_and(|it| !Aws::is_a_region(it)) {
        problems.error(
            &path.to("region"),
            "it is not a region",
            "write it like eu-west-1, with no zone",
        );
    }
    let tags = spec.tags.unwrap_or_default();
    for (key, _) in
        tags.iter().filter(|(key, value)| !(1..=128).contains(&key.len()) || value.len() > 256)
    {
        problems.error(
            &path.to("tags").to(key.as_str()),
            "it is not a tag",
            "a key has up to 128 characters, and a value up to 256",
        );
    }
    Platform::Aws(Aws {
        region: spec.region.map(Into::into),
        tags: tags.into_iter().map(|(key, value)| (key.into(), value.into())).collect(),
    })
}

fn autoscaler(spec: spec::ClusterAutoscaler, path: &Path, problems: &mut Problems) -> Platform {
    let mut checked = |kind: Name, value: Option<String>, key: &str| {
        value.inspect(|it| kind.check(it, &path.to(key), problems)).map(Text::from)
    };
    let namespace = checked(Name::Namespace, spec.namespace, "namespace");
    let config_map = checked(Name::Object, spec.status_config_map, "statusConfigMap");
    let group_label = checked(Name::LabelKey, spec.group_label, "groupLabel");
    let threshold = spec
        .utilization_threshold
        .and_then(|it| percentage(&it, &path.to("utilizationThreshold"), problems));
    Platform::ClusterAutoscaler(Autoscaler {
        namespace: namespace.unwrap_or("kube-system".into()),
        config_map: config_map.unwrap_or("cluster-autoscaler-status".into()),
        group_label,
        utilization_threshold: threshold.unwrap_or(50),
    })
}

pub(super) fn secret(
    spec: spec::SecretKey,
    default_key: &str,
    path: &Path,
    problems: &mut Problems,
) -> SecretKey {
    Name::Object.check(&spec.name, &path.to("name"), problems);
    SecretKey { name: spec.name.into(), key: spec.key.as_deref().unwrap_or(default_key).into() }
}

pub(super) fn webhook(spec: spec::Webhook, path: &Path, problems: &mut Problems) -> Webhook {
    check_url(&spec, path, problems);
    Webhook {
        url: spec.url.trim().into(),
        timeout: http_timeout(spec.http_timeout.as_ref(), path, problems),
        token: spec
            .token_secret_ref
            .map(|it| secret(it, "token", &path.to("tokenSecretRef"), problems)),
        roots: roots(spec.ca_bundle, path, problems),
    }
}

pub(super) fn http_timeout(
    spec: Option<&super::spec::Duration>,
    path: &Path,
    problems: &mut Problems,
) -> Duration {
    let path = path.to("httpTimeout");
    let timeout = positive_duration(spec, &path, problems);
    if timeout > Some(LONGEST_TIMEOUT) {
        let help = "answer 202 at once, and do the work afterwards";
        problems.error(&path, format!("the limit is {LONGEST_TIMEOUT}"), help);
    }
    timeout.unwrap_or(Duration::seconds(10))
}

pub(super) fn roots(
    bundle: Option<String>,
    path: &Path,
    problems: &mut Problems,
) -> Option<Vec<Vec<u8>>> {
    let blocks = pem::parse_many(bundle?).unwrap_or_default();
    if blocks.is_empty() || blocks.iter().any(|block| block.tag() != "CERTIFICATE") {
        let help =
            "paste the text from -----BEGIN CERTIFICATE----- on, with no key and not in base64";
        problems.error(&path.to("caBundle"), "it is not certificates in PEM", help);
    }
    Some(blocks.into_iter().map(pem::Pem::into_contents).collect())
}

fn check_url(spec: &spec::Webhook, path: &Path, problems: &mut Problems) {
    let (url, at) = (spec.url.trim().parse::<Uri>().unwrap_or_default(), path.to("url"));
    let (Some(scheme @ ("http" | "https")), Some(authority)) = (url.scheme_str(), url.authority())
    else {
        return problems.error(
            &at,
            "it is not an http or https URL",
            "write it like https://example.com/path",
        );
    };
    let host = authority.host().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|it| it.is_loopback());
    let has_bad_port = authority.port_u16().is_none() && authority.as_str() != authority.host();
    if authority.as_str().contains('@') {
        problems.error(
            &at,
            "it holds credentials, which would be shown in logs",
            "use tokenSecretRef",
        );
    } else if host.is_empty() || has_bad_port {
        problems.error(
            &at,
            "its host or port cannot be read",
            "write it like https://example.com:8443/path",
        );
    } else if scheme == "http" && spec.ca_bundle.is_some() {
        problems.error(&at, "with http, caBundle has no effect", "use https");
    } else if scheme == "http" && !is_local && spec.token_secret_ref.is_some() {
        problems.error(&at, "with http, the token would be sent in the clear", "use https");
    }
}
