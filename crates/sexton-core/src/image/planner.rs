//! The planner for one node's images. Previews, runs and the last look before a removal all use it.

use std::sync::Arc;

use super::{
    Decision, History, Image, ImagePolicy, Inventory, Judgement, Protection, Scans, Sightings,
    Verdict,
};
use crate::pause::Pause;
use crate::text::Text;
use crate::time::{Duration, Time};

const NO_SANDBOX_IMAGE: &str = "the runtime does not say which image its sandboxes use, so this \
    could be it; name it under sandboxImages in --worker-config";

/// Everything that a plan for a node's images depends on.
#[derive(Debug, Clone, Copy)]
pub struct Inputs<'a> {
    pub inventory: &'a Inventory,
    pub policies: &'a [Arc<ImagePolicy>],
    /// The node's record of use, or why a record of use cannot be read.
    pub history: Result<&'a History, &'a str>,
    /// The controller's record of use, and this node's name in it.
    pub sightings: Option<(&'a Sightings, &'a str)>,
    pub scans: &'a Scans,
    pub pause: Option<&'a Pause>,
    pub now: Time,
}

#[derive(Debug, Clone)]
pub struct ScanRequest {
    pub scanner: Text,
    pub image: Image,
    pub timeout: Duration,
    /// Each policy that asks also keeps or spares the image, so a failure costs only a line in a report.
    pub is_optional: bool,
}

/// Plans for every image: removals first, the largest first.
pub fn plan(inputs: Inputs<'_>) -> Vec<Decision> {
    let images = inputs.inventory.images.iter();
    let mut decisions: Vec<_> = images.filter_map(|image| judge(inputs, image)).collect();
    decisions.sort_by_cached_key(|Decision { image, judgement, .. }| {
        let nearness = (judgement.verdict.rank(), judgement.policy.dry_run);
        (nearness, std::cmp::Reverse(image.size), image.title().to_owned())
    });
    decisions
}

/// Plans for one image. `None` if no rule matches it.
pub fn judge(inputs: Inputs<'_>, image: &Image) -> Option<Decision> {
    let mut judgements: Vec<_> =
        active(inputs).filter_map(|policy| judge_by(policy, image, inputs)).collect();
    judgements.sort_by_key(|it| {
        let is_plain = it.evidence.is_none();
        (it.verdict.rank(), it.policy.dry_run, is_plain, it.policy.name.clone())
    });
    let mut judgements = judgements.into_iter();
    let judgement = judgements.next()?;
    Some(Decision { image: image.clone(), judgement, also_matched: judgements.collect() })
}

/// The scans that could change a verdict, and then those that only report on what stays anyway.
pub fn scans_needed(inputs: Inputs<'_>) -> Vec<ScanRequest> {
    let mut requests: Vec<ScanRequest> = Vec::new();
    for image in &inputs.inventory.images {
        let first = requests.len();
        let goes_anyway = |policy: &&Arc<ImagePolicy>| {
            judge_by(policy, image, inputs)
                .is_some_and(|it| matches!(it.verdict, Verdict::Remove | Verdict::Defer(_)))
        };
        for policy in active(inputs).filter(|policy| !goes_anyway(policy)) {
            let rules = policy.rules.iter().filter(|rule| rule.names(image));
            for (rule, criteria) in rules.filter_map(|it| Some((it, it.vulnerable.as_ref()?))) {
                let is_spared = policy.spares_as_local(rule, image).is_some();
                let (timeout, is_optional) = (criteria.timeout, policy.keeps(image) || is_spared);
                if let Some(same) =
                    requests[first..].iter_mut().find(|it| it.scanner == criteria.scanner)
                {
                    same.timeout = same.timeout.max(timeout);
                    same.is_optional &= is_optional;
                } else {
                    let (scanner, image) = (criteria.scanner.clone(), image.clone());
                    requests.push(ScanRequest { scanner, image, timeout, is_optional });
                }
            }
        }
    }
    requests.sort_by_cached_key(|it| (it.is_optional, protection(&it.image, inputs).is_some()));
    requests
}

