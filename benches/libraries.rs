//! What the engine uses for sets of nodes and for a run's scratch space, beside `roaring` and `bumpalo`.

#[path = "../engine/src/kernels/mod.rs"]
#[allow(unused)]
mod kernels;

use std::hint::black_box;

use bumpalo::Bump;
use criterion::Criterion;
use kernels::{Bits, Isa};
use roaring::RoaringBitmap;

#[path = "../engine/src/allocator.rs"]
mod allocator;

/// The nodes of one domain among those that have room, and whether a node is one of them.
fn sets(criterion: &mut Criterion) {
    let clusters = [5000_usize, 50_000].into_iter();
    for (rows, domain, step) in clusters.flat_map(|rows| [(rows, "zone", 3), (rows, "rack", rows / 20)]) {
        let (open, within) = ((0..rows).filter(|row| row % 7 > 0), (0..rows).step_by(step));
        let mut group = criterion.benchmark_group(format!("{domain}/{rows}"));

        let (one, other, mut shared) = (Bits::of(rows, open.clone()), Bits::of(rows, within.clone()), Bits::none(rows));
        let isa = Isa::default();
        group.bench_function("and/bits", |it| {
            it.iter(|| kernels::intersect(isa, black_box(one.words()), other.words(), shared.words_mut()))
        });
        group.bench_function("has/bits", |it| it.iter(|| other.has(black_box(rows / 2))));

        let one = RoaringBitmap::from_iter(open.map(|row| row as u32));
        let other = RoaringBitmap::from_iter(within.map(|row| row as u32));
        group.bench_function("and/roaring", |it| it.iter(|| black_box(&one) & &other));
        group.bench_function("has/roaring", |it| it.iter(|| other.contains(black_box(rows as u32 / 2))));
    }
}

/// A run uses the memory of an earlier one. On `mixed` it allocates five times on average, and these are typical sizes.
fn scratch(criterion: &mut Criterion) {
    const WORDS: [usize; 5] = [79, 50, 16, 4, 4];
    let (mut group, mut arena) = (criterion.benchmark_group("scratch"), Bump::new());
    group.bench_function("mimalloc", |it| it.iter(|| _ = black_box(WORDS.map(Vec::<u64>::with_capacity))));
    group.bench_function("bumpalo", |it| {
        it.iter(|| {
            arena.reset();
            black_box(WORDS.map(|len| bumpalo::collections::Vec::<u64>::with_capacity_in(len, &arena)));
        });
    });
}

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    sets(criterion);
    scratch(criterion);
    criterion.final_summary();
}
