//! podfit as another crate uses it. Nothing here runs the command, so it also builds without the default features.

#[cfg(not(any(feature = "archives", feature = "operators")))]
mod left_out;
mod program_0_1_0;
mod signatures_0_1_0;
