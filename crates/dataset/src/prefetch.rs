//! Making the next steps' batches while the trainer is busy.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::Scope;

/// What `make` gives for each of a range of steps, in order. Each worker is at most one step ahead, so memory is
/// bounded, and they all stop once this is dropped.
pub struct Prefetch<T> {
    workers: Vec<Receiver<T>>,
    taken: usize,
}

impl<T: Send> Prefetch<T> {
    /// Starts the workers, which take the steps in turn.
    pub fn new<'scope>(
        scope: &'scope Scope<'scope, '_>,
        steps: Range<u64>,
        workers: NonZeroUsize,
        make: &'scope (impl Fn(u64) -> T + Sync),
    ) -> Self
    where
        T: 'scope,
    {
        let start = |worker: usize| {
            let (sender, receiver) = sync_channel(0);
            let mut own_steps = steps.clone().skip(worker).step_by(workers.get());
            // Sending fails when the trainer has stopped listening, which ends the worker.
            scope.spawn(move || own_steps.try_for_each(|step| sender.send(make(step))).is_ok());
            receiver
        };
        Self { workers: (0..workers.get()).map(start).collect(), taken: 0 }
    }
}

impl<T> Iterator for Prefetch<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        let made = self.workers[self.taken % self.workers.len()].recv().ok()?;
        self.taken += 1;
        Some(made)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering};

    use super::*;

    #[test]
    fn steps_come_in_order_and_workers_neither_run_ahead_nor_outlive_the_loop() {
        let (made, workers) = (AtomicU64::new(0), NonZeroUsize::new(3).unwrap());
        let make = |step: u64| {
            made.fetch_add(1, Ordering::Relaxed);
            step
        };
        let taken: Vec<u64> =
            std::thread::scope(|scope| Prefetch::new(scope, 5..u64::MAX, workers, &make).take(7).collect());
        assert!(taken == Vec::from_iter(5..12) && made.load(Ordering::Relaxed) <= 10);
        assert_eq!(std::thread::scope(|scope| Prefetch::new(scope, 0..4, workers, &make).count()), 4);
    }
}
