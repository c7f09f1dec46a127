//! Reading one reply to a list. Protobuf is read as it arrives, and JSON once it has.

use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use sexton_api::wire::protobuf::{ListMetadata, ListReader};
use sexton_api::wire::{Encoded, List};

use super::Feed;
use crate::ApiError;
use crate::client::Reply;

/// How many objects are handed on at a time.
const BATCH: usize = 100;

pub(super) async fn read_list<T, F: Future<Output = ()>>(
    feed: &Feed<T>,
    mut reply: Reply,
    receive: &mut impl FnMut(Vec<T>) -> F,
) -> Result<ListMetadata, ApiError> {
    let mut batch = Vec::new();
    if !reply.is_protobuf {
        let body = feed.api.collect(reply).await?;
        let mut list: List<&RawValue> =
            serde_json::from_slice(&body).map_err(ApiError::unreadable)?;
        let metadata = std::mem::take(&mut list.metadata);
        for object in list.into_items() {
            feed.give_way().await;
            batch.extend(feed.decode(Encoded::Json(object.get()))?);
        }
        receive(batch).await;
        return Ok(metadata);
    }
    let mut reader = ListReader::default();
    while let Some(chunk) = feed.api.next_chunk(&mut reply).await? {
        let mut failure = None;
        let take = |object: &[u8]| match feed.decode(Encoded::Protobuf(object)) {
            Ok(item) => batch.extend(item),
            Err(error) => failure = Some(error),
        };
        reader.push(&chunk, take).map_err(ApiError::unreadable)?;
        failure.map_or(Ok(()), Err)?;
        if batch.len() >= BATCH {
            receive(std::mem::take(&mut batch)).await;
        }
    }
    receive(batch).await;
    reader.finish().map_err(ApiError::unreadable)
}

/// One object in JSON, as a list of one.
pub(super) fn read_single<T>(
    feed: &Feed<T>,
    body: &[u8],
) -> Result<(Option<T>, ListMetadata), ApiError> {
    let json = str::from_utf8(body).map_err(ApiError::unreadable)?;
    let List::<IgnoredAny> { metadata, .. } =
        serde_json::from_str(json).map_err(ApiError::unreadable)?;
    Ok((feed.decode(Encoded::Json(json))?, metadata))
}
