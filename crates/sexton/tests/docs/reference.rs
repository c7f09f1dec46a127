//! The pages that are made from the code: the commands from clap's help, and the resources from
//! the CRDs.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::command::{SEXTON, offline, run};
use crate::support::repository;

const AGAIN: &str = "SEXTON_WRITE_DOCS=1 cargo test --test all docs::reference";

/// Each kind, and the page that says how it behaves.
const PROSE: [(&str, &str); 9] = [
    ("ClusterPodPolicy", "[Pod policies](../pod-policies.md)"),
    ("PodPolicy", "[Pod policies](../pod-policies.md)"),
    ("Budget", "[Budgets](../budgets.md)"),
    ("NodePolicy", "[Node policies](../node-policies.md)"),
    ("Maintenance", "[Maintenance](../maintenance.md)"),
    ("ImagePolicy", "[Image policies](../image-policies.md)"),
    ("Notifier", "[Notifications](../../guides/notifications.md)"),
    ("NamespaceReport", "[Stored state](../stored-state.md#namespace-reports)"),
    ("ImageRun", "[Image runs](../image-runs.md)"),
];

/// Fails unless the page has these paragraphs, or writes them there if asked to.
fn check(name: &str, paragraphs: &[String]) {
    let path = repository().join("docs/reference").join(name);
    let text = format!("<!-- Made from the code by: {AGAIN} -->\n\n{}\n", paragraphs.join("\n\n"));
    if std::env::var_os("SEXTON_WRITE_DOCS").is_some() {
        fs::write(&path, &text).unwrap();
    }
    let is_current = fs::read_to_string(&path).is_ok_and(|found| found == text);
    assert!(is_current, "docs/reference/{name} is stale. Write it again with: {AGAIN}");
}

#[test]
fn the_commands_page_is_current() {
    let mut page = vec![
        "# Commands".into(),
        "This page has each command's help. The flags under `Cluster` are shown once, and every \
         command takes them.\n[The command line](command-line.md) describes what the commands share."
            .into(),
    ];
    describe_command(&[], &mut page);
    check("commands.md", &page);
}

fn help(command: &[&str], flag: &str) -> (String, String) {
    let mut sexton = Command::new(SEXTON);
    sexton.args(command).arg(flag).env("COLUMNS", "100");
    let text = run(sexton, "").ok().stdout;
    let (about, usage) = text.split_at(text.find("\nUsage:").unwrap());
    (about.trim().into(), usage.trim().into())
}

fn describe_command(command: &[&str], page: &mut Vec<String>) {
    // The long help has the whole description, and the short one has the flags in columns.
    let ((about, _), (_, usage)) = (help(command, "--help"), help(command, "-h"));
    let is_own = |part: &&str| command.is_empty() || !part.starts_with("Cluster:");
    let parts: Vec<_> = usage.split("\n\n").filter(is_own).collect();
    page.push(format!("## {}", [&["sexton"], command].concat().join(" ")));
    page.extend(about.split("\n\n").map(|it| format!("{}.", it.trim_end_matches('.'))));
    page.push(format!("```text\n{}\n```", parts.join("\n\n")));
    let listed = parts.iter().filter_map(|part| part.strip_prefix("Commands:\n"));
    let names =
        listed.flat_map(str::lines).filter_map(|it| it.strip_prefix("  ")?.split(' ').next());
    for name in names.filter(|name| !["", "help"].contains(name)) {
        describe_command(&[command, &[name]].concat(), page);
    }
}

