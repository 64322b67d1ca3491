//! Which devices a node has and which are in use, and the claims that are a pod's.

use std::sync::Arc;

use super::objects::{Stored, device_term, pool_term};
use super::snapshot::Snapshot;
use crate::model::{
    Device, DeviceClaim, DeviceClass, DeviceSelector, EXTENDED_RESOURCES, Node, Pod, PodResourceClaim, ResourceClaim,
    ResourceClaimTemplate, ResourceSlice,
};

impl Snapshot {
    /// If not, the input says nothing about devices, and they are taken to be free.
    pub fn has_devices(&self) -> bool {
        self.count::<ResourceSlice>() + self.count::<DeviceClass>() > 0
    }

    pub fn slices_reaching<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Arc<ResourceSlice>> {
        let shared = ResourceSlice::store(&self.objects).watched().filter(|slice| slice.reaches(node));
        self.children_of::<ResourceSlice>("", &node.name).chain(shared)
    }

    /// Those of its pool, wherever they are.
    pub fn slices_beside<'a>(
        &'a self,
        slice: &ResourceSlice,
    ) -> impl Iterator<Item = &'a Arc<ResourceSlice>> + use<'a> {
        ResourceSlice::store(&self.objects).under(pool_term(&slice.driver, &slice.pool))
    }

    #[inline]
    pub fn may_give_devices_for_resources(&self) -> bool {
        self.switches().extended_resources_as_devices && self.count::<DeviceClass>() > 0
    }

    /// The newest class that stands for an extended resource.
    #[inline]
    pub fn class_for_resource(&self, resource: &str) -> Option<&Arc<DeviceClass>> {
        self.may_give_devices_for_resources().then_some(())?;
        let named = self.all::<DeviceClass>().filter(|class| class.extended_resource.as_deref() == Some(resource));
        match resource.strip_prefix("deviceclass.resource.kubernetes.io/") {
            Some(class) => self.find("", class),
            None => named.min_by_key(|class| (std::cmp::Reverse(class.created), &class.name)),
        }
    }

    /// Those that a pod lists, and then the one for its extended resources if it could have that.
    #[inline]
    pub fn claim_entries<'a>(&self, pod: &'a Pod) -> impl Iterator<Item = &'a PodResourceClaim> + use<'a> {
        pod.rules().resource_claims.iter().chain(self.may_give_devices_for_resources().then_some(&EXTENDED_RESOURCES))
    }

    /// Those of every class, template and claim, each once.
    pub fn device_selectors(&self) -> Vec<&DeviceSelector> {
        let templates = self.all::<ResourceClaimTemplate>().map(|it| &it.spec);
        let requests = templates.chain(self.all::<ResourceClaim>().map(|it| &it.spec)).flat_map(|it| it.sub_requests());
        let all =
            requests.flat_map(|(_, sub)| &sub.selectors).chain(self.all::<DeviceClass>().flat_map(|it| &it.selectors));
        let mut seen = ahash::HashSet::default();
        all.filter(|it| seen.insert(it.expression())).collect()
    }

    /// How many devices are local to a node, and then how many of them each selector picks.
    pub fn count_own_devices(&self, node: &str, selectors: &[&DeviceSelector]) -> Vec<usize> {
        let mut counts = Vec::new();
        for slice in self.children_of::<ResourceSlice>("", node) {
            let picked = |it: &&DeviceSelector| {
                slice.devices.iter().filter(|device| it.matches(&slice.driver, device) == Ok(true)).count()
            };
            counts.resize(1 + selectors.len(), 0);
            counts
                .iter_mut()
                .zip([slice.devices.len()].into_iter().chain(selectors.iter().map(picked)))
                .for_each(|(sum, more)| *sum += more);
        }
        counts
    }

    /// It goes by a 64-bit hash alone, which spares reading the claim.
    #[inline]
    pub fn is_in_use(&self, slice: &ResourceSlice, device: &Device) -> bool {
        ResourceClaim::store(&self.objects).has_term(device_term(&slice.driver, &slice.pool, &device.name))
    }

    /// The claim that an entry names, or that has been made for it from its template.
    pub fn claim_of(&self, pod: &Pod, entry: &PodResourceClaim) -> Option<&Arc<ResourceClaim>> {
        if !entry.is_template {
            return self.find(pod.namespace(), &entry.source);
        }
        let is_named_so = |claim: &str| {
            let rest = claim.strip_prefix(pod.name.as_str()).and_then(|rest| rest.strip_prefix('-'));
            rest.is_some_and(|rest| rest.starts_with(entry.name.as_str()))
        };
        self.children_of::<ResourceClaim>(pod.namespace(), &pod.name).find(|claim| {
            claim
                .made_for
                .as_ref()
                .is_some_and(|(_, own)| *own == entry.name || own.is_empty() && is_named_so(&claim.name))
        })
    }

    /// Those that a quota has refused.
    pub fn refused_claims(&self) -> impl Iterator<Item = &Arc<ResourceClaim>> {
        ResourceClaim::store(&self.objects).watched()
    }

    /// The claim that the controller would make for an entry. It is called `POD-ENTRY`, if that name is free.
    pub fn new_claim(&self, pod: &Pod, entry: &PodResourceClaim, spec: &Arc<DeviceClaim>) -> ResourceClaim {
        let mut name = compact_str::format_compact!("{}-{}", pod.name, entry.name);
        while self.find::<ResourceClaim>(pod.namespace(), &name).is_some() {
            name.push_str("-x");
        }
        ResourceClaim {
            namespace: pod.namespace().clone(),
            name: name.as_str().into(),
            exists: true,
            spec: spec.clone(),
            made_for: Some((pod.name.clone(), entry.name.clone())),
            allocation: None,
            reserved_for: Default::default(),
            is_protected: false,
            terminating: false,
            refusal: None,
        }
    }

    /// The claim of an entry once its pod has left its node, or has ended. `None` in the pair deletes it.
    pub(super) fn released(
        &self,
        pod: &Pod,
        entry: &PodResourceClaim,
        has_ended: bool,
    ) -> Option<(Arc<ResourceClaim>, Option<ResourceClaim>)> {
        let before = self.claim_of(pod, entry)?;
        let (was_reserved, mut claim) = (before.is_reserved_for(&pod.name), ResourceClaim::clone(before));
        claim.reserved_for.retain(|it| it.pod() != Some(&pod.name));
        let is_free = claim.reserved_for.is_empty();
        if was_reserved && is_free && claim.is_protected {
            (claim.allocation, claim.is_protected) = (None, false);
        }
        let goes = is_free
            && (entry.is_template && has_ended || *entry == EXTENDED_RESOURCES || claim.terminating && was_reserved);
        (goes || was_reserved).then(|| (before.clone(), (!goes).then_some(claim)))
    }
}
