//! Watches in JSON, and other extenders' replies.

use sexton_api::wire::{extender, watch};
use sexton_core::text::Text;

/// The same events come of a stream however it is cut into pieces.
pub(crate) fn watch(input: &[u8]) {
    let events = |size: usize| {
        let (mut stream, mut events) = (Vec::new(), Vec::new());
        for piece in input.chunks(size) {
            stream.extend_from_slice(piece);
            while let Ok(Some(frame)) = watch::next_frame(&stream) {
                let length = frame.length;
                events.push((frame.version().ok(), frame.object.get().to_owned(), frame.kind));
                stream.drain(..length);
            }
        }
        events
    };
    assert_eq!(events(61), events(input.len().max(1)));
}

/// A node passes only if the reply names it, and none is refused or scored that was not offered.
pub(crate) fn extender(input: &[u8]) {
    let Ok(reply) = serde_json::from_slice::<serde_json::Value>(input) else { return };
    let names = ["one", "two", "three"].map(Text::from);
    let (offered, text) = (names.each_ref(), reply.to_string());
    for refused in [true, false].iter().flat_map(|it| extender::refusals(&reply, &offered, *it)) {
        assert!(refused.keys().all(|it| names.contains(it)));
        assert!(names.iter().all(|it| refused.contains_key(it) || text.contains(it.as_str())));
    }
    assert!(extender::scores(&reply, &offered).iter().all(|it| names.contains(&it.0)));
}
