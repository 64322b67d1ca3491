//! Rows that the rules of topology cannot tell apart. Each class has a bucket for each tier of the eligible nodes.

use ahash::HashMap;
use smallvec::SmallVec;

use super::bucket::{Bucket, Listing};
use super::leaders::{Scored, Scorer};
use crate::cluster::View;
use crate::kernels::Bits;
use crate::rules::{self, Signature};

#[derive(Clone, Default)]
pub struct Class {
    pub size: usize,
    /// The tiers that it has rows of. Those from the last bit on share it.
    pub tiers: u64,
    pub buckets: SmallVec<[u32; 4]>,
    /// Its best row with the score of its tier, and that row's bucket, while they are known.
    pub best: Option<(Scored, usize)>,
}

impl Class {
    /// The class must have a row.
    pub fn find_best(
        &mut self,
        buckets: &mut [Bucket],
        scorer: &mut Scorer,
        listing: &Listing,
        tier_scores: &[i64],
    ) -> Scored {
        let added = |it: &Bucket| if it.size > 0 { tier_scores[it.tier] } else { i64::MIN };
        let ids = self.buckets.iter().map(|id| *id as usize);
        // The tier that adds most goes first, so that the others can mostly be passed over.
        let first = ids.clone().max_by_key(|id| added(&buckets[*id])).expect("the class has a bucket");
        let mut best = (buckets[first].best(scorer, listing).plus(added(&buckets[first])), first);
        for id in ids {
            if id != first && added(&buckets[id]) >= best.0.score - scorer.swept.scores.highest {
                best = best.max((buckets[id].best(scorer, listing).plus(added(&buckets[id])), id));
            }
        }
        self.best.insert(best).0
    }
}

#[derive(Clone, Default)]
pub struct Classes {
    pub all: Vec<Class>,
    /// Those that have a set come first.
    pub buckets: Vec<Bucket>,
    with_sets: usize,
    /// That of each class in turn, and the length of one.
    signatures: Vec<i64>,
    width: usize,
    /// Filled once there are too many classes to search one by one.
    by_signature: HashMap<Signature, usize>,
    indexed: usize,
}

#[inline]
pub fn tier_bit(tier: usize) -> u64 {
    1 << tier.min(63)
}

impl Classes {
    pub fn clear(&mut self) {
        self.all.clear();
        self.buckets.clear();
        self.signatures.clear();
        self.by_signature.clear();
        (self.with_sets, self.indexed) = (0, 0);
    }

    /// Comes before any bucket that has no set. The rows must be in name order.
    pub fn add_set(&mut self, view: View, signature: &[i64], tier: usize, example: usize, rows: Bits) {
        let class = self.class_of(signature);
        let bucket = self.add_bucket(view, class, tier, example, rows);
        self.all[class].size += self.buckets[bucket].size;
        self.all[class].tiers |= tier_bit(tier);
        self.with_sets += 1;
    }

    /// The bucket for such rows, which is made if there is none.
    #[inline]
    pub fn bucket_for(&mut self, view: View, signature: &[i64], tier: usize) -> usize {
        let class = self.class_of(signature);
        let found = self.all[class].buckets.iter().map(|id| *id as usize).find(|id| self.buckets[*id].tier == tier);
        found.unwrap_or_else(|| self.add_bucket(view, class, tier, 0, Bits::default()))
    }

    /// The same for a row that was `held` in a bucket, whose rows mostly stay or go the same way.
    #[inline(always)]
    pub fn bucket_after(&mut self, view: View, held: Option<usize>, signature: &[i64], tier: usize) -> usize {
        let Some(held) = held else { return self.bucket_for(view, signature, tier) };
        if !self.is_for(self.buckets[held].successor, signature, tier) {
            self.buckets[held].successor = self.bucket_for(view, signature, tier);
        }
        self.buckets[held].successor
    }

    #[inline(always)]
    fn is_for(&self, bucket: usize, signature: &[i64], tier: usize) -> bool {
        self.buckets[bucket].tier == tier && self.has_signature(self.buckets[bucket].class, signature)
    }

    /// They are too short for `memcmp` to pay.
    #[inline(always)]
    fn has_signature(&self, class: usize, signature: &[i64]) -> bool {
        self.signatures[class * self.width..].iter().zip(signature).all(|(one, other)| one == other)
    }

