//! The line between listing and watching, which know the protocol, and the bytes on the wire.

use bytes::{Bytes, BytesMut};

use crate::ApiError;

/// One page of a list.
pub(crate) struct Page<T> {
    pub(crate) items: Vec<T>,
    pub(crate) version: String,
    /// The token for the next page.
    pub(crate) more: Option<String>,
}

/// One frame of a watch.
pub(crate) struct Event<T> {
    pub(crate) change: Option<Change<T>>,
    pub(crate) version: String,
}

pub(crate) enum Change<T> {
    Stored(T),
    Deleted(T),
}

/// One wire encoding of one kind of object.
pub(crate) trait Codec {
    type Item;

    /// The `Accept` header for a list, or for single objects and watches.
    fn accept(&self, is_list: bool) -> &'static str;

    fn page(&self, body: &[u8]) -> Result<Page<Self::Item>, ApiError>;

    /// One object, as a page of one.
    fn single(&self, body: &[u8]) -> Result<Page<Self::Item>, ApiError>;

    /// Takes the first frame off a watch's stream, if all of it has come.
    fn frame(&self, stream: &mut BytesMut) -> Option<Bytes>;

    /// An error frame is an `Err`.
    fn event(&self, frame: &[u8]) -> Result<Event<Self::Item>, ApiError>;
}
