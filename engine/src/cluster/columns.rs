//! What each row has, rounded to f32 for the kernels. The exact amounts stay in [`Usage`].

use super::usage::Usage;
use crate::kernels::{self, Bits, Room, Shares};
use crate::model::{Text, names};

#[derive(Clone, Default)]
pub struct ResourceColumns {
    /// Cpu and memory, and then each other resource from when a pod first asks for it.
    resources: Vec<ResourceColumn>,
    /// `None` until some row's differs from its `free`.
    scored_free: Option<[Vec<f32>; 2]>,
    percent: [Vec<f32>; 2],
    /// Empty unless the balance score is one of change.
    ceiling: Vec<f32>,
    pub shares: Shares,
    /// For cpu and memory: some row has had an amount free that f32 does not hold.
    pub rounds: [bool; 2],
    /// Volumes, as if all were of the driver with the lowest attach limit, and none were shared.
    pub attachments: ResourceColumn,
    /// The rows that may have room for fewer than [`Self::FEW_VOLUMES`].
    pub nearly_attached: Bits,
    /// Some pod has had one.
    has_volumes: bool,
    /// How many more pods each row may take, up to 255, and the rows that may take none.
    pub pod_room: Vec<u8>,
    pub full: Bits,
    /// Rows whose scores the kernels cannot bound, because they have no cpu or no memory.
    pub irregular: Bits,
    /// Some row has been one of those.
    pub has_irregular: bool,
}

#[derive(Clone, Default)]
pub struct ResourceColumn {
    name: Text,
    pub allocatable: Vec<f32>,
    pub free: Vec<f32>,
}

impl ResourceColumn {
    fn new(name: Text, len: usize) -> Self {
        Self { name, allocatable: vec![0.0; len], free: vec![0.0; len] }
    }

    fn set(&mut self, row: usize, usage: &Usage) {
        let (allocatable, requested) = usage.of(&self.name);
        (self.allocatable[row], self.free[row]) = (allocatable as f32, allocatable.saturating_sub(requested) as f32);
    }
}

impl ResourceColumns {
    /// Each column costs every placement a little, so resources past this many are checked row by row.
    const MOST: usize = 18;
    pub const FEW_VOLUMES: usize = 4;

    pub(super) fn new(rows: usize, has_ceiling: bool) -> Self {
        let len = rows.next_multiple_of(64);
        Self {
            resources: [names::CPU, names::MEMORY].map(|name| ResourceColumn::new(name, len)).into(),
            scored_free: None,
            percent: [vec![0.0; len], vec![0.0; len]],
            ceiling: vec![0.0; if has_ceiling { len } else { 0 }],
            shares: Shares::new(len, has_ceiling),
            rounds: [false; 2],
            attachments: ResourceColumn::new(Text::new(), len),
            nearly_attached: Bits::none(rows),
            has_volumes: false,
            pod_room: vec![0; len],
            full: Bits::none(rows),
            irregular: Bits::none(rows),
            has_irregular: false,
        }
    }

    /// After the node has changed.
    pub(super) fn resize(&mut self, row: usize, usage: &Usage, attach_limit: f32) {
        let allocatable = usage.load.allocatable;
        self.irregular.set(row, allocatable.iter().any(|amount| *amount <= 0));
        self.has_irregular |= self.irregular.has(row);
        for (at, amount) in allocatable.into_iter().enumerate() {
            self.resources[at].allocatable[row] = amount as f32;
            self.percent[at][row] = if amount > 0 { 100.0 / amount as f32 } else { 0.0 };
        }
        self.shares.resize([&self.percent[0], &self.percent[1]], row);
        self.attachments.allocatable[row] = attach_limit;
        self.refresh(row, usage, false);
        if !self.has_volumes {
            self.count_volumes(row, usage);
        }
    }

    /// After a pod has come or gone, which `is_plain` if it asks only for cpu and memory.
    #[inline]
    pub(super) fn refresh(&mut self, row: usize, usage: &Usage, is_plain: bool) {
        let load = &usage.load;
        let left = load.left();
        let [free, scored_free] = left.map(|both| both.map(|it| it as f32));
        for (at, exact) in left[0].into_iter().enumerate() {
            self.resources[at].free[row] = free[at];
            self.rounds[at] = self.rounds[at] || !kernels::is_held_exactly(exact);
        }
        if self.scored_free.is_none() && free != scored_free {
            self.scored_free = Some([0, 1].map(|at| self.resources[at].free.clone()));
        }
        if let Some([cpu, memory]) = &mut self.scored_free {
            [cpu[row], memory[row]] = scored_free;
        }
        let ceiling = self.ceiling.get_mut(row).map_or(0.0, |ceiling| {
            *ceiling =
                kernels::ceiling([0, 1].map(|at| kernels::fraction(load.requested[at], load.allocatable[at].max(1))));
            *ceiling
        });
        self.shares.refresh(row, [self.percent[0][row], self.percent[1][row]], [free, scored_free], ceiling);
        self.pod_room[row] = load.max_pods.saturating_sub(load.pods).clamp(0, 255) as u8;
        self.full.set(row, load.pods >= load.max_pods);
        self.has_volumes |= usage.volumes > 0;
        if self.has_volumes {
            self.count_volumes(row, usage);
        }
        if !is_plain {
            self.resources[2..].iter_mut().for_each(|column| column.set(row, usage));
        }
    }

    #[inline]
    fn count_volumes(&mut self, row: usize, usage: &Usage) {
        self.attachments.free[row] = self.attachments.allocatable[row] - usage.volumes as f32;
        self.nearly_attached.set(row, self.attachments.free[row] < Self::FEW_VOLUMES as f32);
    }

    /// Whether there is no column for `resource`, and room for one.
    pub(super) fn lacks(&self, resource: &Text) -> bool {
        self.resources.len() < Self::MOST && self.of(resource).is_none()
    }

    pub(super) fn add<'a>(&mut self, resource: &Text, rows: impl Iterator<Item = (usize, &'a Usage)>) {
        let mut column = ResourceColumn::new(resource.clone(), self.percent[0].len());
        rows.for_each(|(row, usage)| column.set(row, usage));
        self.resources.push(column);
    }

    pub fn of(&self, resource: &Text) -> Option<&ResourceColumn> {
        self.resources.iter().find(|column| column.name == *resource)
    }

    /// Cpu and memory.
    #[inline(always)]
    pub fn room(&self) -> Room<'_> {
        let free = [&self.resources[0].free[..], &self.resources[1].free[..]];
        let scored_free = self.scored_free.as_ref().map_or(free, |[cpu, memory]| [cpu, memory]);
        let percent = [&self.percent[0][..], &self.percent[1][..]];
        Room { free, scored_free, percent, ceiling: &self.ceiling }
    }
}
