//! A message as serde would see its JSON. What no type asks for is stepped over, not parsed.

use std::borrow::Cow;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeSeed, Error as _, IntoDeserializer, Visitor};
use serde::{Deserialize, forward_to_deserialize_any};
// A field of the wrong type is then the same error in both encodings.
use serde_json::Error;

use super::Malformed;
use super::fields::{Fields, Raw};
use super::schema::{ANY_OTHER, Kind, Message};

pub(in crate::wire) fn read<'a, T: Deserialize<'a>>(
    bytes: &'a [u8],
    message: Message,
) -> Result<T, Error> {
    T::deserialize(Value(Kind::Message(message), Raw::Bytes(bytes)))
}

impl From<Malformed> for Error {
    fn from(malformed: Malformed) -> Self {
        Self::custom(malformed)
    }
}

/// A list or a map has the bytes of all its fields, each with its head.
#[derive(Clone, Copy)]
struct Value<'a>(Kind, Raw<'a>);

/// The API server's JSON has replacement characters where its protobuf is not UTF-8.
fn text<'a, V: Visitor<'a>>(bytes: &'a [u8], visitor: V) -> Result<V::Value, Error> {
    match String::from_utf8_lossy(bytes) {
        Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
        Cow::Owned(text) => visitor.visit_string(text),
    }
}

impl<'a> de::Deserializer<'a> for Value<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let fields = match self {
            Self(Kind::Integer, Raw::Number(it)) => return visitor.visit_i64(it.cast_signed()),
            Self(Kind::Bool, Raw::Number(it)) => return visitor.visit_bool(it != 0),
            Self(_, Raw::Number(_)) => return Err(Error::custom("a field is a number")),
            Self(_, Raw::Bytes(bytes)) => Fields(bytes),
        };
        match self.0 {
            Kind::Integer | Kind::Bool => Err(Error::custom("a field is not a number")),
            Kind::Text => text(fields.0, visitor),
            Kind::Quantity => text(fields.bytes(1)?, visitor),
            Kind::Time => visitor.visit_i64(fields.integer(1)?),
            Kind::IntegerOrText if fields.integer(1)? == 0 => visitor.visit_i64(fields.integer(2)?),
            Kind::IntegerOrText => text(fields.bytes(3)?, visitor),
            Kind::Message(message) | Kind::Inline(message) => {
                visitor.visit_map(Entries { fields, message, outer: None, value: self })
            }
            Kind::List(kind) => visitor.visit_seq(Items(fields, *kind)),
            Kind::Map(kind) => visitor.visit_map(Pairs { fields, kind: *kind, value: &[] }),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self {
            Self(Kind::Text, Raw::Bytes(word)) => {
                visitor.visit_enum(String::from_utf8_lossy(word).into_deserializer())
            }
            _ => Err(Error::custom("a field is not a word")),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    /// So that a time is taken as its seconds.
    fn is_human_readable(&self) -> bool {
        false
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map struct identifier
    }
}

struct Entries<'a> {
    fields: Fields<'a>,
    message: Message,
    /// Where to go on after the inline message that is being read.
    outer: Option<(Fields<'a>, Message)>,
    value: Value<'a>,
}

impl Entries<'_> {
    /// Moves to the next field that the JSON would have and the schema knows, and gives its name.
    fn advance(&mut self) -> Result<Option<&'static str>, Malformed> {
        loop {
            let start = self.fields.0;
            let Some((number, raw)) = self.fields.next()? else {
                let Some(outer) = self.outer.take() else { return Ok(None) };
                (self.fields, self.message) = outer;
                continue;
            };
            let known = self.message.iter().find(|it| it.0 == number || it.0 == ANY_OTHER);
            let Some(&(_, name, kind)) = known else { continue };
            let raw = match (kind, raw) {
                // Protobuf writes these where JSON leaves them out.
                (Kind::Text | Kind::Time, Raw::Bytes([])) => continue,
                (Kind::Inline(inner), Raw::Bytes(bytes)) => {
                    self.outer = Some((self.fields, self.message));
                    (self.fields, self.message) = (Fields(bytes), inner);
                    continue;
                }
                // Kubernetes writes a field's repeats in a row. Serde refuses any that come later.
                (Kind::List(_) | Kind::Map(_), _) => {
                    let mut ahead = self.fields;
                    while ahead.next()?.is_some_and(|(next, _)| next == number) {
                        self.fields = ahead;
                    }
                    Raw::Bytes(&start[..start.len() - self.fields.0.len()])
                }
                _ => raw,
            };
            self.value = Value(kind, raw);
            return Ok(Some(name));
        }
    }
}

impl<'a> de::MapAccess<'a> for Entries<'a> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, key: K) -> Result<Option<K::Value>, Error> {
        self.advance()?.map(|name| key.deserialize(BorrowedStrDeserializer::new(name))).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, value: V) -> Result<V::Value, Error> {
        value.deserialize(self.value)
    }
}

struct Items<'a>(Fields<'a>, Kind);

impl<'a> de::SeqAccess<'a> for Items<'a> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'a>>(
        &mut self,
        item: T,
    ) -> Result<Option<T::Value>, Error> {
        self.0.next()?.map(|(_, raw)| item.deserialize(Value(self.1, raw))).transpose()
    }
}

struct Pairs<'a> {
    fields: Fields<'a>,
    kind: Kind,
    value: &'a [u8],
}

impl<'a> de::MapAccess<'a> for Pairs<'a> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, key: K) -> Result<Option<K::Value>, Error> {
        let pair = match self.fields.next()? {
            Some((_, Raw::Bytes(pair))) => Fields(pair),
            Some(_) => return Err(Error::custom("a map's entry is a number")),
            None => return Ok(None),
        };
        self.value = pair.bytes(2)?;
        key.deserialize(Value(Kind::Text, Raw::Bytes(pair.bytes(1)?))).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, value: V) -> Result<V::Value, Error> {
        value.deserialize(Value(self.kind, Raw::Bytes(self.value)))
    }
}
