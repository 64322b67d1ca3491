//! A selector as `kubectl -l` takes it.

#![no_main]

use podfit_fuzz::{render, shop_nodes};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let selector = text.replace(['\'', '\n', '\r'], " ");
    render(shop_nodes().simulate([format!("cordon -l '{selector}'")], &Default::default()));
});
