//! Lists of named quantities, and what the names mean.

use super::{Notation, Quantity, Text};

/// Quantities by resource name, sorted by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ResourceList(Box<[(Text, Quantity)]>);

impl ResourceList {
    /// Whether it has more of anything than `other` does.
    pub fn exceeds(&self, other: &Self) -> bool {
        self.iter().any(|(name, amount)| other.get(name) < Some(amount))
    }

    /// Whether they name the same resources, in the same amounts but for cpu and memory.
    #[inline]
    pub fn differs_only_in_size(&self, other: &Self) -> bool {
        let is_alike = |((name, own), (other, theirs)): (&(Text, Quantity), &(Text, Quantity))| {
            name == other && (matches!(name.as_str(), "cpu" | "memory") || own == theirs)
        };
        self.0.len() == other.0.len() && self.0.iter().zip(&other.0).all(is_alike)
    }

    pub fn get(&self, name: &str) -> Option<Quantity> {
        self.0.iter().find(|(held, _)| held == name).map(|(_, quantity)| *quantity)
    }

    /// In the scheduler's units; 0 if absent.
    pub fn amount(&self, name: &str) -> i64 {
        self.get(name).map_or(0, |quantity| amount_of(name, quantity))
    }

    pub fn set(&mut self, name: Text, quantity: Quantity) {
        match self.0.binary_search_by(|(held, _)| held.cmp(&name)) {
            Ok(index) => self.0[index].1 = quantity,
            Err(index) => {
                let mut entries = std::mem::take(&mut self.0).into_vec();
                entries.reserve_exact(1);
                entries.insert(index, (name, quantity));
                self.0 = entries.into();
            }
        }
    }

    pub fn without(&self, name: &str) -> Self {
        Self(self.0.iter().filter(|(held, _)| held != name).cloned().collect())
    }

    /// Adds the entries of `defaults` whose names are missing.
    pub fn fill_from(&mut self, defaults: &Self) {
        for (name, quantity) in defaults.iter() {
            if self.get(name).is_none() {
                self.set(name.clone(), quantity);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Text, Quantity)> + Clone {
        self.0.iter().map(|(name, quantity)| (name, *quantity))
    }

    pub fn names(&self) -> impl Iterator<Item = &Text> + Clone {
        self.0.iter().map(|(name, _)| name)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Of entries with one name, the last wins.
impl FromIterator<(Text, Quantity)> for ResourceList {
    fn from_iter<I: IntoIterator<Item = (Text, Quantity)>>(entries: I) -> Self {
        Self(super::labels::sorted_by_key(entries).drain(..).collect())
    }
}

/// A quantity in the scheduler's units, rounded up: millicores for cpu, whole units for all else.
pub fn amount_of(resource: &str, quantity: Quantity) -> i64 {
    if resource == "cpu" { quantity.milli().clamp(i64::MIN.into(), i64::MAX.into()) as i64 } else { quantity.units() }
}

/// The reverse of [`amount_of`], in the notation that is usual for the resource.
pub fn quantity_of(resource: &str, amount: i64) -> Quantity {
    match resource {
        "cpu" => Quantity::from_milli(amount.into(), Notation::Decimal),
        _ if is_bytes(resource) => Quantity::from_units(amount, Notation::Binary),
        _ => Quantity::from_units(amount, Notation::Decimal),
    }
}

pub fn is_bytes(resource: &str) -> bool {
    matches!(resource, "memory" | "ephemeral-storage" | "storage") || is_hugepages(resource)
}

pub fn is_hugepages(resource: &str) -> bool {
    resource.starts_with("hugepages-")
}

/// Whether a vendor defines the resource, as with `nvidia.com/gpu`.
pub fn is_extended(resource: &str) -> bool {
    resource.contains('/') && !resource.contains("kubernetes.io/") && !resource.starts_with("requests.")
}

/// Whether the scheduler tracks the resource, and it is not cpu, memory or ephemeral storage.
pub fn is_scalar(resource: &str) -> bool {
    is_extended(resource)
        || is_hugepages(resource)
        || resource.starts_with("attachable-volumes-")
        || resource.contains("kubernetes.io/")
}

/// Whether `spec.resources` may set the resource for a whole pod.
pub fn is_pod_level(resource: &str) -> bool {
    matches!(resource, "cpu" | "memory") || is_hugepages(resource)
}
