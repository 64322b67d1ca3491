//! Which library this is.

use std::ffi::c_char;

/// Rises only when a program built against an earlier header would break. It is the number in the soname.
pub const PODFIT_ABI_VERSION: u32 = 1;

/// The PODFIT_ABI_VERSION of the library that is loaded.
#[unsafe(no_mangle)]
pub extern "C" fn podfit_abi_version() -> u32 {
    PODFIT_ABI_VERSION
}

/// The release, as "major.minor.patch". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn podfit_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
