//! Gives back the shares of GPUs that a trace's reader rounded up.

use std::sync::Arc;

use ahash::HashMap;

use crate::control::World;
use crate::error::Result;
use crate::model::{GpuShare, PodTemplate, names};

/// `None` if no pod was rounded up.
pub fn share_gpus(world: &World) -> Result<Option<World>> {
    let mut templates = HashMap::default();
    let sharing = Vec::from_iter(world.snapshot.pods().filter_map(|(id, pod)| {
        let share = pod.labels().get(&GpuShare::ROUNDED_UP)?.parse().ok().filter(|it| (1..1000).contains(it))?;
        Some((id, templates.entry(Arc::as_ptr(&pod.template)).or_insert_with(|| shared(&pod.template, share)).clone()))
    }));
    if sharing.is_empty() {
        return Ok(None);
    }
    let mut world = world.edit(|draft| {
        sharing.into_iter().for_each(|(id, template)| draft.update_pod(id, |pod| pod.template = template));
        Ok(())
    })?;
    world.warnings.withdraw("fractional-gpus");
    Ok(Some(world))
}

fn shared(whole: &PodTemplate, thousandths: u32) -> Arc<PodTemplate> {
    let mut template = PodTemplate { labels: whole.labels.without(&GpuShare::ROUNDED_UP), ..whole.clone() };
    for list in template.spec.containers_mut().iter_mut().flat_map(|it| [&mut it.requests, &mut it.limits]) {
        *list = list.without(&names::NVIDIA_GPU);
    }
    template.spec.rules_mut().gpu_share = Some(Arc::new(GpuShare::of_one(thousandths)));
    Arc::new(template)
}
