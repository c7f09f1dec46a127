//! The events of a watch in JSON, which come one to a line.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::List;

#[derive(Deserialize)]
pub struct Frame<'a> {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(borrow)]
    pub object: &'a RawValue,
    /// How many bytes of the stream it takes.
    #[serde(skip)]
    pub length: usize,
}

/// The first event, if all of it has come.
pub fn next_frame(stream: &[u8]) -> serde_json::Result<Option<Frame<'_>>> {
    let Some(end) = memchr::memchr(b'\n', stream) else { return Ok(None) };
    Ok(Some(Frame { length: end + 1, ..serde_json::from_slice(&stream[..end])? }))
}

impl Frame<'_> {
    pub fn version(&self) -> serde_json::Result<String> {
        let List::<IgnoredAny> { metadata, .. } = serde_json::from_str(self.object.get())?;
        Ok(metadata.resource_version)
    }
}
