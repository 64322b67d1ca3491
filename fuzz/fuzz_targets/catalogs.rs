//! A catalog, as a table or as a cloud's list, and after a NUL perhaps a price list.

#![no_main]

use podfit::{Cloud, GrowOptions};
use podfit_fuzz::{day, render, source};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut files = bytes.splitn(2, |byte| *byte == 0).map(source);
    let cloud = [Cloud::Eks, Cloud::Gke, Cloud::Aks][bytes.len() % 3];
    let options = files.next().into_iter().fold(GrowOptions::default().cloud(cloud), GrowOptions::catalog);
    render(day().grow(&files.fold(options, GrowOptions::prices).reserve(0.5)));
});
