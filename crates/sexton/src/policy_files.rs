//! The files given with `-f`: read once, and for the controller again whenever they change.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sexton_api::input::{self, Diagnostic, POLICY_FILE_LIMIT, Severity, SourceError, SourceFile};
use sexton_api::resource::{self, Checked, Kind, Loaded};
use tokio::sync::watch;

use crate::failure::Failure;
use crate::output::messages;

/// Polling follows every way of replacing a file, a mounted ConfigMap's symlinks included.
const POLL: Duration = Duration::from_millis(500);

pub(crate) struct PolicyFiles {
    paths: Vec<PathBuf>,
    default_namespace: Option<String>,
    /// What each path held.
    sources: Vec<Vec<SourceFile>>,
    pub(crate) resources: Vec<Checked>,
    /// What is wrong with them since they changed.
    pub(crate) faults: watch::Sender<Vec<String>>,
}

/// What each path holds, and the resources in all of that. It prints what there is to say.
pub(crate) fn load(
    paths: &[PathBuf],
    default_namespace: Option<&str>,
) -> Result<(Vec<Vec<SourceFile>>, Loaded), Failure> {
    let sources = paths.iter().map(|path| SourceFile::read(path, POLICY_FILE_LIMIT));
    let sources = sources.collect::<Result<Vec<_>, _>>().map_err(Failure::input)?;
    let loaded = resource::load(&sources.concat(), default_namespace);
    loaded.diagnostics.iter().for_each(messages::diagnostic);
    Ok((sources, loaded))
}

/// With `takes_an_empty_list`, a `List` with no items is no mistake: it is what an import of nothing prints.
pub(crate) fn check(
    sources: &[Vec<SourceFile>],
    loaded: &Loaded,
    takes_an_empty_list: bool,
) -> Result<(), Failure> {
    let is_a_list = |source| matches!(input::documents(source).as_deref(), Ok([(_, only)]) if only["kind"] == "List");
    if loaded.has_errors() {
        Err(Failure::input("the policies have errors, so nothing was done"))
    } else if loaded.resources.is_empty()
        && !(takes_an_empty_list && sources.iter().flatten().any(is_a_list))
    {
        let names: Vec<_> = sources.iter().flatten().map(|source| source.name.as_str()).collect();
        Err(Failure::input(format!("there is no policy in {}", names.join(", "))))
    } else {
        Ok(())
    }
}

impl PolicyFiles {
    /// Reads the files and prints what there is to say. Any error refuses them all.
    pub(crate) fn read(
        paths: &[PathBuf],
        default_namespace: Option<&str>,
    ) -> Result<Self, Failure> {
        let (sources, loaded) = load(paths, default_namespace)?;
        check(&sources, &loaded, false)?;
        let default_namespace = default_namespace.map(Into::into);
        Ok(Self {
            paths: paths.to_vec(),
            default_namespace,
            sources,
            resources: loaded.resources,
            faults: watch::Sender::default(),
        })
    }

    /// Only the resources, of which there may be none, as before a first policy is added.
    pub(crate) fn read_even_none(
        paths: &[PathBuf],
        default_namespace: Option<&str>,
    ) -> Result<Vec<Checked>, Failure> {
        let is_empty = |path: &&PathBuf| {
            path.is_dir()
                && matches!(
                    SourceFile::read(path, POLICY_FILE_LIMIT),
                    Err(SourceError::EmptyFolder { .. })
                )
        };
        let paths: Vec<_> = paths.iter().filter(|it| !is_empty(it)).cloned().collect();
        let (sources, loaded) = load(&paths, default_namespace)?;
        if loaded.has_errors() {
            check(&sources, &loaded, false)?;
        }
        Ok(loaded.resources)
    }

    /// Sends the resources again each time that the files change, until nobody listens.
    pub(crate) fn follow(mut self) -> watch::Receiver<Vec<Checked>> {
        let (sender, receiver) = watch::channel(std::mem::take(&mut self.resources));
        std::thread::spawn(move || {
            // A pipe can be read only once.
            let is_fixed =
                |path: &Path| path == Path::new("-") || !(path.is_file() || path.is_dir());
            let fixed: Vec<_> = self.paths.iter().map(|path| is_fixed(path)).collect();
            let mut last_seen = self.sources.clone();
            while !sender.is_closed() {
                std::thread::sleep(POLL);
                let (seen, errors) = self.look(&fixed);
                // A file that is still being written could be a valid, and wider, part of itself.
                if seen == last_seen && seen != self.sources {
                    for error in &errors {
                        tracing::error!(%error, "its policies are stopped");
                    }
                    self.sources.clone_from(&seen);
                    let resources = self.reload(&sender.borrow(), errors.first());
                    sender.send_replace(resources);
                }
                last_seen = seen;
            }
        });
        receiver
    }

    fn look(&self, fixed: &[bool]) -> (Vec<Vec<SourceFile>>, Vec<SourceError>) {
        let mut errors = Vec::new();
        let sources =
            self.paths.iter().zip(&self.sources).zip(fixed).map(|((path, known), is_fixed)| {
                let read = if *is_fixed {
                    Ok(known.clone())
                } else {
                    SourceFile::read(path, POLICY_FILE_LIMIT)
                };
                read.map_err(|error| errors.push(error)).unwrap_or_default()
            });
        (sources.collect(), errors)
    }

    fn reload(&self, before: &[Checked], unreadable: Option<&SourceError>) -> Vec<Checked> {
        let mut loaded = resource::load(&self.sources.concat(), self.default_namespace.as_deref());
        for diagnostic in &loaded.diagnostics {
            let problem = diagnostic.to_string();
            match diagnostic.severity {
                Severity::Error => tracing::error!(problem, "a changed file has an error"),
                Severity::Warning | Severity::Note => {
                    tracing::warn!(problem, "a changed file has a warning")
                }
            }
        }
        let errors = loaded.diagnostics.iter().filter(|it| it.severity == Severity::Error);
        let unread = unreadable.map(ToString::to_string);
        self.faults.send_replace(errors.map(Diagnostic::to_string).chain(unread).collect());
        // A budget that a broken or empty file no longer shows has not been taken away on purpose.
        let fault = loaded.diagnostics.iter().find(|it| it.severity == Severity::Error).cloned();
        let fault = fault
            .or_else(|| unreadable.map(|it| Diagnostic::new(Severity::Error, "", it.to_string())));
        let emptied = self.sources.iter().flatten().find(|source| source.text.trim().is_empty());
        let fault = fault.or_else(|| {
            emptied.map(|it| Diagnostic::new(Severity::Error, "", format!("{} is empty", it.name)))
        });
        let is_lost = |old: &&Checked| {
            old.identity.kind == Kind::Budget
                && loaded.resources.iter().all(|new| new.identity != old.identity)
        };
        let lost: Vec<_> = before.iter().filter(is_lost).cloned().collect();
        for (mut budget, fault) in lost.into_iter().zip(fault.iter().cycle()) {
            budget.diagnostics.clear();
            budget.discredit(fault.clone());
            loaded.resources.push(budget);
        }
        loaded.resources
    }
}
