//! Reading one reply to a list. Protobuf is read as it arrives, and JSON once it has.

use serde::Deserialize;
use serde_json::value::RawValue;
use sexton_api::wire::Encoded;
use sexton_api::wire::protobuf::{ListMetadata, ListReader};

use super::Item;
use super::decoder::Decoder;
use crate::client::Reply;
use crate::{Api, ApiError};

/// How many objects are handed on at a time.
const BATCH: usize = 100;

#[derive(Deserialize)]
pub(super) struct JsonList<'a> {
    #[serde(default)]
    pub(super) metadata: ListMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

pub(super) async fn read_list<F: Future<Output = ()>>(
    api: &Api,
    decoder: &Decoder,
    mut reply: Reply,
    receive: &mut impl FnMut(Vec<Item>) -> F,
) -> Result<ListMetadata, ApiError> {
    let mut batch = Vec::new();
    if !reply.is_protobuf {
        let body = api.collect(reply).await?;
        let JsonList { metadata, items } =
            serde_json::from_slice(&body).map_err(ApiError::unreadable)?;
        for object in items.into_iter().flatten() {
            decoder.give_way().await;
            batch.extend(decoder.item(Encoded::Json(object.get()))?);
        }
        receive(batch).await;
        return Ok(metadata);
    }
    let mut reader = ListReader::default();
    while let Some(chunk) = api.next_chunk(&mut reply).await? {
        let mut failure = None;
        let take = |object: &[u8]| match decoder.item(Encoded::Protobuf(object)) {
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
pub(super) fn read_single(
    decoder: &Decoder,
    body: &[u8],
) -> Result<(Option<Item>, ListMetadata), ApiError> {
    let json = str::from_utf8(body).map_err(ApiError::unreadable)?;
    let JsonList { metadata, .. } = serde_json::from_str(json).map_err(ApiError::unreadable)?;
    Ok((decoder.item(Encoded::Json(json))?, metadata))
}
