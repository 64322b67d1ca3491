//! A policy's name or expression, which then places the shop.

#![no_main]

use podfit::Policy;
use podfit_fuzz::{place, shop_nodes, source};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(policy) = text.parse::<Policy>() else { return };
    place(shop_nodes().with_policy(policy).apply([source(include_bytes!("../../datasets/examples/shop/shop.yaml"))]));
});
