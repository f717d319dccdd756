//! Convolving many signals, each with its own four-channel response, into one mixture.
//!
//! Signals and responses are cut into blocks of one length (uniformly partitioned overlap-add), and all products
//! that fall on a block of the mixture are summed before they are transformed back. Every transform is complex
//! and carries two real signals: two blocks of input, or two channels of a response or of the mixture.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use rustfft::num_complex::Complex32;
use seldgen_core::approx::smaller;
use seldgen_core::cache::{Cache, Weigh};
use seldgen_core::channels::{Array, Quad};
use seldgen_core::fft::Transforms;
use seldgen_core::turn::Turn;
use seldgen_core::{FRAME_SAMPLES, simd};

use super::products::{Term, sum_products};

/// The spectra of 430 responses of 300 ms: a full circle in steps of a degree.
const CACHE_BYTES: usize = 96 << 20;
/// For a longer strand, transforming its response is too small a part of the work to be worth the memory.
const MAX_CACHED_STRAND_SAMPLES: usize = 20 * FRAME_SAMPLES;
/// Blocks start at the centres of label frames, which is where a moving source changes its response.
const GRID_LEAD_SAMPLES: usize = FRAME_SAMPLES / 2;

/// Names a response: its room, format and position.
pub(super) type ResponseKey = (usize, Array, usize);

/// A signal with linear fades at its ends, and the response that it sounds through.
pub(super) struct Strand<'a> {
    pub samples: &'a [f32],
    /// Where its first sample lies in the mixture.
    pub start: usize,
    pub gain: f32,
    pub rise_samples: usize,
    pub fall_samples: usize,
    pub key: ResponseKey,
    pub response: &'a [Quad],
}

impl Strand<'_> {
    /// The blocks that it has samples in.
    fn blocks(&self, hop: usize) -> Range<usize> {
        let start = self.start + GRID_LEAD_SAMPLES;
        start / hop..(start + self.samples.len()).div_ceil(hop)
    }

    /// Writes the part that lies in a block, and zeros around it.
    #[inline(always)]
    fn write_block(&self, block: usize, out: &mut [f32]) {
        let (start, len) = (self.start + GRID_LEAD_SAMPLES, self.samples.len());
        let (skipped, lead) =
            ((block * out.len()).saturating_sub(start), start.saturating_sub(block * out.len()));
        let count = (len - skipped).min(out.len() - lead);
        out[..lead].fill(0.0);
        out[lead + count..].fill(0.0);
        // Without a fade, its ramp starts at 1 and so never shows.
        let ramp = |fade_samples: usize, from_edge: usize| match fade_samples {
            0 => (1.0, 0.0),
            _ => (from_edge as f32 / fade_samples as f32, 1.0 / fade_samples as f32),
        };
        let ((risen, rise), (to_fall, fall)) =
            (ramp(self.rise_samples, skipped), ramp(self.fall_samples, len - skipped));
        for (n, (out, sample)) in out[lead..lead + count].iter_mut().zip(&self.samples[skipped..]).enumerate()
        {
            let n = n as i32 as f32;
            *out = sample * self.gain * smaller(smaller(risen + n * rise, to_fall - n * fall), 1.0);
        }
    }
}

/// For each partition of a response, the spectrum of channels 0 and 1, then that of channels 2 and 3.
struct Spectra(simd::Aligned<Complex32>);

impl Weigh for Spectra {
    fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

/// One block of a strand, transformed.
struct Piece {
    block: usize,
    input: simd::Aligned<Complex32>,
    response: Arc<Spectra>,
}

/// Keeps what can be shared between mixtures and threads.
pub(super) struct Convolver {
    spectra: Cache<(ResponseKey, usize), Spectra>,
}

impl Convolver {
    pub fn new() -> Self {
        Self { spectra: Cache::new(CACHE_BYTES) }
    }

