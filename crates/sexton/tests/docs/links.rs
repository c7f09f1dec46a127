//! Where the pages' links lead.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::page::{Page, pages};
use crate::support::repository;

const INDEX: &str = "docs/README.md";

fn real(path: &Path) -> Option<PathBuf> {
    repository().join(path).canonicalize().ok()
}

/// The file that a link on this page leads to, if there is one.
fn file(page: &Page, link: &str) -> Option<PathBuf> {
    match link.split('#').next()? {
        "" => real(&page.path),
        path => real(&page.path.parent()?.join(path)),
    }
}

#[test]
fn every_relative_link_leads_to_a_file_and_every_anchor_to_a_heading() {
    let pages: BTreeMap<_, _> =
        pages().into_iter().map(|page| (real(&page.path).unwrap(), page)).collect();
    let mut broken = Vec::new();
    for page in pages.values() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let resolves = file(page, link).is_some_and(|file| {
                link.split_once('#').is_none_or(|(_, anchor)| {
                    pages.get(&file).is_some_and(|to| to.anchors.iter().any(|it| it == anchor))
                })
            });
            if !resolves {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

/// Together with the test above, this also shows that no page of the manual goes unvisited.
#[test]
fn the_index_lists_just_the_pages_that_are_checked() {
    let (index, docs) = (Page::read(Path::new(INDEX)), real(Path::new("docs")).unwrap());
    let mut listed: Vec<_> = index.links.iter().filter_map(|link| file(&index, link)).collect();
    listed.extend(real(&index.path));
    let mut found: Vec<_> = pages().iter().filter_map(|page| real(&page.path)).collect();
    for paths in [&mut listed, &mut found] {
        paths.retain(|it| it.starts_with(&docs) && it.extension().is_some_and(|it| it == "md"));
        paths.sort();
        paths.dedup();
    }
    assert_eq!(listed, found);
}
