//! moto's server as an account with one Auto Scaling group, and with what moto leaves out.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lab::{Answer, Lab, Request, Service};

use super::cluster::eventually;
use crate::http;
use crate::running::Running;

pub(crate) const REGION: &str = "eu-west-1";
const ZONE: &str = "eu-west-1a";
const GROUP: &str = "Version=2011-01-01&AutoScalingGroupName=lab";
const NO_REFRESHES: &str = "<DescribeInstanceRefreshesResponse><DescribeInstanceRefreshesResult><InstanceRefreshes/></DescribeInstanceRefreshesResult></DescribeInstanceRefreshesResponse>";

pub(crate) struct Account {
    address: String,
    /// The launch template that each instance was first seen with. moto gives its group's present one.
    templates: Mutex<HashMap<String, String>>,
    _process: Running,
}

fn inside<'a>(xml: &'a str, element: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{element}>"))?.1.split_once(&format!("</{element}>"))?.0)
}

fn template(name: &str) -> String {
    format!("LaunchTemplate.LaunchTemplateName={name}&LaunchTemplate.Version=%24Latest")
}

impl Account {
    /// Its group is empty, and has the launch template `old`.
    pub(crate) fn open(lab: &Lab, server: &Path) -> Result<Self> {
        let mut command = lab.command(server);
        let process = Running::start(lab, "moto", command.args(["--host=127.0.0.1", "--port=0"]))?;
        let address = eventually(Duration::from_mins(2), || {
            let log = fs::read_to_string(lab.dir().join("moto.log"))?;
            Ok(log
                .split_once("Running on http://")
                .and_then(|it| it.1.split_once('\n'))
                .context("moto is not listening")?
                .0
                .trim()
                .to_owned())
        })?;
        let account = Self { address, templates: Mutex::default(), _process: process };
        for name in ["old", "new"] {
            account.ask("ec2", &format!("Action=CreateLaunchTemplate&Version=2016-11-15&LaunchTemplateName={name}&LaunchTemplateData.InstanceType=m5.xlarge&LaunchTemplateData.ImageId=ami-12c6146b"))?;
        }
        account.ask("autoscaling", &format!("Action=CreateAutoScalingGroup&{GROUP}&MinSize=0&MaxSize=60&DesiredCapacity=0&AvailabilityZones.member.1={ZONE}&{}", template("old")))?;
        Ok(account)
    }

    /// What leads Sexton to a service that passes its requests to [`Self::answer`], and nowhere else.
    pub(crate) fn variables(service: &Service) -> Vec<(&'static str, String)> {
        let variables = [
            ("AWS_ACCESS_KEY_ID", "lab"),
            ("AWS_SECRET_ACCESS_KEY", "lab"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]
        .map(|(name, value)| (name, value.to_owned()));
        let endpoints =
            ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_AUTO_SCALING", "AWS_ENDPOINT_URL_EC2"]
                .map(|it| (it, service.url()));
        [variables, endpoints].concat()
    }

    pub(crate) fn provider_id(instance: &str) -> String {
        format!("aws:///{ZONE}/{instance}")
    }

    /// moto goes by the service in the signature, and checks nothing.
    fn call(&self, service: &str, body: &str) -> Result<Answer> {
        let signature = format!(
            "AWS4-HMAC-SHA256 Credential=lab/20260101/{REGION}/{service}/aws4_request, SignedHeaders=host, Signature=0"
        );
        let headers = format!(
            "authorization: {signature}\r\ncontent-type: application/x-www-form-urlencoded"
        );
        let (status, xml) = http::post(&self.address, "/", &headers, body, Duration::from_mins(2))?;
        let has_instances = body.contains("Action=DescribeAutoScalingGroups");
        Ok((status, if has_instances { self.as_launched(&xml) } else { xml }))
    }

    fn ask(&self, service: &str, body: &str) -> Result<String> {
        let (status, xml) = self.call(service, body)?;
        ensure!(status == 200, "{body}: {xml}");
        Ok(xml)
    }

    fn as_launched(&self, xml: &str) -> String {
        let mut templates = self.templates.lock().unwrap_or_else(PoisonError::into_inner);
        let pieces = xml.split("<InstanceId>").enumerate().map(|(index, piece)| {
            match piece.split_once('<').zip(inside(piece, "LaunchTemplate")).filter(|_| index > 0) {
                Some(((id, _), now)) => {
                    piece.replacen(now, templates.entry(id.into()).or_insert_with(|| now.into()), 1)
                }
                None => piece.into(),
            }
        });
        pieces.collect::<Vec<_>>().join("<InstanceId>")
    }

    /// Each one's id, and the name of its launch template.
    pub(crate) fn instances(&self) -> Result<HashMap<String, String>> {
        let xml = self.ask("autoscaling", "Action=DescribeAutoScalingGroups&Version=2011-01-01")?;
        let each = xml.split("<InstanceId>").skip(1).filter_map(|it| {
            Some((it.split_once('<')?.0.into(), inside(it, "LaunchTemplateName")?.into()))
        });
        Ok(each.collect())
    }

    pub(crate) fn resize(&self, size: usize) -> Result<()> {
        let request = format!("Action=SetDesiredCapacity&{GROUP}&DesiredCapacity={size}");
        self.ask("autoscaling", &request).map(drop)
    }

    /// Gives the group the launch template `new`.
    pub(super) fn outdate(&self) -> Result<()> {
        let (size, new) = (self.instances()?.len(), template("new"));
        let request = format!("Action=UpdateAutoScalingGroup&{GROUP}&DesiredCapacity={size}&{new}");
        self.ask("autoscaling", &request).map(drop)
    }

    pub(crate) fn answer(&self, Request { head, body, .. }: &Request) -> Answer {
        if body.contains("Action=DescribeInstanceRefreshes") {
            return (200, NO_REFRESHES.into());
        }
        let service = if head.contains("/ec2/aws4_request") { "ec2" } else { "autoscaling" };
        self.call(service, body).unwrap_or_else(|error| (502, error.to_string()))
    }
}
