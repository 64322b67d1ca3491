//! What is taken of each of a node's GPUs.
//!
//! Only shares have a place. Whole GPUs are a count, and are taken to be those of lowest index that nobody shares.

use smallvec::SmallVec;

use crate::model::{GpuIndexes, GpuShare, Node, Text, names};

const WHOLE: i64 = GpuShare::WHOLE as i64;

/// The free thousandths of each GPU.
pub type FreeShares = SmallVec<[i32; 8]>;

#[derive(Clone, Debug, Default)]
pub struct SharedGpus {
    /// What each has of memory, and how many pods may share it. 0 if the node does not say.
    pub mebibytes: u32,
    most_pods: u32,
    /// By index, as far as any has been shared.
    gpus: Vec<Gpu>,
    /// How many of them have a pod.
    pub shared: i64,
}

#[derive(Clone, Debug, Default)]
struct Gpu {
    pods: i64,
    compute: i64,
    memory: i64,
    mebibytes: i64,
    name: Option<Text>,
}

/// How many GPUs a node has, and how many of them are taken whole.
#[derive(Clone, Copy)]
pub struct Count {
    pub all: i64,
    pub whole: i64,
}

impl SharedGpus {
    pub const NONE: &Self = &Self { mebibytes: 0, most_pods: 0, gpus: Vec::new(), shared: 0 };

    /// The memory of each of a node's GPUs, and the most pods on one.
    pub fn limits_of(node: &Node) -> [u32; 2] {
        let (label, gpus) =
            (|key: &str| node.labels.get(key)?.parse::<i64>().ok(), node.allocatable.amount(&names::NVIDIA_GPU));
        if gpus <= 0 {
            return [0, 0];
        }
        // Some releases of feature discovery gave bytes.
        let discovered = || label(GpuShare::DISCOVERED_MEBIBYTES).map(|it| if it >= 1 << 24 { it >> 20 } else { it });
        let mebibytes = label(&GpuShare::REGISTERED_MEBIBYTES).or_else(discovered);
        let mebibytes = mebibytes.unwrap_or_else(|| node.allocatable.amount(GpuShare::MEBIBYTES) / gpus);
        [mebibytes, label(&GpuShare::REGISTERED_PODS).unwrap_or(0)].map(|it| it.try_into().unwrap_or(0))
    }

    pub fn set_limits(&mut self, limits: [u32; 2]) {
        [self.mebibytes, self.most_pods] = limits;
    }

    /// Adds a share to the GPUs `held` if `sign` is 1, and takes it away if -1.
    pub fn shift(&mut self, share: &GpuShare, held: &[u16], sign: i64) {
        for (nth, index) in held.iter().map(|index| usize::from(*index)).enumerate() {
            self.gpus.resize(self.gpus.len().max(index + 1), Gpu::default());
            let gpu = &mut self.gpus[index];
            self.shared += i64::from(gpu.pods + sign > 0) - i64::from(gpu.pods > 0);
            gpu.pods += sign;
            gpu.compute += sign * i64::from(share.compute);
            gpu.memory += sign * i64::from(share.memory);
            gpu.mebibytes += sign * i64::from(share.mebibytes);
            gpu.name = gpu.name.take().or_else(|| share.names.get(nth).cloned()).filter(|_| gpu.pods > 0);
        }
    }

    /// In parts of the whole, rounded up. Any mebibytes overfill a GPU of unknown size.
    #[inline]
    fn memory(&self, parts: i64, mebibytes: i64) -> i64 {
        let size = i64::from(self.mebibytes);
        match (mebibytes, size) {
            (0, _) => parts,
            (_, 0) => 2 * WHOLE,
            _ => parts + (mebibytes.saturating_mul(WHOLE) - 1) / size + 1,
        }
    }

