//! What a move could make worse. No move raises any of these, and so no moves can go in a circle.

use std::rc::Rc;

use super::Layout;
use super::counts::{Counts, number};
use super::relations::Counter;
use crate::model::{Effect, Needs, Spread};

/// How far one constraint would be broken in all, with a pod on each host.
type Harm = (&'static str, Vec<i64>);

impl<'a> Layout<'a> {
    /// The first constraint that would be worse with a pod on each host than on its own.
    pub(crate) fn harms(&self, pod: usize, minds_duplicates: bool) -> Vec<Option<&'static str>> {
        let mut worse = vec![None; self.hosts()];
        let Some(own) = self.place(pod) else { return worse };
        for (what, levels) in self.constraints(pod, own, minds_duplicates) {
            for (slot, _) in worse.iter_mut().zip(&levels).filter(|it| *it.1 > levels[own]) {
                slot.get_or_insert(what);
            }
        }
        worse
    }

    fn constraints(&self, pod: usize, own: usize, minds_duplicates: bool) -> Vec<Harm> {
        let (needs, itself, mut all) = (&*self.pod(pod).needs, self.itself(pod), Vec::new());
        for list in [&needs.spread, &needs.preferences.spread] {
            all.extend(list.iter().filter_map(|it| {
                Some(("its topology spread", self.excess(pod, (pod, it, list))?))
            }));
        }
        let is_anothers = |it: &&Counter<'a>| {
            !needs.spread.contains(it.1) && !needs.preferences.spread.contains(it.1)
        };
        let others = self.index.counters(pod).iter().filter(is_anothers);
        all.extend(
            others.filter_map(|it| Some(("another pod's topology spread", self.excess(pod, *it)?))),
        );
        if !needs.preferences.nodes.is_empty() {
            all.push(("its preferred node affinity", self.index.missed_weights(needs).to_vec()));
        }
        all.extend(self.repulsion(pod).map(|it| ("preferred anti-affinity", it)));
        let attraction = self.pull(pod, |it| it.weight > 0 && !it.is_required, false, itself);
        all.extend(
            attraction.map(|it| ("preferred pod affinity", it.into_iter().map(|it| -it).collect())),
        );
        all.push(("its toleration of PreferNoSchedule taints", self.soft_taints(needs)));
        for it in self.index.relations(pod).filter(|it| it.is_required) {
            let others = self.index.selected_by(it.term);
            if self.is_beside(pod, own, &it.pods, it.term)
                && !self.is_beside(pod, own, &others, it.term)
            {
                let domains = &self.index.everywhere(&it.term.topology_key).topology.of_host;
                all.push((
                    "another pod's required affinity",
                    domains.iter().map(|it| (*it != domains[own]).into()).collect(),
                ));
            }
        }
        if let Some((counts, share)) = self.duplicates(pod).filter(|_| minds_duplicates) {
            all.push((
                "the spread of its replicas",
                counts.by_host(itself).map(|it| (it >= Some(share)).into()).collect(),
            ));
        }
        all
    }

    /// How many pods are over a constraint's skew, in all. `None` if it does not count this pod.
    fn excess(&self, pod: usize, (holder, spread, all): Counter<'a>) -> Option<Vec<i64>> {
        let counts = Some(self.spread_counts(holder, spread, all)).filter(|it| it.has(pod))?;
        let (others, region, skew) =
            (counts.by_domain(self.itself(pod)), &counts.region, number(spread.max_skew));
        let counted = || others.iter().zip(&region.domains).filter(|it| *it.1).map(|it| *it.0);
        let has_enough = region.size >= spread.min_domains;
        let least = counted().min().filter(|_| has_enough).unwrap_or(0);
        let over = |least: i64| counted().map(|it| (it - least - skew).max(0)).sum::<i64>();
        let raises_the_least = has_enough && counted().filter(|it| *it == least).count() == 1;
        let (before, raised) = (over(least), over(least + 1));
        let levels = (0..self.hosts()).map(|host| match region.domain(host).map(|it| others[it]) {
            Some(count) if count == least && raises_the_least => raised,
            Some(count) => before + i64::from(count + 1 > least + skew),
            None => before + 1,
        });
        Some(levels.collect())
    }

    pub(super) fn spread_counts(
        &self,
        pod: usize,
        spread: &'a Spread,
        all: &'a [Spread],
    ) -> Rc<Counts> {
        let pod = self.pod(pod);
        self.count(
            &self.index.counted_by(spread, pod),
            &self.index.spread_over(&pod.needs, spread, all),
            false,
        )
    }

    /// A pod's replicas on the hosts that are open to them, and the most that one should have.
    pub(super) fn duplicates(&self, pod: usize) -> Option<(Rc<Counts>, i64)> {
        let replicas = self.index.replicas(pod).filter(|it| it.len() > 1)?;
        let open = Some(self.index.open_to(&self.pod(pod).needs)).filter(|it| it.size > 1)?;
        let (counts, hosts) = (self.count(replicas, &open, false), number(open.size));
        let share = (counts.staying + hosts - 1) / hosts;
        Some((counts, share))
    }

    /// How many `PreferNoSchedule` taints of each host a pod does not tolerate.
    pub(super) fn soft_taints(&self, needs: &Needs) -> Vec<i64> {
        let of_host = |host| {
            let soft =
                self.node(host).taints.iter().filter(|it| it.effect == Effect::PreferNoSchedule);
            number(soft.filter(|it| !it.is_matched_by(&needs.tolerations)).count())
        };
        (0..self.hosts()).map(of_host).collect()
    }
}
