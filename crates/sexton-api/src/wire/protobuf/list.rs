//! Taking a list apart as it arrives, so that no more than one object of it is ever held.

use super::envelope::{CONTENT, MAGIC, NO_MAGIC};
use super::fields::{Fields, Head};
use super::{CUT_SHORT, LARGEST_OBJECT, Malformed, TOO_LARGE};

const METADATA: u64 = 1;
const ITEM: u64 = 2;

#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ListMetadata {
    /// The version to watch from.
    pub resource_version: String,
    /// The token for the next page. It is empty on the last.
    pub r#continue: String,
    /// How many come after this page. It is read only from JSON.
    pub remaining_item_count: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Start,
    BeforeTheList,
    /// With so many bytes of it to come.
    InTheList(usize),
    AfterTheList,
}

#[derive(Debug, Default)]
pub struct ListReader {
    place: Place,
    /// The start of a field whose end has not come.
    unread: Vec<u8>,
    metadata: Option<ListMetadata>,
}

impl ListReader {
    /// Takes the next chunk, and calls `each` with every object that it completes.
    pub fn push(&mut self, chunk: &[u8], mut each: impl FnMut(&[u8])) -> Result<(), Malformed> {
        let mut unread = std::mem::take(&mut self.unread);
        unread.extend_from_slice(chunk);
        let mut rest = unread.as_slice();
        while let Some(after) = self.step(rest, &mut each)? {
            rest = after;
        }
        unread.drain(..unread.len() - rest.len());
        self.unread = unread;
        Ok(())
    }

    /// Says that the reply has ended. A list that is cut short must not pass for a shorter one.
    pub fn finish(self) -> Result<ListMetadata, Malformed> {
        if self.place != Place::AfterTheList || !self.unread.is_empty() {
            return Err(CUT_SHORT);
        }
        self.metadata.ok_or(Malformed("a list has no metadata"))
    }

    /// Reads one field, and gives what follows it. `None` if it has not all come.
    fn step<'a>(
        &mut self,
        bytes: &'a [u8],
        each: &mut impl FnMut(&[u8]),
    ) -> Result<Option<&'a [u8]>, Malformed> {
        if self.place == Place::Start {
            let Some((magic, rest)) = bytes.split_first_chunk() else { return Ok(None) };
            self.place = Place::BeforeTheList;
            return if magic == MAGIC { Ok(Some(rest)) } else { Err(NO_MAGIC) };
        }
        let mut fields = Fields(bytes);
        let (number, length) = match fields.head() {
            Ok((number, Head::Length(length))) => (number, length),
            // No field that is read here is a number.
            Ok((_, Head::Number(_))) => (0, 0),
            Err(CUT_SHORT) => return Ok(None),
            Err(other) => return Err(other),
        };
        if self.place == Place::BeforeTheList && number == CONTENT {
            self.place = Place::with(length);
            return Ok(Some(fields.0));
        }
        if length > LARGEST_OBJECT {
            return Err(TOO_LARGE);
        }
        let Some((value, rest)) = fields.0.split_at_checked(length) else { return Ok(None) };
        if let Place::InTheList(left) = self.place {
            let left = left.checked_sub(bytes.len() - rest.len());
            self.place = Place::with(left.ok_or(Malformed("an object runs past its list's end"))?);
            match number {
                METADATA => self.metadata = Some(metadata(Fields(value))?),
                ITEM => each(value),
                _ => {}
            }
        }
        Ok(Some(rest))
    }
}

impl Place {
    fn with(left: usize) -> Self {
        if left == 0 { Self::AfterTheList } else { Self::InTheList(left) }
    }
}

fn metadata(fields: Fields<'_>) -> Result<ListMetadata, Malformed> {
    let text = |number| Ok(String::from_utf8_lossy(fields.bytes(number)?).into_owned());
    Ok(ListMetadata { resource_version: text(2)?, r#continue: text(3)?, ..ListMetadata::default() })
}
