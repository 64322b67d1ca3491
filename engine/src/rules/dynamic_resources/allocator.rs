//! The search for a pod's devices on one node: depth first, in kube-scheduler's order, to the first whole solution.
//!
//! kube-scheduler tries every permutation. This takes a request's devices in rising order, and does not try a device
//! where one just like it has failed. It finds the same solution, and meets the same errors.

use std::sync::Arc;

use arcstr::format;
use smallvec::SmallVec;

use super::pools::Pools;
use crate::cluster::{Snapshot, hash_of};
use crate::model::{
    AllocatedDevice, Allocation, AllocationNodes, Device, DeviceClaim, DeviceClass, DeviceRequest, DeviceSelector,
    Node, NodeTerm, ResourceClaim, ResourceSlice, SliceNodes, SubRequest, Text,
};

/// How many devices one search may look at. It stands in for kube-scheduler's timeout.
const MOST_STEPS: usize = 200_000;

pub enum Failure {
    NotFound,
    TimedOut,
    /// `claim` is the position of the claim that the text is about, if it starts with a claim's name.
    Error {
        claim: Option<usize>,
        text: Text,
    },
}

/// One subrequest of one request of one claim.
#[derive(Clone, Copy, PartialEq)]
struct At {
    claim: usize,
    request: usize,
    sub: usize,
}

/// Positions in the pools.
type Listed = SmallVec<[usize; 8]>;

pub struct Search<'a> {
    snapshot: &'a Snapshot,
    node: &'a Node,
    claims: &'a [Arc<DeviceClaim>],
    pools: Pools<'a>,
    /// The devices of each subrequest that asks for all.
    lists: Vec<(At, Listed)>,
    picks: SmallVec<[(At, usize); 8]>,
    steps: usize,
}

impl<'a> Search<'a> {
    pub fn run(snapshot: &'a Snapshot, node: &'a Node, claims: &'a [Arc<DeviceClaim>]) -> Result<Self, Failure> {
        let pools = Pools::reaching(snapshot, node);
        let mut search = Self { snapshot, node, claims, pools, lists: Vec::new(), picks: SmallVec::new(), steps: 0 };
        (0..claims.len()).try_for_each(|claim| search.prepare(claim))?;
        if search.requests_from(0, 0)? { Ok(search) } else { Err(Failure::NotFound) }
    }

    /// What the claim at this position is given.
    pub fn allocation(&self, claim: usize) -> Allocation {
        let picks = self.picks.iter().filter(|(at, _)| at.claim == claim);
        let picks = picks.map(|(at, position)| (self.request(*at), self.pools.devices[*position]));
        let result = |((request, sub), (slice, device)): ((&DeviceRequest, &SubRequest), (&ResourceSlice, &Device))| {
            let (driver, pool, device) = (slice.driver.clone(), slice.pool.clone(), device.name.clone());
            AllocatedDevice { request: request.path_of(sub), driver, pool, device, admin_access: sub.admin_access }
        };
        let (devices, mut term) = (picks.clone().map(result).collect(), NodeTerm::default());
        for (_, (slice, _)) in picks {
            match &slice.nodes {
                SliceNodes::Named(_) => {
                    return Allocation { devices, nodes: AllocationNodes::Named(self.node.name.clone()) };
                }
                SliceNodes::Selected(own) => {
                    for (all, more) in [(&mut term.expressions, &own.expressions), (&mut term.fields, &own.fields)] {
                        all.extend(Vec::from_iter(more.iter().filter(|it| !all.contains(it)).cloned()));
                    }
                }
                SliceNodes::All => {}
            }
        }
        let nodes = if term.is_empty() { AllocationNodes::All } else { AllocationNodes::Selected(vec![term]) };
        Allocation { devices, nodes }
    }

    /// Each request of alternatives gives 8 for its first, 7 for its second and so on.
    pub fn score(&self) -> u16 {
        let firsts = self.picks.chunk_by(|(one, _), (next, _)| (one.claim, one.request) == (next.claim, next.request));
        let chosen = firsts.map(|picks| picks[0].0).filter(|at| self.request(*at).0.is_first_available);
        chosen.map(|at| 8 - at.sub as u16).fold(0, u16::saturating_add)
    }

    fn request(&self, at: At) -> (&'a DeviceRequest, &'a SubRequest) {
        let request = &self.claims[at.claim].requests[at.request];
        (request, &request.sub_requests[at.sub])
    }

