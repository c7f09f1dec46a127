//! The cheapest bins for some items, by a greedy start and then by repacking a few bins at a time.
//!
//! A solver would bring a C library and no bound on its time. This does a fixed amount of work
//! from a fixed seed, so that a preview finds what the run does.

use fastrand::Rng;

use super::Stocks;

/// How many times a class is tried in a bin, in all.
const WORK: usize = 1_500_000;
const ROUNDS_PER_BIN: usize = 200;
const MOST_REPACKED: usize = 4;
/// With more kinds than this, only the best for some class are filled. Any can take a full bin over.
const FEW_KINDS: usize = 24;

pub(super) struct Kind<'a> {
    pub(super) room: Vec<i64>,
    pub(super) cost: u64,
    pub(super) draws: &'a [(usize, i64)],
}

/// Items that are all the same.
pub(super) struct Class {
    pub(super) size: Vec<i64>,
    pub(super) count: usize,
    /// By kind.
    pub(super) allowed: Vec<bool>,
    /// How many one bin may have.
    pub(super) most: usize,
    /// The other classes that it cannot share a bin with, in order.
    pub(super) clashes: Vec<usize>,
}

/// Classes, each with a count.
pub(super) type Load = Vec<(usize, usize)>;

#[derive(Clone)]
pub(super) struct Bin {
    pub(super) kind: usize,
    pub(super) load: Load,
}

struct Packer<'a> {
    kinds: &'a [Kind<'a>],
    classes: &'a [Class],
    /// By class: the least that its share of a bin can cost.
    worth: Vec<f64>,
    shortlist: Vec<usize>,
    random: Rng,
    work: usize,
}

#[expect(clippy::cast_precision_loss, reason = "these only rank choices")]
fn real(number: impl TryInto<i64>) -> f64 {
    number.try_into().unwrap_or(i64::MAX) as f64
}

