//! Convolving many signals, each with its own four-channel response, into one mixture.
//!
//! Signals and responses are cut into blocks of one length (uniformly partitioned overlap-add), and all products
//! that fall on a block of the mixture are summed before they are transformed back. Every transform is complex
//! and carries two real signals: two blocks of input, or two channels of a response or of the mixture.

use std::collections::VecDeque;
use std::sync::Arc;

use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};
use seldgen_core::cache::{Cache, Weigh};
use seldgen_core::channels::{Array, Quad};
use seldgen_core::{FRAME_SAMPLES, simd};

use super::products::{Term, sum_products};

/// The spectra of 430 responses of 300 ms: a full circle in steps of a degree.
const CACHE_BYTES: usize = 96 << 20;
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
        let lower = |a: f32, b: f32| if a < b { a } else { b };
        for (n, (out, sample)) in out[lead..lead + count].iter_mut().zip(&self.samples[skipped..]).enumerate()
        {
            let n = n as i32 as f32;
            *out = sample * self.gain * lower(lower(risen + n * rise, to_fall - n * fall), 1.0);
        }
    }
}

/// The transforms for one length of block.
struct Transforms {
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
}

impl Weigh for Transforms {
    fn bytes(&self) -> usize {
        4 * self.forward.len() * size_of::<Complex32>()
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
    transforms: Cache<usize, Transforms>,
    spectra: Cache<(ResponseKey, usize), Spectra>,
}

impl Convolver {
    pub fn new() -> Self {
        Self { transforms: Cache::new(16 << 20), spectra: Cache::new(CACHE_BYTES) }
    }

    /// The first `len_samples` of the sum of the strands, each convolved with its response.
    pub fn mix(&self, strands: &[Strand], len_samples: usize) -> Vec<Quad> {
        let longest = strands.iter().map(|strand| strand.response.len()).max().unwrap_or(0);
        // Longer blocks mean fewer products, but costlier transforms and more waste at the ends of strands.
        let block_samples = FRAME_SAMPLES * (longest / (6 * FRAME_SAMPLES) + 1).next_power_of_two().min(8);
        let transforms = self.transforms.get_or(block_samples, || {
            let mut planner = FftPlanner::new();
            Transforms {
                forward: planner.plan_fft_forward(2 * block_samples),
                inverse: planner.plan_fft_inverse(2 * block_samples),
            }
        });
        let scratch_len = transforms
            .forward
            .get_outofplace_scratch_len()
            .max(transforms.inverse.get_outofplace_scratch_len());
        let mut pass = Pass {
            convolver: self,
            transforms: &transforms,
            block_samples,
            work: simd::Aligned::zeros(4 * block_samples),
            scratch: simd::Aligned::zeros(scratch_len),
            reals: simd::Aligned::zeros(2 * block_samples),
            spare: Vec::new(),
        };
        simd::widest(
            #[inline(always)]
            || pass.run(strands, len_samples),
        )
    }
}

/// The buffers for one mixture.
struct Pass<'a> {
    convolver: &'a Convolver,
    transforms: &'a Transforms,
    block_samples: usize,
    /// Room for two transforms.
    work: simd::Aligned<Complex32>,
    scratch: simd::Aligned<Complex32>,
    reals: simd::Aligned<f32>,
    /// The inputs of pieces that have died away.
    spare: Vec<simd::Aligned<Complex32>>,
}

impl Pass<'_> {
    #[inline(always)]
    fn run(&mut self, strands: &[Strand], len_samples: usize) -> Vec<Quad> {
        let (block_samples, size) = (self.block_samples, 2 * self.block_samples);
        let block_of = |sample: usize| (sample + GRID_LEAD_SAMPLES) / block_samples;
        let sounding = strands.iter().filter(|strand| !strand.samples.is_empty());
        let mut cuts: Vec<(usize, &Strand)> = sounding
            .flat_map(|it| {
                (block_of(it.start)..=block_of(it.start + it.samples.len() - 1)).map(move |block| (block, it))
            })
            .collect();
        cuts.sort_by_key(|(block, _)| *block);
        let mut waiting = cuts.chunks(2).peekable();

        let mut mixture: Vec<Quad> = Vec::with_capacity(len_samples + block_samples);
        let mut live = VecDeque::<Piece>::new();
        // The two pairs of channels, for this block and the one before. Their second halves overlap the next block.
        let (mut current, mut previous) = (simd::Aligned::zeros(2 * size), simd::Aligned::zeros(2 * size));
        for block in 0..=block_of(len_samples - 1) {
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
                self.transforms.inverse.process_outofplace_with_scratch(
                    &mut self.work,
                    &mut current,
                    &mut self.scratch,
                );
            }
            let skipped = if block == 0 { GRID_LEAD_SAMPLES } else { 0 };
            let heads = current[skipped..block_samples].iter().zip(&current[size + skipped..]);
            let tails =
                previous[block_samples + skipped..].iter().zip(&previous[size + block_samples + skipped..]);
            mixture.extend(
                heads.zip(tails).map(|((a, b), (c, d))| [a.re + c.re, a.im + c.im, b.re + d.re, b.im + d.im]),
            );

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
    fn transform(&mut self, pair: &[(usize, &Strand)], live: &mut VecDeque<Piece>) {
        let size = 2 * self.block_samples;
        let (first, second) = self.reals.split_at_mut(self.block_samples);
        pair[0].1.write_block(pair[0].0, first);
        match pair.get(1) {
            Some((block, strand)) => strand.write_block(*block, second),
            None => second.fill(0.0),
        }
        let (packed, spectrum) = self.work.split_at_mut(size);
        for ((value, &re), &im) in packed.iter_mut().zip(&*first).zip(&*second) {
            *value = Complex32::new(re, im);
        }
        packed[self.block_samples..].fill(Complex32::ZERO);
        self.transforms.forward.process_outofplace_with_scratch(packed, spectrum, &mut self.scratch);

        let mut inputs = [(); 2].map(|()| self.spare.pop().unwrap_or_else(|| simd::Aligned::zeros(size)));
        let [first, second] = &mut inputs;
        separate(spectrum, first, second);
        for (&(block, strand), input) in pair.iter().zip(inputs) {
            let response =
                self.convolver.spectra.get_or((strand.key, size), || self.spectra_of(strand.response));
            live.push_back(Piece { block, input, response });
        }
    }

    fn spectra_of(&mut self, response: &[Quad]) -> Spectra {
        let size = 2 * self.block_samples;
        // Undoes the gain of the two transforms, and the 2 that `separate` leaves.
        let gain = 0.5 / size as f32;
        let mut spectra = simd::Aligned::zeros(response.len().div_ceil(self.block_samples) * 2 * size);
        for (taps, partition) in response.chunks(self.block_samples).zip(spectra.chunks_mut(2 * size)) {
            let (front, back) = self.work.split_at_mut(size);
            for ((front, back), [a, b, c, d]) in front.iter_mut().zip(back.iter_mut()).zip(taps) {
                (*front, *back) = (Complex32::new(a * gain, b * gain), Complex32::new(c * gain, d * gain));
            }
            front[taps.len()..].fill(Complex32::ZERO);
            back[taps.len()..].fill(Complex32::ZERO);
            self.transforms.forward.process_outofplace_with_scratch(
                &mut self.work,
                partition,
                &mut self.scratch,
            );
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
