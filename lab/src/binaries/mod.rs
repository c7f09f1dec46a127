//! Finds the Kubernetes and etcd programs, and installs those that are missing.

mod conda;
mod download;

use std::{
    env,
    fs::{self, File, TryLockError},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{self, Path, PathBuf},
    process::{Command, Stdio},
};

use crate::error::{Doing, Error};

pub(crate) const KUBERNETES_VERSION: &str = "1.34.3";
/// The oldest that the chart allows.
const OLDEST_KUBERNETES_VERSION: &str = "1.30.3";
const ETCD_VERSION: &str = "3.4.16";

const SCANNERS: [&str; 2] = ["trivy", "grype"];
/// These come from conda-forge alone.
const OF_CONDA: [&str; 3] = ["trivy", "grype", "geckodriver"];

/// Where the control plane's programs are.
#[derive(Clone, Debug)]
pub struct Binaries {
    pub etcd: PathBuf,
    /// kube-apiserver.
    pub api_server: PathBuf,
    /// kube-controller-manager.
    pub controller_manager: PathBuf,
    /// kube-scheduler.
    pub scheduler: PathBuf,
    pub kubectl: PathBuf,
}

/// Finds the control plane's programs, installing the missing ones in the lab's cache.
pub fn binaries() -> Result<Binaries, Error> {
    let [etcd, api_server, controller_manager, scheduler, kubectl] = provide([
        "etcd",
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
        "kubectl",
    ])?;
    Ok(Binaries { etcd, api_server, controller_manager, scheduler, kubectl })
}

/// The same with the servers of the oldest Kubernetes that Sexton supports. They come from the
/// cache alone, since a program from elsewhere could be of any version.
pub(crate) fn oldest_binaries() -> Result<Binaries, Error> {
    let [etcd, kubectl] = provide(["etcd", "kubectl"])?;
    let cache = Cache::locate(OLDEST_KUBERNETES_VERSION)?;
    let names = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];
    cache.fill(&names, |names, staging| install(names, cache.kubernetes, staging))?;
    let [api_server, controller_manager, scheduler] = names.map(|name| cache.path(name));
    Ok(Binaries { etcd, api_server, controller_manager, scheduler, kubectl })
}

/// Finds Trivy and Grype, installing the missing ones in the lab's cache.
pub fn scanners() -> Result<[PathBuf; 2], Error> {
    provide(SCANNERS)
}

/// The same for Helm.
pub fn helm() -> Result<PathBuf, Error> {
    provide(["helm"]).map(|[path]| path)
}

/// The same for Firefox's WebDriver server.
pub fn geckodriver() -> Result<PathBuf, Error> {
    provide(["geckodriver"]).map(|[path]| path)
}

/// Looks each program up in `KUBEBUILDER_ASSETS`, `PATH` and the cache, else installs it.
pub(crate) fn provide<const N: usize>(names: [&str; N]) -> Result<[PathBuf; N], Error> {
    let mut paths = names.map(|name| in_assets(name).or_else(|| usable_on_path(name)));
    if paths.contains(&None) {
        let cache = Cache::locate(KUBERNETES_VERSION)?;
        let mut wanted = Vec::new();
        for (name, path) in names.into_iter().zip(&mut paths).filter(|(_, path)| path.is_none()) {
            *path = Some(cache.path(name));
            wanted.push(name);
        }
        cache.fill(&wanted, |names, staging| install(names, cache.kubernetes, staging))?;
    }
    Ok(paths.map(Option::unwrap_or_default))
}

/// The first executable of that name on `PATH`.
pub(crate) fn on_path(name: &str) -> Option<PathBuf> {
    all_on_path(name).into_iter().next()
}

fn all_on_path(name: &str) -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).filter_map(|dir| executable(&dir.join(name))).collect()
}

fn usable_on_path(name: &str) -> Option<PathBuf> {
    // A kubectl is often a version manager's stub, or a link into a removed application.
    all_on_path(name).into_iter().find(|path| {
        name != "kubectl"
            || Command::new(path)
                .args(["version", "--client"])
                // Some wrappers ask the current cluster which version to run.
                .env("KUBECONFIG", "/dev/null")
                .stdin(Stdio::null())
                .output()
                .is_ok_and(|output| output.status.success())
    })
}

fn in_assets(name: &str) -> Option<PathBuf> {
    executable(&path_variable("KUBEBUILDER_ASSETS")?.join(name))
}

fn executable(path: &Path) -> Option<PathBuf> {
    let metadata = fs::metadata(path).ok()?;
    let runs = metadata.is_file() && metadata.permissions().mode() & 0o111 != 0;
    path::absolute(path).ok().filter(|_| runs)
}

fn path_variable(name: &str) -> Option<PathBuf> {
    path::absolute(env::var_os(name)?).ok()
}

fn version<'a>(name: &str, kubernetes: &'a str) -> &'a str {
    match name {
        "etcd" => ETCD_VERSION,
        "trivy" => "0.70.0",
        "grype" => "0.110.0",
        "helm" => "4.2.0",
        "geckodriver" => "0.37.1",
        _ => kubernetes,
    }
}

