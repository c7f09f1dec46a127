//! Copying a slice in etcd, which takes a fraction of the time that the API server would need.
//!
//! Names and UIDs are replaced by others of the same length, so the stored protobuf stays whole.

use std::collections::HashSet;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use lab::{Contents, Entry};

use super::Place;

const UID_LENGTH: usize = 36;

fn is_a_uid(bytes: &[u8]) -> bool {
    let fits = |(at, it): (usize, &u8)| {
        if matches!(at, 8 | 13 | 18 | 23) { *it == b'-' } else { it.is_ascii_hexdigit() }
    };
    bytes.iter().enumerate().all(fits)
}

fn offsets(bytes: &[u8], length: usize, is_wanted: impl Fn(&[u8]) -> bool) -> Vec<usize> {
    bytes.windows(length).enumerate().filter(|(_, it)| is_wanted(it)).map(|(at, _)| at).collect()
}

/// Some bytes, and where they have the slice's mark, its team and its UIDs.
struct Original {
    bytes: Vec<u8>,
    offsets: [Vec<usize>; 3],
}

impl Original {
    fn new(bytes: &[u8], uids: &HashSet<&[u8]>) -> Self {
        let find = |text: String| offsets(bytes, text.len(), |it| it == text.as_bytes());
        let uids = offsets(bytes, UID_LENGTH, |it| is_a_uid(it) && uids.contains(it));
        Self {
            bytes: bytes.into(),
            offsets: [find(Place::FIRST.mark()), find(Place::FIRST.team()), uids],
        }
    }

    fn copy(&self, place: Place) -> String {
        let mut bytes = self.bytes.clone();
        for (offsets, text) in
            self.offsets.iter().zip([place.mark(), place.team(), format!("{:03x}", place.0)])
        {
            for at in offsets {
                bytes[*at..*at + text.len()].copy_from_slice(text.as_bytes());
            }
        }
        BASE64_STANDARD.encode(bytes)
    }
}

/// The contents of a cluster that has one slice, with so many slices instead.
pub(super) fn multiply(contents: &Contents, slices: usize) -> Result<Contents> {
    let (mut shared, mut own, mark) = (Vec::new(), Vec::new(), Place::FIRST.mark());
    for entry in contents.entries() {
        let key = BASE64_STANDARD.decode(&entry.key)?;
        if String::from_utf8_lossy(&key).contains(&mark) {
            own.push((key, BASE64_STANDARD.decode(&entry.value)?));
        } else {
            shared.push(entry);
        }
    }
    // An object's own UID is the first in it. Those of the DaemonSets, which are not copied, must stay.
    let uids: HashSet<_> =
        own.iter().filter_map(|(_, it)| it.windows(UID_LENGTH).find(|it| is_a_uid(it))).collect();
    let originals: Vec<_> = own
        .iter()
        .map(|(key, value)| (Original::new(key, &uids), Original::new(value, &uids)))
        .collect();
    let copies = originals.len() * slices;
    Ok(Contents::from_fn(copies + shared.len(), move |it| match originals.get(it / slices) {
        Some((key, value)) => {
            let place = Place(it % slices);
            Entry { key: key.copy(place), value: value.copy(place) }
        }
        None => shared[it - copies].clone(),
    }))
}
