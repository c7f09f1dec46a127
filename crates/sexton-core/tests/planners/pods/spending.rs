//! Seeded random clusters under random budgets, played out minute by minute with faults. A checker
//! that knows only what happened to pods holds every limit.

use fastrand::Rng;
use fixtures::objects::*;
use fixtures::resource;
use fixtures::world::World;
use sexton_core::time::{Duration, Time};

const APPS: [(&str, &str); 5] =
    [("one", "a"), ("one", "b"), ("two", "c"), ("two", "d"), ("three", "e")];
const REPLICAS: usize = 4;
const MINUTES: i64 = 600;

#[derive(Clone)]
struct Removal {
    namespace: String,
    app: String,
    minute: i64,
    /// When its replacement becomes Ready.
    recovers: i64,
}

struct Limits {
    group_by: &'static str,
    one_group_at_a_time: bool,
    percent: usize,
    rate: usize,
    per_minutes: i64,
    /// Nothing goes in the first this many minutes of each hour.
    frozen_minutes: i64,
}

impl Limits {
    fn random(rng: &mut Rng) -> Self {
        let group_by = rng.choice(["", "Namespace", "Workload"]).unwrap();
        Self {
            group_by,
            one_group_at_a_time: !group_by.is_empty() && rng.bool(),
            percent: rng.usize(1..60),
            rate: rng.usize(2..6),
            per_minutes: rng.i64(1..20),
            frozen_minutes: rng.i64(1..20),
        }
    }

    fn yaml(&self, name: &str) -> String {
        let Self { group_by, one_group_at_a_time, percent, rate, per_minutes, frozen_minutes } =
            self;
        let groups = format!("groupBy: {group_by}, oneGroupAtATime: {one_group_at_a_time}");
        let limits = format!(
            "[{{max: '{percent}%'}}, {{max: {rate}, per: {per_minutes}m}}, {{max: 0, schedule: '@hourly', duration: {frozen_minutes}m}}]"
        );
        resource(
            "Budget",
            name,
            &format!(
                "target: Pods, limits: {limits}, {}",
                if group_by.is_empty() { "" } else { &groups }
            ),
        )
    }

    fn group<'a>(&self, namespace: &'a str, app: &'a str) -> &'a str {
        match self.group_by {
            "Namespace" => namespace,
            "Workload" => app,
            _ => "",
        }
    }

    fn check(&self, history: &[Removal], seed: u64) {
        for it in history {
            let group = self.group(&it.namespace, &it.app);
            let is_in_group = |other: &&Removal| self.group(&other.namespace, &other.app) == group;
            let earlier = || history.iter().filter(|other| other.minute <= it.minute);
            let in_progress = || earlier().filter(|other| other.recovers > it.minute);
            let size = REPLICAS
                * APPS
                    .iter()
                    .filter(|(namespace, app)| self.group(namespace, app) == group)
                    .count();
            let recent = earlier()
                .filter(is_in_group)
                .filter(|other| other.minute + self.per_minutes > it.minute);
            assert!(
                in_progress().filter(is_in_group).count() <= (size * self.percent).div_ceil(100),
                "seed {seed}"
            );
            assert!(recent.count() <= self.rate, "seed {seed}");
            assert!(it.minute % 60 >= self.frozen_minutes, "seed {seed}");
            assert!(
                !self.one_group_at_a_time || in_progress().all(|other| is_in_group(&other)),
                "seed {seed}"
            );
        }
    }
}

fn at(minute: i64) -> Time {
    noon() + Duration::minutes(minute)
}

#[test]
fn no_budget_is_ever_overspent_and_all_the_work_gets_done() {
    for seed in 0..120 {
        let mut rng = Rng::with_seed(seed);
        let budgets: Vec<_> = (0..rng.usize(1..3)).map(|_| Limits::random(&mut rng)).collect();
        let spec = "rules: [{olderThan: 1d}], order: [Random], maxUnavailable: 3";
        let policies =
            ["p", "q", "r"].map(|name| resource("ClusterPodPolicy", name, spec)).concat();
        let all = budgets
            .iter()
            .zip(["first", "second"])
            .fold(policies, |all, (limits, name)| all + &limits.yaml(name));
        let pods = APPS.iter().flat_map(|(namespace, app)| {
            replicas(app, REPLICAS).into_iter().map(|it| it.in_namespace(namespace))
        });
        let mut world = World::new(&all, pods);

        let mut history: Vec<Removal> = Vec::new();
        let replacement = |index, it: &Removal| {
            pod(&format!("new-{index}")).of(&it.app).in_namespace(&it.namespace).born(at(it.minute))
        };
        for minute in 0..MINUTES {
            for (index, removal) in
                history.iter().enumerate().filter(|(_, it)| it.recovers == minute)
            {
                world.see(replacement(index, removal), at(minute));
            }
            // Two processes reserve in turn, before either has sent anything.
            for decision in [world.reserve(at(minute)), world.reserve(at(minute))].concat() {
                let ledger = world.snapshot.ledger.as_mut().unwrap();
                match rng.u8(..8) {
                    0 => ledger.release(&decision, at(minute)),
                    // The process died before it sent the removal.
                    1 => {}
                    fate => {
                        // Otherwise, the reply was lost.
                        if fate > 2 {
                            ledger.confirm(&decision.pod.uid, at(minute), at(minute));
                        }
                        let (namespace, app) = (
                            decision.pod.namespace.to_string(),
                            decision.workload.name.to_string(),
                        );
                        let removal =
                            Removal { namespace, app, minute, recovers: minute + rng.i64(1..8) };
                        world.delete(&decision.pod.key());
                        world.see(
                            replacement(history.len(), &removal).unready(at(minute)),
                            at(minute),
                        );
                        history.push(removal);
                    }
                }
            }
            if history.len() == APPS.len() * REPLICAS {
                break;
            }
        }
        assert_eq!(history.len(), APPS.len() * REPLICAS, "seed {seed}");
        for limits in &budgets {
            limits.check(&history, seed);
        }
    }
}
