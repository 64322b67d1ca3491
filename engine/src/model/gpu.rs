//! Shares of GPUs, which Kubernetes itself hands out only whole.

use arcstr::literal;
use smallvec::SmallVec;

use super::Text;

/// What a pod takes of each of its GPUs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct GpuShare {
    /// How many different GPUs.
    pub gpus: u16,
    /// In parts of [`Self::WHOLE`].
    pub compute: u32,
    pub memory: u32,
    /// More memory, which is a different share on each model.
    pub mebibytes: u32,
    /// It follows from the containers' resources, which then count for nothing else.
    pub is_in_resources: bool,
    /// Which of its node's GPUs the pod is on. It has none while it has no node.
    pub held: GpuIndexes,
    /// What a dump calls those, which tells only who shares with whom.
    pub names: Vec<Text>,
}

pub type GpuIndexes = SmallVec<[u16; 4]>;

impl GpuShare {
    pub const WHOLE: u32 = 1_000_000;
    /// No more of a node's GPUs can be shared, or are listed.
    pub const MOST_GPUS: u16 = 1024;

    pub const HAMI_SCHEDULER: &str = "hami-scheduler";
    /// HAMi's resources, beside `nvidia.com/gpu`.
    pub const MEBIBYTES: &str = "nvidia.com/gpumem";
    pub const MEMORY_PERCENTAGE: &str = "nvidia.com/gpumem-percentage";
    pub const COMPUTE_PERCENTAGE: &str = "nvidia.com/gpucores";
    pub const RESOURCES: [&str; 3] = [Self::MEBIBYTES, Self::MEMORY_PERCENTAGE, Self::COMPUTE_PERCENTAGE];

    /// KAI's annotations, and podfit's own for `held`.
    pub const FRACTION: &str = "gpu-fraction";
    pub const FRACTION_MEBIBYTES: &str = "gpu-memory";
    pub const FRACTION_GPUS: &str = "gpu-fraction-num-devices";
    pub const HELD: &str = "podfit/gpus";

    /// Node labels: two of NVIDIA's feature discovery, and two for what HAMi registers.
    pub const MODEL: Text = literal!("nvidia.com/gpu.product");
    pub const DISCOVERED_MEBIBYTES: &str = "nvidia.com/gpu.memory";
    pub const REGISTERED_MEBIBYTES: Text = literal!("podfit/gpu-memory");
    pub const REGISTERED_PODS: Text = literal!("podfit/gpu-pods");
    /// A pod label: the thousandths of a GPU that a trace gave a pod which was rounded up to a whole one.
    pub const ROUNDED_UP: Text = literal!("podfit/gpu-milli");

    pub fn of_one(thousandths: u32) -> Self {
        Self { gpus: 1, memory: thousandths * (Self::WHOLE / 1000), ..Self::default() }
    }

    /// Of each GPU, by its fuller side, rounded up. `mebibytes` is what a GPU has, or 0 to leave those out.
    pub fn thousandths(&self, mebibytes: u32) -> i64 {
        let sized = (u64::from(self.mebibytes) * u64::from(Self::WHOLE)).checked_div(mebibytes.into()).unwrap_or(0);
        (sized + u64::from(self.memory)).max(self.compute.into()).div_ceil((Self::WHOLE / 1000).into()) as i64
    }
}
