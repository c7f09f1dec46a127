//! The shape of the code itself.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::support::repository;

fn code(path: &Path) -> String {
    if path.is_dir() {
        return path.read_dir().unwrap().map(|it| code(&it.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    text.lines().filter(|it| !it.trim_start().starts_with("//")).collect()
}

/// The first name of each path from the crate's root, with braces taken apart.
fn roots(code: &str) -> BTreeSet<String> {
    let first = |path: &str| {
        path.trim().split(|it: char| !it.is_alphanumeric() && it != '_').next().map(String::from)
    };
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(first).collect()
}

#[test]
fn no_top_module_of_a_crate_imports_in_a_circle() {
    for package in repository().join("crates").read_dir().unwrap() {
        let mut imports = BTreeMap::<String, BTreeSet<String>>::new();
        for module in package.unwrap().path().join("src").read_dir().unwrap() {
            let path = module.unwrap().path();
            let name = path.file_stem().unwrap().to_str().unwrap();
            imports
                .entry(name.into())
                .or_default()
                .extend(roots(&code(&path)).into_iter().filter(|it| it != name));
        }
        while let Some(leaf) = imports
            .keys()
            .find(|it| imports[*it].iter().all(|to| !imports.contains_key(to)))
            .cloned()
        {
            imports.remove(&leaf);
        }
        assert!(imports.is_empty(), "there is a circle among these: {imports:#?}");
    }
}
