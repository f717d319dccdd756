//! Placing events in time. Events of one layer never overlap, so the layers bound the polyphony.

use std::collections::BTreeMap;
use std::ops::Range;

use rand::RngExt;
use rand::seq::SliceRandom;
use seldgen_core::seed::Random;

/// An event that wants a place.
pub(super) struct Wish {
    pub frames: u32,
    /// Events of one bundle share a layer.
    pub bundle: usize,
}

/// The room that there is in a mixture.
#[derive(Clone, Copy)]
pub(super) struct Timeline {
    pub frames: u32,
    pub layers: usize,
    pub min_gap_frames: u32,
}

impl Timeline {
    /// The frames of each event, with its index in `wishes`, sorted by onset. In a layer that is too full the
    /// longest events are shortened; an event is left out only if not even one frame fits.
    pub fn arrange(self, wishes: &[Wish], random: &mut Random) -> Vec<(usize, Range<u32>)> {
        let load = |events: &[usize]| {
            events.iter().map(|&event| u64::from(wishes[event].frames + self.min_gap_frames)).sum::<u64>()
        };
        let mut bundles = BTreeMap::<usize, Vec<usize>>::new();
        wishes
            .iter()
            .enumerate()
            .for_each(|(event, wish)| bundles.entry(wish.bundle).or_default().push(event));
        let mut bundles: Vec<_> = bundles.into_values().collect();
        bundles.sort_by_cached_key(|bundle| std::cmp::Reverse(load(bundle)));

        let mut layers = vec![(0, Vec::new()); self.layers];
        for bundle in bundles {
            let (total, events) =
                layers.iter_mut().min_by_key(|(total, _)| *total).expect("there is a layer");
            *total += load(&bundle);
            events.extend(bundle);
        }
        let mut placed: Vec<_> =
            layers.into_iter().flat_map(|(_, events)| self.spread(events, wishes, random)).collect();
        placed.sort_by_key(|(_, frames)| frames.start);
        placed
    }

    fn spread(
        self,
        mut events: Vec<usize>,
        wishes: &[Wish],
        random: &mut Random,
    ) -> Vec<(usize, Range<u32>)> {
        events.shuffle(random);
        events.truncate(((self.frames + self.min_gap_frames) / (1 + self.min_gap_frames)) as usize);
        let mut free_frames = self.frames - self.min_gap_frames * (events.len() as u32).saturating_sub(1);

        // Shortest first, each takes what it wants or its equal share of what is left.
        let mut by_length: Vec<usize> = (0..events.len()).collect();
        by_length.sort_by_key(|&rank| wishes[events[rank]].frames);
        let mut lengths = vec![0; events.len()];
        for (rank, waiting) in by_length.into_iter().zip((1..=events.len() as u32).rev()) {
            lengths[rank] = wishes[events[rank]].frames.min(free_frames / waiting);
            free_frames -= lengths[rank];
        }

        let mut delays: Vec<u32> = events.iter().map(|_| random.random_range(0..=free_frames)).collect();
        delays.sort_unstable();
        let mut packed_frames = 0;
        let place = |((event, frames), delay)| {
            let onset = packed_frames + delay;
            packed_frames += frames + self.min_gap_frames;
            (event, onset..onset + frames)
        };
        events.into_iter().zip(lengths).zip(delays).map(place).collect()
    }
}
