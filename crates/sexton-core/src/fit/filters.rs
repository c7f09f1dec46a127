//! What stops a pod from going to a node, and which node it would go to.

use super::by_host::Answers;
use super::host::NodeInfo;
use super::hosts::Search;
use super::neighbours::Neighbours;
use super::simulator::asked_by;
use super::storage::Mount;
use super::tally::{self, Counts};
use super::{NoRoom, Obstacle, PodInfo, Simulator, UNCOUNTED};
use crate::model::Needs;
use crate::text::Text;
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// The scheduler makes ten points of each of an extender's, and a point is twenty of `appeal`.
const APPEAL_PER_SCORE: i64 = 200;

pub(super) fn no_room(obstacles: impl Iterator<Item = Obstacle>) -> NoRoom {
    commonest_first(tally::count(Counts::new(), obstacles))
}

fn commonest_first(counts: Counts) -> NoRoom {
    let mut obstacles: Vec<_> = counts.into_iter().filter(|it| it.0 != Obstacle::Leaving).collect();
    obstacles.sort_by_key(|(_, nodes)| Reverse(*nodes));
    NoRoom::Everywhere(obstacles)
}

impl<'a> Simulator<'a> {
    /// The nodes that a pod which is on none would fit on, the emptiest first.
    pub fn candidates(&self, pod_info: &'a PodInfo) -> Result<Vec<&'a Text>, NoRoom> {
        let test = self.test_for(pod_info)?;
        let mut hosts: Vec<_> = (0..self.hosts.len()).filter(|it| test(*it).is_none()).collect();
        if hosts.is_empty() {
            return Err(no_room((0..self.hosts.len()).filter_map(test)));
        }
        hosts.sort_by_key(|host| Reverse(self.hosts[*host].appeal));
        Ok(hosts.into_iter().map(|host| &self.hosts[host].node.meta.name).collect())
    }

    /// The first of those.
    pub(super) fn best_host(
        &self,
        pod_info: &'a PodInfo,
        explains: bool,
        preempts: bool,
    ) -> Result<usize, NoRoom> {
        let test = self.test_with(pod_info, preempts)?;
        let scores = self.opinions.get(&pod_info.key).map(|it| &it.scores);
        let appeal =
            |score: Option<&i64>| score.map_or(0, |it| it.saturating_mul(APPEAL_PER_SCORE));
        let best = self.hosts.best(&Search {
            requests: &pod_info.needs.requests,
            avoids_due_nodes: self.avoids_due_nodes,
            bonus: &|host| appeal(scores.and_then(|it| it.get(&self.hosts[host].node.meta.name))),
            most_bonus: appeal(scores.and_then(|it| it.values().max())).max(0),
            fits: &|host| test(host).is_none(),
        });
        best.ok_or_else(|| {
            let needs = &*pod_info.needs;
            let question = (asked_by(needs), &needs.requests, [preempts, self.avoids_due_nodes]);
            let count = || {
                self.tallies.count(question, &self.hosts, self.first_test(needs, preempts), test)
            };
            commonest_first(explains.then(count).unwrap_or_default())
        })
    }

    /// Whether a pod that has a place would fit a second time on each of two nodes.
    pub(super) fn fits_on_two(&self, pod_info: &'a PodInfo) -> bool {
        // Its own use of such a claim rules out every other node.
        let has_a_claim_to_itself = self
            .storage
            .mounts(pod_info)
            .flatten()
            .any(|it| it.claim.is_for_one_pod || it.claim.is_for_one_node);
        let Some(test) = self.test_for(pod_info).ok().filter(|_| !has_a_claim_to_itself) else {
            return false;
        };
        let best_but = |taken: Option<usize>| {
            self.hosts.best(&Search {
                requests: &pod_info.needs.requests,
                avoids_due_nodes: self.avoids_due_nodes,
                bonus: &|_| 0,
                most_bonus: 0,
                fits: &|host| Some(host) != taken && test(host).is_none(),
            })
        };
        best_but(None).is_some_and(|first| best_but(Some(first)).is_some())
    }

    pub(super) fn fits_on(&self, pod_info: &'a PodInfo, host: usize) -> bool {
        self.hosts[host].obstacle(&pod_info.needs, false).is_none()
            && self.test_for(pod_info).is_ok_and(|test| test(host).is_none())
    }

    /// What says of each host why a pod cannot go there.
    pub(super) fn test_for(
        &self,
        pod_info: &'a PodInfo,
    ) -> Result<impl Fn(usize) -> Option<Obstacle>, NoRoom> {
        self.test_with(pod_info, false)
    }

    /// As much of that as rests on the host alone, and on what the pod asks of it.
    fn first_test(&self, needs: &'a Needs, preempts: bool) -> impl Fn(usize) -> Option<Obstacle> {
        let objections = self.objections.answers(asked_by(needs));
        move |index| {
            let host = &self.hosts[index];
            (host.is_leaving || host.is_shut || self.avoids_due_nodes && host.is_to_be_replaced)
                .then_some(Obstacle::Leaving)
                .or_else(|| objections.of(index, || host.objection(needs)))
                .or_else(|| host.shortfall(needs, preempts))
        }
    }

    /// With `preempts`, the room of placeholders counts as free.
    fn test_with(
        &self,
        pod_info: &'a PodInfo,
        preempts: bool,
    ) -> Result<impl Fn(usize) -> Option<Obstacle>, NoRoom> {
        let refuse =
            |what: &Option<Text>| what.clone().map_or(Ok(()), |it| Err(NoRoom::Unknown(it)));
        refuse(&pod_info.needs.unmodelled)?;
        let mounts: Vec<_> =
            self.storage.mounts(pod_info).collect::<Result<_, _>>().map_err(NoRoom::Unknown)?;
        mounts.iter().try_for_each(|mount| refuse(&mount.volume.unmodelled))?;
        // A drain takes pods in no set order, so each must fit both first and last.
        let [first, last] = [true, false].map(|with_leaving| {
            let neighbours = Neighbours::of(pod_info, self, with_leaving);
            neighbours.map_err(|it| {
                NoRoom::Unknown(format!("the Namespace {it}, which has not been read").into())
            })
        });
        let (first, last, opinion) = (first?, last?, self.opinions.get(&pod_info.key));
        let home = self.home_of(pod_info).map(|it| &it.platform);
        let first_test = self.first_test(&pod_info.needs, preempts);
        let reach = |Mount { volume, .. }: &Mount<'a>| {
            self.reach.answers((&volume.node_affinity, volume.labels_of_place()))
        };
        let reaches: Vec<_> = mounts.iter().map(reach).collect();
        Ok(move |index: usize| {
            let host = &self.hosts[index];
            first_test(index)
                .or_else(|| home?.obstacle(pod_info, &host.platform, host.node))
                .or_else(|| self.port_obstacle(&pod_info.needs, host))
                .or_else(|| self.volume_obstacle(&mounts, &reaches, index))
                .or_else(|| first.obstacle(host.node).or_else(|| last.obstacle(host.node)))
                .or_else(|| self.uncounted_obstacle(&pod_info.needs, host))
                .or_else(|| opinion?.obstacle(&host.node.meta.name, host.is_new))
        })
    }

