//! A load table, played on autoscaled workloads.

#![no_main]

use std::time::Duration;

use podfit::SimulateOptions;
use podfit_fuzz::{day, render, source};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let options = SimulateOptions::default().load(source(bytes)).until(Duration::from_secs(600));
    render(day().simulate([""; 0], &options));
});
