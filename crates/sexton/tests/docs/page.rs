//! The repository's Markdown, as far as the checks need it.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::support::repository;

#[derive(Default)]
pub(super) struct Page {
    /// From the repository's root.
    pub(super) path: PathBuf,
    pub(super) blocks: Vec<Block>,
    pub(super) links: Vec<String>,
    pub(super) anchors: Vec<String>,
}

pub(super) struct Block {
    /// The page and the line, for messages.
    pub(super) place: String,
    pub(super) language: String,
    /// What follows the language on the opening fence.
    pub(super) option: String,
    pub(super) text: String,
}

/// Every page in the repository, at any depth.
pub(super) fn pages() -> Vec<Page> {
    let (mut folders, mut pages) = (vec![PathBuf::new()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(repository().join(&folder)).unwrap().map(Result::unwrap) {
            let path = folder.join(entry.file_name());
            let is_hidden = entry.file_name().to_string_lossy().starts_with('.');
            // Cargo marks its output so, whatever the folder is called.
            let is_built = entry.path().join("CACHEDIR.TAG").exists();
            if entry.file_type().unwrap().is_dir() && !is_hidden && !is_built {
                folders.push(path);
            } else if path.extension().is_some_and(|it| it == "md") {
                pages.push(Page::read(&path));
            }
        }
    }
    pages
}

impl Page {
    pub(super) fn read(path: &Path) -> Self {
        let source = fs::read_to_string(repository().join(path)).unwrap();
        let mut page = Self { path: path.into(), ..Self::default() };
        let (mut text, mut fence) = (String::new(), String::new());
        for (event, span) in Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    fence = match kind {
                        CodeBlockKind::Fenced(info) => info.into_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                }
                Event::Text(piece) | Event::Code(piece) => text.push_str(&piece),
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&text),
                Event::End(TagEnd::CodeBlock) => {
                    let line = source[..span.start].matches('\n').count() + 1;
                    let (language, option) = fence.split_once(' ').unwrap_or((&fence, ""));
                    page.blocks.push(Block {
                        place: format!("{}:{line}", path.display()),
                        language: language.into(),
                        option: option.into(),
                        text: text.clone(),
                    });
                }
                _ => {}
            }
        }
        page
    }

    /// Names a heading as GitHub does.
    fn add_anchor(&mut self, heading: &str) {
        let mut name = heading.to_lowercase().replace(' ', "-");
        name.retain(|c| c.is_alphanumeric() || "-_".contains(c));
        let (mut anchor, mut repeats) = (name.clone(), 0);
        while self.anchors.contains(&anchor) {
            repeats += 1;
            anchor = format!("{name}-{repeats}");
        }
        self.anchors.push(anchor);
    }
}
