//! The Deployment of an elastic pool, which grows and shrinks.

use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use lab::{Api, Error};
use serde_json::json;

use super::setup;
use crate::soak::notes::{Note, Notes};
use crate::soak::rules::{Pool, SCALE, SHOP};

const SECONDS_AT_A_SIZE: std::ops::Range<u64> = 30..150;
const FIRST: usize = *SCALE.start();

/// Its pods are Pending until nodes are launched for them.
pub(super) fn create(api: &Api, pool: Pool, notes: &Notes) -> Result<()> {
    let mut deployment = setup::deployment(&pool.name(), FIRST.try_into()?, &[pool]);
    let container = &mut deployment["spec"]["template"]["spec"]["containers"][0];
    container["resources"] = json!({"requests": {"cpu": "3"}});
    notes.add(Note::Scaled { pool, replicas: FIRST });
    api.create(&deployment)?;
    Ok(())
}

pub(super) struct Demand {
    pool: Pool,
    wanted: usize,
    is_written: bool,
    until: Instant,
}

impl Demand {
    pub(super) fn new(pool: Pool) -> Self {
        let until = Instant::now() + Duration::from_secs(SECONDS_AT_A_SIZE.end / 2);
        Self { pool, wanted: FIRST, is_written: true, until }
    }

    pub(super) fn step(
        &mut self,
        api: &Api,
        notes: &Notes,
        random: &mut Rng,
        is_calm: bool,
    ) -> Result<(), Error> {
        let is_due = if is_calm { self.wanted != FIRST } else { self.until <= Instant::now() };
        if self.is_written && is_due {
            let others: Vec<_> = SCALE.filter(|it| *it != self.wanted).collect();
            self.wanted = random.choice(others).filter(|_| !is_calm).unwrap_or(FIRST);
            self.until = Instant::now() + Duration::from_secs(random.u64(SECONDS_AT_A_SIZE));
            self.is_written = false;
            notes.add(Note::Scaled { pool: self.pool, replicas: self.wanted });
        }
        if !self.is_written {
            let path = format!("/apis/apps/v1/namespaces/{SHOP}/deployments/{}", self.pool.name());
            api.merge_patch(&path, &json!({"spec": {"replicas": self.wanted}}))?;
            self.is_written = true;
        }
        Ok(())
    }
}
