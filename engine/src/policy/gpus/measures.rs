//! What a node has left, and how much of that a mix of pods could use. All is in thousandths of a GPU.

use smallvec::{SmallVec, smallvec};

use super::mix::{Ask, Class, Mix};
use crate::cluster::{FreeShares, Usage};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Room {
    cpu: i64,
    memory: i64,
    pub gpus: FreeShares,
}

impl Room {
    pub fn of(usage: &Usage) -> Self {
        let (gpus, count) = usage.gpus();
        Self { cpu: usage.load.free(0), memory: usage.load.free(1), gpus: gpus.free_shares(count) }
    }

    pub fn total(&self) -> i32 {
        self.gpus.iter().sum()
    }

    /// After a pod has come to one GPU, or else to the tightest.
    pub fn after(&self, ask: Ask, gpu: Option<u16>) -> Self {
        let mut gpus = self.gpus.clone();
        let open = gpu.map_or_else(|| self.tightest_first(ask), |gpu| smallvec![usize::from(gpu)]);
        open.into_iter().take(ask.gpus as usize).for_each(|at| gpus[at] = (gpus[at] - ask.thousandths).max(0));
        Self { cpu: self.cpu.saturating_sub(ask.cpu), memory: self.memory.saturating_sub(ask.memory), gpus }
    }

    /// The indexes of the GPUs that have a pod's share free.
    pub fn tightest_first(&self, ask: Ask) -> SmallVec<[usize; 8]> {
        let mut open =
            SmallVec::<[_; 8]>::from_iter((0..self.gpus.len()).filter(|at| self.gpus[*at] >= ask.thousandths));
        open.sort_by_key(|at| self.gpus[*at]);
        open
    }

    /// Whether a pod of the class could come, memory aside.
    fn takes(&self, class: &Class, allowed: &[bool]) -> bool {
        let Ask { cpu, gpus, thousandths, .. } = class.ask;
        let open = || self.gpus.iter().filter(|free| **free >= thousandths).count();
        gpus > 0 && cpu <= self.cpu && allowed[class.selector] && open() >= gpus as usize
    }

    /// The FGD paper's F, of those GPUs that have so much `free`: what a pod drawn from the mix could not use.
    pub fn fragmented(&self, mix: &Mix, allowed: &[bool], free: &[i32]) -> f64 {
        let lost = |class: &Class| {
            let least = if self.takes(class, allowed) { class.ask.thousandths } else { i32::MAX };
            free.iter().filter(|free| **free < least).sum::<i32>()
        };
        mix.classes.iter().fold(0.0, |sum, class| sum + class.weight * f64::from(lost(class)))
    }

    /// The mean of what one pod of the class could reach, and what as many as there is room for would take. The second
    /// sees remainders and a want of cpu or memory coming, long before the next pod is refused.
    pub fn usable(&self, class: &Class, allowed: &[bool]) -> f64 {
        let ask = class.ask;
        if ask.memory > self.memory || !self.takes(class, allowed) {
            return 0.0;
        }
        let open = self.gpus.iter().filter(|free| **free >= ask.thousandths);
        let (reach, shares) =
            open.fold((0_i32, 0_i32), |(reach, shares), free| (reach + free, shares + free / ask.thousandths));
        let times = |free: i64, each: i64| if each > 0 { free as f64 / each as f64 } else { f64::MAX };
        let pods = f64::from(shares / ask.gpus).min(times(self.cpu, ask.cpu)).min(times(self.memory, ask.memory));
        (f64::from(reach) + pods * ask.demand() as f64) / 2.0
    }
}