    /// Lists the devices of the subrequests that ask for all, and checks the claim's size.
    fn prepare(&mut self, claim: usize) -> Result<(), Failure> {
        let mut least = 0;
        for (request, it) in self.claims[claim].requests.iter().enumerate().filter(|(_, it)| it.applies_on(self.node)) {
            let all = (0..it.sub_requests.len()).map(|sub| At { claim, request, sub });
            for at in all.clone() {
                if self.request(at).1.count.is_none() {
                    let list = self.list(at)?;
                    self.lists.push((at, list));
                }
            }
            least += all.map(|at| self.size(at)).min().unwrap_or(0);
        }
        if least > ResourceClaim::MOST_DEVICES {
            let text = format!(": number of requested devices {least} exceeds the claim limit of 32");
            return Err(Failure::Error { claim: Some(claim), text });
        }
        Ok(())
    }

    fn list(&self, at: At) -> Result<Listed, Failure> {
        let (mut list, flaw) = (Listed::new(), self.pools.flaws.first());
        let first = At { sub: 0, ..at };
        let key = if at.sub == 1 && self.listed(first).is_some() && self.has_quirks() { first } else { at };
        for position in 0..flaw.map_or(self.pools.devices.len(), |flaw| flaw.position) {
            list.extend(self.is_selected(key, position)?.then_some(position));
        }
        let Some(flaw) = flaw else { return Ok(list) };
        let (name, state) = (&self.request(at).1.name, if flaw.is_incomplete { "being updated" } else { "invalid" });
        let ResourceSlice { driver, pool, .. } = flaw.slice;
        let text =
            format!(", request {name}: asks for all devices, but resource pool {driver}/{pool} is currently {state}");
        Err(Failure::Error { claim: Some(at.claim), text })
    }

    fn listed(&self, at: At) -> Option<&Listed> {
        self.lists.iter().find(|(held, _)| *held == at).map(|(_, list)| list)
    }

    fn size(&self, at: At) -> usize {
        self.request(at).1.count.map_or_else(|| self.listed(at).map_or(0, Listed::len), |count| count as usize)
    }

    /// kube-scheduler mistakes one alternative for another where one of them asks for all devices.
    fn has_quirks(&self) -> bool {
        !self.snapshot.switches().keeps_device_alternatives_apart
    }
}

