//! Channel swaps on features, which give the features of the swapped audio.

use std::f32::consts::TAU;

use seldgen_core::swap::Swap;
use seldgen_core::{approx, simd};
use seldgen_features::{CAPSULE_PAIRS, Kind, salsa};

use crate::example::Example;

impl Example<'_> {
    /// Turns or mirrors the scene. The features must not yet be standardised.
    ///
    /// # Panics
    /// If the swap is not among [`Swap::all`] for the features' array.
    pub fn swap(&mut self, swap: Swap) {
        swap_features(self.layout.kind, self.features, swap);
        let (starts, run) = self.layout.targets.direction_runs();
        for frame in self.target.chunks_mut(self.layout.targets.width()) {
            for &start in &starts {
                let (xs, rest) = frame[start..].split_at_mut(run);
                let (ys, zs) = rest.split_at_mut(run);
                for ((x, y), z) in xs.iter_mut().zip(ys).zip(zs) {
                    [*x, *y, *z] = swap.vector([*x, *y, *z]);
                }
            }
        }
    }
}

/// As [`Example::swap`], for contiguous features of [channel, time, bin] that have no target.
pub fn swap_features(kind: Kind, features: &mut [f32], swap: Swap) {
    let channel_len = features.len() / kind.channels();
    let moves = swap.channels(kind.array());
    let sources = moves.map(|(source, _)| source);
    let (spectra, spatial) = features.split_at_mut(4 * channel_len);
    reorder(spectra, &sources);
    match kind {
        Kind::LogmelIv | Kind::Einv2 => {
            reorder(spatial, &[1, 2, 3].map(|channel| sources[channel] - 1));
            let negated =
                spatial.chunks_mut(channel_len).zip(&moves[1..]).filter(|(_, (_, sign))| *sign < 0.0);
            negated.for_each(|(channel, _)| simd::scale(channel, -1.0));
        }
        Kind::LogmelGcc => swap_correlations(spatial, sources),
        Kind::SalsaLite => swap_leads(spatial, sources),
    }
}

/// Gives each of the equally long channels the values of `sources[channel]`.
fn reorder(channels: &mut [f32], sources: &[usize]) {
    let len = channels.len() / sources.len();
    for channel in 0..sources.len() {
        // A channel further up has been exchanged already, and its values lie where it took its own from.
        let mut source = sources[channel];
        while source < channel {
            source = sources[source];
        }
        if source != channel {
            let (before, after) = channels.split_at_mut(source * len);
            before[channel * len..][..len].swap_with_slice(&mut after[..len]);
        }
    }
}

fn swap_correlations(correlations: &mut [f32], capsules: [usize; 4]) {
    let old_pairs = CAPSULE_PAIRS.map(|(a, b)| (capsules[a], capsules[b]));
    let index_of =
        |(a, b): (usize, usize)| CAPSULE_PAIRS.iter().position(|&pair| pair == (a.min(b), a.max(b)));
    reorder(correlations, &old_pairs.map(|pair| index_of(pair).expect("every two capsules are a pair")));
    for (channel, _) in correlations
        .chunks_mut(correlations.len() / CAPSULE_PAIRS.len())
        .zip(old_pairs)
        .filter(|(_, (a, b))| a > b)
    {
        for lags in channel.chunks_mut(Kind::LogmelGcc.bins()) {
            lags[1..].reverse();
            // Lag -32 would need lag +32, which is not kept. It is ten times the array's size, so its neighbour serves.
            lags[0] = lags[1];
        }
    }
}

/// The leads are over the first capsule, which may now be another.
fn swap_leads(leads: &mut [f32], capsules: [usize; 4]) {
    let (bins, channel_len) = (Kind::SalsaLite.bins(), leads.len() / 3);
    simd::widest(
        #[inline(always)]
        || {
            let mut old = [[0.0; salsa::PHASE_BINS]; 4];
            for row in (0..channel_len).step_by(bins) {
                for capsule in 1..4 {
                    old[capsule]
                        .copy_from_slice(&leads[(capsule - 1) * channel_len + row..][..salsa::PHASE_BINS]);
                }
                for capsule in 1..4 {
                    let (own, first) = (&old[capsules[capsule]], &old[capsules[0]]);
                    for (bin, lead) in
                        leads[(capsule - 1) * channel_len + row..][..salsa::PHASE_BINS].iter_mut().enumerate()
                    {
                        let (difference, wavelength_m) =
                            (own[bin] - first[bin], TAU / salsa::radians_per_m(bin));
                        *lead = difference - wavelength_m * approx::round(difference / wavelength_m);
                    }
                }
            }
        },
    );
}
