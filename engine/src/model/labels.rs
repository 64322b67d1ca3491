//! Labels, and the selectors that pick objects by them.

use std::fmt;
use std::hash::{Hash, Hasher};

use smallvec::{SmallVec, smallvec};

use super::{List, Text, names};

/// Labels sorted by key. A clone shares them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels(List<(Text, Text)>);

/// Revisions are named by such hashes, so this must stay as it is.
impl Hash for Labels {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (!self.is_empty()).then(|| self.entries()).hash(hasher);
    }
}

impl Labels {
    pub fn get(&self, key: &str) -> Option<&Text> {
        self.entries().iter().find(|(held, _)| held == key).map(|(_, value)| value)
    }

    pub fn entries(&self) -> &[(Text, Text)] {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Text, &Text)> + Clone {
        self.entries().iter().map(|(key, value)| (key, value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// These labels and `more`, which win.
    pub fn with(&self, more: impl IntoIterator<Item = (Text, Text)>) -> Self {
        self.entries().iter().cloned().chain(more).collect()
    }

    pub fn without(&self, key: &str) -> Self {
        self.entries().iter().filter(|(held, _)| held != key).cloned().collect()
    }
}

/// Of entries with one key, the last wins.
impl FromIterator<(Text, Text)> for Labels {
    fn from_iter<I: IntoIterator<Item = (Text, Text)>>(entries: I) -> Self {
        Self(List::exactly(sorted_by_key(entries).drain(..)))
    }
}

/// As kubectl writes them: `a=1,b=2`.
impl fmt::Display for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (key, value)) in self.iter().enumerate() {
            write!(f, "{}{key}={value}", if index == 0 { "" } else { "," })?;
        }
        Ok(())
    }
}

pub(super) fn sorted_by_key<V>(entries: impl IntoIterator<Item = (Text, V)>) -> SmallVec<[(Text, V); 8]> {
    let (all, mut entries) = (entries.into_iter(), SmallVec::<[(Text, V); 8]>::new());
    all.for_each(|entry| entries.push(entry));
    if !entries.is_sorted_by(|a, b| a.0 < b.0) {
        entries.reverse();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
    }
    entries
}

/// `Gt` and `Lt` select nodes only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Requirement {
    pub key: Text,
    pub operator: Operator,
    pub values: SmallVec<[Text; 1]>,
}

impl Requirement {
    pub fn equal(key: Text, value: Text) -> Self {
        Self { key, operator: Operator::In, values: smallvec![value] }
    }

    /// Whether an object passes whose label under this key is `value`.
    pub fn accepts(&self, value: Option<&Text>) -> bool {
        let numbers = || match self.values.as_slice() {
            [bound] => Some((value?.parse::<i64>().ok()?, bound.parse::<i64>().ok()?)),
            _ => None,
        };
        match self.operator {
            Operator::In => value.is_some_and(|value| self.values.contains(value)),
            Operator::NotIn => !value.is_some_and(|value| self.values.contains(value)),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => numbers().is_some_and(|(value, bound)| value > bound),
            Operator::Lt => numbers().is_some_and(|(value, bound)| value < bound),
        }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.accepts(labels.get(&self.key))
    }

    /// Whether Kubernetes can turn this into a selector.
    pub fn is_well_formed(&self) -> bool {
        let values_suit = match self.operator {
            Operator::In | Operator::NotIn => !self.values.is_empty(),
            Operator::Exists | Operator::DoesNotExist => self.values.is_empty(),
            Operator::Gt | Operator::Lt => matches!(self.values.as_slice(), [bound] if bound.parse::<i64>().is_ok()),
        };
        values_suit && is_label_key(&self.key) && self.values.iter().all(|value| is_label_value(value))
    }
}

/// As `kubectl -l` takes it.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, values) = (&self.key, self.values.join(","));
        match (self.operator, self.values.len()) {
            (Operator::In, 1) => write!(f, "{key}={values}"),
            (Operator::In, _) => write!(f, "{key} in ({values})"),
            (Operator::NotIn, 1) => write!(f, "{key}!={values}"),
            (Operator::NotIn, _) => write!(f, "{key} notin ({values})"),
            (Operator::Exists, _) => write!(f, "{key}"),
            (Operator::DoesNotExist, _) => write!(f, "!{key}"),
            (Operator::Gt, _) => write!(f, "{key}>{values}"),
            (Operator::Lt, _) => write!(f, "{key}<{values}"),
        }
    }
}

/// Requirements that must all hold, so the empty selector matches everything. `matchLabels` become `In` requirements.
/// The null selector, which matches nothing, is `None` wherever one may stand.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector {
    pub requirements: List<Requirement>,
}

impl Selector {
    pub fn from_labels(labels: &Labels) -> Self {
        Self {
            requirements: List::exactly(
                labels.entries().iter().map(|(key, value)| Requirement::equal(key.clone(), value.clone())),
            ),
        }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.requirements.iter().all(|requirement| requirement.matches(labels))
    }

    pub fn is_empty(&self) -> bool {
        self.requirements.is_empty()
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, requirement) in self.requirements.iter().enumerate() {
            write!(f, "{}{requirement}", if index == 0 { "" } else { "," })?;
        }
        Ok(())
    }
}

/// At most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end; or empty.
pub fn is_label_value(text: &str) -> bool {
    let bytes = text.as_bytes();
    bytes.len() <= 63
        && [bytes.first(), bytes.last()].into_iter().flatten().all(u8::is_ascii_alphanumeric)
        && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.'))
}

/// A name like a label value, with an optional DNS subdomain and `/` before it.
pub fn is_label_key(text: &str) -> bool {
    if text == names::HOSTNAME || text == names::ZONE {
        return true;
    }
    let slash = text.bytes().position(|byte| byte == b'/');
    let (prefix, name) = slash.map_or((None, text), |at| (Some(&text[..at]), &text[at + 1..]));
    !name.is_empty() && is_label_value(name) && prefix.is_none_or(is_dns_subdomain)
}

pub fn is_dns_subdomain(text: &str) -> bool {
    let is_part = |part: &[u8]| {
        !matches!(part, [] | [b'-', ..] | [.., b'-'])
            && part.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    text.len() <= 253 && text.as_bytes().split(|byte| *byte == b'.').all(is_part)
}