    /// HAMi takes all of a GPU's compute to mean that it is not to be shared.
    #[inline]
    fn takes(&self, gpu: &Gpu, share: &GpuShare) -> bool {
        let compute = i64::from(share.compute);
        gpu.compute + compute.max(1) <= WHOLE
            && (compute < WHOLE || gpu.pods == 0)
            && (self.most_pods == 0 || gpu.pods < self.most_pods.into())
            && self.memory(gpu.memory + i64::from(share.memory), gpu.mebibytes + i64::from(share.mebibytes)) <= WHOLE
    }

    /// Whether the share would fit if the node had no pods.
    pub fn could_fit(&self, count: Count, share: &GpuShare) -> bool {
        count.all >= share.gpus.into() && self.takes(&Gpu::default(), share)
    }

    /// Remainders never add up.
    #[inline]
    pub fn fits(&self, count: Count, share: &GpuShare) -> bool {
        let untouched = count.all - count.whole - self.shared;
        let shared = self.gpus.iter().filter(|gpu| gpu.pods > 0 && self.takes(gpu, share));
        let lacking = (i64::from(share.gpus) - untouched.max(0)).max(0) as usize;
        self.could_fit(count, share) && shared.take(lacking).count() == lacking
    }

    /// Each GPU, or `None` for one that is taken whole.
    fn each(&self, count: Count) -> impl Iterator<Item = Option<&Gpu>> {
        const UNTOUCHED: &Gpu = &Gpu { pods: 0, compute: 0, memory: 0, mebibytes: 0, name: None };
        let mut whole = count.whole;
        (0..count.all.clamp(0, GpuShare::MOST_GPUS.into()) as usize).map(move |index| {
            self.gpus.get(index).filter(|gpu| gpu.pods > 0).or_else(|| {
                whole -= 1;
                (whole < 0).then_some(UNTOUCHED)
            })
        })
    }

    fn free(&self, gpu: &Gpu) -> i32 {
        ((WHOLE - gpu.compute.max(self.memory(gpu.memory, gpu.mebibytes))).max(0) / (WHOLE / 1000)) as i32
    }

    pub fn free_shares(&self, count: Count) -> FreeShares {
        self.each(count).map(|gpu| gpu.map_or(0, |gpu| self.free(gpu))).collect()
    }

    /// The thousandths that are left on the GPUs that are shared.
    pub fn remainders(&self) -> i64 {
        self.gpus.iter().filter(|gpu| gpu.pods > 0).map(|gpu| i64::from(self.free(gpu))).sum()
    }

    /// The index and the free thousandths of each GPU that has room for the share.
    pub fn openings(&self, count: Count, share: &GpuShare) -> impl Iterator<Item = (u16, i32)> {
        let open = (0..).zip(self.each(count)).filter_map(|(index, gpu)| Some((index, gpu?)));
        open.filter(move |(_, gpu)| self.takes(gpu, share)).map(|(index, gpu)| (index, self.free(gpu)))
    }

    /// Where a share goes: where it says that it is, or else on the tightest GPUs. With no room it overcommits.
    pub fn seats(&self, count: Count, share: &GpuShare) -> GpuIndexes {
        if share.held.len() == usize::from(share.gpus) {
            return share.held.clone();
        }
        let named = |name| self.gpus.iter().position(|gpu| gpu.name.as_ref() == Some(name));
        let mut held = GpuIndexes::from_iter(share.names.iter().filter_map(named).map(|index| index as u16));
        let is_unshared = |index: &u16| self.gpus.get(usize::from(*index)).is_none_or(|gpu| gpu.pods == 0);
        let mut open = SmallVec::<[_; 8]>::from_iter(self.openings(count, share));
        open.sort_by_key(|(_, free)| *free);
        // A name that is new here is that of a GPU which nobody shares yet.
        let open =
            open.into_iter().map(|(index, _)| index).filter(|index| share.names.is_empty() || is_unshared(index));
        let mut others = open.chain((0..=u16::MAX).filter(is_unshared));
        for nth in 0..usize::from(share.gpus) {
            if share.names.get(nth).and_then(named).is_none() {
                let index = others.find(|index| !held.contains(index)).unwrap_or(0);
                held.insert(nth, index);
            }
        }
        held
    }
}
