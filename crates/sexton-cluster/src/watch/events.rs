//! Reading the events of one watch.

use bytes::{Buf, BytesMut};
use serde_json::Value;
use sexton_api::wire::{Encoded, protobuf, watch};
use tokio::time::Instant;

use super::{Feed, Update};
use crate::ApiError;
use crate::client::Reply;

pub(super) struct Event<T> {
    /// `None` for a bookmark, and for an object that is left out.
    pub(super) update: Option<Update<T>>,
    pub(super) version: String,
}

pub(super) struct Watch {
    reply: Reply,
    stream: BytesMut,
    /// When the server should long have ended it.
    deadline: Instant,
}

impl Watch {
    pub(super) fn new(reply: Reply, deadline: Instant) -> Self {
        Self { reply, stream: BytesMut::new(), deadline }
    }

    /// The next event, or `None` when the server ends the watch in good order.
    pub(super) async fn next<T>(&mut self, feed: &Feed<T>) -> Result<Option<Event<T>>, ApiError> {
        loop {
            let first = if self.reply.is_protobuf { first_in_protobuf } else { first_in_json };
            if let Some((length, event)) = first(&self.stream, feed)? {
                self.stream.advance(length);
                return Ok(Some(event));
            }
            let left = self.deadline.saturating_duration_since(Instant::now());
            match feed.api.within(left, feed.api.next_chunk(&mut self.reply)).await? {
                Some(chunk) => self.stream.extend_from_slice(&chunk),
                None => return Ok(None),
            }
        }
    }
}

/// An event and how many bytes it takes, if all of it has come.
type First<T> = Result<Option<(usize, Event<T>)>, ApiError>;

const ERROR: &str = "ERROR";

fn first_in_json<T>(stream: &[u8], feed: &Feed<T>) -> First<T> {
    let Some(frame) = watch::next_frame(stream).map_err(ApiError::unreadable)? else {
        return Ok(None);
    };
    if frame.kind == ERROR {
        return Err(failure(serde_json::from_str(frame.object.get()).ok()));
    }
    let version = frame.version().map_err(ApiError::unreadable)?;
    Ok(Some((frame.length, event(&frame.kind, Encoded::Json(frame.object.get()), version, feed)?)))
}

fn first_in_protobuf<T>(stream: &[u8], feed: &Feed<T>) -> First<T> {
    let Some(frame) = protobuf::next_frame(stream).map_err(ApiError::unreadable)? else {
        return Ok(None);
    };
    if frame.kind == ERROR {
        return Err(failure(frame.status_as_json()));
    }
    let object = Encoded::Protobuf(frame.object().map_err(ApiError::unreadable)?);
    let version = frame.version().map_err(ApiError::unreadable)?;
    Ok(Some((frame.length, event(frame.kind, object, version, feed)?)))
}

fn event<T>(
    kind: &str,
    object: Encoded<'_>,
    version: String,
    feed: &Feed<T>,
) -> Result<Event<T>, ApiError> {
    let update = match kind {
        "ADDED" | "MODIFIED" => feed.decode(object)?.map(|it| Update::Stored(it, version.clone())),
        "DELETED" => feed.decode(object)?.map(|it| Update::Deleted(it, version.clone())),
        "BOOKMARK" => None,
        _ => return Err(ApiError::unreadable("a watch has an event of an unknown type")),
    };
    Ok(Event { update, version })
}

fn failure(status: Option<Value>) -> ApiError {
    let status = status.unwrap_or_default();
    let code = status["code"].as_u64().and_then(|code| code.try_into().ok());
    ApiError::from_status(code.unwrap_or(500), status.to_string().as_bytes())
}
