//! YAML or JSON, through to a placement, its rendering, and saving.

#![no_main]

use podfit_fuzz::{place, shop_nodes, source};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| place(shop_nodes().apply([source(bytes)])));
