//! Sweeps over slices. They know nothing of Kubernetes objects.

mod bits;

pub use bits::{Bits, ones};
