//! Which of a pod's volumes may hold the only copy of something.

use std::collections::HashMap;

use sexton_core::model::{LocalVolume, LocalVolumeKind, OwnerRef};

use super::metadata::{Borrowed, Metadata};
use super::pod::{Container, Spec, Volume};

/// The annotation that names a pod's application among its containers.
const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";

/// How a pod uses one volume.
#[derive(Default)]
struct Use<'a> {
    /// The folders of it that are written, by `subPath`.
    written: Vec<&'a str>,
    /// The first place outside those for scratch at which the application can write to it.
    data_path: Option<&'a str>,
}

fn uses<'a>(spec: &'a Spec<'_>, metadata: &Metadata<'_>) -> HashMap<&'a str, Use<'a>> {
    let containers = || spec.containers.iter().flatten();
    let has_others = containers().any(|it| !LocalVolume::is_a_helper(&it.name));
    let default = metadata.annotation(DEFAULT_CONTAINER);
    let is_the_application = |Container { name, .. }: &Container<'_>| {
        !has_others || !LocalVolume::is_a_helper(name) || default == Some(name)
    };
    let all = containers().map(|it| (it, is_the_application(it)));
    let mut uses: HashMap<_, Use<'_>> = HashMap::new();
    for (container, is_the_application) in
        all.chain(spec.init_containers.iter().flatten().map(|it| (it, false)))
    {
        for mount in container.volume_mounts.iter().flatten() {
            let (used, path) = (uses.entry(&*mount.name.0).or_default(), &*mount.path.0);
            let writes = mount.read_only != Some(true);
            used.written
                .extend(writes.then(|| mount.sub_path.as_ref().map_or("", |Borrowed(it)| it)));
            if writes && is_the_application && !LocalVolume::is_scratch(path) {
                used.data_path.get_or_insert(path);
            }
        }
    }
    uses
}

pub(super) fn read(
    spec: &Spec<'_>,
    metadata: &Metadata<'_>,
    owner: Option<&OwnerRef>,
) -> Box<[LocalVolume]> {
    let volumes = || spec.volumes.iter().flatten();
    if let Some(stated) = &spec.local_volumes {
        return stated.as_slice().into();
    } else if volumes().all(|it| it.empty_dir.is_none() && it.host_path.is_none()) {
        return Box::default();
    }
    let uses = uses(spec, metadata);
    let writes_a_claim = |volume: &Volume<'_>| {
        volume.persistent_volume_claim.as_ref().is_some_and(|it| it.read_only != Some(true))
            && uses.get(&*volume.name.0).is_none_or(|it| !it.written.is_empty())
    };
    // A member that has a claim keeps its data there.
    let has_a_claim = owner.is_some_and(|it| it.kind == "StatefulSet" || it.is_custom())
        && volumes().any(writes_a_claim);
    let local = volumes().filter_map(|volume| {
        let used = uses.get(&*volume.name.0)?;
        let (kind, path) = match (&volume.empty_dir, &volume.host_path) {
            (Some(it), _)
                if !has_a_claim && it.medium.as_ref().is_none_or(|it| it.0.is_empty()) =>
            {
                (LocalVolumeKind::EmptyDir, used.data_path?)
            }
            (_, Some(it)) => {
                let (path, kind) = (&*it.path.0, it.r#type.as_ref().map_or("", |Borrowed(it)| it));
                let is_data =
                    |folder: &&str| !LocalVolume::is_plumbing(&format!("{path}/{folder}"), kind);
                (LocalVolumeKind::HostPath, used.written.iter().any(is_data).then_some(path)?)
            }
            _ => return None,
        };
        Some(LocalVolume { name: volume.name.0.as_ref().into(), kind, path: path.into() })
    });
    local.collect()
}
