//! The lines of a watch, followed by a live cluster that then places what waits.

#![no_main]

use podfit::embed::Choices;
use podfit_fuzz::{place, shop_nodes};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut live = shop_nodes().live().unwrap();
    for line in text.lines() {
        let _ = live.watch(line).or_else(|_| live.replace("Pod", line));
    }
    for key in live.pending() {
        let _ = live.compile_stored(&key).and_then(|pod| live.place(&pod, "", &Choices::default()));
    }
    place(live.freeze().map(podfit_fuzz::impatient));
});
