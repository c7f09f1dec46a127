//! EC2's answers.

use serde::Deserialize;
use sexton_core::text::Text;
use sexton_core::time::Time;

use super::{List, Page};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Instances {
    reservation_set: List<Reservation>,
    next_token: Option<Text>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reservation {
    instances_set: List<Instance>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Instance {
    instance_id: Text,
    launch_time: Time,
}

impl Page for Instances {
    /// An instance's id, and when it was launched.
    type Item = (Text, Time);
    const IS_WRAPPED: bool = false;

    fn into_items(self) -> (Vec<Self::Item>, Option<Text>) {
        let all = self.reservation_set.all.into_iter().flat_map(|it| it.instances_set.all);
        (all.map(|it| (it.instance_id, it.launch_time.whole_seconds())).collect(), self.next_token)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TemplateVersions {
    launch_template_version_set: List<TemplateVersion>,
    next_token: Option<Text>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TemplateVersion {
    pub(super) launch_template_id: Text,
    pub(super) launch_template_name: Text,
    pub(super) version_number: u64,
    pub(super) create_time: Option<Time>,
    #[serde(default)]
    pub(super) launch_template_data: TemplateData,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct TemplateData {
    pub(super) instance_type: Text,
}

impl Page for TemplateVersions {
    type Item = TemplateVersion;
    const IS_WRAPPED: bool = false;

    fn into_items(self) -> (Vec<TemplateVersion>, Option<Text>) {
        (self.launch_template_version_set.all, self.next_token)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceTypes {
    instance_type_set: List<InstanceType>,
    next_token: Option<Text>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct InstanceType {
    #[serde(rename = "instanceType")]
    pub name: Text,
    v_cpu_info: Cores,
    memory_info: Memory,
    processor_info: Processor,
    network_info: Network,
    gpu_info: Gpus,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Cores {
    default_v_cpus: u32,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Memory {
    size_in_mi_b: u32,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Processor {
    supported_architectures: List<Text>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Network {
    maximum_network_interfaces: u16,
    ipv4_addresses_per_interface: u16,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Gpus {
    gpus: List<Gpu>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Gpu {
    manufacturer: Text,
    count: u16,
}

impl InstanceType {
    pub(super) fn architecture(&self) -> &'static str {
        if self.processor_info.supported_architectures.all.iter().any(|it| it == "arm64") {
            "arm64"
        } else {
            "amd64"
        }
    }

    /// What a node of this type leaves for pods, with what EKS reserves: millicores, MiB, pods and NVIDIA's GPUs.
    pub(super) fn allocatable(&self) -> [i64; 4] {
        let Network {
            maximum_network_interfaces: interfaces,
            ipv4_addresses_per_interface: addresses,
        } = self.network_info;
        // Each pod takes an address, but for two that use the host's network.
        let pods = i64::from(interfaces) * (i64::from(addresses) - 1).max(0) + 2;
        let cores = i64::from(self.v_cpu_info.default_v_cpus);
        // The kernel sees less than the type has. The rest is the kubelet's, and its threshold for evictions.
        let memory =
            i64::from(self.memory_info.size_in_mi_b) * 925 / 1000 - (255 + 11 * pods) - 100;
        let gpus = self
            .gpu_info
            .gpus
            .all
            .iter()
            .filter(|it| it.manufacturer == "NVIDIA")
            .map(|it| i64::from(it.count));
        [cores * 1000 - (70 + cores * 5 / 2), memory, pods.min(110), gpus.sum()].map(|it| it.max(0))
    }
}

impl Page for InstanceTypes {
    type Item = InstanceType;
    const IS_WRAPPED: bool = false;

    fn into_items(self) -> (Vec<InstanceType>, Option<Text>) {
        (self.instance_type_set.all, self.next_token)
    }
}
