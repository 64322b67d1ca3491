//! The members that each gang has in the queue. A gang is tried at its first member's turn, and then sleeps.

use ahash::HashMap;

use crate::model::Key;

/// `E` is an entry of the queue.
#[derive(Clone)]
pub struct Gangs<E> {
    all: HashMap<Key, Gang<E>>,
    asleep: Vec<Key>,
    /// Members that were placed at another's turn, with their tickets.
    pub placed: Vec<(u64, E)>,
}

#[derive(Clone)]
struct Gang<E> {
    /// Some may have been placed or removed since.
    members: Vec<E>,
    is_asleep: bool,
}

impl<E> Default for Gangs<E> {
    fn default() -> Self {
        Self { all: HashMap::default(), asleep: Vec::new(), placed: Vec::new() }
    }
}

impl<E: Copy> Gangs<E> {
    pub fn join(&mut self, gang: Key, member: E) {
        let gang = self.all.entry(gang).or_insert(Gang { members: Vec::new(), is_asleep: false });
        gang.members.push(member);
        gang.is_asleep = false;
    }

    /// The members that are still pending, unless the gang has been tried since it was last woken.
    pub fn take_turn(&mut self, key: &Key, is_pending: impl FnMut(&E) -> bool) -> Option<Vec<E>> {
        let gang = self.all.get_mut(key).filter(|gang| !gang.is_asleep)?;
        gang.members.retain(is_pending);
        gang.is_asleep = true;
        self.asleep.push(key.clone());
        Some(gang.members.clone())
    }

    /// For the gang that has just had its turn, and has no member left pending.
    pub fn forget_latest(&mut self) {
        self.asleep.pop().into_iter().for_each(|key| _ = self.all.remove(&key));
    }

    /// Wakes them all, and gives for each the first member that `waits` for that. One that has none pending is forgotten.
    #[inline]
    pub fn wake(&mut self, is_pending: impl Fn(&E) -> bool, waits: impl Fn(&E) -> bool, mut give: impl FnMut(E)) {
        while let Some(key) = self.asleep.pop() {
            let Some(gang) = self.all.get_mut(&key) else { continue };
            gang.is_asleep = false;
            match gang.members.iter().find(|it| is_pending(it) && waits(it)) {
                Some(member) => give(*member),
                None if gang.members.iter().any(&is_pending) => {}
                None => drop(self.all.remove(&key)),
            }
        }
    }
}