fn active(inputs: Inputs<'_>) -> impl Iterator<Item = &Arc<ImagePolicy>> {
    inputs.policies.iter().filter(|policy| !policy.suspend)
}

fn protection(image: &Image, Inputs { inventory, .. }: Inputs<'_>) -> Option<Protection> {
    if inventory.is_sandbox_image(image) {
        Some(Protection::SandboxImage)
    } else if image.pinned {
        Some(Protection::Pinned)
    } else {
        inventory.user_of(image).cloned().map(Protection::InUse)
    }
}

fn judge_by(policy: &Arc<ImagePolicy>, image: &Image, inputs: Inputs<'_>) -> Option<Judgement> {
    let matches = (0..policy.rules.len()).filter_map(|rule| try_rule(policy, rule, image, inputs));
    if let Some(protection) =
        protection(image, inputs).or(policy.keeps(image).then_some(Protection::Keep))
    {
        // A rule whose scan failed is not known to match. One with findings has most to tell.
        let known =
            matches.filter(|it| !matches!(it.verdict, Verdict::Block(Protection::ScanFailed(_))));
        let shown = known.min_by_key(|it| it.evidence.is_none())?;
        return Some(Judgement { verdict: Verdict::Block(protection), idle: None, ..shown });
    }
    let matches = matches.filter_map(|it| match policy.spares_as_local(it.rule(), image) {
        None => Some(it),
        Some(_) if matches!(it.verdict, Verdict::Block(Protection::ScanFailed(_))) => None,
        Some(name) => {
            let verdict = Verdict::Block(Protection::LocalImage(name.into()));
            Some(Judgement { verdict, idle: None, ..it })
        }
    });
    // A rule that cannot be tried must show, unless another removes the image regardless.
    let mut chosen = matches.min_by_key(|it| match it.verdict {
        Verdict::Remove => (0, None),
        Verdict::Block(Protection::LocalImage(_)) => (3, None),
        Verdict::Block(_) => (1, None),
        Verdict::Wait(_) | Verdict::Defer(_) => (2, it.verdict.not_before()),
    })?;
    if chosen.verdict == Verdict::Remove {
        if !inputs.inventory.knows_sandbox_image() {
            chosen.verdict = Verdict::Block(Protection::MissingData(NO_SANDBOX_IMAGE.into()));
        } else if let Some(pause) = inputs.pause.filter(|pause| pause.holds_at(inputs.now)) {
            chosen.verdict = Verdict::Defer(pause.clone());
        }
    }
    Some(chosen)
}

fn try_rule(
    policy: &Arc<ImagePolicy>,
    index: usize,
    image: &Image,
    inputs: Inputs<'_>,
) -> Option<Judgement> {
    let rule = policy.rules.get(index).filter(|rule| rule.names(image))?;
    let (policy, verdict) = (Arc::clone(policy), Verdict::Remove);
    let mut judgement = Judgement { policy, rule: index, verdict, idle: None, evidence: None };
    let block = |judgement, why| Some(Judgement { verdict: Verdict::Block(why), ..judgement });
    if let Some(criteria) = &rule.vulnerable {
        match inputs.scans.get(&(criteria.scanner.clone(), image.id.clone())) {
            Some(Ok(scan)) => judgement.evidence = Some(criteria.evidence(scan)?),
            Some(Err(why)) => return block(judgement, Protection::ScanFailed(why.clone())),
            None => return block(judgement, Protection::ScanFailed("it was not run".into())),
        }
    }
    if let Some(limit) = rule.unused_for {
        let here = match inputs.history {
            Ok(history) => history.idle(image, inputs.now),
            Err(why) => return block(judgement, Protection::MissingData(why.into())),
        };
        let seen =
            inputs.sightings.and_then(|(sightings, node)| sightings.idle(image, node, inputs.now));
        let idle = seen.map_or(here, |seen| seen.max(here));
        judgement.idle = Some(idle);
        if idle.since + limit > inputs.now {
            judgement.verdict = Verdict::Wait(idle.since + limit);
        }
    }
    Some(judgement)
}
