//! A bounded cache for values that are costly to make and shared between threads.

use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lru::LruCache;

/// A value that knows roughly how much memory it holds.
pub trait Weigh {
    /// The size on the heap.
    fn bytes(&self) -> usize;
}

type Slot<V> = Arc<Mutex<Option<Arc<V>>>>;

struct Entries<K, V> {
    slots: LruCache<K, (Slot<V>, usize)>,
    bytes: usize,
}

/// Keeps the most recently used values within a budget of bytes.
///
/// Eviction is strictly by age of use: work moves through rooms one after another, and a policy that
/// favours frequent entries would keep a finished room at the expense of the next.
pub struct Cache<K, V> {
    entries: Mutex<Entries<K, V>>,
    budget_bytes: usize,
}

impl<K: Hash + Eq + Clone, V: Weigh> Cache<K, V> {
    /// An empty cache. A single value may exceed the budget; it is then the only one kept.
    pub fn new(budget_bytes: usize) -> Self {
        Self { entries: Mutex::new(Entries { slots: LruCache::unbounded(), bytes: 0 }), budget_bytes }
    }

    /// The value for `key`, made if it is missing. Threads that ask for it meanwhile wait, so `make` must
    /// not hand work to rayon: a stolen task could wait for its own thread.
    pub fn get_or_try<E>(&self, key: K, make: impl FnOnce() -> Result<V, E>) -> Result<Arc<V>, E> {
        let slot = lock(&self.entries).slots.get_or_insert(key.clone(), Default::default).0.clone();
        let mut content = lock(&slot);
        if let Some(value) = &*content {
            return Ok(value.clone());
        }
        let value = content.insert(Arc::new(make()?)).clone();

        let mut entries = lock(&self.entries);
        let replaced = entries.slots.put(key, (slot.clone(), value.bytes()));
        entries.bytes = entries.bytes + value.bytes() - replaced.map_or(0, |(_, bytes)| bytes);
        let mut evicted = Vec::new();
        while entries.bytes > self.budget_bytes && entries.slots.len() > 1 {
            let (_, (oldest, bytes)) = entries.slots.pop_lru().expect("more than one entry is left");
            entries.bytes -= bytes;
            evicted.push(oldest);
        }
        // Other threads need not wait while the evicted values are freed.
        drop(entries);
        Ok(value)
    }

    /// Lets go of every value.
    pub fn clear(&self) {
        *lock(&self.entries) = Entries { slots: LruCache::unbounded(), bytes: 0 };
    }

    /// As [`Self::get_or_try`], for a value that can always be made.
    pub fn get_or(&self, key: K, make: impl FnOnce() -> V) -> Arc<V> {
        let Ok(value) = self.get_or_try(key, || Ok::<_, std::convert::Infallible>(make()));
        value
    }
}

/// A panic while a value is made leaves its slot empty, which is a valid state.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    struct Weight(usize);

    impl Weigh for Weight {
        fn bytes(&self) -> usize {
            self.0
        }
    }

    #[test]
    fn the_least_recently_used_value_goes_first() {
        let (cache, mut made) = (Cache::new(20), String::new());
        for key in "abacab".chars() {
            cache.get_or(key, || {
                made.push(key);
                Weight(10)
            });
        }
        assert_eq!(made, "abcb");
    }

    #[test]
    fn threads_share_one_making() {
        let (cache, makings) = (Cache::new(1), AtomicUsize::new(0));
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| cache.get_or(0, || Weight(5 + makings.fetch_add(1, Ordering::Relaxed))));
            }
        });
        assert_eq!(makings.into_inner(), 1);
    }

    #[test]
    fn a_failure_is_not_kept() {
        let cache = Cache::new(10);
        assert!(cache.get_or_try(0, || Err(())).is_err());
        assert_eq!(cache.get_or(0, || Weight(3)).0, 3);
    }
}