/// The search. Each step says whether it, and all that comes after it, found devices.
impl Search<'_> {
    fn requests_from(&mut self, claim: usize, request: usize) -> Result<bool, Failure> {
        let Some(requests) = self.claims.get(claim).map(|it| &it.requests) else { return Ok(true) };
        let Some(it) = requests.get(request) else { return self.requests_from(claim + 1, 0) };
        if !it.applies_on(self.node) {
            return self.requests_from(claim, request + 1);
        }
        for sub in 0..it.sub_requests.len() {
            if self.devices_from(At { claim, request, sub }, 0, 0)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The subrequest has `taken` devices, and may have more from the position `from` on.
    fn devices_from(&mut self, at: At, taken: usize, from: usize) -> Result<bool, Failure> {
        let (size, held) = (self.size(at), self.picks.iter().filter(|(other, _)| other.claim == at.claim).count());
        if taken >= size {
            return if size == 0 { Ok(false) } else { self.requests_from(at.claim, at.request + 1) };
        }
        if held + size - taken > ResourceClaim::MOST_DEVICES {
            return Ok(false);
        }
        if let Some(position) = self.listed(at).map(|list| list[taken]) {
            return self.next_of_all(at, taken, position);
        }
        let invalid = self.pools.flaws.iter().find_map(|it| Some((it.position, it.slice, it.duplicate?)));
        let invalid = invalid.filter(|_| !self.snapshot.switches().passes_over_flawed_pools);
        let mut failed = SmallVec::<[u64; 4]>::new();
        for position in from..invalid.map_or(self.pools.devices.len(), |(end, ..)| end) {
            self.steps += 1;
            if self.steps > MOST_STEPS {
                return Err(Failure::TimedOut);
            }
            if !self.is_available(at, position)
                || !self.is_selected(at, position)?
                || !self.is_tolerated(at, position)
                || !self.meets_constraints(at, position)
                || !failed.is_empty() && self.likeness(position).is_some_and(|it| failed.contains(&it))
            {
                continue;
            }
            if self.with(at, position, |search| search.devices_from(at, taken + 1, position + 1))? {
                return Ok(true);
            }
            failed.extend(self.likeness(position));
        }
        invalid.map_or(Ok(false), |(_, slice, name)| {
            let text = format!("pool {} is invalid: duplicate device name {name}", slice.pool);
            Err(Failure::Error { claim: None, text })
        })
    }

    fn next_of_all(&mut self, at: At, taken: usize, position: usize) -> Result<bool, Failure> {
        if !self.is_available(at, position) || !self.is_tolerated(at, position) {
            return Ok(false);
        }
        if !self.meets_constraints(at, position) {
            let ((slice, device), name) = (self.pools.devices[position], &self.request(at).1.name);
            let text = format!(
                ", request {name}: cannot add device {}/{}/{} because a claim constraint would not be satisfied",
                slice.driver, slice.pool, device.name
            );
            return Err(Failure::Error { claim: Some(at.claim), text });
        }
        let next = if self.has_quirks() { At { sub: 0, ..at } } else { at };
        self.with(at, position, |search| search.devices_from(next, taken + 1, 0))
    }

    /// Takes a device, and puts it back unless the `rest` succeeds.
    fn with(
        &mut self,
        at: At,
        position: usize,
        rest: impl FnOnce(&mut Self) -> Result<bool, Failure>,
    ) -> Result<bool, Failure> {
        self.picks.push((at, position));
        let is_found = rest(self)?;
        self.picks.truncate(self.picks.len() - usize::from(!is_found));
        Ok(is_found)
    }
}

/// One device.
impl Search<'_> {
    fn is_available(&self, at: At, position: usize) -> bool {
        let ((slice, device), is_admin) = (self.pools.devices[position], self.request(at).1.admin_access);
        let blocks = |(other, held): &(At, usize)| *held == position && (!is_admin || other.claim == at.claim);
        !self.picks.iter().any(blocks) && (is_admin || !self.snapshot.is_in_use(slice, device))
    }

    fn is_selected(&self, at: At, position: usize) -> Result<bool, Failure> {
        let (sub, (slice, device)) = (self.request(at).1, self.pools.devices[position]);
        let all = |selectors: &[DeviceSelector]| {
            let mut answers = selectors.iter().map(|it| it.matches(&slice.driver, device)).enumerate();
            answers.find(|(_, answer)| *answer != Ok(true)).map_or(Ok(true), |(index, answer)| {
                answer.map_err(|why| format!(": selector #{index}: CEL runtime error: {why}"))
            })
        };
        let of_class = all(self.snapshot.find::<DeviceClass>("", &sub.class).map_or(&[], |class| &class.selectors));
        Ok(of_class.map_err(|text| Failure::Error { claim: None, text: format!("class {}{text}", sub.class) })?
            && all(&sub.selectors).map_err(|text| Failure::Error { claim: Some(at.claim), text })?)
    }

    fn is_tolerated(&self, at: At, position: usize) -> bool {
        let (taints, tolerations) = (&self.pools.devices[position].1.taints, &self.request(at).1.tolerations);
        taints.iter().all(|taint| taint.is_tolerated_by(tolerations)) || !self.snapshot.switches().device_taints
    }

    fn meets_constraints(&self, at: At, position: usize) -> bool {
        self.claims[at.claim].constraints.iter().all(|constraint| {
            let covers =
                |other: At| other.claim == at.claim && constraint.covers(self.request(other).0, self.request(other).1);
            let value = |position: usize| {
                let (slice, device) = self.pools.devices[position];
                device.attribute(&slice.driver, &constraint.attribute)
            };
            let mut earlier = self.picks.iter().filter(|(other, _)| covers(*other)).map(|(_, held)| value(*held));
            match covers(at).then(|| value(position)) {
                None => true,
                Some(None) => false,
                Some(own) if !constraint.is_distinct => earlier.next().is_none_or(|first| first == own),
                Some(own) => !self.snapshot.switches().distinct_device_attributes || earlier.all(|other| other != own),
            }
        })
    }

    /// A digest of all that the search can ask about a device. `None` where its position matters too.
    fn likeness(&self, position: usize) -> Option<u64> {
        (self.lists.is_empty() && self.picks.iter().all(|(_, held)| *held != position)).then_some(())?;
        let (slice, device) = self.pools.devices[position];
        let mut digest = hash_of((self.snapshot.is_in_use(slice, device), &device.taints));
        for (claim, it) in self.claims.iter().enumerate() {
            for (request, it) in it.requests.iter().enumerate() {
                for sub in 0..it.sub_requests.len() {
                    digest = hash_of((digest, self.is_selected(At { claim, request, sub }, position).ok()));
                }
            }
            for constraint in &it.constraints {
                digest = hash_of((digest, device.attribute(&slice.driver, &constraint.attribute)));
            }
        }
        Some(digest)
    }
}
