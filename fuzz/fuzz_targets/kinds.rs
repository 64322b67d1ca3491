//! A description of a kind, and after a NUL the resources. The description may be left out for a built-in one.

#![no_main]

use podfit::LoadOptions;
use podfit_fuzz::{place, shop_nodes, source};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut files = bytes.rsplitn(2, |byte| *byte == 0).map(source);
    let resources = files.next();
    place(shop_nodes().apply_with(resources, &LoadOptions::default().kinds(Vec::from_iter(files))));
});
