//! What Kubernetes wraps messages in: a magic number, a `runtime.Unknown`, and a watch's frames.

use serde_json::Value;

use super::fields::Fields;
use super::{LARGEST_OBJECT, Malformed, TOO_LARGE, read, schema};

pub(super) const MAGIC: &[u8; 4] = b"k8s\0";
pub(super) const NO_MAGIC: Malformed = Malformed("it does not start with k8s");
/// The field of a `runtime.Unknown` that has the message.
pub(super) const CONTENT: u64 = 2;

fn content(wrapped: &[u8]) -> Result<&[u8], Malformed> {
    Fields(wrapped.strip_prefix(MAGIC).ok_or(NO_MAGIC)?).bytes(CONTENT)
}

/// The `Status` in the body of a failure, as JSON has it. `None` if the body is anything else.
pub fn status_as_json(body: &[u8]) -> Option<Value> {
    read(content(body).ok()?, schema::STATUS).ok()
}

#[derive(Debug)]
pub struct Frame<'a> {
    /// How many bytes of the stream it takes.
    pub length: usize,
    /// `ADDED`, `MODIFIED`, `DELETED`, `BOOKMARK` or `ERROR`.
    pub kind: &'a str,
    wrapped: &'a [u8],
}

impl<'a> Frame<'a> {
    pub fn object(&self) -> Result<&'a [u8], Malformed> {
        content(self.wrapped)
    }

    pub fn version(&self) -> Result<String, Malformed> {
        let metadata = Fields(self.object()?).bytes(1)?;
        Ok(String::from_utf8_lossy(Fields(metadata).bytes(6)?).into())
    }

    /// What an `ERROR` says.
    pub fn status_as_json(&self) -> Option<Value> {
        status_as_json(self.wrapped)
    }
}

/// The first event in a watch's stream, if all of it has come.
pub fn next_frame(stream: &[u8]) -> Result<Option<Frame<'_>>, Malformed> {
    let Some((prefix, rest)) = stream.split_first_chunk() else { return Ok(None) };
    let length = usize::try_from(u32::from_be_bytes(*prefix)).unwrap_or(usize::MAX);
    if length > LARGEST_OBJECT {
        return Err(TOO_LARGE);
    }
    let Some(event) = rest.get(..length).map(Fields) else { return Ok(None) };
    Ok(Some(Frame {
        length: prefix.len() + length,
        kind: str::from_utf8(event.bytes(1)?).map_err(|_| Malformed("an event has no type"))?,
        wrapped: Fields(event.bytes(2)?).bytes(1)?,
    }))
}
