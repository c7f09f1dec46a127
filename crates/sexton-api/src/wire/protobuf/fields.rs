//! The fields of a message, as they are on the wire.

use super::{CUT_SHORT, Malformed};

/// A field's value, whose meaning only a schema knows.
#[derive(Clone, Copy)]
pub(super) enum Raw<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

pub(super) enum Head {
    Number(u64),
    /// So many bytes follow.
    Length(usize),
}

#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub(super) &'a [u8]);

impl<'a> Fields<'a> {
    fn varint(&mut self) -> Result<u64, Malformed> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.0.split_off_first().ok_or(CUT_SHORT)?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Malformed("a number is too long"))
    }

    pub(super) fn head(&mut self) -> Result<(u64, Head), Malformed> {
        let tag = self.varint()?;
        let head = match tag & 7 {
            0 => Head::Number(self.varint()?),
            1 => Head::Length(8),
            2 => Head::Length(self.varint()?.try_into().unwrap_or(usize::MAX)),
            5 => Head::Length(4),
            _ => return Err(Malformed("a field has an unknown wire type")),
        };
        Ok((tag >> 3, head))
    }

    /// The next field's number and value.
    pub(super) fn next(&mut self) -> Result<Option<(u64, Raw<'a>)>, Malformed> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let (number, head) = self.head()?;
        let raw = match head {
            Head::Number(value) => Raw::Number(value),
            Head::Length(length) => Raw::Bytes(self.0.split_off(..length).ok_or(CUT_SHORT)?),
        };
        Ok(Some((number, raw)))
    }

    /// The bytes of one field. Those of a field that is absent are empty, as protobuf has it.
    pub(super) fn bytes(self, number: u64) -> Result<&'a [u8], Malformed> {
        match self.find(number)? {
            Some(Raw::Bytes(bytes)) => Ok(bytes),
            Some(Raw::Number(_)) => Err(Malformed("a field has the wrong wire type")),
            None => Ok(&[]),
        }
    }

    /// One field's integer, which is zero if it is absent.
    pub(super) fn integer(self, number: u64) -> Result<i64, Malformed> {
        match self.find(number)? {
            Some(Raw::Number(value)) => Ok(value.cast_signed()),
            Some(Raw::Bytes(_)) => Err(Malformed("a field has the wrong wire type")),
            None => Ok(0),
        }
    }

    fn find(mut self, wanted: u64) -> Result<Option<Raw<'a>>, Malformed> {
        let mut last = None;
        while let Some((number, raw)) = self.next()? {
            if number == wanted {
                last = Some(raw);
            }
        }
        Ok(last)
    }
}
