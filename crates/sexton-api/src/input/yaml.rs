//! YAML and JSON into [`Node`]s. serde's readers either lose positions or hold a whole dump in
//! memory, so this builds on the event parser beneath them.

use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Marker, Parser, ScalarStyle, ScanError, Span};
use serde_json::Value;
use sexton_core::text::shorten;

use super::tree::{Content, Entry};
use super::{Diagnostic, Dialect, NESTING_LIMIT, Node, Position, SourceFile};

/// How much anchors and aliases may copy in one file, in about as many bytes.
const COPY_LIMIT: usize = 16 << 20;
const NODE_WEIGHT: usize = 64;

/// What is handed over as soon as it has been read.
pub(crate) enum Piece {
    /// An element of a document's `items`, or of a document that is a sequence.
    Item(Node),
    /// A whole document, less the items that were handed over.
    Document(Node),
}

/// Reads every document of `source`, and stops at the first error.
pub(crate) fn read_yaml(
    source: &SourceFile,
    dialect: Dialect,
    receive: &mut dyn FnMut(Piece) -> Result<(), Box<Diagnostic>>,
) -> Result<(), Box<Diagnostic>> {
    let mut events = Parser::new_from_str(&source.text);
    let mut reader = Reader {
        source,
        dialect,
        events: &mut events,
        receive,
        anchors: HashMap::new(),
        copied: 0,
    };
    while let Some((event, span)) = reader.next()? {
        if event.is_node() {
            let document = reader.node(event, span, 0, true)?;
            if !matches!(document.content, Content::Scalar(Value::Null)) {
                (reader.receive)(Piece::Document(document))?;
            }
        }
    }
    Ok(())
}

struct Reader<'r, 's> {
    source: &'s SourceFile,
    dialect: Dialect,
    events: &'r mut dyn Iterator<Item = Result<(Event<'s>, Span), ScanError>>,
    receive: &'r mut dyn FnMut(Piece) -> Result<(), Box<Diagnostic>>,
    anchors: HashMap<usize, Node>,
    copied: usize,
}

fn position(marker: &Marker) -> Position {
    Position { line: marker.line(), column: marker.col() + 1 }
}

