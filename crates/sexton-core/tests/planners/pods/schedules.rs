use fixtures::objects::*;
use fixtures::policy;
use fixtures::world::World;
use serde_json::json;

fn dead(count: usize) -> Vec<Pod> {
    replicas("web", count).into_iter().map(|pod| pod.failed("Evicted", ago("1d"))).collect()
}

#[test]
fn a_policy_acts_from_its_tick_until_five_minutes_after() {
    let world = World::new(
        &policy("rules: [{status: [Evicted]}], schedule: '0 13 * * *', timeZone: Europe/Berlin"),
        dead(1),
    );
    assert_eq!(world.verdicts(ago("1s")), ["web-0 Defer Schedule"]);
    assert_eq!(world.verdicts(noon()), ["web-0 Remove"]);
    assert_eq!(world.verdicts(later("5m")), ["web-0 Remove"]);
    assert_eq!(
        world.plan(later("5m1s")).decisions[0].judgement.verdict.not_before(),
        Some(later("1d"))
    );
}

#[test]
fn a_run_takes_only_what_was_due_at_its_tick() {
    let world = World::new(
        &policy("rules: [{status: [Evicted], for: 1d1m}], schedule: '@hourly'"),
        dead(1),
    );
    assert_eq!(world.plan(noon()).decisions[0].judgement.verdict.not_before(), Some(later("1h")));
    assert_eq!(world.verdicts(later("2m")), ["web-0 Defer Schedule"]);
}

#[test]
fn a_tick_from_before_the_policy_existed_is_not_made_up_for() {
    let spec = policy("rules: [{status: [Evicted]}], schedule: '@hourly'");
    let spec = spec
        .replace("{name: p}", &json!({"name": "p", "creationTimestamp": later("1m")}).to_string());
    assert_eq!(World::new(&spec, dead(1)).verdicts(later("2m")), ["web-0 Defer Schedule"]);
}

#[test]
fn max_per_run_holds_for_the_whole_tick_and_starts_afresh_at_the_next() {
    let mut world = World::new(
        &policy("rules: [{status: [Evicted]}], schedule: '@hourly', maxPerRun: 2"),
        dead(5),
    );
    for (at, expected) in [("0s", 2), ("1m", 0), ("1h", 2), ("2h", 1)] {
        let removals = world.reserve(later(at));
        assert_eq!(removals.len(), expected, "at {at}");
        for removal in removals {
            world.delete(&removal.pod.key());
        }
    }
}

#[test]
fn chance_draws_its_share_and_redraws_only_at_a_new_tick() {
    let mut world = World::new(&policy("rules: [{chance: 0.25}], schedule: '@hourly'"), dead(2000));
    let drawn = world.verdicts(noon());
    assert!((440..560).contains(&drawn.len()), "{}", drawn.len());
    assert_eq!(world.verdicts(later("3m")), drawn);
    assert_ne!(world.verdicts(later("1h")), drawn);
    let foretold = world.verdicts(ago("10m")).join(" ").replace("Defer Schedule", "Remove");
    assert_eq!(foretold, drawn.join(" "));

    world.once = true;
    let by_hand = world.verdicts(later("20m"));
    assert_eq!(
        world.verdicts(later("21m")),
        by_hand,
        "a preview holds for the run that follows it"
    );
    let id = world.policies[0].id.clone();
    world.snapshot.ledger.as_mut().unwrap().begin_run_by_hand(&id, later("21m"));
    assert_eq!(world.verdicts(later("21m")), by_hand);
    assert_ne!(world.verdicts(later("22m")), by_hand);
}
