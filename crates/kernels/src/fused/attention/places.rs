//! Moving a group of sequences between a tensor and a matrix.
#![expect(unsafe_code, reason = "the sequences of different tasks lie interleaved in one tensor")]

use std::marker::PhantomData;
use std::ops::Range;

use crate::operands::Sequences;

/// A value lies at the sum of its sequence's, its token's and its feature's offset.
pub struct Places {
    sequences: Vec<usize>,
    tokens: Vec<usize>,
    features: Vec<usize>,
    lanes: usize,
    /// Whether a token's features lie side by side.
    is_dense: bool,
}

impl Places {
    pub fn new(Sequences { shape, order, merged }: Sequences, lanes: usize) -> Self {
        let mut axes =
            order.into_iter().map(|axis| (shape[axis], shape[axis + 1..].iter().product::<usize>()));
        let [sequences, tokens, features] = merged.map(|count| {
            let mut offsets = vec![0];
            while offsets.len() < count {
                let (len, step) = axes.next().expect("the axes merge");
                offsets = offsets
                    .iter()
                    .flat_map(|offset| (0..len).map(move |index| offset + index * step))
                    .collect();
            }
            offsets
        });
        let is_dense = features.iter().copied().eq(0..features.len());
        Self { sequences, tokens, features, lanes, is_dense }
    }

    /// Each column's offset. The lanes past the last sequence have none.
    fn columns(&self, group: usize) -> impl Iterator<Item = Option<usize>> {
        let first = group * self.lanes;
        self.tokens.iter().flat_map(move |token| {
            (first..first + self.lanes).map(move |it| Some(self.sequences.get(it)? + token))
        })
    }

    fn assert_is_whole(&self, tensor: &[f32]) {
        assert_eq!(tensor.len(), self.sequences.len() * self.tokens.len() * self.features.len());
    }

    /// Fills a matrix of [column, feature].
    pub fn gather_rows(&self, tensor: &[f32], group: usize, rows: &mut [f32]) {
        for (row, offset) in rows.chunks_exact_mut(self.features.len()).zip(self.columns(group)) {
            match offset.map(|offset| &tensor[offset..]) {
                None => row.fill(0.0),
                Some(token) if self.is_dense => row.copy_from_slice(&token[..row.len()]),
                Some(token) => row.iter_mut().zip(&self.features).for_each(|(value, &at)| *value = token[at]),
            }
        }
    }

    /// Fills a matrix of [feature, column], whose rows start every `step` values.
    pub fn gather_columns(&self, tensor: &[f32], group: usize, rows: &mut [f32], step: usize) {
        /// Four values are stored at once. Every vector has a multiple of that.
        const PIECE: usize = 4;
        self.assert_is_whole(tensor);
        let offsets: Vec<_> = self.columns(group).collect();
        for (piece, offsets) in offsets.as_chunks::<PIECE>().0.iter().enumerate() {
            // The lanes past the last sequence repeat the tensor's first token, but times 0.
            let (starts, gains) =
                (offsets.map(|it| it.unwrap_or(0)), offsets.map(|it| f32::from(it.is_some())));
            for (row, feature) in rows.chunks_exact_mut(step).zip(&self.features) {
                // SAFETY: the three offsets index a tensor of this length.
                let values: [f32; PIECE] = std::array::from_fn(|lane| {
                    gains[lane] * unsafe { tensor.get_unchecked(starts[lane] + feature) }
                });
                row[piece * PIECE..][..PIECE].copy_from_slice(&values);
            }
        }
    }

    /// Shares a tensor out between tasks of so many groups.
    pub fn targets<'a>(&'a self, tensor: &'a mut [f32], task_groups: usize) -> Vec<Target<'a>> {
        self.assert_is_whole(tensor);
        let (groups, start) = (self.sequences.len().div_ceil(self.lanes), tensor.as_mut_ptr());
        let target = |first: usize| Target {
            places: self,
            groups: first..groups.min(first + task_groups),
            start,
            tensor: PhantomData,
        };
        (0..groups).step_by(task_groups).map(target).collect()
    }
}

/// The right to write some groups of a tensor.
pub struct Target<'a> {
    places: &'a Places,
    groups: Range<usize>,
    start: *mut f32,
    tensor: PhantomData<&'a mut [f32]>,
}

// SAFETY: no two targets have a group in common, and no two groups a value.
unsafe impl Send for Target<'_> {}

impl Target<'_> {
    pub fn groups(&self) -> Range<usize> {
        self.groups.clone()
    }

    /// The reverse of [`Places::gather_rows`].
    pub fn scatter_rows(&mut self, group: usize, rows: &[f32]) {
        assert!(self.groups.contains(&group));
        let Places { features, is_dense, .. } = self.places;
        for (row, offset) in rows.chunks_exact(features.len()).zip(self.places.columns(group)) {
            // SAFETY: the three offsets index a tensor of this length, and the group is this target's alone.
            match offset.map(|offset| unsafe { self.start.add(offset) }) {
                None => {}
                Some(token) if *is_dense => unsafe {
                    token.copy_from_nonoverlapping(row.as_ptr(), row.len())
                },
                Some(token) => {
                    row.iter().zip(features).for_each(|(&value, &at)| unsafe { token.add(at).write(value) })
                }
            }
        }
    }
}
