//! The stated limits. Input past one of them is refused before it is allocated.

use crate::error::{Error, Result};

pub const NODES: Limit = Limit { most: 1_000_000, words: "1,000,000 nodes" };
/// After workloads are expanded.
pub const PODS: Limit = Limit { most: 20_000_000, words: "20,000,000 pods" };
pub const CONTAINERS: Limit = Limit { most: 1_000, words: "1,000 containers in a pod" };
/// Instructions, values and bytes, as `input::kinds` counts them.
pub const DESCRIPTION_STEPS: Limit = Limit { most: 10_000_000, words: "10,000,000 steps to expand one resource" };
pub const OBJECT_BYTES: usize = 16 << 20;
pub const NESTING: usize = 128;

/// The most that there may be of something that is counted.
#[derive(Clone, Copy)]
pub struct Limit {
    pub most: usize,
    words: &'static str,
}

impl Limit {
    #[inline]
    pub fn check(self, count: usize) -> Result<()> {
        if count <= self.most { Ok(()) } else { Err(self.error()) }
    }

    #[cold]
    pub fn error(self) -> Error {
        Error::limit(format!("past the limit of {}", self.words))
    }
}
