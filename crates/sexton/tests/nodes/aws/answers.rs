//! The stand-in's answers, in AWS's own forms. Each page has one entry, and the first of groups has none.

use serde_json::json;

use super::account::{Group, Instance, Parameters, State, template};
use crate::support::proxy::Request;

fn element(name: &str, inside: impl std::fmt::Display) -> String {
    format!("<{name}>{inside}</{name}>")
}

fn list(name: &str, entry: &str, all: impl IntoIterator<Item = String>) -> String {
    element(name, all.into_iter().map(|it| element(entry, it)).collect::<String>())
}

pub(super) fn fault(status: u16, code: &str) -> (u16, String) {
    (
        status,
        format!(
            "<ErrorResponse><Error><Type>Sender</Type><Code>{code}</Code><Message>so it says</Message></Error></ErrorResponse>"
        ),
    )
}

fn instance(
    Instance { id, zone, state, kind, template: (own, version), is_protected, .. }: &Instance,
) -> String {
    [
        element("InstanceId", id),
        element("AvailabilityZone", zone),
        element("LifecycleState", state),
        element("InstanceType", kind),
        element("HealthStatus", "Healthy"),
        element("LaunchTemplate", template(own, &version.to_string())),
        element("ProtectedFromScaleIn", is_protected),
    ]
    .concat()
}

fn instances(group: &Group, are_warm: bool) -> impl Iterator<Item = String> {
    group
        .instances
        .iter()
        .filter(move |it| it.state.starts_with("Warmed") == are_warm)
        .map(instance)
}

fn group(group @ Group { name, least, desired, zones, tags, settings, .. }: &Group) -> String {
    [
        element("AutoScalingGroupName", name),
        element(
            "AutoScalingGroupARN",
            format!(
                "arn:aws:autoscaling:eu-west-1:1:autoScalingGroup:1:autoScalingGroupName/{name}"
            ),
        ),
        element("MinSize", least),
        element("MaxSize", 20),
        element("DesiredCapacity", desired),
        list("AvailabilityZones", "member", zones.iter().map(ToString::to_string)),
        list("Instances", "member", instances(group, false)),
        list(
            "Tags",
            "member",
            tags.iter().map(|(key, value)| element("Key", key) + &element("Value", value)),
        ),
        "<LoadBalancerNames/>".into(),
        settings.clone(),
    ]
    .concat()
}

/// The entries of the page that is asked for, and the element with the next token.
fn page(mut all: Vec<String>, asked: &Parameters, token: &str) -> (Vec<String>, String) {
    let number = asked.get("NextToken").map_or(0, |it| it.parse().unwrap());
    let next = if number < all.len() { element(token, number + 1) } else { String::new() };
    (number.checked_sub(1).map(|it| all.swap_remove(it)).into_iter().collect(), next)
}

fn auto_scaling(state: &mut State, asked: &Parameters) -> String {
    if asked["Action"] == "DescribeAutoScalingGroups" {
        let tag = asked.get("Filters.member.1.Name").map(|it| {
            (it["tag:".len()..].to_owned(), asked["Filters.member.1.Values.member.1"].clone())
        });
        let all = state.groups.iter().filter(|it| {
            asked.get("AutoScalingGroupNames.member.1").is_none_or(|name| name == it.name)
                && tag.iter().all(|tag| it.tags.contains(tag))
        });
        let (own, next) = page(all.map(group).collect(), asked, "NextToken");
        return list("AutoScalingGroups", "member", own) + &next;
    }
    let Some(group) = asked.get("AutoScalingGroupName").map(|it| state.group(it)) else {
        return String::new();
    };
    match asked["Action"].as_str() {
        "DescribeInstanceRefreshes" => {
            list("InstanceRefreshes", "member", group.refresh.map(|it| element("Status", it)))
        }
        "DescribeWarmPool" => {
            let (own, next) = page(instances(group, true).collect(), asked, "NextToken");
            list("Instances", "member", own) + &next
        }
        "DescribeScalingActivities" => {
            let failure = |at| {
                element("StartTime", at)
                    + &element("StatusCode", "Failed")
                    + &element("Description", "Launching a new EC2 instance.")
                    + &element("StatusMessage", "there is no capacity")
            };
            list("Activities", "member", group.failed.map(failure))
        }
        _ => String::new(),
    }
}

fn ec2(state: &State, asked: &Parameters) -> String {
    let is_asked_for =
        |value: &str| asked.iter().any(|it| it.0.starts_with("Filter.1.Value.") && it.1 == value);
    match asked["Action"].as_str() {
        "DescribeInstances" => {
            let all =
                state.groups.iter().flat_map(|it| &it.instances).filter(|it| is_asked_for(&it.id));
            let all = all.filter_map(|it| {
                Some(list(
                    "instancesSet",
                    "item",
                    [element("instanceId", &it.id) + &element("launchTime", it.launched?)],
                ))
            });
            let (own, next) = page(all.collect(), asked, "nextToken");
            list("reservationSet", "item", own) + &next
        }
        "DescribeLaunchTemplateVersions" => {
            let (id, version) = (&asked["LaunchTemplateId"], &asked["LaunchTemplateVersion.1"]);
            let number =
                version.parse().unwrap_or(if version == "$Latest" { state.latest } else { 1 });
            let own = [
                element("launchTemplateId", id),
                element("launchTemplateName", format!("of-{id}")),
                element("versionNumber", number),
                element("launchTemplateData", element("instanceType", "m5.xlarge")),
            ];
            list("launchTemplateVersionSet", "item", [own.concat()])
        }
        _ => {
            let own = "<instanceType>m5.xlarge</instanceType><vCpuInfo><defaultVCpus>4</defaultVCpus></vCpuInfo><memoryInfo><sizeInMiB>16384</sizeInMiB></memoryInfo>\
                <processorInfo><supportedArchitectures><item>x86_64</item></supportedArchitectures></processorInfo>\
                <networkInfo><maximumNetworkInterfaces>4</maximumNetworkInterfaces><ipv4AddressesPerInterface>15</ipv4AddressesPerInterface></networkInfo>";
            list("instanceTypeSet", "item", is_asked_for("m5.xlarge").then(|| own.into()))
        }
    }
}

/// One address serves them all, so the signature says which service is meant.
pub(super) fn answer(state: &mut State, request: &Request, asked: &Parameters) -> (u16, String) {
    let is_for =
        |service: &str| request.head.contains(&format!("/eu-west-1/{service}/aws4_request"));
    if is_for("eks") {
        let group = state.group(request.line.rsplit('/').next().unwrap());
        let taints = json!([{"key": "dedicated", "value": "batch", "effect": "NO_SCHEDULE"}]);
        return (200, json!({"nodegroup": {"nodegroupName": group.name, "status": group.managed, "labels": {"disk": "ssd"}, "taints": taints}}).to_string());
    }
    let inside = match &asked["Action"] {
        action if is_for("autoscaling") => {
            element(&format!("{action}Result"), auto_scaling(state, asked))
        }
        _ if is_for("ec2") => ec2(state, asked),
        _ => return fault(403, "MissingAuthenticationToken"),
    };
    (
        200,
        format!(
            "<?xml version=\"1.0\"?>\n<{0}Response xmlns=\"urn:aws\">{inside}</{0}Response>",
            asked["Action"]
        ),
    )
}
