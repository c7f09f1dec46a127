//! The file given with `--scheduler-config`: kube-scheduler's own, of which only `extenders` counts.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::Uri;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use sexton_core::text::{Text, did_you_mean, shorten};
use sexton_core::time::Duration;

use super::document::describe;
use super::problem::Problems;
use super::values::duration;
use super::{schema, spec, structure};
use crate::input::{self, Diagnostic, Path, Severity, SourceFile};

const KIND: &str = "KubeSchedulerConfiguration";
/// Kubernetes read this kind until 1.22.
const OLD_KIND: &str = "Policy";
const DEFAULT_TIMEOUT: Duration = Duration::seconds(5);

/// What a scheduler's configuration says of extenders.
#[derive(Debug, Clone, Default)]
pub struct SchedulerConfig {
    /// Those that filter or prioritize, in the order that the scheduler asks: ignorable ones last.
    pub extenders: Vec<Extender>,
    /// The resources that are `ignoredByScheduler`.
    pub ignored: Vec<Text>,
    /// What is read, and probably not what was meant.
    pub warnings: Vec<Diagnostic>,
}

#[derive(Debug, Clone)]
pub struct Extender {
    pub url_prefix: Uri,
    pub filter_verb: Option<String>,
    pub prioritize_verb: Option<String>,
    pub weight: i64,
    pub http_timeout: Duration,
    pub node_cache_capable: bool,
    pub managed_resources: Vec<Text>,
    pub ignorable: bool,
    pub tls: Tls,
}

/// An extender's `tlsConfig`, with its files read.
#[derive(Clone, Default)]
pub struct Tls {
    pub insecure: bool,
    pub server_name: Option<String>,
    /// The certificates to trust in the place of the system's, in DER.
    pub roots: Option<Vec<Vec<u8>>>,
    /// The client's certificate and key, in PEM.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
}

