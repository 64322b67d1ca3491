//! The C border of [`podfit::embed`]. It checks pointers and converts values, and decides nothing.
//!
//! The comments on public items become `include/podfit.h`, which opens with the conventions from `cbindgen.toml`.

#![expect(clippy::missing_safety_doc, reason = "the header states the caller's obligations once, for all functions")]

mod border;
mod gangs;
mod handle;
mod nodes;
mod objects;
mod placing;
mod pods;
mod policies;
mod preempting;
mod status;
mod transactions;
mod version;

pub use border::Str;
pub use handle::*;
pub use nodes::*;
pub use objects::*;
pub use placing::*;
pub use pods::*;
pub use policies::*;
pub use preempting::*;
pub use status::{Status, podfit_status_name};
pub use transactions::*;
pub use version::*;