/// Packs as many items as `stocks` allow, and takes the bins from them.
pub(super) fn pack(
    kinds: &[Kind<'_>],
    classes: &[Class],
    stocks: &mut Stocks,
    is_sketch: bool,
) -> Vec<Bin> {
    let mut packer = Packer::new(kinds, classes);
    let mut left: Load = classes.iter().map(|it| it.count).enumerate().collect();
    left.retain(|(class, _)| classes[*class].allowed.contains(&true));
    let mut bins = packer.fill_all(&mut left, stocks, 0.0);
    packer.work = 0;
    for _ in 0..ROUNDS_PER_BIN * bins.len().max(5) {
        if bins.is_empty() || packer.work > WORK || is_sketch && left.is_empty() {
            break;
        }
        packer.improve(&mut bins, &mut left, stocks);
    }
    bins
}

impl<'a> Packer<'a> {
    fn new(kinds: &'a [Kind<'a>], classes: &'a [Class]) -> Self {
        let (mut worth, mut shortlist) = (Vec::new(), Vec::new());
        for class in classes {
            let allowed = (0..kinds.len()).filter(|kind| class.allowed[*kind]);
            let best = allowed.map(|index| {
                let Kind { room, cost, .. } = &kinds[index];
                let shares = class.size.iter().zip(room).map(|(a, b)| real(*a) / real((*b).max(1)));
                (shares.fold(1.0 / real(class.most), f64::max) * real(*cost).max(1.0), index)
            });
            let best = best.min_by(|a, b| a.0.total_cmp(&b.0));
            worth.push(best.map_or(0.0, |it| it.0));
            shortlist.extend(best.map(|it| it.1));
        }
        shortlist.sort_unstable();
        shortlist.dedup();
        if kinds.len() <= FEW_KINDS {
            shortlist = (0..kinds.len()).collect();
        }
        Self { kinds, classes, worth, shortlist, random: Rng::with_seed(0), work: 0 }
    }

    /// Packs a few bins anew, with what has no bin, and keeps the result if it is no worse.
    fn improve(&mut self, bins: &mut Vec<Bin>, left: &mut Load, stocks: &mut Stocks) {
        // Only now and then does one large bin beat many small ones.
        let most = if self.random.u8(..8) == 0 { 3 * MOST_REPACKED } else { MOST_REPACKED };
        let count = self.random.usize(1..=most).min(bins.len());
        let old: Vec<_> =
            (0..count).map(|_| bins.swap_remove(self.random.usize(..bins.len()))).collect();
        let (mut items, mut freed) = (left.clone(), stocks.clone());
        for Bin { kind, load } in &old {
            freed.put_back(self.kinds[*kind].draws);
            for (class, count) in load {
                match items.iter_mut().find(|it| it.0 == *class) {
                    Some(known) => known.1 += count,
                    None => items.push((*class, *count)),
                }
            }
        }
        let noise = self.random.f64();
        let new = self.fill_all(&mut items, &mut freed, noise);
        let badness = |bins: &[Bin], left: &Load| {
            let cost: u64 = bins.iter().map(|it| self.kinds[it.kind].cost).sum();
            (left.iter().map(|it| it.1).sum::<usize>(), cost, bins.len())
        };
        if badness(&new, &items) <= badness(&old, left) {
            (*left, *stocks) = (items, freed);
            bins.extend(new);
        } else {
            bins.extend(old);
        }
    }

    fn shake(&mut self, value: f64, noise: f64) -> f64 {
        value * (1.0 + noise * (2.0 * self.random.f64() - 1.0))
    }

    /// Takes the bin that holds the most worth for its cost, again and again.
    fn fill_all(&mut self, items: &mut Load, stocks: &mut Stocks, noise: f64) -> Vec<Bin> {
        let mut ranked: Vec<_> =
            items.iter().map(|it| (self.shake(self.worth[it.0], noise), *it)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        *items = ranked.into_iter().map(|it| it.1).collect();
        let (mut bins, shortlist) = (Vec::new(), self.shortlist.clone());
        while !items.is_empty() {
            let best = self.best_load(shortlist.iter().copied(), items, stocks, noise);
            let Some(bin) =
                best.or_else(|| self.best_load(0..self.kinds.len(), items, stocks, noise))
            else {
                break;
            };
            stocks.take(self.kinds[bin.kind].draws);
            items.retain_mut(|(class, count)| {
                *count -= bin.load.iter().find(|it| it.0 == *class).map_or(0, |it| it.1);
                *count > 0
            });
            bins.push(bin);
        }
        bins
    }

    fn best_load(
        &mut self,
        kinds: impl Iterator<Item = usize>,
        items: &Load,
        stocks: &Stocks,
        noise: f64,
    ) -> Option<Bin> {
        let mut best: Option<(f64, f64, Bin)> = None;
        let (mut room, mut load) = (Vec::new(), Load::with_capacity(items.len()));
        for kind in kinds {
            if stocks.lack(self.kinds[kind].draws).is_some() {
                continue;
            }
            room.clone_from(&self.kinds[kind].room);
            self.fill(kind, items, noise, &mut room, &mut load);
            let worth: f64 =
                load.iter().map(|(class, count)| self.worth[*class] * real(*count)).sum();
            let value = self.shake(worth / real(self.kinds[kind].cost).max(1.0), noise / 2.0);
            // Of two that are as good, the larger makes for fewer nodes.
            let is_better = |(most, theirs, _): &(f64, f64, Bin)| {
                value > most * 1.000_001 || value > most * 0.999_999 && worth > *theirs
            };
            if !load.is_empty() && best.as_ref().is_none_or(is_better) {
                best = Some((value, worth, Bin { kind, load: load.clone() }));
            }
        }
        best.map(|(.., bin)| self.cheapen(bin, stocks))
    }

    fn fill(&mut self, kind: usize, items: &Load, noise: f64, room: &mut [i64], load: &mut Load) {
        load.clear();
        self.work += items.len() + 4;
        for &(index, count) in items {
            let Class { size, allowed, most, clashes, .. } = &self.classes[index];
            // Most are ruled out without the cost of a division, or of a branch for each resource.
            let is_too_large = size
                .iter()
                .zip(&*room)
                .fold(false, |any, (size, room)| any | (*size > (*room).max(0)));
            if is_too_large || !allowed[kind] {
                continue;
            }
            let each = size.iter().zip(&*room).filter(|(size, _)| **size > 0);
            let fitting = each.map(|(size, room)| usize::try_from(room / size).unwrap_or(0));
            let wanted = count.min(*most);
            let mut count = if wanted > 1 { fitting.fold(wanted, usize::min) } else { wanted };
            if count == 0
                || !clashes.is_empty()
                    && load.iter().any(|(other, _)| clashes.binary_search(other).is_ok())
            {
                continue;
            }
            // Taking fewer leaves room for a better mix.
            if self.random.f64() < noise / 2.0 {
                count = self.random.usize(1..=count);
            }
            take(room, size, count);
            load.push((index, count));
        }
    }

    /// The same load in the cheapest kind that holds it.
    fn cheapen(&mut self, Bin { kind, load }: Bin, stocks: &Stocks) -> Bin {
        self.work += self.kinds.len();
        let mut spare = vec![0; self.kinds[kind].room.len()];
        for (class, count) in &load {
            take(&mut spare, &self.classes[*class].size, *count);
        }
        let holds = |(index, it): &(usize, &Kind<'_>)| {
            it.cost < self.kinds[kind].cost
                && it.room.iter().zip(&spare).all(|(room, spare)| *spare == 0 || room + spare >= 0)
                && load.iter().all(|(class, _)| self.classes[*class].allowed[*index])
                && stocks.lack(it.draws).is_none()
        };
        let cheapest = self.kinds.iter().enumerate().filter(holds).min_by_key(|(_, it)| it.cost);
        Bin { kind: cheapest.map_or(kind, |it| it.0), load }
    }
}

fn take(room: &mut [i64], size: &[i64], count: usize) {
    for (room, size) in room.iter_mut().zip(size) {
        *room -= size * i64::try_from(count).unwrap_or(0);
    }
}
