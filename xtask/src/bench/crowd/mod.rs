//! A large cluster, with the mix of workloads that people run.

mod copies;
pub(super) mod objects;
pub(super) mod slice;

use std::fmt;
use std::ops::Range;

use anyhow::{Result, anyhow};
use lab::{Contents, Lab};
use serde_json::{Value, json};
use sexton_core::time::Time;

use self::slice::{Kind, Workload};
use crate::workloads;

/// The slices share out this many sets of namespaces.
const TEAMS: usize = 10;

/// Which copy of the slice something is in.
#[derive(Clone, Copy)]
pub(super) struct Place(usize);

impl Place {
    const FIRST: Self = Self(0);

    /// It is in the name of each object of the slice.
    fn mark(self) -> String {
        format!("-s{:03}-", self.0)
    }

    /// Its namespaces start with this.
    fn team(self) -> String {
        format!("team-{}-", self.0 % TEAMS)
    }

    fn namespace(self, index: usize) -> String {
        format!("{}{index}", self.team())
    }

    fn node(self, index: usize) -> String {
        format!("node{}{index}", self.mark())
    }
}

pub(super) fn namespaces() -> impl Iterator<Item = String> {
    (0..TEAMS).flat_map(|team| (0..slice::NAMESPACES).map(move |it| Place(team).namespace(it)))
}

/// Shares the indices out among so many threads.
pub(super) fn in_parallel(
    indices: Range<usize>,
    threads: usize,
    work: impl Fn(usize) -> Result<()> + Sync,
) -> Result<()> {
    std::thread::scope(|scope| {
        let share = |first| indices.clone().skip(first).step_by(threads).try_for_each(&work);
        let threads: Vec<_> = (0..threads).map(|it| scope.spawn(move || share(it))).collect();
        threads
            .into_iter()
            .try_for_each(|it| it.join().map_err(|_| anyhow!("a thread panicked"))?)
    })
}

/// Fills an empty lab with one slice.
pub(super) fn fill(lab: &Lab) -> Result<()> {
    for name in namespaces() {
        lab.api().create(&workloads::namespace(&name))?;
    }
    slice::create_all(lab.api())
}

pub(super) struct Crowd {
    pub(super) lab: Lab,
    slices: usize,
}

impl Crowd {
    pub(super) fn start(seed: &Contents, slices: usize) -> Result<Self> {
        eprintln!("Starting a cluster of {} pods", slices * slice::PODS);
        // On a real cluster its collections have cores of their own. Here they would take Sexton's, so they are made rare.
        let gibibytes = u32::try_from(2 + slices / 9)?.max(6);
        let builder = Lab::builder().nodes(0).controllers(false).api_server_memory(gibibytes);
        Ok(Self { lab: builder.contents(copies::multiply(seed, slices)?).start()?, slices })
    }

    fn places(&self) -> impl Iterator<Item = Place> + use<> {
        (0..self.slices).map(Place)
    }

    pub(super) fn nodes(&self) -> Vec<String> {
        self.places().flat_map(|place| (0..slice::NODES).map(move |it| place.node(it))).collect()
    }

    pub(super) fn running_pods(&self) -> usize {
        let finished = slice::workloads().iter().filter(|it| it.phase() != "Running").count();
        self.slices * (slice::PODS - finished)
    }

    /// The Deployments that have so many replicas.
    pub(super) fn deployments(&self, sizes: Range<usize>) -> Vec<(Workload, Place)> {
        let mut own = slice::workloads();
        own.retain(|it| it.kind == Kind::Deployment && sizes.contains(&it.replicas));
        self.places().flat_map(|place| own.iter().map(move |it| (*it, place))).collect()
    }

    /// Leaves each node no CPU but what its pods request, or gives it the rest back.
    pub(super) fn set_full(&self, is_full: bool) -> Result<()> {
        let (nodes, requested) = (self.nodes(), slice::millicores_requested());
        in_parallel(0..nodes.len(), 8, |it| {
            let millicores =
                if is_full { requested[it % slice::NODES] } else { slice::NODE_MILLICORES };
            let status = json!({"status": {"allocatable": {"cpu": format!("{millicores}m")}}});
            Ok(self
                .lab
                .api()
                .transfer("PATCH", &format!("/api/v1/nodes/{}/status", nodes[it]), Some(&status))
                .map(drop)?)
        })
    }

    /// A new pod like the one at this path.
    fn like(&self, path: &str, phase: &str) -> Result<Value> {
        let mut pod = self.lab.api().get(path)?;
        let kept = ["namespace", "name", "labels", "annotations", "ownerReferences"];
        pod["metadata"] = kept.into_iter().map(|it| (it, pod["metadata"][it].clone())).collect();

        if let Some(annotations) = pod["metadata"]["annotations"].as_object_mut() {
            annotations.remove("sexton.dev/ttl");
        }
        pod["status"] = objects::status(&pod["spec"], phase, 0);
        Ok(pod)
    }

    /// Adds Failed pods to the Deployments, and gives their paths.
    pub(super) fn add_dead(&self, count: usize, deadline: Option<Time>) -> Result<Vec<String>> {
        let owners = self.deployments(1..usize::MAX);
        let original =
            |it: usize| owners[it % owners.len()].0.pod_path(owners[it % owners.len()].1, 0);
        let paths: Vec<_> = (0..count).map(|it| format!("{}-dead-{it}", original(it))).collect();
        in_parallel(0..count, 8, |it| {
            let mut pod = self.like(&original(it), "Failed")?;
            pod["metadata"]["name"] = paths[it].rsplit('/').next().into();
            if let Some(deadline) = deadline {
                pod["metadata"]["annotations"]["sexton.dev/ttl"] = json!(deadline);
            }
            slice::create(self.lab.api(), pod).map(drop)
        })?;
        Ok(paths)
    }

    /// Deletes a live pod at once, and puts another in its place.
    pub(super) fn replace(&self, path: &str) -> Result<()> {
        let pod = self.like(path, "Running")?;
        self.lab.api().transfer("DELETE", &format!("{path}?gracePeriodSeconds=0"), None)?;
        slice::create(self.lab.api(), pod).map(drop)
    }
}

impl fmt::Display for Crowd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} nodes and {} pods", self.slices * slice::NODES, self.slices * slice::PODS)
    }
}