#[test]
fn each_resource_has_a_page_that_is_current() {
    let crds = offline(&["manifests", "--only", "crds", "-o", "json"], "").ok().json();
    let mut described: Vec<(&str, &Value)> = Vec::new();
    for crd in crds["items"].as_array().unwrap().iter().map(|it| &it["spec"]) {
        let (kind, version) = (text(&crd["names"]["kind"]), &crd["versions"][0]);
        let schema = &version["schema"]["openAPIV3Schema"];
        let (_, prose) = PROSE.iter().find(|(it, _)| *it == kind).unwrap();
        let names = [&crd["names"]["plural"]].into_iter().chain(list(&crd["names"]["shortNames"]));
        let mut page = vec![
            format!("# {kind}"),
            text(&schema["description"]).into(),
            format!(
                "Its `apiVersion` is `{}/{}`, its scope is `{}`, and kubectl knows it as {}.\n\
                 {prose} describes how it behaves, and [Time](../time.md) how to write a duration.",
                text(&crd["group"]),
                text(&version["name"]),
                text(&crd["scope"]),
                choices(names),
            ),
        ];
        let fields = &schema["properties"];
        let has_the_same =
            |other: &Value| ["spec", "status"].iter().all(|it| other[it] == fields[it]);
        if let Some((twin, _)) = described.iter().find(|(_, other)| has_the_same(other)) {
            page.push(format!("It has the fields of a [{twin}]({}.md).", twin.to_lowercase()));
        } else {
            for part in ["spec", "status"].into_iter().filter(|it| fields[it].is_object()) {
                let mut rows =
                    vec!["| Field | Type | Description |".into(), "|---|---|---|".into()];
                describe_fields(&fields[part], "", &mut rows);
                page.extend([format!("## {part}"), rows.join("\n")]);
            }
        }
        check(&format!("resources/{}.md", kind.to_lowercase()), &page);
        described.push((kind, fields));
    }
    let pages = fs::read_dir(repository().join("docs/reference/resources")).unwrap();
    assert_eq!((described.len(), pages.count()), (PROSE.len(), PROSE.len()));
}

fn describe_fields(object: &Value, prefix: &str, rows: &mut Vec<String>) {
    if well_known(object).is_some() {
        return;
    }
    for (name, field) in object["properties"].as_object().into_iter().flatten() {
        let description = field["description"].as_str();
        let description =
            description.unwrap_or_else(|| panic!("{prefix}{name} has no doc comment"));
        let description = description.replace('\n', " ").replace('*', "\\*").replace('|', "\\|");
        let is_required = list(&object["required"]).any(|it| text(it) == name);
        let required = if is_required { ", required" } else { "" };
        rows.push(format!("| `{prefix}{name}` | {}{required} | {description} |", type_of(field)));
        describe_fields(field, &format!("{prefix}{name}."), rows);
        describe_fields(&field["items"], &format!("{prefix}{name}[]."), rows);
    }
}

/// The types that are Kubernetes' own, whose fields the reader knows.
fn well_known(schema: &Value) -> Option<&'static str> {
    [("matchLabels", "LabelSelector"), ("lastTransitionTime", "Condition")]
        .into_iter()
        .find_map(|(field, name)| schema["properties"].get(field).map(|_| name))
}

fn type_of(schema: &Value) -> String {
    if let Some(name) = well_known(schema) {
        return name.into();
    }
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => choices(list(&schema["enum"])),
        Some("string") if schema["x-kubernetes-int-or-string"] == true => "duration".into(),
        _ if schema["x-kubernetes-int-or-string"] == true => "int-or-string".into(),
        _ if schema["additionalProperties"].is_object() => "map".into(),
        Some("array") => format!("list of {}", type_of(&schema["items"])),
        Some(name) => name.into(),
        None => "any".into(),
    }
}

fn choices<'a>(values: impl Iterator<Item = &'a Value>) -> String {
    let words: Vec<_> = values.filter_map(Value::as_str).map(|it| format!("`{it}`")).collect();
    match words.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => words.concat(),
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn the_published_json_schema_is_current() {
    let (path, text) =
        (repository().join("schemas/sexton.json"), offline(&["schema"], "").ok().stdout);
    if std::env::var_os("SEXTON_WRITE_DOCS").is_some() {
        fs::write(&path, &text).unwrap();
    }
    assert!(
        fs::read_to_string(&path).is_ok_and(|it| it == text),
        "schemas/sexton.json is stale. Write it again with: {AGAIN}"
    );
}
