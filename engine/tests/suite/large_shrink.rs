//! `shrink` past the size at which it confirms each removal, where it drains first and then cuts the list back.

use podfit::{PlaceOptions, ShrinkOptions, SurviveOptions};

use crate::objects::*;
use crate::support::*;

/// 120 nodes times 3,600 pods is past that size. A node holds 80 of them, so 45 nodes hold all.
#[test]
fn a_large_cluster_keeps_just_the_nodes_that_a_zone_loss_needs() {
    let nodes = ["a", "b", "c"].into_iter().flat_map(|zone| (0..40).map(move |at| node(&format!("{zone}{at:02}"), 4)));
    let whole = cluster(&Vec::from_iter(nodes.chain([deployment("web", 3600, 50)])));
    assert_eq!(whole.shrink(&ShrinkOptions::default()).unwrap().table("remove").unwrap().len(), 75);

    let shrunk = whole.shrink(&ShrinkOptions::default().survive(ZONE)).unwrap();
    let (answer, left) = (json_of(&shrunk), shrunk.cluster());
    // Equally full nodes go by name, and the loss of b or c must leave 45.
    assert_eq!(lines(rows(&answer["remove"]), "node"), Vec::from_iter((0..35).map(|at| format!("a{at:02}"))));
    assert!(lines(rows(&answer["keep"]), "node reason")[0].starts_with(&format!("a35 losing {ZONE}=")));
    assert_eq!((rows(&answer["keep"]).len(), left.nodes().len(), left.pods().len()), (85, 85, 3600));
    assert!(left.place(&PlaceOptions::default().strict(true)).unwrap().ok());
    assert!(left.survive(ZONE, &SurviveOptions::default()).unwrap().ok());
}
