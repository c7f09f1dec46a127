use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::{DirEntry, WalkDir};

/// The text of one file, whatever its encoding was.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceFile {
    /// What to call it in messages.
    pub name: String,
    pub text: String,
}

#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error("cannot read {name}: {cause}")]
    Unreadable { name: String, cause: io::Error },
    #[error("{name} is larger than the limit of {} MiB", limit >> 20)]
    TooLarge { name: String, limit: u64 },
    #[error(
        "{name}:{line}: this is not UTF-8 text, nor UTF-16 with a byte-order mark; save the file as UTF-8"
    )]
    NotText { name: String, line: usize },
    #[error("the folder {name} has no .yaml, .yml or .json file")]
    EmptyFolder { name: String },
}

impl SourceFile {
    /// Reads a file, the YAML and JSON files of a folder, or standard input for `-`.
    pub fn read(path: &Path, limit: u64) -> Result<Vec<Self>, SourceError> {
        if path == Path::new("-") {
            return Ok(vec![Self::from_reader(
                "standard input".into(),
                io::stdin().lock(),
                limit,
            )?]);
        }
        let name = || path.display().to_string();
        if !path.is_dir() {
            return Ok(vec![Self::from_file(path, limit)?]);
        }
        let files =
            files_in(path).map_err(|cause| SourceError::Unreadable { name: name(), cause })?;
        if files.is_empty() {
            return Err(SourceError::EmptyFolder { name: name() });
        }
        files.iter().map(|file| Self::from_file(file, limit)).collect()
    }

    /// Reads a file, or the YAML and JSON files of a folder and of all below it, each with its path.
    pub fn read_tree(path: &Path, limit: u64) -> Result<Vec<(PathBuf, Self)>, SourceError> {
        if !path.is_dir() {
            return Ok(Self::read(path, limit)?.into_iter().map(|it| (path.into(), it)).collect());
        }
        let is_shown = |it: &DirEntry| it.depth() == 0 || !is_hidden(it.path());
        let mut all = Vec::new();
        for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_shown) {
            let entry = entry.map_err(|it| SourceError::Unreadable {
                name: path.display().to_string(),
                cause: it.into(),
            })?;
            // What is larger is a snapshot.
            let is_small =
                entry.path().metadata().is_ok_and(|it| it.is_file() && it.len() <= limit);
            if is_small && is_known(entry.path()) {
                all.push((entry.path().into(), Self::from_file(entry.path(), limit)?));
            }
        }
        Ok(all)
    }

    fn from_file(path: &Path, limit: u64) -> Result<Self, SourceError> {
        let name = path.display().to_string();
        match File::open(path).and_then(|file| Ok((file.metadata()?.len(), file))) {
            Err(cause) => Err(SourceError::Unreadable { name, cause }),
            Ok((size, _)) if size > limit => Err(SourceError::TooLarge { name, limit }),
            Ok((_, file)) => Self::from_reader(name, file, limit),
        }
    }

    /// Reads UTF-8, or UTF-16 that has its byte-order mark.
    pub fn from_reader(name: String, reader: impl Read, limit: u64) -> Result<Self, SourceError> {
        let (mut reader, mut bytes) = (reader.take(limit + 1), Vec::new());
        let read = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(&mut reader)
            .read_to_end(&mut bytes);
        let line_at = |bytes: &[u8], end: usize| bytes[..end].split(|it| *it == b'\n').count();
        match (read, String::from_utf8(bytes)) {
            (Err(cause), _) => Err(SourceError::Unreadable { name, cause }),
            _ if reader.limit() == 0 => Err(SourceError::TooLarge { name, limit }),
            (_, Err(error)) => Err(SourceError::NotText {
                name,
                line: line_at(error.as_bytes(), error.utf8_error().valid_up_to()),
            }),
            // Neither YAML nor JSON may have one.
            (_, Ok(text)) => match text.find('\0') {
                Some(at) => Err(SourceError::NotText { name, line: line_at(text.as_bytes(), at) }),
                None => Ok(Self { name, text }),
            },
        }
    }
}

fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if !is_hidden(&path) && !path.is_dir() && is_known(&path) {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

/// Editors and mounted ConfigMaps keep copies under names that start with a dot.
fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn is_known(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ext| ["yaml", "yml", "json"].iter().any(|it| ext.eq_ignore_ascii_case(it)))
}
