//! moto's server with one Auto Scaling group, whose instances are simulated nodes.

use std::collections::HashMap;
use std::fs;
use std::io::{BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use lab::{Api, Request};
use serde_json::{Value, json};

use super::cluster::{BOOT, Cluster, NODES, each, eventually, is_ready, name_of};
use super::suite::Peer;
use crate::running::Running;

const ZONE: &str = "eu-west-1a";
const GROUP: &str = "Version=2011-01-01&AutoScalingGroupName=lab";
const NO_REFRESHES: &str = "<DescribeInstanceRefreshesResponse><DescribeInstanceRefreshesResult><InstanceRefreshes/></DescribeInstanceRefreshesResult></DescribeInstanceRefreshesResponse>";

pub(super) struct Moto {
    account: Arc<Account>,
    _process: Running,
}

struct Account {
    address: String,
    /// The launch template that each instance was first seen with. moto gives its group's present one.
    templates: Mutex<HashMap<String, String>>,
}

fn inside<'a>(xml: &'a str, element: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{element}>"))?.1.split_once(&format!("</{element}>"))?.0)
}

impl Account {
    /// Gives the status and the body. moto goes by the service in the signature, and checks nothing.
    fn call(&self, service: &str, body: &str) -> Result<(String, String)> {
        let (mut connection, mut answer) = (TcpStream::connect(&self.address)?, String::new());
        let signature = format!(
            "AWS4-HMAC-SHA256 Credential=lab/20260101/eu-west-1/{service}/aws4_request, SignedHeaders=host, Signature=0"
        );
        let headers = format!(
            "host: {}\r\nauthorization: {signature}\r\ncontent-type: application/x-www-form-urlencoded",
            self.address
        );
        write!(
            connection,
            "POST / HTTP/1.0\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )?;
        connection.read_to_string(&mut answer)?;
        let (status, xml) = answer
            .split(' ')
            .nth(1)
            .zip(answer.split_once("\r\n\r\n"))
            .context("it is not HTTP")?;
        Ok((
            status.into(),
            if body.contains("Action=DescribeAutoScalingGroups") {
                self.as_launched(xml.1)
            } else {
                xml.1.into()
            },
        ))
    }

    fn ask(&self, service: &str, body: &str) -> Result<String> {
        let (status, xml) = self.call(service, body)?;
        ensure!(status == "200", "{body}: {xml}");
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
    fn instances(&self) -> Result<HashMap<String, String>> {
        let xml = self.ask("autoscaling", "Action=DescribeAutoScalingGroups&Version=2011-01-01")?;
        let each = xml.split("<InstanceId>").skip(1).filter_map(|it| {
            Some((it.split_once('<')?.0.into(), inside(it, "LaunchTemplateName")?.into()))
        });
        Ok(each.collect())
    }

    fn relay(&self, mut client: &TcpStream) -> Result<()> {
        let Request { head, body, .. } =
            Request::read(&mut BufReader::new(client)).context("there is no request")?;
        let service = if head.contains("/ec2/aws4_request") { "ec2" } else { "autoscaling" };
        let (status, xml) = if body.contains("Action=DescribeInstanceRefreshes") {
            ("200".into(), NO_REFRESHES.into())
        } else {
            self.call(service, &body)?
        };
        Ok(write!(
            client,
            "HTTP/1.1 {status} Said\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{xml}",
            xml.len()
        )?)
    }

    /// Registers each instance that has booted, and deletes the node of each that is gone, as a cloud's controller does.
    fn follow(&self, api: &Api, seen: &mut HashMap<String, Instant>) -> Result<()> {
        let (nodes, mut instances) = (api.get(NODES)?, self.instances()?);
        for name in each(&nodes["items"]).map(name_of).filter(|it| instances.remove(*it).is_none())
        {
            api.delete(&format!("/api/v1/nodes/{name}"))?;
        }
        instances
            .retain(|id, _| seen.entry(id.clone()).or_insert_with(Instant::now).elapsed() >= BOOT);
        for (id, image) in instances {
            let allocatable = json!({"cpu": "3900m", "memory": "8Gi", "pods": "110"});
            let metadata = json!({"name": id, "labels": {"pool": "lab", "image": image, "kubernetes.io/hostname": id}});
            let (spec, status) = (
                json!({"providerID": format!("aws:///{ZONE}/{id}")}),
                json!({"allocatable": allocatable, "capacity": allocatable}),
            );
            api.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec, "status": status}))?;
        }
        Ok(())
    }
}

