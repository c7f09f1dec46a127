//! Reading and writing ImageRuns. A run can be a megabyte, so one is read only when it has changed.

use std::collections::BTreeMap;

use http::Method;
use serde_json::{Value, json};
use sexton_api::API_VERSION;
use sexton_api::resource::image_run::{self, Home};
use sexton_api::wire::List;
use sexton_core::image::{Run, RunSpec};
use sexton_core::text::Text;

use crate::client::paths::collection_path;
use crate::watch::METADATA_LIST;
use crate::{Api, ApiError};

struct Stored {
    uid: Text,
    version: String,
    /// `None` if this release cannot read it, or its home is another. It is then left alone, with
    /// its workers.
    run: Option<Run>,
}

pub(super) struct Runs {
    api: Api,
    pub(super) home: Home,
    by_name: BTreeMap<Text, Stored>,
}

fn collection() -> String {
    collection_path(API_VERSION, None, image_run::PLURAL)
}

fn text(object: &Value, key: &str) -> String {
    object["metadata"][key].as_str().unwrap_or_default().into()
}

impl Runs {
    pub(super) fn new(api: &Api, home: Home) -> Self {
        Self { api: api.clone(), home, by_name: BTreeMap::new() }
    }

    pub(super) async fn refresh(&mut self) -> Result<(), ApiError> {
        let list: List = self.api.get_as(&collection(), METADATA_LIST).await?;
        let items = list.into_items().into_iter().map(|it| it.metadata);
        let listed: BTreeMap<_, _> =
            items.map(|it| (it.name, it.resource_version.to_string())).collect();
        self.by_name.retain(|name, known| listed.get(name.as_str()) == Some(&known.version));
        for name in listed.keys() {
            if !self.by_name.contains_key(name.as_str())
                && let Some(object) = self.api.find(&format!("{}/{name}", collection())).await?
            {
                self.keep(&object);
            }
        }
        Ok(())
    }

    fn keep(&mut self, object: &Value) {
        let name = text(object, "name");
        let run = image_run::decode(object)
            .inspect_err(|error| tracing::warn!(run = name, %error, "left an ImageRun alone"));
        let mut run = run.ok().filter(|run| self.home.has(&run.spec));
        // One that has ended is never written again, and only its outcome matters.
        if let Some(Run { status, .. }) = run.as_mut().filter(|run| !run.is_open()) {
            (status.nodes, status.images) = Default::default();
        }
        let (uid, version) = (text(object, "uid").into(), text(object, "resourceVersion"));
        self.by_name.insert(name.into(), Stored { uid, version, run });
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Run> {
        self.by_name.values().filter_map(|stored| stored.run.as_ref())
    }

    /// `Some(None)` if there is such a run and it is left alone.
    #[expect(clippy::option_option, reason = "absent and unreadable are handled differently")]
    pub(super) fn with_uid(&self, uid: &str) -> Option<Option<&Run>> {
        self.by_name.values().find(|it| it.uid == uid).map(|stored| stored.run.as_ref())
    }

    /// A policy's runs, the newest first.
    pub(super) fn of(&self, policy: &str, from_file: bool) -> Vec<&Run> {
        let is_its = |run: &&Run| run.spec.policy == policy && run.spec.from_file == from_file;
        let mut runs: Vec<_> = self.all().filter(is_its).collect();
        runs.sort_by_key(|run| std::cmp::Reverse(run.spec.number));
        runs
    }

    /// The highest number in any name that a policy's next run could collide with.
    pub(super) fn highest_number(&self, policy: &str, from_file: bool) -> u32 {
        let prefix = image_run::name_prefix(policy, from_file);
        self.by_name
            .keys()
            .filter_map(|it| it.strip_prefix(&prefix)?.parse().ok())
            .max()
            .unwrap_or(0)
    }

    pub(super) async fn create(
        &mut self,
        spec: &RunSpec,
        policy_uid: Option<&str>,
    ) -> Result<(), ApiError> {
        let object = image_run::create(spec, policy_uid);
        self.keep(&self.api.write(Method::POST, &collection(), &object).await?);
        Ok(())
    }

    /// Writes a run's status, if nobody else has since it was read.
    pub(super) async fn save(&mut self, run: &Run) -> Result<(), ApiError> {
        let version = self.by_name.get(&run.name).map_or("", |it| &it.version);
        let path = format!("{}/{}/status", collection(), run.name);
        self.keep(&self.api.write(Method::PUT, &path, &image_run::encode(run, version)).await?);
        Ok(())
    }

    pub(super) async fn delete(&self, run: &Run) -> Result<(), ApiError> {
        let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": run.uid}});
        match self
            .api
            .write_unread(Method::DELETE, &format!("{}/{}", collection(), run.name), &options)
            .await
        {
            Err(error) if !error.is_gone() => Err(error),
            _ => Ok(()),
        }
    }
}
