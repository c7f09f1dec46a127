//! Reading a cluster's Auto Scaling groups, with as few calls as will do.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use http::Method;
use sexton_api::wire::aws::{
    Activities, AutoScalingGroup, Details, Groups, Instance, InstanceTypes, Instances, NodeNames,
    Nodegroup, Page, Readings, Refreshes, Template, TemplateVersion, TemplateVersions, WarmPool,
};
use sexton_core::node::Inventory;
use sexton_core::text::Text;
use sexton_core::time::Time;
use tokio::time::Instant;

use super::{AwsError, Client, Service, lock, pair};

const AT_ONCE: usize = 4;
/// How many values EC2 takes in one filter.
const BATCH: usize = 200;
/// They are read afresh before each change in any case.
const DETAILS_LAST: Duration = Duration::from_secs(30);

/// What seldom changes, or never. It has the groups of the last reading alone.
#[derive(Default, Clone)]
pub(super) struct Memory {
    /// By the tags that were asked for.
    readings: BTreeMap<BTreeMap<Text, Text>, Readings>,
    /// When each group's details were read.
    detailed: HashMap<Text, Instant>,
}

async fn each<T, F: Future<Output = Result<T, AwsError>>>(all: Vec<F>) -> Result<Vec<T>, AwsError> {
    stream::iter(all).buffer_unordered(AT_ONCE).try_collect().await
}

impl Client {
    /// The groups come first, so that no instance is compared with a template that is older than it.
    pub(crate) async fn inventory(
        &self,
        tags: &BTreeMap<Text, Text>,
        nodes: &NodeNames,
        began: Time,
    ) -> Result<Inventory, AwsError> {
        let filters = tags.iter().zip(1..).flat_map(|((key, value), index)| {
            [
                pair(&format!("Filters.member.{index}.Name"), &format!("tag:{key}")),
                pair(&format!("Filters.member.{index}.Values.member.1"), value),
            ]
        });
        let mut readings =
            Readings { groups: self.groups(filters.collect()).await?, ..Readings::default() };
        readings.confine(nodes, !tags.is_empty());
        let (known, mut detailed) = {
            let memory = lock(&self.memory);
            (memory.readings.get(tags).cloned().unwrap_or_default(), memory.detailed.clone())
        };
        detailed.retain(|_, at| at.elapsed() < DETAILS_LAST);

        let details = readings.groups.iter().map(|group| {
            let recent =
                known.details.get(&group.name).filter(|_| detailed.contains_key(&group.name));
            self.details_with_failure(group, recent.cloned())
        });
        readings.details = each(details.collect()).await?.into_iter().collect();
        let templates: HashSet<_> =
            readings.groups.iter().flat_map(AutoScalingGroup::templates).collect();
        // One may be deleted, and an alias may mean another version at any time.
        let is_recent = readings.groups.iter().all(|it| detailed.contains_key(&it.name));
        let versions = templates.into_iter().map(|it| {
            self.resolve(it, known.templates.get(it).filter(|_| is_recent && it.number().is_some()))
        });
        readings.templates = each(versions.collect()).await?.into_iter().flatten().collect();
        readings.launched = self.launch_times(&readings, &known).await?;
        let types: BTreeSet<_> = readings
            .groups
            .iter()
            .flat_map(|it| readings.types_of(it))
            .filter(|it| !it.is_empty() && !known.types.contains_key(*it))
            .cloned()
            .collect();
        let types = self
            .filtered::<InstanceTypes>(
                "DescribeInstanceTypes",
                "instance-type",
                types.into_iter().collect(),
            )
            .await?;
        readings.types = known
            .types
            .into_iter()
            .chain(types.into_iter().map(|it| (it.name.clone(), it)))
            .collect();

        let inventory = readings.inventory(nodes, began.unix_micros());
        // One from a warm pool gets its new launch time only as it starts.
        let settled: HashSet<_> = readings
            .groups
            .drain(..)
            .flat_map(|it| it.instances().to_vec())
            .filter(Instance::is_in_service)
            .map(|it| it.id)
            .collect();
        readings.launched.retain(|id, _| settled.contains(id));
        for name in readings.details.keys() {
            detailed.entry(name.clone()).or_insert_with(Instant::now);
        }
        let mut memory = lock(&self.memory);
        memory.detailed = detailed;
        memory.readings.insert(tags.clone(), readings);
        Ok(inventory)
    }

    async fn groups(
        &self,
        mut parameters: Vec<(String, String)>,
    ) -> Result<Vec<AutoScalingGroup>, AwsError> {
        parameters.push(pair("MaxRecords", &100));
        self.list::<Groups>(Service::AutoScaling, "DescribeAutoScalingGroups", parameters).await
    }

