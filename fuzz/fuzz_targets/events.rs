//! A script of events, played on the shop.

#![no_main]

use podfit_fuzz::{placed_shop, render};

libfuzzer_sys::fuzz_target!(|script: &str| {
    // These would open whatever path the fuzzer spells, quoted or not.
    let bare = script.replace(['\'', '"', '\\'], "");
    if !["apply", "usage", "load"].iter().any(|verb| bare.contains(verb)) {
        render(placed_shop().simulate([script], &Default::default()));
    }
});
