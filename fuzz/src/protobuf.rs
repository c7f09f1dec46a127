//! The API server's replies.

use sexton_api::wire::protobuf::{ListMetadata, ListReader, Malformed, next_frame, status_as_json};
use sexton_api::wire::{self, Encoded};
use sexton_core::model::{Projection, Resource};

/// A list reads the same however it arrives, and is never whole before its end.
pub(crate) fn reply(input: &[u8]) {
    let whole = list(input, input.len().max(1));
    for size in [1, 7] {
        assert_eq!(list(input, size), whole);
    }
    if let (objects, Ok(_)) = &whole {
        let (fewer, result) = list(&input[..input.len() * 2 / 3], 64);
        assert!(result.is_err() || fewer == *objects);
    }
    whole.0.iter().for_each(|it| object(it));

    let mut stream = input;
    while let Ok(Some(frame)) = next_frame(stream) {
        frame.object().into_iter().for_each(object);
        let _ = (frame.version(), frame.status_as_json());
        stream = &stream[frame.length..];
    }
    status_as_json(input);
    object(input);
}

fn list(reply: &[u8], chunk: usize) -> (Vec<Vec<u8>>, Result<ListMetadata, Malformed>) {
    let (mut reader, mut objects) = (ListReader::default(), Vec::new());
    let pushed =
        reply.chunks(chunk).try_for_each(|it| reader.push(it, |it| objects.push(it.into())));
    (objects, pushed.and_then(|()| reader.finish()))
}

fn object(message: &[u8]) {
    let mut filter = Projection::default();
    filter.want_placement();
    for resource in Resource::all() {
        let _ = wire::decode(resource, Encoded::Protobuf(message), &filter);
    }
    let _ = wire::decode_node(Encoded::Protobuf(message), &filter);
}
