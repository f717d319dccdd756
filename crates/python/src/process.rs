//! Doing work without the GIL, in a process that may fork at any time.
//!
//! A child has none of its parent's threads. So each process starts a pool of its own, and a fork waits for the calls
//! that are under way, since a lock that one of them holds would stay locked in the child for good.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::convert::raised;

const MAX_THREADS: usize = 1024;
const POLL: Duration = Duration::from_millis(1);

/// Only touched with the GIL, which a fork needs too.
static POOL: Mutex<Option<Arc<ThreadPool>>> = Mutex::new(None);
/// 0 leaves the number to rayon.
static THREADS: AtomicUsize = AtomicUsize::new(0);
// Counters rather than a lock, whose list of waiting threads would be wrong in a child.
static CALLS: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// Counts as a call for as long as it lives, also if the work panics.
struct Call;

impl Drop for Call {
    fn drop(&mut self) {
        CALLS.fetch_sub(1, SeqCst);
    }
}

/// Does work on this process's pool, while other Python threads run.
pub fn run<T: Send>(py: Python, work: impl FnOnce() -> seldgen_core::Result<T> + Send) -> PyResult<T> {
    while FORKS.load(SeqCst) > 0 {
        py.detach(|| std::thread::sleep(POLL));
    }
    let pool = pool()?;
    CALLS.fetch_add(1, SeqCst);
    py.detach(|| {
        let _call = Call;
        pool.install(work)
    })
    .map_err(raised)
}

fn pool() -> PyResult<Arc<ThreadPool>> {
    let mut own = POOL.lock().expect("starting a pool never panics");
    if own.is_none() {
        let started = ThreadPoolBuilder::new().num_threads(THREADS.load(SeqCst)).build();
        *own = Some(Arc::new(
            started.map_err(|error| PyOSError::new_err(format!("cannot start the threads: {error}")))?,
        ));
    }
    Ok(own.clone().expect("it was just started"))
}

fn take_pool() -> Option<Arc<ThreadPool>> {
    POOL.lock().expect("starting a pool never panics").take()
}

#[pyfunction]
pub fn set_threads(count: Option<i64>) -> PyResult<()> {
    let checked = |count: i64| {
        let usable =
            usize::try_from(count).ok().and_then(NonZeroUsize::new).filter(|it| it.get() <= MAX_THREADS);
        usable.ok_or_else(|| PyValueError::new_err(format!("threads is {count}, outside 1 to {MAX_THREADS}")))
    };
    let count = count.map(checked).transpose()?.map_or(0, NonZeroUsize::get);
    if THREADS.swap(count, SeqCst) != count {
        drop(take_pool());
    }
    Ok(())
}

/// Calls end without the GIL, so it is kept meanwhile.
#[pyfunction]
pub fn before_fork() {
    FORKS.fetch_add(1, SeqCst);
    while CALLS.load(SeqCst) > 0 {
        std::thread::sleep(POLL);
    }
}

#[pyfunction]
pub fn after_fork_in_parent() {
    FORKS.fetch_sub(1, SeqCst);
}

#[pyfunction]
pub fn after_fork_in_child() {
    FORKS.store(0, SeqCst);
    // Dropping the parent's pool would wake threads that are not there.
    std::mem::forget(take_pool());
}