impl Moto {
    pub(super) fn start(cluster: &Cluster, server: &Path) -> Result<Self> {
        let mut command = cluster.lab.command(server);
        let process =
            Running::start(&cluster.lab, "moto", command.args(["--host=127.0.0.1", "--port=0"]))?;
        let address = eventually(Duration::from_mins(2), || {
            let log = fs::read_to_string(cluster.lab.dir().join("moto.log"))?;
            Ok(log
                .split_once("Running on http://")
                .and_then(|it| it.1.split_once('\n'))
                .context("moto is not listening")?
                .0
                .trim()
                .to_owned())
        })?;
        let account = Arc::new(Account { address, templates: Mutex::default() });
        for name in ["old", "new"] {
            account.ask("ec2", &format!("Action=CreateLaunchTemplate&Version=2016-11-15&LaunchTemplateName={name}&LaunchTemplateData.InstanceType=m5.xlarge&LaunchTemplateData.ImageId=ami-12c6146b"))?;
        }
        account.ask("autoscaling", &format!("Action=CreateAutoScalingGroup&{GROUP}&MinSize=0&MaxSize=60&DesiredCapacity=0&AvailabilityZones.member.1={ZONE}&{}", template("old")))?;

        let listener = TcpListener::bind("127.0.0.1:0")?;
        let variables = [
            ("AWS_ACCESS_KEY_ID", "lab"),
            ("AWS_SECRET_ACCESS_KEY", "lab"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]
        .map(|(name, value)| (name, value.to_owned()));
        let url = format!("http://{}", listener.local_addr()?);
        let endpoints =
            ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_AUTO_SCALING", "AWS_ENDPOINT_URL_EC2"]
                .map(|it| (it, url.clone()));
        cluster.variables.get_or_init(|| [variables, endpoints].concat());
        let (of_calls, of_nodes, api) =
            (Arc::downgrade(&account), Arc::downgrade(&account), cluster.lab.api().clone());
        thread::spawn(move || {
            for (client, account) in
                listener.incoming().flatten().map_while(|it| Some((it, of_calls.upgrade()?)))
            {
                thread::spawn(move || account.relay(&client));
            }
        });
        thread::spawn(move || {
            let mut seen = HashMap::new();
            while let Some(account) = of_nodes.upgrade() {
                // What fails is tried again in the next round.
                let _ = account.follow(&api, &mut seen);
                thread::sleep(Duration::from_secs(1));
            }
        });
        Ok(Self { account, _process: process })
    }
}

fn template(name: &str) -> String {
    format!("LaunchTemplate.LaunchTemplateName={name}&LaunchTemplate.Version=%24Latest")
}

impl Peer for Moto {
    fn provider(&self) -> Value {
        json!({"aws": {"region": "eu-west-1"}})
    }

    fn machines(&self, _: &Cluster) -> Result<Vec<Value>> {
        Ok(self
            .account
            .instances()?
            .into_keys()
            .map(|id| json!({"metadata": {"name": id}, "status": {"nodeName": id}}))
            .collect())
    }

    fn grow(&self, cluster: &Cluster, nodes: usize) -> Result<()> {
        self.account.ask(
            "autoscaling",
            &format!("Action=SetDesiredCapacity&{GROUP}&DesiredCapacity={nodes}"),
        )?;
        eventually(Duration::from_mins(3), || {
            let ready = cluster.list(NODES)?.into_iter().filter(is_ready).count();
            ensure!(ready == nodes, "{ready} of {nodes} nodes are Ready");
            Ok(())
        })
    }

    fn outdate(&self, _: &Cluster) -> Result<()> {
        let size = self.account.instances()?.len();
        self.account
            .ask(
                "autoscaling",
                &format!(
                    "Action=UpdateAutoScalingGroup&{GROUP}&DesiredCapacity={size}&{}",
                    template("new")
                ),
            )
            .map(drop)
    }

    fn let_it_disrupt(&self, _: &Cluster) -> Result<()> {
        bail!("moto takes no instance by itself")
    }

    fn consolidate(&self, cluster: &Cluster, _: usize) -> Result<()> {
        self.let_it_disrupt(cluster)
    }
}
