//! The two controllers. One is never killed, so that its memory can be followed.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use lab::{Clock, Lab, Port};
use serde_json::json;

use super::rules::HORIZON;
use crate::running::Running;

const SAMPLE_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Which {
    Steady,
    Mortal,
}

impl Which {
    pub(super) fn other(self) -> Self {
        if self == Self::Steady { Self::Mortal } else { Self::Steady }
    }
}

/// What each is started with.
pub(super) struct Settings<'a> {
    pub(super) sexton: &'a Path,
    pub(super) kubeconfig: PathBuf,
    pub(super) variables: Vec<(&'static str, String)>,
    /// Where each serves the extender.
    pub(super) ports: [Port; 2],
}

pub(super) struct Replicas<'a> {
    lab: &'a Lab,
    settings: Settings<'a>,
    clocks: [Clock; 2],
    running: [Option<Running>; 2],
    /// The steady one's heap and stacks, in mebibytes.
    memory: Vec<f64>,
    sampled: Instant,
}

impl<'a> Replicas<'a> {
    /// The mortal one leads first.
    pub(super) fn start(lab: &'a Lab, settings: Settings<'a>) -> Result<Self> {
        let clocks = [Clock::new(lab)?, Clock::new(lab)?];
        let (running, memory, sampled) = ([None, None], Vec::new(), Instant::now());
        let mut replicas = Self { lab, settings, clocks, running, memory, sampled };
        replicas.revive(Which::Mortal)?.wait_for(1, &json!({"message": "leading"}))?;
        replicas.revive(Which::Steady)?.wait_for(1, &json!({"message": "started"}))?;
        Ok(replicas)
    }

    pub(super) fn revive(&mut self, which: Which) -> Result<&mut Running> {
        let Settings { sexton, kubeconfig, variables, ports } = &self.settings;
        let mut command = self.lab.command(sexton);
        self.clock(which)
            .apply_to(&mut command)
            .env("KUBECONFIG", kubeconfig)
            .envs(variables.clone());
        command.args(["run", "--log-format=json", "--worker-image=lab.test/sexton:1"]);
        command.arg(format!("--extender-listen=127.0.0.1:{}", ports[which as usize].number));
        command.arg(format!("--extender-horizon={}s", HORIZON.as_secs()));
        let name = if which == Which::Steady { "steady" } else { "mortal" };
        Ok(self.running[which as usize].insert(Running::start(self.lab, name, &mut command)?))
    }

    /// Stops one as Kubernetes would, and starts another binary in its place.
    pub(super) fn replace(&mut self, which: Which, sexton: &'a Path) -> Result<()> {
        self.running[which as usize].take().map(Running::stop).transpose()?;
        self.settings.sexton = sexton;
        if which == Which::Steady {
            self.memory.clear();
        }
        self.revive(which).map(|_| ())
    }

    pub(super) fn kill_the_mortal(&mut self) {
        self.running[Which::Mortal as usize] = None;
    }

    pub(super) fn get(&self, which: Which) -> Option<&Running> {
        self.running[which as usize].as_ref()
    }

    pub(super) fn clock(&self, which: Which) -> &Clock {
        &self.clocks[which as usize]
    }

    /// The one that the Lease names, if that one is alive.
    pub(super) fn leader(&self) -> Option<Which> {
        let lease = "/apis/coordination.k8s.io/v1/namespaces/sexton-system/leases/sexton";
        let holder = self.lab.api().get(lease).ok()?["spec"]["holderIdentity"].take();
        let pid: u32 = holder.as_str()?.rsplit('_').nth(1)?.parse().ok()?;
        let holds = |which: &Which| self.get(*which).is_some_and(|it| it.id() == pid);
        [Which::Steady, Which::Mortal].into_iter().find(holds)
    }

    /// Fails if one has ended by itself.
    pub(super) fn check(&mut self) -> Result<()> {
        self.running.iter_mut().flatten().try_for_each(Running::check)
    }

    pub(super) fn sample_memory(&mut self) -> Result<()> {
        if self.sampled.elapsed() >= SAMPLE_EVERY {
            let steady = self.get(Which::Steady).context("the steady replica is gone")?;
            self.memory.push(steady.mebibytes("RssAnon")?);
            self.sampled = Instant::now();
        }
        Ok(())
    }

    /// Gives the samples of memory.
    pub(super) fn stop(self) -> Result<Vec<f64>> {
        self.running.into_iter().flatten().try_for_each(Running::stop)?;
        Ok(self.memory)
    }
}