    fn residents(&self, host: &NodeInfo<'a>) -> impl Iterator<Item = &'a PodInfo> {
        host.residents.iter().map(|index| self.pod_infos[*index].0)
    }

    /// An extender answers for a pod as things stand, so its word is good for one pod to a node.
    fn uncounted_obstacle(&self, needs: &Needs, host: &NodeInfo<'a>) -> Option<Obstacle> {
        let is_promised = |name: &&Text| {
            let is_moved = |it: &&PodInfo| it.node.as_ref() != Some(&host.node.meta.name);
            needs.requests.get(name) > 0
                && [0, UNCOUNTED].contains(&host.node.allocatable.get(name))
                && self.residents(host).filter(is_moved).any(|it| it.needs.requests.get(name) > 0)
        };
        let name = self.ignored.iter().find(is_promised)?;
        Some(Obstacle::Extender(
            format!("only an extender counts {name}, and another pod takes some").into(),
        ))
    }

    fn port_obstacle(&self, needs: &Needs, host: &NodeInfo<'a>) -> Option<Obstacle> {
        let taken = || self.residents(host).flat_map(|pod| &pod.needs.host_ports).chain(host.ports);
        let clash =
            needs.host_ports.iter().find(|own| taken().any(|other| own.clashes_with(other)));
        clash.map(|it| Obstacle::HostPort(it.port))
    }

    fn volume_obstacle(
        &self,
        mounts: &[Mount<'a>],
        reaches: &[Answers<bool>],
        index: usize,
    ) -> Option<Obstacle> {
        let host = &self.hosts[index];
        mounts.iter().zip(reaches).find_map(|(Mount { key, claim, volume, .. }, reach)| {
            if !reach.of(index, || volume.reaches(&host.node.meta)) {
                return Some(Obstacle::VolumeTopology(key.name.clone()));
            }
            let users = self.claimants.get(key).into_iter().flatten();
            let mut elsewhere = users.filter_map(|it| self.pod_infos[*it].1);
            // The scheduler does not mind the second, and the pod would then never start.
            if elsewhere
                .any(|other| claim.is_for_one_pod || claim.is_for_one_node && other != index)
            {
                return Some(Obstacle::ClaimInUse(key.name.clone()));
            }
            let place = (host.node.meta.name.clone(), volume.driver.clone()?);
            // A node that does not exist yet has no CSINode to tell by.
            let drivers = self
                .storage
                .csi_nodes
                .get(&place.0)
                .filter(|_| claim.is_ephemeral && index < self.real);
            if drivers.is_some_and(|all| all.iter().all(|(driver, _)| *driver != place.1))
                && self.storage.is_a_csi_driver(&place.1)
            {
                return Some(Obstacle::NoDriver(place.1));
            }
            let limit = self.storage.limits.get(&place)?;
            let attached = || self.storage.attached.get(&place).into_iter().flatten();
            // Most nodes are so far from the limit that no volume need be looked up.
            let claims: usize = self.residents(host).map(|it| it.needs.claims.len()).sum();
            if claims + mounts.len() + attached().count() <= *limit {
                return None;
            }
            let theirs: Vec<_> =
                self.residents(host).flat_map(|pod| self.storage.mounts(pod).flatten()).collect();
            let of_driver =
                theirs.iter().chain(mounts).filter(|it| it.volume.driver == volume.driver);
            let all: BTreeSet<_> = of_driver.map(|it| it.name).chain(attached()).collect();
            (all.len() > *limit).then_some(Obstacle::AttachLimit(place.1))
        })
    }
}
