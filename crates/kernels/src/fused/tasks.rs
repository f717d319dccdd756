//! Cutting work into tasks, and adding up what they give.

use std::ops::AddAssign;

use rayon::prelude::*;

/// Enough to keep a large processor busy, and few enough that each task can have sums of its own.
const MAX_TASKS: usize = 64;
/// With fewer values, handing a task to a thread costs as much as doing it.
const MIN_VALUES: usize = 1 << 15;

/// How many of `count` items, each of `item_len` values, one task takes.
pub fn items_per_task(count: usize, item_len: usize) -> usize {
    count.div_ceil(MAX_TASKS).max(MIN_VALUES.div_ceil(item_len))
}

/// The sum of the tasks' lists, added in their order.
pub fn sum_in_order<T: AddAssign + Copy + Send + Sync>(
    tasks: impl IndexedParallelIterator<Item = Vec<T>>,
) -> Vec<T> {
    const PIECE: usize = 1 << 12;
    let mut lists: Vec<Vec<T>> = tasks.with_max_len(1).collect();
    let (total, others) = lists.split_first_mut().expect("there is some work");
    total.par_chunks_mut(PIECE).enumerate().for_each(|(piece, total)| {
        for other in &*others {
            total.iter_mut().zip(&other[piece * PIECE..]).for_each(|(total, &term)| *total += term);
        }
    });
    lists.swap_remove(0)
}

/// For each of `tasks`, its `len` values of a buffer, or nothing if there is no buffer.
pub fn optional_chunks(buffer: Option<&mut [f32]>, len: usize, tasks: usize) -> Vec<Option<&mut [f32]>> {
    let mut chunks = buffer.map(|buffer| buffer.chunks_mut(len));
    (0..tasks).map(|_| chunks.as_mut().and_then(Iterator::next)).collect()
}
