//! Lists of named quantities, and what the names mean.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::{List, Notation, Quantity, Text, names};

/// Quantities by resource name, sorted by name. A clone shares them.
#[derive(Clone)]
pub struct ResourceList(Entries);

#[derive(Clone)]
enum Entries {
    /// Just cpu and memory, as most containers ask for them. That takes no allocation.
    Usual {
        millicores: u32,
        kibibytes: u32,
    },
    Listed(List<(Text, Quantity)>),
}

static USUAL_NAMES: [Text; 2] = [names::CPU, names::MEMORY];

/// `None` unless the amount of cpu would read back the same, in its notation too.
#[inline]
fn millicores(cpu: Quantity) -> Option<u32> {
    cpu.milli().try_into().ok().filter(|_| cpu.notation() == Notation::Decimal)
}

/// The same for memory.
#[inline]
fn kibibytes(memory: Quantity) -> Option<u32> {
    let is_round = memory.notation() == Notation::Binary && memory.is_whole() && memory.units() % 1024 == 0;
    (memory.units() / 1024).try_into().ok().filter(|_| is_round)
}

impl ResourceList {
    /// Whether it has more of anything than `other` does.
    pub fn exceeds(&self, other: &Self) -> bool {
        self.iter().any(|(name, amount)| other.get(name) < Some(amount))
    }

    /// Whether they name the same resources, in the same amounts but for cpu and memory.
    #[inline]
    pub fn differs_only_in_size(&self, other: &Self) -> bool {
        let is_alike = |((name, own), (other, theirs)): ((&Text, Quantity), (&Text, Quantity))| {
            name == other && (matches!(name.as_str(), "cpu" | "memory") || own == theirs)
        };
        matches!((&self.0, &other.0), (Entries::Usual { .. }, Entries::Usual { .. }))
            || self.len() == other.len() && self.iter().zip(other.iter()).all(is_alike)
    }

    /// Cpu and memory in the scheduler's units, which is quicker to tell than by name. It may be `None` for any list,
    /// and is for each that has other entries than those two.
    #[inline]
    pub fn usual_amounts(&self) -> Option<[i64; 2]> {
        let Entries::Usual { millicores, kibibytes } = self.0 else { return None };
        Some([millicores.into(), i64::from(kibibytes) * 1024])
    }

    #[inline]
    pub fn get(&self, name: &str) -> Option<Quantity> {
        match (&self.0, name) {
            (Entries::Listed(all), _) => all.iter().find(|(held, _)| held == name).map(|(_, quantity)| *quantity),
            (Entries::Usual { .. }, "cpu") => Some(self.entry(0).1),
            (Entries::Usual { .. }, "memory") => Some(self.entry(1).1),
            (Entries::Usual { .. }, _) => None,
        }
    }

    /// In the scheduler's units; 0 if absent.
    pub fn amount(&self, name: &str) -> i64 {
        self.get(name).map_or(0, |quantity| amount_of(name, quantity))
    }

    pub fn set(&mut self, name: Text, quantity: Quantity) {
        let is_set = match (&mut self.0, name.as_str()) {
            (Entries::Listed(all), _) => {
                all.iter().position(|(held, _)| *held == name).map(|at| all.edit(|all| all[at].1 = quantity))
            }
            (Entries::Usual { millicores: held, .. }, "cpu") => millicores(quantity).map(|it| *held = it),
            (Entries::Usual { kibibytes: held, .. }, "memory") => kibibytes(quantity).map(|it| *held = it),
            (Entries::Usual { .. }, _) => None,
        };
        if is_set.is_none() {
            *self = self.iter().map(|(name, quantity)| (name.clone(), quantity)).chain([(name, quantity)]).collect();
        }
    }

    pub fn without(&self, name: &str) -> Self {
        self.iter().filter(|(held, _)| *held != name).map(|(name, quantity)| (name.clone(), quantity)).collect()
    }

