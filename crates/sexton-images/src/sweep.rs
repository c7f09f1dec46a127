//! One pass over a node's images: look, scan, plan and, to prune, look again before each removal.

use std::path::Path;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use sexton_core::image::{
    self, Decision, Fault, ImagePolicy, Inputs, Inventory, Key, Protection, ScanRequest, Scans,
    Sightings, Verdict, WorkerConfig,
};
use sexton_core::model::Pod;
use sexton_core::pause::Pause;
use sexton_core::pod::plan::Outcome;
use sexton_core::time::Time;
use tokio::time::Instant;

use crate::cri::RuntimeReader;
use crate::history_file::HistoryFile;
use crate::scanner::ScanError;
use crate::{Runtime, RuntimeError, scanner};

/// What only the cluster knows of a node.
pub trait Cluster {
    /// Reads it afresh, or says why that cannot be done.
    fn look(&self) -> impl Future<Output = Result<Bound, String>>;

    /// Reads the controller's record of use, or says why that cannot be done.
    fn sightings(&self) -> impl Future<Output = Result<Sightings, String>>;
}

#[derive(Debug, Default)]
pub struct Bound {
    pub pods: Vec<Pod>,
    pub pause: Option<Pause>,
}

/// This machine's place in a cluster.
pub struct OnNode<C> {
    pub name: String,
    pub cluster: C,
    /// What was in use a moment ago, which the controller's record may not show yet.
    pub just_used: Vec<Key>,
    /// This process runs in a pod on it, so a runtime with no pod is the wrong one.
    pub is_in_a_pod: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// It removes nothing, and leaves the record of use as it is.
    Plan,
    Prune,
}

pub struct Sweep<'a, C> {
    pub runtime: &'a Runtime,
    pub policies: &'a [Arc<ImagePolicy>],
    /// The scanners, and any further sandbox images.
    pub config: &'a WorkerConfig,
    /// Where the record of use and the scanners' caches are.
    pub state_dir: &'a Path,
    pub node: Option<OnNode<C>>,
    /// When scanning must end, so that there is time left to act and to report.
    pub scan_until: Option<Instant>,
}

#[derive(Debug)]
pub struct Swept {
    pub at: Time,
    pub images: usize,
    /// The last decision on each image that a rule matches, and what came of it.
    pub results: Vec<(Decision, Option<Outcome>)>,
    /// What went wrong. Any of it fails the node.
    pub faults: Vec<Fault>,
}

struct Knowledge<'a> {
    reader: RuntimeReader<'a>,
    inventory: Inventory,
    record: Result<HistoryFile, String>,
    sightings: Result<Sightings, String>,
    scans: Scans,
    pause: Option<Pause>,
}

fn now() -> Time {
    SystemTime::now().into()
}

impl From<RuntimeError> for Fault {
    fn from(error: RuntimeError) -> Self {
        Self::new("RuntimeError", error)
    }
}

impl<'a, C: Cluster> Sweep<'a, C> {
    /// Makes the pass. Once `stop` completes it starts nothing more, and says how far it got.
    ///
    /// An `Err` means that there was no plan, and so that nothing was removed.
    pub async fn run(&self, mode: Mode, stop: impl Future<Output = ()>) -> Result<Swept, Fault> {
        let mut stop = pin!(stop);
        let mut faults = Vec::new();
        let prepared = async {
            let mut known = self.first_look(mode).await?;
            self.scan(&mut known, &mut faults).await;
            Ok::<_, Fault>(known)
        };
        let mut known = tokio::select! {
            known = prepared => known?,
            () = &mut stop => return Err(interrupted()),
        };
        let at = now();
        let plan = image::plan(self.inputs(&known, at));
        let mut results: Vec<_> = plan.into_iter().map(|decision| (decision, None)).collect();
        if mode == Mode::Prune {
            self.prune(&mut results, &mut known, &mut faults, stop).await;
        }
        let missing = results.iter().find_map(|(decision, _)| match &decision.judgement.verdict {
            Verdict::Block(Protection::MissingData(what)) => Some(Fault::new("MissingData", what)),
            _ => None,
        });
        faults.extend(missing);
        Ok(Swept { at, images: known.inventory.images.len(), results, faults })
    }

