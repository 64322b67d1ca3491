//! What new sizes would save, in nodes and in money.

use super::cost::bill;
use super::goal::Goal;
use super::grow::{Fleet, grow};
use super::resize::{Resize, resized};
use super::shrink::shrink;
use crate::control::catalog::Catalog;
use crate::control::{Family, World};
use crate::error::{Result, Warnings};
use crate::model::Pod;
use crate::runtime::Runtime;

/// Each figure is for the cluster as it is, with as few nodes as today's sizes need, and as few as the new ones need.
pub struct Savings {
    pub nodes: [usize; 3],
    pub costs: Option<[f64; 3]>,
}

/// Nodes that could go anyway are no saving of the new sizes, so both sets of sizes get a `grow` and a `shrink`.
pub fn savings(
    world: &World,
    sizes: &[Resize],
    (catalog, is_priced): (&Catalog, bool),
    runtime: &Runtime,
    warnings: &mut Warnings,
) -> Result<Savings> {
    let goal = Goal::default();
    let fitted = |world: &World| -> Result<_> {
        let growth = grow(world, catalog.clone(), &goal, Fleet::default(), runtime)?;
        Ok((shrink(&growth.world, &goal, is_priced.then_some(catalog), runtime)?.world.snapshot, growth.unfixable))
    };
    let ((now, stuck), (then, unfixable)) = (fitted(world)?, fitted(&resized(world, sizes)?)?);
    if unfixable.len() > stuck.len() {
        let is_new =
            |(pod, _): &&(Pod, _)| stuck.iter().all(|(other, _)| Family::of(&now, other) != Family::of(&then, pod));
        let (pod, why) = unfixable.iter().find(is_new).unwrap_or(&unfixable[0]);
        warnings.raise("unplaced-suggestion", "", || {
            format!("with the suggested sizes, pod {} is not placed, so the saving is not certain: {why}", pod.key())
        });
    }
    let snapshots = [&world.snapshot, &now, &then];
    let costs = is_priced.then(|| snapshots.map(|snapshot| bill(snapshot, catalog, warnings)));
    Ok(Savings { nodes: snapshots.map(|snapshot| snapshot.node_count()), costs })
}
