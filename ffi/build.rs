//! Gives the shared library its soname.

use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=src/version.rs");
    let source = fs::read_to_string("src/version.rs").expect("src/version.rs is readable");
    let abi =
        source.lines().find_map(|line| line.strip_prefix("pub const PODFIT_ABI_VERSION: u32 = ")?.strip_suffix(';'));
    let abi = abi.expect("src/version.rs defines PODFIT_ABI_VERSION");
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libpodfit.so.{abi}");
    }
}
