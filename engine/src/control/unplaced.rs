//! A world whose pods all exist, for a caller who places them itself.

use super::manager::Control;
use super::world::World;
use crate::error::Result;
use crate::runtime::Runtime;

impl World {
    /// After one turn of the controllers, so that the pods that workloads lack are pending.
    pub fn with_pods_made(&self, runtime: &Runtime) -> Result<Self> {
        let mut control = Control::new(self, runtime);
        control.sync()?;
        let mut world = control.world();
        if let Some(refused) = control.refused().next() {
            let (pod, why) = (refused.pod(&world.snapshot).key(), refused.message().cloned().unwrap_or_default());
            world.warnings.raise("pod-not-created", "", || format!("pod {pod} and any like it are left out: {why}"));
        }
        Ok(world)
    }
}
