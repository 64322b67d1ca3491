//! One text as each kind of table.

#![no_main]

use podfit::{AuditOptions, LoadOptions, Source, TableSource};
use podfit_fuzz::{place, placed_shop, render, shop_nodes, source};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (table, no_manifests) = (|| TableSource::from(source(bytes)), Vec::<Source>::new);
    let nodes = shop_nodes().apply_with(no_manifests(), &LoadOptions::default().node_table(table()));
    if nodes.as_ref().is_ok_and(|cluster| cluster.nodes().len() < 1000) {
        place(nodes);
    }
    let pods = shop_nodes().apply_with(no_manifests(), &LoadOptions::default().pod_table(table()));
    render(pods.clone().and_then(|cluster| cluster.replay(&Default::default())));
    place(pods);
    place(placed_shop().with_requests(table()));
    render(placed_shop().audit(&AuditOptions::default().usage(table())));
    render(placed_shop().grow(&podfit::GrowOptions::default().catalog(table())));
});
