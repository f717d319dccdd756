//! Products of small matrices that are already in the cache.
//!
//! A general library first copies its operands into panels, which pays only for large ones. Here each kernel lays
//! its operands out so that they can be read in place.
#![expect(unsafe_code, reason = "the bounds are checked once for a product, instead of for each vector")]

use pulp::Simd;

use super::simd::{Isa, Span, splat};
use super::values::unwritten;

/// The left operand, whose values are read one by one and so may lie in any order.
#[derive(Clone, Copy)]
pub struct Left<'a> {
    values: &'a [f32],
    row_step: usize,
    column_step: usize,
}

/// A matrix whose rows start every `step` values.
pub fn by_rows(values: &[f32], step: usize) -> Left<'_> {
    Left { values, row_step: step, column_step: 1 }
}

/// The transpose of such a matrix.
pub fn by_columns(values: &[f32], step: usize) -> Left<'_> {
    Left { values, row_step: 1, column_step: step }
}

/// What a product is added to.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    Zero,
    /// What the output holds.
    Output,
    /// The same values in each row.
    Row(&'a [f32]),
    /// The same values in each column.
    Column(&'a [f32]),
}

/// The matrix with rows of `width` values, transposed.
pub fn transposed(values: &[f32], width: usize) -> Vec<f32> {
    const ROWS_AT_ONCE: usize = 16;
    let (height, mut columns) = (values.len() / width, unwritten(values.len()));
    for (band, rows) in values.chunks(ROWS_AT_ONCE * width).enumerate() {
        for (column, out) in columns.chunks_exact_mut(height).enumerate() {
            out[band * ROWS_AT_ONCE..]
                .iter_mut()
                .zip(rows.chunks_exact(width))
                .for_each(|(out, row)| *out = row[column]);
        }
    }
    columns
}

/// `out = start + left × right`, for sizes of [rows, depth, columns]. `right` and `out` come with their rows' steps.
#[inline(never)]
pub fn multiply(
    isa: Isa,
    sizes: [usize; 3],
    left: Left,
    right: (&[f32], usize),
    start: Start,
    out: (&mut [f32], usize),
) {
    let [rows, depth, columns] = sizes;
    assert!(rows > 0 && depth > 0 && columns > 0);
    assert!((rows - 1) * left.row_step + (depth - 1) * left.column_step < left.values.len());
    assert!((depth - 1) * right.1 + columns <= right.0.len());
    assert!((rows - 1) * out.1 + columns <= out.0.len());
    let mut product = Product { sizes, left, right, start, out };
    with_simd!(isa, |simd| product.all(simd))
}

struct Product<'a> {
    sizes: [usize; 3],
    left: Left<'a>,
    right: (&'a [f32], usize),
    start: Start<'a>,
    out: (&'a mut [f32], usize),
}

impl Product<'_> {
    #[inline(always)]
    fn all<S: Simd>(&mut self, simd: S) {
        let mut row = 0;
        while row < self.sizes[0] {
            // Fewer than four rows cannot keep the multipliers busy, so seven or eight are taken as halves.
            row += match self.sizes[0] - row {
                1 => self.band::<S, 1>(simd, row),
                2 => self.band::<S, 2>(simd, row),
                3 => self.band::<S, 3>(simd, row),
                4 | 5 | 7 | 8 => self.band::<S, 4>(simd, row),
                _ => self.band::<S, 6>(simd, row),
            };
        }
    }

    #[inline(always)]
    fn band<S: Simd, const ROWS: usize>(&mut self, simd: S, row: usize) -> usize {
        let (lanes, mut start) = (S::F32_LANES, 0);
        while start < self.sizes[2] {
            let whole = Span { simd, start, len: lanes };
            start += match (self.sizes[2] - start) / lanes {
                0 => self.tile::<S, ROWS, 1>(row, Span { len: self.sizes[2] - start, ..whole }),
                1 => self.tile::<S, ROWS, 1>(row, whole),
                4.. if S::REGISTER_COUNT >= 32 => self.tile::<S, ROWS, 4>(row, whole),
                _ => self.tile::<S, ROWS, 2>(row, whole),
            };
        }
        ROWS
    }

    /// The sums of `ROWS` rows and `WIDTH` vectors, from `span` on, all held in registers.
    #[inline(always)]
    fn tile<S: Simd, const ROWS: usize, const WIDTH: usize>(&mut self, row: usize, span: Span<S>) -> usize {
        let (zero, lanes, (out, out_step)) = (splat(span.simd, 0.0), S::F32_LANES, &mut self.out);
        let mut sums = [[zero; WIDTH]; ROWS];
        let Left { values, row_step, column_step } = self.left;
        for inner in 0..self.sizes[1] {
            // SAFETY: `multiply` has checked the last value of each operand, and the tile lies within the sizes.
            let right = unsafe {
                let first = inner * self.right.1 + span.start;
                self.right.0.get_unchecked(first..first + (WIDTH - 1) * lanes + span.len)
            };
            let right = array_of!(at < WIDTH => Span { start: at * lanes, ..span }.load(right); zero);
            for (own, sums) in sums.iter_mut().enumerate() {
                // SAFETY: as above.
                let left = unsafe { *values.get_unchecked((row + own) * row_step + inner * column_step) };
                *sums = array_of!(at < WIDTH => sums[at].plus(left, right[at]); zero);
            }
        }
        // Each kind of start has a loop of its own, which unrolls and so finds the sums in their registers.
        macro_rules! store {
            (|$own:ident, $place:ident, $out:ident| $start:expr) => {
                for ($own, sums) in sums.into_iter().enumerate() {
                    let first = (row + $own) * *out_step + span.start;
                    // SAFETY: as above.
                    let $out =
                        unsafe { out.get_unchecked_mut(first..first + (WIDTH - 1) * lanes + span.len) };
                    for at in 0..WIDTH {
                        let $place = Span { start: at * lanes, ..span };
                        $place.store($out, sums[at] + $start);
                    }
                }
            };
        }
        match self.start {
            // Adding -0 changes nothing, so it is compiled away.
            Start::Zero => store!(|own, place, out| -0.0),
            Start::Output => store!(|own, place, out| place.load(out)),
            Start::Row(values) => store!(|own, place, out| place.after(span.start).load(values)),
            Start::Column(values) => store!(|own, place, out| values[row + own]),
        }
        WIDTH * lanes
    }
}