    /// Adds the entries of `defaults` whose names are missing.
    pub fn fill_from(&mut self, defaults: &Self) {
        for (name, quantity) in defaults.iter() {
            if self.get(name).is_none() {
                self.set(name.clone(), quantity);
            }
        }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&Text, Quantity)> + Clone {
        (0..self.len()).map(|at| self.entry(at))
    }

    pub fn names(&self) -> impl Iterator<Item = &Text> + Clone {
        self.iter().map(|(name, _)| name)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    fn len(&self) -> usize {
        if let Entries::Listed(all) = &self.0 { all.len() } else { USUAL_NAMES.len() }
    }

    #[inline(always)]
    fn entry(&self, at: usize) -> (&Text, Quantity) {
        match self.0 {
            Entries::Listed(ref all) => (&all[at].0, all[at].1),
            Entries::Usual { millicores, .. } if at == 0 => {
                (&USUAL_NAMES[0], Quantity::from_milli(millicores.into(), Notation::Decimal))
            }
            Entries::Usual { kibibytes, .. } => {
                (&USUAL_NAMES[1], Quantity::from_units(i64::from(kibibytes) * 1024, Notation::Binary))
            }
        }
    }
}

impl Default for ResourceList {
    fn default() -> Self {
        Self(Entries::Listed(List::default()))
    }
}

/// Of entries with one name, the last wins.
impl FromIterator<(Text, Quantity)> for ResourceList {
    fn from_iter<I: IntoIterator<Item = (Text, Quantity)>>(entries: I) -> Self {
        let mut entries = super::labels::sorted_by_key(entries);
        if let [(first, cpu), (second, memory)] = &entries[..]
            && [first, second] == USUAL_NAMES.each_ref()
            && let Some((millicores, kibibytes)) = millicores(*cpu).zip(kibibytes(*memory))
        {
            return Self(Entries::Usual { millicores, kibibytes });
        }
        Self(Entries::Listed(List::exactly(entries.drain(..))))
    }
}

impl PartialEq for ResourceList {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        let usual = self.usual_amounts().zip(other.usual_amounts());
        usual.map_or_else(|| self.iter().eq(other.iter()), |(own, theirs)| own == theirs)
    }
}

impl Eq for ResourceList {}

/// As a slice of its entries, since revisions are named by such hashes.
impl Hash for ResourceList {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.len().hash(hasher);
        self.iter().for_each(|entry| entry.hash(hasher));
    }
}

impl fmt::Debug for ResourceList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_reads_compares_and_hashes_as_its_entries_however_it_is_held() {
        let cpus = ["0", "250m", "2", "4294967295m", "4294967296m", "-1", "1e3", "1Ki"];
        let memories = ["0", "1Ki", "1.5Ki", "1Gi", "1073741824", "1G", "-1Ki", "4095Gi", "4Ti"];
        let (hasher, mut edited, mut usual) = (ahash::RandomState::new(), ResourceList::default(), 0);
        for texts in cpus.into_iter().flat_map(|cpu| memories.map(|memory| [cpu, memory])) {
            let entries = [0, 1].map(|at| (USUAL_NAMES[at].clone(), texts[at].parse::<Quantity>().unwrap()));
            let (list, listed) =
                (ResourceList::from_iter(entries.clone()), ResourceList(Entries::Listed(entries.clone().into())));
            entries.iter().for_each(|(name, quantity)| edited.set(name.clone(), *quantity));
            for own in [&list, &edited] {
                assert_eq!((own, format!("{own:?}")), (&listed, format!("{listed:?}")));
                assert_eq!(hasher.hash_one(own), hasher.hash_one(&entries[..]));
                assert!(entries.iter().all(|(name, quantity)| own.get(name) == Some(*quantity)));
            }
            if let Some(amounts) = list.usual_amounts() {
                assert_eq!(amounts, ["cpu", "memory"].map(|name| listed.amount(name)));
                usual += 1;
            }
            edited = list;
        }
        assert_eq!((usual, size_of::<ResourceList>()), (12, 16));
    }
}
