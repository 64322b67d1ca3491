//! A fork that ends leaves its caches to the next fork of the same parent.
//!
//! A fork's first change copies the columns and counts that it shares, which takes as long as the cluster is large.
//! Caches follow any journal, so those of a fork that has ended are told that its changes were taken back, and then
//! what the parent has changed since. One who tries thing after thing, each in a fork, pays for the copy once.

use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use super::caches::Caches;
use crate::cluster::{Draft, Journal};

/// Each is as large as its parent's caches, and stays until the parent is forked again or dropped.
const MOST_SPARES: usize = 4;

type Spares = Mutex<Vec<Spare>>;

struct Spare {
    caches: Caches,
    journal: Journal,
    /// The place in the parent's journal at which things stood as they do at the end of this one.
    cursor: u64,
}

/// What a placer knows of its forks and of its parent.
#[derive(Default)]
pub struct Forks {
    spares: OnceLock<Arc<Spares>>,
    origin: Option<Origin>,
}

/// How things stood when a fork began.
struct Origin {
    spares: Weak<Spares>,
    parent_cursor: u64,
    own_cursor: u64,
    label_keys_read: u64,
}

impl Forks {
    /// The parts of a fork of the placer that has this draft and these caches.
    pub fn begin(&self, parent: &Draft, caches: &Caches) -> (Draft, Caches, Self) {
        let spares = self.spares.get_or_init(Arc::default);
        let inherit = |it: Spare| Some((parent.fork_after(it.journal, it.cursor)?, it.caches));
        let take = || spares.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let (draft, caches) = std::iter::from_fn(take).find_map(inherit).unwrap_or_else(|| caches.fork(parent));
        let origin = Origin {
            spares: Arc::downgrade(spares),
            parent_cursor: parent.journal().end(),
            own_cursor: draft.journal().end(),
            label_keys_read: draft.label_keys_read(),
        };
        (draft, caches, Self { spares: OnceLock::new(), origin: Some(origin) })
    }

    /// It may take the caches and the draft's journal. `None` if they are of no use to another fork.
    pub fn end(&mut self, draft: &mut Draft, caches: &mut Caches) -> Option<()> {
        // That count does not go back, and the parent's may have come to the same by other keys.
        let origin = self.origin.take().filter(|it| it.label_keys_read == draft.label_keys_read())?;
        let spares = origin.spares.upgrade().filter(|_| caches.are_worth_leaving(draft))?;
        let journal = draft.take_journal().back_to(origin.own_cursor)?;
        let mut spares = spares.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = || Spare { caches: std::mem::take(caches), journal, cursor: origin.parent_cursor };
        (spares.len() < MOST_SPARES).then(|| spares.push(spare()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Snapshot;

    #[test]
    fn the_next_fork_gets_the_table_that_the_last_has_made() {
        let (parent, caches, forks) = (Draft::with_journal(Snapshot::default()), Caches::default(), Forks::default());
        let (mut draft, mut own, mut first) = forks.begin(&parent, &caches);
        assert!(!own.are_worth_leaving(&draft));
        own.follow(&draft);
        let table = std::ptr::from_ref(own.view(&draft).table);
        first.end(&mut draft, &mut own).unwrap();
        let (draft, own, _) = forks.begin(&parent, &caches);
        assert!(std::ptr::eq(own.view(&draft).table, table));
    }
}
