//! Working through a list of large jobs on several threads.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use crate::Result;

/// Does `work` for each item, starting them in order, and at most `max_at_once` at a time so that memory is
/// bounded. After an error no more are started, and that of the earliest item is returned.
pub fn try_each<T: Sync>(
    items: &[T],
    max_at_once: usize,
    work: impl Fn(&T) -> Result<()> + Sync,
) -> Result<()> {
    let next = AtomicUsize::new(0);
    let worker = |_number: usize| loop {
        let index = next.fetch_add(1, Ordering::Relaxed);
        if let Err(error) = work(items.get(index)?) {
            next.store(items.len(), Ordering::Relaxed);
            return Some((index, error));
        }
    };
    let workers = max_at_once.clamp(1, rayon::current_num_threads());
    let failure =
        (0..workers).into_par_iter().with_max_len(1).filter_map(worker).min_by_key(|(index, _)| *index);
    failure.map_or(Ok(()), |(_, error)| Err(error))
}

/// [`try_each`], for work that gives a result. The results come in the items' order.
pub fn try_map<T: Sync, R: Send + Sync>(
    items: &[T],
    max_at_once: usize,
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let slots: Vec<_> = items.iter().map(|item| (item, OnceLock::new())).collect();
    try_each(&slots, max_at_once, |(item, slot)| work(item).map(|result| drop(slot.set(result))))?;
    Ok(slots.into_iter().filter_map(|(_, slot)| slot.into_inner()).collect())
}