    fn inputs<'k>(&'k self, known: &'k Knowledge<'_>, now: Time) -> Inputs<'k> {
        let node = self.node.as_ref().map(|node| node.name.as_str());
        let history = known.record.as_ref().map(|file| &file.history);
        Inputs {
            inventory: &known.inventory,
            policies: self.policies,
            history: known.sightings.as_ref().and(history).map_err(String::as_str),
            sightings: known.sightings.as_ref().ok().zip(node),
            scans: &known.scans,
            pause: known.pause.as_ref(),
            now,
        }
    }

    async fn sightings(&self) -> Result<Sightings, String> {
        let is_needed = self.policies.iter().any(|policy| policy.longest_idle().is_some());
        match self.node.as_ref().filter(|_| is_needed) {
            Some(node) => node.cluster.sightings().await,
            None => Ok(Sightings::default()),
        }
    }

    async fn first_look(&self, mode: Mode) -> Result<Knowledge<'a>, Fault> {
        let mut known = Knowledge {
            reader: RuntimeReader::new(self.runtime),
            inventory: Inventory::default(),
            record: HistoryFile::open(self.state_dir, mode == Mode::Prune)
                .map_err(|it| it.to_string()),
            sightings: self.sightings().await,
            scans: Scans::new(),
            pause: None,
        };
        // Images come first: one that is pulled and used in between is then not listed at all.
        known.inventory.images = self.runtime.images().await?;
        known.reader.configured(&self.config.sandbox_images, &mut known.inventory).await?;
        self.look_for_uses(&mut known).await?;
        if let Ok(file) = &mut known.record {
            let just_used = self.node.as_ref().map_or(&[][..], |node| &node.just_used);
            file.history.observe(&known.inventory, now());
            file.history.note_used(just_used, &known.inventory, now());
            // A full disk must not stop the removals that would free it, but `unusedFor` waits.
            if let Err(error) = file.save() {
                known.record = Err(error.to_string());
            }
        }
        if let (Err(error), Mode::Prune) = (&known.record, mode) {
            tracing::warn!(error, "image use is not recorded");
        }
        Ok(known)
    }

    /// Pods come last, since a pod is bound before it has any container.
    async fn look_for_uses(&self, known: &mut Knowledge<'_>) -> Result<(), Fault> {
        known.reader.containers(&mut known.inventory).await?;
        let Some(OnNode { name, cluster, is_in_a_pod, .. }) = &self.node else { return Ok(()) };
        let Bound { pods, pause } =
            cluster.look().await.map_err(|it| Fault::new("ClusterError", it))?;
        let running = &known.reader.running;
        if (*is_in_a_pod || !running.is_empty())
            && !pods.iter().any(|pod| running.contains(&pod.key().to_string()))
        {
            let endpoint = &self.runtime.endpoint;
            let message =
                format!("none of the pods that {endpoint} runs is bound to the node {name}");
            return Err(Fault::new("WrongNode", message));
        }
        known.pause = pause;
        Ok(known.reader.pods(&pods, &mut known.inventory).await?)
    }

    async fn scan(&self, known: &mut Knowledge<'_>, faults: &mut Vec<Fault>) {
        let requests = image::scans_needed(self.inputs(known, now()));
        let (count, mut failures) = (requests.len(), Vec::new());
        for (request, number) in requests.into_iter().zip(1..) {
            let (scanner, image) = (request.scanner.as_str(), request.image.title());
            tracing::info!(scanner, image, "scanning {number} of {count}");
            // The kubelet may have collected it meanwhile, and Grype would pull it again.
            if matches!(self.runtime.image(&request.image.id).await, Ok(None)) {
                known.inventory.images.retain(|it| it.id != request.image.id);
                continue;
            }
            let scan = self.scan_one(&request).await;
            // No scan of it can ever work, which says nothing of the node.
            let is_excused =
                request.is_optional || scan.as_ref().is_err_and(ScanError::is_of_the_name);
            let scan = scan.map_err(|error| format!("{scanner}: {error}"));
            if let Err(error) = &scan {
                tracing::warn!(image, error, "scan failed");
                failures.extend((!is_excused).then(|| format!("{image}: {error}")));
            }
            known.scans.insert((request.scanner, request.image.id), scan);
        }
        faults.extend(summed_up("ScanFailed", "scans failed", &failures));
        // Scans take long enough for a pod to come and go.
        if count > 0 {
            known.sightings = self.sightings().await;
        }
    }

    async fn scan_one(
        &self,
        ScanRequest { scanner, image, timeout, .. }: &ScanRequest,
    ) -> Result<image::Scan, ScanError> {
        let left = self.scan_until.map(|until| until.saturating_duration_since(Instant::now()));
        let left = left.map(|left| Duration::from_secs(left.as_secs()));
        if left == Some(Duration::ZERO) {
            return Err(ScanError::NoTime);
        }
        let timeout = left.unwrap_or(Duration::MAX).min(timeout.to_std());
        let cache = self.state_dir.join("scanners").join(scanner.to_lowercase());
        let scanner = self.config.scanner(scanner).map_err(ScanError::Unknown)?;
        scanner::scan(&scanner, image, self.runtime, &cache, timeout).await
    }

    async fn prune(
        &self,
        results: &mut [(Decision, Option<Outcome>)],
        known: &mut Knowledge<'_>,
        faults: &mut Vec<Fault>,
        mut stop: Pin<&mut impl Future<Output = ()>>,
    ) {
        let (mut halted, mut failures) = (None::<Fault>, Vec::new());
        for (decision, outcome) in
            results.iter_mut().filter(|(it, _)| it.judgement.verdict == Verdict::Remove)
        {
            if halted.is_none() && has_completed(stop.as_mut()).await {
                halted = Some(interrupted());
            }
            let result = match &halted {
                _ if !decision.removes() => Ok(Outcome::DryRun),
                Some(fault) => Err(fault.clone()),
                None => self.remove(decision, known).await,
            };
            let result = outcome
                .insert(result.unwrap_or_else(|fault| {
                    Outcome::Skipped(halted.insert(fault).message.clone())
                }));
            log(decision, result);
            let failure = result.detail().filter(|_| result.is_failure());
            failures.extend(failure.map(|why| format!("{}: {why}", decision.image.title())));
        }
        faults.extend(summed_up("RemovalFailed", "removals failed", &failures));
        faults.extend(halted);
        if let Some(Err(error)) = known.record.as_ref().ok().map(HistoryFile::save) {
            tracing::warn!(%error, "image use is not recorded");
        }
    }

    /// Judges an image once more, on all that is true now, and removes it if it still goes.
    ///
    /// An `Err` means that it could not be judged. containerd makes no check of its own.
    async fn remove(
        &self,
        decision: &mut Decision,
        known: &mut Knowledge<'_>,
    ) -> Result<Outcome, Fault> {
        // A runtime that no longer has the id may take it for another image's name.
        let found = self.runtime.image(&decision.image.id).await?;
        let Some(image) = found.filter(|it| it.id == decision.image.id) else {
            return Ok(Outcome::Gone);
        };
        self.look_for_uses(known).await?;
        if let Ok(file) = &mut known.record {
            file.history.observe_one(&image, &known.inventory, now());
        }
        let Some(fresh) = image::judge(self.inputs(known, now()), &image) else {
            return Ok(Outcome::Skipped("no rule matches it any more".into()));
        };
        *decision = fresh;
        if !decision.removes() {
            return Ok(Outcome::Skipped(decision.judgement.message(now())));
        }
        Ok(match self.runtime.remove(&image).await {
            Ok(None) => {
                known.record.iter_mut().for_each(|file| file.history.forget(&image));
                Outcome::Removed
            }
            Ok(Some(_)) => Outcome::Failed("the runtime agreed, and still has the image".into()),
            Err(error @ RuntimeError::Refused { .. }) => Outcome::Failed(error.to_string()),
            Err(error) => Outcome::Unknown(error.to_string()),
        })
    }
}