    /// The first `len_samples` of the sum of the strands, each convolved with its response, and turned.
    pub fn mix(&self, strands: &[Strand], len_samples: usize, turn: Option<Turn>) -> Vec<Quad> {
        let Grid { hop, size } = Grid::for_strands(strands);
        let mut pass = Pass {
            convolver: self,
            transforms: Transforms::new(size),
            strands,
            hop,
            size,
            work: simd::Aligned::zeros(2 * size),

            reals: simd::Aligned::zeros(2 * hop),
            spare: Vec::new(),
            responses: vec![None; strands.len()],
        };
        simd::widest(
            #[inline(always)]
            || pass.run(len_samples, turn),
        )
    }
}

/// Blocks of `hop` samples, in transforms of `size`. Responses are cut into partitions of `size - hop` taps,
/// which is either the hop, or enough for a whole response.
struct Grid {
    hop: usize,
    size: usize,
}

impl Grid {
    fn for_strands(strands: &[Strand]) -> Self {
        let taps = strands.iter().map(|strand| strand.response.len()).max().unwrap_or(0);
        let mean_samples =
            strands.iter().map(|strand| strand.samples.len()).sum::<usize>() / strands.len().max(1);
        // Long strands, as of static events, are cheapest with the response in one piece, while that fits the cache.
        let whole = [4096, 6912, 10_368, 16_384, 20_736, 31_104].into_iter().find(|size| size / 2 >= taps);
        match whole.filter(|&size| mean_samples >= 2 * size) {
            Some(size) => Self { hop: size - taps, size },
            None => {
                // More frames in a block mean fewer products, but more waste at the ends of strands.
                let hop = FRAME_SAMPLES * (taps / (6 * FRAME_SAMPLES) + 1).next_power_of_two().min(8);
                Self { hop, size: 2 * hop }
            }
        }
    }
}

/// The buffers for one mixture.
struct Pass<'a> {
    convolver: &'a Convolver,
    transforms: Transforms,
    strands: &'a [Strand<'a>],
    hop: usize,
    size: usize,
    /// Room for two transforms.
    work: simd::Aligned<Complex32>,
    reals: simd::Aligned<f32>,
    /// The inputs of pieces that have died away.
    spare: Vec<simd::Aligned<Complex32>>,
    /// For each strand that has begun and not ended, its response.
    responses: Vec<Option<Arc<Spectra>>>,
}

