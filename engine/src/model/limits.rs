//! The stated limits. Input past one of them is refused before it is allocated.

pub const NODES: usize = 1_000_000;
/// After workloads are expanded.
pub const PODS: usize = 20_000_000;
pub const OBJECT_BYTES: usize = 16 << 20;
pub const NESTING: usize = 128;