    #[inline]
    fn class_of(&mut self, signature: &[i64]) -> usize {
        const FEW: usize = 24;
        self.width = signature.len();
        let found = if self.all.len() <= FEW {
            (0..self.all.len()).rfind(|class| self.has_signature(*class, signature))
        } else {
            let known = self.signatures.chunks_exact(self.width).enumerate().skip(self.indexed);
            self.by_signature.extend(known.map(|(id, held)| (held.to_vec(), id)));
            self.indexed = self.all.len();
            self.by_signature.get(signature).copied()
        };
        found.unwrap_or_else(|| {
            self.signatures.extend_from_slice(signature);
            self.all.push(Class::default());
            self.all.len() - 1
        })
    }

    fn add_bucket(&mut self, view: View, class: usize, tier: usize, example: usize, set: Bits) -> usize {
        let id = self.buckets.len();
        self.all[class].buckets.push(id as u32);
        self.buckets.push(Bucket::new(view, id, (class, tier), example, set));
        id
    }

    /// `likely` is looked at first.
    #[inline]
    pub fn bucket_holding(&self, listing: &Listing, row: usize, likely: usize) -> Option<usize> {
        if self.buckets.get(likely).is_some_and(|it| it.set.has(row)) {
            return Some(likely);
        }
        let in_set = self.buckets[..self.with_sets].iter().position(|bucket| bucket.set.has(row));
        in_set.or_else(|| listing.get(&(row as u32)).map(|(bucket, _)| *bucket as usize))
    }

    /// After a bucket has gained a row. Says whether it was empty.
    #[inline]
    pub fn note_arrival(&mut self, bucket: usize) -> bool {
        let class = &mut self.all[self.buckets[bucket].class];
        (class.size, class.tiers) = (class.size + 1, class.tiers | tier_bit(self.buckets[bucket].tier));
        self.buckets[bucket].size == 1
    }

    /// After it has lost one. Says whether it is empty.
    #[inline]
    pub fn note_departure(&mut self, bucket: usize) -> bool {
        let class = &mut self.all[self.buckets[bucket].class];
        class.size -= 1;
        if self.buckets[bucket].size == 0 {
            let filled = class.buckets.iter().map(|id| &self.buckets[*id as usize]).filter(|it| it.size > 0);
            class.tiers = filled.fold(0, |tiers, it| tiers | tier_bit(it.tier));
        }
        self.buckets[bucket].size == 0
    }

    /// After any change to a row of the bucket.
    #[inline]
    pub fn forget_best(&mut self, bucket: usize) {
        self.all[self.buckets[bucket].class].best = None;
    }

    /// Those of a class that have rows.
    pub fn buckets_of(&self, class: usize) -> impl Iterator<Item = &Bucket> {
        self.all[class].buckets.iter().map(|id| &self.buckets[*id as usize]).filter(|it| it.size > 0)
    }

    /// Whether so many buckets have emptied that starting again would be faster than stepping over them.
    #[inline]
    pub fn is_cluttered(&self) -> bool {
        let live = || self.buckets.iter().filter(|bucket| bucket.size > 0).count();
        self.buckets.len() > self.with_sets + 128 && self.buckets.len() > self.with_sets + 128 + 2 * live()
    }

    /// For the rule whose part of a signature begins at `start`.
    #[inline(always)]
    pub fn seen_from<'a>(&'a self, view: View<'a>, listing: &'a Listing, start: usize, version: u64) -> RuleView<'a> {
        RuleView { view, classes: self, listing, signatures: self.signatures.get(start..).unwrap_or_default(), version }
    }
}

pub struct RuleView<'a> {
    view: View<'a>,
    classes: &'a Classes,
    listing: &'a Listing,
    signatures: &'a [i64],
    version: u64,
}

impl rules::Classes for RuleView<'_> {
    #[inline]
    fn example(&self, class: usize) -> usize {
        self.classes.buckets_of(class).next().expect("the class has a row").example
    }

    #[inline(always)]
    fn size(&self, class: usize) -> usize {
        self.classes.all[class].size
    }

    #[inline(always)]
    fn signature(&self, class: usize, position: usize) -> i64 {
        self.signatures[class * self.classes.width + position]
    }

    fn rows(&self, classes: &[usize]) -> Bits {
        let mut rows = self.view.no_rows();
        classes.iter().flat_map(|id| self.classes.buckets_of(*id)).for_each(|it| it.mark(self.listing, &mut rows));
        rows
    }

    fn version(&self) -> u64 {
        self.version
    }
}