impl std::fmt::Debug for Tls {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tls").field("insecure", &self.insecure).finish_non_exhaustive()
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    url_prefix: String,
    filter_verb: String,
    prioritize_verb: String,
    preempt_verb: String,
    bind_verb: String,
    weight: i32,
    #[serde(rename = "enableHTTPS")]
    enable_https: bool,
    tls_config: TlsSpec,
    http_timeout: Option<spec::Duration>,
    node_cache_capable: bool,
    managed_resources: Vec<ManagedResource>,
    ignorable: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct TlsSpec {
    insecure: bool,
    server_name: String,
    cert_file: String,
    key_file: String,
    ca_file: String,
    cert_data: String,
    key_data: String,
    ca_data: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ManagedResource {
    name: String,
    #[serde(default)]
    ignored_by_scheduler: bool,
}

impl SchedulerConfig {
    /// Reads the file and the certificates that it names, or gives all that is wrong with them.
    pub fn read(source: &SourceFile) -> Result<Self, Vec<Diagnostic>> {
        let mut nodes = input::nodes(source).map_err(|diagnostic| vec![*diagnostic])?;
        nodes.retain(|node| matches!(node.to_value()["kind"].as_str(), Some(KIND | OLD_KIND)));
        let [node] = nodes.as_slice() else {
            let message = format!("it must hold one {KIND}, and holds {}", nodes.len());
            let help = "pass the file that kube-scheduler gets with --config".to_owned();
            return Err(vec![
                Diagnostic::new(Severity::Error, &source.name, message).with_help(help),
            ]);
        };
        let mut problems = Problems::default();
        let config = Self::check(node.to_value(), &mut problems);
        let located = problems
            .0
            .iter()
            .map(|it| describe(it, &source.name).at(source, node.locate(&it.path, it.about_key)));
        let warnings = located.collect();
        if problems.errors() > 0 { Err(warnings) } else { Ok(Self { warnings, ..config }) }
    }

    fn check(mut document: Value, problems: &mut Problems) -> Self {
        let (is_old, mut config) = (document["kind"] == OLD_KIND, Self::default());
        let keys = document.as_object().into_iter().flat_map(|it| it.keys());
        // The rest of the file is the scheduler's to judge, but not a slip that would hide its extenders.
        for key in keys.filter(|it| *it != "extenders" && did_you_mean(it, ["extenders"]).is_some())
        {
            problems.key_error(
                &Path::default().to(key.as_str()),
                "unknown key",
                "did you mean `extenders`?",
            );
        }
        let (path, schema) = (Path::default().to("extenders"), schema::plain::<Vec<Spec>>());
        let mut list = document["extenders"].take();
        if list.is_null() {
            return config;
        }
        tidy(&mut list, &schema, is_old);
        structure::check(&list, &schema, &path, problems);
        let specs =
            (problems.errors() == 0).then(|| problems.check(&path, Vec::<Spec>::deserialize(list)));
        for (index, spec) in specs.flatten().into_iter().flatten().enumerate() {
            let ignored = spec.managed_resources.iter().filter(|it| it.ignored_by_scheduler);
            config.ignored.extend(ignored.map(|it| it.name.as_str().into()));
            config.extenders.extend(extender(spec, is_old, &path.to(index), problems));
        }
        config.extenders.sort_by_key(|extender| extender.ignorable);
        config
    }
}

/// Go takes null for "not set", and read the old form's keys in any letter case.
fn tidy(value: &mut Value, schema: &Value, in_any_case: bool) {
    match value {
        Value::Array(items) => {
            for it in items {
                tidy(it, &schema["items"], in_any_case);
            }
        }
        Value::Object(fields) => {
            for (key, mut value) in std::mem::take(fields).into_iter().filter(|it| !it.1.is_null())
            {
                let mut known =
                    schema["properties"].as_object().into_iter().flat_map(|it| it.keys());
                let known = known.find(|it| in_any_case && it.eq_ignore_ascii_case(&key));
                let key = known.cloned().unwrap_or(key);
                tidy(&mut value, &schema["properties"][&key], in_any_case);
                fields.insert(key, value);
            }
        }
        _ => {}
    }
}

/// `None` if it only binds or preempts, which has no bearing on where a pod fits.
fn extender(spec: Spec, is_old: bool, path: &Path, problems: &mut Problems) -> Option<Extender> {
    let timeout = timeout(spec.http_timeout.as_ref(), is_old, &path.to("httpTimeout"), problems);
    let verb = |verb: &str| Some(verb.to_owned()).filter(|it| !it.is_empty());
    let (filter_verb, prioritize_verb) = (verb(&spec.filter_verb), verb(&spec.prioritize_verb));
    filter_verb.as_ref().or(prioritize_verb.as_ref())?;
    if prioritize_verb.is_some() && spec.weight <= 0 {
        problems.error(
            &path.to("weight"),
            "with prioritizeVerb it must be above zero",
            "write weight: 1",
        );
    }
    let url = spec.url_prefix.trim().parse::<Uri>().ok();
    let url = url.filter(|it| matches!(it.scheme_str(), Some("http" | "https")));
    let is_usable = |it: &Uri| it.authority().is_some_and(|it| !it.as_str().contains('@'));
    let Some(url_prefix) = url.filter(is_usable) else {
        let message = "it is not an http or https URL without credentials";
        problems.error(
            &path.to("urlPrefix"),
            message,
            "write it like https://extender.example:8888",
        );
        return None;
    };
    let mut tls = tls(&spec.tls_config, &path.to("tlsConfig"), problems);
    if spec.enable_https && tls.roots.is_none() && !std::mem::replace(&mut tls.insecure, true) {
        let message =
            "with no CA the scheduler does not check its certificate, and neither does Sexton";
        problems.warn(&path.to("enableHTTPS"), message, "set tlsConfig.caFile");
    }
    Some(Extender {
        url_prefix,
        filter_verb,
        prioritize_verb,
        weight: spec.weight.into(),
        http_timeout: timeout.filter(|it| *it > Duration::ZERO).unwrap_or(DEFAULT_TIMEOUT),
        node_cache_capable: spec.node_cache_capable,
        managed_resources: spec.managed_resources.into_iter().map(|it| it.name.into()).collect(),
        ignorable: spec.ignorable,
        tls,
    })
}

fn timeout(
    given: Option<&spec::Duration>,
    is_old: bool,
    path: &Path,
    problems: &mut Problems,
) -> Option<Duration> {
    let nanos = match &given?.0 {
        spec::NumberOrText::Number(number) if is_old => number.as_i64().filter(|it| *it > 0),
        _ => None,
    };
    let Some(length) = nanos.map(Duration::from_nanos) else {
        return duration(given, path, problems);
    };
    let message = format!("in a {OLD_KIND} it counts nanoseconds, so it is {length}");
    problems.warn(path, message, format!("in a {KIND}, write httpTimeout: {length}"));
    Some(length)
}

fn tls(spec: &TlsSpec, path: &Path, problems: &mut Problems) -> Tls {
    let mut read = |stem: &str, data: &str, file: &str| {
        let (key, bytes) = match (data, file) {
            ("", "") => return None,
            ("", file) => ("File", read_file(file)),
            (data, _) => {
                let data: String = data.split_whitespace().collect();
                ("Data", STANDARD.decode(data).map_err(|_| "it is not base64".into()))
            }
        };
        let is_pem = |bytes: &Vec<u8>| pem::parse_many(bytes).is_ok_and(|it| !it.is_empty());
        let bytes =
            bytes.and_then(|it| Some(it).filter(is_pem).ok_or("it holds nothing in PEM".into()));
        Some(problems.check(&path.to(format!("{stem}{key}").as_str()), bytes).unwrap_or_default())
    };
    let authority = read("ca", &spec.ca_data, &spec.ca_file);
    let (certificate, key) = (
        read("cert", &spec.cert_data, &spec.cert_file),
        read("key", &spec.key_data, &spec.key_file),
    );
    if certificate.is_some() != key.is_some() {
        problems.error(path, "it has only one of a client's certificate and its key", "give both");
    }
    let blocks = authority.map(|bundle| pem::parse_many(bundle).unwrap_or_default());
    Tls {
        insecure: spec.insecure,
        server_name: Some(spec.server_name.clone()).filter(|it| !it.is_empty()),
        roots: blocks.map(|all| all.into_iter().map(pem::Pem::into_contents).collect()),
        identity: certificate.zip(key),
    }
}

fn read_file(path: &str) -> Result<Vec<u8>, String> {
    let file = std::path::Path::new(path);
    if !file.is_file() {
        return Err(format!("there is no file {} where Sexton runs", shorten(path)));
    }
    let sources = SourceFile::read(file, 1 << 20).map_err(|error| error.to_string())?;
    Ok(sources.into_iter().flat_map(|source| source.text.into_bytes()).collect())
}
