//! What AWS says of Auto Scaling groups, and the inventory that follows from it.

mod auto_scaling;
mod ec2;
mod eks;
mod inventory;
mod shape;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use sexton_core::text::{Text, cut};

pub use self::auto_scaling::{
    Activities, AutoScalingGroup, Groups, Instance, Refreshes, Template, WarmPool,
};
pub use self::ec2::{InstanceType, InstanceTypes, Instances, TemplateVersion, TemplateVersions};
pub use self::eks::Nodegroup;
pub use self::inventory::{Details, NodeNames, Readings, instance_id};

const LONGEST_MESSAGE: usize = 400;

#[derive(Debug, thiserror::Error)]
#[error("AWS's answer cannot be read: {0}")]
pub struct AnswerError(String);

/// One answer to a call that may have more.
pub trait Page: DeserializeOwned {
    type Item;
    /// Whether it is inside an element named for the call, as Auto Scaling's are.
    const IS_WRAPPED: bool;

    /// With the token for the next.
    fn into_items(self) -> (Vec<Self::Item>, Option<Text>);
}

/// A list, whose elements Auto Scaling calls members and EC2 items.
#[derive(Debug, Clone, Deserialize)]
struct List<T> {
    #[serde(default = "Vec::new", rename = "member", alias = "item")]
    all: Vec<T>,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self { all: Vec::new() }
    }
}

#[derive(Deserialize)]
struct Wrapped<T> {
    #[serde(rename = "DescribeAutoScalingGroupsResult", alias = "DescribeInstanceRefreshesResult")]
    #[serde(alias = "DescribeScalingActivitiesResult", alias = "DescribeWarmPoolResult")]
    result: T,
}

pub fn decode_page<P: Page>(xml: &[u8]) -> Result<(Vec<P::Item>, Option<Text>), AnswerError> {
    let page = if P::IS_WRAPPED {
        quick_xml::de::from_reader(xml).map(|it: Wrapped<P>| it.result)
    } else {
        quick_xml::de::from_reader(xml)
    };
    let (items, next) =
        page.map_err(|it| AnswerError(cut(&it.to_string(), LONGEST_MESSAGE)))?.into_items();
    Ok((items, next.filter(|it| !it.is_empty())))
}

/// Why AWS has turned a call down. Throttling is told by the code, and not by the status.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Fault {
    pub code: String,
    #[serde(alias = "message")]
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Faults {
    error: Option<Fault>,
    errors: Option<Box<Self>>,
}

impl Fault {
    /// In Auto Scaling's form, EC2's or EKS's. It is empty for any other, as from a proxy.
    pub fn read(body: &[u8]) -> Self {
        let xml = quick_xml::de::from_reader(body)
            .ok()
            .and_then(|it: Faults| it.error.or_else(|| it.errors?.error));
        let Self { code, message } =
            xml.or_else(|| serde_json::from_slice(body).ok()).unwrap_or_default();
        Self { code: cut(&code, LONGEST_MESSAGE), message: cut(&message, LONGEST_MESSAGE) }
    }
}
