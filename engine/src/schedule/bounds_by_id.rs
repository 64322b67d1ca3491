//! For a caller who adds a score of its own to each node: what a node can have without that, in the caller's order.

use super::bucket::Listing;
use super::classes::Classes;
use crate::cluster::View;

/// A bucket's *lag* is how much less it adds to its rows' usage scores than the bucket that adds most. Lags change from
/// one decision to the next, but seldom fall below the least that they have been.
#[derive(Clone, Default)]
pub struct BoundsById {
    /// No lower than each candidate's usage score less its bucket's least lag. It is empty until it is wanted.
    bounds: Vec<u16>,
    least_lags: Vec<u16>,
}

impl BoundsById {
    /// That of a bucket which has never contended.
    const UNSEEN: u16 = u16::MAX;

    pub fn clear(&mut self) {
        self.bounds.clear();
        self.least_lags.clear();
    }

    pub fn as_slice(&self) -> &[u16] {
        &self.bounds
    }

    /// Takes in the `lags` of the buckets that contend now. `scores` are bounds by row.
    pub fn cover(
        &mut self,
        view: View,
        (classes, listing): (&Classes, &Listing),
        scores: &[u16],
        lags: impl Iterator<Item = (usize, i64)>,
    ) {
        self.bounds.resize(view.snapshot.node_id_limit(), 0);
        self.least_lags.resize(classes.buckets.len(), Self::UNSEEN);
        for (bucket, lag) in lags.map(|(bucket, lag)| (bucket, lag.min((Self::UNSEEN - 1).into()) as u16)) {
            if lag < self.least_lags[bucket] {
                self.least_lags[bucket] = lag;
                for row in classes.buckets[bucket].rows(listing) {
                    self.bounds[view.table.id(row).index()] = scores[row].saturating_sub(lag);
                }
            }
        }
    }

    /// After a row has got a new score or bucket.
    #[inline]
    pub fn put(&mut self, view: View, row: usize, bucket: usize, score: i64) {
        if let Some(lag) = self.least_lags.get(bucket) {
            self.bounds.resize(self.bounds.len().max(view.snapshot.node_id_limit()), 0);
            self.bounds[view.table.id(row).index()] = (score as u16).saturating_sub(*lag);
        }
    }
}
