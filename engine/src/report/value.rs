//! One cell of a table, or one entry of a summary.

use std::borrow::Cow;
use std::fmt;

use serde::{Serialize, Serializer};

/// One cell of a [`Table`](crate::Table), or one entry of a report's summary.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Value<'a> {
    /// Nothing to say, such as the node of a pod that has none.
    Null,
    /// True or false.
    Flag(bool),
    /// A count, or an amount of bytes.
    Integer(i64),
    /// Cores, seconds, a share or a price.
    Float(f64),
    /// A name or a message.
    Text(Cow<'a, str>),
    /// Several names or messages.
    List(Vec<Cow<'a, str>>),
    /// Numbers by name, such as each plugin's score.
    Map(#[serde(serialize_with = "as_map")] Vec<(Cow<'a, str>, i64)>),
}

impl Value<'_> {
    /// The text, if that is what this is.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The integer, if that is what this is.
    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Integer(number) = self { Some(*number) } else { None }
    }

    /// The number, whether it is whole or not.
    pub fn as_f64(&self) -> Option<f64> {
        if let Self::Float(number) = self { Some(*number) } else { self.as_i64().map(|number| number as f64) }
    }

    /// The flag, if that is what this is.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Flag(flag) = self { Some(*flag) } else { None }
    }
}

/// As a CSV cell holds it, before quoting.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Flag(flag) => flag.fmt(f),
            Self::Integer(number) => number.fmt(f),
            Self::Float(number) => number.fmt(f),
            Self::Text(text) => f.write_str(text),
            Self::List(items) => f.write_str(&items.join("; ")),
            Self::Map(entries) => entries.iter().enumerate().try_for_each(|(index, (key, number))| {
                write!(f, "{}{key}={number}", if index == 0 { "" } else { "," })
            }),
        }
    }
}

fn as_map<S: Serializer>(entries: &[(Cow<'_, str>, i64)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(entries.iter().map(|(name, number)| (name, number)))
}

/// A number of any width, or perhaps none, as the cell of an integer column.
pub(crate) trait Whole {
    fn whole(self) -> Option<i64>;
}

impl<T: Whole> Whole for Option<T> {
    fn whole(self) -> Option<i64> {
        self?.whole()
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Whole for $integer {
            fn whole(self) -> Option<i64> {
                Some((self as i128).min(i64::MAX.into()) as i64)
            }
        }

        impl From<$integer> for Value<'_> {
            fn from(number: $integer) -> Self {
                number.whole().map_or(Self::Null, Self::Integer)
            }
        }
    )*};
}
integers!(i32, i64, u32, u64, usize);

macro_rules! variants {
    ($($variant:ident: $type:ty),*) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
variants!(Flag: bool, Float: f64, Text: &'a str, Text: String);

impl<T: Into<Self>> From<Option<T>> for Value<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