fn interrupted() -> Fault {
    Fault::new(Fault::INTERRUPTED, "it was told to stop before it had finished")
}

async fn has_completed(mut future: Pin<&mut impl Future<Output = ()>>) -> bool {
    std::future::poll_fn(|context| Poll::Ready(future.as_mut().poll(context).is_ready())).await
}

/// One fault for any number of failures, which usually share a cause.
fn summed_up(reason: &str, what: &str, failures: &[String]) -> Option<Fault> {
    Some(match failures {
        [] => return None,
        [only] => Fault::new(reason, only),
        [first, ..] => {
            Fault::new(reason, format!("{} {what}; the first was {first}", failures.len()))
        }
    })
}

fn log(Decision { image, judgement, .. }: &Decision, outcome: &Outcome) {
    let why = outcome.detail().map_or_else(|| judgement.message(now()), Into::into);
    let message = match outcome {
        Outcome::Removed => "removed",
        Outcome::DryRun => "would remove",
        _ if outcome.is_failure() => "removal failed",
        _ => "not removed",
    };
    macro_rules! log {
        ($level:ident) => {
            tracing::$level!(
                image = image.title(),
                id = image.id,
                bytes = image.size,
                policy = %judgement.policy.name,
                rule = %judgement.rule().name,
                outcome = %outcome.name(),
                why,
                "{message}"
            )
        };
    }
    if outcome.is_failure() { log!(error) } else { log!(info) }
}