    pub(crate) async fn group(&self, name: &str) -> Result<Option<AutoScalingGroup>, AwsError> {
        Ok(self
            .groups(vec![pair("AutoScalingGroupNames.member.1", &name)])
            .await?
            .into_iter()
            .find(|it| it.name == name))
    }

    async fn of_a_group<P: Page>(
        &self,
        action: &str,
        group: &AutoScalingGroup,
        most: usize,
    ) -> Result<Vec<P::Item>, AwsError> {
        self.list::<P>(
            Service::AutoScaling,
            action,
            vec![pair("AutoScalingGroupName", &group.name), pair("MaxRecords", &most)],
        )
        .await
    }

    pub(crate) async fn details(&self, group: &AutoScalingGroup) -> Result<Details, AwsError> {
        let mut details = Details {
            refresh: self
                .of_a_group::<Refreshes>("DescribeInstanceRefreshes", group, 1)
                .await?
                .pop(),
            ..Details::default()
        };
        if group.has_a_warm_pool() {
            details.warm = self.of_a_group::<WarmPool>("DescribeWarmPool", group, 50).await?;
        }
        if let Some((cluster, name)) = group.nodegroup() {
            let [cluster, name] = [cluster, name]
                .map(|it| form_urlencoded::byte_serialize(it.as_bytes()).collect::<String>());
            let path = format!("/clusters/{cluster}/node-groups/{name}");
            details.nodegroup = match self
                .read(|| self.sign(Service::Eks, Method::GET, &path, String::new()))
                .await
            {
                // Its tags may have been copied from one that EKS manages.
                Err(AwsError::Fault { status: 404, .. }) => None,
                answer => Some(Nodegroup::read(&answer?)?),
            };
        }
        Ok(details)
    }

    async fn details_with_failure(
        &self,
        group: &AutoScalingGroup,
        recent: Option<Details>,
    ) -> Result<(Text, Details), AwsError> {
        let details = match recent {
            Some(it) => it,
            None => self.details(group).await?,
        };
        let failures = if group.is_short() {
            self.of_a_group::<Activities>("DescribeScalingActivities", group, 5).await?
        } else {
            Vec::new()
        };
        Ok((group.name.clone(), Details { failure: failures.into_iter().max(), ..details }))
    }

    /// `None` if there is no such template or version.
    async fn resolve(
        &self,
        template: &Template,
        known: Option<&TemplateVersion>,
    ) -> Result<Option<(Template, TemplateVersion)>, AwsError> {
        if let Some(known) = known {
            return Ok(Some((template.clone(), known.clone())));
        }
        let which = if template.id.is_empty() {
            pair("LaunchTemplateName", &template.name)
        } else {
            pair("LaunchTemplateId", &template.id)
        };
        let parameters = vec![which, pair("LaunchTemplateVersion.1", &template.version())];
        match self
            .list::<TemplateVersions>(Service::Ec2, "DescribeLaunchTemplateVersions", parameters)
            .await
        {
            Err(AwsError::Fault { fault, .. }) if fault.code.contains("NotFound") => Ok(None),
            listed => Ok(listed?.pop().map(|it| (template.clone(), it))),
        }
    }

    async fn launch_times(
        &self,
        readings: &Readings,
        known: &Readings,
    ) -> Result<HashMap<Text, Time>, AwsError> {
        let ids = readings
            .groups
            .iter()
            .flat_map(AutoScalingGroup::instances)
            .filter(|it| it.is_counted())
            .map(|it| &it.id);
        let unknown = ids.filter(|it| !known.launched.contains_key(*it)).cloned().collect();
        let read = self.filtered::<Instances>("DescribeInstances", "instance-id", unknown).await?;
        Ok(known.launched.clone().into_iter().chain(read).collect())
    }

    /// By a filter, since EC2 fails a whole call for one id that it has yet to hear of.
    async fn filtered<P: Page>(
        &self,
        action: &str,
        filter: &str,
        values: Vec<Text>,
    ) -> Result<Vec<P::Item>, AwsError> {
        let mut all = Vec::new();
        for batch in values.chunks(BATCH) {
            let mut parameters = vec![pair("Filter.1.Name", &filter)];
            parameters.extend(
                batch
                    .iter()
                    .zip(1..)
                    .map(|(value, index)| pair(&format!("Filter.1.Value.{index}"), value)),
            );
            all.extend(self.list::<P>(Service::Ec2, action, parameters).await?);
        }
        Ok(all)
    }
}
