//! Finding everything on a node that needs an image. Each runtime tells it in its own way, so all
//! of the ways are read from every runtime.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use sexton_core::image::{Inventory, User};
use sexton_core::model::Pod;

use super::messages::{
    ById, Container, ContainerStatusReply, Containers, Empty, Info, Sandbox, Sandboxes,
    StatusRequest,
};
use super::{Runtime, RuntimeError};

/// Adds to an inventory what it has not yet seen. It never takes a use back.
pub(crate) struct RuntimeReader<'a> {
    runtime: &'a Runtime,
    /// The containers and sandboxes that have been asked after. What they use cannot change.
    known: HashSet<String>,
    /// The id that the runtime has given for each reference.
    resolved: HashMap<String, String>,
    /// The pods that the runtime runs now, as `namespace/name`.
    pub(crate) running: Vec<String>,
}

impl Runtime {
    pub(super) async fn sandboxes(&self) -> Result<Vec<Sandbox>, RuntimeError> {
        let reply: Sandboxes =
            self.call("/runtime.v1.RuntimeService/ListPodSandbox", Empty {}).await?;
        Ok(reply.sandboxes)
    }
}

/// A field of one of the JSON texts in a verbose reply.
fn field(Info { info }: &Info, key: &str, field: &str) -> Option<String> {
    let json: Value = serde_json::from_str(info.get(key)?).ok()?;
    json[field].as_str().map(Into::into)
}

/// Something that has gone since it was listed uses nothing.
fn unless_gone<T>(reply: Result<T, RuntimeError>) -> Result<Option<T>, RuntimeError> {
    reply.map(Some).or_else(|error| if error.is_absent() { Ok(None) } else { Err(error) })
}

impl<'a> RuntimeReader<'a> {
    pub(crate) fn new(runtime: &'a Runtime) -> Self {
        Self { runtime, known: HashSet::new(), resolved: HashMap::new(), running: Vec::new() }
    }

    /// Notes the sandbox image that is configured, which containerd 2 does not tell, and `others`.
    pub(crate) async fn configured(
        &mut self,
        others: &[String],
        inventory: &mut Inventory,
    ) -> Result<(), RuntimeError> {
        let request = StatusRequest { verbose: true };
        let status = self.runtime.call("/runtime.v1.RuntimeService/Status", request).await?;
        if let Some(reference) = field(&status, "config", "sandboxImage") {
            self.note_sandbox_image(&reference, inventory).await?;
        }
        // One that is misspelt, or meant for another pool, says nothing of this node.
        for reference in others {
            if let Some(image) = self.runtime.image(reference).await? {
                inventory.note_sandbox_image(&image.id);
            }
        }
        Ok(())
    }

    /// Notes what containers and sandboxes use, in whatever state they are.
    pub(crate) async fn containers(
        &mut self,
        inventory: &mut Inventory,
    ) -> Result<(), RuntimeError> {
        let runtime = self.runtime;
        let mut pods = HashMap::new();
        self.running.clear();
        for Sandbox { id, metadata, state } in runtime.sandboxes().await? {
            let pod =
                metadata.map(|it| format!("{}/{}", it.namespace, it.name)).unwrap_or_default();
            self.running.extend((state == 0).then(|| pod.clone()));
            pods.insert(id.clone(), pod);
            if self.known.insert(id.clone()) {
                let request = ById { id, verbose: true };
                let status = runtime.call("/runtime.v1.RuntimeService/PodSandboxStatus", request);
                if let Some(image) =
                    unless_gone(status.await)?.and_then(|it| field(&it, "info", "image"))
                {
                    self.note_sandbox_image(&image, inventory).await?;
                }
            }
        }
        let Containers { containers } =
            runtime.call("/runtime.v1.RuntimeService/ListContainers", Empty {}).await?;
        for Container { id, sandbox, metadata, image, image_ref, image_id } in containers {
            if !self.known.insert(id.clone()) {
                continue;
            }
            let own = metadata.map_or_else(|| id.clone(), |it| it.name);
            let name = pods.get(&sandbox).map_or(own.clone(), |pod| format!("{own} of {pod}"));
            for reference in [image_id, image_ref, image.unwrap_or_default().image] {
                inventory.note_use(&reference, || User::Container(name.clone()));
            }
            let request = ById { id, verbose: false };
            let status = runtime.call("/runtime.v1.RuntimeService/ContainerStatus", request).await;
            let status = unless_gone(status)?.and_then(|it: ContainerStatusReply| it.status);
            for volume in status.into_iter().flat_map(|it| it.mounts).filter_map(|it| it.image) {
                inventory.note_use(&volume.image, || User::Volume(name.clone()));
            }
        }
        Ok(())
    }

    /// Notes what these pods name, whether or not they have a container yet.
    pub(crate) async fn pods(
        &mut self,
        pods: &[Pod],
        inventory: &mut Inventory,
    ) -> Result<(), RuntimeError> {
        for pod in pods {
            for reference in pod.images() {
                let user = || User::Pod(pod.key().to_string());
                inventory.note_use(reference, user);
                match self.resolve(reference).await {
                    Ok(id) => inventory.note_use(&id.unwrap_or_default(), user),
                    // A pod may name what is no image's name, and must not stop the clean-up.
                    Err(RuntimeError::Refused { .. }) => {
                        inventory.note_unresolved_use(reference, user())
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }

    async fn note_sandbox_image(
        &mut self,
        reference: &str,
        inventory: &mut Inventory,
    ) -> Result<(), RuntimeError> {
        inventory.note_sandbox_image(reference);
        if let Some(id) = self.resolve(reference).await? {
            inventory.note_sandbox_image(&id);
        }
        Ok(())
    }

    /// The id that the runtime takes a reference for. CRI-O looks a short name up in its own list
    /// of registries, so `app:1` need not be Docker Hub's.
    async fn resolve(&mut self, reference: &str) -> Result<Option<String>, RuntimeError> {
        if reference.is_empty() || self.resolved.contains_key(reference) {
            return Ok(self.resolved.get(reference).cloned());
        }
        let id = self.runtime.image(reference).await?.map(|image| image.id);
        self.resolved.extend(id.clone().map(|id| (reference.into(), id)));
        Ok(id)
    }
}
