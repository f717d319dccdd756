//! Dealing clips so that classes, and the clips within a class, are used evenly.
//!
//! The deck is endless, and any card can be computed without those before it. That is what makes a mixture
//! independent of threads, shards and the number of mixtures.

use std::sync::Arc;

use rand::seq::SliceRandom;
use rayon::prelude::*;
use seldgen_core::Result;
use seldgen_core::seed::Seed;

use crate::clips::{Clip, Library};

/// Each class comes twice in a round, so that it can also meet itself.
const COPIES: usize = 2;
/// The mean length of the clips is taken from about this many of the first cards.
const SURVEYED_CARDS: usize = 96;

/// The item at `turn` when `count` items are gone through again and again, each time in a new order.
pub(super) fn in_shuffled_rounds(seed: Seed, count: usize, turn: u64) -> usize {
    let mut order: Vec<u32> = (0..count as u32).collect();
    order.shuffle(&mut seed.at(turn / count as u64).random());
    order[(turn % count as u64) as usize] as usize
}

pub(super) struct Deck {
    seed: Seed,
    /// At least 1, and not a whole number: mixtures take the nearest whole numbers in turn.
    cards_per_mixture: f64,
}

impl Deck {
    /// `cards_for` gives the cards in a mixture from their mean length in frames, when each is cut to `max_frames`.
    pub fn new(
        library: &Library,
        seed: Seed,
        max_frames: u32,
        cards_for: impl Fn(f64) -> f64,
    ) -> Result<Self> {
        let count = SURVEYED_CARDS.next_multiple_of(library.groups.len().min(SURVEYED_CARDS) * COPIES);
        let frames = |number: usize| Ok(card(library, seed, number as u64)?.1.frames().min(max_frames));
        let lengths: Vec<Result<u32>> = (0..count).into_par_iter().map(frames).collect();
        library.refuse_if_many_are_bad()?;
        let mean_frames = f64::from(lengths.into_iter().sum::<Result<u32>>()?) / count as f64;
        Ok(Self { seed, cards_per_mixture: cards_for(mean_frames).max(1.0) })
    }

    /// The clips of the mixture with this index, as indices in the library.
    pub fn hand(&self, library: &Library, mixture: u32) -> Result<Vec<usize>> {
        let first_card = |mixture: u32| (f64::from(mixture) * self.cards_per_mixture).ceil() as u64;
        (first_card(mixture)..first_card(mixture + 1))
            .map(|number| Ok(card(library, self.seed, number)?.0))
            .collect()
    }
}

fn card(library: &Library, seed: Seed, number: u64) -> Result<(usize, Arc<Clip>)> {
    let round_size = COPIES * library.groups.len();
    let place = in_shuffled_rounds(seed.named("classes"), round_size, number);
    let (group, turn) = (
        &library.groups[place / COPIES],
        number / round_size as u64 * COPIES as u64 + (place % COPIES) as u64,
    );
    let seed = seed.named("clips").at(library.class(group[0]) as u64);
    let usable = |index: usize| library.usable(index).map(|clip| Some((index, clip?))).transpose();
    let dealt = group[in_shuffled_rounds(seed, group.len(), turn)];
    usable(dealt)
        .or_else(|| {
            let mut substitutes = group.clone();
            substitutes.shuffle(&mut seed.named("substitutes").at(turn).random());
            substitutes.into_iter().find_map(usable)
        })
        .unwrap_or_else(|| Err(library.no_usable_clip(dealt)))
}
