use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// The text of one file, whatever its encoding was.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    /// What to call it in messages.
    pub name: String,
    /// Its content.
    pub text: String,
}

/// Why a file cannot be read as text.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum SourceError {
    #[error("cannot read {name}: {cause}")]
    Unreadable { name: String, cause: io::Error },
    #[error("{name} is larger than the limit of {} MiB", limit >> 20)]
    TooLarge { name: String, limit: u64 },
    #[error("{name}:{line}: this is not UTF-8 or UTF-16 text; save the file as UTF-8")]
    NotText { name: String, line: usize },
    #[error("the folder {name} has no .yaml, .yml or .json file")]
    EmptyFolder { name: String },
}

impl Source {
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

    fn from_file(path: &Path, limit: u64) -> Result<Self, SourceError> {
        let name = path.display().to_string();
        match File::open(path).and_then(|file| Ok((file.metadata()?.len(), file))) {
            Err(cause) => Err(SourceError::Unreadable { name, cause }),
            Ok((size, _)) if size > limit => Err(SourceError::TooLarge { name, limit }),
            Ok((_, file)) => Self::from_reader(name, file, limit),
        }
    }

    fn from_reader(name: String, reader: impl Read, limit: u64) -> Result<Self, SourceError> {
        let mut reader = reader.take(limit + 1);
        let mut bytes = Vec::new();
        // A look at the start refuses an endless binary stream without reading up to the limit.
        let read = reader.by_ref().take(4096).read_to_end(&mut bytes).and_then(|_| {
            let is_binary = bytes.windows(3).any(|three| three == [0; 3]);
            if is_binary { Ok(0) } else { reader.read_to_end(&mut bytes) }
        });
        match read {
            Err(cause) => Err(SourceError::Unreadable { name, cause }),
            Ok(_) if reader.limit() == 0 => Err(SourceError::TooLarge { name, limit }),
            Ok(_) => Self::from_bytes(name, bytes),
        }
    }

    /// Decodes UTF-8 or UTF-16, with or without a byte-order mark.
    pub fn from_bytes(name: String, bytes: Vec<u8>) -> Result<Self, SourceError> {
        let encoding = match (Encoding::for_bom(&bytes), bytes.as_slice()) {
            (Some((encoding, _)), _) => encoding,
            (None, [0, 1..=255, ..]) => UTF_16BE,
            (None, [1..=255, 0, ..]) => UTF_16LE,
            (None, _) => UTF_8,
        };
        let lossy = |bytes: &[u8]| encoding.decode_without_bom_handling(bytes).0.into_owned();
        let decoded = if encoding == UTF_8 {
            String::from_utf8(bytes).map_err(|error| lossy(error.as_bytes()))
        } else {
            let decoded = encoding.decode_without_bom_handling_and_without_replacement(&bytes);
            decoded.map(Cow::into_owned).ok_or_else(|| lossy(&bytes))
        };
        match decoded {
            Ok(text) if !text.contains('\0') => Ok(Self { name, text: without_marks(text) }),
            Ok(text) | Err(text) => {
                let before =
                    text.split(['\0', char::REPLACEMENT_CHARACTER]).next().unwrap_or_default();
                Err(SourceError::NotText { name, line: before.split('\n').count() })
            }
        }
    }
}

/// Files that were joined with `cat` bring a mark each, at the start of a line.
fn without_marks(mut text: String) -> String {
    if text.starts_with(BYTE_ORDER_MARK) {
        text.remove(0);
    }
    if text.contains(BYTE_ORDER_MARK) { text.replace("\n\u{feff}", "\n") } else { text }
}

fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        // Editors and mounted ConfigMaps keep copies under names that start with a dot.
        let is_hidden =
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_known = |ext: &std::ffi::OsStr| {
            ["yaml", "yml", "json"].iter().any(|it| ext.eq_ignore_ascii_case(it))
        };
        if !is_hidden && !path.is_dir() && path.extension().is_some_and(is_known) {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