/// Tells the user what takes so long. The test harness would hold `eprintln!` back until the end.
fn report(progress: &str) {
    let _ = io::stderr().write_all(format!("lab: {progress}\n").as_bytes());
}

/// Puts each named program in `staging`.
fn install(names: &[&str], kubernetes: &str, staging: &Path) -> Result<(), Error> {
    if names.iter().any(|name| OF_CONDA.contains(name)) {
        let needs = || {
            Error::Needs(format!("{} on PATH, or micromamba to install that", names.join(" and ")))
        };
        return conda::install(&conda::find().ok_or_else(needs)?, names, kubernetes, staging);
    }
    if let Some(tool) = conda::find() {
        match conda::install(&tool, names, kubernetes, staging) {
            Ok(()) => return Ok(()),
            Err(error) => report(&format!("{error}\nlab: trying the makers' releases instead")),
        }
    }
    let releases = download::Releases::for_this_machine()?;
    names.iter().try_for_each(|name| releases.fetch(name, kubernetes, staging))
}

/// A folder of installed programs that several processes share.
struct Cache {
    dir: PathBuf,
    /// The version of Kubernetes' own programs.
    kubernetes: &'static str,
}

impl Cache {
    fn locate(kubernetes: &'static str) -> Result<Self, Error> {
        let in_home = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
        path_variable("SEXTON_LAB_CACHE")
            .or_else(|| Some(path_variable("XDG_CACHE_HOME")?.join("sexton-lab")))
            .or_else(|| Some(env::home_dir()?.join(in_home).join("sexton-lab")))
            .map(|dir| Self { dir, kubernetes })
            .ok_or_else(|| Error::Needs("SEXTON_LAB_CACHE or a home folder".to_owned()))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.join(version(name, self.kubernetes)).join(name)
    }

    /// Has `install` stage the programs that are missing, then moves each into place whole.
    fn fill(
        &self,
        names: &[&str],
        install: impl FnOnce(&[&str], &Path) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let absent = |name: &&str| executable(&self.path(name)).is_none();
        if !names.iter().any(absent) {
            return Ok(());
        }
        let _lock = self.lock().doing(format!("lock {}", self.dir.display()))?;
        // Whoever held the lock may have done the work.
        let missing: Vec<_> = names.iter().copied().filter(absent).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let staging = self.dir.join("staging");
        // An interrupted install leaves it behind.
        let _ = fs::remove_dir_all(&staging);
        fs::create_dir(&staging).doing(format!("create {}", staging.display()))?;
        let outcome = install(&missing, &staging).and_then(|()| {
            missing.iter().try_for_each(|name| {
                self.admit(name, &staging.join(name)).doing(format!("install {name}"))
            })
        });
        let _ = fs::remove_dir_all(&staging);
        outcome
    }

    fn admit(&self, name: &str, staged: &Path) -> io::Result<()> {
        fs::set_permissions(staged, fs::Permissions::from_mode(0o755))?;
        File::open(staged)?.sync_all()?;
        fs::create_dir_all(self.dir.join(version(name, self.kubernetes)))?;
        fs::rename(staged, self.path(name))
    }

    fn lock(&self) -> io::Result<File> {
        fs::create_dir_all(&self.dir)?;
        let file = File::create(self.dir.join("lock"))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                report("waiting for another install to finish");
                file.lock()?;
            }
            Err(TryLockError::Error(error)) => return Err(error),
        }
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use std::{
        sync::atomic::{AtomicUsize, Ordering},
        thread,
    };

    use super::*;

    fn stage(names: &[&str], staging: &Path) -> Result<(), Error> {
        names.iter().try_for_each(|name| fs::write(staging.join(name), "whole").doing("stage"))
    }

    #[test]
    fn racing_users_install_once() {
        let dir = tempfile::tempdir().unwrap();
        let cache = Cache { dir: dir.path().to_owned(), kubernetes: KUBERNETES_VERSION };
        let installs = AtomicUsize::new(0);
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    let counted = |names: &[&str], staging: &Path| {
                        installs.fetch_add(1, Ordering::Relaxed);
                        stage(names, staging)
                    };
                    cache.fill(&["etcd"], counted).unwrap();
                    assert!(executable(&cache.path("etcd")).is_some());
                });
            }
        });
        assert_eq!(installs.into_inner(), 1);
    }

    #[test]
    fn a_broken_install_is_not_mistaken_for_a_whole_one() {
        let dir = tempfile::tempdir().unwrap();
        let cache = Cache { dir: dir.path().to_owned(), kubernetes: KUBERNETES_VERSION };
        fs::create_dir(dir.path().join("staging")).unwrap();
        fs::write(dir.path().join("staging/etcd"), "ha").unwrap();
        assert!(cache.fill(&["etcd"], |_, _| Ok(())).is_err());

        let broken = cache.fill(&["etcd"], |_, staging| {
            fs::write(staging.join("etcd"), "ha").unwrap();
            Err(Error::Needs("a network".to_owned()))
        });
        assert!(broken.is_err());
        assert!(!cache.path("etcd").exists());

        cache.fill(&["etcd"], stage).unwrap();
        assert_eq!(fs::read(cache.path("etcd")).unwrap(), b"whole");
    }
}
