//! The cost of what is launched, beside the least that an exhaustive search finds.

use fastrand::Rng;
use fixtures::cloud::pending;
use fixtures::yard::{Yard, policy};
use serde_json::{Value, json};

/// How many instances to try. A few are enough for every commit.
const CASES_VARIABLE: &str = "SEXTON_PACKING_CASES";

/// Thousandths of a core, and MiB.
type Size = [u64; 2];

struct Instance {
    /// Each with its price in thousandths, and whether it has fast disks.
    offerings: Vec<(Size, u64, bool)>,
    /// Each with whether it needs those.
    pods: Vec<(Size, bool)>,
}

impl Instance {
    /// Prices go by size, give or take 30%, so that no one offering is always right.
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut offerings = vec![([8000, 32768], 500, true)];
        for _ in 0..random.usize(2..=7) {
            let cores = 1 << random.u32(0..5);
            let memory = cores * (1024 << random.u32(0..4));
            let price = (cores * 30 + memory / 256) * random.u64(70..=130) / 100;
            offerings.push(([cores * 1000, memory], price, random.bool()));
        }
        let (mut pods, count) = (Vec::new(), random.usize(4..=12));
        while pods.len() < count {
            let size = [random.u64(1..=40) * 100, random.u64(1..=48) * 256];
            pods.extend(vec![(size, random.u8(..5) == 0); random.usize(1..=3)]);
        }
        pods.truncate(count);
        Self { offerings, pods }
    }

    /// Over every way to split the pods into nodes.
    fn optimum(&self) -> u64 {
        let one_node = |set: usize| {
            let pods = || {
                self.pods
                    .iter()
                    .enumerate()
                    .filter(|(index, _)| set >> index & 1 == 1)
                    .map(|it| it.1)
            };
            let fitting = self.offerings.iter().filter(|(room, _, is_fast)| {
                (0..2).all(|axis| pods().map(|it| it.0[axis]).sum::<u64>() <= room[axis])
                    && (*is_fast || pods().all(|it| !it.1))
            });
            fitting.map(|it| it.1).min().unwrap_or(u64::MAX / 2)
        };
        let mut least: Vec<_> = (0..1 << self.pods.len()).map(one_node).collect();
        for set in 1..least.len() {
            let parts = std::iter::successors(Some((set - 1) & set), |part| {
                Some((part.checked_sub(1)?) & set)
            });
            let splits =
                parts.take_while(|part| *part > 0).map(|part| least[part] + least[set ^ part]);
            least[set] = splits.fold(least[set], u64::min);
        }
        least[least.len() - 1]
    }

    /// What the planner's launches cost, once each is seen to hold its pods.
    fn launched(&self) -> u64 {
        let amounts = |[cpu, memory]: Size| json!({"cpu": format!("{cpu}m"), "memory": format!("{memory}Mi")});
        let pods = self.pods.iter().enumerate().flat_map(|(index, (size, needs_fast))| {
            let containers = json!([{"name": "app", "resources": {"requests": amounts(*size)}}]);
            let spec = json!({"containers": containers, "nodeSelector": needs_fast.then(|| json!({"fast": "true"}))});
            pending(&format!("p{index}"), 1, "0", &json!({"spec": spec}))
        });
        let offerings = self.offerings.iter().enumerate().map(|(index, (size, price, is_fast))| -> Value {
            let labels = json!({"pool": "a", "fast": is_fast.to_string()});
            json!({"name": index.to_string(), "allocatable": amounts(*size), "labels": labels, "price": price})
        });
        let launches =
            Yard::new(&policy("a", "launch: {}"), pods).selling(offerings).plan().demand.launches;
        assert_eq!(launches.iter().map(|it| it.pods.len()).sum::<usize>(), self.pods.len());
        let prices = launches.iter().map(|planned| {
            let (room, price, is_fast) =
                self.offerings[planned.launch.offering.parse::<usize>().unwrap()];
            let pods = || {
                planned
                    .pods
                    .iter()
                    .map(|it| self.pods[it.name[1..it.name.len() - 2].parse::<usize>().unwrap()])
            };
            assert!((0..2).all(|axis| pods().map(|it| it.0[axis]).sum::<u64>() <= room[axis]));
            assert!(is_fast || pods().all(|it| !it.1));
            price
        });
        prices.sum()
    }
}

#[test]
fn what_is_launched_costs_within_a_tenth_of_the_optimum() {
    let count = std::env::var(CASES_VARIABLE).map_or(200, |it| it.parse().unwrap());
    let excess = (0..count).map(|seed| {
        let instance = Instance::new(seed);
        let (launched, optimum) = (instance.launched(), instance.optimum());
        (((launched - optimum) * 10_000).div_ceil(optimum), seed)
    });
    let mut excess: Vec<_> = excess.collect();
    excess.sort_unstable();
    let (optimal, worst) = (excess.iter().filter(|it| it.0 == 0).count(), excess[excess.len() - 1]);
    let mean = excess.iter().map(|it| it.0).sum::<u64>() * 100 / count;
    println!(
        "{optimal} of {count} are optimal; the mean excess is {}.{:04}%, and the worst {}.{:02}%, at the seed {}",
        mean / 10_000,
        mean % 10_000,
        worst.0 / 100,
        worst.0 % 100,
        worst.1
    );
    assert!(worst.0 <= 1000, "{worst:?}");
}
