//! Observed use: Prometheus's JSON, `kubectl top`, VerticalPodAutoscalers or a table.

#![no_main]

use podfit::{AuditOptions, CostOptions};
use podfit_fuzz::{day, render, source};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let catalog = source(include_bytes!("../../datasets/examples/catalog.csv"));
    render(day().audit(&AuditOptions::default().usage(source(bytes))));
    render(day().cost(catalog, &CostOptions::default().usages([source(bytes).into()])));
});