impl Pass<'_> {
    #[inline(always)]
    fn run(&mut self, len_samples: usize, turn: Option<Turn>) -> Vec<Quad> {
        let (hop, size) = (self.hop, self.size);
        let cuts_of = |(index, strand): (usize, &Strand)| strand.blocks(hop).map(move |block| (block, index));
        let mut cuts: Vec<(usize, usize)> = self.strands.iter().enumerate().flat_map(cuts_of).collect();
        cuts.sort_unstable();
        let mut waiting = cuts.chunks(2).peekable();

        let mut mixture: Vec<Quad> = Vec::with_capacity(len_samples + hop);
        let mut live = VecDeque::<Piece>::new();
        // The two pairs of channels, for this block and the one before, whose ends overlap this one.
        let (mut current, mut previous) = (simd::Aligned::zeros(2 * size), simd::Aligned::zeros(2 * size));
        for block in 0..(GRID_LEAD_SAMPLES + len_samples).div_ceil(hop) {
            while let Some(pair) = waiting.next_if(|pair| pair[0].0 <= block) {
                self.transform(pair, &mut live);
            }
            let mut terms = Vec::new();
            for piece in &live {
                let partition =
                    block.checked_sub(piece.block).and_then(|age| piece.response.0.chunks(2 * size).nth(age));
                terms.extend(partition.map(|response| Term { input: &piece.input, response }));
            }
            std::mem::swap(&mut current, &mut previous);
            if terms.is_empty() {
                current.fill(Complex32::ZERO);
            } else {
                sum_products(&terms, &mut self.work);
                self.transforms.inverse(&mut self.work, &mut current);
            }
            for (current, previous) in current.chunks_mut(size).zip(previous.chunks(size)) {
                current.iter_mut().zip(&previous[hop..]).for_each(|(value, overlap)| *value += overlap);
            }
            let kept = if block == 0 { GRID_LEAD_SAMPLES..hop } else { 0..hop };
            let pairs = current[kept.clone()].iter().zip(&current[size..][kept]);
            let first = mixture.len();
            mixture.extend(pairs.map(|(front, back)| bytemuck::cast::<_, Quad>([*front, *back])));
            // Now, while the block is in the processor's cache.
            turn.inspect(|turn| turn.apply(&mut mixture[first..]));

            while live
                .front()
                .is_some_and(|piece| piece.block + piece.response.0.len() / (2 * size) <= block + 1)
            {
                self.spare.extend(live.pop_front().map(|piece| piece.input));
            }
        }
        mixture.truncate(len_samples);
        mixture
    }

    /// Turns one or two blocks of strands into pieces, with one transform.
    #[inline(always)]
    fn transform(&mut self, pair: &[(usize, usize)], live: &mut VecDeque<Piece>) {
        let (first, second) = self.reals.split_at_mut(self.hop);
        self.strands[pair[0].1].write_block(pair[0].0, first);
        match pair.get(1) {
            Some(&(block, strand)) => self.strands[strand].write_block(block, second),
            None => second.fill(0.0),
        }
        let (packed, spectrum) = self.work.split_at_mut(self.size);
        for ((value, &re), &im) in packed.iter_mut().zip(&*first).zip(&*second) {
            *value = Complex32::new(re, im);
        }
        packed[self.hop..].fill(Complex32::ZERO);
        self.transforms.forward(packed, spectrum);

        let mut inputs =
            [(); 2].map(|()| self.spare.pop().unwrap_or_else(|| simd::Aligned::zeros(self.size)));
        let [first, second] = &mut inputs;
        separate(spectrum, first, second);
        for (&(block, index), input) in pair.iter().zip(inputs) {
            let strand = &self.strands[index];
            let response = self.responses[index].take().unwrap_or_else(|| match strand.samples.len() {
                ..MAX_CACHED_STRAND_SAMPLES => self
                    .convolver
                    .spectra
                    .get_or((strand.key, self.size), || self.spectra_of(strand.response)),
                _ => Arc::new(self.spectra_of(strand.response)),
            });
            self.responses[index] = strand.blocks(self.hop).contains(&(block + 1)).then(|| response.clone());
            live.push_back(Piece { block, input, response });
        }
    }

    fn spectra_of(&mut self, response: &[Quad]) -> Spectra {
        let (size, partition_taps) = (self.size, self.size - self.hop);
        // Undoes the gain of the two transforms, and the 2 that `separate` leaves.
        let gain = 0.5 / size as f32;
        let mut spectra = simd::Aligned::zeros(response.len().div_ceil(partition_taps) * 2 * size);
        for (taps, partition) in response.chunks(partition_taps).zip(spectra.chunks_mut(2 * size)) {
            let (front, back) = self.work.split_at_mut(size);
            for ((front, back), [a, b, c, d]) in front.iter_mut().zip(back.iter_mut()).zip(taps) {
                (*front, *back) = (Complex32::new(a * gain, b * gain), Complex32::new(c * gain, d * gain));
            }
            front[taps.len()..].fill(Complex32::ZERO);
            back[taps.len()..].fill(Complex32::ZERO);
            self.transforms.forward(&mut self.work, partition);
        }
        Spectra(spectra)
    }
}

/// Twice the spectra of `x` and `y`, from that of `x + iy`.
#[inline(always)]
fn separate(both: &[Complex32], x: &mut [Complex32], y: &mut [Complex32]) {
    let parts = |bin: Complex32, mirror: Complex32| {
        (
            Complex32::new(bin.re + mirror.re, bin.im - mirror.im),
            Complex32::new(bin.im + mirror.im, mirror.re - bin.re),
        )
    };
    (x[0], y[0]) = parts(both[0], both[0]);
    for (((x, y), &bin), &mirror) in
        x[1..].iter_mut().zip(&mut y[1..]).zip(&both[1..]).zip(both[1..].iter().rev())
    {
        (*x, *y) = parts(bin, mirror);
    }
}