impl<'s> Reader<'_, 's> {
    fn error(&self, position: Position, message: impl Into<String>, help: &str) -> Box<Diagnostic> {
        Diagnostic::error(self.source, position, message).with_help(help.to_owned()).into()
    }

    fn next(&mut self) -> Result<Option<(Event<'s>, Span)>, Box<Diagnostic>> {
        self.events.next().transpose().map_err(|error| {
            let (at, cause) = (position(error.marker()), error.info().clone());
            let line = self.source.text.lines().nth(at.line.saturating_sub(1)).unwrap_or_default();
            if cause.contains("recursion limit") {
                return self.too_deep(at);
            }
            let help = match line.trim_start_matches(' ').chars().next() {
                Some('\t') => "indent with spaces, not tabs",
                _ if line.contains("{{") => "render the template first",
                _ if line.contains(['*', '@', '%']) => "quote a value that starts with *, @ or %",
                _ => "check the indentation, quotes and brackets up to here",
            };
            self.error(at, format!("this is not valid YAML or JSON: {cause}"), help)
        })
    }

    fn too_deep(&self, at: Position) -> Box<Diagnostic> {
        let message = format!("the nesting is deeper than the limit of {NESTING_LIMIT}");
        self.error(at, message, "check that this is the right file")
    }

    /// The next member of the collection in hand, or `None` at its end.
    fn member(&mut self) -> Result<Option<(Event<'s>, Span)>, Box<Diagnostic>> {
        while let Some((event, span)) = self.next()? {
            match event {
                Event::SequenceEnd | Event::MappingEnd => break,
                event if event.is_node() => return Ok(Some((event, span))),
                _ => {}
            }
        }
        Ok(None)
    }

    fn node(
        &mut self,
        event: Event<'s>,
        span: Span,
        depth: usize,
        holds_items: bool,
    ) -> Result<Node, Box<Diagnostic>> {
        let position = position(&span.start);
        if depth > NESTING_LIMIT {
            return Err(self.too_deep(position));
        }
        let anchor = event.anchor_id();
        let content = match event {
            Event::Scalar(text, style, _, tag) => {
                let is_text = tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let is_plain = style == ScalarStyle::Plain && !is_text;
                Content::Scalar(if is_plain { self.dialect.resolve(&text) } else { text.into() })
            }
            Event::SequenceStart(..) => {
                let mut items = Vec::new();
                while let Some((event, span)) = self.member()? {
                    let item = self.node(event, span, depth + 1, false)?;
                    if holds_items { (self.receive)(Piece::Item(item))? } else { items.push(item) }
                }
                Content::Sequence(items)
            }
            Event::MappingStart(..) => Content::Mapping(self.entries(depth)?),
            other => {
                let Some(anchored) = other.alias_id().and_then(|id| self.anchors.get(&id)) else {
                    return Err(self.error(
                        position,
                        "this alias has no anchor",
                        "define it first",
                    ));
                };
                let anchored = anchored.clone();
                self.count_copy(&anchored, depth, position)?;
                anchored.content
            }
        };
        let node = Node { position, content };
        if let Some(anchor) = anchor {
            self.count_copy(&node, depth, position)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Entry>, Box<Diagnostic>> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        let mut keys = HashSet::new();
        while let Some((event, span)) = self.member()? {
            let key_position = position(&span.start);
            let Event::Scalar(key, style, ..) = event else {
                let help = "render the template first, or quote the value";
                return Err(self.error(key_position, "a key must be plain text", help));
            };
            if !keys.insert(key.clone()) {
                let message = format!("the key `{}` is given twice", shorten(&key));
                return Err(self.error(
                    key_position,
                    message,
                    "keep one, or put --- between resources",
                ));
            }
            let Some((event, span)) = self.member()? else { break };
            let value = self.node(event, span, depth + 1, depth == 0 && key == "items")?;
            if key == "<<" && style == ScalarStyle::Plain {
                merged = self.merge_sources(value)?;
            } else {
                entries.push(Entry { key: key.into_owned(), key_position, value });
            }
        }
        entries.extend(merged.into_iter().filter(|entry| keys.insert(entry.key.clone().into())));
        Ok(entries)
    }

    fn merge_sources(&self, value: Node) -> Result<Vec<Entry>, Box<Diagnostic>> {
        let sources =
            if let Content::Sequence(items) = value.content { items } else { vec![value] };
        sources.into_iter().try_fold(Vec::new(), |mut merged, source| match source.content {
            Content::Mapping(entries) => {
                merged.extend(entries);
                Ok(merged)
            }
            _ => {
                Err(self.error(source.position, "<< merges only mappings", "point it at a mapping"))
            }
        })
    }

    fn count_copy(
        &mut self,
        node: &Node,
        depth: usize,
        at: Position,
    ) -> Result<(), Box<Diagnostic>> {
        self.copied += NODE_WEIGHT;
        match &node.content {
            _ if depth > NESTING_LIMIT => return Err(self.too_deep(at)),
            Content::Scalar(value) => self.copied += value.as_str().map_or(0, str::len),
            Content::Sequence(items) => {
                items.iter().try_for_each(|item| self.count_copy(item, depth + 1, at))?;
            }
            Content::Mapping(entries) => entries.iter().try_for_each(|entry| {
                self.copied += entry.key.len();
                self.count_copy(&entry.value, depth + 1, at)
            })?,
        }
        if self.copied > COPY_LIMIT {
            let message = format!("aliases expand beyond the limit of {} MiB", COPY_LIMIT >> 20);
            return Err(self.error(at, message, "write the values out"));
        }
        Ok(())
    }
}
